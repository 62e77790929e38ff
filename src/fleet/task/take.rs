//! Taking a message: the inbox is loaded and one is chosen, the life-cycle decides, and that is written.

use std::path::{Path, PathBuf};

use super::{
    declared_files, limits,
    load::{Task, Tasks},
    locate,
    precedence::Precedence,
    start::{self, Taker},
    taken::Taken,
    write::{self, Change},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        store, text,
        time::{Span, Time},
    },
    fleet::{
        lifecycle::{InboxEvent, Pause, Planned, Refusal, Standing, State, TaskError, Write, decide},
        plan::board::Board,
    },
    guard::{autonomy::reason::Reason, envelope::session},
    protocol::{
        mailbox::{
            Folder, check,
            filter::{Filter, processing_order},
        },
        message::{Kind, Priority},
        workspace::Agent,
    },
};

/// Which message to take, and for how long.
pub struct Choice<'a> {
    /// One message, in place of the next that passes the filter.
    pub typed: Option<&'a str>,
    pub filter: Filter,
    pub ttl: Option<Span>,
    /// The worker takes no news, and gives the task a tree of its own.
    pub is_workers: bool,
}

/// Why nothing was taken. Each holds the words for a person.
#[derive(Debug)]
pub enum TakeError {
    Halted(Error),
    /// Nothing waits that this agent can take now.
    NothingWaits(Error),
    /// The message that was asked for cannot be taken.
    Refused(Error),
    Failed(Error),
}

impl From<Error> for TakeError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<TaskError> for TakeError {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Refused(_, error) => Self::Refused(error),
            TaskError::Failed(error) => Self::Failed(error),
        }
    }
}

impl From<TakeError> for Error {
    fn from(error: TakeError) -> Self {
        match error {
            TakeError::Halted(error) => error.refused(),
            TakeError::NothingWaits(error) | TakeError::Refused(error) => error.nothing(),
            TakeError::Failed(error) => error,
        }
    }
}

/// What one look at the inbox keeps of each message.
struct Waiting {
    id: String,
    path: PathBuf,
    state: State,
    holds_agent: bool,
    is_wanted: bool,
    order: (Priority, bool),
    kind: Option<Kind>,
    has_begun: bool,
}

impl Waiting {
    fn may_start(&self) -> bool {
        matches!(self.state, State::Unjudged | State::Changed | State::Admitted | State::Stalled)
    }
}

struct Taking<'a> {
    agent: &'a Agent,
    choice: &'a Choice<'a>,
    /// The id of the task that the agent is working on.
    active: Option<String>,
    board: &'a Board,
    env: &'a Env,
    warnings: &'a mut Vec<String>,
}

/// What the gate has just done to a message.
struct Judged {
    /// Its state before that.
    from: State,
    detail: Option<String>,
}

fn not_for_now(message: String) -> Error {
    Error::new(message).hint("`oacp inbox` shows what waits, and `oacp wait` blocks until mail comes")
}

