//! The worker's loop. It sleeps until a file changes, and then has each free role look for work.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        PoisonError,
        atomic::Ordering,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
    time::{Duration, Instant},
};

use super::{
    forge,
    look::Look,
    notices::Printed,
    worker::{Event, EventKind, Options, PollResult, Role, Wake, Worker},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        name::AgentName,
        process::SignalGuard,
        store,
    },
    fleet::{afar::presence::Presence, lifecycle::WorkRecord, task::status},
    guard::access::Grammar,
    ops::Caller,
    protocol::workspace::{Agent, Project},
    sync::remote::BackgroundSync,
};

/// How often it looks though nothing has changed: a lease or a back-off runs out, and a share sends no notification.
const UNPROMPTED: Duration = Duration::from_secs(30);
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(250);
/// While more tasks than this wait in the merge that is under way, no agent starts another. It would start from a base
/// that lacks all of those.
const MOST_AWAITING_MERGE: usize = 64;
const LONGEST_REST: Duration = Duration::from_secs(10);
/// A task that is in hand changes files at each of its steps, and few of those give another role anything to do.
const SHORTEST_REST_BESIDE_WORK: Duration = Duration::from_millis(100);

/// What the loop knows of one role's thread.
#[derive(Default)]
struct ThreadState {
    /// When its look began, while that is under way.
    busy_since: Option<Instant>,
    /// The count of changes when its last look began.
    seen: u64,
    last: Option<PollResult>,
    /// When it last had work, so that none starves under `--jobs`.
    worked: Option<Instant>,
    rests_until: Option<Instant>,
}

/// A look that finds nothing takes longer as the backlog grows, and the others change files all the time. So a role
/// rests after one, for this many times as long as it took.
fn rest_factor(role: &Role) -> u32 {
    match role {
        Role::Agent(_) | Role::Merges => 3,
        Role::Forge => 0,
        Role::Notices => 20,
    }
}

/// Tells of changes until nobody listens.
fn watch(project: Project, wake: Sender<Wake>) -> Result<()> {
    let arm = |project: &Project| {
        let agents = project.agents()?;
        agents
            .iter()
            .map(Agent::leases_dir)
            .chain([project.open_work_dir()])
            .try_for_each(|folder| store::create_dirs(&folder))?;
        status::watcher(project).map(|watcher| (agents, watcher))
    };
    let (mut agents, mut watcher) = arm(&project)?;
    thread::spawn(move || {
        loop {
            let mut has_changed = watcher.wait_at_most(store::POLL);
            if project.agents().is_ok_and(|now| now != agents)
                && let Ok(new) = arm(&project)
            {
                (agents, watcher) = new;
                has_changed = true;
            }
            if has_changed && wake.send(Wake::Changed).is_err() {
                return;
            }
        }
    });
    Ok(())
}

struct Scheduler<'a> {
    worker: &'a Worker,
    printed: &'a Printed,
    /// Given if this home has joined a remote.
    syncing: Option<&'a BackgroundSync>,
    /// Given if other machines may hand it tasks.
    presence: Option<Presence>,
    roles: Vec<Role>,
    threads: HashMap<Role, ThreadState>,
    /// One name for each task that is in hand.
    running: Vec<AgentName>,
    was_ready_to_warm_up: bool,
    /// How many changes there have been, and how many when the agents were last listed.
    changes: u64,
    changes_when_listed: u64,
    next_unprompted: Instant,
}

impl<'a> Scheduler<'a> {
    fn announce(&self, agents: &[Agent]) {
        let Some(presence) = &self.presence else { return };
        let ready = agents.iter().filter(|agent| self.worker.runner(agent).is_ok());
        if let Err(error) = presence.announce(ready.map(|agent| agent.name.clone()).collect()) {
            self.worker.warn(&format!("no other machine will hand it a task: {error}"));
        }
    }

    fn list_roles(&mut self) {
        if self.changes_when_listed != self.changes
            && let Ok(agents) = self.worker.agents()
        {
            self.announce(&agents);
            self.roles = agents.into_iter().map(|agent| Role::Agent(agent.name)).collect();
            self.roles.extend([Role::Forge, Role::Merges, Role::Notices]);
        }
        self.changes_when_listed = self.changes;
        self.roles.sort_by_key(|role| self.threads.get(role).and_then(|state| state.worked));
    }

