"""The crash matrix: each command is killed, and given ENOSPC, at each system call that changes a file.

Usage: crash.py [WORD]    runs the commands whose name holds WORD, or all of them
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import yaml
from home import OURS, Home, Loader, expect

CALLS = "openat,write,pwrite64,writev,fsync,fdatasync,ftruncate,fchmod,fchmodat,chmod,mkdir,mkdirat,rmdir," \
        "rename,renameat,renameat2,link,linkat,symlink,symlinkat,unlink,unlinkat"
FAULTS = {"kill": "signal=KILL", "ENOSPC": "error=ENOSPC"}
CODEX = ["--agent=codex"]
EVENT = {"kind": "moment", "title": "Freeze", "summary": "At noon", "actor": {"type": "agent", "name": "codex"}}


# A scenario prepares a home. It returns the command, and a check of what the command promises.

def broadcast(home):
    def check():
        copies = [home.mail(place, subject="Freeze") for place in ("codex/inbox", "cursor/inbox", "claude/outbox")]
        expect([len(each) for each in copies] == [1, 1, 1] and copies[0] == copies[1] == copies[2], copies)

    return "send --from=claude --to=codex,cursor --type=notification --subject=Freeze --body=Text --idempotency-key=k".split(), check


def new_task(home, body):
    home.run("config", "set", "autonomy.default_mode", "auto_review", *CODEX)
    return home.send("--type=task_request", "--priority=P0", "--profile=minutes=20,files=3", f"--body={body}")


def take(home):
    task = new_task(home, "Fix the parser.")

    def check():
        [record] = home.records("codex")
        expect(record["decision"] == "auto_accepted" and record["result"]["work_started_at_utc"], record)
        expect(json.loads((home.agents / "codex/state/active_envelope.json").read_text())["message_id"] == task, "no envelope")
        expect(home.run("take", task, *CODEX, status=None).returncode == 4, "it can be taken twice")

    return ["take", "--type=task_request", *CODEX], check


def done(home):
    task = new_task(home, "Fix the parser.")
    home.run("take", *CODEX)
    home.run("claim", "add", "contract:parser", "--intent=Fix", f"--task={task}", *CODEX)

    def check():
        [record], [reply] = home.records("codex"), home.mail("claude/inbox", parent_message_id=task)
        expect((record["result"]["final_state"], record["result"]["reply_message_id"]) == ("done", reply["id"]), record)
        expect(home.mail("codex/inbox/archive", id=task) and not home.mail("codex/inbox", id=task), "not archived")
        expect(not home.json("claim", "list")["claims"], "its claim stands")

    return ["done", task, "--body=Fixed", "--files-touched=1", *CODEX], check


def approve(home):
    task = new_task(home, "Run rm -rf dist.")
    home.run("take", *CODEX, status=3)

    def check():
        [record] = home.records("codex")
        expect(record["result"]["human_outcome"]["recorded"] and record["scope_envelope"]["destructive_ops"], record)

    return ["approve", task, "--actor=tester", "--set=destructive_ops=true"], check


def is_verified(home):
    sent = home.send("--type=notification", "--body=Text")
    path = next(path for path in home.agents.glob("codex/inbox/*.yaml") if sent in path.read_text())
    expect(home.json("verify", path)["status"] == "verified", "mail is not verified")
    for copy in home.agents.glob(f"*/*box/{path.name}"):
        copy.unlink()


def trust_import(home):
    home.run("trust", "bootstrap", "--mode=warn")
    key = home.json("key", "gen", "--agent=claude")
    home.run("config", "set", "signing.kid", "--agent=claude", "--", key["kid"])
    return ["trust", "import", key["public_stub_path"], *CODEX], lambda: is_verified(home)


def trust_bootstrap(home):
    def check():
        expect(len(json.loads((home.root / "keys/policy_enrollment.json").read_text())["enrolled"]) == 6, "not enrolled")
        for config in home.agents.glob("*/config.yaml"):
            expect(yaml.load(config.read_text(), Loader)["signing"]["verify_mode"] == "enforce", config)
        is_verified(home)

    return ["trust", "bootstrap", "--mode=enforce"], check


def claim_add(home):
    home.run("claim", "add", "contract:old", "--intent=Earlier", "--agent=claude")

    def check():
        held = [claim["scopes"] for claim in home.json("claim", "list")["claims"]]
        expect(held == [["contract:old"], ["contract:a", "contract:b"]], held)

    return ["claim", "add", "contract:a", "contract:b", "--intent=Later", *CODEX], check


def event_approve(home, **fields):
    home.run("org-memory", "init")
    (home.folder / "event.json").write_text(json.dumps(EVENT | fields))
    event = home.json("event", "propose", "event.json", "--project=demo")["id"]

    def check():
        shown = home.json("event", "show", event)
        pages = [path for path in home.root.glob("org-memory/*/*.md") if "At noon" in path.read_text()]
        expect(shown["status"] == "approved" and list(map(str, pages)) == [shown["published"]], shown, pages)
        expect(len(home.mail("codex/inbox", subject="Proposal approved: Freeze")) == 1, "not told once")

    return ["event", "approve", event, "--actor=tester"], check


WRITE = {"kind": "proposed_write", "content": "At noon\n", "metadata": {"path": "wiki/freeze.md"}}
SCENARIOS = {
    "broadcast": broadcast,
    "take": take,
    "done": done,
    "approve": approve,
    "trust import": trust_import,
    "trust bootstrap": trust_bootstrap,
    "claim add": claim_add,
    "event approve": event_approve,
    "event approve, a wiki write": lambda home: event_approve(home, kind="wiki_write", artifacts=[WRITE]),
}


def strace(home, *options):
    """Threads are refused, so that the calls have one order and each can be counted to."""
    return ["strace", "-qq", "-y", "-o", home.folder / "trace", f"--trace={CALLS},clone,clone3", "--inject=clone,clone3:error=EAGAIN", *options, OURS]


def calls(home):
    """The traced calls that change a file of the home, as (name, which call of that name, line)."""
    counts = Counter()
    for line in (home.folder / "trace").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] += 1
        if str(home.root) in line and not line.startswith(("write(1<", "write(2<")) and (name != "openat" or "O_CREAT" in line):
            yield name, counts[name], line


def files(home):
    return [path for path in home.root.rglob("*") if path.is_file()]


def leftovers(home):
    return {path for path in files(home) if path.name.startswith(".oacp-tmp-")}


def shape(home):
    """The home's files, with the random parts of their names left out. A public key whose private half was never
    written is no key."""
    kept = [path for path in files(home) if not path.name.endswith((".lock", ".pub.json"))]
    return sorted(re.sub(r"[\w-]{43}(?=\.json)|[0-9a-f-]{6,}", "#", str(path.relative_to(home.root))) for path in kept)


def nothing_is_torn_or_lost(home, acknowledged):
    for path in set(files(home)) - leftovers(home):
        text = path.read_text()
        expect(path.suffix == ".lock" or path.name == ".gitkeep" or text.endswith("\n"), path, "is cut short")
        if path.suffix in (".json", ".starting", ".yaml"):
            expect(isinstance(yaml.load(text, Loader), dict), path, "is torn")
    expect(acknowledged <= {path.read_bytes() for path in home.agents.glob("*/inbox/**/*.yaml")}, "mail was lost")
    home.run("validate", *{path.parent for path in home.agents.glob("*/*box/**/*.yaml")})
    expect("[error]" not in home.run("doctor", status=None).stdout, home.run("doctor", status=None).stdout)


def doctor_clears_leftovers(home):
    """Beside a real writer, which is stopped while it has a temporary file."""
    dead = leftovers(home)
    argv = [*strace(home, "--inject=fchmod:signal=STOP:when=1"), "config", "set", "autonomy.auto_review_profile", "tight", "--agent=cursor"]
    with subprocess.Popen(argv, env=home.env, stdout=subprocess.DEVNULL) as writer:
        while "stopped by SIGSTOP" not in (home.folder / "trace").read_text():
            expect(writer.poll() is None, "the live writer did not stop")
            time.sleep(0.002)
        [live] = leftovers(home) - dead
        try:
            home.run("doctor", "--fix")
            expect(leftovers(home) == {live}, leftovers(home))
        finally:
            os.kill(int(live.name.split("-")[2]), signal.SIGCONT)
    expect(writer.returncode == 0 and not leftovers(home), "the live writer failed")


def run(name):
    """Returns how many faults were injected, and a line for each that was not survived."""
    with Home("claude,codex,cursor") as home:
        home.run("doctor", "--fix")
        home.send("--type=notification", "--body=Earlier", "--from=cursor")
        argv, check = SCENARIOS[name](home)
        acknowledged = {path.read_bytes() for path in home.agents.glob("*/inbox/*.yaml")}
        shutil.copytree(home.root, home.folder / "before")
        home.run(*argv, tool=strace(home))
        points = list(calls(home))
        check()
        clean, failures = shape(home), []
        for (call, nth, line), fault in [(point, fault) for point in points for fault in FAULTS]:
            shutil.rmtree(home.root)
            shutil.copytree(home.folder / "before", home.root)
            try:
                first = home.run(*argv, tool=strace(home, f"--inject={call}:{FAULTS[fault]}:when={nth}"), status=None)
                expect(any(hit[:2] == (call, nth) and hit[2].endswith(("(INJECTED)", "= ?")) for hit in calls(home)), "the fault missed")
                expect(fault == "kill" or (first.returncode in (0, 1, 2, 3) and "No space left" in first.stderr), first)
                expect(fault == "kill" or not leftovers(home), "a failure left a temporary file")
                nothing_is_torn_or_lost(home, acknowledged)
                if first.returncode or first.stderr:
                    home.run(*argv)
                check()
                nothing_is_torn_or_lost(home, acknowledged)
                if leftovers(home):
                    doctor_clears_leftovers(home)
                expect(shape(home) == clean, Counter(shape(home)) - Counter(clean), Counter(clean) - Counter(shape(home)))
            except AssertionError as error:
                failures.append(f"{name}: {fault} at {line}\n  {error}")
        print(f"{name}: {len(points)} calls, {len(failures)} failures", *failures, sep="\n", flush=True)
        return len(points) * len(FAULTS), len(failures)


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total, failed = map(sum, zip(*pool.map(run, [name for name in SCENARIOS if "".join(sys.argv[1:2]) in name])))
    print(f"crashes: {total - failed} passed, {failed} failed")
    sys.exit(failed > 0)
