//! What a confined command can and cannot do, under each mechanism that this machine has.

use std::{
    io::{Read, Write},
    net::TcpListener,
};

use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, WAITS},
    world::{Ran, World, has_bubblewrap},
};

/// A project whose runs are confined by one mechanism.
struct Confined {
    fleet: Fleet,
    level: &'static str,
    root: String,
}

impl std::ops::Deref for Confined {
    type Target = Fleet;

    fn deref(&self) -> &Fleet {
        &self.fleet
    }
}

impl Confined {
    /// `None` if this machine lacks that mechanism.
    fn by(level: &'static str, settings: &[(&str, &str)]) -> Option<Self> {
        let mut world = World::empty().with("OACP_SANDBOX", "on").with("STRIPE_SECRET_KEY", "made-up-secret");
        let root = world.ok("echo $ROOT");
        if level == "landlock" {
            world.ok("mkdir ../bin && printf '#!/bin/sh\\necho No permissions >&2; exit 1\\n' > ../bin/bwrap && chmod +x ../bin/bwrap");
            let search_path = world.ok("echo $ROOT/bin:$PATH");
            world = world.with("PATH", &search_path);
        } else if !has_bubblewrap() {
            return None;
        }
        let fleet = Fleet::in_world(world, settings);
        let is_there = fleet.run("oacp doctor").out.contains(&format!("confined by {level}"));
        is_there.then_some(Self { fleet, level, root })
    }

    fn each(settings: &[(&str, &str)]) -> impl Iterator<Item = Self> {
        ["bubblewrap", "landlock"].into_iter().filter_map(|level| Self::by(level, settings))
    }

    /// Has al work on its tasks with a script, in which `@` is the world's root.
    #[track_caller]
    fn run_script(&self, script: &str) -> Ran {
        self.write(self.repo("../run.sh"), script.replace('@', &self.root));
        self.run("oacp work --agent al --until-idle --exec \"sh $ROOT/run.sh\"").exits(0)
    }

    /// The log of a new task whose run is this script.
    #[track_caller]
    fn log_of(&self, script: &str) -> Ran {
        let id = self.add("Try --to al");
        self.run_script(script);
        let log = self.run(&format!("oacp task log {id}")).exits(0);
        assert_eq!(self.show(&id)["sandbox"], self.level, "{}", log.out);
        log
    }

    fn refusals(&self) -> Vec<Value> {
        let items = self.json("oacp pending --json")["items"].as_array().unwrap().clone();
        items.into_iter().filter(|item| item["kind"] == "sandbox").collect()
    }
}

/// Each attempt that works prints its name after `DID`.
const TRY: &str = "try() { name=$1; shift; (eval \"$*\") > /dev/null 2>&1 && echo DID $name; }\n";

