//! The files and folders that a new project or agent starts with.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::{
    Agent, MEMORY_FILES, Project, SPEC_VERSION,
    card::{self, Identity},
    registry::{self, Profile},
    status::{RuntimeFacts, Status},
};
use crate::base::{
    error::{ErrorKind, Result, fail},
    git::Worktree,
    name::{AgentName, ProjectName},
    store::{self, Change, Guarded, Lock, Plan},
    text,
    time::Time,
    yaml,
};

const CONFIG: &str = include_str!("config.yaml");

/// The heading and the opening line of each of [`MEMORY_FILES`].
const MEMORY_OPENINGS: [(&str, &str); 4] = [
    ("Project Facts", "What stays true between sessions: who does what, how the code is laid out, the house rules."),
    ("Decision Log", "What was decided and why, under the date of each decision."),
    ("Open Threads", "Work that is under way or waiting, each item with its owner."),
    ("Known Debt", "Confirmed faults that nobody has mended yet, so that no one has to find them twice."),
];

/// What we read of a project's `workspace.json`.
#[derive(Debug, Deserialize)]
pub struct Manifest {
    pub project_name: Option<ProjectName>,
    pub repo_path: Option<PathBuf>,
}

impl Manifest {
    pub fn cure_for_no_repo(project: &Project) -> String {
        format!(
            "in its repository, run `oacp setup RUNTIME --project {}`",
            crate::base::text::shell_word(&project.name)
        )
    }

    /// The repository that the project works in, if it names one.
    pub fn repo_of(project: &Project) -> Result<Option<PathBuf>> {
        Ok(store::read_json::<Self>(&project.manifest())?
            .and_then(|manifest| manifest.repo_path)
            .filter(|repo| !repo.as_os_str().is_empty()))
    }

    /// Where the project lies in its repository. It is empty for one at the root.
    pub fn subfolder_of(project: &Project) -> Result<PathBuf> {
        let Some(repo) = Self::repo_of(project)?.map(|repo| store::resolve(&repo)) else { return Ok(PathBuf::new()) };
        let root = Worktree::root_around(&repo).unwrap_or(&repo);
        Ok(repo.strip_prefix(root).unwrap_or(&repo).into())
    }

    /// The project's own folder in one of its working trees. It is the root where the tree has no such folder.
    pub fn folder_in(project: &Project, tree: &Path) -> Result<PathBuf> {
        let subfolder = Self::subfolder_of(project)?;
        let folder = tree.join(&subfolder);
        let is_there =
            !subfolder.as_os_str().is_empty() && folder.is_dir() && store::resolve(&folder).starts_with(tree);
        Ok(if is_there { folder } else { tree.into() })
    }
}

fn ensure_folder(plan: &mut Plan, folder: PathBuf, gitkeep: bool) {
    if !folder.exists() {
        plan.ensure(folder.clone(), Change::Directory);
        if gitkeep {
            plan.ensure_file(folder.join(".gitkeep"), "");
        }
    }
}

/// Plans whatever the project lacks, apart from its agents.
pub fn plan_project(plan: &mut Plan, project: &Project, repo: Option<&Path>, now: Time) {
    plan.ensure(project.root.clone(), Change::Directory);
    project.folders().for_each(|(folder, gitkeep)| ensure_folder(plan, folder, gitkeep));
    for (name, (heading, opening)) in MEMORY_FILES.iter().zip(MEMORY_OPENINGS) {
        plan.ensure_file(project.memory_dir().join(name), format!("# {heading}\n\n{opening}\n"));
    }
    let stamp = now.format("%Y-%m-%dT%H:%M:%S%.6f+00:00");
    let repo = repo.map(Path::to_string_lossy);
    let manifest = json!({ "project_name": project.name, "repo_path": repo, "created_at": stamp, "updated_at": stamp, "spec_version": SPEC_VERSION });
    plan.ensure_file(project.manifest(), store::json(&manifest));
}

