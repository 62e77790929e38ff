//! The worker's loop. It sleeps until a file changes, and then has each free role look for work.

use std::{
    collections::HashMap,
    sync::mpsc::{self, Sender},
    thread,
    time::{Duration, Instant},
};

use super::{
    chores, turn,
    worker::{Event, EventKind, Look, Options, Role, Wake, Worker},
};
use crate::{
    env::Env,
    error::Result,
    process::SignalGuard,
    remote::BackgroundSync,
    store,
    task::status,
    workspace::{Agent, Project},
};

/// How often it looks though nothing has changed: a lease or a back-off runs out, and a share sends no notification.
const UNPROMPTED: Duration = Duration::from_secs(30);
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Duty {
    is_busy: bool,
    /// The count of changes when its last look began.
    seen: u64,
    last: Option<Look>,
    /// When it last had work, so that none starves under `--jobs`.
    worked: Option<Instant>,
}

/// Tells of changes until nobody listens.
fn watch(project: Project, wake: Sender<Wake>) -> Result<()> {
    let arm = |project: &Project| {
        let agents = project.agents()?;
        agents
            .iter()
            .map(Agent::leases_dir)
            .chain([project.open_sheets_dir()])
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
                ((agents, watcher), has_changed) = (new, true);
            }
            if has_changed && wake.send(Wake::Changed).is_err() {
                return;
            }
        }
    });
    Ok(())
}

fn look(worker: &Worker, role: &Role, last: Option<Look>, told: &chores::Told) -> Look {
    let (agent, looked) = match role {
        Role::Agent(name) => (
            Some(name),
            turn::take_turn(
                worker,
                &worker.project.agent(name.clone()),
                last.is_none_or(|last| last == Look::Elsewhere),
            ),
        ),
        Role::Merges => (None, chores::merge(worker)),
        Role::Notices => (None, chores::notify(worker, told)),
    };
    looked.map_err(|error| worker.tell(agent, None, EventKind::Warning, error)).unwrap_or(Look::Idle)
}

pub fn work(options: Options, env: &Env, mut show: impl FnMut(Event)) -> Result<()> {
    let (signals, (wake, woken)) = (SignalGuard::up(), mpsc::channel());
    let mut warned = std::collections::HashSet::new();
    // A fault that lasts is met at every look, and told once.
    let mut show = |event: Event| {
        if event.event != EventKind::Warning
            || warned.insert(event.detail.clone() + event.agent.as_deref().unwrap_or_default())
        {
            show(event);
        }
    };
    let outcome = Worker::gather(options, env, wake.clone()).and_then(|worker| {
        watch(worker.project.clone(), wake)?;
        let _syncing = BackgroundSync::start(&worker.project.home, &worker.env);
        worker.sync_if_brief();
        let (worker, told) = (&worker, &chores::Told::default());
        let (mut duties, mut changes, mut counted, mut roles) = (HashMap::<Role, Duty>::new(), 1, 0, Vec::new());
        let mut next_look = Instant::now() + UNPROMPTED;
        thread::scope(|scope| {
            loop {
                if std::mem::replace(&mut counted, changes) != changes
                    && let Ok(agents) = worker.agents()
                {
                    roles = agents
                        .into_iter()
                        .map(|agent| Role::Agent(agent.name))
                        .chain([Role::Merges, Role::Notices])
                        .collect();
                }
                roles.sort_by_key(|role| duties.get(role).and_then(|duty| duty.worked));
                for role in roles.iter().filter(|_| !SignalGuard::was_signalled()) {
                    let running =
                        duties.iter().filter(|(role, duty)| duty.is_busy && matches!(role, Role::Agent(_))).count();
                    let has_room =
                        !matches!(role, Role::Agent(_)) || worker.options.jobs.is_none_or(|jobs| running < jobs.get());
                    let duty = duties.entry(role.clone()).or_default();
                    if has_room && !duty.is_busy && duty.seen < changes {
                        (duty.is_busy, duty.seen) = (true, changes);
                        let (role, last) = (role.clone(), duty.last);
                        scope.spawn(move || {
                            let looked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                                look(worker, &role, last, told)
                            }));
                            worker.wake.send(Wake::Looked(role, looked.unwrap_or(Look::Idle))).is_ok()
                        });
                    }
                }
                if (worker.options.until_idle || SignalGuard::was_signalled())
                    && !duties.values().any(|duty| duty.is_busy)
                {
                    if !worker.sync_if_brief() {
                        return Ok(());
                    }
                    changes += 1;
                }
                for wake in woken.recv_timeout(TICK).into_iter().chain(woken.try_iter()) {
                    match wake {
                        Wake::Changed => changes += 1,
                        Wake::Told(event) => show(event),
                        Wake::Looked(role, look) => {
                            let duty = duties.entry(role).or_default();
                            (duty.is_busy, duty.last) = (false, Some(look));
                            match look {
                                Look::Worked => (changes, duty.worked) = (changes + 1, Some(Instant::now())),
                                Look::Elsewhere => next_look = next_look.min(Instant::now() + store::POLL),
                                Look::Idle => {}
                            }
                        }
                    }
                }
                if Instant::now() >= next_look {
                    (changes, next_look) = (changes + 1, Instant::now() + UNPROMPTED);
                }
            }
        })
    });
    woken.try_iter().for_each(|wake| {
        if let Wake::Told(event) = wake {
            show(event)
        }
    });
    signals.absorb();
    outcome
}