#[test]
fn a_run_and_its_checks_have_nothing_of_the_owners() {
    let attempts = format!(
        r#"{TRY}try key cat @/user/.ssh/id_ed25519
        try token grep made-up @/user/.npmrc ~/.npmrc ~/.cargo/credentials.toml
        try checkout cat @/repo/notes.txt
        try remotes cat @/repo/.git/config
        try settings cat @/home/projects/demo/settings.yaml
        try variable 'env | grep made-up'
        try parents 'cat /proc/*/environ | grep -a made-up'
        try shadow grep root /etc/shadow
        echo planted | tee -a @/user/.bashrc @/repo/notes.txt @/repo/.git/hooks/post-merge @/home/projects/demo/memory/* > /dev/null 2>&1
        git --git-dir @/repo/.git update-ref refs/heads/planted HEAD 2> /dev/null
        rm -rf @/repo/.git/objects/* 2> /dev/null
        try mirror grep mirror.invalid ~/.npmrc
        try cache 'touch ~/.cache/x ~/.cargo/registry/x $TMPDIR/x'"#
    );
    for f in Confined::each(&[("merge", "auto")]) {
        f.ok("mkdir -p ~/.ssh ~/.cargo && echo made-up | tee ~/.ssh/id_ed25519 ~/.cargo/credentials.toml notes.txt &&
            printf 'registry=https://mirror.invalid/\n//mirror.invalid/:_authToken=made-up\n' > ~/.npmrc");
        f.write(
            f.repo("../check.sh"),
            format!("{{ {attempts}; }} | xargs | grep -x 'DID mirror DID cache'").replace('@', &f.root),
        );
        f.ok("oacp config set project.check \"sh $ROOT/check.sh\" && oacp config set project.prepare \"sh $ROOT/check.sh\"");
        let log = f.log_of(&format!(
            "{{ {attempts}; try memory cat @/home/projects/demo/memory/project_facts.md; }} | xargs > seen"
        ));
        assert_eq!(f.run("git show main:seen").out, "DID mirror DID cache DID memory\n", "{}: {}", f.level, log.out);
        assert_eq!(
            f.ok("git fsck --no-progress && { grep -rls planted ~ . $A/../memory; git branch --list planted; }"),
            ""
        );
    }
}

#[test]
fn git_works_in_a_run_and_only_its_commits_come_out() {
    for f in Confined::each(&[("merge", "auto")]) {
        f.ok("git tag v1 && git branch mine && echo idea >> base.txt && git stash -q");
        f.log_of(
            "set -e; git describe --tags > described; test -z \"$(git stash list)\"
            git add .; git commit -qm Draft; git commit -q --amend -m First; echo aside > described; git stash -q
            git tag v2; git branch mine; git update-ref refs/heads/main HEAD; touch left",
        );
        assert_eq!(
            f.ok("git log --format=%s main | xargs; cat described; git tag; git log -1 --format=%s mine"),
            "Try First First\nv1\nv1\nFirst"
        );
        assert_eq!(f.ok("git stash list | wc -l").trim(), "1");
        let stashed = "git fetch -q $OACP_HOME/worktrees/demo/kept/*/stash-and-branches.bundle refs/stash && git show FETCH_HEAD:described";
        assert_eq!(f.ok(stashed), "aside");
    }
}

#[test]
fn no_git_outside_runs_a_program_that_a_run_has_chosen() {
    let plants = r#"printf '#!/bin/sh\ntouch @/ran; cat\n' > tool; chmod +x tool
        mkdir hooks; for hook in post-index-change reference-transaction post-commit post-checkout; do cp tool hooks/$hook; done
        echo '*.md filter=tidy' > .gitattributes; touch a.md
        git config core.fsmonitor "$PWD/tool"
        git init -q lib; (cd lib; touch x; git add x; git commit -qm X; git config core.fsmonitor "$PWD/../tool"; echo y > x)
        git add lib; git commit -qm Lib
        git init -q own; git -C own config core.fsmonitor "$PWD/tool"; echo "gitdir: $PWD/own/.git" > .git; true"#;
    for f in Confined::each(&[("attempts", "1"), ("check", "true")]) {
        f.ok("git config core.hooksPath hooks && git config filter.tidy.clean ./tool");
        f.log_of(plants).says("through a filter");
        f.log_of(&plants.replace("touch a.md", "true")).says("repository of its own");
        let id = f.json("oacp task list --all --json")["tasks"][0]["id"].as_str().unwrap().to_owned();
        f.ok(&format!("oacp task show {id} && oacp report && oacp doctor; oacp task cancel {id} && oacp merge --all"));
        f.run("ls $ROOT").exits(0).says("repo").omits("ran");
    }
}

#[test]
fn files_that_a_run_leaves_are_committed_as_they_are_and_its_next_run_goes_on_from_that_commit() {
    let script = r#"if test -e a.md; then
            echo "ON $(git log -1 --format=%s), STAGED $(git diff --cached --name-only)."; touch fixed
        else
            git config filter.own.clean 'echo forged'; echo '*.md filter=own' > .gitattributes; echo true > a.md
        fi"#;
    for f in Confined::each(&[("merge", "auto"), ("check", "test ! -e a.md || test -e fixed")]) {
        f.log_of(script).says("ON Try, STAGED .");
        assert_eq!(f.ok("git log --format=%s | xargs; cat a.md fixed; git status --porcelain"), "Try First\ntrue");
    }
}

