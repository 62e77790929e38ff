use super::{Context, Outcome, Who, send::Body, ui::say};
use crate::{
    error::ErrorKind,
    task::done::{self, Report},
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 3 if the task was never admitted, or went past its scope. It is safe to run again.\n\nExample:\n  oacp done 3f9a --body 'Fixed the parser.' --files-touched 2"
)]
pub struct Args {
    /// The message: its id, a part of that, or its path
    id: String,
    #[command(flatten)]
    body: Body,
    /// How many files the work changed; the hook's count stands if it is higher
    #[arg(long, value_name = "N")]
    files_touched: Option<u64>,
    /// The task could not be done
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let report = Report { body: self.body.given()?, files_touched: self.files_touched, failed: self.failed };
        let finished = done::done(&self.who.resolve(&cx.env)?, &self.id, report, &cx.env)?;
        finished.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        let reply = finished.reply_message_id.as_ref().map(|id| format!("; the reply is {id}")).unwrap_or_default();
        match &finished.reason {
            _ if self.json => cx.ui.json(&finished),
            Some(reason) => say!(cx, "Blocked: {reason}{reply}. Run this again once a person has approved it."),
            None => say!(cx, "OK: {} is closed as {} and archived{reply}", finished.id, finished.state),
        }
        Ok(if finished.reason.is_some() { ErrorKind::Refused as u8 } else { 0 })
    }
}
