use super::{Context, Outcome, Who, mail};
use crate::{
    mailbox::{filter::Filter, wait},
    time::Span,
};

#[derive(clap::Args)]
#[command(after_help = "Exits 4 if nothing came in time.\n\nExample:\n  oacp wait --reply-to 3f9a --timeout 10m")]
pub struct Args {
    /// Only a reply to this message: its id, a part of that, or its path
    #[arg(long, value_name = "ID")]
    reply_to: Option<String>,
    #[command(flatten)]
    sort: mail::Sort,
    /// How long to wait, such as 30s or 10m
    #[arg(long, value_name = "SPAN", default_value = "10m")]
    timeout: Span,
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let agent = self.who.resolve(&cx.env)?;
        let whole_id = |typed| wait::whole_id(&agent, typed, cx.now);
        let filter = Filter { reply_to: self.reply_to.map(whole_id).transpose()?, ..self.sort.filter() };
        if let Some(sender) = &filter.from
            && let Err(unknown) = sender.parse().and_then(|name| agent.project.agent(name).existing())
        {
            cx.ui.warn(&unknown.message);
        }
        let message = wait::wait(&agent, &filter, self.timeout)?.in_full();
        if self.json {
            cx.ui.json(&message)
        } else {
            mail::print(cx, &message)
        }
        Ok(0)
    }
}
