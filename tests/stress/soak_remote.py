"""Three machines mail each other through one repository, while syncs are killed and the remote goes away or is wiped.
Each message must arrive once, byte for byte.

Usage: soak_remote.py [COUNT]    how many messages; 5,000 by default
"""

import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from home import OURS, Home, expect

NAMES = ["al", "bo", "cy"]  # Each is a machine, and its one agent.


def make_remote(remote):
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    subprocess.run(["git", "-C", remote, "config", "receive.denyNonFastForwards", "true"], check=True)


def handle(home, name, handled):
    """Reads the inbox and removes it, so that only the ledger can keep a message from coming again."""
    for path in list(home.agents.glob(f"{name}/inbox/*.yaml")):
        handled[name, path.read_bytes()] += 1
        path.unlink()


def soak(homes, count):
    remote, faults, handled, sending = homes["al"].folder / "mail.git", Counter(), Counter(), [True]
    make_remote(remote)
    fingerprints = {name: home.json("remote", "join", remote, f"--machine={name}")["fingerprint"] for name, home in homes.items()}
    for name, other in [(name, other) for name in NAMES for other in NAMES if other != name]:
        homes[name].run("remote", "trust", other, f"--fingerprint={fingerprints[other]}")

    def sync(name):
        while sending:
            with subprocess.Popen([OURS, "remote", "sync"], env=homes[name].env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
                try:
                    child.wait(random.uniform(0, 0.5) if random.random() < 0.5 else None)
                except subprocess.TimeoutExpired:
                    child.kill()
            faults[{0: "whole syncs", -9: "killed syncs"}.get(child.returncode, "failed syncs")] += 1
            time.sleep(0.2)

    with ThreadPoolExecutor(6) as pool:
        syncs = [pool.submit(sync, name) for name in NAMES * 2]
        try:
            for number in range(count):
                sender, receiver = random.sample(NAMES, 2)
                homes[sender].run("send", f"--from={sender}", f"--to={receiver}", "--type=notification", f"--subject={number}", "--body=a\r\nb é")
                if number % 50 == 0:
                    handle(homes[receiver], receiver, handled)
                if number % 400 == 200:
                    remote.rename(away := remote.with_name(f"away{number}"))
                    time.sleep(1)
                    if number % 800 == 200:
                        shutil.rmtree(away, ignore_errors=True)
                        make_remote(away := remote.with_name(f"new{number}"))
                    away.rename(remote)
                    faults["wipes" if number % 800 == 200 else "outages"] += 1
        finally:
            sending.clear()
    for name in NAMES * 3:
        homes[name].run("remote", "sync")
    sent = Counter()
    for name, home in homes.items():
        handle(home, name, handled)
        expect(home.json("remote", "status")["unsent"] == 0, name, "has mail unsent")
        for path in home.agents.glob(f"{name}/outbox/*.yaml"):
            sent[next(other for other in NAMES if f"\nto: {other}\n" in path.read_text()), path.read_bytes()] += 1
    expect(len(sent) == count and handled == sent and not any(each.exception() for each in syncs), len(sent - handled), "lost,", len(handled - sent), "doubled")
    return faults


if __name__ == "__main__":
    with ExitStack() as stack:
        count, began = int(sys.argv[1]) if sys.argv[1:] else 5000, time.monotonic()
        faults = soak({name: stack.enter_context(Home(name)) for name in NAMES}, count)
    print(f"{count} messages each arrived once, in {time.monotonic() - began:.0f} s, through {dict(faults)}")
