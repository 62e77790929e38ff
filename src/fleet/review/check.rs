//! Running the project's commands, and the evidence that a check leaves.

use std::{
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// How often a sandbox is tried that ends before its command begins.
const STARTS: usize = 3;

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{ErrorKind, Result, fail},
        git::{self, ChangeKind, Git, RunTree, TreeId},
        process::{Confinement, Job, JobEnd, JobEvent, ProcessSpec},
        secrets,
        store::{self, Untrusted, Versioned},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::Evidence,
        plan::{run_log, work_record::process_tag},
        sandbox::{Caches, Confined, Occupant, Slot},
        task::changes::Uncommitted,
    },
    guard::sandbox::Provisions,
    protocol::{
        config::project::ProjectSettings,
        settings::CHECK,
        workspace::{Project, scaffold::Manifest},
    },
};

/// How much of a command's output is kept, from its end.
const KEPT_BYTES: usize = 6000;

/// What the repository's hooks need in a sandbox, beyond what the check has.
pub struct HookNeeds {
    pub git_dir: PathBuf,
    /// The words of their scripts, which may name programs.
    pub scripts: String,
    pub readable: Vec<PathBuf>,
}

/// Where and how one of the project's commands runs.
#[derive(Clone)]
pub struct CheckRunner<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    /// The root of a working tree, in which the command runs in the project's own folder.
    pub folder: &'a Path,
    /// The task that it is run for.
    pub task: Option<&'a str>,
    pub caches: Caches<'a>,
    /// Tells its processes from all others.
    pub process_tag: String,
    pub limit: Duration,
    pub echo: &'a dyn Fn(&str),
    /// Whether its task's log gets what it prints.
    pub is_logged: bool,
    pub hook_needs: Option<&'a HookNeeds>,
    pub may_continue: &'a dyn Fn() -> bool,
}

pub struct CommandResult {
    pub passed: bool,
    /// The end of what it printed.
    pub output: String,
}

/// Whether a pass that is on record for the same tree spares running the check.
#[derive(Clone, Copy, PartialEq)]
pub enum EarlierPass {
    Counts,
    IsIgnored,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: Versioned,
    evidence: Evidence,
}

fn path_of(project: &Project, command: &str, tree: &TreeId) -> PathBuf {
    project.checks_dir().join(format!("{}.json", &store::sha256(format!("{tree} {command}").as_bytes())[..32]))
}

/// If it cannot be read, the check runs again.
pub(super) fn stored_pass(project: &Project, command: &str, tree: &TreeId) -> Option<Evidence> {
    let Stored { evidence, .. } = store::load(&path_of(project, command, tree)).ok()??;
    (evidence.passed && evidence.command == command && evidence.tree.as_ref() == Some(tree)).then_some(evidence)
}

/// Git's id of a working tree's files as they are now, uncommitted and untracked ones included.
pub fn tree_id(tree: &Path, uncommitted: &Uncommitted) -> Result<TreeId> {
    Git::patient(tree).tree_with_all(&uncommitted.files)
}

impl<'a> CheckRunner<'a> {
    pub fn new(project: &'a Project, folder: &'a Path, settings: &'a ProjectSettings) -> Self {
        Self {
            project,
            settings,
            folder,
            task: None,
            caches: Caches::ByHand,
            process_tag: hex::encode(rand::random::<[u8; 16]>()),
            limit: settings.time_limit(),
            echo: &|_| (),
            is_logged: false,
            hook_needs: None,
            may_continue: &|| true,
        }
    }

    /// The same for a command that the worker runs for a task.
    pub fn for_task(self, id: &'a str, caches: Caches<'a>) -> Self {
        Self { task: Some(id), caches, process_tag: process_tag(self.project, id), is_logged: true, ..self }
    }

    fn log(&self, lines: &str) {
        if self.is_logged
            && let Some(id) = self.task
        {
            // A full disk does not end the command.
            let _ = run_log::append(self.project, id, lines);
        }
    }

    /// Says in the task's log what happens next.
    pub fn announce(&self, words: &str) {
        self.log(&format!("== {} {words}", Time::now()));
    }

    /// Returns how it ended, and the end of what it printed.
    fn watch(&self, shell: ProcessSpec, confined: Option<&Confined>) -> Result<(JobEnd, String)> {
        let mut job = Job::new(shell, self.process_tag.clone(), self.limit).start()?;
        let mut output = String::new();
        loop {
            match job.next_event()? {
                JobEvent::Tick if !(self.may_continue)() => job.stop()?,
                JobEvent::Tick => {}
                JobEvent::Lines(_, lines) => {
                    let lines = secrets::mask(&lines);
                    (self.echo)(&lines);
                    self.log(&lines);
                    if let Some(confined) = confined {
                        confined.hear(&lines);
                    }
                    output += &lines;
                    output = text::tail(&output, KEPT_BYTES).into();
                }
                JobEvent::Ended(end) => return Ok((end, output)),
            }
        }
    }

