//! The report, the graph, and the terminal view.

use serde_json::json;

use crate::fleet::{Fleet, WAITS};

#[test]
fn the_report_tells_what_waits_what_ended_and_how_the_guard_did() {
    let f = Fleet::with(&[("check", "true")]);
    let (good, bad) = (f.add("Good --to al"), f.add("Bad --to bo"));
    let (risky, _) = (f.add("Clean --to al --body 'Run rm -rf a.'"), f.add("Wipe --to al --body 'Run rm -rf b.'"));
    f.work(&format!("test $OACP_TASK = {good} && touch new || {{ echo The build is broken; exit 1; }}"));
    f.ok(&format!("oacp approve {risky}"));
    let told = f
        .run("oacp report")
        .exits(0)
        .says(&format!("oacp merge {good}"))
        .says(&format!("oacp task retry {bad}"))
        .says("oacp approve");
    told.says(" of 30 min; new; check passed; on oacp/good-")
        .says("> The build is broken")
        .says("cost unknown")
        .says("2 accepted, 2 paused")
        .says("overridden: ");
    let report = f.json("oacp report --json");
    assert_eq!((&report["agents"][0]["done"], &report["agents"][0]["cost_usd"]), (&json!(1), &json!(null)));
    let later = f.json("oacp report --since 2999-01-01 --json");
    assert_eq!((later["tasks"].as_array().unwrap().len(), &later["guard"]["accepted"]), (2, &json!(0)));
}

#[test]
fn a_long_list_is_cut_and_history_is_found_through_the_index() {
    let f = Fleet::with(&[]);
    f.ok("for n in $(seq 55); do oacp task add Step --from lead --to al; oacp done $(oacp take --agent al --json | grep -om1 'msg-[^\"]*') --agent al; done");
    for since in ["1h", "epoch"] {
        let told = f
            .run(&format!("oacp report --since {since}"))
            .says("and 49 more")
            .says("oacp task list --all")
            .says("55 accepted");
        assert!(told.out.lines().count() < 40);
    }
}

#[test]
fn agents_text_stays_text() {
    let f = Fleet::with(&[]);
    let first = f.add(r#"$'x"] --> evil["<b>[a](http://b) @all `c` \e[2J' --to al"#);
    f.add(&format!("Next --to al --after {first}"));
    f.run("oacp report").exits(0).omits("\u{1b}");
    f.run("oacp report --markdown")
        .says("evil")
        .omits("\u{1b}")
        .omits("<b>")
        .omits("[a](")
        .omits("@all")
        .omits("http://");
    assert_eq!(f.run("oacp task list --graph").omits("<b>").omits("\"] -->").out.matches("-->").count(), 1);
    f.ok("oacp trust bootstrap --mode enforce");
    f.run("oacp report; oacp report --json; oacp task list --all --graph").says("held").omits("evil");
}

#[test]
fn an_approval_covers_only_what_was_shown() {
    let f = Fleet::with(&[]);
    let id = f.add("Clean --to al --body 'Run rm -rf dist.'");
    f.run("oacp take --agent al").exits(3);
    let digest = || f.show(&id)["digest"].as_str().unwrap().to_owned();
    let seen = digest();
    f.run("perl -pi -e 's/dist/home/' $A/al/inbox/*.yaml; oacp take --agent al");
    f.run(&format!("oacp approve {id} --digest {seen}")).exits(3).says("changed since it was shown");
    f.ok(&format!("oacp approve {id} --digest {}", digest()));
}

#[test]
fn the_view_needs_a_terminal_and_gives_it_back() {
    let f = Fleet::with(&[]);
    f.run("oacp ui").exits(2).says("oacp report");
    if f.run("command -v tmux").status != 0 {
        return eprintln!("tmux is not installed, so the view was not tried in a terminal");
    }
    let id = f.add("Clean --to al --body 'Run rm -rf dist.'");
    f.ok(&format!(r#"{WAITS}set -e; t() {{ tmux -S ../tmux "$@"; }}; trap 't kill-server' EXIT; shows() {{ soon "t capture-pane -p | grep '$1'"; }}
        oacp take --agent al || true; t new -d -x 80 -y 24 'sh -c "echo \$\$ > ../pid; exec oacp ui"; stty -a | grep -o " icanon"; exec sleep 600'
        shows 'rm -rf'; oacp task add Live --from lead --to bo; shows Live
        t send a; shows 'y/n'; t send y; shows Approved; t resize-window -x 120 -y 10; shows 'queued *al *Clean'
        kill $(cat ../pid); shows ' icanon'"#));
    assert_eq!(f.state(&id), "queued");
}
