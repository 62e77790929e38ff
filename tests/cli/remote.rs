//! Mail between machines: several homes, and one bare repository.

use serde_json::json;

use crate::{
    fleet::WAITS,
    world::{Ran, World},
};

/// `on MACHINE ARGS…` runs oacp in that machine's home.
const MACHINES: &str = r#"on() { OACP_HOME=$ROOT/$1 oacp "${@:2}"; }
round() { for machine; do on $machine remote sync || return; done; }
enter() { on $1 init demo --agents $2 --unattended && on $1 remote join ${3:-$ROOT/mail.git} --machine $1; }
believe() { on $1 remote trust $2 --fingerprint $(on $2 remote status | sed -n 's/^Fingerprint: //p'); }
say() { on one send --from lead --to al --type notification --subject "$1" --body Text; }
add() { on one task add "$@" --from lead --json | grep -om1 'msg-[^"]*'; }
mail() { find $ROOT/$1/projects/demo/agents/$2/inbox -maxdepth 1 -name '*.yaml' -exec sed -n 's/^subject: //p' {} + | sort | xargs; }
"#;

struct Machines(World);

impl Machines {
    /// Lead and bo live on `one`, and al on `two`. The remote refuses force-pushes.
    fn new() -> Self {
        let machines = Self(World::empty().with("OACP_PROJECT", "demo"));
        machines
            .run(
                "git init -q --bare ../mail.git && git -C ../mail.git config receive.denyNonFastForwards true &&
            enter one lead,bo && enter two al && believe one two && believe two one",
            )
            .exits(0);
        machines
    }

    fn run(&self, script: &str) -> Ran {
        self.0.run(&format!("{WAITS}{MACHINES}{script}"))
    }

    #[track_caller]
    fn last(&self, script: &str) -> String {
        self.run(script).exits(0).out.lines().last().unwrap_or_default().into()
    }

    #[track_caller]
    fn state(&self, machine: &str, id: &str) -> String {
        self.run(&format!("on {machine} task show {id} --json")).json()["state"].as_str().unwrap().into()
    }
}

#[test]
fn the_sender_follows_its_task_and_a_dependant_waits_for_it() {
    let m = Machines::new();
    m.last("on two trust bootstrap --mode enforce");
    let id = m.last("add First --to al");
    let next = m.last(&format!("add Next --to bo --after {id}"));
    m.run("on one take --agent al").exits(3).says("lives on the machine two");
    m.last(&format!(
        "round one two && on two take --agent al && on two reply {id} --agent al --body Soon && round two one"
    ));
    assert_eq!((m.state("one", &id), m.state("one", &next)), ("running".into(), "waiting".into()));
    m.run("on one task list").says("First");
    m.run("on one pending").says("Nothing waits");
    m.last(&format!("on two done {id} --agent al --body Fixed && round two one"));
    assert_eq!(m.state("one", &id), "done");
    m.run("on one take --agent bo").exits(0).says("> Fixed");
    m.run("on one doctor && on two doctor").exits(0);
}

#[test]
fn a_pause_on_another_machine_shows_at_the_sender_until_it_is_answered() {
    let m = Machines::new();
    let id = m.last("add Clean --to al --body 'Run rm -rf dist.'");
    m.last("round one two; on two take --agent al; round two one");
    m.run("on one pending").says("it is paused on two").says("rm -rf").says("Clean");
    m.run("on one report").says("it is paused on two");
    m.last(&format!("on two approve {id} --set destructive_ops=true && round two one"));
    m.run("on one pending").says("Nothing waits");
}

#[test]
fn a_cancel_and_a_failure_cross() {
    let m = Machines::new();
    let (cancelled, failed) = (m.last("add One --to al"), m.last("add Two --to al"));
    let next = m.last(&format!("add Next --to bo --after {failed}"));
    m.last(&format!(
        "round one two && on two take {cancelled} --agent al && on one task cancel {cancelled} && round one two"
    ));
    m.run(&format!("on two done {cancelled} --agent al")).exits(3);
    m.last(&format!("on two take {failed} --agent al && on two done {failed} --failed --agent al && round two one"));
    assert_eq!([&cancelled, &failed, &next].map(|id| m.state("one", id)), ["cancelled", "failed", "waiting"]);
    m.run("on one pending").says("oacp task retry");
}

