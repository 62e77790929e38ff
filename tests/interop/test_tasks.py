"""What the task loop writes, oacp-cli reads as its own."""

from pathlib import Path

from harness import OURS, THEIRS, Workspace

CODEX = ["--project=demo", "--agent=codex"]


class Tasks(Workspace):
    def task(self, body):
        return self.send(THEIRS, body=body, kind="task_request")["message_id"]

    def assert_valid(self, replies):
        records = list(self.agents.glob("codex/audit/autonomy_decisions/*.yaml"))
        self.assertEqual(len(records), 1)
        self.call(THEIRS, "autonomy", "finalize", records[0], "--validate")
        self.assertEqual([row["subject"] for row in self.inbox(THEIRS, "claude")], replies)
        self.assertEqual(self.inbox(THEIRS), [])

    def test_a_task_with_no_profile_that_a_person_approved(self):
        task = self.task("Tidy the docs")
        self.call(OURS, "take", *CODEX, status=3)
        self.call(OURS, "approve", task, "--actor=dana")
        self.assertFalse(self.json(OURS, "take", *CODEX)["has_envelope"])
        self.call(OURS, "done", task, "--files-touched=30", *CODEX)
        self.assert_valid(["Re: s"])

    def test_a_widened_task_whose_checkpoint_oacp_cli_answers(self):
        task = self.task("Tidy the docs")
        self.call(OURS, "take", *CODEX, status=3)
        self.call(OURS, "approve", task, "--actor=dana", "--set=files=8")
        record = self.json(OURS, "take", *CODEX)["audit_path"]
        self.assertIn(task, self.call(THEIRS, "envelope", "show", "--project=demo", "--receiver=codex"))
        self.call(OURS, "done", task, "--files-touched=9", *CODEX, status=3)
        self.call(THEIRS, "autonomy", "outcome", record, "--decision=approved", "--actor=dana")
        self.call(OURS, "done", task, *CODEX)
        self.assert_valid(["Blocked: s", "Re: s"])

    def test_a_declined_task(self):
        task = self.task("Tidy the docs")
        self.call(OURS, "take", *CODEX, status=3)
        self.call(OURS, "decline", task, "--actor=dana", "--reason=Not now")
        self.assert_valid(["Rejected: s"])

    def test_a_running_task_that_was_widened_and_that_waited(self):
        self.call(OURS, "config", "set", "autonomy.default_mode", "auto_review", *CODEX)
        task = self.send(OURS, "--profile=minutes=9,files=1", kind="task_request")["message_id"]
        self.call(OURS, "take", *CODEX)
        self.call(OURS, "approve", task, "--actor=dana", "--set=files=6")
        self.call(OURS, "wait", "--type=notification", "--timeout=2s", *CODEX, status=4)
        record = self.json(OURS, "done", task, "--files-touched=5", *CODEX)["audit_path"]
        self.assertIn("blocked in oacp wait", Path(record).read_text())
        self.assert_valid(["Re: s"])
