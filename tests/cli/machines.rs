//! One plan on several machines, each with a clone that exchanges nothing but through the mail remote.

use crate::{
    fleet::WAITS,
    world::{Ran, World},
};

/// `on MACHINE ARGS…` runs oacp in that machine's clone. A run lists the files that it finds in one named as its subject.
const MACHINES: &str = r#"on() { (cd $ROOT/$1.repo && OACP_HOME=$ROOT/$1 oacp "${@:2}"); }
round() { for machine; do on $machine remote sync > /dev/null || return; done; }
believe() { on $1 remote trust $2 --fingerprint $(on $2 remote status | sed -n 's/^Fingerprint: //p') "${@:3}" > /dev/null; }
enter() {
    git clone -q $ROOT/repo $ROOT/$1.repo && git -C $ROOT/$1.repo remote remove origin &&
    on $1 init demo --agents $2 --repo . --unattended && on $1 remote join $ROOT/mail.git --machine $1 &&
    on $1 config set project.allow.write $ROOT/notes && on $1 config set project.allow.env ROOT
}
add() { on one task add "$@" --from lead --json | grep -om1 'msg-[^"]*'; }
show() { on one task show $1 --json | sed -n "s/^  \"$2\": \"*\([^\",]*\).*/\1/p"; }
WRITE='name=$(sed -n "s/^    > Write //p" | head -n 1); echo $OACP_AGENT $name >> $ROOT/notes/runs; ls > $name'
work() { round one two; on $1 work --all --until-idle --exec "${2:-$WRITE}"; round $1 one two one; }
serve() { (cd $ROOT/$1.repo && OACP_HOME=$ROOT/$1 exec oacp work --all --exec "${2:-$WRITE}") >> $ROOT/$1.log & }
"#;

struct Machines(World);

impl Machines {
    /// Lead and al live on `one`, and bo on `two`.
    fn with_remote(flags: &str) -> Self {
        let machines = Self(World::empty().with("OACP_PROJECT", "demo"));
        machines.ok(&format!(
            "git init -qb main && echo base > base && git add . && git commit -qm First && mkdir ../notes &&
            git init -q --bare {flags} ../mail.git && enter one lead,al && enter two bo &&
            on one agent add demo pat --runtime human && believe one two && believe two one"
        ));
        machines
    }

    fn new() -> Self {
        Self::with_remote("")
    }

    fn run(&self, script: &str) -> Ran {
        self.0.run(&format!("{WAITS}{MACHINES}trap 'kill $(jobs -p) 2> /dev/null || true' EXIT; {script}"))
    }

    /// Its last line.
    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.run(script).exits(0).out.lines().last().unwrap_or_default().into()
    }

    #[track_caller]
    fn show(&self, id: &str, field: &str) -> String {
        self.ok(&format!("show {id} {field}"))
    }
}

