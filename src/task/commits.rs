//! Which commits in a working tree are its task's own.

use std::path::{Path, PathBuf};

use crate::{
    error::Result,
    git::{Git, Worktree},
    lease::Baseline,
    store::{self, Stamp},
    time::Time,
};

const MOST_LOG_BYTES: u64 = 64 << 20;

fn log_file(tree: &Path) -> Option<PathBuf> {
    Some(Worktree::at(tree)?.git_dir.join("logs/HEAD"))
}

/// Git's log of `HEAD` only grows, and its times are whole seconds; so its length marks a moment best.
pub fn log_length(tree: &Path) -> Option<u64> {
    Some(log_file(tree)?.metadata().ok()?.len())
}

/// Each move of `HEAD` since the baseline, with its commit if it made one.
fn moves(Baseline { tree, log_length, .. }: &Baseline) -> Vec<Option<String>> {
    let read = || {
        let (from, log) =
            (*log_length)?.try_into().ok().zip(store::read_up_to(&log_file(tree)?, MOST_LOG_BYTES).ok()?)?;
        log.bytes.get(from..).map(|rest: &[u8]| String::from_utf8_lossy(rest).into_owned())
    };
    let commit = |line: &str| {
        let (ids, why) = line.split_once('\t')?;
        let id = ids.split(' ').nth(1).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        ["commit:", "commit (amend):", "cherry-pick:", "revert:"]
            .iter()
            .any(|it| why.starts_with(it))
            .then(|| id.into())
    };
    read().unwrap_or_default().lines().map(commit).collect()
}

/// The files of the commits since the baseline, but for those that a merge or a rebase brought from the base branch.
pub fn files(baseline: &Baseline, base: Option<&str>, is_workers: bool) -> Result<Vec<String>> {
    let (git, Baseline { head, at_utc, .. }) = (Git::at(&baseline.tree), baseline);
    let tips = |name| {
        git.run([
            "for-each-ref",
            "--format=%(HEAD)%(objectname)",
            &format!("refs/heads/{name}"),
            &format!("refs/remotes/*/{name}"),
        ])
    };
    let tips = base.map(tips).transpose()?.unwrap_or_default();
    let others = tips.lines().filter_map(|line| line.strip_prefix(' ')).chain(head.as_deref());
    let others: Vec<_> = others.map(|commit| format!("^{commit}")).collect();
    let since = format!("--max-age={}", at_utc.seconds_since(Time::EPOCH));
    let files_up_to = |commit: &str, others: &[String]| {
        let log = ["log", "--ignore-missing", "--cc", "--no-renames", "--name-only", "--format=", "-z", &since, commit];
        git.list(log.into_iter().chain(others.iter().map(String::as_str)).chain(["--"]))
    };
    let mut files = files_up_to("HEAD", &others)?;
    // What was committed before `HEAD` went anywhere else is its own, though the base branch may have it by now.
    if let Some((start, last)) = head.as_ref().zip(moves(baseline).into_iter().map_while(|commit| commit).last())
        && git.is_ancestor(&last, "HEAD").unwrap_or(false)
    {
        files.extend(files_up_to(&last, &[format!("^{start}")])?);
    }
    files.retain(|name| !name.is_empty());
    // A merge that takes one side whole has no files of its own, though it is no longer the merge that the run began on.
    if let Some(start) = head.as_deref().filter(|_| is_workers && files.is_empty())
        && !git.is_ancestor(start, "HEAD")?
        && !git
            .run(["rev-list", "--max-count=1", "HEAD"].into_iter().chain(others.iter().map(String::as_str)))?
            .is_empty()
    {
        files = git.list(["diff-tree", "-r", "-z", "--name-only", "--no-renames", start, "HEAD"])?;
    }
    Ok(files)
}

pub fn has_made_any(baseline: &Baseline) -> bool {
    moves(baseline).iter().any(Option::is_some)
}

/// Whether a tree's `HEAD` has moved, or the tree was made, since this time.
pub fn was_used_since(tree: &Path, time: Time) -> bool {
    log_file(tree).and_then(|log| Stamp::of(&log)).is_none_or(|stamp| stamp.modified() >= time)
}

/// A branch, not the worker's, with commits since the baseline that neither `HEAD` nor `known` has.
pub fn left_on_branch(baseline: &Baseline, known: &[&str]) -> Result<Option<String>> {
    let (git, since) = (Git::at(&baseline.tree), format!("--max-age={}", baseline.at_utc.seconds_since(Time::EPOCH)));
    let newest =
        ["rev-list", "--ignore-missing", "--max-count=1", &since, "--exclude=oacp/*", "--branches", "--not", "HEAD"];
    match &*git.run([&newest[..], known].concat())? {
        "" => Ok(None),
        commit => git
            .run(["for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", commit, "refs/heads"])
            .map(Some),
    }
}
