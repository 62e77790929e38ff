"""A plan is written on one machine and worked on four, while workers are killed and the remote goes away or is wiped. Each
task must be merged once, and the remote must never hold plain text.

Usage: soak_machines.py [COUNT]    how many tasks; 300 by default
"""

import json
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

from home import OURS, Home, expect

NAMES = ["al", "bo", "cy", "di"]  # Each is a machine, and its one agent. The first has the plan.
SILENCE_SECONDS = 15
STALL_SECONDS = 180
# A run fails unless it starts from the work of its prerequisites.
RUN = r"""
prompt=$(cat)
for earlier in $(echo "$prompt" | sed -n 's/^The prerequisite "Hidden step \([0-9]*\)".*/\1/p'); do
    test -e $earlier || exit 1
done
sleep 0.3
echo "Hidden code of $OACP_AGENT" > $(echo "$prompt" | sed -n 's/^    > Hidden step //p' | head -n 1)
"""


def make_remote(path):
    subprocess.run(["git", "init", "-q", "--bare", path], check=True)


def expect_no_plain_text(remote):
    objects = subprocess.run(["git", "-C", remote, "cat-file", "--batch-all-objects", "--batch"], capture_output=True, check=True)
    for words in (b"Hidden", b"task_request", b"running", b"msg-20", b"PACK\0\0\0\2"):
        expect(words not in objects.stdout, "the remote holds", words)


def connect(homes, remote):
    first = homes[NAMES[0]]
    make_remote(remote)
    for home in homes.values():
        home.with_repo(**{"budget.runs_per_hour": "100000"})
        home.git("fetch", "-q", first.repo, "main")
        home.git("reset", "-q", "--hard", "FETCH_HEAD")
    prints = {name: home.json("remote", "join", remote, f"--machine={name}")["fingerprint"] for name, home in homes.items()}
    for name in NAMES[1:]:
        first.run("remote", "trust", name, f"--fingerprint={prints[name]}")
        homes[name].run("remote", "trust", NAMES[0], f"--fingerprint={prints[NAMES[0]]}")
    for key, value in {
        "pools.all": ",".join(NAMES),
        "merge": "auto",
        "check": "true",
        "silence_seconds": SILENCE_SECONDS,
    }.items():
        first.run("config", "set", f"project.{key}", str(value))


def soak(homes, count):
    first, faults = homes[NAMES[0]], Counter()
    remote = first.folder / "mail.git"
    connect(homes, remote)
    tasks = [{"key": f"k{number}", "to": "all", "subject": f"Hidden step {number}"} for number in range(count)]
    for number, task in enumerate(tasks):
        task["after"] = [
            f"k{each}" for each in random.sample(range(max(0, number - 40), number), min(number, random.choice([0, 0, 1, 2])))
        ]
    (first.folder / "plan.yaml").write_text(json.dumps({"tasks": tasks}))
    ids = set(first.json("task", "plan", "plan.yaml", "--from=lead")["ids"].values())

    def start(name):
        with open(homes[name].folder / "log", "a") as log:
            return subprocess.Popen(
                [OURS, "work", f"--agent={name}", f"--exec={RUN}"], env=homes[name].env, stdout=log, stderr=log
            )

    workers, returns_at = {name: start(name) for name in NAMES}, {}
    merged, progressed, wipes = 0, time.monotonic(), [count // 3, 2 * count // 3]
    try:
        while merged < count:
            time.sleep(random.uniform(1, 4))
            name = random.choice(NAMES)
            if name not in returns_at and random.random() < 0.5:
                expect(workers[name].poll() is None, "a worker ended by itself")
                workers[name].send_signal(signal.SIGKILL)
                workers[name].wait()
                is_long = name != NAMES[0] and random.random() < 0.2
                returns_at[name] = time.monotonic() + (2 * SILENCE_SECONDS if is_long else 0)
                faults["silent machines" if is_long else "killed workers"] += 1
            for name in [name for name, at in returns_at.items() if at <= time.monotonic()]:
                del returns_at[name]
                workers[name] = start(name)
            is_wiped = bool(wipes) and merged >= wipes[0]
            if is_wiped or random.random() < 0.05:
                away = remote.rename(remote.with_name(f"away{faults.total()}"))
                time.sleep(2)
                if is_wiped:
                    expect_no_plain_text(away)
                    make_remote(away := remote.with_name(f"new{wipes.pop(0)}"))
                away.rename(remote)
                faults["wipes" if is_wiped else "outages"] += 1
            if (now := len(first.git("ls-tree", "main").splitlines())) > merged:
                merged, progressed = now, time.monotonic()
            if time.monotonic() - progressed > STALL_SECONDS:
                said = [
                    home.run(*command).stdout[:2500] for home in homes.values() for command in (["report"], ["remote", "status"])
                ]
                expect(False, "stalled:", *said)
    finally:
        for worker in workers.values():
            worker.kill()
            worker.wait()

    first.run("work", f"--agent={NAMES[0]}", f"--exec={RUN}", "--until-idle")
    rows = first.json("task", "list", "--all")["tasks"]
    ends = Counter((row["state"], row["merged"]) for row in rows)
    expect(sorted(row["id"] for row in rows) == sorted(ids) and ends == {("done", True): count}, "not all merged once:", ends)
    for row in rows:
        name = row["subject"].split()[-1]
        authors = set(
            first.git(
                "log", "--no-merges", "--format=%(trailers:key=Agent,valueonly)", "--full-history", "main", "--", name
            ).split()
        )
        expect(authors == {row["agent"]}, row["id"], "was done by", row["agent"], "and main has the work of", authors)
    expect(not first.json("pending")["items"], first.run("pending").stdout)
    expect_no_plain_text(remote)
    faults["late results"] = sum(len(row["late_commits"]) for row in rows)
    return faults, Counter(row["agent"] for row in rows)


if __name__ == "__main__":
    with ExitStack() as stack:
        count, began = int(sys.argv[1]) if sys.argv[1:] else 300, time.monotonic()
        homes = {name: stack.enter_context(Home(f"lead,{name}" if name == NAMES[0] else name)) for name in NAMES}
        faults, shares = soak(homes, count)
    print(f"{count} tasks were each merged once, in {time.monotonic() - began:.0f} s, by {dict(shares)}, through {dict(faults)}")
