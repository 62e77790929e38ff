//! Which home, project and agent a command is about: what its flags name, or else what its environment does.

use std::path::{Path, PathBuf};

use log::debug;

use super::{Agent, Home, Project, card, runtime_name::RuntimeName, scaffold::Manifest, trees};
use crate::base::{
    env::Env,
    error::{Result, fail},
    git::Worktree,
    name::{AgentName, ProjectName},
    store, text,
};

impl Env {
    fn require_own(&self, what: &str, named: Option<&str>, own: Option<&str>) -> Result<()> {
        match named {
            Some(named) if self.is_brokered && Some(named.trim()) != own => {
                Err(fail!("a run cannot act for another {what} than its own").hint("leave that name out").refused())
            }
            _ => Ok(()),
        }
    }

    /// From `--oacp-dir`, else `OACP_HOME`, else the marker, else `~/oacp`.
    pub fn home(&self) -> Result<Home> {
        let flag = self.home_flag.as_deref().filter(|flag| !flag.is_empty());
        self.require_own("home", flag, self.var("OACP_HOME"))?;
        let (root, source) = match flag.or(self.var("OACP_HOME")) {
            Some(named) => (self.path(named), if flag.is_some() { "--oacp-dir" } else { "OACP_HOME" }),
            None => match (self.marked_project(), self.var("HOME")) {
                (Some(project), _) => (project.home.root, "the marker"),
                (None, Some(_)) => (self.path("~/oacp"), "the default"),
                (None, None) => {
                    return Err(fail!("neither OACP_HOME nor HOME is set")
                        .hint("set OACP_HOME, or pass --oacp-dir")
                        .usage());
                }
            },
        };
        root.to_str()
            .filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
            .ok_or_else(|| fail!("the home's path is not UTF-8").in_file(&root))?;
        debug!("the home is {}, from {source}", root.display());
        Ok(Home { root })
    }

    /// Why mail may be waiting somewhere else: the repository's marker leads to another home than `OACP_HOME` does.
    pub fn other_home(&self) -> Option<String> {
        let (named, marked) = (
            self.path(self.var("OACP_HOME").filter(|_| self.home_flag.is_none() && !self.is_brokered)?),
            self.marked_project()?.home.root,
        );
        (store::resolve(&named) != store::resolve(&marked)).then(|| {
            format!(
                "OACP_HOME is {}, but this repository's marker leads to {}; unset it to look there",
                named.display(),
                marked.display()
            )
        })
    }

    /// Where a marker may be: up from here, in the main tree of a linked git worktree, or where the session began.
    fn marker_folders(&self) -> impl Iterator<Item = PathBuf> {
        let main_tree = std::iter::once_with(|| Worktree::around(&self.cwd)?.main_root().map(Path::to_owned));
        self.cwd.ancestors().map(Path::to_owned).chain(main_tree.flatten()).chain(self.session.folder.clone())
    }

    pub fn marker_folder(&self) -> Option<PathBuf> {
        self.marker_folders().find(|folder| folder.join(".oacp").exists())
    }

    /// The project that the nearest `.oacp` link, or a project's own `workspace.json`, leads to.
    pub fn marked_project(&self) -> Option<Project> {
        self.marker_folders().flat_map(|folder| [".oacp", "workspace.json"].map(|name| folder.join(name))).find_map(
            |marker| {
                let target = marker.exists().then(|| marker.canonicalize().ok())??;
                Project::at(target.parent().filter(|_| target.ends_with("workspace.json"))?)
            },
        )
    }

    /// The project's name in a `.oacp` that is a copy of its `workspace.json`, not a link.
    pub fn copied_marker(&self) -> Option<ProjectName> {
        self.marker_folders().find_map(|folder| store::read_json::<Manifest>(&folder.join(".oacp")).ok()??.project_name)
    }

    /// The project that was named, else `OACP_PROJECT`, else the marker's. It may not exist.
    pub fn find_project(&self, named: Option<&str>) -> Result<Option<Project>> {
        self.require_own("project", named, self.var("OACP_PROJECT"))?;
        let name: Option<ProjectName> = match named.or(self.var("OACP_PROJECT")) {
            Some(name) => Some(name.parse()?),
            None => self.marked_project().map(|project| project.name).or_else(|| self.copied_marker()),
        };
        let source = match () {
            () if named.is_some() => "the command",
            () if self.var("OACP_PROJECT").is_some() => "OACP_PROJECT",
            () => "the marker",
        };
        match &name {
            Some(name) => debug!("the project is {name}, from {source}"),
            None => debug!("no project is named, and there is no marker at or above {}", self.cwd.display()),
        }
        name.map(|name| Ok(self.home()?.project(name))).transpose()
    }

    /// For a hint: the project whose repository holds the working folder.
    fn likely_project(&self) -> Option<Project> {
        let here = store::resolve(&self.cwd);
        let holds_it = |project: &Project| {
            Manifest::repo_of(project).ok().flatten().is_some_and(|repo| here.starts_with(store::resolve(&repo)))
        };
        self.home().ok()?.projects().ok()?.into_iter().find(holds_it)
    }

    /// Like [`Env::find_project`], for a command that needs a project's name.
    pub fn named_project(&self, named: Option<&str>) -> Result<Project> {
        let none = || {
            let name = self.likely_project().map_or("NAME".into(), |project| project.name.to_string());
            let hint = format!(
                "pass `--project {name}`, set OACP_PROJECT, or run this in a repository that has the project's .oacp marker, which `oacp setup RUNTIME --project {name}` makes"
            );
            fail!("no project was named").hint(hint).usage()
        };
        self.find_project(named)?.ok_or_else(none)
    }

    pub fn project(&self, named: Option<&str>) -> Result<Project> {
        self.named_project(named)?.existing()
    }

    /// The project that was named, or else every project.
    pub fn named_or_all(&self, named: Option<&str>) -> Result<Vec<Project>> {
        if named.is_some() { self.project(named).map(|project| vec![project]) } else { self.home()?.projects() }
    }

    /// The agent that was named, else `OACP_AGENT`, else `AGENT_NAME`, else the one agent of the
    /// project whose card names the runtime that we are running under.
    pub fn agent_name(&self, named: Option<&str>, project: Option<&Project>) -> Result<AgentName> {
        self.require_own("agent", named, self.named_agent())?;
        if let Some(name) = named.or(self.named_agent()) {
            let variable = if self.var("OACP_AGENT").is_some() { "OACP_AGENT" } else { "AGENT_NAME" };
            debug!("the agent is {name}, from {}", if named.is_some() { "the command" } else { variable });
            return name.trim().parse();
        }
        let matches = self
            .session
            .runtime
            .zip(project)
            .map(|(runtime, project)| card::agents_on(project, &RuntimeName::of(runtime)))
            .transpose()?
            .unwrap_or_default();
        match trees::narrow(matches, self).as_slice() {
            [only] => {
                debug!("the agent is {}, whose card alone names this session's runtime", only.name);
                Ok(only.name.clone())
            }
            [] => Err(fail!("cannot tell which agent you are")),
            several => Err(fail!(
                "several agent cards name this runtime: {}",
                text::list(several.iter().map(|agent| &agent.name))
            )),
        }
        .map_err(|error| error.hint("pass --agent (for send, --from), set OACP_AGENT, or give your agent a card with `oacp setup RUNTIME`").usage())
    }

    /// The existing agent that the flags or the environment name.
    pub fn agent(&self, project: Option<&str>, agent: Option<&str>) -> Result<Agent> {
        let project = self.project(project)?;
        project.agent(self.agent_name(agent, Some(&project))?).existing()
    }
}
