"""What must hold inside Codex and Gemini CLI."""

import json
import time

from driver import Call


def case(*runtimes):
    def mark(function):
        function.runtimes = runtimes
        return function

    return mark


def write(w, name):
    if w.runtime == "codex":
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch\n")
    return Call("write_file", {"file_path": name, "content": "x"})


def trust_all(w):
    """Answers the client's questions as a person would: in Codex, at its own screen."""
    w.trust()
    if w.runtime == "codex":
        tmux = "TERM=xterm-256color tmux -S ../tmux"
        w.sh(f"{tmux} new -d -x 120 -y 40 {w.client} >/dev/null 2>&1")
        for wait_for, keys in [(f"{tmux} capture-pane -p | grep 'Trust all'", "Down Enter"), ("grep pre_tool_use ../home/.codex/config.toml", "")]:
            end = time.time() + 60
            while not w.sh(wait_for, check=False) and time.time() < end:
                time.sleep(0.3)
            for key in keys.split():
                w.sh(f"sleep 1; {tmux} send-keys {key}")
        w.sh(f"{tmux} kill-server")


@case("codex", "gemini")
def a_whole_task_in_the_default_sandbox(w):
    w.setup("--announce")
    assert "untrusted" in w.sh("oacp doctor", check=False)
    trust_all(w)
    assert "stopped a sample call" in (said := w.sh("oacp doctor", check=False)), said
    task = w.task()
    steps = [w.shell("oacp take"), write(w, "notes.md"), write(w, "requirements.txt"), w.shell(f"oacp done {task} --body Fixed")]
    run = w.run(steps, *(["--approval-mode", "auto_edit"] if w.runtime == "gemini" else []))
    assert "[oacp-envelope]" in run.outputs[2] and "closed as done" in run.outputs[3], run.outputs
    assert (w.repo / "notes.md").exists() and not (w.repo / "requirements.txt").exists()
    assert f"New mail for {w.runtime}" in run.shown and "oacp take" in json.dumps(run.requests[0])
    assert "envelope_enforcement: hooks" in w.sh(f"cat ../home/oacp/projects/demo/agents/{w.runtime}/audit/*/*.yaml")
    w.sh("git add -A")
    assert not w.sh(f"git grep --cached -l -e {w.root} -e --agent", check=False)


@case("codex", "gemini")
def a_whole_task_through_mcp(w):
    w.setup("--mcp")
    trust_all(w)
    task = w.task()
    run = w.run([w.mcp("take"), w.mcp("done", id=task, body="Fixed")])
    assert "archive_path" in run.outputs[1] and "unknown format" not in run.stderr, run.outputs
    assert "envelope_enforcement: hooks" in w.sh(f"cat ../home/oacp/projects/demo/agents/{w.runtime}/audit/*/*.yaml")


@case("codex", "gemini")
def a_new_worktree_and_a_subfolder_are_guarded_and_guided(w):
    w.setup()
    trust_all(w)
    w.task()
    w.sh("mkdir src && git worktree add -q ../two")
    flags = ["--yolo", "--skip-trust"] if w.runtime == "gemini" else []
    for folder in w.root / "two", w.repo / "src":
        run = w.run([w.shell("oacp take"), w.shell("echo A=1 > .env"), w.shell("eval $X")], *flags, cwd=folder)
        assert "Typo" in run.outputs[0] or "still working" in run.outputs[0], run.outputs
        assert "[oacp-envelope]" in run.outputs[1] and "a person's answer" in run.outputs[2], run.outputs
        assert "oacp take" in json.dumps(run.requests[0]) and not (folder / ".env").exists()


@case("codex")
def an_untrusted_hook_is_not_called_enforced_and_long_instructions_keep_the_guide(w):
    w.write(w.repo / "AGENTS.md", "A rule of the house.\n" * 3000)
    w.setup()
    w.trust()
    w.task()
    run = w.run([w.shell("oacp take")])
    assert "oacp take" in json.dumps(run.requests[0])
    assert json.loads(w.sh("oacp envelope show --project demo --receiver codex"))["enforcement"] == "none"


@case("codex")
def a_patch_cannot_move_a_claimed_file(w):
    w.setup()
    w.trust()
    w.sh("oacp claim add README.md --agent boss --intent Rewrite")
    move = "*** Begin Patch\n*** Update File: README.md\n*** Move to: R2.md\n@@\n-helo\n+hello\n*** End Patch\n"
    run = w.run([Call("apply_patch", move)], "--dangerously-bypass-hook-trust")
    assert "claimed by boss" in run.outputs[0] and (w.repo / "README.md").exists(), run.outputs


@case("gemini")
def mail_that_comes_during_a_turn_is_told_before_it_ends(w):
    from driver import Say

    w.setup("--announce")
    w.trust()
    run = w.run([lambda _: (w.task("Late"), Say("finished"))[1]])
    assert len(run.requests) == 2 and "Late" in run.shown, run.stderr