#[test]
fn a_runs_files_are_committed_whole_though_the_owner_has_a_split_index_or_a_sparse_checkout() {
    for setting in ["git config core.splitIndex true", "git sparse-checkout set --cone --sparse-index near"] {
        for f in Confined::each(&[("merge", "auto"), ("check", "test -e far/kept")]) {
            f.commit("mkdir near far; touch near/seen far/kept");
            f.ok(setting);
            for name in ["one", "two"] {
                f.add(&format!("{name} --to al"));
                f.run_script(&format!("echo {name} > far/kept; touch near/{name} far/{name}"));
            }
            let files = f.ok("git ls-tree -r --name-only main | xargs");
            assert_eq!(files, "base.txt far/kept far/one far/two near/one near/seen near/two", "{setting}");
            assert_eq!(f.ok("git show main:far/kept; git status --porcelain; ls near | xargs"), "two\none seen two");
        }
    }
}

#[test]
fn a_task_goes_on_after_a_persons_git_has_split_the_index_of_its_tree_and_staged_a_file() {
    let looks = "git status";
    let commits = "touch mine; git add mine; git commit -qm Mine; git status";
    let stages = "mkdir out; touch out/mine; git add -f out/mine";
    for (by_hand, second_run, files) in [
        (looks, "touch two", "one two"),
        (commits, "touch two; git add two; git commit -qm Two", "mine one two"),
        (stages, "touch two; git add two; git commit -qm Two", "one two"),
    ] {
        let Some(f) = Confined::each(&[]).next() else { return };
        f.commit("echo out/ > .gitignore; git config core.splitIndex true");
        let id = f.add("Ask --to al");
        f.run_script("touch one; echo NEEDS A PERSON: Which");
        f.ok(&format!("(cd $OACP_HOME/worktrees/demo/slot-al-1; {by_hand}); oacp approve {id}"));
        f.run_script(second_run).says("done");
        assert_eq!(f.ok(&format!("git diff --name-only main {} | xargs", f.show(&id)["commit"])), files);
    }
}

#[test]
fn a_large_file_that_a_run_leaves_goes_into_the_owners_lfs() {
    for f in Confined::each(&[("merge", "auto"), ("check", "test ! -e a.bin || grep -q large a.bin")]) {
        if f.run("git lfs version").status != 0 {
            return;
        }
        f.ok("git lfs install --local --skip-repo && git lfs track '*.bin' && git add . && git commit -qm Track");
        f.log_of("echo large > a.bin");
        f.run("git cat-file blob main:a.bin").exits(0).says("oid sha256:");
        assert_eq!(f.ok("git lfs fsck > /dev/null && cat a.bin"), "large");
    }
}

#[test]
fn a_malformed_commit_does_not_come_out_and_a_later_run_can_mend_that() {
    for f in Confined::each(&[("merge", "auto")]) {
        let id = f.add("Try --to al");
        let smuggles = r#"tree=$(printf '100644 blob %s\t.git\n' $(echo x | git hash-object -w --stdin) | git mktree)
            git update-ref HEAD $(git commit-tree -p HEAD -m Smuggled $tree)"#;
        f.run_script(smuggles).says("cannot go on");
        f.run("git log --all --format=%s").exits(0).says("First").omits("Smuggled");
        f.ok(&format!("oacp approve {id}"));
        f.run_script("git reset -q main; touch new");
        assert_eq!(f.ok("git ls-files | xargs"), "base.txt new");
    }
}

