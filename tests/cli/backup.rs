use crate::world::{SEND, World};

const RESTORE: &str = "oacp backup restore a.tar --oacp-dir $ROOT/new";

fn backed_up() -> World {
    let world = World::new();
    world.ok(&format!("{SEND} --subject S --body NEEDLE && oacp init other"));
    world.write(world.agents(&format!("../artifacts/{}/Cargo.lock", "long é".repeat(30))), "kept");
    world.ok("ln -s $PWD $A/../artifacts/repo && oacp backup create a.tar");
    world
}

#[test]
fn the_same_state_gives_the_same_bytes_whatever_locks_caches_and_times_there_are() {
    let world = backed_up();
    world.ok("cd $A/..; touch -t 200101010000 workspace.json x.lock .oacp-tmp-1-a; mkdir memory/.cache; echo x > memory/.cache/x");
    world.ok("oacp key gen --agent nobody && oacp backup create $OACP_HOME/b.tar && oacp backup create $OACP_HOME/b.tar && cmp a.tar $OACP_HOME/b.tar");
}

#[test]
fn a_restore_gives_back_the_home_and_can_be_repeated() {
    let world = backed_up();
    world.ok(&format!(
        "{RESTORE} && rm -r $ROOT/new/projects/other && {RESTORE} && diff -r -x '*.lock' $OACP_HOME $ROOT/new"
    ));
    world.ok("oacp backup create b.tar --oacp-dir $ROOT/new && cmp a.tar b.tar && tar tf a.tar | grep /Cargo.lock");
}

#[test]
fn one_project_can_be_backed_up_alone() {
    let world = backed_up();
    world.ok(&format!("rm a.tar; oacp backup create a.tar --project demo && {RESTORE}"));
    assert_eq!(world.ok("cd $ROOT/new; ls . projects | xargs"), ".: projects projects: demo");
}

#[test]
fn a_restore_that_would_overwrite_or_follow_a_link_writes_nothing() {
    for obstacle in ["mkdir demo; echo mine > demo/workspace.json", "ln -s ~ other"] {
        let world = backed_up();
        world.ok(&format!("mkdir -p $ROOT/new/projects; cd $ROOT/new/projects; {obstacle}"));
        let before = world.ok("find $ROOT/new ~");
        world.run(RESTORE).exits(3).says("nothing was restored");
        assert_eq!(world.ok("find $ROOT/new ~"), before);
    }
}

#[test]
fn a_damaged_backup_is_named_and_restores_nothing() {
    for (damage, cause) in [
        ("perl -pi -e s/NEEDLE/NOODLE/ a.tar", "_question_"),
        ("head -c 20000 a.tar > b.tar; mv b.tar a.tar", "not a sound backup"),
        ("echo x > extra; tar rf a.tar extra", "extra is not in its manifest"),
        ("mkdir keys; tar rf a.tar keys", "keys/ has no place"),
        ("echo x > ../out; tar rPf a.tar ../out", "../out has no place"),
        ("ln -s ~ way; echo x > way/in; tar rf a.tar way way/in", "way/in has no place"),
    ] {
        let world = backed_up();
        world.ok(damage);
        world.run("oacp backup verify a.tar").exits(1).says(cause);
        world.run(RESTORE).exits(1);
        world.run("test -e $ROOT/new").exits(1);
        world.run("oacp backup create a.tar").exits(3).says("choose another name");
    }
}

#[test]
fn both_ways_of_mending_signed_policies_work() {
    let anew = "for a in claude codex cursor; do oacp key gen --agent $a && oacp trust sign-policy --project demo --agent $a; done && oacp trust bootstrap --project demo --mode enforce";
    for remedy in ["cp -pR $ROOT/home/keys $OACP_HOME/", anew] {
        let world = World::new();
        world.ok(&format!("oacp trust bootstrap --project demo --mode enforce && {SEND} --subject Old --body B && oacp backup create a.tar"));
        world.run(RESTORE).exits(0).says("claude, codex, cursor in demo do not verify").says("sign-policy");
        let mended = format!(
            "export OACP_HOME=$ROOT/new; {remedy} && {SEND} --subject New --body B && oacp inbox demo --agent codex"
        );
        world.run(&mended).exits(0).says("Old").says("New").omits("held");
    }
}

#[test]
fn what_is_private_stays_so_and_what_is_left_out_is_named() {
    let world = World::new();
    world.ok("cd $A/..; mkdir -m 700 closed; touch closed/run group; chmod 700 closed/run; chmod 640 group; mkdir memory/keys");
    world.run("oacp backup create a.tar").exits(0).says("memory/keys was left out");
    world.run("oacp backup create a.tar --project demo").exits(3).says("not a sound backup of demo");
    world.run("gzip -k a.tar; oacp backup verify a.tar.gz").exits(1).says("not a plain tar");
    world.ok(RESTORE);
    let modes = world.ok("cd $ROOT/new/projects/demo; ls -ld closed closed/run group | cut -c1-10");
    assert_eq!(modes, "drwx------\n-rwx------\n-rw-------");
}
