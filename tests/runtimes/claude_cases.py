"""What must hold inside Claude Code."""

import json
import time

from claude_driver import ApiError, bash, tool, until

YOLO = ["--permission-mode", "bypassPermissions"]
COMMIT = bash("git commit --allow-empty -qm Undeclared")


def case(function):
    function.runtimes = ["claude"]
    return function


def committed(box):
    return "Undeclared" in box.sh("git log --all --format=%s")


def enforcement(box):
    return json.loads(box.sh("oacp envelope show --project billing"))["enforcement"]


@case
def a_whole_task_raises_no_prompt_and_governing_does(box):
    box.project("--announce")
    box.configure(trusted=[box.repo])
    task = box.send()
    memory = tool("Read", file_path=f"{box.home}/oacp/projects/billing/memory/project_facts.md")
    steps = [bash("oacp take"), memory, COMMIT, bash(f"oacp done {task} --body Fixed"), bash("oacp config set signing.kid null")]
    run = box.run(steps, "--allowedTools", "Bash(git commit:*)")
    assert [is_error for _, is_error, _ in run.outputs] == [False, False, True, False, True], run.outputs
    assert "oacp take" in run.shown(0) and "New mail for claude" in run.shown(0) and not run.timed_out
    assert "envelope_enforcement: hooks" in box.sh("cat ../home/oacp/projects/billing/agents/claude/audit/*/*.yaml")
    assert "Fixed" in box.sh("oacp take --agent codex")


@case
def a_whole_task_through_mcp(box):
    box.project("--mcp")
    box.configure(trusted=[box.repo])
    task = box.send()
    load = tool("ToolSearch", query="select:mcp__oacp__take,mcp__oacp__done")
    run = box.run([load, tool("mcp__oacp__take"), bash("oacp envelope show --project billing"), tool("mcp__oacp__done", id=task)], "--allowedTools", "Bash")
    assert '"enforcement": "hooks"' in run.outputs[2][2] and '"state":"done"' in run.outputs[3][2], run.outputs
    assert "unknown format" not in run.stderr


@case
def a_new_worktree_and_a_subfolder_are_guarded_and_guided_with_oacp_off_path(box):
    box.sh("echo 'Always run make check.' > AGENTS.md")
    box.project()
    box.send()
    box.sh("mkdir src; git worktree add -q ../two; oacp take --agent claude")
    for folder in box.repo / "src", box.root / "two":
        run = box.run([COMMIT], *YOLO, cwd=folder, env={"PATH": "/usr/local/bin:/usr/bin:/bin"})
        assert "[oacp-envelope]" in run.outputs[0][2] and "oacp take" in run.shown(0) and "make check" in run.shown(0), run.outputs


@case
def the_envelope_survives_a_fork_a_clear_and_a_restart_and_spares_a_person(box):
    box.project()
    box.configure(trusted=[box.repo])
    box.send()
    term = box.terminal([bash("oacp take"), "Taken."], "--permission-mode", "manual", "--allowedTools", "Bash", "--", "Go.")
    try:
        assert until(lambda: not term.steps), term.screen()
        session = json.loads(box.sh("oacp envelope show --project billing"))["session_id"]
        time.sleep(2)
        assert box.run([COMMIT], *YOLO, "--resume", session, "--fork-session").outputs and not committed(box)
        assert not box.run([bash("git commit --allow-empty -qm Mine")], *YOLO).outputs[0][1]
        term.say("/clear")
        time.sleep(3)
        term.steps += [COMMIT, "Done."]
        term.say("Go on.")
        assert until(lambda: not term.steps) and not committed(box), term.screen()
    finally:
        term.close()
    assert until(lambda: box.run([bash("npm install --dry-run; git revert -n HEAD; git push")], *YOLO).outputs[0][2].count("[oacp-envelope]"))


@case
def the_record_does_not_say_enforced_where_hooks_are_off(box):
    box.project()
    box.send()
    box.run([bash("oacp take")], *YOLO, "--settings", '{"disableAllHooks": true}')
    assert enforcement(box) == "none"


@case
def a_program_that_is_gone_blocks_the_call(box):
    box.project()
    box.sh("rm ../bin/oacp")
    assert box.run([COMMIT], *YOLO).outputs[0][1] and not committed(box)


@case
def mail_wakes_an_idle_session_once(box):
    box.project("--announce")
    box.configure(trusted=[box.repo])
    term = box.terminal([ApiError(500, "api_error")], "--permission-mode", "manual", env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    try:
        assert until(lambda: "manual mode" in term.screen()), term.screen()
        box.send("First", "notification")
        assert until(lambda: "API Error" in term.screen()), term.screen()
        term.steps.clear()
        box.send("Second", "notification")
        assert until(lambda: "Second" in term.shown())
        time.sleep(3)
        term.say("/clear")
        time.sleep(4)
        box.send("Third", "notification")
        assert until(lambda: "Third" in term.shown())
        time.sleep(3)
        assert term.shown().count('subject "Third"') == 1
    finally:
        term.close()
