//! Whether runs and checks can be confined on this machine.

use super::checkup::{Checkup, Severity};
use crate::{
    base::error::Result,
    fleet::sandbox::{choice, refusals},
    protocol::{config::project::ProjectSettings, workspace::Project},
};

/// A project that has had no worker, and has no settings, confines nothing.
pub fn mechanism(checkup: &mut Checkup, project: &Project, has_fleet: bool) -> Result<()> {
    // Another check names settings that cannot be read.
    let Ok(settings) = ProjectSettings::of(project) else { return Ok(()) };
    if !has_fleet && !project.worktrees_dir().exists() && !project.settings_file().exists() {
        return Ok(());
    }
    match choice::caution(&settings) {
        Ok(None) => checkup.ok("sandbox", "runs and checks are confined by bubblewrap".into()),
        Ok(Some(caution)) if choice::is_off(&settings) => checkup.ok("sandbox", caution),
        Ok(Some(caution)) => checkup.flag(
            Severity::Warn,
            "sandbox",
            caution,
            "do what the words in brackets say, since bubblewrap holds all of that",
        ),
        Err(error) => checkup.flag(Severity::Warn, "sandbox", error.message, error.hint.unwrap_or_default()),
    }
    if let Err(error) = refusals::standing(project, &settings, checkup.now) {
        checkup.failed("refusals.json", error, "remove that file");
    }
    Ok(())
}
