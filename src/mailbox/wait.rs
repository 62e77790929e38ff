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
    find::{Folder, Mailboxes, MessageFile, Sieve},
};
use crate::{
    error::{Result, fail},
    store::Stamp,
    time::{Span, Time},
    workspace::Agent,
};

const POLL: Duration = Duration::from_secs(2);

/// Wakes its caller when a file in one of its folders changes. Make it before looking, so that no change is missed.
pub struct FolderWatcher {
    changes: Receiver<()>,
    /// Keeps the channel open where there is no watcher.
    _sender: SyncSender<()>,
    _watcher: Option<RecommendedWatcher>,
}

impl FolderWatcher {
    /// A folder that cannot be watched is left to the poll.
    pub fn on(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let (_sender, changes) = mpsc::sync_channel(1);
        let sender = _sender.clone();
        let mut _watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = sender.try_send(());
            }
        })
        .ok();
        if let Some(watcher) = &mut _watcher {
            folders.into_iter().for_each(|folder| drop(watcher.watch(&folder, RecursiveMode::NonRecursive)));
        }
        Self { changes, _sender, _watcher }
    }

    /// Returns on a change, or when it is time to poll.
    pub fn wait(&self) {
        self.wait_at_most(POLL);
    }

    fn wait_at_most(&self, time: Duration) {
        let _ = self.changes.recv_timeout(time.min(POLL));
    }
}

/// The first message in the inbox that passes `filter`, whenever it came. It stays there.
pub fn wait(agent: &Agent, filter: &Filter, timeout: Span) -> Result<MessageFile> {
    let (watcher, started) = (FolderWatcher::on([agent.inbox()]), Instant::now());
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
        let mut messages = Mailboxes::of_agent(agent, Time::now()).scan(&[Folder::Inbox], changed, &sieve)?.into_iter();
        if let Some(mail) =
            messages.find(|mail| mail.message.is_whole() && filter.passes(&mail.summary(), mail.created()))
        {
            return Ok(mail);
        }
        match Duration::from_secs(timeout.seconds().unsigned_abs()).checked_sub(started.elapsed()) {
            Some(left) => watcher.wait_at_most(left),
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
    match Mailboxes::of_agent(agent, now).find(&typed, Folder::EVERY) {
        Err(_) if typed.starts_with("msg-") && typed.split('-').count() > 3 => Ok(typed),
        found => found.map(|mail| mail.id()),
    }
}
