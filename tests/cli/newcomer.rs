//! A first hour: what is suggested, what the doctor says, and whether each hint cures its error.

use serde_json::json;

use crate::world::World;

/// As the README starts one, with programs that stand in for the two runtimes.
fn new_fleet() -> World {
    let world = World::empty().with("ANTHROPIC_API_KEY", "key").with("CODEX_API_KEY", "key");
    world.ok("git init -qb main && git commit -q --allow-empty -m First && mkdir ../bin &&
        for each in claude codex; do ln -s /usr/bin/true ../bin/$each; done &&
        for each in git sh bwrap oacp; do ln -s $(command -v $each || echo none) ../bin/$each; done &&
        oacp init billing --agents claude,codex --repo . --unattended && oacp agent add billing ann --runtime human");
    world
}

const DOCTOR: &str = "PATH=$ROOT/bin oacp doctor";

#[test]
fn each_kind_of_repository_gets_its_commands() {
    let script = r#"echo '{"scripts": {"test": "jest"}}' > package.json"#;
    for (files, prepare, check) in [
        ("echo '[workspace]' > Cargo.toml".into(), json!(null), json!("cargo test --workspace")),
        (format!("{script}; touch package-lock.json"), json!("npm ci"), json!("npm test")),
        (format!("{script}; touch pnpm-lock.yaml"), json!("pnpm install --frozen-lockfile"), json!("pnpm test")),
        (format!("{script}; touch yarn.lock .yarnrc.yml"), json!("yarn install --immutable"), json!("yarn test")),
        (r"printf '\357\273\277{}\r\n' > package.json".into(), json!("npm install --no-package-lock"), json!(null)),
        (
            "echo '[tool.pytest]' > pyproject.toml; touch uv.lock".into(),
            json!("uv sync --locked"),
            json!("uv run pytest"),
        ),
        ("touch go.mod Cargo.toml".into(), json!("go mod download"), json!("cargo test && go test ./...")),
        (r"printf 'test := 1\r\nlint check: all\r\n' > Makefile".into(), json!(null), json!("make check")),
    ] {
        let world = World::empty();
        world.ok(&format!("git init -q && {files}; oacp init demo --repo . --unattended && oacp config suggest"));
        assert_eq!(world.json("oacp config get project.check --json")["value"], json!(null));
        world.ok("oacp config suggest --apply");
        assert_eq!(world.json("oacp config get project.prepare --json")["value"], prepare, "{files}");
        assert_eq!(world.json("oacp config get project.check --json")["value"], check, "{files}");
    }
}

#[test]
fn init_shows_the_suggestion_and_a_persons_own_check_stays() {
    let world = World::empty();
    world.run("git init -q && touch go.mod && oacp init demo --repo . --unattended").exits(0).says("go test ./...");
    world.ok("oacp config set project.check mine && oacp config suggest --apply");
    assert_eq!(world.ok("oacp config get project.check"), "mine");
    world.run("echo '{' > package.json && oacp config suggest").exits(1).says("package.json");
}

#[test]
fn the_doctor_finds_nothing_in_a_new_fleet_and_then_each_thing_that_stops_it() {
    let world = new_fleet();
    world.run(DOCTOR).exits(0).says("No issues found.");
    if crate::world::has_bubblewrap() {
        world.run(&format!("unset CODEX_API_KEY; {DOCTOR}")).says("codex login").omits("claude auth");
    }
    world.ok("oacp config set project.check true");
    world.run(DOCTOR).says("`true` passes on main");
    world.ok("oacp config set project.check 'echo No database; exit 1'");
    world.run(DOCTOR).says("fails on the base branch").says("No database");
    world.run(&format!("rm ../bin/codex; {DOCTOR}")).says("codex cannot be run: codex is not on PATH");
}

#[test]
fn the_doctor_names_misspelt_settings_and_leaves_a_users_own_keys_alone() {
    let world = new_fleet();
    world.ok(r"oacp config set project.reviewer codex && cd $OACP_HOME/projects/billing &&
        sed -i.old 's/reviewer: codex/reviewer: codx/' settings.yaml &&
        sed -i.old 's/^autonomy:/autonmy:/; s/local_work:/localwork:/' agents/claude/config.yaml &&
        printf 'team:\n  mood: fine\n' >> agents/codex/config.yaml");
    let doctor = world.run(DOCTOR).exits(1).says("codx").says("did you mean 'codex'");
    doctor.says("did you mean 'autonomy'").says("did you mean 'envelope.local_work'").omits("team");
}

#[test]
fn hints_name_the_command_that_cures() {
    let world = World::empty();
    world.run("oacp init loose --agents claude --repo . --unattended").exits(0).says("git init");
    world.run("oacp work --all --until-idle --exec true").exits(1).says("git init").omits("--repo");

    let world = World::empty();
    world.ok("git init -q && oacp init billing --repo .");
    world.run("oacp config set project.check true").exits(2).says("--project billing");
    world.run("oacp config set project.chek true --project billing").exits(1).says("did you mean 'project.check'");
    world.run("oacp plan feature.yaml").exits(2).says("'task plan'");
    world.run("oacp lesson ad").exits(2).says("'add'");

    world.run("seq 9000 > AGENTS.md && oacp setup codex --project billing").exits(0).says("project_doc_max_bytes");
    world.ok("git add -A && git commit -qm First && oacp config set autonomy.default_mode auto_review --agent codex &&
        oacp send --from claude --to codex --type task_request --profile minutes=5,files=1 --subject Typo --body 'Fix it.'");
    world.run("oacp take --agent codex").exits(0).says("trust the folder").omits("oacp setup");
}
