use serde_json::json;

use super::{Context, Outcome, Who};
use crate::task;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp release 3f9a")]
pub struct Args {
    /// The message: its id, a part of that, or its path
    id: String,
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let (id, released) = task::release(&self.who.resolve(&cx.env)?, &self.id, cx.now)?;
        let said = if released { "can be taken again" } else { "was not taken" };
        cx.ui.report(self.json, &json!({ "id": id, "released": released }), |_| vec![format!("OK: {id} {said}")]);
        Ok(0)
    }
}
