use super::{Context, Outcome, Who, mail};
use crate::{
    error::ErrorKind,
    mailbox::post::{Post, Tray},
};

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
        let project = cx.env.project(self.who.project.as_deref())?;
        // The agent's own copy goes first, and the rest of the project's mail after it.
        let own = self.who.resolve(&cx.env).map(|agent| Post::of_agent(&agent, cx.now).find(&self.id, Tray::EVERY));
        let letter = match own {
            Ok(Ok(letter)) => letter,
            Ok(Err(held)) if held.kind == ErrorKind::Refused => return Err(held.into()),
            _ => mail::post(cx, &project, self.who.agent.as_deref())?.find(&self.id, Tray::EVERY)?,
        };
        if self.json {
            cx.ui.json(&letter.shown())
        } else {
            mail::print(cx, &letter.shown())
        }
        Ok(0)
    }
}
