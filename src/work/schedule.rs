//! The worker's loop. It sleeps until a file changes, and then has each free post look for work.

use std::{
    collections::HashMap,
    sync::mpsc::{self, Sender},
    thread,
    time::{Duration, Instant},
};

use super::{
    chores,
    crew::{Crew, Event, Happening, Look, Options, Post, Wake},
    turn,
};
use crate::{
    env::Env,
    error::Result,
    process::Shield,
    remote::Courier,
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

fn look(crew: &Crew, post: &Post, last: Option<Look>, told: &chores::Told) -> Look {
    let (agent, looked) = match post {
        Post::Agent(name) => (
            Some(name),
            turn::take_turn(crew, &crew.project.agent(name.clone()), last.is_none_or(|last| last == Look::Elsewhere)),
        ),
        Post::Merges => (None, chores::merge(crew)),
        Post::Notices => (None, chores::notify(crew, told)),
    };
    looked.map_err(|error| crew.tell(agent, None, Happening::Warning, error)).unwrap_or(Look::Idle)
}

pub fn work(options: Options, env: &Env, mut show: impl FnMut(Event)) -> Result<()> {
    let (shield, (wake, woken)) = (Shield::up(), mpsc::channel());
    let mut warned = std::collections::HashSet::new();
    // A fault that lasts is met at every look, and told once.
    let mut show = |event: Event| {
        if event.event != Happening::Warning
            || warned.insert(event.detail.clone() + event.agent.as_deref().unwrap_or_default())
        {
            show(event);
        }
    };
    let outcome = Crew::gather(options, env, wake.clone()).and_then(|crew| {
        watch(crew.project.clone(), wake)?;
        let _courier = Courier::start(&crew.project.home, &crew.env);
        crew.sync_if_brief();
        let (crew, told) = (&crew, &chores::Told::default());
        let (mut duties, mut changes, mut counted, mut posts) = (HashMap::<Post, Duty>::new(), 1, 0, Vec::new());
        let mut next_look = Instant::now() + UNPROMPTED;
        thread::scope(|scope| {
            loop {
                if std::mem::replace(&mut counted, changes) != changes
                    && let Ok(agents) = crew.agents()
                {
                    posts = agents
                        .into_iter()
                        .map(|agent| Post::Agent(agent.name))
                        .chain([Post::Merges, Post::Notices])
                        .collect();
                }
                posts.sort_by_key(|post| duties.get(post).and_then(|duty| duty.worked));
                for post in posts.iter().filter(|_| !Shield::is_struck()) {
                    let running =
                        duties.iter().filter(|(post, duty)| duty.is_busy && matches!(post, Post::Agent(_))).count();
                    let has_room =
                        !matches!(post, Post::Agent(_)) || crew.options.jobs.is_none_or(|jobs| running < jobs.get());
                    let duty = duties.entry(post.clone()).or_default();
                    if has_room && !duty.is_busy && duty.seen < changes {
                        (duty.is_busy, duty.seen) = (true, changes);
                        let (post, last) = (post.clone(), duty.last);
                        scope.spawn(move || {
                            let looked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                                look(crew, &post, last, told)
                            }));
                            crew.wake.send(Wake::Looked(post, looked.unwrap_or(Look::Idle))).is_ok()
                        });
                    }
                }
                if (crew.options.until_idle || Shield::is_struck()) && !duties.values().any(|duty| duty.is_busy) {
                    crew.sync_if_brief();
                    return Ok(());
                }
                for wake in woken.recv_timeout(TICK).into_iter().chain(woken.try_iter()) {
                    match wake {
                        Wake::Changed => changes += 1,
                        Wake::Told(event) => show(event),
                        Wake::Looked(post, look) => {
                            let duty = duties.entry(post).or_default();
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
    shield.absorb();
    outcome
}
