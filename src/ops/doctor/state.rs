//! Checks of the stored files that no other check reads: each must parse, and be of a version that we know.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        error::{Result, fail},
        store, text,
    },
    fleet::{
        lifecycle::WorkRecord,
        plan::{board::Board, kept::Kept, prune},
        review::idle_trees,
    },
    protocol::{
        proposal::queue,
        signing::keystore,
        trust::policy,
        workspace::{Agent, Home, Project},
    },
    sync::memory::boundary::Boundary,
};

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

fn read(path: &Path) -> Result<()> {
    let Some(file) = store::read_up_to(path, 64 * store::MAX_FILE_BYTES)? else { return Ok(()) };
    match serde_json::from_slice(&file.bytes) {
        Ok(Versioned { version: 1 }) => Ok(()),
        Ok(Versioned { version }) => {
            Err(fail!("version {version} is not one that this oacp reads").in_file(path).hint("upgrade oacp"))
        }
        Err(error) => Err(fail!("it is damaged: {error}").in_file(path)),
    }
}

fn json_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(store::list(folder)?.iter().filter(|file| file.name.ends_with(".json")).map(|file| file.path(folder)).collect())
}

/// `cure` says what removing such a file costs.
fn check(checkup: &mut Checkup, name: &str, paths: Vec<PathBuf>, cure: &str) {
    for error in paths.iter().filter_map(|path| read(path).err()).take(20) {
        checkup.flag(
            Severity::Warn,
            name,
            error.message,
            error.hint.unwrap_or_else(|| format!("restore it, or remove it: {cure}")),
        );
    }
}

pub fn of_home(checkup: &mut Checkup, home: &Home) -> Result<()> {
    if let Err(error) = policy::check_enrollment(home) {
        checkup.failed(
            "policy-enrollment",
            error,
            "restore it; or remove it, review each policy, and run `oacp trust sign-policy` for each agent",
        );
    }
    check(checkup, "remote", vec![home.remote_file()], "then run `oacp remote join` and `oacp remote trust` again");
    check(checkup, "remote", vec![home.remote_state_file()], "the next sync then reads it back from the remote");
    if let Err(error) = Boundary::of(home) {
        checkup.failed("local-only", error, "mend that file; memory is not synced until then");
    }
    if let Err(error) = keystore::list(home, None) {
        checkup.failed("keys", error, "restore it; or remove it, and run `oacp trust bootstrap` again");
    }
    Ok(())
}

pub fn of_project(checkup: &mut Checkup, project: &Project, agents: &[Agent]) -> Result<()> {
    let mut unreadable = Vec::new();
    queue::list(std::slice::from_ref(project), None, &mut unreadable)?;
    unreadable.into_iter().for_each(|fault| {
        checkup.flag(Severity::Warn, "proposals", fault, "restore it; or remove it, and propose the event again")
    });
    check(checkup, "forced-releases", json_in(&project.forced_releases_dir())?, "only that record is gone");
    match Board::read(project) {
        Ok(board) => prune::faults(project, &board).into_iter().for_each(|fault| checkup.failed("plans", fault, "")),
        Err(error) => checkup.flag(
            Severity::Error,
            "plans",
            error.message,
            "restore it; or remove it and tasks/batches, and add the waiting tasks again",
        ),
    }
    for (paths, cure) in [
        (
            [json_in(&project.open_work_dir())?, json_in(&project.closed_work_dir())?].concat(),
            "its task must then be reviewed again, and merged with git",
        ),
        (json_in(&project.cancelled_dir())?, "that cancelled task is then forgotten"),
        (
            json_in(&project.kept_records_dir())?,
            "the files that were kept of that task then stay until you remove them",
        ),
        (json_in(&project.checks_dir())?, "the check then runs again"),
        (vec![project.merging_file()], "then see that the base branch's checkout is as it should be"),
        (vec![project.halt_file()], "that lifts the halt"),
        (
            vec![project.elsewhere_file()],
            "then run `oacp remote trust --takes AGENT` for each agent that lives on another machine",
        ),
        (vec![project.notified_file()], "each waiting item is then told again"),
    ] {
        check(checkup, "tasks", paths, cure);
    }
    for work in WorkRecord::open(project)?.iter().filter(|work| work.run.is_some()) {
        let Some(tree) = work.worktree.as_ref().filter(|tree| tree.is_dir()) else { continue };
        let message = format!("{} holds work of {} that is not merged", tree.display(), work.id);
        checkup.flag(
            Severity::Skip,
            "worktrees",
            message,
            "`oacp merge` removes it once its task is done; to give the work up, use `git worktree remove`",
        );
    }
    if let (count @ 1.., bytes) = idle_trees::measure(project)? {
        let message = format!("{} for later work: {} MB", text::count(count, "idle worktree"), bytes.div_ceil(1 << 20));
        checkup.flag(
            Severity::Skip,
            "idle-worktrees",
            message,
            "project.warm.worktrees and project.warm.days bound them",
        );
    }
    let kept = Kept::present(project)?;
    if !kept.is_empty() {
        let megabytes = kept.iter().map(|kept| kept.bytes).sum::<u64>().div_ceil(1 << 20);
        let tasks = text::count(kept.len(), "task");
        let message =
            format!("{} holds {megabytes} MB that {tasks} made and no commit has", project.kept_files_dir().display());
        checkup.flag(
            Severity::Skip,
            "kept-files",
            message,
            "`oacp task show` names a task's; remove what you do not want",
        );
    }
    checkup.each(agents, |checkup, agent| {
        let files = [
            (json_in(&agent.sends_dir())?, "a retry with its key then sends a new message"),
            (json_in(&agent.announced_dir())?, "waiting mail is then announced again"),
            (vec![agent.conversation_counter()], "the clock then gives the next number"),
            (vec![agent.backoff_file()], "the worker then tries its runtime at once"),
            (vec![agent.trees_file()], "then run `oacp setup RUNTIME` again"),
        ];
        files.into_iter().for_each(|(paths, cure)| check(checkup, &format!("{}/state", agent.name), paths, cure));
        Ok(())
    })
}
