//! The one place where a process is started.

use std::{
    ffi::OsString,
    fs::File,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use log::debug;
use process_wrap::std::{ChildWrapper, CommandWrap, ProcessGroup, ProcessSession};

use super::spec::{Confinement, ProcessSpec};
use crate::base::{
    env,
    error::{Error, Result, fail},
    store::{HELD_VARIABLE, HeldLocks},
};

/// A process that leads a group of its own, and whose output goes into pipes.
pub type Child = Box<dyn ChildWrapper>;

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());

/// Left to find a name on another `PATH` than ours, the standard library would have to copy this whole process.
pub(super) fn locate(spec: &ProcessSpec) -> Result<PathBuf> {
    let name = &spec.program;
    if name.parent() != Some(Path::new("")) {
        return Ok(name.clone());
    }
    let search_path = spec.env.get("PATH").unwrap_or("/usr/bin:/bin".as_ref());
    match env::find_program(name, search_path).map(std::path::absolute) {
        Some(Ok(path)) => Ok(path),
        _ => Err(fail!("cannot run {}: it is not on PATH", name.display()).hint(format!("install {}", name.display()))),
    }
}

#[allow(clippy::disallowed_methods, reason = "this is the launcher")]
fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// For the entry of a sandbox, which has the variables and the streams that are meant for the command.
pub fn replace_this_process(words: &[OsString]) -> Error {
    let error = command_of(words).exec();
    fail!("cannot run {}: {error}", words[0].display())
}

/// Likewise, but it stays. Returns the child's id.
#[cfg(target_os = "linux")]
pub fn start_in_our_place(words: &[OsString]) -> Result<u32> {
    let child = command_of(words).spawn().map_err(|error| fail!("cannot run {}: {error}", words[0].display()))?;
    Ok(child.id())
}

pub fn spawn(spec: &ProcessSpec, input: Stdio) -> Result<Child> {
    let mut words = Vec::new();
    if let Confinement::Sandbox(sandbox) = &spec.confinement {
        words = sandbox.wrapper(&spec.folder);
        debug!("the sandbox is {words:?}");
    }
    debug!("{} starts in {}", spec.program.display(), spec.folder.display());
    words.push(locate(spec)?.into());
    words.extend(spec.args.iter().cloned());
    let mut command = command_of(&words);
    command.current_dir(&spec.folder);
    command.env_clear().envs(spec.env.variables());
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(file) = &spec.output_file {
        command.stdout(file.try_clone().map_err(|error| fail!("cannot run {}: {error}", spec.program.display()))?);
    }
    let held_locks = HeldLocks::of_this_thread().for_child();
    if !held_locks.is_empty() {
        command.env(HELD_VARIABLE, held_locks);
    }

    let mut command = CommandWrap::from(command);
    if *HAS_TERMINAL {
        // In a mere group, a program that prompts at our terminal would be stopped for good. In a session it has none.
        command.wrap(ProcessSession);
    } else {
        command.wrap(ProcessGroup::leader());
    }
    command.spawn().map_err(|error| fail!("cannot run {}: {error}", words[0].display()))
}
