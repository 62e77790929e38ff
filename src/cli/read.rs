use super::{Context, Outcome, Who, mail};
use crate::mailbox::find;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp read 3f9a")]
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
        let project = cx.env.project(self.who.project.as_deref())?;
        let mail = find::read(&project, mail::viewer(cx, &project, self.who.agent.as_deref())?, &self.id, cx.now)?;
        if self.json {
            cx.ui.json(&mail.in_full())
        } else {
            mail::print(cx, &mail.in_full())
        }
        Ok(0)
    }
}
