"""How long whole plans take: beside the least that they could, the last release, and a plain shell loop. Each scenario
yields its rows, as those of fleet.py do.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from home import OURS, SCRATCH

PREVIOUS = os.environ.get("OACP_PREVIOUS", "")
Row = tuple[str, float, str, float | None]
AGENTS = ["al", "bo"]
TIMES_FASTER = 5


class Project:
    """A repository of these files, and a home in which two agents merge their own work."""

    def __init__(self, binary, files=None, agents=("lead", *AGENTS)):
        self.binary = binary
        self.root = Path(tempfile.mkdtemp(dir=SCRATCH.name))
        self.repo = self.root / "repo"
        # The user's own HOME has the toolchains, and the settings that name any mirror.
        identity = {
            f"GIT_{role}_{part}": "test@example.invalid" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
        }
        self.env = {**os.environ, **identity, "OACP_HOME": str(self.root / "home"), "OACP_PROJECT": "p"}
        self.env.pop("CARGO_TARGET_DIR", None)
        if files:
            shutil.copytree(files, self.repo)
        self.repo.mkdir(exist_ok=True)
        self.sh("printf 'target/\\nbuild/\\nnode_modules/\\n' >> .gitignore; git init -qb main; git add .; git commit -qm First")
        self.oacp("init", "p", f"--agents={','.join(agents)}", "--repo=.", "--unattended")
        self.set({"merge": "auto", "pools.all": ",".join(agents[-2:]), "budget.runs_per_hour": "100000"})

    def sh(self, script):
        return subprocess.run(
            ["sh", "-ec", script], cwd=self.repo, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def oacp(self, *args):
        return subprocess.run(
            [self.binary, *args], cwd=self.repo, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def set(self, settings, parallel=1):
        for key, value in settings.items():
            self.oacp("config", "set", f"project.{key}", value)
        for agent in AGENTS if parallel > 1 else []:
            self.oacp("config", "set", "work.parallel", str(parallel), f"--agent={agent}")

    def plan(self, count, to="all"):
        tasks = [{"to": to, "subject": f"Write note {number}"} for number in range(count)]
        (self.root / "plan.yaml").write_text(json.dumps({"tasks": tasks}))
        self.oacp("task", "plan", self.root / "plan.yaml", "--from=lead")

    def seconds_for(self, count, command, to="all"):
        """From the worker's start to its end, with every task merged."""
        self.plan(count, to)
        os.sync()
        began = time.perf_counter()
        self.oacp("work", f"--agent={','.join(AGENTS)}", "--until-idle", f"--exec={command}")
        seconds = time.perf_counter() - began
        rows = json.loads(self.oacp("task", "list", "--all", "--json"))["tasks"]
        assert sum(bool(row["merged"]) for row in rows) == count, self.oacp("pending")
        return seconds


def overhead(_) -> Iterator[Row]:
    """One agent's tasks, each of which only adds a file."""
    for name, project, sandbox, most in (
        ("", Project(OURS), {}, 150),
        (", with the sandbox off", Project(OURS), {"sandbox": "off"}, None),
        (", at 4e8724f, which confines nothing", Project(PREVIOUS), {}, None),
    ):
        project.set(sandbox)
        seconds = project.seconds_for(40, "touch $OACP_TASK", to="al")
        yield f"a task that does nothing, merge included{name}", seconds / 40 * 1000, "ms", most


def sleeping_plan(_) -> Iterator[Row]:
    """32 tasks of 2 s on eight slots. `prepare` takes 2 s in a cold worktree; the check takes 4 s there, and else 1 s."""
    project = Project(OURS)
    prepare = "test -d build || { sleep 2; mkdir build; }"
    project.set({"prepare": prepare, "check": "test -e build/done || sleep 3; touch build/done; sleep 1"}, parallel=4)
    least = 2 + 3 + 32 / 8 * (2 + 1) + 1
    seconds = project.seconds_for(32, "sleep 2; touch $OACP_TASK")
    yield "a plan of 32 tasks that only sleep; the goal is 1.3 times the least possible", seconds, "s", 1.3 * least


def twelve_runs(_) -> Iterator[Row]:
    project = Project(OURS)
    project.set({"check": "true"}, parallel=12)
    project.plan(48, to="al")
    with subprocess.Popen(
        [OURS, "work", "--agent=al", "--exec=seq 100000; sleep 3; touch $OACP_TASK"],
        env=project.env,
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:
        merged = (line for line in worker.stdout if " merged" in line)
        for _ in range(48):
            next(merged)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1])
        worker.terminate()
    yield "work, memory with twelve runs", peak / 1024, "MB", 60


@dataclass
class Published:
    """A package from its registry, and what a stand-in agent and the project's commands do in it."""

    name: str
    # It leaves the package's files in `source`.
    fetch: str
    work: str
    prepare: str
    check: str