    /// Under `--jobs`, the next free place goes to an agent for whose review some work waits.
    fn put_reviewers_first(&mut self) {
        let open = WorkRecord::open(&self.worker.project).unwrap_or_default();
        let reviewers: HashSet<&AgentName> =
            open.iter().filter_map(WorkRecord::open_round).flat_map(|round| &round.reviewers).collect();
        self.roles.sort_by_key(|role| !matches!(role, Role::Agent(name) if reviewers.contains(name)));
    }

    fn is_idle(&self) -> bool {
        self.running.is_empty() && self.busy_roles().next().is_none()
    }

    /// The merges' worktree is warmed once agents have been busy for a while, and only for as long as they are.
    fn note_whether_busy(&mut self) {
        let is_looking = |role: &Role| {
            let is_due = |state: &ThreadState| state.busy_since.is_some() || state.seen != self.changes;
            matches!(role, Role::Agent(_)) && self.threads.get(role).is_none_or(is_due)
        };
        let mut busy_since = self.worker.busy_since.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.running.is_empty() {
            busy_since.get_or_insert_with(Instant::now);
        } else if !self.roles.iter().any(is_looking) {
            *busy_since = None;
        }
        drop(busy_since);
        let is_ready = self.worker.is_ready_to_warm_up();
        self.changes += u64::from(is_ready && !self.was_ready_to_warm_up);
        self.was_ready_to_warm_up = is_ready;
    }

    fn busy_roles(&self) -> impl Iterator<Item = &Role> {
        self.threads.iter().filter(|(_, state)| state.busy_since.is_some()).map(|(role, _)| role)
    }

    fn has_room_for_an_agent(&self) -> bool {
        let running = self.busy_roles().filter(|role| matches!(role, Role::Agent(_))).count() + self.running.len();
        let is_within_jobs = self.worker.options.jobs.is_none_or(|jobs| running < jobs.get());
        // No task starts before the forge has said what is merged, and what is no longer wanted.
        let has_heard = self.threads.get(&Role::Forge).is_some_and(|state| state.last.is_some());
        has_heard && is_within_jobs && self.worker.merge_backlog.load(Ordering::Relaxed) <= MOST_AWAITING_MERGE
    }

