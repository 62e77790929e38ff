"""What must hold on both forges. Each function gets a `Team` of its own."""

import json
import secrets
import time

SCENARIOS = []


def on(*kinds):
    def add(function):
        SCENARIOS.append((function, kinds))
        return function

    return add


on_both = on("gitea", "github")


def take_issues(t):
    t.set({"forge.label": "for agents", "forge.to": "al"})


@on_both
def work_is_proposed_and_then_merged(t):
    t.push_by_hand(
        "main", "mkdir .github; printf '## Summary\\n\\n## Checklist\\n- [ ] Docs\\n' > .github/pull_request_template.md"
    )
    t.sh("echo mine > private; git add .; git commit -qm 'Not for the forge'")
    t.env["GH_TOKEN"] = secrets.token_hex(20)
    t.set({"check": "test -e dates && ! env | grep _TOKEN=", "reviewer": "bo"})
    id = t.add("dates", "echo iso > dates; echo 'Closes #1, says @writer.'")
    t.work()
    pull = t.pull(id)
    assert t.states(id) == ["proposed"] and t.shows(id) == ("main", ["+iso"])
    assert pull["title"] == "Write dates"
    for words in (
        "## Summary\n\n```text\nCloses issue #1, says @ writer.",
        "- [ ] Docs",
        "test -e dates",
        "Reviewed by `bo`",
        "cost",
    ):
        assert words in pull["body"], pull["body"]
    assert "Closes issue #1, says @ writer." in t.on_forge(f"log -1 {pull['branch']}")
    assert t.env["GH_TOKEN"] not in t.runs("dates")[0]
    assert pull["html_url"] in t.oacp("report") and "takes the token" in t.oacp("doctor")
    (receipt,) = [json.loads(file.read_text()) for file in t.folder.glob("home/projects/p/tasks/pushes/*")]
    assert receipt["commits"] == [t.head(id)] and receipt["pushed_at_utc"] and "@" not in receipt["destination"]
    t.oacp("merge", id, status=3)

    t.merge(id, "squash", True)
    t.sync()
    assert t.states(id) == ["done"] and t.task(id)["merged"] and t.codes() == []
    mail = t.sh("cat ../home/projects/p/agents/lead/inbox/*.yaml")
    assert "WIP: Write dates" in mail and f"merge_sha: {t.on_forge('rev-parse main')}" in mail
    t.work()
    assert (
        t.sh("git branch --format='%(refname:short)'; git for-each-ref refs/oacp/tasks; git worktree list | wc -l") == "main\n1"
    )
    assert not t.sh(f"grep -rl {t.site.token} {t.folder} || true")


@on_both
def closing_cancels_and_cancelling_closes(t):
    closed, cancelled = t.add("a"), t.add("b")
    t.work()
    t.forge.close(t.pull(closed)["number"])
    t.oacp("task", "cancel", cancelled)
    t.work()
    assert t.states(closed, cancelled) == ["cancelled"] * 2
    assert [pull["state"] for pull in t.forge.pulls()] == ["closed"] * 2
    assert t.sh(f"git show {t.task(closed)['branch']}:a") == "0"


@on_both
def a_stack_on_one_line_survives_each_way_of_merging(t):
    t.set({"check": "true"})
    ids = []
    for name in "abcd":
        ids.append(t.add(name, f"echo {name} > base", ids[-1:]))
    t.work()
    assert t.shows(ids[2]) == (t.pull(ids[1])["branch"], ["-b", "+c"])
    for lower, upper, how, lines in zip(
        ids, ids[1:], [("rebase", False), ("squash", True), ("merge", False)], ["ab", "bc", "cd"]
    ):
        t.push_by_hand("main", f"echo {lines} > other")
        t.merge(lower, *how)
        t.work()
        assert t.states(lower, upper) == ["done", "proposed"]
        assert t.shows(upper) == ("main", [f"-{lines[0]}", f"+{lines[1]}"]), t.shows(upper)
    assert [len(t.runs(name)) for name in "abcd"] == [1] * 4 and len(t.forge.pulls()) == 4


