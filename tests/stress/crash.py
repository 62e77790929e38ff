"""The crash matrix: each command is killed, and given ENOSPC, at each system call that changes a file.

Usage: crash.py [WORD]    runs the commands whose name holds WORD, or all of them
"""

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
from scenarios import REPLACING_MAIL, SCENARIOS

CALLS = "openat,write,pwrite64,writev,fsync,fdatasync,ftruncate,fchmod,fchmodat,chmod,mkdir,mkdirat,rmdir," \
        "rename,renameat,renameat2,link,linkat,symlink,symlinkat,unlink,unlinkat"
# What nothing reads after a command has ended: logs, caches, a sandbox's start, and folders that are being removed.
DISPOSABLE = re.compile(r"/tasks/logs|/\.caches|/\.runs/[^/]+/start|/\.oacp-scratch-")
# For an agent's session, the doctor does not run the project's check, which would leave its result.
WITHOUT_CHECK = ("env", "OACP_RUNTIME=claude", OURS)
FAULTS = {"kill": "signal=KILL", "ENOSPC": "error=ENOSPC"}


def strace(home, *options):
    """Threads are refused, so that the calls have one order and each can be counted to. A command that runs git needs
    them, and only its first thread is traced."""
    one_thread = [] if home.repo.exists() else ["--inject=clone,clone3:error=EAGAIN"]
    return ["strace", "-qq", "-y", "-o", home.folder / "trace", f"--trace={CALLS},clone,clone3", *one_thread, *options, OURS]


def calls(home):
    """The traced calls that change a file of the home that is not disposable, as (name, which call of that name, line). Once a check's
    children were looked for in /proc, an `openat` cannot be counted to; the write that follows it stands for it."""
    counts, can_count = Counter(), True
    for line in (home.folder / "trace").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] += 1
        can_count = can_count and "/environ" not in line
        if str(home.root) in line and not DISPOSABLE.search(line) and not line.startswith(("write(1<", "write(2<")) and (name != "openat" or (can_count and "O_CREAT" in line)):
            yield name, counts[name], line


def files(home):
    return [path for path in home.root.rglob("*") if path.is_file() and "worktrees" not in path.parts]


def leftovers(home):
    return {path for path in files(home) if path.name.startswith(".oacp-tmp-")}


def shape(home):
    """The home's files, with the random parts of their names left out. A public key whose private half was never
    written is no key."""
    kept = [path for path in set(files(home)) - leftovers(home) if not path.name.endswith((".lock", ".pub.json"))]
    return sorted(re.sub(r"[\w-]{43}(?=\.json)|[0-9a-f-]{6,}", "#", str(path.relative_to(home.root))) for path in kept)


def nothing_is_torn_or_lost(home, acknowledged):
    for path in set(files(home)) - leftovers(home):
        text = path.read_text()
        expect(path.suffix == ".lock" or path.name == ".gitkeep" or text.endswith("\n"), path, "is cut short")
        if path.suffix in (".json", ".starting", ".yaml"):
            expect(isinstance(yaml.load(text, Loader), dict), path, "is torn")
    expect(acknowledged <= {path.read_bytes() for path in home.agents.glob("*/inbox/**/*.yaml")}, "mail was lost")
    home.run("validate", *{path.parent for path in home.agents.glob("*/*box/**/*.yaml")})
    said = home.run("doctor", tool=WITHOUT_CHECK, status=None).stdout
    expect("[error]" not in said, said)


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
            home.run("doctor", "--fix", tool=WITHOUT_CHECK)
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
        if name in REPLACING_MAIL:
            acknowledged = {text for text in acknowledged if b"subject: Work\n" not in text.replace(b'"', b"")}
        copies = {place: place.with_suffix(".before") for place in (home.root, home.repo) if place.exists()}
        for place, copy in copies.items():
            shutil.copytree(place, copy)
        home.run(*argv, tool=strace(home))
        points = list(calls(home))
        check()
        clean, failures = shape(home), []
        for (call, nth, line), fault in [(point, fault) for point in points for fault in FAULTS]:
            for place, copy in copies.items():
                shutil.rmtree(place)
                shutil.copytree(copy, place)
            try:
                first = home.run(*argv, tool=strace(home, f"--inject={call}:{FAULTS[fault]}:when={nth}"), status=None)
                expect(any(hit[:2] == (call, nth) and hit[2].endswith(("(INJECTED)", "= ?")) for hit in calls(home)), "the fault missed")
                is_overcome = call == "pwrite64" and first.returncode == 0  # The counter has a second way to be written.
                is_overcome |= call == "unlink" and "ENOENT" in line and first.returncode == 0  # There was nothing to remove.
                is_overcome |= "/.idle" in line and first.returncode == 0  # The next worktree is merely cold.
                is_told = first.returncode in (0, 1, 2, 3) and "No space left" in first.stderr
                expect(fault == "kill" or is_overcome or is_told, "exit", first.returncode, first.stderr)
                expect(fault == "kill" or not leftovers(home), "a failure left a temporary file")
                nothing_is_torn_or_lost(home, acknowledged)
                if first.returncode or first.stderr:
                    home.run(*argv)
                check()
                nothing_is_torn_or_lost(home, acknowledged)
                expect(shape(home) == clean, Counter(shape(home)) - Counter(clean), Counter(clean) - Counter(shape(home)))
                if leftovers(home):
                    doctor_clears_leftovers(home)
            except AssertionError as error:
                failures.append(f"{name}: {fault} at {line}\n  {error}")
        print(f"{name}: {len(points)} calls, {len(failures)} failures", *failures, sep="\n", flush=True)
        return len(points) * len(FAULTS), len(failures)


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total, failed = map(sum, zip(*pool.map(run, [name for name in SCENARIOS if "".join(sys.argv[1:2]) in name])))
    print(f"crashes: {total - failed} passed, {failed} failed")
    sys.exit(failed > 0)
