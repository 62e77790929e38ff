"""Messages, policies and comparisons for the autonomy tests."""

import contextlib
import importlib
import io
import json
import subprocess
import sys
from pathlib import Path

import oacp
import yaml
from harness import OURS, Workspace

# oacp-cli has no command for its gate. Calling its scripts in this process also saves their start-up.
sys.path.insert(0, str(Path(oacp.__file__).with_name("_scripts")))
SCRIPTS = {"gate": "autonomy_gate", "outcome": "record_autonomy_outcome", "finalize": "finalize_autonomy_record"}
# Each tool words these itself, or draws them from the clock.
FREE = {"evaluator", "detail", "reason", "message_validation_errors", "evaluation_id", "source_audit", "recorded_at_utc",
        "model_unknown_reason", "effort_unknown_reason"}
RISKS = ["destructive_ops", "external_side_effects", "touches_auth_config_or_secrets", "touches_dependencies", "public_visibility"]
EFFECTS = ["creates_or_updates_pr", "comments_on_github", "commits_changes", "merges_pr", "files_issues"]
PULL_REQUEST = {"external_side_effects": True, "creates_or_updates_pr": True, "commits_changes": True, "target_repo": "acme/api"}


def at(minute):
    return f"2026-03-01T{8 + minute // 60:02}:{minute % 60:02}:00Z"


def profile(**fields):
    return {"estimated_minutes": 20, "risk_tier": "P2", "expected_files_touched": 3, **dict.fromkeys(RISKS, False), **fields}


def differences(theirs, ours, path=""):
    """Where our value departs from theirs. Keys that only we have do not count."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return [found for key in theirs if key not in FREE for found in differences(theirs[key], ours.get(key, "(absent)"), f"{path}.{key}")]
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return [found for pair in zip(theirs, ours) for found in differences(*pair, f"{path}[]")]
    return [] if theirs == ours else [f"{path}: oacp-cli {theirs!r}, we {ours!r}"]


def summary(found):
    """The shortest example of each kind of difference, which its first line names."""
    examples = {example.partition("\n")[0][:90]: example for example in sorted(found, key=len, reverse=True)}
    return f"{len(found)} differ:\n" + "\n".join(list(examples.values())[-10:])


class Receiver(Workspace):
    def setUp(self):
        super().setUp()
        self.config = self.agents / "codex/config.yaml"
        self.audit = self.agents / "codex/audit/autonomy_decisions"
        self.policy()

    def policy(self, mode="auto_review", side_effects="allow_pr_artifacts", grants=False):
        config = yaml.safe_load((self.agents / "claude/config.yaml").read_text())
        config["autonomy"] |= {"default_mode": mode, "private_repo_allowlist": ["acme/api"], "continuation_grants": {"enabled": grants}}
        config["autonomy"]["pause_on_orders"] = False  # A deliberate difference, which has tests of its own.
        config["autonomy"]["auto_review_thresholds"]["external_side_effects"] = side_effects
        self.config.write_text(yaml.safe_dump(config))

    def file(self, name, content):
        (self.root / name).write_text(yaml.safe_dump(content, sort_keys=False))
        return self.root / name

    def message(self, text, fields=None, name="m", **header):
        body = text + ("\n" + yaml.safe_dump({"task_profile": fields}, sort_keys=False) if fields else "")
        return self.file(f"{name}.yaml", {"id": f"msg-20260301080000-claude-{name}", "from": "claude", "to": "codex", "type": "task_request",
                                          "priority": "P2", "created_at_utc": at(0), "subject": "A task", "body": body, **header})

    def ours(self, command, *args):
        done = subprocess.run([OURS, "autonomy", command, *map(str, args)], env=self.env, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    def theirs(self, command, *args):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = importlib.import_module(SCRIPTS[command]).main([*map(str, args), *(["--oacp-dir", str(self.home)] * (command == "gate"))])
        return status, out.getvalue(), err.getvalue()

    def gate(self, tool, message, *flags):
        status, out, err = tool("gate", "--config", self.config, "--message", message, *flags)
        self.assertEqual(status, 0, err)
        return json.loads(out)

    def admit(self, tool, message):
        """The record of a message, dated so that the clock is the test's to set."""
        self.gate(tool, message, "--audit-dir", self.audit)
        [path] = self.audit.glob(f"*claude-{message.stem}.yaml")
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"created_at_utc": at(0)}, sort_keys=False))
        return path