#[test]
fn work_goes_there_and_back_and_the_host_reads_none_of_it() {
    let m = Machines::with_remote("--object-format=sha256");
    m.ok("cd ../one.repo && echo Unpushed > mine && git add . && git commit -qm Mine && on two config set project.merge auto");
    let first = m.ok("add 'Write first' --to al");
    let second = m.ok(&format!("add 'Write second' --to bo --after {first}"));
    m.ok(&format!("add 'Write third' --to al --after {second}"));
    m.ok("work one && work two && work one && on one merge --all");
    assert_eq!(
        m.ok("cd ../one.repo && echo $(cat second) / $(cat third)"),
        "base first mine second / base first mine second third"
    );
    assert_eq!([m.show(&second, "state"), m.show(&second, "merged")], ["done", "true"]);
    m.run("on one report").says("done: Write second (bo)").says("second; merged");

    m.ok("work two");
    assert_eq!(
        m.ok("cd ../two.repo && echo $(git branch --format='%(refname:short)') $(git ls-tree --name-only main)"),
        "main base"
    );
    m.run("on two pending").says("Nothing waits");
    let objects = m.run("git -C ../mail.git cat-file --batch-all-objects --batch | tr -cd '[:print:]\n'").exits(0);
    // Encrypted bytes hold any short word by chance.
    objects.omits("Write second").omits("Unpushed").omits("git bundle").omits("task_request").omits(&second);
    m.run("git -C ../mail.git cat-file --batch-all-objects --batch | od -An -v -tx1 | tr -d ' \n'")
        .omits(&hex::encode(b"PACK\0\0\0\x02"))
        .omits(&hex::encode(br#":"done""#));
}

#[test]
fn the_rules_of_the_machine_that_merges_hold_for_work_from_another() {
    let m = Machines::new();
    m.ok("on one config set project.protect guarded && on one config set project.reviewer al && on one config set project.check 'test ! -e bad'");
    let [good, guarded, bad] = ["good", "guarded", "bad"].map(|name| m.ok(&format!("add 'Write {name}' --to bo")));
    m.ok("work two");
    assert_eq!(m.show(&good, "state"), "in_review");
    m.ok("work one 'git diff --quiet HEAD~ || oacp review approve $OACP_TASK' && work two");
    m.run("on one merge --all").exits(3);
    assert_eq!([&good, &guarded, &bad].map(|id| m.show(id, "merged")), ["true", "false", "false"]);
    m.run("on one pending").says("guarded (it is protected)").says("fails on the merged result");
    m.run("git -C ../one.repo log main").says("Reviewed-by: al");
    m.ok(&format!("on one merge {guarded}"));
}

#[test]
fn a_conflict_goes_back_to_the_other_machine_with_its_markers() {
    let m = Machines::new();
    let id = m.ok("on one config set project.merge auto && add 'Write base' --to bo");
    m.ok("work two 'echo theirs > base' && cd ../one.repo && echo ours > base && git commit -qam Ours && work one");
    m.ok("work two 'grep -q \"<<<\" base && echo both > base' && work one");
    assert_eq!((m.ok("cat ../one.repo/base"), m.show(&id, "merged")), ("both".into(), "true".into()));
}

#[test]
fn commits_with_a_secret_wait_for_a_person_at_either_end() {
    let m = Machines::new();
    let token = format!("ghp_{}", "a".repeat(36));
    m.ok(&format!("cd ../one.repo && echo {token} > sample && git add . && git commit -qm Sample"));
    let id = m.ok("add 'Write x' --to bo");
    m.ok("work two; test ! -e ../notes/runs");
    m.run("on one pending").says("sample holds a token of GitHub").omits(&token);
    m.ok(&format!("on one approve {id} && work two 'echo {token}b > x'"));
    assert_eq!(m.show(&id, "state"), "paused");
    m.run("on two pending").says("are not sent to one: x holds a token");
    m.ok(&format!("on two approve {id} && round two one two one"));
    assert_eq!([m.show(&id, "state"), m.show(&id, "merged")], ["done", "false"]);
}

#[test]
fn a_machine_with_another_history_gets_no_code_and_merges_its_own_work() {
    let m = Machines::new();
    m.ok("cd ../two.repo && git commit -q --amend -m Other && on two config set project.merge auto && round two");
    let id = m.ok("add 'Write x' --to bo");
    m.ok("work two && test -e ../two.repo/x");
    m.run(&format!("on one merge {id}")).exits(3).says("another machine's work");
}

#[test]
fn an_answer_counts_by_leave_and_for_one_pause() {
    let m = Machines::new();
    let ask = "grep -q 'Use red' || { echo 'NEEDS A PERSON: Which?'; exit; }; touch red";
    let [id, unwanted] = ["a", "b"].map(|name| m.ok(&format!("add 'Write {name}' --to bo")));
    m.ok(&format!("work two \"{ask}\""));
    m.run(&format!("on one approve {id}")).exits(3).says("takes no answers");
    m.run(&format!("on one task tell {id} Hello")).exits(3);
    m.ok("on two remote trust one --approves && round one");
    m.run("on one pending").says("Which?").says(&format!("oacp approve {id}"));

    // It is answered there first, and asks the same again.
    m.ok(&format!(
        "on one approve {id} && sleep 1 && on two approve {id} && on two work --all --until-idle --exec \"{ask}\""
    ));
    m.ok("round one two one");
    m.run("on one pending").says("it is for a pause that is over");
    m.ok(&format!("on one task tell {id} 'Use red' && on one approve {id} && on one decline {unwanted} --reason No"));
    m.ok(&format!("work two \"{ask}\""));
    assert_eq!([m.show(&id, "state"), m.show(&unwanted, "state")], ["done", "cancelled"]);
}

#[test]
fn a_halt_reaches_only_a_machine_that_allows_it_and_is_obeyed_once() {
    let m = Machines::new();
    m.run("on one halt --all").exits(0).says("two does not allow that");
    m.run("round two && on two pending").says("Nothing waits");
    m.run("on two remote trust one --approves && on two pending").says("@one");
    m.run("on two halt --lift && round one two && on two pending").says("Nothing waits");
    m.run("on one halt --all && round two && on one halt --lift --all && round two && on two pending")
        .says("Nothing waits");
    m.run("on two halt && on one halt --lift --all && round two && on two pending").says("halted");
}

#[test]
fn a_pool_fills_the_free_slots_elsewhere_and_keeps_its_exact_commands() {
    let m = Machines::new();
    m.ok("on one config set project.pools.all al,bo && on two config set work.parallel 2 --agent bo");
    m.ok("echo '[{key: x, to: all, subject: X, run: touch x}]' | on one task plan -");
    let ids = ["a", "b", "c"].map(|name| m.ok(&format!("add 'Write {name}' --to all")));
    m.ok(&format!(
        r#"serve two "$WRITE; until test -e \$ROOT/notes/go; do sleep 0.1; done"
        soon 'round one; test $(wc -l < ../notes/runs) = 2' && round one one && test $(show {2} agent) = null &&
        touch ../notes/go && soon 'round one; test "$(show {0} state) $(show {1} state) $(show {2} state)" = "done done done"'"#,
        ids[0], ids[1], ids[2]
    ));
    assert_eq!((m.ok("sort ../notes/runs | xargs"), m.show("x", "state")), ("bo a bo b bo c".into(), "queued".into()));
}

/// Bo takes the task, and its machine then stops in the middle of the run.
fn with_a_silent_machine() -> (Machines, String) {
    let m = Machines::new();
    m.ok("on one config set project.pools.all al,bo && on one config set project.silence_seconds 5");
    let id = m.ok("add 'Write a' --to all");
    m.ok(&format!(
        r#"serve two "$WRITE; sleep 60"; soon 'round one; test -e ../notes/runs' && kill $! && wait $!
        soon 'round one; test $(show {id} agent) = null'"#
    ));
    (m, id)
}

#[test]
fn a_task_comes_back_from_a_silent_machine_and_its_late_result_is_not_merged() {
    let (m, id) = with_a_silent_machine();
    m.ok("on one work --agent al --until-idle --exec 'echo al > a' && on one merge --all");
    m.ok("mv ../mail.git ../away; on two work --all --until-idle --exec 'echo bo > a'; mv ../away ../mail.git");
    m.ok("round one two one two one && on one merge --all");
    assert_eq!(
        m.ok("cd ../one.repo; echo $(cat a) $(git show $(git for-each-ref --format='%(objectname)' refs/oacp/late):a)"),
        "al bo"
    );
    assert_eq!(m.ok(&format!("on one task list --all | grep -c {id}")), "1");
    m.run(&format!("on one task show {id}")).says("Late commits");
}

#[test]
fn a_task_that_nobody_else_has_taken_goes_on_when_its_machine_is_back() {
    let (m, id) = with_a_silent_machine();
    m.ok(&format!("serve two 'echo bo > a'; soon 'round one; test $(show {id} state) = done' && on one merge --all"));
    assert_eq!(m.ok("cat ../one.repo/a"), "bo");
}

#[test]
fn a_machine_that_is_distrusted_is_no_reader_of_anything_new() {
    let m = Machines::new();
    let parts = "git -C ../mail.git ls-tree --name-only oacp/one sealed/ | wc -l | xargs";
    assert_eq!(m.ok(&format!("round one && {parts}")), "2");
    assert_eq!(m.ok(&format!("on one remote distrust two && add 'Write a' --to bo && round one && {parts}")), "1");
}