    /// Starts a look for each role that has not seen the latest change. Returns when the next that rests may look.
    fn start_looks<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>) -> Option<Instant> {
        let is_finishing = self.worker.options.until_idle && self.is_idle();
        if self.worker.options.jobs.is_some() && self.has_room_for_an_agent() {
            self.put_reviewers_first();
        }
        let mut next_start = None;
        for role in self.roles.clone() {
            if matches!(role, Role::Agent(_)) && !self.has_room_for_an_agent() {
                continue;
            }
            let state = self.threads.entry(role.clone()).or_default();
            if state.busy_since.is_some() || state.seen == self.changes {
                continue;
            }
            if let Some(until) = state.rests_until
                && Instant::now() < until
                && !is_finishing
            {
                next_start = next_start.into_iter().chain([until]).min();
                continue;
            }
            state.busy_since = Some(Instant::now());
            state.seen = self.changes;
            let is_first = state.last.is_none_or(|last| last == PollResult::Elsewhere);
            let own = self.running.iter().filter(|name| matches!(&role, Role::Agent(agent) if agent == *name)).count();
            let look = Look { worker: self.worker, printed: self.printed, role, is_first, own };
            scope.spawn(move || look.run());
        }
        next_start
    }

    fn note_look(&mut self, role: Role, look: PollResult) {
        let now = Instant::now();
        let factor = rest_factor(&role);
        let shortest = if self.running.is_empty() { Duration::ZERO } else { SHORTEST_REST_BESIDE_WORK };
        let state = self.threads.entry(role).or_default();
        let took = state.busy_since.take().map_or(Duration::ZERO, |since| now - since);
        state.last = Some(look);
        state.rests_until = Some(now + (took * factor).clamp(shortest, LONGEST_REST));
        match look {
            PollResult::Worked => {
                self.changes += 1;
                state.worked = Some(now);
                state.rests_until = None;
            }
            PollResult::Elsewhere => self.next_unprompted = self.next_unprompted.min(now + store::POLL),
            PollResult::Idle => {}
        }
    }

    fn note_end(&mut self, name: AgentName, has_failed: bool) {
        if let Some(at) = self.running.iter().position(|other| *other == name) {
            self.running.swap_remove(at);
        }
        self.changes += 1;
        forge::note_work(self.worker);
        self.syncing.inspect(|syncing| syncing.hurry());
        // Its review, its merge or its pull request may be due now.
        let now = Instant::now();
        for (_, state) in self.threads.iter_mut().filter(|(role, _)| **role != Role::Notices) {
            state.rests_until.take_if(|until| *until <= now + SHORTEST_REST_BESIDE_WORK);
        }
        let state = self.threads.entry(Role::Agent(name)).or_default();
        state.rests_until = None;
        // The same would be met again at once, so the agent looks only after the next change.
        if has_failed {
            state.seen = self.changes;
        }
    }

    fn run<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>, woken: &Receiver<Wake>, show: &mut dyn FnMut(Event)) {
        loop {
            self.list_roles();
            self.note_whether_busy();
            // A fault of our own would be met again at each look.
            let is_stopping = SignalGuard::was_signalled() || self.worker.has_crashed.load(Ordering::Relaxed);
            let next_start = if is_stopping { None } else { self.start_looks(scope) };
            if (self.worker.options.until_idle || is_stopping) && self.is_idle() {
                if is_stopping || !(forge::ask_for_last_poll(self.worker) || self.worker.sync_if_brief()) {
                    return;
                }
                self.changes += 1;
            }
            let patience = next_start.map_or(TICK, |at| TICK.min(at.saturating_duration_since(Instant::now())));
            for wake in woken.recv_timeout(patience).into_iter().chain(woken.try_iter()) {
                match wake {
                    Wake::Changed => self.changes += 1,
                    Wake::Told(event) => show(event),
                    Wake::Looked(role, look) => self.note_look(role, look),
                    Wake::Began(name) => {
                        self.running.push(name.clone());
                        self.note_look(Role::Agent(name), PollResult::Worked);
                    }
                    Wake::Ended { agent, has_failed } => self.note_end(agent, has_failed),
                }
            }
            if Instant::now() >= self.next_unprompted {
                self.changes += 1;
                self.next_unprompted = Instant::now() + UNPROMPTED;
            }
        }
    }
}

fn serve(worker: &Worker, woken: &Receiver<Wake>, show: &mut dyn FnMut(Event)) -> Result<()> {
    watch(worker.project.clone(), worker.wake.clone())?;
    let syncing = BackgroundSync::start(&worker.project.home, &worker.env);
    worker.sync_if_brief();
    let printed = Printed::default();
    let mut scheduler = Scheduler {
        worker,
        printed: &printed,
        syncing: syncing.as_ref(),
        presence: (syncing.is_some() && !worker.options.until_idle).then(|| Presence::of(&worker.project)),
        roles: Vec::new(),
        threads: HashMap::new(),
        running: Vec::new(),
        was_ready_to_warm_up: false,
        changes: 1,
        changes_when_listed: 0,
        next_unprompted: Instant::now() + UNPROMPTED,
    };
    thread::scope(|scope| scheduler.run(scope, woken, show));
    if worker.has_crashed.load(Ordering::Relaxed) {
        return Err(fail!("a fault in oacp itself cut some work short").hint("start the worker again, and report it"));
    }
    Ok(())
}

pub fn work(options: Options, env: &Env, grammar: Grammar, mut show: impl FnMut(Event)) -> Result<()> {
    let signals = SignalGuard::up();
    let (wake, woken) = mpsc::channel();
    let mut warned = HashSet::new();
    // A fault that lasts is met at every look, and told once.
    let mut show = |event: Event| {
        if event.event != EventKind::Warning || warned.insert((event.agent.clone(), event.detail.clone())) {
            show(event);
        }
    };
    let outcome = Worker::gather(options, env, grammar, wake).and_then(|worker| serve(&worker, &woken, &mut show));
    for wake in woken.try_iter() {
        if let Wake::Told(event) = wake {
            show(event);
        }
    }
    if let Some(signal) = signals.absorb() {
        show(Event::new(None, None, EventKind::Stopped, &format!("the worker ends on {signal}")));
    }
    outcome
}