TEMPFILE = Published(
    "tempfile 3.27 (Rust)",
    """cargo new -q --lib fetcher; cd fetcher; cargo add -q tempfile@=3.27.0; cargo vendor -q > /dev/null; cd ..
    mv fetcher/vendor/tempfile source; cd source; rm -f .cargo-checksum.json; echo 'src/lib.rs merge=union' > .gitattributes
    cargo generate-lockfile -q""",
    'echo "#[test] fn note_$(echo $OACP_TASK | tr -c a-z0-9 _)() {}" >> src/lib.rs',
    "cargo fetch -q",
    "cargo test -q --lib",
)
FASTQ = Published(
    "fastq 1.19 (Node)",
    "npm pack --silent fastq@1.19.1; tar xf fastq-*.tgz; mv package source; cd source; npm install --silent --package-lock-only",
    "echo \"require('tape')('$OACP_TASK', t => t.end())\" > test/$OACP_TASK.js",
    "test -d node_modules && cmp -s package-lock.json node_modules/.from || "
    "{ npm ci --silent && cp package-lock.json node_modules/.from; }",
    "node_modules/.bin/tape test/test.js 'test/msg-*.js'",
)


def shell_loop(project, package, count):
    """Each task gets a worktree and a check, and is merged with no second check."""
    began = time.perf_counter()
    project.sh(f"""for n in $(seq {count}); do
        git worktree add -qb task$n ../task$n; cd ../task$n; export OACP_TASK=msg-$n
        {package.prepare}
        sleep 1; {package.work}
        git add .; git commit -qm Note; {package.check}
        cd ../repo; git merge -q task$n; git worktree remove --force ../task$n
    done""")
    return time.perf_counter() - began


def real_plan(package, count=16) -> Iterator[Row]:
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    subprocess.run(["sh", "-ec", package.fetch], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def seconds_with(binary):
        project = Project(binary, folder / "source")
        project.set({"prepare": package.prepare, "check": package.check})
        return project.seconds_for(count, f"sleep 1; {package.work}")

    previous = seconds_with(PREVIOUS)
    yield f"{count} tasks in {package.name}, at 4e8724f", previous, "s", None
    yield "the same in a shell loop", shell_loop(Project(OURS, folder / "source"), package, count), "s", None
    yield "the same now; the goal is five times as fast as 4e8724f", seconds_with(OURS), "s", previous / TIMES_FASTER


def rust_plan(_) -> Iterator[Row]:
    return real_plan(TEMPFILE)


def node_plan(_) -> Iterator[Row]:
    return real_plan(FASTQ)


def seconds_on(machine_count, count, sleep):
    """Each machine has one agent, which works on two tasks at once. The first has the plan, and merges."""
    names = [f"m{number}" for number in range(machine_count)]
    projects = [Project(OURS, agents=("lead", name) if name == names[0] else (name,)) for name in names]
    first, remote = projects[0], projects[0].root / "mail.git"
    first.sh(f"git init -q --bare {remote}")
    prints = {}
    for name, project in zip(names, projects):
        project.sh(f"git fetch -q {first.repo} main; git reset -q --hard FETCH_HEAD")
        project.oacp("config", "set", "work.parallel", "2", f"--agent={name}")
        prints[name] = json.loads(project.oacp("remote", "join", remote, f"--machine={name}", "--json"))["fingerprint"]
    for name, project in zip(names[1:], projects[1:]):
        first.oacp("remote", "trust", name, f"--fingerprint={prints[name]}")
        project.oacp("remote", "trust", names[0], f"--fingerprint={prints[names[0]]}")
    first.set({"pools.all": ",".join(names)})
    work = [OURS, "work", f"--exec=sleep {sleep}; touch $OACP_TASK"]
    workers = [
        subprocess.Popen([*work, f"--agent={name}"], env=project.env, stdout=subprocess.PIPE, text=True)
        for name, project in zip(names, projects)
    ]
    try:
        time.sleep(5)
        began = time.perf_counter()
        first.plan(count)
        merged = (line for line in workers[0].stdout if " merged" in line)
        for _ in range(count):
            next(merged)
        return time.perf_counter() - began
    finally:
        for worker in workers:
            worker.terminate()
            worker.wait()


def four_machines(_) -> Iterator[Row]:
    alone = seconds_on(1, 24, 20)
    yield "a plan of 24 tasks that sleep for 20 s, on one machine with two slots", alone, "s", None
    yield "the same on four such machines; the goal is 3.2 times as fast", seconds_on(4, 24, 20), "s", alone / 3.2


SCENARIOS = [overhead, sleeping_plan, twelve_runs, rust_plan, node_plan, four_machines]
