//! Pull requests and issues.

use std::cell::RefCell;

use serde::Serialize;

use super::{Operation, flags::InProject, operation::Context};
use crate::{
    base::{
        error::{Result, fail},
        store::{Guarded, Lock},
    },
    guard::access::Access,
    protocol::config::project::ProjectSettings,
    sync::forge::{
        pass::{Pass, Reach},
        session::Change,
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "The worker does this by itself. It is safe to kill, and to run again.\n\nExample:\n  oacp forge sync"
)]
pub struct Sync {
    #[command(flatten)]
    pub project: InProject,
}

#[derive(Serialize)]
pub struct Synced {
    pub changes: Vec<Change>,
}

impl Operation for Sync {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Synced;

    fn run(self, cx: &mut Context) -> Result<Synced> {
        let project = self.project.resolve(cx.env)?;
        let settings = ProjectSettings::of(&project)?;
        if !settings.uses_forge() {
            return Err(fail!("the project uses no forge").hint("run `oacp config set project.merge pr`"));
        }
        cx.catch_up(&project);
        let changes = RefCell::new(Vec::new());
        let listener = &|change| changes.borrow_mut().push(change);
        let pass = Pass { project: &project, settings: &settings, env: cx.env, listener };
        let notices = pass.run(Reach::All, || Lock::file(Guarded::Forge, &project.forge_lock()).map(Some))?;
        for notice in notices.unwrap_or_default() {
            cx.warn(notice.in_words());
        }
        Ok(Synced { changes: changes.into_inner() })
    }
}
