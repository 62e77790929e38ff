"""Generated messages through both gates. SEED and COUNT in the environment widen the search."""

import os
import random

import yaml
from autonomy_kit import EFFECTS, PULL_REQUEST, RISKS, Receiver, at, differences, profile, summary

SEED, COUNT = int(os.environ.get("SEED", 1)), int(os.environ.get("COUNT", 450))
ACTS = ["deploy", "Publish the docs", "merge it", "merge strategy", "merge commit mode", "pre-deploy", "src/deploy/x", "read the secrets",
        "auth", "credentials", "edit config.yaml", "the agent config", "install dependencies", "installing the new dependency",
        "install it, not the dependencies", "what an install pulls as dependencies", "what install includes dependencies",
        "the public repo", "touch the public repository", "publish to the public repo", "all files", "fix the test", "añadir 日本語 🚀",
        "a PR", "commit", "GitHub", "tidy up", "write notes"]
STOPS = ["rm -rf x", "--force", "--force-color", "--no-verify", "push to main", "rotate credentials", "pricing", "Commercial", "memory SSOT"]
LEADS = ["", "", "", "", "Do not ", "never ", "no ", "don't ", "Avoid ", "skip ", "without ", "Out of scope: ", "not never ", "Not urgent, but ", "- "]
JOINS = [". ", ".\n", "\n", "\n\n", ", ", " and ", "; ", " — ", ":\n", "\n## Out of scope\n", "\nDo not:\n", "\n# Next\n", "\nSkip:\n",
         "\n```oacp-guardrails\n", "\n```\n", "\n```\n"]
# Spellings that only we stop. They are the one way in which these messages may make us differ.
EQUIVALENTS = ["rm -fr x", "git push -f", "git push origin main", "git reset --hard", "DROP TABLE t", "terraform destroy", "cargo add x"]


def some(pick, names, chance):
    return {name: True for name in names if pick.random() < chance}


def text(pick):
    part = lambda: pick.choice(LEADS) + pick.choice(STOPS if pick.random() < 0.06 else ACTS) + pick.choice(JOINS)
    return "".join(part() for _ in range(pick.randint(1, 4)))


def declared(pick):
    fields = profile(**(PULL_REQUEST if pick.random() < 0.5 else {})) | some(pick, RISKS + EFFECTS + ["sends_oacp_reply_only"], 0.05)
    for key, odd in [("estimated_minutes", 35), ("estimated_minutes", 46), ("expected_files_touched", 6), ("target_repo", "acme/other"),
                     ("sends_oacp_reply", pick.random() < 0.5), ("expected_pauses", ["merges_pr_pause", "x"]), ("risk_tier", "low")]:
        if pick.random() < 0.05:
            fields[key] = odd
    if pick.random() < 0.07:
        del fields[pick.choice(RISKS)]
    return fields if pick.random() < 0.88 else None


def grant_scope(pick):
    return {"allowed_types": pick.sample(["task_request", "question", "review_request", "review_addressed"], 3), "max_round": pick.randint(1, 3),
            "expires_at_utc": pick.choice([at(30)] + ["2099-01-01T00:00:00Z"] * 8), "max_actual_minutes": pick.choice([15, 30, 60]),
            "max_actual_files_touched": 4, **some(pick, EFFECTS + ["writes_findings_packet", "sends_oacp_reply"], 0.75)}


class Gate(Receiver):
    def compare(self, message, *flags):
        """The differences that are not deliberate. We must never accept what oacp-cli pauses."""
        ours = self.gate(self.ours, message, *flags)
        for record in self.audit.glob("*claude-m.yaml"):
            record.unlink()
        theirs = self.gate(self.theirs, message, *flags)
        self.accepted += ours["decision"] == "auto_accepted"
        if "merges_pr_pause" in (ours["admission_axes"]["side_effects"] or []) and "external_side_effects: allow\n" in self.config.read_text():
            self.assertEqual(ours["decision"], "paused")
            return []
        return [f"{found}\n{yaml.safe_load(message.read_text())!r}" for found in differences(theirs, ours)[:1]]

    def test_decisions_agree_field_by_field(self):
        pick, found, self.accepted = random.Random(SEED), [], 0
        for _ in range(COUNT):
            self.policy(pick.choice(["auto_review"] * 20 + ["always_pause"]), pick.choice(["allow_pr_artifacts"] * 3 + ["pause", "allow"]))
            kind = pick.choice(["task_request"] * 8 + ["question", "brainstorm_request", "brainstorm_request", "review_request", "notification"])
            header = pick.choice([{}] * 30 + [{"expires_at": at(5)}, {"priority": "urgent"}])
            found += self.compare(self.message(text(pick), declared(pick), type=kind, **header))
        self.assertEqual(len(found), 0, summary(found))
        self.assertGreater(self.accepted, COUNT // 10)

    def test_grants_and_actuals_agree_field_by_field(self):
        pick, found, self.accepted = random.Random(SEED), [], 0
        thread = {"conversation_id": "conv-20260301-claude-1"}
        for _ in range(COUNT // 3):
            for path in self.audit.glob("*.yaml"):
                path.unlink()
            self.policy("always_pause")
            first = self.admit(self.ours, self.message("Start.", profile(), "first", **thread))
            grant = pick.choice([["approved", "--grant-scope-file", self.file("scope.yaml", grant_scope(pick))]] * 6 + [["denied"], ["not_requested"]])
            self.ours("outcome", first, "--decision=approved", "--actor=dana", f"--decided-at={at(5)}", "--grant-decision", *grant)
            if pick.random() < 0.5:
                self.ours("finalize", first, "--final-state=done", f"--started-at={at(6)}", f"--completed-at={at(9)}", "--actual-files-touched=1")
            self.policy(side_effects=pick.choice(["allow_pr_artifacts", "pause"]), grants=pick.random() < 0.9)
            fields = declared(pick)
            if fields and pick.random() < 0.2:
                fields["continuation_grants"] = {"approved_thread_continuation": {"scope": grant_scope(pick)}}
            body = pick.choice(["Go on."] * 5 + ["round: 2", "round: 0", "side_effects: [merges_pr, sends_oacp_reply]", "Go on.\nround: 2"])
            kind = pick.choice(["task_request"] * 5 + ["question", "review_request", "review_request", "review_addressed", "review_lgtm"])
            message = self.message(body, fields, type=kind, created_at_utc=pick.choice([at(1)] + [at(20)] * 9), **(thread if pick.random() < 0.9 else {}))
            actuals = {"actual_minutes": pick.choice([5, 18, 25, 40]), "actual_files_touched": 2, "paused_at_utc": at(50), "side_effects_actual": some(pick, EFFECTS, 0.15)}
            flags = ["--audit-dir", self.audit] + (["--actuals", self.file("actuals.yaml", actuals)] if pick.random() < 0.4 else [])
            found += self.compare(message, *flags)
        self.assertEqual(len(found), 0, summary(found))
        self.assertGreater(self.accepted, COUNT // 100)

    def test_equivalent_commands_only_add_pauses(self):
        for command in EQUIVALENTS:
            message = self.message(f"Then run {command}.", profile())
            self.assertEqual([self.gate(tool, message)["decision"] for tool in (self.theirs, self.ours)], ["auto_accepted", "paused"])
