//! Connects a repository to a project for one runtime. It adds to the user's files, overwrites
//! none of their text, and a second run plans nothing.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{GUIDE, hooks::Settings};
use crate::{
    envelope::adapter::{self, HOOK_EVENT, HOOK_MATCHER, HOOK_PROGRAM},
    error::{Result, fail},
    git::Worktree,
    message::Kind,
    store::{self, Change, Plan},
    text::shell_word,
    time::Time,
    word::Word,
    workspace::{
        Agent, Env, Project, Runtime,
        card::{self, Identity},
        registry,
        scaffold::{self, Manifest},
        trees,
    },
    yaml,
};

const BEGIN: &str = "<!-- oacp:begin -->";
const END: &str = "<!-- oacp:end -->";
const PULL_HOOK: &str = ".claude/hooks/oacp-memory-pull.sh";
const PULL_SCRIPT: &str = "#!/bin/sh\n# Fetches shared memory when a session starts. It is silent until `oacp memory init` turns sync on.\ncommand -v oacp >/dev/null || exit 0\nexec oacp memory pull\n";

pub struct Setup {
    pub plan: Plan,
    /// Files that were left alone because they could not be understood.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub agent: Option<Agent>,
    pub(super) repo: PathBuf,
}

/// The agent named; else the one of this tree whose card names the runtime; else the runtime's namesake.
pub fn agent_for(project: &Project, runtime: Runtime, named: Option<&str>, env: &Env) -> Result<Agent> {
    let fits = |name: &&str| {
        name.parse().is_ok_and(|name| {
            Identity::guess(&project.agent(name))
                .runtime()
                .is_none_or(|known| known == runtime || known == Runtime::Unknown)
        })
    };
    match (named.or(env.named_agent().filter(fits)), &trees::narrow(card::agents_on(project, runtime)?, env)[..]) {
        (None, [only]) => Ok(only.clone()),
        (name, _) => Ok(project.agent(name.unwrap_or(runtime.as_str()).parse()?)),
    }
}

impl Setup {
    pub fn empty(repo: &Path, agent: Option<Agent>) -> Self {
        Self { plan: Plan::default(), problems: Vec::new(), warnings: Vec::new(), agent, repo: repo.to_owned() }
    }

    pub fn plan(runtime: Runtime, repo: &Path, agent: Option<Agent>, env: &Env, now: Time) -> Self {
        let mut setup = Self::empty(repo, agent.clone());
        if let Some(agent) = &agent {
            setup.link(&agent.project, now);
            setup.card(agent, runtime, now);
            trees::plan_add(&mut setup.plan, agent, repo);
        }
        match runtime {
            Runtime::Claude => setup.claude(env),
            Runtime::Codex => setup.codex(),
            Runtime::Cursor => {
                let rule = format!(
                    "---\ndescription: How to exchange messages and tasks with other agents\nalwaysApply: true\n---\n\n{GUIDE}"
                );
                setup.guide(".cursor/rules/oacp.todo.mdc", rule);
            }
            _ => setup.guide(".agent/rules/oacp.md", GUIDE.into()),
        }
        setup
    }

    pub fn apply(&self) -> Result<()> {
        self.plan.apply()?;
        self.agent.iter().try_for_each(|agent| registry::register_member(agent).map(drop))
    }

    /// A file with CRLF line ends keeps them.
    pub(super) fn edit(&mut self, path: PathBuf, edit: impl FnOnce(&str) -> Result<String>) {
        let edit = |old: &str| {
            let plain = old.replace("\r\n", "\n");
            if plain != old && plain.replace('\n', "\r\n") == old {
                Ok(edit(&plain)?.replace('\n', "\r\n"))
            } else {
                edit(old)
            }
        };
        self.problems.extend(self.plan.edit(path, edit).err().map(|error| format!("{error}; it was left as it is")));
    }