#[test]
fn a_reviewer_elsewhere_gives_the_verdict() {
    let m = Machines::new();
    m.last("git init -qb main && git commit -qm First --allow-empty && on one setup cursor --agent bo && on one config set project.reviewer al");
    let id = m.last("add Fix --to bo");
    m.last(&format!("on one take --agent bo && touch new && on one done {id} --agent bo && round one two one"));
    assert_eq!(m.state("one", &id), "in_review");
    m.last(
        r#"on two review approve $(on two take --agent al --json | grep -om1 'msg-[^"]*') --agent al && round two one"#,
    );
    assert_eq!(m.state("one", &id), "done");
}

#[test]
fn mail_outlasts_an_outage_and_a_wiped_remote_and_arrives_once() {
    let m = Machines::new();
    m.run("mv ../mail.git ../away && say a && round one").exits(1).says("cannot be reached");
    let status = m.run("on one remote status --json").json();
    assert_eq!((&status["unsent"], status["error"].is_string()), (&json!(1), true));
    let wipe = "rm -rf ../mail.git && git init -q --bare ../mail.git";
    assert_eq!(m.last(&format!("{wipe} && round one two && rm ../two/projects/demo/agents/al/inbox/*.yaml && say b && round one && {wipe} && round two one two one && mail two al")), "b");
    assert_eq!(m.run("on one remote status --json").json()["unsent"], 0);
}

#[test]
fn a_restored_receiver_gets_back_what_it_had_not_handled_and_nothing_else() {
    let m = Machines::new();
    m.last("say old && say kept && round one two && cp -a ../two ../copy && say handled && say waiting && round one two one");
    m.last("rm $(grep -l 'subject: \\(old\\|handled\\)' ../two/projects/demo/agents/al/inbox/*.yaml) && round two one");
    assert_eq!(
        m.last("rm -r ../two && mv ../copy ../two && say new && round one two one two && mail two al"),
        "kept new waiting"
    );
}

#[test]
fn no_machine_takes_over_an_agent_a_name_or_a_sender() {
    let m = Machines::new();
    m.run("enter three eve,al,lead && on three remote join $ROOT/mail.git --machine one").exits(3);
    m.run("on four init demo && on four remote join $ROOT/mail.git --machine one")
        .exits(3)
        .says("another machine has the name");
    m.run("on one remote trust three --fingerprint wrong").exits(3);
    m.run("believe one three && believe three one").exits(0).says("lives on two").says("lives here");
    m.last("say secret && for who in al eve; do on three send --from $who --to bo --type notification --subject from-$who --body Text; done");
    m.run("round three one two three").exits(0).says("al, does not live there");
    assert_eq!(m.last("echo $(mail one bo) / $(mail two al) / $(mail three al)"), "from-eve / secret /");
    assert_eq!(m.last("on one remote distrust three && on three send --from eve --to bo --type notification --subject late --body Text && round three one && mail one bo"), "from-eve");
}

#[test]
fn a_changed_branch_delivers_nothing_and_only_mail_leaves() {
    let m = Machines::new();
    m.last("say a && ln -s $(find $ROOT/one/keys -name '*.json' ! -name '*.pub.json' | head -1) ../one/projects/demo/agents/al/inbox/key.yaml && round one");
    let pushed = m.run("git -C ../mail.git cat-file --batch-all-objects --batch | tr -cd '[:print:]\n'").exits(0);
    pushed.omits("subject: a").omits("\"d\":").omits(&m.last("echo $ROOT"));
    let tamper = |edit: &str| {
        format!(
            "rm -rf ../clone; git clone -qb oacp/one ../mail.git ../clone && (cd ../clone && {edit} && git commit -qam Edit && git push -q) && round two; mail two al"
        )
    };
    assert_eq!(
        m.run(&tamper("echo '# more' | tee -a sealed/*")).says("lacks what was signed for").out.lines().last(),
        Some("")
    );
    m.run(&tamper("perl -pi -e 's/lead/dean/' manifest")).says("signature is wrong");
    assert_eq!(m.last("round one two && mail two al"), "a");
}

