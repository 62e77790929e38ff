//! Every path in a workspace.

use std::path::{Path, PathBuf};

use crate::base::{
    error::{Error, Result, fail},
    name::{AgentName, Label, ProjectName, file_stem},
    store,
    text::{did_you_mean, list, shell_word},
};

pub const MEMORY_FILES: [&str; 4] = ["project_facts.md", "decision_log.md", "open_threads.md", "known_debt.md"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    pub root: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub home: Home,
    pub name: ProjectName,
    pub root: PathBuf,
}

/// One agent's folder in one project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    pub project: Project,
    pub name: AgentName,
    pub root: PathBuf,
}

/// Declares methods that each give a fixed path under `self.root`.
macro_rules! paths {
    ($($(#[$meta:meta])* $method:ident: $path:literal),+ $(,)?) => {
        $($(#[$meta])* pub fn $method(&self) -> PathBuf { self.root.join($path) })+
    };
}

/// The names of the folders in `parent` that are valid as `T`.
fn folders<T: TryFrom<String>>(parent: &Path) -> Result<Vec<T>> {
    Ok(store::list(parent)?
        .into_iter()
        .filter(|entry| entry.is_dir)
        .filter_map(|entry| entry.name.try_into().ok())
        .collect())
}

impl Home {
    paths! {
        projects_dir: "projects",
        registry_dir: "agents",
        keys_dir: "keys",
        org_memory: "org-memory",
        events_dir: "org-memory/events",
        sync_marker: ".oacp-memory-repo",
        gitignore: ".gitignore",
        local_only_file: "local-only.yaml",
        trust_domain_file: "keys/trust_domain",
        instance_id_file: "keys/instance_id",
        /// The working trees that the worker makes. They are git's to keep, so no backup holds them.
        worktrees_dir: "worktrees",
        /// A link for each slot that a worktree keeps.
        slots_dir: "worktrees/.slots",
        remote_dir: "remote",
        remote_file: "remote/remote.json",
        remote_state_file: "remote/state.json",
        /// One empty file for each message that has come from another machine.
        remote_ledger_dir: "remote/ledger",
        remote_staged_dir: "remote/staged",
        /// The pages that list older mail which still stands in an inbox.
        remote_pages_dir: "remote/unhandled",
        /// A bare copy of the remote's branches.
        /// The packs of commits that are offered to other machines.
        remote_packs_dir: "remote/packs",
        remote_cache: "remote/.cache",
        enrollment_file: "keys/policy_enrollment.json",
    }

    pub fn project(&self, name: ProjectName) -> Project {
        Project { root: self.projects_dir().join(&*name), home: self.clone(), name }
    }

    pub fn projects(&self) -> Result<Vec<Project>> {
        Ok(folders(&self.projects_dir())?.into_iter().map(|name| self.project(name)).collect())
    }

    pub fn profile_file(&self, name: &AgentName) -> PathBuf {
        self.registry_dir().join(&**name).join("profile.yaml")
    }

    /// True for a path, from a home's root, that no backup holds: keys, caches, writes in
    /// progress, and the git repository of memory sync.
    pub fn is_transient(path: &Path) -> bool {
        let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
        match parts[..] {
            [".git" | "keys", ..] | ["projects", _, "agents", _, "state", "announced" | "listing.jsonl", ..] => true,
            ["projects", _, "state", "watch", name] if name.ends_with(".notes") => true,
            // A project or an agent may have that name.
            ["projects" | "agents", "keys"] | ["projects", _, "agents", "keys"] => false,
            [.., name] => {
                ["keys", ".cache"].contains(&name) || store::is_temporary(name) || store::index::is_index_file(name)
            }
            [] => false,
        }
    }

    /// The agents that have a global profile.
    pub fn registered(&self) -> Result<Vec<AgentName>> {
        Ok(folders(&self.registry_dir())?.into_iter().filter(|name| self.profile_file(name).exists()).collect())
    }
}

impl Project {
    paths! {
        manifest: "workspace.json",
        settings_file: "settings.yaml",
        agents_dir: "agents",
        memory_dir: "memory",
        memory_archive: "memory/archive",
        proposals_dir: "proposals",
        packets_dir: "packets",
        artifacts_dir: "artifacts",
        catalog_file: "trust/catalog.yaml",
        state_dir: "state",
        watch_dir: "state/watch",
        claims_file: "state/claims.json",
        chief_file: "state/chief.json",
        claim_waits_dir: "state/claim_waits",
        halt_file: "state/halt.json",
        /// The last `halt --all`, or its lifting.
        halt_order_file: "state/halt_order.json",
        /// One file for each worker that may be alive.
        workers_dir: "state/workers",
        elsewhere_file: "state/elsewhere.json",
        /// What sandboxes have refused lately.
        refusals_file: "state/refusals.json",
        notified_file: "state/notified.json",
        notified_lock: "state/notified.json.lock",
        /// One file for each day, with the worker's runs.
        runs_dir: "state/runs",
        tasks_dir: "tasks",
        board_file: "tasks/board.json",
        batches_dir: "tasks/batches",
        cancelled_dir: "tasks/cancelled",
        open_work_dir: "tasks/open",
        closed_work_dir: "tasks/closed",
        checks_dir: "tasks/checks",
        run_logs_dir: "tasks/logs",
        merging_file: "tasks/merging.json",
        /// One record for each task of which files were kept.
        kept_records_dir: "tasks/kept",
        /// One record for each plan, of its tasks' keys and ids.
        plans_dir: "tasks/plans",
        merge_lock: "tasks/merge.lock",
        /// It is there while the base branch fails the check.
        red_base_file: "tasks/red_base.json",
        base_check_lock: "tasks/base.lock",
        /// How far the base branch has been searched for work that was merged by hand.
        base_seen_file: "tasks/base_seen.json",
        /// How long the train is that is under way.
        train_file: "tasks/train.json",
        forge_lock: "tasks/forge.lock",
        /// What the last pass over the forge has left to say.
        forge_notes_file: "tasks/forge.json",
        /// One record for each labelled issue.
        issues_dir: "tasks/issues",
        /// One for each push.
        push_receipts_dir: "tasks/pushes",
        /// The forge's last answers, for conditional requests.
        forge_cache_dir: "state/forge",
        clean_up_lock: "tasks/tidy.lock",
        worktrees_lock: "tasks/worktrees.lock",
        work_records_lock: "tasks/sheets.lock",
        findings_dir: "packets/findings",
        forced_releases_dir: "logs/forced_releases",
    }

    pub fn run_log(&self, id: &str) -> PathBuf {
        self.run_logs_dir().join(format!("{}.log", file_stem(id)))
    }

    pub fn worktrees_dir(&self) -> PathBuf {
        self.home.worktrees_dir().join(&*self.name)
    }

    /// Where a merge is checked.
    pub fn merge_worktree(&self) -> PathBuf {
        self.worktrees_dir().join("merging")
    }

    /// Where the base branch is checked by itself.
    pub fn base_worktree(&self) -> PathBuf {
        self.worktrees_dir().join("base")
    }

    /// The downloads and build caches of confined commands.
    pub fn caches_dir(&self) -> PathBuf {
        self.worktrees_dir().join(".caches")
    }

    /// What runs have left in worktrees that are gone. It lies beside those, so that keeping a file is one rename.
    pub fn kept_files_dir(&self) -> PathBuf {
        self.worktrees_dir().join("kept")
    }

    /// The project's folders, and whether each carries a `.gitkeep`.
    pub fn folders(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let kept = [
            "packets/review",
            "packets/findings",
            "packets/test",
            "packets/deploy",
            "checkpoints",
            "merges",
            "artifacts",
        ];
        let bare = ["agents", "memory", "memory/archive", "state", "logs"];
        kept.map(|path| (self.root.join(path), true)).into_iter().chain(bare.map(|path| (self.root.join(path), false)))
    }

    /// The project whose folder is `root`, if that sits in a home's `projects` folder.
    pub fn at(root: &Path) -> Option<Self> {
        let home = root.parent().filter(|parent| parent.ends_with("projects"))?.parent()?;
        Some(Home { root: home.to_str()?.into() }.project(root.file_name()?.to_str()?.parse().ok()?))
    }

    /// The project, or an error that suggests the one that was meant.
    pub fn existing(self) -> Result<Self> {
        if self.root.is_dir() {
            return Ok(self);
        }
        let known = self.home.projects()?;
        let guess = did_you_mean(&self.name, known.iter().map(|project| &*project.name));
        Err(fail!("there is no project '{}' in the home {}{guess}", self.name, self.home.root.display())
            .hint(format!("check the name and OACP_HOME, or create it with `oacp init {}`", shell_word(&self.name))))
    }

    pub fn agent(&self, name: AgentName) -> Agent {
        Agent { root: self.agents_dir().join(&*name), project: self.clone(), name }
    }

    /// What `read` makes of each agent. One that fails is a warning, and hides no other.
    pub fn each_agent<T>(
        &self,
        warnings: &mut Vec<String>,
        mut read: impl FnMut(&Agent) -> Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .agents()?
            .iter()
            .filter_map(|agent| read(agent).map_err(|error| warnings.push(error.message)).ok())
            .collect())
    }

    pub fn agents(&self) -> Result<Vec<Agent>> {
        Ok(folders(&self.agents_dir())?.into_iter().map(|name| self.agent(name)).collect())
    }
}

impl Agent {
    paths! {
        inbox: "inbox",
        archive: "inbox/archive",
        outbox: "outbox",
        dead_letter: "dead_letter",
        audit_dir: "audit/autonomy_decisions",
        /// It is there while a budget in dollars keeps the worker from running the agent.
        unpriced_file: "state/unpriced.json",
        subagents_lock: "state/subagents.lock",
        config_file: "config.yaml",
        card_file: "agent_card.yaml",
        status_file: "status.yaml",
        pins_file: "trust/allowed_signers.yaml",
        state_dir: "state",
        hook_ledger: "audit/envelope_decisions.jsonl",
        /// The envelope of a task that was taken in a session. oacp-cli reads and writes it too.
        envelope_file: "state/active_envelope.json",
        /// One envelope for each of the worker's runs.
        run_envelopes_dir: "state/run_envelopes",
        conversation_counter: "state/conversation_counter.json",
        /// One record for each idempotency key that this agent has sent with.
        sends_dir: "state/sends",
        /// One lease for each message that this agent has taken.
        leases_dir: "state/taken",
        /// What each runtime session has been told.
        announced_dir: "state/announced",
        /// The rows of a long inbox, as it was last listed.
        listing_file: "state/listing.jsonl",
        backoff_file: "state/backoff.json",
        /// A worker holds it while it looks for the agent's next task.
        worker_lock: "state/worker.lock",
        /// One lock for each task that a worker has in hand.
        working_dir: "state/working",
        trees_file: "state/trees.json",
        /// It is there while `config set` last left signatures enforced.
        enforce_mark: "state/enforce.json",
    }

    pub fn folders(&self) -> [PathBuf; 5] {
        [self.inbox(), self.archive(), self.outbox(), self.dead_letter(), self.audit_dir()]
    }

    /// One of the paths above, from the agent's folder. For a receiver outside any workspace.
    pub fn relative(path: fn(&Self) -> PathBuf) -> PathBuf {
        let project = Home { root: PathBuf::new() }.project("project".parse().expect("a valid name"));
        path(&Self { root: PathBuf::new(), ..project.agent("agent".parse().expect("a valid name")) })
    }

    /// Where the agent's own protocol paperwork goes, which is no part of any task.
    pub fn bookkeeping(&self) -> [PathBuf; 3] {
        [self.inbox(), self.outbox(), self.root.join("audit")]
    }

    pub fn home(&self) -> &Home {
        &self.project.home
    }

    pub fn cursor_file(&self, state_id: Option<&Label>) -> PathBuf {
        let suffix = state_id.map(|id| format!(".{id}")).unwrap_or_default();
        self.project.watch_dir().join(format!("{}{suffix}.json", self.name))
    }

    /// The agent whose folder holds `path`, judged by the real location of the path's folder.
    pub fn owning(path: &Path) -> Option<Self> {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        folder.ancestors().find_map(|root| {
            let project = Project::at(root.parent().filter(|parent| parent.ends_with("agents"))?.parent()?)?;
            Some(project.agent(root.file_name()?.to_str()?.parse().ok()?))
        })
    }

    /// The agent, or an error that suggests the one that was meant.
    pub fn existing(self) -> Result<Self> {
        if self.root.is_dir() { Ok(self) } else { Err(self.unknown()) }
    }

    /// A warning that it does not exist yet, and is all but the name of one that does.
    pub fn likeness(&self) -> Option<String> {
        let known = self.project.agents().ok()?;
        let meant = crate::base::text::near_miss(&self.name, known.iter().map(|agent| &*agent.name))?;
        let is_numbered = |name: &str| name.ends_with(|c: char| c.is_ascii_digit());
        (meant.eq_ignore_ascii_case(&self.name) || (meant.len() > 3 && !is_numbered(&self.name))).then(|| {
            format!(
                "'{}' is a new agent, beside '{meant}'; remove {} if that is a slip",
                self.name,
                self.root.display()
            )
        })
    }

    /// Refuses a name that no agent has, if one has it in other letter case. Mail for the one would miss the other.
    pub fn require_no_namesake(&self) -> Result<()> {
        if self.root.exists() {
            return Ok(());
        }
        match self.project.agents()?.into_iter().find(|known| known.name.eq_ignore_ascii_case(&self.name)) {
            Some(meant) => Err(fail!("there is no agent '{}'; did you mean '{}'?", self.name, meant.name)
                .hint("correct the name, in OACP_AGENT if it is from there; letter case counts")),
            None => Ok(()),
        }
    }

    /// A warning that mail makes a folder for it, in which nobody may ever look.
    pub fn newcomer(&self) -> Option<String> {
        (!self.root.exists()).then(|| {
            self.likeness().unwrap_or_else(|| {
                format!("'{}' was not an agent of '{}', and now has a folder there", self.name, self.project.name)
            })
        })
    }

    fn unknown(&self) -> Error {
        let Project { name: project, home, .. } = &self.project;
        if let Err(error) = self.project.clone().existing() {
            return error;
        }
        let known = self.project.agents().unwrap_or_default();
        let names = || known.iter().map(|agent| &*agent.name);
        fail!(
            "there is no agent '{}' in project '{project}' of the home {}{}",
            self.name,
            home.root.display(),
            did_you_mean(&self.name, names())
        )
        .hint(format!(
            "the project's agents are [{}]; add this one with `oacp agent add {} {}`",
            list(names()),
            shell_word(project),
            self.name
        ))
    }

    /// The flags that name this agent in a command that we suggest.
    pub fn flags(&self) -> String {
        format!("--project {} --agent {}", shell_word(&self.project.name), self.name)
    }
}
