"""Everyday commands beside hcom, another tool by which agents send each other messages. Each scenario yields its rows, as
those of fleet.py do.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from home import OURS, SEND, Home

HCOM = os.environ.get("HCOM_BIN", "")
Row = tuple[str, float, str, float | None]
TIMES_FASTER = 2
TURNS = 200
HCOM_SEND = [HCOM, "send", "@codex", "--name", "claude", "--quiet", "--", "Text"]


def with_hcom(home: Home) -> None:
    """Gives the home two agents of hcom's. Without curl on its PATH, hcom cannot look for an update."""
    home.env["HCOM_DIR"] = str(home.root / "hcom")
    home.env["PATH"] = str(Path(OURS).parent)
    for name in ("claude", "codex"):
        home.run([HCOM, "start", "--as", name])


def compare(home: Home, job: str, ours: list[str], theirs: list[str]) -> Iterator[Row]:
    os.sync()
    time.sleep(1)
    our_times: list[float] = []
    their_times: list[float] = []
    for _ in range(TURNS):
        their_times.append(home.run(theirs))
        our_times.append(home.run(ours))
    their_ms = statistics.median(their_times) * 1000
    our_ms = statistics.median(our_times) * 1000
    yield f"{job}, with hcom", their_ms, "ms", None
    yield "the same with oacp; the goal is twice as fast", our_ms, "ms", their_ms / TIMES_FASTER


def hcom_send(home: Home) -> Iterator[Row]:
    with_hcom(home)
    yield from compare(home, "a send", [OURS, *SEND], HCOM_SEND)


def first_listing_ms(home: Home, listing: list[str], rows: Path) -> float:
    times: list[float] = []
    for _ in range(TURNS):
        rows.unlink()
        times.append(home.run(listing))
    return statistics.median(times) * 1000


def hcom_listing(_: Home) -> Iterator[Row]:
    ours = [OURS, "inbox", "demo", "--agent", "codex", "--json"]
    for count in (1, 50, 1000):
        home = Home()
        with_hcom(home)
        home.fill(count)
        for _number in range(count):
            home.run(HCOM_SEND)
        theirs = [HCOM, "events", "--type", "message", "--last", str(count)]
        listed = subprocess.run(theirs, env=home.env, check=True, capture_output=True).stdout
        assert len(listed.splitlines()) == count
        yield from compare(home, f"a listing of {count:,}", ours, theirs)
        rows = next(home.root.glob("home/projects/*/agents/codex/state/listing.jsonl"), None)
        if rows:
            yield "the first such listing, which writes its rows down", first_listing_ms(home, ours, rows), "ms", None


SCENARIOS = [hcom_send, hcom_listing]
