"""oacp-cli in a workspace that has a person, plans, pools and reviews."""

from harness import OURS, THEIRS, Workspace


class Fleet(Workspace):
    def setUp(self):
        super().setUp()
        self.env |= {"OACP_PROJECT": "demo"} | {f"GIT_{role}_{part}": "t@example.invalid" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        (self.root / ".gitignore").write_text("*\n!new\n")
        self.call("sh", "-c", f"git init -qb main && git commit -qm First --allow-empty && {OURS} setup cursor && {OURS} config preset unattended")

    def test_it_accepts_a_person_and_verifies_a_pools_task(self):
        self.call(OURS, "trust", "bootstrap", "--mode=enforce")
        self.call(OURS, "agent", "add", "dana", "--runtime=human")
        self.call(OURS, "config", "set", "project.pools.both", "claude,codex")
        self.call(OURS, "task", "add", "Fix it", "--to=both")
        taken = self.json(OURS, "take", "--agent=codex")
        self.call(THEIRS, "verify", taken["path"], "--project=demo", "--receiver=codex")
        self.assertEqual([row["from"] for row in self.inbox(THEIRS)], ["dana"])
        report = self.json(THEIRS, "doctor", "--project=demo", status=None)
        errors = [found for category in report["categories"] for found in category["results"] if found["severity"] == "error"]
        self.assertEqual([found for found in errors if "dana" in str(found)], [])

    def test_it_validates_a_review_and_its_own_approval_counts(self):
        self.call(OURS, "config", "set", "project.reviewer", "claude")
        task = self.json(OURS, "task", "add", "Fix it", "--from=cursor", "--to=codex")["id"]
        for text, verdict in [("first", "changes"), ("second", None)]:
            self.call(OURS, "take", task, "--agent=codex")
            (self.root / "new").write_text(text)
            self.call(OURS, "done", task, "--agent=codex")
            if verdict:
                self.call(OURS, "review", verdict, task, "--finding=P1 new:1 Too short", "--agent=claude")
        head = self.json(OURS, "task", "show", task)["commit"]
        self.send(THEIRS, kind="review_lgtm", body=f"quality_gate_result: pass\nmerge_ready: true\nvalidated_head: {head}")
        self.assertEqual(self.json(OURS, "task", "show", task)["state"], "done")
        for path in self.agents.glob("*/outbox/*review_*.yaml"):
            self.call(THEIRS, "validate", path)
