"""A project whose work goes to pull requests, with agents that do what the test has written down for each task."""

import json
import os
import subprocess

from web import Relay

# A run does what is in the file that its task's subject names. Without one, it adds a line to the file of that name.
AGENT = """
prompt=$(cat)
case $prompt in *'Review the commit'*) exec oacp review approve "$OACP_TASK";; esac
name=$(printf %s "$prompt" | sed -n 's/.*> Write \\([a-z0-9]*\\).*/\\1/p' | head -n 1)
count=$(ls "$NOTES" | grep -c "^$name.run")
{ printf '%s\\n' "$prompt"; env; } > "$NOTES/$name.run$count"
if test -e "$NOTES/$name.sh"; then . "$NOTES/$name.sh"; else echo "$count" >> "$name"; echo "Wrote $name."; fi
"""


class Team:
    def __init__(self, site, binary, folder):
        self.site, self.binary, self.folder = site, binary, folder
        self.forge, self.relay = site.repository(folder.name), Relay(site.port)
        self.checkout, self.notes, self.clone = folder / "checkout", folder / "notes", folder / "clone"
        for each in (self.checkout, self.notes, folder / "user", folder / "bin"):
            each.mkdir(parents=True)
        (folder / "bin/oacp").symlink_to(binary)
        (folder / "user/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.env = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "HOME": str(folder / "user"),
            "USER": "lead",
            "NOTES": str(self.notes),
            "OACP_HOME": str(folder / "home"),
            "OACP_PROJECT": "p",
            "OACP_FORGE_TOKEN": site.token,
        }
        self.sh(
            f"git init -qb main; echo base > base; git add .; git commit -qm First; git remote add origin {self.forge.remote}"
        )
        self.sh(f"git push -q origin main; git clone -qb main {self.forge.remote} {self.clone}")
        self.forge.await_first_push()
        self.oacp("init", "p", "--agents=al,bo", "--repo=.", "--unattended")
        self.set({"merge": "pr", "forge.kind": site.kind, "forge.url": self.relay.url, "budget.runs_per_hour": "1000"})
        self.set({"allow.write": str(self.notes), "allow.env": "NOTES,OACP_FORGE_TOKEN,GH_TOKEN"})

    def sh(self, script, folder=None):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=folder or self.checkout, env=self.env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, (script, done.stdout, done.stderr)
        return done.stdout.strip()

    def oacp(self, *args, status=0):
        done = subprocess.run(
            [self.binary, *args], cwd=self.checkout, env=self.env, capture_output=True, text=True, check=False, timeout=600
        )
        with open(self.folder / "log", "a") as log:
            log.write(f"$ {' '.join(args[:3])}\n{done.stdout[:3000]}{done.stderr}")
        assert done.returncode == status, (args, done.returncode, done.stdout, done.stderr)
        return done.stdout if "--json" in args else done.stdout + done.stderr

    def set(self, settings):
        for key, value in settings.items():
            self.oacp("config", "set", f"project.{key}", value)

    def add(self, name, does="", after=()):
        if does:
            self.script(name, does)
        after = [f"--after={each}" for each in after]
        return json.loads(self.oacp("task", "add", f"Write {name}", "--to=al", *after, "--json"))["id"]

    def script(self, name, does):
        (self.notes / f"{name}.sh").write_text(does)

    def work(self):
        return self.oacp("work", "--all", "--until-idle", f"--exec={AGENT}")

    def sync(self, status=0):
        return self.oacp("forge", "sync", status=status)

    def task(self, id):
        return json.loads(self.oacp("task", "show", id, "--json"))

    def states(self, *ids):
        return [self.task(id)["state"] for id in ids]

    def of_issue(self, number):
        tasks = json.loads(self.oacp("task", "list", "--all", "--json"))["tasks"]
        return [task["id"] for task in tasks if (task["issue"] or {}).get("number") == number]

    def pending(self):
        return json.loads(self.oacp("pending", "--json"))["items"]

    def codes(self):
        return sorted(code for item in self.pending() for code in item["reason_codes"])

    def runs(self, name):
        """What each run of that task was given: its prompt, and its variables."""
        return [file.read_text() for file in sorted(self.notes.glob(f"{name}.run*"))]

    def pull(self, id):
        number = self.task(id)["pull_request"]["number"]
        return next(pull for pull in self.forge.pulls() if pull["number"] == number)

    def merge(self, id, *how):
        self.forge.merge(self.pull(id)["number"], *how)

    def on_forge(self, script):
        return self.sh(f"git --git-dir={self.forge.bare} {script}")

    def head(self, id):
        return self.on_forge(f"rev-parse {self.pull(id)['branch']}")

    def shows(self, id):
        """The base of its pull request, and the lines that it adds and removes."""
        pull = self.pull(id)
        lines = self.on_forge(f"diff {pull['onto']}...{pull['branch']}").splitlines()
        return pull["onto"], [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]

    def push_by_hand(self, branch, script):
        self.sh(f"git fetch -q; git checkout -q --detach origin/{branch}; {script}; git add .; git commit -qm Hand", self.clone)
        return self.sh(f"git push -q origin HEAD:{branch}; git rev-parse HEAD", self.clone)
