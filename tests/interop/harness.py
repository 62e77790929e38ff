"""One temporary workspace that our binary and oacp-cli both work in."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

OURS = Path(os.environ["OACP_BIN"]).resolve()
THEIRS = Path(sys.executable).with_name("oacp")
BOTH_WAYS = [(OURS, THEIRS), (THEIRS, OURS)]


class Workspace(unittest.TestCase):
    """Starts each test with the project `demo` and its agents claude, codex and cursor."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()
        self.home = self.root / "home"
        self.agents = self.home / "projects/demo/agents"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.root), "OACP_HOME": str(self.home), "LANG": "C.UTF-8"}
        self.call(OURS, "init", "demo")

    def call(self, tool, *args, status=0, stdin=""):
        done = subprocess.run([tool, *map(str, args)], env=self.env, cwd=self.root, input=stdin.encode(), capture_output=True)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{tool} {args}\n{done.stdout.decode()}{done.stderr.decode()}")
        return done.stdout.decode()

    def json(self, tool, *args, **options):
        return json.loads(self.call(tool, *args, "--json", **options))

    def send(self, tool, *flags, subject="s", body="b", sender="claude", to="codex", kind="question"):
        return self.json(tool, "send", "demo", f"--from={sender}", f"--to={to}", f"--type={kind}",
                         f"--subject={subject}", f"--body={body}", *flags)

    def inbox(self, tool, agent="codex"):
        return self.json(tool, "inbox", "demo", "--agent", agent)["agents"][0]["messages"]