    /// In a run's tree it is confined, whoever asks for it. In a tree of the caller's own it has the caller's rights.
    fn run_in_its_tree(&self, command: &str) -> Result<(JobEnd, String)> {
        for _ in 0..STARTS {
            if let Some(ended) = self.try_in_its_tree(command)? {
                return Ok(ended);
            }
        }
        Err(fail!("the sandbox could not be started, and gives no reason").hint("`oacp doctor` tries it"))
    }

    /// `None` if the sandbox has ended without a word before the command began, as when it is killed.
    fn try_in_its_tree(&self, command: &str) -> Result<Option<(JobEnd, String)>> {
        let folder = Manifest::folder_in(self.project, self.folder)?;
        let Some(tree) = RunTree::around(&store::resolve(self.folder))? else {
            let slot = Slot::take(self.project, self.settings, None)?;
            let mut variables = git::env_outside_hooks();
            if self.settings.uses_forge() {
                variables.remove_forge_tokens();
            }
            slot.tell(self.project, self.task, &mut variables)?;
            return self
                .watch(ProcessSpec::shell(command, &folder, variables, Confinement::Unconfined), None)
                .map(Some);
        };
        let occupant = Occupant {
            project: self.project,
            settings: self.settings,
            task: self.task,
            caches: self.caches,
            command: self.hook_needs.map_or(command, |needs| &needs.scripts),
            client: Provisions::default(),
            readable: self.hook_needs.map(|needs| needs.readable.clone()).unwrap_or_default(),
            broker: None,
            git_dir: self.hook_needs.map_or(tree.own_git_dir(), |needs| needs.git_dir.clone()),
        };
        let confined = Confined::open(&tree, occupant)?;
        let shell = ProcessSpec::shell(command, &folder, confined.variables.clone(), confined.confinement.clone());
        let watched = self.watch(shell, Some(&confined));
        let has_started = confined.close()?;
        let (end, output) = watched?;
        if !has_started && end != JobEnd::Stopped {
            if output.trim().is_empty() {
                return Ok(None);
            }
            return Err(fail!("the sandbox could not be started: {}", output.trim()).hint("`oacp doctor` tries it"));
        }
        Ok(Some((end, output)))
    }

    /// Runs the command of a setting or of a hook, which `key` names. One that is missing, or was stopped, says nothing of
    /// the work, and is an error.
    pub fn run(&self, key: &str, command: &str) -> Result<CommandResult> {
        let (end, mut output) = self.run_in_its_tree(command)?;
        match end {
            JobEnd::Exited(status) if matches!(status.code(), Some(126 | 127)) => {
                let said = output.lines().last().unwrap_or(command);
                let cure = match self.hook_needs {
                    Some(_) => "install it, or have project.prepare do so".into(),
                    None => format!("install it, or correct {key} with `oacp config set`"),
                };
                Err(fail!("a command of {key} is missing or cannot be run: {said}").hint(cure))
            }
            JobEnd::Exited(status) => Ok(CommandResult { passed: status.success(), output }),
            JobEnd::Stopped => Err(fail!("{key} was stopped").hint("run it again").of_kind(ErrorKind::Stopped)),
            JobEnd::TimedOut | JobEnd::FellSilent => {
                let minutes = self.settings.time_limit().as_secs() / 60;
                output += &format!("It was ended after {minutes} minutes, the limit of project.check_minutes.\n");
                Ok(CommandResult { passed: false, output })
            }
        }
    }

    /// Returns a command's exit status as a shell would give it, and the end of what it printed. `None` if it was ended at
    /// its limit.
    pub fn status_of(&self, command: &str) -> Result<Option<(i32, String)>> {
        match self.run_in_its_tree(command)? {
            (JobEnd::Exited(status), output) => {
                Ok(Some((status.code().unwrap_or(128 + status.signal().unwrap_or_default()), output)))
            }
            (JobEnd::Stopped, _) => Err(fail!("its command was stopped").of_kind(ErrorKind::Stopped)),
            (JobEnd::TimedOut | JobEnd::FellSilent, _) => Ok(None),
        }
    }

    /// The same for a task's own command.
    pub fn run_exactly(&self, command: &str) -> Result<(i32, String)> {
        let minutes = self.limit.as_secs() / 60;
        self.status_of(command)?
            .ok_or_else(|| fail!("its command was ended after {minutes} minutes, twice what it declared"))
    }

