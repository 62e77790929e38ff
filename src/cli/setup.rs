use std::path::PathBuf;

use super::{Context, Outcome, one_of, ui::say};
use crate::{
    error::fail,
    git::Worktree,
    setup::runtime::{Setup, agent_for},
    store,
    workspace::{Project, Runtime},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp setup claude --project billing")]
pub struct Args {
    /// The runtime to connect
    #[arg(value_parser = one_of(Runtime::PROGRAMS))]
    runtime: Runtime,
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// The agent that the runtime acts as [default: the one whose card names it, or its namesake]
    #[arg(long)]
    agent: Option<String>,
    /// The repository [default: the git repository around this folder]
    #[arg(long, value_name = "DIR")]
    repo_dir: Option<PathBuf>,
    /// Also register `oacp mcp` as an MCP server
    #[arg(long)]
    mcp: bool,
    /// Also register the hooks that announce new mail, for Claude Code and Codex
    #[arg(long)]
    announce: bool,
    /// Take out what --mcp or --announce adds (both, if neither is given), and change nothing else
    #[arg(long)]
    remove: bool,
    /// Print the plan and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let around = || cx.env.cwd.ancestors().find(|folder| Worktree::at(folder).is_some()).map(PathBuf::from);
        let repo =
            self.repo_dir.map(|dir| store::resolve(&cx.env.path(dir))).or_else(around).filter(|repo| repo.is_dir());
        cx.env.cwd = repo.ok_or_else(|| {
            fail!("no repository was found")
                .hint("run this in a git repository, or pass --repo-dir with a folder that exists")
        })?;
        let project = cx.env.find_project(self.project.as_deref())?.map(Project::existing).transpose()?;
        let agent =
            project.map(|project| agent_for(&project, self.runtime, self.agent.as_deref(), &cx.env)).transpose()?;
        let mut setup = match self.remove {
            true => Setup::empty(&cx.env.cwd, None),
            false => Setup::plan(self.runtime, &cx.env.cwd, agent, &cx.env, cx.now),
        };
        let removes_both = self.remove && !self.mcp && !self.announce;
        if self.mcp || removes_both {
            setup.mcp(self.runtime, !self.remove);
        }
        if (self.announce || removes_both) && !setup.announce(self.runtime, !self.remove) && !self.remove {
            cx.ui.warn(format!("oacp has no hooks for {}, so its mail is not announced", self.runtime));
        }
        if !self.dry_run {
            setup.apply()?;
        }
        for action in setup.plan.actions.iter().filter(|action| !action.path.ends_with(".gitkeep")) {
            say!(
                cx,
                "  {}: {}",
                action.operation(),
                action.path.strip_prefix(&cx.env.cwd).unwrap_or(&action.path).display()
            );
        }
        setup.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        setup.problems.iter().for_each(|problem| cx.ui.error(problem));
        match &setup.agent {
            _ if self.remove => {}
            None => cx.ui.warn("no project was named, so this repository is linked to none and nothing is enforced; run it again with --project"),
            Some(_) if self.dry_run || !setup.problems.is_empty() => {}
            Some(agent) => say!(cx, "OK: {} works here as '{}' in project '{}'", self.runtime, agent.name, agent.project.name),
        }
        if self.runtime == Runtime::Codex && !self.remove && !setup.plan.actions.is_empty() {
            say!(cx, "Approve the hooks in Codex with /hooks.");
        }
        Ok((!setup.problems.is_empty()).into())
    }
}
