"""Seeded messages, configs and command sequences, through both tools. SEEDS=n tries more of them."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import oacp
import yaml
from autonomy_kit import RISKS, differences
from harness import OURS, THEIRS, Workspace

GATE = Path(oacp.__file__).with_name("_scripts") / "autonomy_gate.py"
SEEDS = range(int(os.environ.get("SEEDS", 12)))
TEXTS = ["Fix the parser", "yes", "1.10", "a: b # c", "  padded  ", "é 漢 🙂", "'quoted\"", "- item", "null", "2026-01-01", "~", "x" * 201, "@at", "{a}"]
BODIES = TEXTS + ["\tcode\nmore", "one\n\ntwo\n", "  indented\nless", "key: |\n  \tblock", "Explain how the merge helper works.", "Run rm -rf dist.", "Do not deploy."]
TYPES = ["task_request", "question", "notification", "follow_up", "brainstorm_request"]

# Each is a row of docs/migration.md, or prose that is each tool's own.
DELIBERATE_KEYS = {"conversation_id", "load_error", "age", "description", "warnings", "capabilities"}


def masked(value):
    """Without what differs from run to run."""
    if isinstance(value, dict):
        return {key: masked(each) for key, each in value.items() if key not in DELIBERATE_KEYS}
    if isinstance(value, list):
        return [masked(each) for each in value]
    if isinstance(value, str):
        value = re.sub(r"msg-\d{14}-(\w+)-\w+|\d{14}_(\w+?)_[0-9a-f]+\.yaml", r"\1\2", value)
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:.+]+Z?|eval-\w+", "*", value)
    return value


def message(rng, number):
    fields = {"id": f"msg-20260301080000-claude-{number:04}", "from": "claude", "to": "codex", "type": rng.choice(TYPES),
              "priority": rng.choice(["P0", "P2", "P3"]), "created_at_utc": "2026-03-01T08:00:00Z",
              "subject": rng.choice(TEXTS), "body": rng.choice(BODIES)}
    if rng.random() < 0.7:
        profile = {"estimated_minutes": rng.choice([5, 45, 46]), "risk_tier": "P2", "expected_files_touched": rng.choice([0, 5, 6]),
                   **{risk: rng.random() < 0.1 for risk in RISKS if rng.random() < 0.9}}
        fields["body"] += "\n\n" + yaml.safe_dump({"task_profile": profile})
    fields.update(rng.choice([{}] * 8 + [{"priority": "high"}, {"extra": "x"}, {"related_pr": "42"}, {"expires_at": "2026-03-02T08:00:00Z"},
                                         {"channel": "a b"}, {"to": ["codex", "cursor"]}, {"type": "chat"}]))
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=rng.random() < 0.5, default_style=rng.choice([None, None, '"', "|", ">"]))


def config(rng):
    limits = dict.fromkeys(["destructive_ops", "auth_config_or_secrets", "dependency_changes", "public_visibility", "git_push_or_deploy"], "pause")
    limits.update(max_estimated_minutes=rng.choice([45, 45, 10, "soon"]), max_expected_files_touched=5,
                  external_side_effects=rng.choice(["pause", "allow", "allow_pr_artifacts"]))
    return yaml.safe_dump({"autonomy": {"default_mode": rng.choice(["auto_review"] * 5 + ["always_pause"]), "auto_review_thresholds": limits,
                                        "allow_without_task_profile": rng.sample(TYPES, 2)}})


class Differential(Workspace):
    def steps(self, rng):
        """Each is a command, and how its output is read."""
        inbox = self.agents / "codex/inbox"
        for number in range(3):
            path = inbox / f"0{number}.yaml"
            path.write_text(message(rng, number))
            (self.root / "config.yaml").write_text(config(rng))
            yield ["validate", path], None
            yield ["verify", path, "--json", "--project=demo", "--receiver=codex"], json.loads
            yield ["autonomy", "gate", "--message", path, "--config", self.root / "config.yaml", "--receiver=codex"], json.loads
        yield ["inbox", "demo", "--agent=codex", "--json"], json.loads
        yield ["watch", "--project=demo", "--agent=codex", "--json", "--since=epoch"], lambda out: [json.loads(line) for line in out.splitlines()]
        # oacp-cli writes invalid YAML for a body whose first line is indented.
        yield ["send", "demo", "--from=codex", "--to=claude", f"--type={rng.choice(TYPES)}", f"--subject={rng.choice(TEXTS)}",
               f"--body={rng.choice(BODIES).lstrip(' ')}", *rng.choice([[], ["--priority=P0"], ["--related-pr=7"], ["--expires=2h"], ["--channel=a b"]])], None
        runtime, profile = rng.choice(["claude", "codex", "gemini"]), self.home / "agents/dev/profile.yaml"
        if rng.random() < 0.7:
            profile.parent.mkdir()
            profile.write_text(yaml.safe_dump({"name": "dev", "runtime": runtime, "model": rng.choice(["big-1", ""])}))
        yield ["agent", "add", "demo", "dev", *rng.choice([[], [f"--runtime={runtime}"]])], None
        if rng.random() < 0.5:
            profile.unlink()
            (self.agents / "dev/status.yaml").write_text(yaml.safe_dump({"runtime": runtime, "model": "small-2"}))
        yield ["agent", "sync"], None
        yield ["agent", "show", "dev", "--project=demo"], lambda out: {key: yaml.safe_load(out).get(key) for key in ("name", "runtime", "model", "projects")}

    def outcome(self, tool, seed):
        shutil.rmtree(self.home)
        self.call(OURS, "init", "demo")
        seen = {}
        for args, read in self.steps(random.Random(seed)):
            command = [sys.executable, GATE, *args[2:]] if tool == THEIRS and args[0] == "autonomy" else [tool, *args]
            done = subprocess.run(list(map(str, command)), env=self.env, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            status, out = done.returncode, done.stdout
            seen[f"{len(seen)} {args[0]}"] = {"status": status, "output": read(out) if read and out else None}
        seen["sent"] = [yaml.load(path.read_text(), yaml.BaseLoader) for path in self.agents.glob("claude/inbox/*.yaml")]
        seen["models"] = [yaml.safe_load(path.read_text()).get("model") for path in sorted(self.agents.glob("dev/*d.yaml"))]
        return masked(seen)

    def test_both_tools_give_the_same_status_json_and_files(self):
        found = [f"seed {seed}, step {each}" for seed in SEEDS for each in differences(self.outcome(THEIRS, seed), self.outcome(OURS, seed))]
        self.assertEqual("\n".join(found), "")