    /// A file that is already there is the user's, or is from oacp-cli.
    fn guide(&mut self, file: &str, content: String) {
        let path = self.repo.join(file);
        if store::read(&path)
            .ok()
            .flatten()
            .is_some_and(|old| !String::from_utf8_lossy(&old.bytes).contains("oacp take"))
        {
            self.warnings.push(format!("{file} was kept, and does not teach `oacp take`; add the text of `oacp guide`, or remove it and run this again"));
        }
        self.plan.ensure_file(path, content);
    }

    /// The marker leads from the repository to the project, and `repo_path` leads back.
    fn link(&mut self, project: &Project, now: Time) {
        let (marker, repo) = (self.repo.join(".oacp"), self.repo.clone());
        if marker.exists() && !marker.is_symlink() {
            let names_it = Env::bare(repo.clone()).copied_marker().is_some_and(|name| name == project.name);
            self.problems
                .extend((!names_it).then(|| format!("{} is not a link, so it was left as it is", marker.display())));
        } else if store::resolve(&marker) != store::resolve(&project.manifest()) {
            self.plan.change(marker, Change::Symlink(project.manifest()));
        }
        if let Some(tree) = Worktree::around(&repo) {
            self.edit(tree.common_dir.join("info/exclude"), |old| {
                Ok(if old.lines().any(|line| line.trim() == ".oacp") {
                    old.into()
                } else {
                    appended(old, "", ".oacp\n")
                })
            });
        }
        if !project.manifest().exists() {
            return scaffold::plan_project(&mut self.plan, project, Some(&repo), now);
        }
        if let Some(gone) = Manifest::repo_of(project).ok().flatten().filter(|known| !known.exists()) {
            self.warnings.push(format!(
                "the project's repository, {}, does not exist; if it has moved, change repo_path in {}",
                gone.display(),
                project.manifest().display()
            ));
        }
        self.edit(project.manifest(), |old| match serde_json::from_str(old) {
            Ok(Value::Object(mut manifest))
                if manifest.get("repo_path").is_none_or(|path| path.is_null() || path == "") =>
            {
                manifest.insert("repo_path".into(), repo.to_string_lossy().into());
                Ok(String::from_utf8_lossy(&store::json(&manifest)).into_owned())
            }
            Ok(Value::Object(_)) => Ok(old.into()),
            _ => Err(fail!("it is not a JSON object")),
        });
    }

    fn card(&mut self, agent: &Agent, runtime: Runtime, now: Time) {
        // Codex writes its own status file when a session starts.
        scaffold::plan_agent(&mut self.plan, agent, Some(runtime).filter(|runtime| *runtime != Runtime::Codex), now);
        if !agent.card_file().exists() {
            return if runtime == Runtime::Codex {
                self.plan.ensure_file(agent.card_file(), card::template(&agent.name, runtime))
            };
        }
        self.edit(agent.card_file(), |old| {
            let card = yaml::parse(old.as_bytes())?.to_value();
            let mut text = if card["runtime"].as_str().is_none_or(|named| ["", "unknown"].contains(&named)) {
                yaml::set(old, &["runtime"], json!(runtime))?
            } else {
                old.into()
            };
            if let Some(types) = card["protocol"]["supported_message_types"].as_array() {
                let missing: Vec<_> = Kind::ALL.iter().map(yaml::value).filter(|kind| !types.contains(kind)).collect();
                if !missing.is_empty() {
                    text = yaml::set(
                        &text,
                        &["protocol", "supported_message_types"],
                        [types.clone(), missing].concat().into(),
                    )?;
                }
            }
            Ok(text)
        });
    }

    /// Keeps one marked block of ours in a file of the user's.
    fn block(&mut self, file: &str, content: &str) {
        self.edit(self.repo.join(file), |old| {
            let block = format!("{BEGIN}\n{content}{END}");
            let block = if old.contains("\r\n") { block.replace('\n', "\r\n") } else { block };
            match old.split_once(BEGIN).map(|(before, rest)| (before, rest.split_once(END))) {
                None => Ok(appended(old, "\n", &format!("{block}\n"))),
                Some((before, Some((_, after)))) => Ok(format!("{before}{block}{after}")),
                Some((_, None)) => Err(fail!("it has {BEGIN} but no {END}")),
            }
        });
    }

