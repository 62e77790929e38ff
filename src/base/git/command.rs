//! Running the `git` program in one folder. It never prompts, and is stopped if it takes too long.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{
    environment::{env_inside, env_of_git},
    memory::{Grounds, Question},
    names::{fields_of, name_of},
    run_tree::RunTree,
    script::Script,
};
use crate::base::{
    error::{Error, ErrorKind, Result, fail},
    process::{self, BriefLimits, ChildEnv, Confinement, Input, Output, ProcessSpec, Standby, sandbox::Right},
    store,
};

#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    time_limit: Duration,
    variables: Vec<(&'static str, String)>,
    /// Each is `key=value`, and overrides the user's settings.
    settings: Vec<&'static str>,
    /// Given if it looks at the files of a run's tree.
    inside: Option<Confinement>,
    /// Given if that sandbox has been started already, for its first command.
    standby: Option<Arc<Standby>>,
    /// Given if its answers may be remembered for as long as these stay the same.
    grounds: Option<Grounds>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let time_limit = Duration::from_secs(20);
        Self {
            folder: folder.to_owned(),
            time_limit,
            variables: Vec::new(),
            settings: Vec::new(),
            inside: None,
            standby: None,
            grounds: None,
        }
    }

    /// For work whose time grows with the repository.
    pub fn patient(folder: &Path) -> Self {
        Self::at(folder).within(Duration::from_secs(1800))
    }

    pub fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn in_folder(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    /// Its processes can then be found and ended by this tag.
    pub fn tagged(&self, tag: &str) -> Self {
        self.with(process::TAG_VARIABLE, tag)
    }

    /// It never uses a repository that only lies around its folder, and takes no file's name for a pattern.
    pub fn kept_to_its_folder(&self, real_parent: &Path) -> Self {
        self.with("GIT_CEILING_DIRECTORIES", real_parent.to_string_lossy()).with("GIT_LITERAL_PATHSPECS", "1")
    }

    /// For a pre-commit hook. It uses the index of the commit that is being made, since `git commit -a` has its own.
    pub fn in_a_commit(mut self, variable: impl Fn(&str) -> Option<String>) -> Self {
        for name in ["GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE"] {
            self.variables.extend(variable(name).map(|value| (name, value)));
        }
        self
    }

    /// With a name to commit under if the user has set none.
    pub fn as_committer(&self, name: &str) -> Self {
        let outside = Self::at(&self.folder).on_settings();
        let has_identity =
            ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|it| outside.run(["var", it]).is_ok());
        if has_identity {
            return self.clone();
        }
        self.named(name)
    }

    /// For a commit that nobody will see.
    pub(super) fn as_anybody(&self) -> Self {
        self.named("oacp")
    }

    fn named(&self, name: &str) -> Self {
        let address = format!("{name}@{}", host());
        let named = self.with("GIT_AUTHOR_NAME", name).with("GIT_COMMITTER_NAME", name);
        named.with("GIT_AUTHOR_EMAIL", &address).with("GIT_COMMITTER_EMAIL", &address)
    }

    pub(super) fn with(&self, name: &'static str, value: impl Into<String>) -> Self {
        let mut git = self.clone();
        git.variables.push((name, value.into()));
        git
    }

    pub(super) fn with_settings(&self, settings: &[&'static str]) -> Self {
        let mut git = self.clone();
        git.settings.extend(settings);
        git
    }

    pub(super) fn inside(&self, confinement: Confinement, standby: Option<Arc<Standby>>) -> Self {
        Self { inside: Some(confinement), standby, ..self.clone() }
    }

    pub(super) fn is_inside(&self) -> bool {
        self.inside.is_some()
    }

    /// Whether it may work on another repository than that of its folder.
    pub(super) fn is_redirected(&self) -> bool {
        self.is_inside() || self.variables.iter().any(|(name, _)| *name == "GIT_DIR")
    }

    pub(super) fn remembering(&self, grounds: Grounds) -> Self {
        Self { grounds: Some(grounds), ..self.clone() }
    }

    /// Returns all that its commands print. The first that reads gets `input`.
    pub(super) fn run_script(&self, script: &Script, input: Vec<u8>) -> Result<Vec<u8>> {
        let ProcessSpec { args, folder, env, confinement, .. } = self.spec()?;
        let mut shell = ProcessSpec::shell(&script.text(), &folder, env, confinement);
        shell.arg("sh").args(args).args(self.flags_of_settings());
        shell.input = input.into();
        let output = self.launch(shell, BriefLimits::of_time(self.time_limit))?;
        if output.code() == Some(0) { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For a command that reads a large file.
    pub(super) fn feed_file(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, file: File) -> Result<()> {
        let output = self.output(args, Input::File(Arc::new(file)), usize::MAX)?;
        if output.code() == Some(0) { Ok(()) } else { Err(self.failure(&output)) }
    }

    /// For a command that prints a large file. It has no name, and is read from its start.
    pub(super) fn print_file(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl Into<Input>,
    ) -> Result<File> {
        let unwritable = |error| fail!("cannot write in {}: {error}", std::env::temp_dir().display());
        let mut file = store::scratch_file().map_err(unwritable)?;
        let mut spec = self.spec_for(args, input.into())?;
        spec.output_file = Some(Arc::new(file.try_clone().map_err(unwritable)?));
        let output = self.launch(spec, BriefLimits::of_time(self.time_limit))?;
        if output.code() != Some(0) {
            return Err(self.failure(&output));
        }
        file.rewind().map_err(unwritable)?;
        Ok(file)
    }

    pub(super) fn without_hooks(&self) -> Self {
        self.with_settings(&["core.hooksPath=/dev/null"])
    }

    /// Git's output without its last line end, or its complaint as the error.
    pub(super) fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        self.feed(args, Vec::new())
    }

    /// For a command whose output is not needed.
    pub(super) fn act(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
        self.run(args).map(drop)
    }

    /// Like [`Git::run`], with `input` on standard input.
    pub(super) fn feed(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl Into<Vec<u8>>,
    ) -> Result<String> {
        self.bytes(args, input).map(|output| text_of(&output))
    }

    /// For a command that was given `-z`.
    pub(super) fn list(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<String>> {
        Ok(fields_of(&self.bytes(args, Vec::new())?))
    }

    /// Like [`Git::feed`], with the output's exact bytes.
    pub(super) fn bytes(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl Into<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let output = self.output(args, input.into(), usize::MAX)?;
        if output.code() == Some(0) { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For a command that says no by exiting 1. Returns whether it said yes, and its output.
    pub(super) fn ask(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<(bool, String)> {
        let output = self.output(args, Vec::new(), usize::MAX)?;
        match output.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, text_of(&output.stdout))),
            _ => Err(self.failure(&output)),
        }
    }

    /// `None` only if git says that there is none: a git that fails must not make a branch look empty.
    pub(super) fn find(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Option<String>> {
        let (exists, found) = self.ask(args)?;
        Ok(exists.then_some(found))
    }

    /// The start of a command's output, and whether there was more. The rest is not computed.
    pub(super) fn start_of(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        bytes: usize,
    ) -> Result<(Vec<u8>, bool)> {
        let mut output = self.output(args, Vec::new(), bytes + 1)?;
        if output.status.is_some_and(|status| !status.success()) {
            return Err(self.failure(&output));
        }
        let has_more = output.stdout.len() > bytes;
        output.stdout.truncate(bytes);
        Ok((output.stdout, has_more))
    }

    fn spec_with(&self, env: ChildEnv, confinement: Confinement) -> ProcessSpec {
        let mut spec = ProcessSpec::new("git", Path::new("."), env, confinement);
        for (name, value) in &self.variables {
            spec.env.set(name, value);
        }
        spec
    }

    fn spec_inside(&self, confinement: Confinement) -> ProcessSpec {
        let mut spec = self.spec_with(env_inside(&confinement), confinement);
        spec.folder = "/".into();
        // A monitor that a run has named could keep any change from us.
        spec.arg("-C").arg(&self.folder).args(["-c", "core.fsmonitor=false"]);
        spec
    }

    /// Git, with the arguments that say where it works.
    fn spec(&self) -> Result<ProcessSpec> {
        if let Some(confinement) = &self.inside {
            return Ok(self.spec_inside(confinement.clone()));
        }
        let mut spec = self.spec_with(env_of_git(), Confinement::Trusted);
        match RunTree::around(&self.folder)? {
            // With `-C`, a folder that is missing gets git's own complaint.
            None => spec.arg("-C").arg(&self.folder),
            Some(tree) if tree.root == self.folder => spec.arg("-C").arg(&tree.record.git_dir).arg("--bare"),
            // A repository in a run's tree has the settings that the run gave it.
            Some(tree) => {
                spec = self.spec_inside(tree.confinement_of_git(Right::Read, None));
                spec.env.set("GIT_CEILING_DIRECTORIES", tree.root.parent().unwrap_or(&tree.root));
                &mut spec
            }
        };
        Ok(spec)
    }

    pub(super) fn output(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl Into<Input>,
        output_bytes: usize,
    ) -> Result<Output> {
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().into()).collect();
        let input = input.into();
        let limits = BriefLimits { time: self.time_limit, output_bytes };
        let (Some(grounds), Input::Bytes(bytes)) = (&self.grounds, &input) else {
            return self.launch(self.spec_for(args, input)?, limits);
        };
        let question = Question {
            grounds: grounds.clone(),
            settings: self.settings.clone(),
            args: args.clone(),
            input: bytes.clone(),
        };
        if let Some(output) = question.recall() {
            return Ok(output);
        }
        self.launch(self.spec_for(args, input)?, limits).inspect(|output| question.remember(output))
    }

    fn launch(&self, spec: ProcessSpec, limits: BriefLimits) -> Result<Output> {
        match &self.standby {
            Some(standby) => standby.run(spec, limits),
            None => process::run(spec, limits),
        }
    }

    fn flags_of_settings(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().flat_map(|setting| ["-c", setting])
    }

    fn spec_for(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: Input) -> Result<ProcessSpec> {
        let mut spec = self.spec()?;
        spec.args(self.flags_of_settings()).args(args);
        spec.input = input;
        Ok(spec)
    }

    pub(super) fn failure(&self, output: &Output) -> Error {
        if output.was_ended() {
            return fail!("git was ended by a signal in {}", self.folder.display()).of_kind(ErrorKind::Stopped);
        }
        fail!("git failed in {}: {}", self.folder.display(), complaint_in(output))
    }
}

fn text_of(output: &[u8]) -> String {
    name_of(output).trim_end_matches('\n').to_owned()
}

/// What git said on standard error, as one line.
pub(super) fn complaint_in(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().split('.').next().unwrap_or_default().into()
}