#[test]
fn a_wait_syncs_by_itself_through_a_real_git_daemon() {
    let m = Machines(World::empty().with("OACP_PROJECT", "demo"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    m.run(&format!(r#"git init -q --bare ../mail.git; url=git://127.0.0.1:{port}/mail.git
        git daemon --listen=127.0.0.1 --port={port} --base-path=$ROOT --export-all --enable=receive-pack --pid-file=../pid --detach
        trap 'kill $(cat ../pid)' EXIT; soon 'git ls-remote $url' && enter one lead $url && enter two al $url && believe one two && believe two one &&
        {{ on two wait --agent al --timeout 60s & say Crossed && round one && wait $!; }}"#)).exits(0).says("Crossed");
}

#[test]
fn a_failure_waits_for_a_person_at_its_sender_and_a_cancel_tells_the_agent() {
    let m = Machines::new();
    let id = m.last("add One --to al");
    m.last("round one two && on two take --agent al");
    m.last(&format!("on two done {id} --failed --agent al && round two one"));
    m.run("on one pending").says("it failed on two").says("task retry");
    let again = m.last(&format!("on one task retry {id} --json | grep -om1 'msg-[^\"]*'"));
    m.run("on one pending").says("Nothing waits");
    m.run(&format!("round one two && on two take --agent al && on one task cancel {again} && round one two"))
        .exits(0)
        .says(&again)
        .omits("not told");
    assert!(m.last("mail two al").contains("Cancelled"));
}

#[test]
fn a_sender_that_has_a_namesake_there_is_told() {
    let m = Machines::new();
    m.last("for each in one two; do on $each agent add demo ann --runtime human; done; round one two");
    m.run("on one task add One --to al && round one").exits(0).says("two has its own ann");
}

#[test]
fn a_restored_home_keeps_offering_what_it_had_pushed() {
    let m = Machines::new();

    let (done, cancelled) = (m.last("add Done --to al"), m.last("add Cancelled --to al"));
    m.last("round one two one && cp -a ../two ../copy");
    m.last(&format!("on two take {done} --agent al && on two done {done} --agent al && round two"));
    m.last("rm -r ../two && mv ../copy ../two && round two one && cp -a ../one ../copy");
    assert_eq!((m.state("one", &done), m.last("mail one lead")), ("done".into(), "Re: Done".into()));
    m.last(&format!("say late && on one task cancel {cancelled} && round one && rm -r ../one && mv ../copy ../one"));
    assert_eq!(m.last("round one two one two && mail two al | grep -c late"), "1");
    assert_eq!([m.state("one", &cancelled), m.state("two", &cancelled)], ["cancelled"; 2]);
}

#[test]
fn an_agent_moves_here_with_its_unsent_tasks_and_the_rest_wait_for_a_person() {
    let m = Machines::new();
    let sent = m.last("add Sent --to al");
    let unsent = m.last("round one two one && add Unsent --to al");
    m.run("on one agent add demo al").exits(3).says("--takes al");
    m.last("on one remote trust one --takes al && on one config preset unattended && round one two one");
    m.run("on one pending").says("stayed on two").says("Sent").says(&format!("oacp task retry {sent}"));
    m.last(&format!("on one take {unsent} --agent al && on one done {unsent} --agent al && on one task retry {sent}"));
    m.run("on one take --agent al").exits(0).says("Sent");
}

#[test]
fn a_new_sender_signs_before_the_next_sync() {
    let m = Machines::new();
    m.last("on two trust bootstrap --mode enforce && on one agent add demo neo");
    m.last("on one task add Mine --to al && on one task add Theirs --to al --from neo && round one two");
    assert_eq!(m.last("on two inbox --agent al | grep -cE 'Mine|Theirs'"), "2");
}

#[test]
fn what_cannot_cross_says_why() {
    let m = Machines::new();
    m.run("echo '[{to: al, subject: Fix}]' | on one task plan - --from lead --dry-run")
        .exits(0)
        .says("judges it on two");
    m.run("on one config set project.pools.far al && echo '[{to: far, subject: X, run: ls}]' | on one task plan -")
        .says("lives on the machine two");
    m.last("on one task add Mine --to al && on two task add Theirs --to bo && round one two one");
    m.run("on one remote status").says("two has its own owner");
    m.last("on one task cancel $(on one task list --json | grep -om1 'msg-[^\"]*') && round one two one");
    m.run("on one remote status").says("Unsent: 0").omits("two has its own");
}

#[test]
fn a_restored_receiver_gets_back_more_mail_than_a_manifest_lists() {
    let m = Machines::new();
    let count = "ls ../two/projects/demo/agents/al/inbox/*.yaml | wc -l | xargs";
    m.last("round one two && cp -a ../two ../copy && for n in $(seq 520); do say $n; done > /dev/null");
    assert_eq!(m.last(&format!("round one two one two one && {count}")), "520");
    assert_eq!(m.last(&format!("rm -r ../two && mv ../copy ../two && round two one two one two && {count}")), "520");
}

#[test]
fn a_damaged_cache_is_made_anew_and_mail_goes_on() {
    let m = Machines::new();
    m.last("say before && round one two one");
    m.last("find ../one/remote/.cache/objects -type f -exec chmod u+w {} + -exec truncate -s 0 {} +");
    assert_eq!(m.last("say after && round one two && mail two al"), "after before");
}