/// Plans whatever the agent lacks. It gets a card and a status file only if it has a runtime.
pub fn plan_agent(plan: &mut Plan, agent: &Agent, runtime: Option<RuntimeFacts>, now: Time) {
    agent.folders().into_iter().for_each(|folder| ensure_folder(plan, folder, true));
    plan.ensure_file(agent.config_file(), CONFIG);
    if let Some(runtime) = runtime {
        let mut status = Status::new(&runtime, now);
        if let Some(model) = Identity::of_profile(agent, &runtime.name).model
            && model != *runtime.name
        {
            status.model = Some(model);
        }
        plan.ensure_file(agent.status_file(), yaml::to_string(&status));
        plan.ensure_file(agent.card_file(), card::template(agent, &runtime.name));
    }
}

/// Adds an agent to an existing project, and completes the project if it has no manifest yet.
pub fn add_agent(agent: &Agent, runtime: Option<RuntimeFacts>, now: Time) -> Result<Plan> {
    Profile::read(agent.home(), &agent.name)?;
    let mut plan = Plan::default();
    if !agent.project.manifest().exists() {
        plan_project(&mut plan, &agent.project, None, now);
    }
    plan_agent(&mut plan, agent, runtime, now);
    plan.apply()?;
    registry::register_member(agent)?;
    Ok(plan)
}

/// A link from `artifacts/<name>` to `<source>` in the repository.
#[derive(Debug, Clone)]
pub struct Link {
    pub source: String,
    pub name: String,
}

/// A new project, planned but not yet written.
pub struct Init {
    pub project: Project,
    pub agents: Vec<Agent>,
    pub plan: Plan,
    pub links: Vec<(String, PathBuf)>,
    pub warnings: Vec<String>,
}

impl Init {
    pub fn plan(
        project: Project,
        agents: Vec<AgentName>,
        repo: Option<&Path>,
        links: &[Link],
        now: Time,
    ) -> Result<Self> {
        let agents = agents.into_iter().map(|name| project.agent(name)).collect();
        let mut init = Self { project, agents, plan: Plan::default(), links: Vec::new(), warnings: Vec::new() };
        plan_project(&mut init.plan, &init.project, repo, now);
        for agent in &init.agents {
            Profile::read(agent.home(), &agent.name)?;
            plan_agent(&mut init.plan, agent, None, now);
        }
        for (at, agent) in init.agents.iter().enumerate() {
            if let Some(twin) = init.agents[..at].iter().find(|other| other.name.eq_ignore_ascii_case(&agent.name)) {
                init.warnings
                    .push(format!("'{}' and '{}' differ only in case, and are two agents", twin.name, agent.name));
            }
        }
        if let Some(repo) = repo.filter(|repo| !repo.is_dir()) {
            init.warnings.push(format!("the repository {} does not exist", repo.display()));
        }
        for Link { source, name } in links {
            let repo = repo.ok_or_else(|| fail!("--link needs --repo"))?;
            let inside = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
            let clashes =
                |(other, _): &(String, _)| Path::new(name).starts_with(other) || Path::new(other).starts_with(name);
            if !inside || name == ".gitkeep" || init.links.iter().any(clashes) {
                return Err(fail!("the link name {name:?} must be a path of its own inside artifacts/"));
            }
            match repo.join(source) {
                target if target.exists() => {
                    init.plan.ensure(init.project.artifacts_dir().join(name), Change::Symlink(target.clone()));
                    init.links.push((name.clone(), target));
                }
                target => {
                    init.warnings.push(format!("no link was made for {name}: {} does not exist", target.display()))
                }
            }
        }
        Ok(init)
    }

    pub fn is_taken(&self) -> bool {
        self.project.root.symlink_metadata().is_ok()
    }

    pub fn apply(&self) -> Result<()> {
        store::create_team_dir(&self.project.home.root)?;
        store::create_team_dir(&self.project.home.projects_dir())?;
        let _one_at_a_time = Lock::folder(Guarded::Projects, &self.project.home.projects_dir())?;
        if self.is_taken() {
            return Err(fail!("the project {} already exists", self.project.root.display())
                .hint(format!(
                    "choose another name, add to it with `oacp agent add`, or complete it with `oacp doctor --project {} --fix`",
                    text::shell_word(&self.project.name)
                ))
                .of_kind(ErrorKind::Exists));
        }
        self.plan.apply()?;
        self.agents.iter().try_for_each(|agent| registry::register_member(agent).map(drop))
    }
}
