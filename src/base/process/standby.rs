//! A sandbox takes longer to start than most brief commands take to run. A standby is one that has been started ahead of time,
//! with a shell in it that waits for one command.

use std::{
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Mutex, PoisonError},
};

use rustix::process::Signal;

use super::{
    brief::{self, BriefLimits, Output},
    launch::{self, Child},
    spec::{ChildEnv, Confinement, Input, ProcessSpec},
};
use crate::base::{
    error::Result,
    store::{Core, Untrusted},
    text::shell_word,
};

/// The shell takes only one line from its input, and leaves the rest for the command.
const WAIT: &str = r#"read -r line && . "$0""#;
const SCRIPT_FILE: &str = "standby.sh";

#[derive(Debug)]
pub struct Standby {
    /// `None` once it has had its command.
    shell: Mutex<Option<Child>>,
    /// The sandbox can read it, and no other can write there.
    folder: PathBuf,
}

/// `None` unless it is text.
fn quoted(word: impl AsRef<OsStr>) -> Option<String> {
    Some(shell_word(word.as_ref().to_str()?).into_owned())
}

/// What makes a shell become the command. `None` if no shell can.
fn script_of(spec: &ProcessSpec) -> Option<String> {
    if spec.output_file.is_some() || matches!(spec.input, Input::File(_)) {
        return None;
    }
    let mut script = format!("cd {} || exit\n", quoted(&spec.folder)?);
    for (name, value) in spec.env.variables() {
        script += &format!("export {}={}\n", quoted(name)?, quoted(value)?);
    }
    let mut words = vec![quoted(launch::locate(spec).ok()?)?];
    for arg in &spec.args {
        words.push(quoted(arg)?);
    }
    Some(format!("{script}exec {}\n", words.join(" ")))
}

impl Standby {
    /// Under bubblewrap, it ends with the thread that starts it.
    pub fn start(confinement: Confinement, folder: &Path) -> Result<Self> {
        let mut spec = ProcessSpec::shell(WAIT, Path::new("/"), ChildEnv::empty(), confinement);
        spec.arg(folder.join(SCRIPT_FILE));
        let shell = launch::spawn(&spec, Stdio::piped())?;
        Core::of_this_thread().send_away(shell.id());
        Ok(Self { shell: Mutex::new(Some(shell)), folder: folder.into() })
    }

    /// The shell, which is now running the command. `None` if it cannot.
    fn hand_over(&self, spec: &ProcessSpec) -> Option<Child> {
        let mut shell = self.shell.lock().unwrap_or_else(PoisonError::into_inner);
        let has_ended = shell.as_mut()?.try_wait().ok()?.is_some();
        if has_ended {
            *shell = None;
        }
        let input = shell.as_mut()?.stdin().as_mut()?;
        Untrusted(&self.folder).write(SCRIPT_FILE, script_of(spec)?).ok()?;
        input.write_all(b"\n").ok()?;
        shell.take()
    }

    /// Like [`brief::run`], for a command that has the same confinement. If this standby cannot run it, it starts as usual.
    pub fn run(&self, spec: ProcessSpec, limits: BriefLimits) -> Result<Output> {
        match self.hand_over(&spec) {
            Some(shell) => brief::see_through(shell, spec, limits),
            None => brief::run(spec, limits),
        }
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some(shell) = self.shell.get_mut().unwrap_or_else(PoisonError::into_inner) {
            let _ = shell.signal(Signal::KILL.as_raw());
            let _ = shell.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::base::process::Process;

    /// With the process of its shell.
    fn start(folder: &Path) -> (Standby, Process) {
        let standby = Standby::start(Confinement::Trusted, folder).unwrap();
        let id = standby.shell.lock().unwrap().as_ref().unwrap().id();
        (standby, Process::of(id as i32))
    }

    fn run(standby: &Standby, spec: ProcessSpec) -> Output {
        standby.run(spec, BriefLimits::of_time(Duration::from_secs(300))).unwrap()
    }

    fn shell(script: &str) -> ProcessSpec {
        ProcessSpec::shell(script, Path::new("/usr"), ChildEnv::empty(), Confinement::Trusted)
    }

    fn id_of_a_command(standby: &Standby) -> i32 {
        String::from_utf8(run(standby, shell("printf $$")).stdout).unwrap().parse().unwrap()
    }

    #[test]
    fn its_command_gets_the_same_words_variables_folder_and_input_as_any_other() {
        let folder = tempfile::tempdir().unwrap();
        let text = "it's \"$HOME\" `id` \\ *\n-e ";
        let mut spec = shell(r#"printf '[%s]' "$0" "$@" "$GIVEN" "${HOME-unset}" "$PWD"; cat; echo oops >&2; exit 3"#);
        spec.args([text, ""]).env.set("GIVEN", text);
        spec.input = "first\n\0second".into();
        let output = run(&start(folder.path()).0, spec);
        assert_eq!(output.stdout, format!("[{text}][][{text}][unset][/usr]first\n\0second").as_bytes());
        assert_eq!(output.complaint(), "exit status: 3: oops");
    }

    #[test]
    fn it_runs_one_command_and_any_later_one_starts_as_usual() {
        let folder = tempfile::tempdir().unwrap();
        let (standby, shell) = start(folder.path());
        assert_eq!(id_of_a_command(&standby), shell.id);
        assert_ne!(id_of_a_command(&standby), shell.id);
    }

    #[test]
    fn a_word_that_is_not_text_reaches_its_command_unchanged() {
        use std::os::unix::ffi::OsStrExt;
        let folder = tempfile::tempdir().unwrap();
        let mut spec = shell(r#"printf %s "$0""#);
        spec.arg(OsStr::from_bytes(b"caf\xe9"));
        assert_eq!(run(&start(folder.path()).0, spec).stdout, b"caf\xe9");
    }

    #[test]
    fn a_command_starts_as_usual_if_the_shell_has_been_killed() {
        let folder = tempfile::tempdir().unwrap();
        let (standby, shell) = start(folder.path());
        standby.shell.lock().unwrap().as_mut().unwrap().signal(Signal::KILL.as_raw()).unwrap();
        while shell.is_alive() {
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_ne!(id_of_a_command(&standby), shell.id);
    }

    #[test]
    fn dropping_one_that_has_had_no_command_ends_its_shell() {
        let folder = tempfile::tempdir().unwrap();
        let (standby, shell) = start(folder.path());
        assert!(shell.is_alive());
        drop(standby);
        assert!(!shell.is_alive());
    }
}
