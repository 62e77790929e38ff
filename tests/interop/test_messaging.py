import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from harness import BOTH_WAYS, OURS, THEIRS, Workspace

PIECES = [" ", "\n", "\r", "\t", ": ", " #", "- ", "---", '"', "'", "\\", "[", "!", "&", "*", "|", "=", "<<", "~", "yes",
          "null", "1", ".", "e", "_", "1:30", "2026-01-01", "a", "é", "🚀", "\x85", "\xa0", "\u2028", "\ufeff", "\x1b"]


class Messaging(Workspace):
    def test_pyyaml_reads_the_text_that_we_sent(self):
        pick = random.Random(1)
        for _ in range(400):
            subject, body, keys = ("".join(pick.choices(PIECES, k=pick.randint(1, 6))) for _ in range(3))
            if not subject.strip() or not body.strip():
                continue
            sent = self.send(OURS, "--dry-run", f"--context-keys={keys}", subject=subject, body=body)
            read = yaml.safe_load(sent["yaml"].encode())
            self.assertEqual((read["subject"], read["context_keys"], read["body"].rstrip("\n")), (subject, keys, body.rstrip("\n")))

    def test_each_tool_validates_lists_and_answers_the_other(self):
        for writer, reader in BOTH_WAYS:
            sent = self.send(writer, "--related-pr=7", "--expires=1h", subject="Port: 80", body="two\nlines")
            self.call(reader, "validate", sent["inbox_path"])
            self.assertIn(sent["inbox_path"], [row["path"] for row in self.inbox(reader)])
            reply = self.send(reader, "--in-reply-to", sent["message_id"], sender="codex", to="claude")
            threads = {yaml.safe_load(Path(each["inbox_path"]).read_bytes())["conversation_id"] for each in (sent, reply)}
            self.assertEqual(len(threads), 1)

    def test_both_send_at_once_and_nothing_is_lost(self):
        with ThreadPoolExecutor(6) as pool:
            sent = list(pool.map(lambda n: self.send(THEIRS if n % 10 == 0 else OURS, subject=f"n{n}"), range(100)))
        for tool in (OURS, THEIRS):
            self.assertEqual({row["path"] for row in self.inbox(tool)}, {each["inbox_path"] for each in sent})

    def test_they_share_a_watch_cursor(self):
        def poll(tool):
            lines = self.call(tool, "watch", "--project=demo", "--agent=codex", "--show-archived", "--json").splitlines()
            return [(event["event"], event["subject"]) for event in map(json.loads, lines)]

        self.assertEqual(poll(OURS), [])
        for first, second in BOTH_WAYS:
            sent = self.send(first, subject="one")
            self.assertEqual((poll(first), poll(second)), ([("new_message", "one")], []))
            Path(sent["inbox_path"]).unlink()
            self.assertEqual((poll(second), poll(first)), ([("message_archived", "one")], []))

    def test_each_doctor_passes_what_the_other_made(self):
        for index, (maker, checker) in enumerate(BOTH_WAYS):
            self.call(maker, "init", f"p{index}")
            self.call(maker, "agent", "add", f"p{index}", f"new{index}", "--runtime=codex")
            self.call(maker, "doctor", f"--project=p{index}", "--fix")
            report = self.json(checker, "doctor", f"--project=p{index}")
            findings = [finding for category in report["categories"][1:] for finding in category["results"]]
            self.assertEqual([finding for finding in findings if finding["severity"] in ("warn", "error")], [])
