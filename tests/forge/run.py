"""Runs the scenarios on the real Gitea, and on the fake of GitHub.

Usage: run.py BINARY GITEA NODE_MODULES [WORD]    WORD picks a forge, or the scenarios whose names hold it
"""

import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gitea
import github
from scenarios import SCENARIOS
from team import Team


def holds(site, binary, folder, scenario):
    began = time.monotonic()
    try:
        scenario(Team(site, binary, folder))
        assert not site.faults
    except Exception:  # noqa: BLE001
        log = folder / "log"
        print(f"FAIL {site.kind} {scenario.__name__}", traceback.format_exc(), *site.faults, sep="\n")
        print(log.read_text()[-2500:] if log.exists() else "", flush=True)
        site.faults.clear()
        return False
    print(f"ok   {site.kind} {scenario.__name__} ({time.monotonic() - began:.0f} s)", flush=True)
    return True


def run_on(site, binary, root, scenarios):
    try:
        with ThreadPoolExecutor(2) as pool:
            folder = lambda scenario: root / f"{site.kind}{scenarios.index(scenario)}"  # noqa: E731
            return list(pool.map(lambda scenario: holds(site, binary, folder(scenario), scenario), scenarios))
    finally:
        site.close()


def main(binary, program, packages, word=""):
    root = Path(tempfile.mkdtemp(prefix="oacp-forge-")).resolve()
    # A build may replace it meanwhile.
    binary = Path(shutil.copy(binary, root / "oacp"))
    results = []
    for module, needs in ((github, packages), (gitea, program)):
        kind = module.Site.kind
        scenarios = [scenario for scenario, kinds in SCENARIOS if kind in kinds and word in f"{kind} {scenario.__name__}"]
        if scenarios:
            results += run_on(module.Site(root / kind, Path(needs).resolve()), binary, root, scenarios)
    print(f"{sum(results)} of {len(results)} hold")
    if not results or not all(results):
        sys.exit(f"Their folders are in {root}.")
    shutil.rmtree(root)


if __name__ == "__main__":
    main(*sys.argv[1:])
