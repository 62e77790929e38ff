"""Generated sequences of updates to a record. Each step is tried with both tools, and one carries on."""

import os
import random

import yaml
from autonomy_kit import EFFECTS, PULL_REQUEST, Receiver, at, differences, profile, summary

SEED, COUNT = int(os.environ.get("SEED", 1)), int(os.environ.get("COUNT", 600))


class Audit(Receiver):
    def step(self, pick, minute):
        effects = [name for name in EFFECTS + ["sends_oacp_reply"] if pick.random() < 0.07]
        files, start = pick.choice([1, 3, 4, 6]), f"--started-at={at(10)}"
        kind = pick.choice(["outcome"] * 3 + ["checkpoint"] * 3 + ["done"] * 3 + ["error", "cancelled"])
        if kind == "outcome":
            return ["outcome", "--actor=dana", f"--decided-at={at(minute)}", "--decision", pick.choice(["approved"] * 5 + ["declined"])]
        if kind == "cancelled":
            return ["finalize", "--final-state=cancelled", "--cancelled-by=human", f"--cancelled-at={at(minute)}", *pick.choice([[], [start, f"--actual-files-touched={files}"]])]
        if kind != "checkpoint":
            return ["finalize", f"--final-state={kind}", start, f"--completed-at={at(minute)}", f"--actual-files-touched={files}",
                    *(f"--realized={name}" for name in effects), *["--replace"] * (pick.random() < 0.3)]
        actuals = {"actual_minutes": pick.choice([5, 25, 50]), "actual_files_touched": files, "paused_at_utc": at(minute), "side_effects_actual": dict.fromkeys(effects, True)}
        if pick.random() < 0.5:
            scope = pick.choice([None, None, {"max_actual_minutes": 60, "max_actual_files_touched": 6}, {"commits_changes": True, "comments_on_github": True, "max_actual_files_touched": 4}])
            answer = {"decision": "approved", "decided_at_utc": at(minute + pick.choice([-9, -1, 0, 1])), "source_message_id": "msg-1", **({"scope": scope} if scope else {})}
            actuals["reauthorization"] = {pick.choice(["receiver_human", "sender_reply"]): answer}
        return ["finalize", "--checkpoint", start, "--actuals", self.file("actuals.yaml", actuals)]

    def test_either_tool_carries_on_a_record_in_the_same_way(self):
        pick, found, written = random.Random(SEED), [], 0
        for run in range(COUNT // 10):
            fields = pick.choice([profile(), profile(**PULL_REQUEST), profile(estimated_minutes=46), None])
            path, steps = self.admit(pick.choice([self.ours, self.theirs]), self.message("Tidy up.", fields, f"r{run}")), []
            for minute in range(15, 50, 7):
                command, *flags = self.step(pick, minute)
                steps.append(f"{command} {flags} {yaml.safe_load(flags[-1].read_text()) if '--actuals' in flags else ''}")
                before, results = path.read_bytes(), []
                for tool in (self.theirs, self.ours):
                    path.write_bytes(before)
                    status, _, error = tool(command, path, *flags)
                    results.append({"status": status, "record": yaml.safe_load(path.read_bytes()), "bytes": path.read_bytes(), "error": error})
                theirs, ours = ({key: result[key] for key in ("status", "record")} for result in results)
                declined = yaml.safe_load(before)["result"]["human_outcome"]["decision"] == "declined"
                if declined and "--final-state=done" in flags and ours["status"] == 2:
                    continue
                # oacp-cli cannot end a task in error once an outcome has cleared its pause. We can.
                if "--final-state=error" in flags and "still paused_for_reauthorization" in results[0]["error"] and ours["status"] == 0:
                    self.assertTrue(ours["record"]["result"]["human_outcome"]["recorded"])
                    break
                if differing := differences(theirs, ours):
                    found.append("\n".join([*differing[:3], str(fields), *steps, *(result["error"] for result in results)]))
                    break
                written += ours["status"] != 2
                path.write_bytes(pick.choice(results)["bytes"])
                self.assertEqual(self.theirs("finalize", path, "--validate")[0], self.ours("finalize", path, "--validate")[0], steps)
            path.unlink()
        self.assertEqual(len(found), 0, summary(found))
        self.assertGreater(written, COUNT // 10)