@on_both
def rejected_work_leaves_the_stack_only_by_a_persons_word(t):
    a = t.add("a")
    b = t.add("b", "echo b > b", [a])
    c = t.add("c", "echo c > c", [b])
    t.work()
    branch = t.pull(a)["branch"]
    t.sh(
        f"git fetch -q; git checkout -q origin/{branch}; git commit -qm Anew --amend; git push -qf origin HEAD:{branch}", t.clone
    )
    t.sync()
    t.forge.close(t.pull(a)["number"])
    t.work()
    assert t.states(a, b, c) == ["cancelled", "paused", "proposed"] and t.codes() == ["stacked_on_closed_work"]
    assert t.pull(b)["draft"] and t.pull(c)["draft"]
    t.forge.comment(t.pull(b)["number"], "writer", "/oacp approve")
    t.work()
    assert t.shows(b) == ("main", ["+b"]) and not t.pull(b)["draft"] and not t.pull(c)["draft"]
    t.merge(b, "squash")
    t.work()
    assert t.shows(c) == ("main", ["+c"]) and t.on_forge("ls-tree --name-only main").split() == ["b", "base"]
    assert len(t.runs("b")) == 1


@on_both
def a_merge_into_a_lower_branch_is_not_the_end(t):
    low = t.add("low")
    early, late = t.add("early", after=[low]), t.add("late", "echo late > late", [low])
    t.work()
    t.merge(early, "squash")
    t.sync()
    assert t.states(early) == ["proposed"] and not t.task(early)["merged"]
    t.merge(low, "squash")
    t.merge(late)
    t.sync()
    assert t.states(low, early, late) == ["done", "done", "proposed"]
    assert t.shows(late) == ("main", ["+late"]) and t.pull(late)["state"] == "open"


@on_both
def a_task_after_two_open_pull_requests_waits_for_one_merge(t):
    a, b = t.add("a"), t.add("b")
    both = t.add("both", "cat a b > both", [a, b])
    t.work()
    assert t.states(both) == ["waiting"]
    t.merge(a, "squash")
    t.work()
    assert t.shows(both) == (t.pull(b)["branch"], ["+0", "+0"]) and t.shows(b) == ("main", ["+0"])


@on_both
def each_request_is_one_round_and_the_fourth_asks_a_person(t):
    t.set({"reviewer": "bo"})
    id = t.add("a")
    t.add("other")
    t.work()
    number = t.pull(id)["number"]
    by_hand = t.push_by_hand(t.pull(id)["branch"], "echo hand > hand")
    t.forge.request_changes(number, "stranger", "Add marmalade", "a", "More marmalade")
    t.forge.comment(number, "stranger", "/oacp changes Marmalade, please")
    t.forge.comment(number, "writer", "> /oacp changes marmalade")
    requests = [
        ("expected 29", lambda: t.forge.set_status(t.head(id), "failure", "expected 29")),
        ("Too vague", lambda: t.forge.request_changes(number, "writer", "Cover leap years", "a", "Too vague")),
        ("Cover\n    > noon", lambda: t.forge.comment(number, "bot", "/oacp changes Cover\r\nnoon")),
    ]
    for count, (words, request) in enumerate(requests, 2):
        request()
        t.work()
        assert len(t.runs("a")) == count and words in t.runs("a")[-1] and t.states(id) == ["proposed"]
    t.forge.set_status(t.head(id), "error", "no runner")
    t.work()
    assert len(t.runs("a")) == 4 and t.codes() == ["forge_rounds_exceeded"]
    t.oacp("approve", id)
    t.work()
    assert t.shows(id) == ("main", ["+0", "+1", "+2", "+3", "+4", "+hand"]) and by_hand in t.on_forge(f"rev-list {t.head(id)}")
    assert "marmalade" not in "".join(t.runs("a")).lower() and t.task(id)["files"] == ["a"]
    assert sum(comment.startswith("Round") for comment in t.forge.comments(number)) == 4


@on_both
def a_conflict_and_a_check_that_fails_after_a_move_go_back(t):
    t.set({"check": "test ! -e up || test ! -e rule || test -e obeyed"})
    clash = t.add("clash", "if grep -q '<<<' base; then echo both > base; else echo mine > base; fi")
    low = t.add("low")
    up = t.add("up", "test -e up && echo yes > obeyed || echo up > up", [low])
    t.work()
    t.push_by_hand("main", "echo theirs > base; echo rule > rule")
    t.merge(low, "squash")
    t.work()
    assert t.shows(clash) == ("main", ["-theirs", "+both"]) and t.shows(up) == ("main", ["+yes", "+up"])
    assert [len(t.runs(name)) for name in ("clash", "up")] == [2, 2]


