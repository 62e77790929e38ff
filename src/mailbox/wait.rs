//! Waiting for mail: file notifications, and a slow poll for folders that send none.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, SyncSender},
    time::{Duration, Instant},
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::{
    filter::Filter,
    post::{Letter, Post, Sieve, Tray},
};
use crate::{
    error::{Result, fail},
    store::Stamp,
    time::{Span, Time},
    workspace::Agent,
};

const POLL: Duration = Duration::from_secs(2);

/// Rings when a file in one of its folders changes. Make it before looking, so that no change is missed.
pub struct Bell {
    rung: Receiver<()>,
    /// Keeps the channel open where there is no watcher.
    _ring: SyncSender<()>,
    _watcher: Option<RecommendedWatcher>,
}

impl Bell {
    /// A folder that cannot be watched is left to the poll.
    pub fn on(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let (_ring, rung) = mpsc::sync_channel(1);
        let ring = _ring.clone();
        let mut _watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = ring.try_send(());
            }
        })
        .ok();
        if let Some(watcher) = &mut _watcher {
            folders.into_iter().for_each(|folder| drop(watcher.watch(&folder, RecursiveMode::NonRecursive)));
        }
        Self { rung, _ring, _watcher }
    }

    /// Returns on a change, or when it is time to poll.
    pub fn wait(&self) {
        self.wait_at_most(POLL);
    }

    fn wait_at_most(&self, time: Duration) {
        let _ = self.rung.recv_timeout(time.min(POLL));
    }
}

/// The first message in the inbox that passes `filter`, whenever it came. It stays there.
pub fn wait(agent: &Agent, filter: &Filter, timeout: Span) -> Result<Letter> {
    let (bell, started) = (Bell::on([agent.inbox()]), Instant::now());
    let sieve = Sieve::any_of(filter.reply_to.as_deref());
    let (mut seen, mut policy) = (HashMap::new(), [None, None]);
    loop {
        // Under a new policy, held mail may have become readable.
        let current = [agent.config_file(), agent.pins_file()].map(|file| Stamp::of(&file));
        if std::mem::replace(&mut policy, current) != current {
            seen.clear();
        }
        let changed = |path: &Path| {
            let stamp = Stamp::of(path);
            seen.insert(path.to_owned(), stamp) != Some(stamp)
        };
        let mut letters = Post::of_agent(agent, Time::now()).scan(&[Tray::Inbox], changed, &sieve)?.into_iter();
        if let Some(letter) =
            letters.find(|letter| letter.message.is_whole() && filter.passes(&letter.summary(), letter.created()))
        {
            return Ok(letter);
        }
        match Duration::from_secs(timeout.seconds().unsigned_abs()).checked_sub(started.elapsed()) {
            Some(left) => bell.wait_at_most(left),
            None => {
                return Err(fail!("no such message came for {} in time", agent.name)
                    .hint("wait again; `oacp status` shows what the other agents are doing")
                    .nothing());
            }
        }
    }
}

/// The id of the message whose reply is awaited. The agent may have no copy of that message.
pub fn whole_id(agent: &Agent, typed: String, now: Time) -> Result<String> {
    match Post::of_agent(agent, now).find(&typed, Tray::EVERY) {
        Err(_) if typed.starts_with("msg-") && typed.split('-').count() > 3 => Ok(typed),
        found => found.map(|letter| letter.id()),
    }
}
