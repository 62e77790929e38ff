//! Who works, with what, and how they tell of it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize},
        mpsc::Sender,
    },
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        name::AgentName,
        process::SignalGuard,
        secrets, store, text,
        time::Time,
        word::words,
    },
    fleet::{
        plan::{base::Base, kept::Kept},
        review::repository::Repository,
        run::{runner::Runner, start::identity_variables},
        sandbox::choice,
        task::limits,
    },
    guard::access::Grammar,
    ops::{self, Caller, Operation, flags::InProject},
    protocol::{
        config::project::ProjectSettings,
        settings::{DEFAULT_MODE, Mode},
        trust::policy::config_of,
        workspace::{Agent, Project, actor::TASK_VARIABLE, card},
    },
    runtime,
};

const WARM_UP_DELAY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// An agent to run; repeatable
    #[arg(
        long = "agent",
        value_name = "NAME",
        value_delimiter = ',',
        required_unless_present = "all",
        conflicts_with = "all"
    )]
    agents: Vec<String>,
    /// Every agent of the project that has a runtime or a work.command
    #[arg(long)]
    all: bool,
    /// Stop once nothing more can be started
    #[arg(long)]
    pub until_idle: bool,
    /// How many tasks may run at once [default: as many as each agent's work.parallel allows]
    #[arg(long, value_name = "N")]
    pub(super) jobs: Option<std::num::NonZeroUsize>,
    /// A shell command to run in place of each agent's runtime; the prompt is its standard input
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    #[command(flatten)]
    project: InProject,
}

words! {
    pub enum EventKind {
        Ready = "ready", Started = "started", Retried = "retried", Stopped = "stopped", InReview = "in_review", Done = "done", Failed = "failed",
        Waits = "waits", Merged = "merged", SentBack = "sent_back", Added = "added", Approved = "approved", Proposed = "proposed",
        Kept = "kept", Warning = "warning",
    }
}

#[derive(Serialize)]
pub struct Event {
    pub time: Time,
    pub agent: Option<AgentName>,
    pub task: Option<String>,
    pub event: EventKind,
    pub detail: String,
}

impl Event {
    pub fn new(agent: Option<&AgentName>, task: Option<&str>, event: EventKind, detail: &str) -> Self {
        Self {
            time: Time::now(),
            agent: agent.cloned(),
            task: task.map(Into::into),
            event,
            detail: text::head(detail, 500),
        }
    }
}

impl Options {
    /// For a command that has one agent do one thing.
    pub(super) fn for_agent(agent: &Agent) -> Self {
        let project = InProject { project: Some(agent.project.name.to_string()) };
        Self { agents: vec![agent.name.to_string()], all: false, until_idle: true, jobs: None, exec: None, project }
    }
}

/// What has its own thread while it is busy.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Role {
    Agent(AgentName),
    Merges,
    Forge,
    Notices,
}

/// How a look for work went.
#[derive(Clone, Copy, PartialEq)]
pub enum PollResult {
    Worked,
    Idle,
    /// Another command is running that agent, or has that duty.
    Elsewhere,
}

pub enum Wake {
    Changed,
    Told(Event),
    Looked(Role, PollResult),
    /// A look has found a task for this agent, and its thread goes on with that.
    Began(AgentName),
    /// It `has_failed` if the task could not even be handed back, as on a full disk.
    Ended {
        agent: AgentName,
        has_failed: bool,
    },
}

#[derive(Default)]
pub struct ForgeClock {
    /// When every pull request and issue is looked at again. `None` for at once.
    pub next_poll: Option<Instant>,
    /// A task has moved on since the last such look began.
    pub is_stale: bool,
    /// The tasks that the last pass could not push. They wait for the next such look.
    pub stuck: BTreeSet<String>,
}

pub struct Worker {
    pub forge_clock: Mutex<ForgeClock>,
    pub options: Options,
    pub project: Project,
    pub env: Env,
    pub grammar: Grammar,
    pub wake: Sender<Wake>,
    /// For each agent, how many of its last tasks in a row have ended on a bad request.
    pub bad_requests: Mutex<HashMap<AgentName, usize>>,
    /// How many tasks wait in the merge that is under way.
    pub merge_backlog: AtomicUsize,
    /// When the kept files were last held against their bounds.
    pub kept_files_seen: Mutex<Option<Instant>>,
    /// The ids of the tasks that it has taken.
    pub taken: Mutex<HashSet<String>>,
    pub started_at: Time,
    /// When the base branch's upstream may be fetched again.
    pub next_fetch: Mutex<Instant>,
    /// For each task, how often a halt that was over at once, or a signal, has stopped one of our commands for it.
    pub stops: Mutex<HashMap<String, usize>>,
    /// When the merges' worktree was last warmed, or that was tried.
    pub warmed_at: Mutex<Option<Instant>>,
    /// Since when it has had a task in hand, or has looked for one, without a pause.
    pub busy_since: Mutex<Option<Instant>>,
    /// One of its threads has panicked.
    pub has_crashed: AtomicBool,
}

