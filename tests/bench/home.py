"""A temporary home to time commands in, and the ways of filling it."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

# Nothing is removed before the end: ext4 creates files slowly for minutes after many were removed.
SCRATCH = tempfile.TemporaryDirectory(dir="/var/tmp")
OURS = shutil.copy(os.environ["OACP_BIN"], f"{SCRATCH.name}/oacp")  # As if it were installed.
SEND = "send demo --from claude --to codex --type question --subject Hello --body Text".split()
TASK = "send demo --from claude --to codex --type task_request --subject Task --profile minutes=20,files=3 --body".split() + ["Fix the parser. Do not deploy."]
GATE = "--config home/projects/demo/agents/codex/config.yaml --audit-dir home/projects/demo/agents/codex/audit/autonomy_decisions --message task.yaml".split()
CODEX = ["--project=demo", "--agent=codex"]


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Home:
    def __init__(self):
        root = tempfile.mkdtemp(dir=SCRATCH.name)
        self.root = Path(root)
        self.project = self.root / "home/projects/demo"
        self.codex = self.project / "agents/codex"
        self.env = {"PATH": f"{Path(OURS).parent}:{os.environ['PATH']}", "HOME": root, "OACP_HOME": f"{root}/home", "LANG": "C.UTF-8"}
        self.stdin = os.devnull
        self.before_each = lambda: None
        os.chdir(root)
        self.run([OURS, "init", "demo"])

    def run(self, argv):
        """Seconds from spawn to exit. A function in place of a command times itself."""
        if callable(argv):
            return argv(self)
        streams = [(os.POSIX_SPAWN_OPEN, 0, self.stdin, os.O_RDONLY, 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        self.before_each()
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(argv[0], argv, self.env, file_actions=streams), 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"failed: {argv}")
        return seconds

    def peak_mb(self, argv):
        """By GNU time, since a child of Python would be charged with Python's own memory."""
        if callable(argv) or not shutil.which("time") or sys.platform != "linux":
            return "n/a"
        self.before_each()
        with open(self.stdin) as stdin:
            done = subprocess.run(["time", "-f", "%M", *argv], env=self.env, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        return f"{int(done.stderr.split()[-1]) / 1024:.0f}"

    def fill(self, count):
        """Unsigned mail is copied from one real send, since that is much quicker."""
        signed = (self.root / "home/keys").exists()
        for _ in range(count if signed else 1):
            self.run([OURS, *SEND])
        for path in [] if signed else list(self.root.glob("home/projects/demo/agents/*/*box/*.yaml")):
            text, unique = path.read_text(), path.stem[-12:]
            for number in range(1, count):
                path.with_name(path.name.replace(unique, f"{number:012}")).write_text(re.sub(r"(conv-.*-)\d+", rf"\g<1>{number}", text.replace(unique, f"{number:012}")))

    def task(self):
        """Sends codex a task that its policy accepts, and leaves it as task.yaml."""
        self.run([OURS, *"config set autonomy.default_mode auto_review --project demo --agent codex".split()])
        self.run([OURS, *"agent add demo codex --runtime codex".split()])
        self.run([OURS, *TASK])
        next(self.codex.glob("inbox/*task_request*")).rename("task.yaml")

    def records(self, count):
        """That many past decisions, each on a message of its own."""
        self.task()
        self.run([OURS, "autonomy", "gate", *GATE])
        record = next(self.codex.glob("audit/*/*.yaml"))
        text, message_id = record.read_text(), record.stem.partition("_")[2]
        record.unlink()
        for number in range(count):
            other = f"msg-20260101000000-claude-{number:06}"
            record.with_name(f"20260101T000000Z_{other}.yaml").write_text(text.replace(message_id, other))
            record.with_name(f"20260101T000000Z_{other}.yaml.lock").touch()
        self.before_each = lambda: [path.unlink() for path in record.parent.glob(f"*_{message_id}.yaml")]

    def envelope(self, command="git diff --stat | tail -n 20"):
        """Claude works in this folder under an envelope, and is about to run a command that it allows."""
        self.run([OURS, *"setup claude --project demo --repo-dir .".split()])
        self.run([OURS, *"send demo --from codex --to claude --type task_request --subject Task --body Text --profile minutes=20,files=3".split()])
        self.run([OURS, "envelope", "compile", str(next(self.root.glob("home/projects/demo/agents/claude/inbox/*.yaml")))])
        call = {"session_id": "s", "cwd": str(self.root), "tool_name": "Bash", "tool_input": {"command": command}}
        self.stdin = "payload.json"
        Path(self.stdin).write_text(json.dumps(call))

    def denials(self, command):
        """Each call is denied, and differs from the last by a number at its end."""
        subprocess.run("git init -q && git remote add origin git@github.com:acme/api.git", shell=True, env=self.env, check=True)
        self.envelope()
        call, numbers = json.loads(Path(self.stdin).read_text()), iter(range(10**9))
        self.before_each = lambda: Path(self.stdin).write_text(json.dumps(call | {"tool_input": {"command": f"{command}{next(numbers)}"}}))

    def announced(self):
        self.fill(20)
        self.stdin = "payload.json"
        Path(self.stdin).write_text(json.dumps({"session_id": "s", "cwd": str(self.root), "hook_event_name": "PostToolUse"}))
        self.run([OURS, "announce", *CODEX])

    def enforce(self):
        self.run([OURS, *"trust bootstrap --project demo --mode enforce".split()])

    def claims(self, count):
        """Codex has claimed that many files of this folder."""
        self.run([OURS, "claim", "add", "src/file0.rs", "--intent=Split the lexer", *CODEX])
        path = self.project / "state/claims.json"
        ledger = json.loads(path.read_text())
        first = ledger["claims"][0]
        ledger["claims"] = [first | {"id": f"claim-{number:012}", "scopes": [first["scopes"][0].replace("file0", f"file{number}")]} for number in range(count)]
        path.write_text(json.dumps(ledger, indent=2))

    def paused(self, count):
        """That many tasks wait for a person."""
        self.run([OURS, *TASK])
        subprocess.run([OURS, "take", *CODEX], env=self.env, capture_output=True)
        message, record = next(self.codex.glob("inbox/*.yaml")), next(self.codex.glob("audit/*/*.yaml"))
        digest, unique = lambda text: hashlib.sha256(text.encode()).hexdigest(), message.stem[-12:]
        text, judged = message.read_text(), record.read_text()
        for number in range(1, count):
            other = lambda text: text.replace(unique, f"{number:012}")
            message.with_name(other(message.name)).write_text(other(text))
            record.with_name(other(record.name)).write_text(other(judged.replace(digest(text), digest(other(text)))))

    def ended(self, count):
        """That many tasks are done: each with its message, record and reply."""
        self.task()
        Path("task.yaml").rename(self.codex / "inbox" / next(self.project.glob("agents/claude/outbox/*.yaml")).name)
        task = next(self.codex.glob("inbox/*.yaml")).stem[-12:]
        self.run([OURS, "take", *CODEX])
        self.run([OURS, "done", task, "--body=Fixed the parser.", *CODEX])
        reply = next(self.project.glob("agents/claude/inbox/*.yaml")).stem[-12:]
        self.run([OURS, "archive", reply, "--project=demo", "--agent=claude"])
        for path in [path for folder in ("inbox/archive", "outbox", "audit/*") for path in self.project.glob(f"agents/*/{folder}/*.yaml")]:
            text = path.read_text()
            for number in range(1, count):
                other = lambda text: text.replace(task, f"a{number:011}").replace(reply, f"b{number:011}")
                path.with_name(other(path.name)).write_text(re.sub(r"(conv-.*-)\d+", rf"\g<1>{number}", other(text)))

    def proposals(self, count):
        Path("event.json").write_text(json.dumps({"kind": "moment", "title": "Freeze", "summary": "At noon", "actor": {"type": "agent", "name": "codex"}}))
        self.run([OURS, "event", "propose", "event.json", "--project=demo"])
        path = next(self.project.glob("proposals/*.json"))
        for number in range(1, count):
            path.with_stem(f"evt-{number:016}").write_text(path.read_text().replace(path.stem, f"evt-{number:016}"))

    def profiles(self, count):
        text = (self.root / "home/agents/codex/profile.yaml").read_text()
        for number in range(count - 3):
            (self.root / f"home/agents/agent{number}").mkdir()
            (self.root / f"home/agents/agent{number}/profile.yaml").write_text(text.replace("name: codex", f"name: agent{number}"))

    def public_keys(self, count):
        """Yields the folder of codex's keys with the stub of a new one."""
        self.enforce()
        path = next(self.root.glob("home/keys/*/codex/*/*.pub.json"))
        stub = json.loads(path.read_text())
        for _ in range(count):
            x = base64url(Ed25519PrivateKey.generate().public_key().public_bytes_raw())
            kid = base64url(hashlib.sha256(b'{"crv":"Ed25519","kty":"OKP","x":"%s"}' % x.encode()).digest())
            yield path.parent, stub | {"kid": kid, "jwk": stub["jwk"] | {"x": x}}

    def keys(self, count):
        """`key list` reads no secret, so the private files are empty."""
        for folder, stub in self.public_keys(count - 3):
            (folder / f"{stub['kid']}.pub.json").write_text(json.dumps(stub))
            (folder / f"{stub['kid']}.json").touch()

    def pins(self, count):
        """That many pins, a hundred at each receiver."""
        pins = [{"agent": "codex", "domain": folder.parts[-3], "instance": folder.name, "kid": stub["kid"], "jwk": stub["jwk"], "status": "active"} for folder, stub in self.public_keys(100)]
        for number in range(count // 100):
            (self.project / f"agents/agent{number}/trust").mkdir(parents=True)
            (self.project / f"agents/agent{number}/trust/allowed_signers.yaml").write_text(json.dumps({"version": 1, "signers": pins}))
