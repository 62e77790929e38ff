"""Times whole processes of our binary beside oacp-cli, and prints three Markdown tables.

Usage: bench.py [WORD]    runs the scenarios whose name holds WORD, or all of them
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import oacp
import fleet
import rival
import throughput
from home import CODEX, GATE, OURS, SEND, TASK, Home

THEIRS = str(Path(sys.executable).with_name("oacp"))
ROUNDS = 5
RATIO_ROUNDS = 21  # A ratio has the noise of both of its sides.
OUR_RUNS_PER_ROUND = 12
INBOX = "inbox demo --agent codex --json".split()
WATCH = "watch --project demo --agent codex".split()
THEIR_GATE = [sys.executable, str(Path(oacp.__file__).with_name("_scripts") / "autonomy_gate.py")]
MOST_GROWTH = 12  # For ten times the items, with room for sorting and noise.
SCENARIOS = []


def new_task(home, is_aged=False):
    """Sends codex a task, and returns its file and id. Past records are put aside, since each slows oacp-cli's gate."""
    for record in [] if is_aged else home.codex.glob("audit/*/*.yaml*"):
        record.rename(home.root / record.name)
    home.run([OURS, *TASK])
    path = next(home.codex.glob("inbox/*.yaml"))
    return path, path.read_text().split()[1].strip('"')


def our_loop(home, is_aged=False):
    _, task = new_task(home, is_aged)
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


scenario("send", 50, SEND)
scenario("send, signed, under enforce", 20, SEND, Home.enforce)
for size, goal in [(50, 70), (1000, 100)]:
    scenario(f"inbox --json, {size:,} messages", goal, INBOX, lambda home, size=size: home.fill(size))
scenario("inbox --json, 1,000 signed, under enforce", 20, INBOX, lambda home: (home.enforce(), home.fill(1000)))
scenario("idle watch, 1,000 messages", 120, WATCH, lambda home: home.fill(1000))
for size, goal in [(100, 120), (10_000, None)]:
    scenario(f"gate, {size:,} past records", goal, ["autonomy", "gate", *GATE], lambda home, size=size: home.records(size), THEIR_GATE + GATE, within=None if goal else 1000)
scenario("hook, under an envelope", 60, ["envelope", "hook"], Home.envelope, [THEIRS + "-envelope-hook"])
scenario("hook, on a write, with 200 claims of another agent", 60, ["envelope", "hook"], lambda home: (home.envelope("git diff --stat > notes.txt"), home.claims(200)), [THEIRS + "-envelope-hook"])
scenario("hook, on an install that is denied", 60, ["envelope", "hook"], lambda home: home.denials("npm install package"), [THEIRS + "-envelope-hook"])
scenario("hook, on a push that is denied", 60, ["envelope", "hook"], lambda home: home.denials("git push origin topic"), [THEIRS + "-envelope-hook"])
scenario("announce, 20 messages and none new", 1 / 1.5, ["announce", *CODEX], Home.announced, [OURS, "--version"])
scenario("take and done", 30, our_loop, Home.task, their_loop)
scenario("take and done, 10,000 ended tasks", None, lambda home: our_loop(home, is_aged=True), lambda home: home.ended(10_000), within=50)
scenario("wait, from a send's start to waking", None, wake, within=20)
scenario("wait, processor time in 10 idle seconds", None, idle_cpu, runs=1)
scenario("thread, 10,000 messages", None, ["thread", "root-", *CODEX], threaded, within=500, runs=3)
scenario("search, 10,000 messages", None, ["search", "NEEDLE", "--project=demo"], threaded, within=500, runs=3)