impl Caller for Worker {
    fn warn(&self, warning: &str) {
        self.tell(None, None, EventKind::Warning, warning);
    }
}

impl Worker {
    /// Fails if no work could be done at all, and warns of each agent that could do none.
    pub fn gather(options: Options, env: &Env, grammar: Grammar, wake: Sender<Wake>) -> Result<Self> {
        if env.var(TASK_VARIABLE).is_some() {
            return Err(fail!("a run does not start a worker").hint("add a task with `oacp task add`").refused());
        }
        let project = options.project.resolve(env)?;
        let mut env =
            identity_variables().fold(env.clone(), |env, name| env.with(name, "")).with("OACP_PROJECT", &project.name);
        env.is_worker = true;
        let env = runtime::with_session(env);
        let of_project = ProjectSettings::of(&project)?;
        let repository = Repository::of(&project, &of_project)?;
        repository.tips()?;
        let caution = choice::caution(&of_project)?;
        secrets::speak_for_runs();
        let worker = Self {
            options,
            project,
            env,
            grammar,
            wake,
            forge_clock: Mutex::default(),
            bad_requests: Mutex::default(),
            merge_backlog: AtomicUsize::new(0),
            kept_files_seen: Mutex::new(None),
            taken: Mutex::default(),
            started_at: Time::now().whole_seconds(),
            next_fetch: Mutex::new(Instant::now()),
            stops: Mutex::default(),
            warmed_at: Mutex::new(None),
            busy_since: Mutex::new(None),
            has_crashed: AtomicBool::new(false),
        };
        // Whoever has turned it off knows, and `report` says so.
        if let Some(caution) = caution
            && !choice::is_off(&of_project)
        {
            worker.warn(&caution);
        }
        let mut ready = Vec::new();
        if Base::of(&of_project, &repository.git)?.follows_checkout {
            worker.warn(&format!(
                "work starts from whichever branch is checked out, and is merged into that; `oacp config set project.base_branch {}` keeps it to this one",
                text::shell_word(&repository.base)
            ));
        }
        for agent in worker.agents()? {
            let warn = |warning: &str| worker.tell(Some(&agent.name), None, EventKind::Warning, warning);
            if let Err(error) = worker.runner(&agent) {
                warn(&format!("it gets no runs: {error}; {}", error.hint.as_deref().unwrap_or_default()));
                continue;
            } else if config_of(&agent)?.read(&DEFAULT_MODE) != Ok(Mode::AutoReview) {
                warn("its policy pauses every task for a person; `oacp config preset unattended` changes that");
            }
            store::remove(&agent.backoff_file())?;
            ready.push(agent.name);
        }
        if ready.is_empty() {
            return Err(
                fail!("no agent can be run").hint("install an agent's runtime, set its work.command, or pass --exec")
            );
        }
        worker.tell(None, None, EventKind::Ready, format!("{} in {}", text::list(ready), worker.project.name));
        Ok(worker)
    }

    pub fn agents(&self) -> Result<Vec<Agent>> {
        if !self.options.all {
            return self
                .options
                .agents
                .iter()
                .map(|name| self.project.agent(name.trim().parse()?).existing())
                .collect();
        }
        let mut all = self.project.local_agents()?;
        all.retain(|agent| !card::is_person(agent));
        Ok(all)
    }

    pub fn runner(&self, agent: &Agent) -> Result<Runner> {
        Runner::of(agent, self.options.exec.as_deref(), &self.env)
    }

    pub fn run<O: Operation>(&self, request: O) -> Result<O::Report> {
        ops::run(request, &self.env, self)
    }

    pub fn tell(&self, agent: Option<&AgentName>, task: Option<&str>, event: EventKind, detail: impl ToString) {
        let _ = self.wake.send(Wake::Told(Event::new(agent, task, event, &detail.to_string())));
    }

    pub fn tell_kept(&self, kept: &Kept) {
        self.tell(None, Some(&kept.id), EventKind::Kept, kept.in_words());
    }

    /// A worker that stops when idle may be gone before the next background sync, so it syncs first and last.
    /// Returns whether mail came.
    pub fn sync_if_brief(&self) -> bool {
        let sync = || self.run(ops::remote::Sync {}).inspect_err(|error| self.warn(&error.message));
        let is_wanted = self.options.until_idle && self.project.home.remote_file().exists();
        is_wanted && !SignalGuard::was_signalled() && sync().is_ok_and(|synced| synced.received > 0)
    }

    /// Tasks that end at once leave no time to warm anything in.
    pub fn is_ready_to_warm_up(&self) -> bool {
        let busy_since = self.busy_since.lock().unwrap_or_else(PoisonError::into_inner);
        busy_since.is_some_and(|since| since.elapsed() >= WARM_UP_DELAY)
    }

    /// Whether a run may go on, or a new one start.
    pub fn may_continue(&self) -> bool {
        !SignalGuard::was_signalled() && limits::require_no_halt(&self.project).is_ok()
    }
}