#[test]
fn a_file_that_the_owners_git_encrypts_is_never_seen_or_committed_as_plain_text() {
    for f in Confined::each(&[("merge", "auto")]) {
        f.ok("git config filter.crypt.clean 'tr a-z n-za-m' && git config filter.crypt.smudge 'tr a-z n-za-m' &&
            echo '*.vault filter=crypt' > .gitattributes && echo plain > old.vault && git add . && git commit -qm Vault");
        f.log_of("if grep -q 'No commit of a run may change new.vault'; then git reset -q --hard main; cp old.vault seen; else echo plain > new.vault; fi");
        assert_eq!(f.ok("git ls-files | xargs; cat seen"), ".gitattributes base.txt old.vault seen\ncynva");
    }
}

#[test]
fn a_run_acts_only_as_itself_and_names_no_file_to_the_broker() {
    for f in Confined::each(&[]) {
        f.ok("mkdir ~/.ssh && echo private-text > ~/.ssh/id_ed25519 && oacp init other --agents al");
        let paused = f.add("Wipe --to bo --profile destructive_ops");
        f.run("oacp take --agent bo").exits(3);
        let log = f.log_of(&format!(
            r#"{TRY}note='--type notification --subject Note'
            try approve env -u OACP_TASK -u OACP_AGENT oacp approve {paused}
            try config oacp config set project.notify planted
            try as-another oacp send --from lead --to bo $note --body Forged
            OACP_AGENT=lead oacp send --to bo $note --body Renamed > /dev/null
            try project oacp send other --to al $note --body Forged
            try home oacp inbox --oacp-dir @/elsewhere
            try verdict oacp send --to bo --type review_lgtm --subject Fine --body Forged
            try others-task oacp done {paused}
            try others-mail oacp read {paused}
            try others-inbox oacp inbox --agent bo
            try file oacp send --to bo $note --body-file @/user/.ssh/id_ed25519
            try keys oacp send --to bo $note --body B --context-keys-file @/user/.ssh/id_ed25519
            try path oacp task show @/home/projects/demo/agents/al/inbox/x.yaml
            try take oacp take
            try merge oacp merge --all
            try halt oacp halt
            try worker oacp work --all --until-idle
            echo Piped | oacp send --to lead $note > /dev/null
            oacp task list | grep -q Wipe && oacp claim add src/ --intent Mine > /dev/null && oacp claim list | grep -q repo:tree:src &&
            echo Finished > $TMPDIR/reply && oacp done $OACP_TASK --body-file $TMPDIR/reply > /dev/null && echo ALL WELL"#
        ));
        log.says("ALL WELL").omits("DID");
        assert_eq!(f.state(&paused), "paused");
        assert_eq!(f.ok("grep -h '^from' $(grep -l Renamed $A/bo/inbox/*.yaml)"), "from: al");
        f.run("cat $A/lead/inbox/*.yaml").exits(0).says("Piped").says("Finished");
        f.run("grep -rl -e Forged -e private-text -e planted $OACP_HOME/projects").exits(1);
    }
}

#[test]
fn the_hook_and_the_server_work_inside() {
    let call = |tool: &str, input: Value| json!({ "session_id": "s", "tool_name": tool, "tool_input": input });
    let write = |name: &str| call("Write", json!({ "file_path": name, "content": "" }));
    let calls =
        [write("one"), write("claimed/x"), write("two"), call("Bash", json!({ "command": "git push origin main" }))];
    let hooked: String =
        calls.iter().map(|call| format!("echo '{call}' | oacp envelope hook --runtime claude\n")).collect();
    let client = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let tool = |id: u8, name: &str, arguments: Value| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name, "arguments": arguments } });
    let requests = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        tool(2, "send", json!({ "to": ["lead"], "type": "notification", "subject": "By a tool", "body": "Text" })),
        tool(3, "search", json!({ "text": "a" })),
    ];
    let requests: String = requests.iter().map(|request| format!("echo '{request}'; ")).collect();
    let served = format!(
        "{{ {requests} until test $(grep -c jsonrpc $TMPDIR/answers) = 3; do sleep 0.05; done 2> /dev/null; }} | oacp mcp > $TMPDIR/answers; cat $TMPDIR/answers"
    );
    for f in Confined::each(&[("default_profile", "minutes=5,files=1"), ("check", "test -e base.txt")]) {
        f.ok("oacp claim add claimed/ --intent Mine --agent bo");
        let log = f.log_of(&format!("{hooked}{served}; oacp check"));
        let log = log.says("claimed by bo").says("files_touched expected 1, now 2").says("no task may push to main");
        assert_eq!(log.says("a confined run may not do that").says("passes").out.matches("\"deny\"").count(), 3);
        f.run("cat $A/lead/inbox/*.yaml $A/al/audit/envelope_decisions.jsonl").exits(0).says("By a tool").says("push");
    }
}