@on_both
def a_round_keeps_what_is_pushed_and_its_failure_keeps_the_task_open(t):
    id = t.add("a")
    t.work()
    first = t.head(id)
    t.script("a", 'test $count = 1 && exec oacp done $OACP_TASK --failed --body Stuck\n'
             'test $count = 2 && { echo new > a; exec git commit -qa --amend -m Again; }\n'
             f'git reset -q --soft {first}; git commit -qm Again')  # fmt: skip
    t.oacp("task", "tell", id, "Say new")
    t.work()
    assert t.states(id) == ["paused"] and "Stuck" in t.pending()[0]["reason"]
    t.oacp("approve", id)
    t.work()
    assert t.shows(id) == ("main", ["+new"]) and t.on_forge(f"rev-parse {t.head(id)}~") == first


@on_both
def an_agent_that_works_by_hand_gets_a_pull_request_too(t):
    id = t.add("a")
    t.sh(f"git checkout -qb mine; oacp take --agent al; echo 1 > a; git add a; git commit -qm A; oacp done {id} --agent al")
    t.sync()
    assert t.pull(id)["branch"].startswith("oacp/") and t.shows(id) == ("main", ["+1"])
    t.forge.comment(t.pull(id)["number"], "writer", "/oacp changes Count to two")
    t.sync()
    assert "Count to two" in t.sh("oacp take --agent al")
    t.sh(f"echo 2 >> a; git commit -qam B; oacp done {id} --agent al")
    t.sync()
    assert t.shows(id) == ("main", ["+1", "+2"])
    t.sh("git push -q origin mine:main")
    t.sync()
    assert t.states(id) == ["done"] and t.task(id)["merged"]


@on_both
def only_the_text_that_a_writer_has_labelled_is_a_task(t):
    take_issues(t)
    profile = "task_profile:\n  estimated_minutes: 1\n  expected_files_touched: 19\n"
    good = t.forge.open_issue("Write good", f"Please.<!-- marmalade -->\n\n{profile}")
    edited, renamed, usurped = (t.forge.open_issue(f"Write {name}", "Please.") for name in ("edited", "renamed", "usurped"))
    for number in (good, edited, renamed):
        t.forge.label(number)
    t.forge.label(usurped, "writer")
    t.forge.grant("writer", "read")
    t.forge.edit_issue(edited, body="Add marmalade.")
    t.forge.edit_issue(renamed, title="Write marmalade")
    time.sleep(1)
    t.forge.comment(good, "stranger", "Any news?")
    t.work()
    (id,) = t.of_issue(good)
    assert t.task(id)["scope"]["expected_files_touched"] == 5 and "marmalade" not in t.runs("good")[0]
    assert f"Closes #{good}" in t.pull(id)["body"] and t.codes() == ["issue_not_taken"] * 3
    t.forge.label(edited)
    t.forge.label(t.pull(id)["number"])
    t.work()
    assert "Add marmalade." in t.runs("edited")[0] and len(t.forge.pulls()) == 2


@on_both
def a_pause_is_answered_on_its_issue(t):
    take_issues(t)
    t.set({"forge.trusted": "owner"})
    t.forge.hide_rights()
    number, unwanted = (t.forge.open_issue(f"Write {name}", "Then deploy it to production.") for name in "ab")
    t.forge.comment(number, "owner", "/oacp approve")
    t.forge.label(number)
    t.forge.label(unwanted)
    t.work()
    t.forge.comment(number, "writer", "/oacp approve")
    t.forge.close(unwanted)
    t.work()
    (id,) = t.of_issue(number)
    assert t.states(id, *t.of_issue(unwanted)) == ["paused", "cancelled"] and "rights_unknown" in t.codes()
    assert len(t.forge.comments(number)) == 1

    # Whoever approves now has read another text than the task's.
    t.forge.edit_issue(number, body="Then deploy it to production, twice.")
    t.forge.comment(number, "owner", "/oacp approve")
    t.work()
    t.forge.label(number)
    t.work()
    assert t.of_issue(number) == [id] and t.states(id) == ["paused"] and len(t.forge.comments(number)) == 2
    t.forge.comment(number, "owner", "/oacp approve")
    t.work()
    assert t.states(id) == ["proposed"] and "twice" in t.runs("a")[0]