pub fn take(
    agent: &Agent,
    choice: &Choice,
    board: &Board,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Taken, TakeError> {
    let taken = take_unless_halted(agent, choice, board, env, warnings);
    if !taken.as_ref().is_ok_and(|taken| taken.has_envelope) {
        // Or the hook's note of this take would bind the next, whoever runs that.
        let _ = session::taker(agent, session::ANY_MESSAGE.as_ref(), env, Time::now());
    }
    taken
}

fn take_unless_halted(
    agent: &Agent,
    choice: &Choice,
    board: &Board,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Taken, TakeError> {
    limits::require_no_halt(&agent.project).map_err(TakeError::Halted)?;
    let (_lock, tasks) = write::lock(agent)?;
    let mut inbox = load_inbox(&tasks, choice)?;
    drop_stray_leases(&tasks, &inbox)?;
    // The worker counts the tasks that it has in hand itself, and takes none of them twice.
    let is_in_hand = |id: &str| choice.is_workers && agent.is_working_on(id);
    if choice.is_workers && agent.working_dir().read_dir().is_ok_and(|mut locks| locks.next().is_some()) {
        inbox.retain(|each| !is_in_hand(&each.id));
    }
    let holder = inbox.iter().find(|each| each.holds_agent).map(|each| each.id.clone());
    let active = tasks.active(holder, |id| !is_in_hand(id));
    let mut taking = Taking { agent, choice, active, board, env, warnings };
    match choice.typed {
        Some(typed) => {
            let path = taking.named(tasks, typed)?;
            Ok(taking.attempt(&path)?)
        }
        None => {
            drop(tasks);
            taking.next(inbox)
        }
    }
}

fn load_inbox(tasks: &Tasks, choice: &Choice) -> Result<Vec<Waiting>> {
    tasks.each(Folder::Inbox, |task| {
        let summary = task.mail.summary();
        Some(Waiting {
            holds_agent: task.holds_agent(tasks.now),
            is_wanted: choice.filter.passes(&summary, task.mail.created()) && !(choice.is_workers && task.is_news()),
            order: processing_order(&summary),
            kind: task.mail.message.kind(),
            has_begun: task.lease.is_some(),
            id: task.id,
            path: task.mail.path,
            state: task.state,
        })
    })
}

/// Those whose message has left the inbox, or can no longer be read.
fn drop_stray_leases(tasks: &Tasks, inbox: &[Waiting]) -> Result<()> {
    let agent = &tasks.agent;
    for lease in &tasks.leases.readable {
        if !inbox.iter().any(|each| each.id == lease.message_id && each.path.ends_with(&lease.file)) {
            write::drop_lease(agent, lease)?;
        }
    }
    let names = || inbox.iter().filter_map(|each| each.path.file_name()?.to_str());
    if !tasks.leases.damaged.is_empty() && !names().any(|name| tasks.leases.is_damaged(agent, name)) {
        tasks.leases.damaged.iter().for_each(|(path, _)| drop(store::remove(path)));
    }
    Ok(())
}

impl Taking<'_> {
    fn event(&self) -> InboxEvent {
        InboxEvent::Take { is_busy: self.active.is_some() }
    }

    /// The file of the message that was asked for by name. A pool's task is claimed first.
    fn named(&self, tasks: Tasks, typed: &str) -> Result<PathBuf, TakeError> {
        let missing = match tasks.find(typed) {
            Ok(task) => {
                locate::require_no_other(&self.agent.project, typed, &task.id)?;
                return Ok(task.mail.path);
            }
            Err(unclear) if tasks.mail.copies(typed, Folder::RECEIVED).is_err() => return Err(unclear.into()),
            Err(missing) => missing,
        };
        let planned = self.board.find(typed)?.filter(|planned| !planned.is_delivered).ok_or(missing)?;
        locate::require_no_other(&self.agent.project, typed, &planned.id)?;
        if let Some(busy) = self.busy() {
            return Err(TakeError::Refused(busy));
        }
        if let Some(path) = self.board.claim(self.agent, |other| other.id == planned.id, tasks.now)? {
            return Ok(path);
        }
        let why = match &planned.waiting_for[..] {
            [] => format!("is not for {}, or another has taken it", self.agent.name),
            others => format!("waits for {}", text::list(others)),
        };
        Err(TakeError::Refused(not_for_now(format!("{} {why}", planned.id))))
    }

    /// Sorts the inbox, and claims a task of the agent's pools if one comes before all of it.
    fn sort_and_claim(&self, inbox: &mut [Waiting]) -> Result<Option<PathBuf>> {
        inbox.sort_by_key(|each| each.order);
        if self.active.is_some() {
            return Ok(None);
        }
        let own = inbox.iter().find(|each| each.may_start()).map(|each| each.order.0);
        let is_sooner = |planned: &Planned| own.is_none_or(|own| planned.priority < own) && self.is_wanted(planned);
        self.board.claim(self.agent, is_sooner, Time::now())
    }

    /// The same in the worker's order, and without the tasks that must wait for their files.
    fn rank_and_claim(&mut self, inbox: &mut Vec<Waiting>) -> Result<Option<PathBuf>> {
        let precedence = Precedence::on(self.board);
        let gate = declared_files::gate(self.agent, self.board, self.env);
        let mut warnings = Vec::new();
        let mut is_free = |id: &str| {
            let must_wait = gate(id).inspect_err(|error| warnings.push(format!("{id} was passed over: {error}")));
            must_wait.is_ok_and(|must_wait| !must_wait)
        };
        inbox.retain(|each| !each.may_start() || is_free(&each.id));
        let rank_of = |each: &Waiting| precedence.rank(&each.id, each.kind, each.order.0, each.has_begun);
        inbox.sort_by_cached_key(rank_of);
        let own = inbox.iter().find(|each| each.may_start()).map(rank_of);
        let rank_of = |planned: &Planned| precedence.rank(&planned.id, Some(planned.kind), planned.priority, false);
        let mut offers: Vec<&Planned> = self.board.offers(self.agent).collect();
        offers.retain(|planned| self.active.is_none() && own.is_none_or(|own| rank_of(planned) < own));
        offers.sort_by_cached_key(|planned| (rank_of(planned), planned.created_at_utc));
        let mut claimed = None;
        for planned in offers {
            if self.is_wanted(planned) && is_free(&planned.id) {
                match self.board.claim(self.agent, |other| other.id == planned.id, Time::now()) {
                    Ok(path) => claimed = path,
                    // One whose text is lost does not block the rest.
                    Err(error) => self.warnings.push(format!("a task of a pool was passed over: {error}")),
                }
            }
            if claimed.is_some() {
                break;
            }
        }
        self.warnings.append(&mut warnings);
        Ok(claimed)
    }

    fn is_wanted(&self, planned: &Planned) -> bool {
        self.choice.filter.passes(&planned.summary(), planned.created_at_utc)
    }

    fn next(&mut self, mut inbox: Vec<Waiting>) -> Result<Taken, TakeError> {
        inbox.retain(|each| each.is_wanted);
        let claimed =
            if self.choice.is_workers { self.rank_and_claim(&mut inbox)? } else { self.sort_and_claim(&mut inbox)? };
        if let Some(path) = claimed {
            return Ok(self.attempt(&path)?);
        }
        let mut failure = None;
        let mut finished: Option<Error> = None;
        for each in &inbox {
            if each.state != State::Finished && decide(Standing::in_inbox(each.state), self.event().into()).is_err() {
                continue;
            }
            match self.attempt(&each.path) {
                Ok(taken) => {
                    self.warnings.extend(finished.map(|finished| finished.message));
                    return Ok(taken);
                }
                Err(TaskError::Refused(Refusal::Finished, error)) => finished = Some(error),
                Err(TaskError::Refused(..)) => {}
                // One message that cannot be judged does not block the rest.
                Err(TaskError::Failed(error)) => {
                    self.warnings.push(format!("{} was passed over: {error}", each.id));
                    failure = Some(error);
                }
            }
        }
        for (path, why) in check::untakeable(self.agent, Time::now())?.iter().take(3) {
            self.warnings.push(format!("{} cannot be taken: {why}", path.display()));
        }
        self.warnings.extend(self.env.other_home());
        if let Some(failure) = failure {
            return Err(TakeError::Failed(failure));
        }
        let mut nothing = not_for_now(format!("there is nothing for {} to take", self.agent.name));
        if !inbox.is_empty() {
            nothing =
                nothing.hint("its mail is paused, taken or expired; `oacp pending` shows what waits for a person");
        }
        Err(TakeError::NothingWaits(self.busy().or(finished).unwrap_or(nothing)))
    }

    fn busy(&self) -> Option<Error> {
        let agent = self.agent;
        let id = self.active.as_ref()?;
        let is_in_inbox = Tasks::read(agent, Time::now()).is_ok_and(|tasks| tasks.with_id(id).is_some());
        let hint = match is_in_inbox {
            true => "end that with `oacp done` or `oacp release`".into(),
            false => format!(
                "if that is over, a person can run `oacp envelope clear --project {} --receiver {}`",
                agent.project.name, agent.name
            ),
        };
        Some(fail!("{} is still working on {id}", agent.name).hint(hint))
    }

    /// A pause is told once, unless the message is asked for by name.
    fn tell_of_pause(&self, task: &Task, judged: Option<&Judged>) -> Result<Taken, TaskError> {
        let is_told = self.choice.typed.is_some() || judged.is_some_and(|judged| judged.from != task.state);
        match Taken::paused(task) {
            Some(paused) if is_told && !task.mail.is_held => Ok(paused),
            _ => Err(task.refusal(self.event(), Refusal::Paused)),
        }
    }

    /// The message is loaded again after the gate has seen it, and is then taken or refused.
    fn attempt(&mut self, path: &Path) -> Result<Taken, TaskError> {
        let mut judged: Option<Judged> = None;
        loop {
            let tasks = Tasks::read(self.agent, Time::now())?;
            let task = tasks.task(tasks.mail.at(path, Folder::RECEIVED)?);
            if task.mail.folder == Folder::Inbox && !task.mail.message.is_whole() {
                return Err(task.refusal(self.event(), Refusal::Incomplete));
            }
            let writes = match task.writes(self.event()) {
                Ok(writes) => writes,
                Err(TaskError::Refused(Refusal::Paused, _)) => return self.tell_of_pause(&task, judged.as_ref()),
                Err(TaskError::Refused(Refusal::Busy, error)) => {
                    return Err(TaskError::Refused(Refusal::Busy, self.busy().unwrap_or(error)));
                }
                Err(error) => return Err(error),
            };
            let mut change = Change::new(&tasks, &task, self.env);
            if writes.contains(&Write::GiveLease) {
                return Ok(self.start(&tasks, &task, change, writes)?);
            }
            if writes != [Write::RunGate] {
                change.apply(writes)?;
                return Err(task.refusal(self.event(), Refusal::Ended));
            }
            match &judged {
                None => change.apply(writes)?,
                Some(_) if task.state == State::Paused(Pause::Workspace) => {
                    return self.tell_of_pause(&task, judged.as_ref());
                }
                Some(judged) => set_aside_as_replay(&tasks, &task, &mut change, judged)?,
            }
            judged = Some(Judged { from: task.state, detail: change.detail });
        }
    }

    fn start(&mut self, tasks: &Tasks, task: &Task, mut change: Change, writes: &[Write]) -> Result<Taken> {
        let taker =
            Taker { ttl: self.choice.ttl, is_workers: self.choice.is_workers, board: self.board, env: self.env };
        let taken = start::start(&taker, tasks, task, &mut change, writes);
        self.warnings.append(&mut change.warnings);
        drop(change);
        if taken.is_err() {
            // If this fails too, the next command does it.
            let _ = write::undo_starts(self.agent);
        }
        taken
    }
}

/// The gate has recorded nothing, since it judged this id before.
fn set_aside_as_replay(tasks: &Tasks, task: &Task, change: &mut Change, judged: &Judged) -> Result<()> {
    let detail = judged.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    let lease = change.lease.insert(task.new_lease(false, tasks.now));
    lease.set_aside = Some(format!("{}{detail}", Reason::MessageReplayed.in_plain_words()));
    change.apply(&[Write::StartLease, Write::GiveLease])
}
