"""A temporary home with the project `demo`, for the crash matrix and the soak."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

OURS = Path(os.environ["OACP_BIN"]).resolve()
Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def expect(truth, *evidence):
    if not truth:
        raise AssertionError(" ".join(map(str, evidence)))


class Home:
    def __init__(self, agents):
        self.folder = Path(tempfile.mkdtemp(dir="/var/tmp")).resolve()
        self.root, self.repo = self.folder / "home", self.folder / "repo"
        self.agents = self.root / "projects/demo/agents"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "OACP_HOME": str(self.root), "OACP_PROJECT": "demo", "LANG": "C.UTF-8"}
        self.run("init", "demo", f"--agents={agents}")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(f"The home is kept in {self.folder}", file=sys.stderr)
        else:
            shutil.rmtree(self.folder)

    def run(self, *args, tool=(OURS,), status=0):
        done = subprocess.run([*tool, *args], env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        expect(status in (None, done.returncode), done)
        return done

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return self.run("-C", self.repo, *identity, *args, tool=("git",)).stdout.strip()

    def with_repo(self, **settings):
        """Gives the project a repository with one commit, and these settings, and lets its agents work alone."""
        self.repo.mkdir()
        self.git("init", "-qb", "main")
        self.git("commit", "-qm", "First", "--allow-empty")
        manifest = self.agents.parent / "workspace.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"repo_path": str(self.repo)}) + "\n")
        self.run("config", "preset", "unattended")
        for key, value in settings.items():
            self.run("config", "set", f"project.{key}", value)

    def with_notes(self):
        """Gives its runs a folder outside their worktrees, which they know as `$NOTES`."""
        self.notes = self.folder / "notes"
        self.notes.mkdir()
        self.env["NOTES"] = str(self.notes)
        self.run("config", "set", "project.allow.write", self.notes)
        self.run("config", "set", "project.allow.env", "NOTES")

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)

    def send(self, *flags):
        return self.json("send", "--from=claude", "--to=codex", "--subject=Work", *flags)["message_id"]

    def mail(self, folder, **fields):
        """The documents in one folder under the agents' that have these fields."""
        documents = [yaml.load(path.read_text(), Loader) for path in self.agents.glob(f"{folder}/*.yaml")]
        return [each for each in documents if all(each.get(key) == value for key, value in fields.items())]

    def records(self, agent):
        return self.mail(f"{agent}/audit/autonomy_decisions")
