//! Creates a project.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::{
    Operation, flags,
    operation::Context,
    setup::{
        preset,
        repository::Setup,
        suggestion::{self, Suggestion},
    },
};
use crate::{
    base::{
        error::{Result, fail},
        git::Worktree,
        yaml,
    },
    guard::access::Access,
    protocol::{
        config::project::ProjectSettings,
        workspace::{
            Agent, Project,
            scaffold::{self, Link},
        },
    },
    runtime::Edits,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp init billing --agents claude,codex --repo .")]
pub struct Init {
    /// The new project's name
    pub project: String,
    /// The agents to create, separated by commas; "" for none
    #[arg(long, default_value = "claude,codex,cursor", value_name = "NAMES")]
    pub agents: String,
    /// The repository that the agents work in
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// Link artifacts/DST to SRC in the repository; repeatable
    #[arg(long, value_name = "SRC:DST", value_parser = link)]
    pub link: Vec<Link>,
    /// Make each agent fit to work alone, as `config preset unattended` does; with --repo, commands there then find the project
    #[arg(long)]
    pub unattended: bool,
    /// Refuse a project that exists, as is done anyway
    #[arg(long)]
    pub fail_if_exists: bool,
    /// Print the plan and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn link(text: &str) -> Result<Link> {
    let parts = text.split_once(':').filter(|(source, name)| !source.is_empty() && !name.is_empty());
    parts
        .map(|(source, name)| Link { source: source.into(), name: name.into() })
        .ok_or_else(|| fail!("a link has the form SRC:DST"))
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Initialized {
    Planned {
        version: u32,
        project_root: PathBuf,
        can_apply: bool,
        reason: Option<&'static str>,
        actions: Vec<Planned>,
    },
    Created {
        project_root: PathBuf,
        workspace_path: PathBuf,
        repo_dir: Option<PathBuf>,
        created_links: Value,
        warnings: Vec<String>,
        version: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        unattended: Option<preset::Applied>,
        #[serde(skip_serializing_if = "Option::is_none")]
        suggestions: Option<Vec<Suggestion>>,
    },
}

#[derive(Serialize)]
pub struct Planned {
    pub path: PathBuf,
    pub operation: &'static str,
}

fn preview(init: scaffold::Init) -> Initialized {
    let can_apply = !init.is_taken();
    let files =
        init.plan.actions.iter().map(|action| Planned { path: action.path.clone(), operation: action.operation() });
    let profile = |agent: &Agent| Planned {
        path: agent.home().profile_file(&agent.name),
        operation: "ensure_project_membership",
    };
    let actions = files.chain(init.agents.iter().map(profile)).filter(|_| can_apply).collect();
    let reason = (!can_apply).then_some("project_exists");
    Initialized::Planned { version: 1, project_root: init.project.root, can_apply, reason, actions }
}

/// A fleet has no `setup` to leave the marker. Returns what a person should know.
fn mark(repo: &Path, project: &Project, cx: &Context) -> Result<Vec<String>> {
    if repo.join(".oacp").exists() {
        return Ok(vec![format!("{} has a .oacp marker already, so name this project with --project", repo.display())]);
    }
    let mut setup = Setup { edits: Edits::of(repo, cx.env)?, agent: None };
    setup.link(project, cx.now);
    setup.apply().map(|()| setup.edits.problems)
}

impl Operation for Init {
    const ACCESS: Access = Access::CHANGE;
    type Report = Initialized;

    fn access(&self) -> Access {
        Self::ACCESS.unless(self.dry_run)
    }

    fn run(self, cx: &mut Context) -> Result<Initialized> {
        let project = cx.env.home()?.project(self.project.parse()?);
        let mut agents = flags::names(&self.agents)?;
        agents.sort();
        agents.dedup();
        let repo = self.repo.as_ref().map(|repo| cx.env.path(repo)).map(|repo| repo.canonicalize().unwrap_or(repo));
        if let Some(repo) = repo.as_ref().filter(|repo| repo.to_str().is_none()) {
            return Err(fail!("the repository's path is not UTF-8").in_file(repo));
        }
        let mut init = scaffold::Init::plan(project, agents, repo.as_deref(), &self.link, cx.now)?;
        if self.dry_run {
            return Ok(preview(init));
        }
        init.apply()?;
        let mut suggestions = None;
        if let Some(repo) = repo.as_ref().filter(|repo| self.unattended && repo.is_dir()) {
            if Worktree::root_around(repo).is_none() {
                init.warnings.push(format!(
                    "{} is not in a git repository, which the worker needs; run `git init` there, and make a first commit",
                    repo.display()
                ));
            }
            match suggestion::for_folder(repo, &ProjectSettings::of(&init.project)?) {
                Ok(found) => suggestions = Some(found),
                Err(error) => init.warnings.push(format!("no check is suggested: {error}")),
            }
            init.warnings.extend(mark(repo, &init.project, cx).unwrap_or_else(|error| vec![error.message]));
        }
        cx.warnings.clone_from(&init.warnings);
        Ok(Initialized::Created {
            unattended: self.unattended.then(|| preset::unattended(&init.agents, cx.now)).transpose()?,
            workspace_path: init.project.manifest(),
            project_root: init.project.root,
            repo_dir: repo,
            created_links: yaml::value(&init.links),
            warnings: init.warnings,
            version: 1,
            suggestions,
        })
    }
}
