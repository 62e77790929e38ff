"""Times whole processes of our binary beside oacp-cli, and prints a Markdown table.

Usage: bench.py [WORD]    runs the scenarios whose name holds WORD, or all of them
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import oacp

OURS = str(Path(os.environ["OACP_BIN"]).resolve())
THEIRS = str(Path(sys.executable).with_name("oacp"))
ROUNDS = 5
OUR_RUNS_PER_ROUND = 12
SEND = "send demo --from claude --to codex --type question --subject Hello --body Text".split()
INBOX = "inbox demo --agent codex --json".split()
WATCH = "watch --project demo --agent codex".split()
TASK = "send demo --from claude --to codex --type task_request --subject Task --profile minutes=20,files=3 --body".split() + ["Fix the parser. Do not deploy."]
GATE = "--config home/projects/demo/agents/codex/config.yaml --audit-dir home/projects/demo/agents/codex/audit/autonomy_decisions --message task.yaml".split()
THEIR_GATE = [sys.executable, str(Path(oacp.__file__).with_name("_scripts") / "autonomy_gate.py")]
CODEX = ["--project=demo", "--agent=codex"]
SCENARIOS = []


class Home:
    def __init__(self, root):
        self.root = Path(root)
        self.codex = self.root / "home/projects/demo/agents/codex"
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

    def envelope(self):
        """Claude works in this folder under an envelope, and is about to run a command that it allows."""
        self.run([OURS, *"setup claude --project demo --repo-dir .".split()])
        self.run([OURS, *"send demo --from codex --to claude --type task_request --subject Task --body Text --profile minutes=20,files=3".split()])
        self.run([OURS, "envelope", "compile", str(next(self.root.glob("home/projects/demo/agents/claude/inbox/*.yaml")))])
        call = {"session_id": "s", "cwd": str(self.root), "tool_name": "Bash", "tool_input": {"command": "git diff --stat | tail -n 20"}}
        self.stdin = "payload.json"
        Path(self.stdin).write_text(json.dumps(call))

    def announced(self):
        self.fill(20)
        self.stdin = "payload.json"
        Path(self.stdin).write_text(json.dumps({"session_id": "s", "cwd": str(self.root), "hook_event_name": "PostToolUse"}))
        self.run([OURS, "announce", *CODEX])

    def enforce(self):
        self.run([OURS, *"trust bootstrap --project demo --mode enforce".split()])


def new_task(home):
    """Sends codex a task, and returns its file and id."""
    home.run([OURS, *TASK])
    path = next(home.codex.glob("inbox/*.yaml"))
    return path, path.read_text().split()[1].strip('"')


def our_loop(home):
    _, task = new_task(home)
    return home.run([OURS, "take", *CODEX]) + home.run([OURS, "done", task, "--body=Fixed", "--files-touched=1", *CODEX])


def their_loop(home):
    """List, gate, compile, reply, finalize and clear. Archiving has no command, and is not timed."""
    path, task = new_task(home)
    seconds = home.run([THEIRS, *INBOX]) + home.run([*THEIR_GATE, *GATE[:-1], str(path)])
    record, now = str(next(home.codex.glob(f"audit/*/*{task}.yaml"))), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    for args in (["envelope", "compile", str(path), "--receiver=codex", "--audit", record],
                 [*"send demo --from codex --to claude --type notification --subject Re --body Fixed --in-reply-to".split(), task],
                 ["autonomy", "finalize", record, "--final-state=done", f"--started-at={now}", "--actual-files-touched=1"],
                 "envelope clear --project demo --receiver codex".split()):
        seconds += home.run([THEIRS, *args])
    path.rename(home.codex / "inbox/archive" / path.name)
    return seconds


def wake(home):
    """From starting a send until a `wait` that was idle has printed the message."""
    with subprocess.Popen([OURS, "wait", *CODEX], env=home.env, stdout=subprocess.PIPE) as waiter:
        time.sleep(0.1)
        start = time.perf_counter()
        with subprocess.Popen([OURS, *SEND], env=home.env, stdout=subprocess.DEVNULL):
            waiter.stdout.readline()
            seconds = time.perf_counter() - start
    next(home.codex.glob("inbox/*.yaml")).unlink()
    return seconds


def idle_cpu(home):
    """Processor time of a whole `wait` that times out, start-up included."""
    argv = [OURS, "wait", "--timeout=10s", *CODEX]
    *_, usage = os.wait4(os.posix_spawn(OURS, argv, home.env, file_actions=[(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]), 0)
    return usage.ru_utime + usage.ru_stime


def threaded(home):
    """10,000 messages, of which the ten that hold "needle" are one thread."""
    home.fill(9990)
    (home.codex / "inbox/root.yaml").write_text(next(home.codex.glob("inbox/*.yaml")).read_text().replace("id: msg-", "id: root-", 1).replace("Text", "needle").replace("-claude-", "-root-"))
    for _ in range(9):
        home.run([OURS, "reply", "root-", "--body=needle", *CODEX])


def scenario(name, goal, args, prepare=lambda home: None, theirs=None, within=None, runs=OUR_RUNS_PER_ROUND):
    """`goal` is the least ratio wanted; without one, oacp-cli is not run. `within` is the most milliseconds."""
    SCENARIOS.append((name, goal, args if callable(args) else [OURS, *args], theirs or goal and [THEIRS, *args], prepare, within, runs))


scenario("send", 40, SEND)
scenario("send, signed, under enforce", 20, SEND, Home.enforce)
for size, goal in [(50, 40), (1000, 50), (10_000, None)]:
    scenario(f"inbox --json, {size:,} messages", goal, INBOX, lambda home, size=size: home.fill(size))
scenario("inbox --json, 1,000 signed, under enforce", 20, INBOX, lambda home: (home.enforce(), home.fill(1000)))
for size, goal in [(1000, 120), (10_000, None)]:
    scenario(f"idle watch, {size:,} messages", goal, WATCH, lambda home, size=size: home.fill(size))
for size, goal in [(100, 120), (10_000, None)]:
    scenario(f"gate, {size:,} past records", goal, ["autonomy", "gate", *GATE], lambda home, size=size: home.records(size), THEIR_GATE + GATE, within=None if goal else 1000)
scenario("hook, under an envelope", 60, ["envelope", "hook"], Home.envelope, [THEIRS + "-envelope-hook"])
scenario("announce, 20 messages and none new", 1 / 1.5, ["announce", *CODEX], Home.announced, [OURS, "--version"])
scenario("take and done", 30, our_loop, Home.task, their_loop)
scenario("wait, from a send's start to waking", None, wake, within=20)
scenario("wait, processor time in 10 idle seconds", None, idle_cpu, runs=1)
scenario("thread, 10,000 messages", None, ["thread", "root-", *CODEX], threaded, within=500, runs=3)
scenario("search, 10,000 messages", None, ["search", "NEEDLE", "--project=demo"], threaded, within=500, runs=3)


def measure(name, goal, ours, theirs, prepare, within, runs):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        home = Home(root)
        prepare(home)
        os.sync()
        our_times, their_times = [], []
        for _ in range(ROUNDS):
            if goal:
                their_times += [home.run(theirs) for _ in range(runs if goal < 1 else 1)]
            our_times += [home.run(ours) for _ in range(runs)]
        mine = statistics.median(our_times)
        cells, met = ["", "", "", ""], True
        if within:
            met = mine * 1000 <= within
            cells[3] = f"{within} ms" + ("" if met else " MISSED")
        if goal:
            other = statistics.median(their_times)
            met = other / mine >= goal
            cells = [f"{other * 1000:.0f}", home.peak_mb(theirs), f"{other / mine:.0f}×", f"{goal}×" + ("" if met else " MISSED")]
            if goal < 1:  # Against another command of ours.
                cells = ["", "", f"{mine / other:.2f}× `{theirs[-1]}`", f"at most {1 / goal:.1f}×" + ("" if met else " MISSED")]
        print("|", " | ".join([name, f"{mine * 1000:.1f}", home.peak_mb(ours), *cells]), "|", flush=True)
        return met


if __name__ == "__main__":
    print("| Command | oacp ms | oacp MB | oacp-cli ms | oacp-cli MB | Ratio | Goal |\n|---|--:|--:|--:|--:|--:|--:|")
    results = [measure(*each) for each in SCENARIOS if "".join(sys.argv[1:2]) in each[0]]
    sys.exit(0 if all(results) else 1)