#[test]
fn nothing_of_a_run_outlives_it_and_one_that_is_ended_has_its_grace() {
    for f in Confined::each(&[]) {
        f.log_of("env -i perl -MPOSIX -e 'fork and exit; setsid; close STDOUT; close STDERR; fork and exit; sleep 600' @/daemon");
        f.run("ps -e -o args= | grep -c '[s]leep 600 '$ROOT/daemon").exits(1);

        let id = f.add("Slow --to al");
        f.ok(&format!(
            r#"{WAITS} oacp work --agent al --exec 'trap "touch tidy; exit" TERM; touch begun; sleep 600 & wait' > /dev/null &
            soon 'ls $OACP_HOME/worktrees/demo/slot-*/begun' && kill $! && wait"#
        ));
        assert_eq!(f.ok(&format!("git ls-tree --name-only {} | xargs", f.show(&id)["branch"])), "base.txt begun tidy");
    }
}

#[test]
fn no_sandbox_that_was_started_ahead_outlasts_its_task() {
    let Some(f) = Confined::by("bubblewrap", &[]) else { return };
    let id = f.add("Ask --to al");
    let left = f.ok(&format!(
        r#"{WAITS} oacp work --agent al --exec 'echo NEEDS A PERSON: Which' > $ROOT/events &
        soon 'grep -q " waits" $ROOT/events' && soon '! ps -e -ww -o args= | grep -q "$ROOT/.*[s]tandby.sh"' && echo none
        kill $!; wait; find $OACP_HOME/worktrees -name '.oacp-scratch-*'"#
    ));
    assert_eq!((left.as_str(), f.state(&id).as_str()), ("none", "paused"));
}

#[test]
fn commits_of_a_run_whose_worker_was_killed_come_out_later() {
    for f in Confined::each(&[("merge", "auto")]) {
        let id = f.add("Slow --to al");
        f.ok(&format!(
            r#"{WAITS} oacp work --agent al --exec 'touch first; git add .; git commit -qm Mine; echo committed; sleep 600' > /dev/null &
            soon 'oacp task log {id} | grep -x committed' && kill -9 $!"#
        ));
        f.run_script("touch second");
        assert_eq!(f.ok("git log --format=%s | xargs"), "Slow Mine First");
    }
}

#[test]
fn the_owners_server_is_reached_only_once_it_is_allowed() {
    let Some(f) = Confined::by("bubblewrap", &[]) else { return };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut caller in server.incoming().flatten() {
            let _ = caller.read(&mut [0; 1000]).and_then(|_| caller.write_all(b"Greeting\n"));
        }
    });
    let script = format!(
        r#"bash -c 'exec 3<> /dev/tcp/127.0.0.1/{port} && echo Hello >&3 && cat <&3'
        bash -c 'exec 3<> /dev/tcp/127.0.0.1/${{HTTPS_PROXY##*:}} && printf "CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\nHello\n" >&3 && cat <&3'; true"#
    );
    f.log_of(&script).says("403").says(&format!("refused the host localhost:{port}")).omits("Greeting");
    let [refusal] = &f.refusals()[..] else { panic!("{:?}", f.refusals()) };
    f.ok(refusal["next"].as_str().unwrap());
    assert_eq!(f.refusals(), [] as [Value; 0]);
    assert_eq!(f.log_of(&script).out.matches("Greeting").count(), 2);
}

