//! A brief command, such as a call of git: its output is collected, and it is ended if it takes too long.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    process::{ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::Signal,
};

use super::{
    launch::{self, Child},
    spec::{Input, ProcessSpec},
};
use crate::base::error::{Result, fail};

/// How soon the end of a command is noticed, if something that it has left behind keeps its pipes open.
const TICK: Duration = Duration::from_millis(100);
/// How long a command has to end by itself before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// How much of its standard error is kept.
const MOST_COMPLAINT_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub struct BriefLimits {
    pub time: Duration,
    /// Once it has printed this much, it is ended.
    pub output_bytes: usize,
}

impl BriefLimits {
    pub fn of_time(time: Duration) -> Self {
        Self { time, output_bytes: usize::MAX }
    }
}

#[derive(Clone)]
pub struct Output {
    /// `None` if it was ended because it had printed enough.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// Whether something else has ended it, as a halt does. A sandbox passes that on as a shell would.
    pub fn was_ended(&self) -> bool {
        let signals = [Signal::TERM, Signal::KILL].map(Signal::as_raw);
        let signal = self.status.and_then(|status| status.signal()).or(self.code().map(|code| code - 128));
        signal.is_some_and(|signal| signals.contains(&signal))
    }

    /// Its status and its standard error, for a message.
    pub fn complaint(&self) -> String {
        let status = self.status.map_or("too much output".into(), |status| status.to_string());
        format!("{status}: {}", String::from_utf8_lossy(&self.stderr).trim())
    }
}

/// One of a child's two outputs.
struct Pipe {
    /// `None` once it has ended.
    source: Option<File>,
    bytes: Vec<u8>,
}

impl Pipe {
    fn of(source: Option<impl Into<OwnedFd>>) -> Self {
        Self { source: source.map(|source| File::from(source.into())), bytes: Vec::new() }
    }

    fn read_once(&mut self) -> io::Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        let mut chunk = [0; 1 << 16];
        match source.read(&mut chunk)? {
            0 => self.source = None,
            count => self.bytes.extend(&chunk[..count]),
        }
        Ok(())
    }
}

/// Reads from each pipe that has something within this time. Returns whether any had.
fn read_ready(pipes: [&mut Pipe; 2], patience: Duration) -> io::Result<bool> {
    let open: Vec<&mut Pipe> = pipes.into_iter().filter(|pipe| pipe.source.is_some()).collect();
    let sources = open.iter().filter_map(|pipe| pipe.source.as_ref());
    let mut polled: Vec<PollFd> = sources.map(|source| PollFd::new(source, PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(patience).ok().as_ref()) {
        Err(Errno::INTR) => return Ok(true),
        outcome => outcome?,
    };
    let are_ready: Vec<bool> = polled.iter().map(|pipe| !pipe.revents().is_empty()).collect();
    for (pipe, is_ready) in open.into_iter().zip(&are_ready) {
        if *is_ready {
            pipe.read_once()?;
        }
    }
    Ok(are_ready.contains(&true))
}

/// `None` if it is still running at the deadline.
fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    let mut pause = Duration::from_micros(20);
    loop {
        let status = child.try_wait()?;
        if status.is_some() || Instant::now() >= deadline {
            return Ok(status);
        }
        thread::sleep(pause);
        pause = TICK.min(pause * 3 / 2);
    }
}

/// Ends the child and its group, though they ignore SIGTERM.
fn stop(child: &mut Child) {
    let _ = child.signal(Signal::TERM.as_raw());
    let _ = wait_until(child, Instant::now() + GRACE);
    let _ = child.signal(Signal::KILL.as_raw());
    let _ = wait_until(child, Instant::now() + GRACE);
}

