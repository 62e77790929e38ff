//! The environment is the variables and working folder that a command starts with. It settles
//! the home, the project and the agent where flags do not.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{Agent, Home, Project, Runtime, card, scaffold::Manifest, trees};
use crate::{
    error::{Result, fail},
    git::Worktree,
    name::{AgentName, ProjectName},
    store, text,
    word::Word,
};

/// Variables that a runtime sets for the commands that it runs. The first that is set decides.
const RUNTIME_MARKERS: [(&str, Runtime); 8] = [
    ("CODEX_CI", Runtime::Codex),
    ("CODEX_SHELL", Runtime::Codex),
    ("CODEX_THREAD_ID", Runtime::Codex),
    ("CLAUDECODE", Runtime::Claude),
    ("CLAUDE_CODE", Runtime::Claude),
    ("GEMINI_CLI", Runtime::Gemini),
    ("GEMINI_AGENT", Runtime::Gemini),
    ("CURSOR_AGENT", Runtime::Cursor),
];

#[derive(Debug, Clone, Default)]
pub struct Env {
    vars: HashMap<String, String>,
    pub cwd: PathBuf,
    /// The value of `--oacp-dir`.
    pub home_flag: Option<String>,
}

impl Env {
    pub fn capture(home_flag: Option<String>) -> Self {
        let vars =
            std::env::vars_os().filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
        Self { vars: vars.collect(), cwd: std::env::current_dir().unwrap_or_default(), home_flag }
    }

    /// In a folder, with no variable set.
    pub fn bare(cwd: PathBuf) -> Self {
        Self { cwd, ..Self::default() }
    }

    /// A variable's value. A blank one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// An absolute path for what the user typed, with a leading `~` expanded.
    pub fn path(&self, typed: impl AsRef<Path>) -> PathBuf {
        let typed = typed.as_ref();
        let expanded =
            typed.strip_prefix("~").ok().zip(self.var("HOME")).map(|(rest, home)| Path::new(home).join(rest));
        self.cwd.join(expanded.as_deref().unwrap_or(typed)).components().collect()
    }

    /// The program that `name` runs, if it is on `PATH`.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        let runnable = |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        std::env::split_paths(self.var("PATH")?).map(|folder| folder.join(name)).find(runnable)
    }

    /// From `--oacp-dir`, else `OACP_HOME`, else the marker, else `~/oacp`.
    pub fn home(&self) -> Result<Home> {
        let root = match self.home_flag.as_deref().filter(|flag| !flag.is_empty()).or(self.var("OACP_HOME")) {
            Some(named) => self.path(named),
            None => match (self.marked_project(), self.var("HOME")) {
                (Some(project), _) => project.home.root,
                (None, Some(_)) => self.path("~/oacp"),
                (None, None) => {
                    return Err(fail!("neither OACP_HOME nor HOME is set")
                        .hint("set OACP_HOME, or pass --oacp-dir")
                        .usage());
                }
            },
        };
        root.to_str().ok_or_else(|| fail!("the home's path is not UTF-8").in_file(&root))?;
        Ok(Home { root })
    }

    /// Where this user's Chief credentials are kept, which is outside any home.
    pub fn credentials_dir(&self) -> Result<PathBuf> {
        let named = self.var("XDG_STATE_HOME").filter(|folder| folder.starts_with('/')).map(PathBuf::from);
        let state = named.or_else(|| self.var("HOME").map(|_| self.path("~/.local/state")));
        Ok(state
            .ok_or_else(|| fail!("neither XDG_STATE_HOME nor HOME is set").hint("set one of them"))?
            .join("oacp/chief"))
    }

    /// Where the runtime's session began, which Claude Code tells its hooks.
    pub fn session_folder(&self) -> Option<PathBuf> {
        self.var("CLAUDE_PROJECT_DIR").map(|folder| self.path(folder))
    }

    /// Where a marker may be: up from here, in the main tree of a linked git worktree, or where the session began.
    fn marker_folders(&self) -> impl Iterator<Item = PathBuf> {
        let main_tree = std::iter::once_with(|| Worktree::around(&self.cwd)?.main_root().map(Path::to_owned));
        self.cwd.ancestors().map(Path::to_owned).chain(main_tree.flatten()).chain(self.session_folder())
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
        let name: Option<ProjectName> = match named.or(self.var("OACP_PROJECT")) {
            Some(name) => Some(name.parse()?),
            None => self.marked_project().map(|project| project.name).or_else(|| self.copied_marker()),
        };
        name.map(|name| Ok(self.home()?.project(name))).transpose()
    }

    /// Like [`Env::find_project`], for a command that needs the project to exist.
    pub fn project(&self, named: Option<&str>) -> Result<Project> {
        let none = || {
            fail!("no project was named")
                .hint("name one, set OACP_PROJECT, or run in a repository that has a .oacp marker")
                .usage()
        };
        self.find_project(named)?.ok_or_else(none)?.existing()
    }

    /// The project that was named, or else every project.
    pub fn named_or_all(&self, named: Option<&str>) -> Result<Vec<Project>> {
        if named.is_some() { self.project(named).map(|project| vec![project]) } else { self.home()?.projects() }
    }

    pub fn runtime(&self) -> Option<Runtime> {
        let named = self.var("OACP_RUNTIME").and_then(|name| Runtime::parse(&name.to_lowercase()));
        named.or_else(|| RUNTIME_MARKERS.iter().find(|(name, _)| self.var(name).is_some()).map(|(_, runtime)| *runtime))
    }

    /// The person who decides: the one named, else the login name.
    pub fn actor(&self, named: Option<&str>) -> Result<String> {
        let actor = named
            .or(self.var("USER"))
            .or(self.var("LOGNAME"))
            .map_or_else(|| format!("uid-{}", rustix::process::getuid().as_raw()), |name| name.trim().into());
        if actor.is_empty() || actor.contains(char::is_whitespace) {
            Err(fail!("the actor must be one word, such as a login name").usage())
        } else {
            Ok(actor)
        }
    }

    pub fn named_agent(&self) -> Option<&str> {
        self.var("OACP_AGENT").or(self.var("AGENT_NAME"))
    }

    /// The agent that was named, else `OACP_AGENT`, else `AGENT_NAME`, else the one agent of the
    /// project whose card names the runtime that we are running under.
    pub fn agent_name(&self, named: Option<&str>, project: Option<&Project>) -> Result<AgentName> {
        if let Some(name) = named.or(self.named_agent()) {
            return name.trim().parse();
        }
        let matches = self
            .runtime()
            .zip(project)
            .map(|(runtime, project)| card::agents_on(project, runtime))
            .transpose()?
            .unwrap_or_default();
        match trees::narrow(matches, self).as_slice() {
            [only] => Ok(only.name.clone()),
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