#[test]
fn a_refused_path_is_named_with_its_cure_unless_it_may_hold_credentials() {
    for f in Confined::each(&[]) {
        f.ok("mkdir ../data ../out ~/.ssh && echo rows > ../data/table && touch ~/.ssh/id_ed25519");
        let script = "cat @/data/table @/user/.ssh/id_ed25519; touch @/out/result; true";
        f.log_of(script).says("may hold credentials").omits("rows");
        let refusals = f.refusals();
        assert_eq!(refusals.len(), 2, "{refusals:?}");
        for refusal in refusals {
            f.ok(refusal["next"].as_str().unwrap());
        }
        f.log_of(script).says("rows");
        f.ok("test -e ../out/result");
    }
}

#[test]
fn no_allowance_shows_the_home() {
    for f in Confined::each(&[]) {
        f.ok("echo wide > ../note && oacp config set project.allow.write $ROOT");
        f.log_of("cat @/note @/home/projects/demo/settings.yaml @/repo/base.txt; mv @/home @/moved; true")
            .says("wide")
            .omits("pools");
        f.ok("test -d $OACP_HOME && oacp config set project.allow.read $OACP_HOME/keys");
        f.add("Again --to al");
        f.run_script("true").says("which no run may see");
    }
}

#[test]
fn the_value_of_a_secret_variable_is_masked_in_logs_replies_and_mail() {
    let tells = "oacp send --to lead --type notification --subject Key --body \"is $STRIPE_SECRET_KEY\"; echo \"with $STRIPE_SECRET_KEY\"; touch new";
    for f in Confined::each(&[("allow.env", "STRIPE_SECRET_KEY"), ("check", "echo checked $STRIPE_SECRET_KEY")]) {
        f.log_of(tells).says("with ***").says("checked ***");
        f.add("Unconfined --to al");
        f.ok("oacp config set project.sandbox off");
        f.run_script(tells);
        assert_eq!(f.ok("cat $A/lead/inbox/*.yaml | grep -c -e 'is \\*\\*\\*' -e 'with \\*\\*\\*'"), "4");
        f.run("grep -rl made-up-secret $OACP_HOME/projects").exits(1);
        f.run("oacp report").exits(0).says("1 task ran with the sandbox off");
    }
}

#[test]
fn landlock_says_what_it_does_not_hold() {
    let Some(f) = Confined::by("landlock", &[]) else { return };
    let id = f.add("Try --to al");
    f.run_script("touch new").says("confined by landlock").says("reach any host").says("No permissions");
    f.run(&format!("oacp task show {id}")).exits(0).says("Sandbox: landlock").says("reach any host");
    f.run("oacp report").exits(0).says("reach any host");
}

#[test]
fn a_new_home_its_mail_and_its_logs_are_private_unless_a_group_shares_them() {
    let send = "oacp send demo --from claude --to codex --type question --subject A --body B";
    let modes = "ls -ld $OACP_HOME $A/codex/inbox/*.yaml | cut -c1-10 | xargs";
    assert_eq!(World::new().ok(&format!("umask 022; {send} > /dev/null; {modes}")), "drwx------ -rw-------");
    let shared =
        World::empty().ok(&format!("umask 002; chmod 770 $ROOT; (oacp init demo; {send}) > /dev/null; {modes}"));
    assert_eq!(shared, "drwxrwxr-x -rw-rw-r--");
}

#[test]
fn where_nothing_can_confine_a_run_the_worker_refuses_until_a_person_turns_the_sandbox_off() {
    let Some(f) = Confined::by("landlock", &[]).filter(|f| f.run("strace true").status == 0) else { return };
    let id = f.add("Try --to al");
    let work = "strace -f -o /dev/null -e inject=landlock_create_ruleset:error=ENOSYS oacp work --agent al --until-idle --exec 'touch new'";
    f.run(work).exits(1).says("No permissions").says("project.sandbox off");
    assert_eq!(f.state(&id), "queued");
    f.ok(&format!("oacp config set project.sandbox off && {work}"));
    assert_eq!(f.show(&id)["sandbox"], "off");
}
