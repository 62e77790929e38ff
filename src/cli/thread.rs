use super::{Context, Outcome, Who, mail, ui::say};
use crate::{task::fleet, text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp thread 3f9a")]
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
        let thread = fleet::thread(&project, &mail::post(cx, &project, self.who.agent.as_deref())?, &self.id, cx.now)?;
        if self.json {
            cx.ui.json(&thread);
            return Ok(0);
        }
        for step in &thread.messages {
            mail::print(cx, &step.message);
            cx.ui.line("");
            say!(cx, "[{}]", text::list(step.status.iter().map(|(name, standing)| format!("{name}: {standing}"))));
            cx.ui.line("");
        }
        if let Some(review) = thread.review {
            let turn = review.turn.map_or("approved".into(), |name| format!("waiting for {name}"));
            say!(cx, "Review round {}: {turn}", review.round);
        }
        Ok(0)
    }
}
