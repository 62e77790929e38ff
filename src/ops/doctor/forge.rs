//! Whether the forge answers, and takes the token.

use super::checkup::{Checkup, Severity};
use crate::{
    base::{env::Env, error::Result},
    fleet::plan::forge_notes::ForgeNotes,
    protocol::{
        config::project::ProjectSettings,
        settings::{FORGE_LABEL, FORGE_TO},
        workspace::Project,
    },
    sync::forge::session,
};

pub fn access(checkup: &mut Checkup, project: &Project, settings: &ProjectSettings, env: &Env) -> Result<()> {
    match session::check_access(project, settings, env) {
        Ok(words) => checkup.ok("forge", words),
        Err(error) => {
            let hint = error.hint.clone().unwrap_or("check project.forge.url, and the network".into());
            checkup.failed("forge", error, hint);
        }
    }
    if settings.get(&FORGE_LABEL).is_some() && settings.get(&FORGE_TO).is_none() {
        let hint = "run `oacp config set project.forge.to NAME`";
        checkup.flag(Severity::Warn, "issues", "nobody is named to get the labelled issues".into(), hint);
    }
    match ForgeNotes::of(project) {
        Ok(notes) => {
            for notice in notes.notices {
                checkup.flag(Severity::Warn, "last pass", notice.in_words(), format!("run `oacp {}`", notice.command));
            }
        }
        Err(error) => checkup.failed("forge.json", error, "`oacp forge sync` writes it anew"),
    }
    Ok(())
}
