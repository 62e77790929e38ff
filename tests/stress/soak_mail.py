"""Eight senders and four takers work at once and are killed at random, while oacp-cli sends beside them.
Every acknowledged message must be delivered and completed exactly once.

Usage: soak_mail.py [COUNT]    how many messages our senders send; 20,000 by default
"""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from home import OURS, Home, expect

THEIRS = Path(sys.executable).with_name("oacp")
SENDERS = [f"sender{number}" for number in range(8)]
RECEIVERS = ["claude", "codex"]  # Each has two takers, which race.
KILL_CHANCE = 0.1
VANISH_CHANCE = 0.005  # That a taker dies between `take` and `done`.
BACKLOG = 200  # Senders wait while this many messages are not done.
STALL_SECONDS = 120
TASK = ["--type=task_request", "--profile=minutes=40,files=3"]


class Soak:
    def __init__(self, home, count):
        self.home, self.count = home, count
        self.sent, self.tasks, self.done, self.kills, self.vanished = [], set(), set(), [], []
        self.leased_until, self.typical = {}, {}
        self.sending, self.failed, self.last_done = True, threading.Event(), time.monotonic()

    def run(self, *args):
        """Runs a command again until it ends by itself. A kill comes at any time in its usual span."""
        while True:
            expect(not self.failed.is_set() and time.monotonic() - self.last_done < STALL_SECONDS, "stopped")
            start = time.monotonic()
            with subprocess.Popen([OURS, *args, "--json"], env=self.home.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
                if random.random() < KILL_CHANCE:
                    time.sleep(random.uniform(0, self.typical.get(args[0], 0.01)))
                    child.kill()
                out, err = child.communicate()
            if child.returncode != -9:
                expect(child.returncode == 0 or (args[0], child.returncode) == ("take", 4), args, child.returncode, err)
                self.typical[args[0]] = time.monotonic() - start
                return json.loads(out)
            self.kills.append(args[0])

    def send(self, sender):
        for number in range(self.count // len(SENDERS)):
            while len(self.sent) - len(self.done) > BACKLOG and not self.failed.wait(0.05):
                pass
            kind = TASK if number % 10 == 0 else ["--type=notification"]
            sent = self.run("send", f"--from={sender}", f"--to={random.choice(RECEIVERS)}", *kind, f"--subject=Number {number}", "--body=Fix the parser.", f"--idempotency-key={number}")
            self.tasks.update([sent["message_id"]] * (kind is TASK))
            self.sent.append(sent["message_id"])

    def send_theirs(self):
        """oacp-cli has no way to retry a send, so it is not killed."""
        count = 0
        while self.sending and not self.failed.wait(0.5):
            flags = f"send demo --from=peer --to={random.choice(RECEIVERS)} --type=notification --subject=Peer --body=Text --json"
            self.sent.append(json.loads(self.home.run(*flags.split(), tool=[THEIRS]).stdout)["message_id"])
            count += 1
        return count

    def take(self, agent, senders):
        while not (all(sender.done() for sender in senders) and self.done >= set(self.sent)):
            taken = self.run("take", f"--agent={agent}", "--ttl=5s")
            if "error" in taken:
                time.sleep(0.05)
                continue
            message = taken["id"]
            expect(message not in self.done, message, "was taken after it was done")
            expect(time.time() >= self.leased_until.get(message, 0), message, "was taken by two at once")
            self.leased_until[message] = datetime.fromisoformat(taken["taken_until_utc"].replace("Z", "+00:00")).timestamp()
            if random.random() < VANISH_CHANCE:
                self.vanished.append(message)
                continue
            self.run("done", message, f"--agent={agent}", "--body=Fixed.", "--files-touched=1")
            self.done.add(message)
            self.last_done = time.monotonic()

    def work(self):
        """Returns how many messages oacp-cli sent."""
        with ThreadPoolExecutor(13) as pool:
            ours, theirs = [pool.submit(self.send, sender) for sender in SENDERS], pool.submit(self.send_theirs)
            takers = [pool.submit(self.take, agent, [*ours, theirs]) for agent in RECEIVERS * 2]
            for worker in [*ours, theirs, *takers]:
                worker.add_done_callback(lambda worker: worker.exception() and self.failed.set())
            for sender in ours:
                sender.exception()
            self.sending = False
        errors = {str(worker.exception()) for worker in [*ours, theirs, *takers] if worker.exception()}
        expect(not errors, *errors)
        return theirs.result()

    def check(self):
        home, once = self.home, Counter(set(self.sent))
        both = lambda folder: [each for agent in RECEIVERS for each in home.mail(f"{agent}/{folder}")]
        replies = [each for sender in [*SENDERS, "peer"] for each in home.mail(f"{sender}/inbox")]
        records = both("audit/autonomy_decisions")
        for what, found, wanted in [
            ("acknowledged", self.sent, once),
            ("archived", [each["id"] for each in both("inbox/archive")], once),
            ("answered", [each["parent_message_id"] for each in replies], once),
            ("judged", [each["message_id"] for each in records], Counter(self.tasks)),
            ("closed", [each["message_id"] for each in records if each["result"]["final_state"] == "done"], Counter(self.tasks)),
        ]:
            expect(Counter(found) == wanted, f"not {what} exactly once:", Counter(found) - wanted, wanted - Counter(found))
        expect(not both("inbox"), "mail is left in an inbox")
        home.run("doctor", "--fix")
        left = list(home.root.rglob(".oacp-tmp-*"))
        expect(not left, "doctor left temporary files:", *left)


if __name__ == "__main__":
    with Home(",".join([*RECEIVERS, *SENDERS, "peer"])) as home:
        for agent in RECEIVERS:
            home.run("config", "set", "autonomy.default_mode", "auto_review", f"--agent={agent}")
        soak, start = Soak(home, int(sys.argv[1]) if sys.argv[1:] else 20_000), time.monotonic()
        theirs = soak.work()
        seconds = time.monotonic() - start
        soak.check()
    print(f"{len(soak.sent) - theirs} messages ({len(soak.tasks)} of them tasks) and {theirs} from oacp-cli were each delivered and "
          f"completed once, in {seconds:.0f} s, through {len(soak.kills)} kills {dict(Counter(soak.kills))} and {len(soak.vanished)} takers that vanished")
