//! A world with a repository and agents that may work alone.

use serde_json::Value;

use crate::world::{Ran, World};

/// Defines `soon CONDITION`, which waits for it, and `gone PID`.
pub const WAITS: &str = r#"soon() { for _ in $(seq 1200); do eval "$1" 2>/dev/null && return; sleep 0.05; done; echo "never: $1" >&2; return 1; }
gone() { ! ps -o state= -p "$1" | grep -qv Z; }
"#;

/// For the start of a stand-in command. It sets `$key` to the key of the run's task.
pub const KEY: &str = r#"key=$(oacp task show $OACP_TASK --json | sed -n 's/.*"key": *"\([^"]*\)".*/\1/p')
"#;

pub struct Fleet(World);

impl std::ops::Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Fleet {
    /// With the agents lead, al, bo and rev, the pool `both` of al and bo, and these of the project's settings. Its runs may
    /// keep notes in `$ROOT`.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let fleet = Self::in_world(World::empty(), settings);
        fleet.ok("oacp config set project.allow.write $ROOT && oacp config set project.allow.env ROOT");
        fleet
    }

    /// For runs that play another's part, such as a person's in the checkout.
    pub fn unconfined(settings: &[(&str, &str)]) -> Self {
        Self::in_world(World::empty().with("OACP_SANDBOX", "off"), settings)
    }

    /// Its sandbox allows nothing more than it does by default.
    pub fn in_world(world: World, settings: &[(&str, &str)]) -> Self {
        let world = world.with("OACP_PROJECT", "demo");
        world.ok("git init -qb main && echo base > base.txt && git add . && git commit -qm First &&
            oacp init demo --agents lead,al,bo,rev --repo . --unattended && oacp config set project.pools.both al,bo");
        settings.iter().for_each(|(key, value)| drop(world.ok(&format!("oacp config set project.{key} '{value}'"))));
        Self(world)
    }

    /// From lead. `words` are the subject and the flags.
    #[track_caller]
    pub fn add(&self, words: &str) -> String {
        self.json(&format!("oacp task add {words} --from lead --json"))["id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.json(&format!("oacp task show {id} --json"))
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> String {
        self.show(id)["state"].as_str().unwrap().into()
    }

    /// Adds a plan of these tasks, each in braces. Their keys then serve as ids.
    #[track_caller]
    pub fn plan(&self, tasks: &[impl AsRef<str>]) {
        let lines: String = tasks.iter().map(|task| format!("- {}\n", task.as_ref())).collect();
        self.write(self.repo("../plan.yaml"), format!("tasks:\n{lines}"));
        self.ok("oacp task plan ../plan.yaml --from lead");
    }

    /// Changes files in the checkout, and commits them.
    #[track_caller]
    pub fn commit(&self, work: &str) {
        self.ok(&format!("{work} && git add -A && git commit -qm 'By the owner'"));
    }

    /// Al does a task by hand, on a branch from main, and the checkout goes back to main.
    #[track_caller]
    pub fn by_hand(&self, id: &str, work: &str) {
        self.ok(&format!("git switch -qC {id} main && oacp take {id} --agent al && {work} && git add . && git commit -qm Work && oacp done {id} --agent al && git switch -q main"));
    }

    /// Runs al and bo on a stand-in command until they are idle.
    #[track_caller]
    pub fn work(&self, command: &str) -> Ran {
        self.write(self.repo("../run.sh"), command);
        self.run("oacp work --agent al,bo --until-idle --exec '. $ROOT/run.sh'").exits(0)
    }
}
