//! A job is a command of the user's, watched until it and all its children have ended.

use std::{
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    process::{Command, ExitStatus, Stdio},
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag, low_level,
};

use super::identity::{self, MARK, Process};
use crate::error::{IoContext, Result, fail};

const TICK: Duration = Duration::from_millis(100);
/// A longer line is handed on in parts.
const LONGEST_LINE: usize = 4 << 20;

pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", script]);
    command
}

struct Signals {
    caught: Arc<AtomicUsize>,
    is_unshielded: Arc<AtomicBool>,
    shields: Mutex<usize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { caught: Arc::default(), is_unshielded: Arc::new(true.into()), shields: 0.into() };
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = flag::register_usize(signal, signals.caught.clone(), signal as usize);
        let _ = flag::register_conditional_default(signal, signals.is_unshielded.clone());
    }
    signals
});

/// While there is one, a signal to stop is only noted, so that jobs can be ended first. The last one lets it act.
pub struct SignalGuard(());

impl SignalGuard {
    pub fn up() -> Self {
        SIGNALS.shields.lock().iter_mut().for_each(|shields| {
            **shields += 1;
            SIGNALS.is_unshielded.store(false, SeqCst);
        });
        Self(())
    }

    pub fn was_signalled() -> bool {
        SIGNALS.caught.load(SeqCst) != 0
    }

    /// The signal has been obeyed, so this process need not die of it.
    pub fn absorb(self) {
        SIGNALS.caught.store(0, SeqCst);
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        let Ok(mut shields) = SIGNALS.shields.lock() else { return };
        *shields -= 1;
        SIGNALS.is_unshielded.store(*shields == 0, SeqCst);
        if *shields == 0 && Self::was_signalled() {
            let _ = low_level::emulate_default_handler(SIGNALS.caught.load(SeqCst) as i32);
        }
    }
}

pub struct Job {
    pub command: Command,
    pub input: String,
    /// Tells its processes from all others, even after this one has died.
    pub mark: String,
    pub limit: Duration,
    /// How long it may print nothing.
    pub silence: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobEnd {
    Exited(ExitStatus),
    TimedOut,
    FellSilent,
    /// Its caller, or a signal, wanted it ended.
    Stopped,
}

enum Event {
    Lines(Stream, String),
    Exited(std::io::Result<ExitStatus>),
}

fn relay(mut source: impl Read + Send + 'static, stream: Stream, events: mpsc::SyncSender<Event>) {
    std::thread::spawn(move || {
        let (mut pending, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
        loop {
            let count = source.read(&mut chunk).unwrap_or(0);
            pending.extend(&chunk[..count]);
            let whole = match memchr::memrchr(b'\n', &chunk[..count]) {
                Some(at) => pending.len() - count + at + 1,
                None if count == 0 || pending.len() > LONGEST_LINE => pending.len(),
                None => 0,
            };
            let lines = String::from_utf8_lossy(pending.drain(..whole).as_slice()).into_owned();
            if events.send(Event::Lines(stream, lines)).is_err() || count == 0 {
                return;
            }
        }
    });
}

/// A file and not a pipe, so that a job never acts on part of its input because we were killed.
fn whole(input: &str) -> std::io::Result<Stdio> {
    if input.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind().map(|()| file.into())
}

impl Job {
    pub fn new(command: Command, mark: String, limit: Duration) -> Self {
        Self { command, input: String::new(), mark, limit, silence: limit }
    }

    /// `hear` gets its output, in whole lines. `goes_on` is asked at its start, and then ten times a second.
    pub fn run(
        mut self,
        mut hear: impl FnMut(Stream, &str),
        mut goes_on: impl FnMut(&Process) -> bool,
    ) -> Result<JobEnd> {
        let (_shield, name) = (SignalGuard::up(), self.command.get_program().to_string_lossy().into_owned());
        let piped = self
            .command
            .env(MARK, &self.mark)
            .process_group(0)
            .stdin(whole(&self.input).cannot("write in", &std::env::temp_dir())?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(|error| fail!("cannot run {name}: {error}"))?;
        let (leader, (sender, events)) = (Process::of(child.id() as i32), mpsc::sync_channel(16));
        child.stdout.take().into_iter().for_each(|out| relay(out, Stream::Out, sender.clone()));
        child.stderr.take().into_iter().for_each(|err| relay(err, Stream::Err, sender.clone()));

        std::thread::spawn(move || sender.send(Event::Exited(child.wait())).is_ok());
        let (began, mut heard, mut asked) = (Instant::now(), Instant::now(), None::<Instant>);
        let end = loop {
            if asked.is_none_or(|at| at.elapsed() >= TICK) {
                asked = Some(Instant::now());
                match () {
                    () if !goes_on(&leader) || SignalGuard::was_signalled() => break Ok(JobEnd::Stopped),
                    () if began.elapsed() > self.limit => break Ok(JobEnd::TimedOut),
                    () if heard.elapsed() > self.silence => break Ok(JobEnd::FellSilent),
                    () => {}
                }
            }
            match events.recv_timeout(TICK) {
                Ok(Event::Lines(stream, lines)) => {
                    heard = Instant::now();
                    hear(stream, &lines);
                }
                Ok(Event::Exited(status)) => {
                    break status.map(JobEnd::Exited).map_err(|error| fail!("{name} was lost: {error}"));
                }
                Err(_) => {}
            }
        };
        identity::end(&self.mark, Some(&leader), true);
        let deadline = Instant::now() + 10 * TICK;
        while let Some(event) =
            deadline.checked_duration_since(Instant::now()).and_then(|left| events.recv_timeout(left).ok())
        {
            if let Event::Lines(stream, lines) = event {
                hear(stream, &lines);
            }
        }
        end
    }
}
