//! Syncs in the background of a command that waits. All that do so in one home share one pace.

use std::{sync::mpsc, thread, time::Duration};

use super::{
    settings::{Remote, SyncState},
    sync::Exchange,
};
use crate::{
    base::{
        env::Env,
        error::Result,
        store::{Guarded, Lock},
        time::Time,
    },
    protocol::workspace::Home,
};

/// Between syncs with a remote on this host, and with any other.
const NEAR: Duration = Duration::from_secs(1);
const FAR: Duration = Duration::from_secs(10);
/// Each failure doubles the pause, up to this many times its length.
const MOST_PATIENCE: u32 = 32;
/// How long a command that is ending waits for a sync under way. One that is cut short loses nothing.
const PARTING: Duration = Duration::from_secs(3);

#[derive(PartialEq)]
enum Signal {
    Hurry,
    Stop,
}

/// It stops when it is dropped.
pub struct BackgroundSync {
    signals: mpsc::Sender<Signal>,
    stopped: mpsc::Receiver<()>,
}

/// Syncs unless another command is doing so or just has. Returns the pause until the next.
fn round(home: &Home, env: &Env) -> (Duration, Result<()>) {
    let Ok(remote) = Remote::of(home) else { return (FAR, Ok(())) };
    let pause = if remote.is_near() { NEAR } else { FAR };
    let is_fresh = |at: Time| (0..pause.as_secs() as i64 - 1).contains(&Time::now().seconds_since(at));
    let sync = || {
        let lock = Lock::if_free(Guarded::Remote, &home.remote_file().with_added_extension("lock"))?
            .filter(|_| !SyncState::of(home).synced_at_utc.is_some_and(is_fresh));
        lock.map(|_lock| {
            Exchange { home, remote: &Remote::of(home)?, env, is_paced: true, replaces: false }.run(&mut Vec::new())
        })
        .transpose()
        .map(drop)
    };
    (pause, sync())
}

impl BackgroundSync {
    /// `None` for a home that has joined no remote. `oacp remote status` tells of its failures.
    pub fn start(home: &Home, env: &Env) -> Option<Self> {
        let (home, env) = (home.remote_file().exists().then(|| home.clone())?, env.clone());
        let ((signals, signalled), (has_stopped, stopped)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            let (_has_stopped, mut patience) = (has_stopped, 1);
            loop {
                let (pause, outcome) = round(&home, &env);
                patience = outcome
                    .inspect_err(|error| log::debug!("a sync failed: {error}"))
                    .map_or(MOST_PATIENCE.min(2 * patience), |()| 1);
                let first = signalled.recv_timeout(pause * patience).ok();
                if first.into_iter().chain(signalled.try_iter()).any(|signal| signal == Signal::Stop) {
                    return;
                }
            }
        });
        Some(Self { signals, stopped })
    }

    /// Has the next sync come at once, where the remote has no rate limit.
    pub fn hurry(&self) {
        let _ = self.signals.send(Signal::Hurry);
    }
}

impl Drop for BackgroundSync {
    fn drop(&mut self) {
        let _ = (self.signals.send(Signal::Stop), self.stopped.recv_timeout(PARTING));
    }
}