/// `None` if it has not ended in time.
fn collect(child: &mut Child, limits: BriefLimits) -> io::Result<Option<Output>> {
    let deadline = Instant::now() + limits.time;
    let mut stdout = Pipe::of(child.stdout().take());
    let mut stderr = Pipe::of(child.stderr().take());
    let mut status = None;
    while stdout.source.is_some() || stderr.source.is_some() {
        if Instant::now() >= deadline {
            return Ok(None);
        }
        if stdout.bytes.len() >= limits.output_bytes {
            return Ok(Some(Output { status: None, stdout: stdout.bytes, stderr: stderr.bytes }));
        }
        let patience = if status.is_some() { Duration::ZERO } else { TICK };
        let has_read = read_ready([&mut stdout, &mut stderr], patience)?;
        stderr.bytes.truncate(MOST_COMPLAINT_BYTES);
        if status.is_some() && !has_read {
            // Only something that it has left running, such as a hook's daemon, still has the pipes.
            break;
        }
        status = child.try_wait()?;
    }
    let Some(status) = wait_until(child, deadline)? else { return Ok(None) };
    Ok(Some(Output { status: Some(status), stdout: stdout.bytes, stderr: stderr.bytes }))
}

pub fn run(spec: ProcessSpec, limits: BriefLimits) -> Result<Output> {
    let name = spec.program.display();
    let input = match &spec.input {
        Input::Bytes(bytes) if bytes.is_empty() => Stdio::null(),
        Input::Bytes(_) => Stdio::piped(),
        Input::File(file) => file.try_clone().map_err(|error| fail!("cannot give {name} its input: {error}"))?.into(),
    };
    see_through(launch::spawn(&spec, input)?, spec, limits)
}

/// Gives a command that has started its input, and collects its output.
pub(super) fn see_through(mut child: Child, spec: ProcessSpec, limits: BriefLimits) -> Result<Output> {
    let name = spec.program.display();
    if let (Some(mut stdin), Input::Bytes(bytes)) = (child.stdin().take(), spec.input) {
        thread::spawn(move || stdin.write_all(&bytes));
    }
    let collected = collect(&mut child, limits);
    let has_exited = matches!(&collected, Ok(Some(output)) if output.status.is_some());
    if !has_exited {
        stop(&mut child);
    }
    match collected {
        Ok(Some(output)) => Ok(output),
        Ok(None) => Err(fail!("{name} gave no answer in {} seconds", limits.time.as_secs())),
        Err(error) => Err(fail!("{name} was lost: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::base::process::{ChildEnv, Confinement};

    const AMPLE: Duration = Duration::from_secs(300);

    fn shell(script: &str) -> ProcessSpec {
        ProcessSpec::shell(script, Path::new("/"), ChildEnv::empty(), Confinement::Trusted)
    }

    #[test]
    fn a_process_gets_its_input_and_only_the_variables_that_it_is_given() {
        let mut spec = shell("cat; echo \"$GIVEN ${HOME-unset}\"; echo oops >&2; exit 3");
        spec.env.set("GIVEN", "yes");
        spec.input = vec![b'x'; 200_000].into();
        let output = run(spec, BriefLimits::of_time(AMPLE)).unwrap();
        assert_eq!(output.stdout[199_999..], *b"xyes unset\n");
        assert_eq!(output.complaint(), "exit status: 3: oops");
    }

    #[test]
    fn a_daemon_that_keeps_the_pipes_open_is_not_waited_for() {
        let output = run(shell("sleep 600 & echo $!"), BriefLimits::of_time(AMPLE)).unwrap();
        let daemon = String::from_utf8(output.stdout).unwrap();
        let killed = run(shell(&format!("kill {daemon}")), BriefLimits::of_time(AMPLE)).unwrap();
        assert_eq!(killed.code(), Some(0));
    }

    #[test]
    fn a_command_that_ignores_sigterm_is_killed_at_its_limit() {
        let spec = shell("trap '' TERM; echo ready; while :; do sleep 1; done");
        let mut child = launch::spawn(&spec, Stdio::null()).unwrap();
        child.stdout().as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
        assert!(collect(&mut child, BriefLimits::of_time(Duration::ZERO)).unwrap().is_none());
        stop(&mut child);
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(9));
    }

    #[test]
    fn endless_output_is_cut() {
        let output = run(shell("yes"), BriefLimits { time: AMPLE, output_bytes: 1000 }).unwrap();
        assert!(output.status.is_none());
        assert!((1000..100_000).contains(&output.stdout.len()));
    }
}
