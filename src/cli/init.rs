use std::path::PathBuf;

use serde_json::json;

use super::{Context, Outcome, ui::say};
use crate::{
    error::{ErrorKind, Result, fail},
    name::AgentName,
    workspace::scaffold::{Init, Link},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp init billing --agents claude,codex --repo .")]
pub struct Args {
    /// The new project's name
    project: String,
    /// The agents to create, separated by commas; "" for none
    #[arg(long, default_value = "claude,codex,cursor", value_name = "NAMES")]
    agents: String,
    /// The repository that the agents work in
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Link artifacts/DST to SRC in the repository; repeatable
    #[arg(long, value_name = "SRC:DST", value_parser = link)]
    link: Vec<Link>,
    /// Refuse a project that exists, as is done anyway
    #[arg(long)]
    fail_if_exists: bool,
    /// Print the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn link(text: &str) -> Result<Link> {
    let parts = text.split_once(':').filter(|(source, name)| !source.is_empty() && !name.is_empty());
    parts
        .map(|(source, name)| Link { source: source.into(), name: name.into() })
        .ok_or_else(|| fail!("a link has the form SRC:DST"))
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let outcome = self.create(cx);
        if let Some(error) = outcome.as_ref().err().filter(|_| self.json) {
            let code = if error.kind == ErrorKind::Refused { "already_exists" } else { "initialization_failed" };
            cx.ui.json_line(&json!({ "version": 1, "error": code, "message": error.message }));
        }
        Ok(outcome?)
    }

    fn create(&self, cx: &mut Context) -> Result<u8> {
        let project = cx.env.home()?.project(self.project.parse()?);
        let mut agents: Vec<AgentName> = self
            .agents
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::parse)
            .collect::<Result<_>>()?;
        agents.sort();
        agents.dedup();
        let repo = self.repo.as_ref().map(|repo| cx.env.path(repo)).map(|repo| repo.canonicalize().unwrap_or(repo));
        if let Some(repo) = repo.as_ref().filter(|repo| repo.to_str().is_none()) {
            return Err(fail!("the repository's path is not UTF-8").in_file(repo));
        }
        let init = Init::plan(project, agents, repo.as_deref(), &self.link, cx.now)?;
        if self.dry_run {
            return Ok(self.preview(cx, &init));
        }
        init.apply()?;
        init.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        let report = json!({
            "project_root": init.project.root, "workspace_path": init.project.manifest(), "repo_dir": repo,
            "created_links": init.links, "warnings": init.warnings, "version": 1,
        });
        cx.ui.report(self.json, &report, |_| {
            vec![format!("Initialized project workspace: {}", init.project.root.display())]
        });
        Ok(0)
    }

    fn preview(&self, cx: &mut Context, init: &Init) -> u8 {
        let (root, taken) = (&init.project.root, init.is_taken());
        let files = init.plan.actions.iter().map(|action| (action.path.clone(), action.operation()));
        let profiles =
            init.agents.iter().map(|agent| (agent.home().profile_file(&agent.name), "ensure_project_membership"));
        let actions: Vec<_> = files.chain(profiles).filter(|_| !taken).collect();
        if self.json {
            let actions: Vec<_> =
                actions.iter().map(|(path, operation)| json!({ "path": path, "operation": operation })).collect();
            cx.ui.json(&json!({ "version": 1, "project_root": root, "can_apply": !taken, "reason": taken.then_some("project_exists"), "actions": actions }));
        } else {
            say!(
                cx,
                "Plan: {}{}",
                root.display(),
                if taken { " already exists, so nothing would be done" } else { "" }
            );
            actions.iter().for_each(|(path, operation)| say!(cx, "  {operation}: {}", path.display()));
        }
        if taken { ErrorKind::Refused as u8 } else { 0 }
    }
}