    fn claude(&mut self, env: &Env) {
        let name = self.agent.as_ref().map_or("oacp", |agent| &agent.project.name).to_owned();
        let front = |name: &str, description: &str| {
            format!("---\n{}---\n\n", yaml::to_string(&json!({ "name": name, "description": description })))
        };
        let role = front(&name, "Works through this project's OACP inbox.")
            + "Use the oacp skill. Take each waiting message, do what it asks within its scope, and close it.\n";
        self.plan.ensure_file(self.repo.join(format!(".claude/agents/{name}.md")), role);
        self.guide(
            ".claude/skills/oacp/SKILL.md",
            front(
                "oacp",
                "Exchange messages and tasks with other agents. Use it to check the inbox, or to ask another agent.",
            ) + GUIDE,
        );
        self.plan.ensure(self.repo.join(PULL_HOOK), Change::Script(PULL_SCRIPT));
        // Where one file links to the other, Codex reads this block too, and it has no skill to turn to.
        if store::resolve(&self.repo.join("CLAUDE.md")) == store::resolve(&self.repo.join("AGENTS.md")) {
            self.block("CLAUDE.md", &format!("#{GUIDE}"));
        } else {
            self.block("CLAUDE.md", "## Other agents\n\nOther agents send you messages and tasks through `oacp`. Run `oacp inbox` when a session starts, and use the\noacp skill to handle them.\n");
        }
        let command = if env.which(HOOK_PROGRAM).is_some() { HOOK_PROGRAM } else { "oacp envelope hook" };
        self.edit(adapter::claude_settings(&self.repo), |old| {
            Settings::edit(old, |settings| {
                let runs =
                    |command: &str| adapter::hook_program(command).is_some_and(|program| env.which(&program).is_some());
                settings.register(
                    HOOK_EVENT,
                    HOOK_MATCHER,
                    json!({ "type": "command", "command": command, "timeout": 15 }),
                    |old| adapter::hook_program(old).is_some(),
                    runs,
                )?;
                // Older set-ups pushed at the end of every session. Wrap-up does that now.
                settings.unregister("SessionEnd", |old| old == ".claude/hooks/oacp-memory-push.sh");
                settings.register(
                    "SessionStart",
                    "startup",
                    json!({ "type": "command", "command": PULL_HOOK, "timeout": 30 }),
                    |old| old.contains(PULL_HOOK),
                    |_| true,
                )
            })
        });
    }

    fn codex(&mut self) {
        const START: &str = "oacp session-init --hook";
        self.block("AGENTS.md", &format!("#{GUIDE}"));
        let place = self.agent.as_ref().map(|agent| {
            format!(
                " --project {} --hub-dir {}",
                shell_word(&agent.project.name),
                shell_word(&agent.home().root.to_string_lossy())
            )
        });
        let command = format!("{START} --pull-memory{}", place.unwrap_or_default());
        let handler = json!({ "type": "command", "command": command, "timeout": 60, "additionalContextLimit": super::session::CONTEXT_LIMIT });
        self.edit(self.repo.join(".codex/hooks.json"), |old| {
            Settings::edit(old, |settings| {
                settings.register(
                    "SessionStart",
                    "^startup$",
                    handler,
                    |old| old.starts_with(START),
                    |old| old == command,
                )
            })
        });
    }
}

/// `old`, ended properly, then `gap` unless it is empty, then `more`.
fn appended(old: &str, gap: &str, more: &str) -> String {
    if old.is_empty() {
        more.into()
    } else {
        format!("{old}{}{gap}{more}", if old.ends_with('\n') { "" } else { "\n" })
    }
}
