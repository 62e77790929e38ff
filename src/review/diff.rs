//! A task's work as a diff, for a person to read.

use super::repository::Repository;
use crate::{error::Result, git::Git, plan::sheet::Sheet, setup::project::ProjectSettings, text, workspace::Project};

/// In characters.
const LONGEST: usize = 200_000;

/// Empty if no work of it is known.
pub fn of(project: &Project, id: &str) -> Result<String> {
    let sheet = Sheet::read(project, id)?;
    let baseline = sheet.run.as_ref().and_then(|run| run.baseline.as_ref());
    let start =
        baseline.and_then(|baseline| baseline.head.clone()).or(sheet.rounds.last().map(|round| round.start.clone()));
    let (git, range) = match (baseline.filter(|baseline| baseline.tree.is_dir()), &sheet.commit) {
        (Some(baseline), _) => (Git::at(&baseline.tree), start.unwrap_or("HEAD".into())),
        (None, Some(commit)) => {
            let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
            let range = format!("{}...{commit}", start.unwrap_or(repository.base_ref()));
            (repository.git, range)
        }
        (None, None) => return Ok(String::new()),
    };
    let diff = git.run([
        "--no-optional-locks",
        "diff",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--stat",
        "--patch",
        "--end-of-options",
        &range,
        "--",
    ])?;
    Ok(text::head(&diff, LONGEST))
}
