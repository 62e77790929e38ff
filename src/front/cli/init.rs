use serde_json::json;

use super::{
    command::{Context, Json, Present},
    ui::{self, Outcome},
};
use crate::{
    base::error::ErrorKind,
    ops::init::{Init, Initialized},
};

impl Present for Init {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let report = cx.run(self).inspect_err(|error| {
            if flags.json {
                let code = if error.kind == ErrorKind::Exists { "already_exists" } else { "initialization_failed" };
                cx.ui.json_line(&json!({ "version": 1, "error": code, "message": error.message }));
            }
        })?;
        cx.ui.report(flags.json, &report, |report| match report {
            Initialized::Created { project_root, unattended, suggestions, .. } => {
                let created = format!("Initialized project workspace: {}", project_root.display());
                let mut lines = vec![created];
                lines.extend(unattended.iter().flat_map(super::config::applied));
                lines.extend(suggestions.iter().flat_map(|suggestions| super::config::suggested(suggestions, false)));
                lines
            }
            Initialized::Planned { project_root, can_apply, actions, .. } => {
                let taken = if *can_apply { "" } else { " already exists, so nothing would be done" };
                let actions = actions.iter().map(|action| format!("  {}: {}", action.operation, action.path.display()));
                std::iter::once(format!("Plan: {}{taken}", project_root.display())).chain(actions).collect()
            }
        });
        Ok(ui::refused_if(matches!(report, Initialized::Planned { can_apply: false, .. })))
    }
}
