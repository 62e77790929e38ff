"""Two workers take a plan through four agents, with four runs each, and their reviews, while workers and runs are killed, and the
project is halted, at random. Each task must be merged once, with all that any run wrote for it and nothing of
another's, and nothing may be left over. A tenth as many again are cancelled as they run, and must keep what they wrote.

Usage: soak_fleet.py [COUNT]    how many tasks; 500 by default
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from home import OURS, Home, expect

AGENTS = ["al", "bo", "cy", "di"]
STALL_SECONDS = 120
# A stand-in for a runtime. It logs a line only once that is in its worktree. One review in ten asks for changes.
RUN = """
prompt=$(cat) number=$(od -An -N4 -tu4 /dev/urandom | tr -d ' ')
if echo "$prompt" | grep -q 'Review the commit'; then
  [ $((number % 10)) = 0 ] && oacp task show $OACP_TASK | grep -q 'round: 1' && exec oacp review changes $OACP_TASK --finding 'P1 Again'
  exec oacp review approve $OACP_TASK
fi
{ git status --short; ls *.log; } 2> /dev/null | grep -v $OACP_TASK >> $NOTES/foreign; touch $OACP_TASK.log
echo $number >> $OACP_TASK.txt && echo $OACP_TASK $number >> $NOTES/written && sleep 0.1
echo "$prompt" | grep -q Unwanted || exit 0
echo $OACP_TASK >> $NOTES/unwanted; sleep 600
"""


def processes(home):
    """Those of this home's runs."""
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            variables = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if f"NOTES={home.notes}".encode() in variables and any(each.startswith(b"OACP_RUN=") for each in variables):
            yield int(path.parent.name), any(each.startswith(b"OACP_TASK=") for each in variables)


def soak(home, count):
    home.with_repo(**{"pools.all": ",".join(AGENTS), "reviewer": "all", "merge": "auto", "check": "ls *.txt", "budget.runs_per_hour": "1000000"})
    home.with_notes()
    (home.repo / ".git/info").mkdir(exist_ok=True)
    (home.repo / ".git/info/exclude").write_text("*.log\n")
    for agent in AGENTS:
        home.run("config", "set", "work.parallel", "4", f"--agent={agent}")
    home.env["PATH"] = f"{OURS.parent}:{home.env['PATH']}"
    earlier = lambda number: random.sample(range(max(0, number - 30), number), min(number, random.choice([0, 0, 1, 2])))
    tasks = [{"key": number, "to": random.choice([*AGENTS, "all", "all"]), "subject": f"Step {number}", "after": earlier(number)} for number in range(count)]
    (home.folder / "plan.yaml").write_text(json.dumps({"tasks": tasks}))
    ids = set(home.json("task", "plan", "plan.yaml", "--from=lead")["ids"].values())
    uncancelled = {home.json("task", "add", "Unwanted", f"--to={random.choice(AGENTS)}", "--from=lead")["id"] for _ in range(count // 10)}
    log = open(home.folder / "log", "a")
    argv = [OURS, "work", f"--agent={','.join(AGENTS)}", f"--exec={RUN}"]
    start = lambda: subprocess.Popen(argv, env=home.env, stdout=log, stderr=log)
    written, unwanted, cancelled = home.notes / "written", home.notes / "unwanted", set()
    written.touch()
    unwanted.touch()
    workers, kills, merged, steps, progressed = [start(), start()], Counter(), 0, 0, time.monotonic()
    try:
        while merged < count or uncancelled:
            time.sleep(random.uniform(0.2, 1.5))
            if random.random() < 0.4:
                which = random.randrange(2)
                expect(workers[which].poll() is None, "a worker ended by itself")
                workers[which].send_signal(random.choice([signal.SIGKILL] * 3 + [signal.SIGINT]))
                workers[which].wait()
                workers[which] = start()
                kills["killed workers"] += 1
            if random.random() < 0.1:
                home.run("halt")
                time.sleep(random.random())
                home.run("halt", "--lift")
                kills["halts"] += 1
            for id in uncancelled & set(unwanted.read_text().split()):
                home.run("task", "cancel", id, "--agent=lead")
                uncancelled.remove(id)
                cancelled.add(id)
                kills["cancels"] += 1
            for id in [id for id, is_run in processes(home) if is_run and os.path.exists(f"/proc/{id}")][:1]:
                try:
                    os.killpg(os.getpgid(id), signal.SIGKILL)
                    kills["killed runs"] += 1
                except OSError:
                    pass
            merged = len(home.git("ls-tree", "main").splitlines())
            if (now := merged + len(set(written.read_text().split()[::2]))) > steps:
                steps, progressed = now, time.monotonic()
            if time.monotonic() - progressed > STALL_SECONDS:
                expect(False, "stalled:", home.run("report").stdout, (home.folder / "log").read_text()[-3000:])
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    home.run(*argv[1:], "--until-idle")

    rows = [row for row in home.json("task", "list", "--all")["tasks"] if row["type"] == "task_request" and row["id"] not in cancelled]
    expect(sorted((row["id"], row["state"], row["merged"]) for row in rows) == sorted((id, "done", True) for id in ids), "not all merged once")
    merges = Counter(line for line in home.git("log", "--merges", "--format=%b", "main").splitlines() if line.startswith("Task: "))
    expect(max(merges.values(), default=0) <= 1, "merged twice:", merges.most_common(1))
    expect(Counter(id for reply in home.mail("lead/inbox") if (id := reply["parent_message_id"]) not in cancelled) == Counter(ids), "not answered once")
    expect(not (home.notes / "foreign").read_text(), "a run saw another's files:", (home.notes / "foreign").read_text()[:500])
    expect(all(row["files"] == [f"{row['id']}.txt"] for row in rows), "a task has landed another's files")
    kept = {id: home.json("task", "show", id) for id in cancelled}
    for task, line in map(str.split, written.read_text().splitlines()):
        tree = Path(kept[task]["worktree"]) if task in kept else home.repo
        expect(line in (tree / f"{task}.txt").read_text().split(), task, "lost a line of work")
    for task in kept.values():
        home.git("worktree", "remove", "--force", task["worktree"])
        home.git("branch", "-D", task["branch"])
    left = [*processes(home), *home.git("worktree", "list").splitlines()[1:], *home.git("for-each-ref").splitlines()[1:], *home.json("pending")["items"]]
    expect(not left and not home.git("status", "--porcelain") and not home.json("task", "list")["tasks"], "left over:", left)
    return kills


if __name__ == "__main__":
    with Home(",".join(["lead", *AGENTS])) as home:
        count, began = int(sys.argv[1]) if sys.argv[1:] else 500, time.monotonic()
        kills = soak(home, count)
    print(f"{count} tasks were each reviewed and merged once, in {time.monotonic() - began:.0f} s, through {dict(kills)}")