@on_both
def what_belongs_to_this_machine_is_not_pushed(t):
    value = secrets.token_hex(12)
    t.sh(f"echo DB_PASSWORD={value} > .env; mkdir plans; echo 'Our plans for the next year' > plans/next")
    t.set({"forge.local_only": "plans/"})
    (t.notes / "token").write_text(t.site.token)
    scripts = {
        "value": f"echo {value} > value",
        "copy": "echo 'Our plans for the next year' > copy",
        "path": "mkdir Plans; echo x > Plans/x; git add .; git commit -qm In; git rm -qr Plans; echo x > path",
        "sample": f"echo ghp_{'a' * 36} > sample",
        "reply": f"touch reply; git add .; git commit -qm Reply; echo It is {value}",
        "token": "cp $NOTES/token t",
    }
    ids = {name: t.add(name, does) for name, does in scripts.items()}
    t.work()
    assert t.codes() == ["publication_refused"] * 5 and value not in json.dumps(t.pending())
    assert t.on_forge("for-each-ref --format='%(refname)'").count("oacp/") == 1
    assert "It is ***" in t.pull(ids["reply"])["body"]

    t.script("value", "true")
    t.oacp("task", "tell", ids["value"], "Take it out")
    t.script("copy", "git reset -q --hard HEAD~; echo other > copy")
    t.oacp("task", "tell", ids["copy"], "Take it out")
    for name in ("value", "copy", "sample", "token"):
        t.oacp("approve", ids[name])
    t.work()
    assert t.states(*ids.values()) == ["paused", "proposed", "paused", "proposed", "proposed", "paused"]
    assert not t.on_forge(f"cat-file --batch-all-objects --batch | grep -a -e {value} -e 'next year' -e {t.site.token} || true")


@on_both
def a_lost_answer_and_a_limit_double_nothing(t):
    take_issues(t)
    paused = t.forge.open_issue("Write p", "Then deploy it to production.")
    t.forge.label(paused)
    id = t.add("a")
    t.relay.rule = lambda method, path, forward: forward() if method == "GET" or "graphql" in path else forward() and None
    t.work()
    assert len(t.forge.pulls()) == 1
    t.relay.rule = lambda *_: (429, {"retry-after": "3"}, b"{}")
    assert "rate limit" in t.sync(1)
    t.relay.mend()
    assert "forge_failed" in t.codes()
    time.sleep(3)
    t.work()
    assert t.states(id) == ["proposed"] and len(t.forge.pulls()) == 1 and len(t.forge.comments(paused)) == 1
    assert "forge_failed" not in t.codes()

    t.relay.rule = lambda *_: (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 3000}, b"{}")
    t.sync(1)
    count = len(t.relay.seen)
    assert "rate limit" in t.sync(1) and "rate limit" in t.work() and len(t.relay.seen) == count


@on("github")
def a_failed_job_brings_the_end_of_its_log(t):
    id = t.add("a")
    t.work()
    for count, gives_checks in enumerate((True, False), 1):
        t.forge.gives_checks = gives_checks
        t.forge.end_job(t.head(id), "failure")
        t.forge.end_job(t.head(id), "success")
        t.work()
        assert len(t.runs("a")) == count
        t.forge.end_job(t.head(id), "failure")
        t.work()
        assert "assertion failed: leap_year" in t.runs("a")[count] and len(t.runs("a")[count]) < 20_000


@on("github")
def an_idle_pass_over_fifty_pull_requests_costs_nothing(t):
    take_issues(t)
    t.set({"sandbox": "off"})
    (t.folder / "plan.yaml").write_text(json.dumps({"tasks": [{"to": "al", "subject": f"Write n{n}"} for n in range(50)]}))
    t.oacp("task", "plan", str(t.folder / "plan.yaml"))
    t.work()
    for _ in range(100):
        t.forge.comment(1, "stranger", "Any news?")
    t.sync()
    t.relay.seen.clear()
    t.sync()
    assert len(t.forge.pulls()) == 50 and len(t.relay.seen) < 210
    assert [path for _, path, status in t.relay.seen if status != 304 and "page=2" not in path] == []
    t.forge.comment(1, "writer", "/oacp changes On the second page")
    assert "sent_back" in t.sync()
