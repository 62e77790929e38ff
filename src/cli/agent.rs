use std::collections::BTreeSet;

use super::{Context, Outcome, one_of, ui::say};
use crate::{
    error::fail,
    text::{self, count},
    word::Word,
    workspace::{
        Runtime,
        card::Identity,
        registry::{self, Profile, Registered},
        scaffold,
    },
    yaml,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Add an agent to a project, or restore what it lacks
    Add(Add),
    /// Create a global profile
    #[command(after_help = "Example:\n  oacp agent init alice --runtime claude")]
    Init {
        /// The agent's name
        name: String,
        /// claude, codex, cursor, gemini or human
        #[arg(long)]
        runtime: String,
    },
    /// Give every agent of every project a global profile that lists its projects
    #[command(after_help = "Example:\n  oacp agent sync")]
    Sync,
    /// Print an agent's profile as YAML
    #[command(after_help = "Example:\n  oacp agent show alice --project billing")]
    Show {
        /// The agent's name
        name: String,
        /// Lay this project's agent card over the global profile
        #[arg(long)]
        project: Option<String>,
    },
    /// List the agents that have a global profile
    #[command(after_help = "Example:\n  oacp agent list --project billing")]
    List {
        /// Also list this project's agents
        #[arg(long)]
        project: Option<String>,
    },
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true, after_help = "Example:\n  oacp agent add billing alice --runtime claude")]
pub struct Add {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    project: Option<String>,
    /// The agent's name
    name: String,
    /// Also write a status file and an agent card for this runtime
    #[arg(long, value_parser = one_of(Runtime::PROGRAMS))]
    runtime: Option<Runtime>,
}

impl Add {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let agent = cx.env.project(self.project.as_deref())?.agent(self.name.parse()?);
        let plan = scaffold::add_agent(&agent, self.runtime, cx.now)?;
        let done = if plan.actions.is_empty() { "is already in" } else { "added to" };
        say!(cx, "Agent '{}' {done} project '{}': {}", agent.name, agent.project.name, agent.root.display());
        for action in plan.actions.iter().filter(|action| !action.path.ends_with(".gitkeep")) {
            say!(cx, "  + {}", action.path.strip_prefix(&agent.project.root).unwrap_or(&action.path).display());
        }
        Ok(0)
    }
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let home = cx.env.home()?;
        match self {
            Self::Add(add) => return add.run(cx),
            Self::Init { name, runtime } => {
                let known = Runtime::parse(&runtime).filter(|runtime| *runtime != Runtime::Unknown);
                let runtime = known.ok_or_else(|| {
                    fail!("{runtime:?} is not a runtime").hint("use claude, codex, cursor, gemini or human")
                })?;
                let name = name.parse()?;
                let created =
                    registry::register(&home, &name, &Identity::of_runtime(runtime), &[])? == Registered::Created;
                say!(
                    cx,
                    "{} global profile: {}",
                    if created { "Created" } else { "Kept the existing" },
                    home.profile_file(&name).display()
                );
            }
            Self::Sync => return sync(cx),
            Self::Show { name, project } => {
                let project = project.map(|name| cx.env.project(Some(&name))).transpose()?;
                cx.ui.raw(&yaml::to_string(&registry::merged(&home, &name.parse()?, project.as_ref())?));
            }
            Self::List { project } => return list(cx, project.as_deref()),
        }
        Ok(0)
    }
}

/// One broken profile changes the exit status without stopping the others.
fn sync(cx: &mut Context) -> Outcome {
    let home = cx.env.home()?;
    let memberships = registry::memberships(&home)?;
    let results: Vec<_> = memberships
        .iter()
        .filter_map(|(name, folders)| registry::sync(&home, name, folders).map_err(|error| cx.ui.error(error)).ok())
        .collect();
    let tally = Registered::ALL
        .iter()
        .map(|kind| format!("{kind} {}", results.iter().filter(|result| *result == kind).count()));
    say!(cx, "Agent registry synchronized: {}; {}.", count(results.len(), "agent"), text::list(tally));
    Ok((results.len() < memberships.len()).into())
}

fn list(cx: &mut Context, project: Option<&str>) -> Outcome {
    let home = cx.env.home()?;
    let global = home.registered()?;
    let members = project.map(|name| cx.env.project(Some(name))?.agents()).transpose()?.unwrap_or_default();
    let names: BTreeSet<_> = global.iter().chain(members.iter().map(|agent| &agent.name)).collect();
    if names.is_empty() {
        say!(cx, "No agents found.");
    }
    for name in names {
        let member = members.iter().find(|agent| agent.name == *name);
        let profile = Profile::read(&home, name).map_err(|error| cx.ui.warn(error)).ok().flatten().unwrap_or_default();
        let runtime = profile
            .runtime
            .clone()
            .or_else(|| Identity::guess(member?).runtime)
            .unwrap_or_else(|| Runtime::Unknown.to_string());
        let projects = if profile.projects().is_empty() { "-".into() } else { profile.projects().join(",") };
        let scopes = [global.contains(name).then_some("global"), member.map(|_| "project")];
        say!(cx, "  {name}  runtime={runtime}  memberships={projects}  ({})", text::list(scopes.into_iter().flatten()));
    }
    Ok(0)
}