    /// Runs the check on files that have this id, and stores the result.
    pub fn check(&self, command: &str, tree: Option<TreeId>) -> Result<Evidence> {
        let began = Instant::now();
        let CommandResult { passed, output } = self.run(CHECK.key, command)?;
        let evidence = Evidence {
            command: command.into(),
            tree,
            passed,
            checked_at_utc: Time::now(),
            seconds: began.elapsed().as_secs(),
            output,
        };
        if let Some(tree) = &evidence.tree {
            store::save(
                &path_of(self.project, command, tree),
                &Stored { version: Versioned, evidence: evidence.clone() },
            )?;
        }
        Ok(evidence)
    }

    /// Has a check that fails run once more. Also returns whether that was a flake: a failure, and then a pass of the same
    /// files. One that was ended at its limit is not waited for again.
    pub fn twice_if_it_fails(&self, check: impl Fn() -> Result<Evidence>) -> Result<(Evidence, bool)> {
        let first = check()?;
        if first.passed || first.seconds >= self.settings.time_limit().as_secs() {
            return Ok((first, false));
        }
        self.announce("check: it has failed, and runs once more");
        let second = check()?;
        let is_flake = second.passed && second.tree == first.tree;
        Ok((second, is_flake))
    }

    /// Also returns the id of the files afterwards, if a check that passed has changed them. That pass proves nothing.
    fn check_and_compare(&self, command: &str, tree: &TreeId) -> Result<(Evidence, Option<TreeId>)> {
        let evidence = self.check(command, Some(tree.clone()))?;
        let after = tree_id(self.folder, &Uncommitted::of(self.folder)?)?;
        if !evidence.passed || after == *tree {
            return Ok((evidence, None));
        }
        store::remove(&path_of(self.project, command, tree))?;
        Ok((evidence, Some(after)))
    }

    /// Removes the files that checks have added to a run's tree since it was `before`. Returns the id of what is left.
    fn sweep(&self, before: &TreeId, after: &TreeId) -> Result<TreeId> {
        let changes = Git::at(self.folder).changes_between(before, after)?;
        for added in changes.iter().filter(|change| change.kind == ChangeKind::Added && !change.is_repository) {
            Untrusted(self.folder).remove(&git::path_of(&added.name))?;
        }
        git::forget_status();
        tree_id(self.folder, &Uncommitted::of(self.folder)?)
    }

    /// For a check that writes new files each time, such as a report of coverage. Those are no part of the work, so in a
    /// run's tree they are removed. `None` if the check also keeps changing other files.
    fn prove_without_litter(&self, command: &str, first: Evidence, littered: &TreeId) -> Result<Option<Evidence>> {
        let (Some(before), Some(_)) = (first.tree.clone(), RunTree::at(self.folder)?) else { return Ok(None) };
        self.announce("check: git does not ignore the new files that it writes, so they are removed");
        let swept = self.sweep(&before, littered)?;
        let evidence = if swept == before {
            first
        } else {
            let (evidence, changed) = self.check_and_compare(command, &swept)?;
            if changed.map(|changed| self.sweep(&swept, &changed)).transpose()?.is_some_and(|left| left != swept) {
                return Ok(None);
            }
            evidence
        };
        let stored = Stored { version: Versioned, evidence };
        store::save(&path_of(self.project, command, &swept), &stored)?;
        Ok(Some(stored.evidence))
    }

    /// Evidence for the tree as it is now. A check that changes the tree, as a formatter does, is run on its own result.
    pub fn prove(&self, command: &str, tree: &TreeId, earlier: EarlierPass) -> Result<Evidence> {
        if earlier == EarlierPass::Counts
            && let Some(pass) = stored_pass(self.project, command, tree)
        {
            return Ok(pass);
        }
        let (first, changed) = self.check_and_compare(command, tree)?;
        let Some(changed) = changed else { return Ok(first) };
        if let Some(pass) = stored_pass(self.project, command, &changed) {
            return Ok(pass);
        }
        let (evidence, changed_again) = self.check_and_compare(command, &changed)?;
        let Some(changed_again) = changed_again else { return Ok(evidence) };
        if let Some(evidence) = self.prove_without_litter(command, first, &changed_again)? {
            return Ok(evidence);
        }
        let files = Git::at(self.folder).names_changed(&changed, &changed_again)?.join("\n");
        let files = text::tail(&files, 1000);
        let output = format!(
            "It passed, but that does not count, since these changed while it ran:\n{files}\nHave git ignore what the check writes, in a .gitignore that you commit.\n"
        );
        Ok(Evidence { passed: false, output, ..evidence })
    }
}

/// Words whose first line says what has failed, and whose others are the end of its output.
pub fn failure(what: &str, output: &str) -> String {
    format!("{}:\n{}", text::one_line(what), output.trim_end())
}