# Each is a command, what fills its home, and the most megabytes and milliseconds at 10,000 if there is a goal.
LISTINGS = [
    ("inbox demo --agent codex --json", Home.fill, "messages", 40),
    ("inbox demo --agent codex", Home.fill, "messages", 40),
    ("watch --project demo --agent codex", Home.fill, "messages, idle", 40),
    ("status --project demo", Home.fill, "messages", 40),
    ("search Text --project demo", Home.fill, "matches", 40),
    ("validate home/projects/demo/agents/codex/inbox", Home.fill, "messages", None),
    ("doctor --project demo", Home.fill, "messages", 40),
    ("status --project demo", Home.ended, "ended tasks", 40),
    ("search parser --project demo", Home.ended, "ended tasks", 40),
    ("doctor --project demo", Home.ended, "ended tasks", 40),
    ("task list --all --project demo", Home.ended, "ended tasks", None),
    ("retention demo --dry-run", Home.fill, "messages", None),
    ("pending", Home.paused, "paused tasks", 40, 500),
    ("event list", Home.proposals, "proposals", 40),
    ("claim list --project demo", Home.claims, "claims", None),
    ("agent list", Home.profiles, "profiles", None),
    ("key list", Home.keys, "keys", None),
    ("trust list --project demo", Home.pins, "pins", None),
]


def measure_listing(command, fill, items, most_mb, most_ms=None):
    argv, figures = [OURS, *command.split()], []
    for size in (1000, 10_000):
        home = Home()
        fill(home, size)
        os.sync()
        home.run(argv)
        figures += [statistics.median(home.run(argv) for _ in range(15)) * 1000, home.peak_mb(argv)]
    small, small_mb, large, large_mb = figures
    met = not most_mb or (large <= MOST_GROWTH * small and (large_mb == "n/a" or int(large_mb) < most_mb))
    met = met and not (most_ms and large > most_ms)
    name = " ".join(word for word in command.split() if word not in ("demo", "codex", "--agent", "--project", "Text", "parser") and "/" not in word)
    goal = f"linear, under {most_mb} MB" + (f" and {most_ms} ms" if most_ms else "") + ("" if met else " MISSED") if most_mb else ""
    print(f"| `{name}` | {items} | {small:.1f} | {small_mb} | {large:.1f} | {large_mb} | {goal} |", flush=True)
    return met


def measure(name, goal, ours, theirs, prepare, within, runs):
    home = Home()
    prepare(home)
    os.sync()
    our_times, their_times, after_theirs = [], [], []
    for _ in range(RATIO_ROUNDS if goal else ROUNDS):
        if goal:
            their_times += [home.run(theirs) for _ in range(runs if goal < 1 else 1)]
        our_times += [home.run(ours) for _ in range(runs)]
        after_theirs.append(our_times[-runs])
    mine = statistics.median(our_times)
    cells, met = ["", "", "", "", ""], True
    if within:
        met = mine * 1000 <= within
        cells[4] = f"{within} ms" + ("" if met else " MISSED")
    if goal:
        other = statistics.median(their_times)
        met = other / mine >= goal
        cells = [f"{other * 1000:.0f}", home.peak_mb(theirs), f"{other / statistics.median(after_theirs):.0f}×", f"{other / mine:.0f}×", f"{goal}×" + ("" if met else " MISSED")]
        if goal < 1:  # Against another command of ours.
            cells = ["", "", "", f"{mine / other:.2f}× `{theirs[-1]}`", f"at most {1 / goal:.1f}×" + ("" if met else " MISSED")]
    print("|", " | ".join([name, f"{mine * 1000:.1f}", home.peak_mb(ours), *cells]), "|", flush=True)
    return met


if __name__ == "__main__":
    print("| Command | oacp ms | oacp MB | oacp-cli ms | oacp-cli MB | Ratio, taking turns | Ratio, in a row | Goal, in a row |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    results = [measure(*each) for each in SCENARIOS if "".join(sys.argv[1:2]) in each[0]]
    print("\n| Listing | Of | 1,000: ms | MB | 10,000: ms | MB | Goal |\n|---|---|--:|--:|--:|--:|--:|")
    results += [measure_listing(*each) for each in LISTINGS if "".join(sys.argv[1:2]) in each[0]]
    print("\n| The fleet | Measured | Goal |\n|---|--:|--:|")
    for each in [each for each in rival.SCENARIOS + fleet.SCENARIOS + throughput.SCENARIOS if "".join(sys.argv[1:2]) in each.__name__]:
        for name, figure, unit, most in each(Home()):
            results.append(most is None or figure <= most)
            goal = "" if most is None else f"at most {most:.1f}" + ("" if results[-1] else " MISSED")
            print(f"| {name} | {figure:.1f} {unit} | {goal} |", flush=True)
    sys.exit(0 if all(results) else 1)
