use super::{Context, Outcome, Who, one_of, send::Body};
use crate::{
    mailbox::{
        find::{Folder, Mailboxes},
        send::{self, Options},
    },
    message::{Kind, Priority},
    time::Time,
    word::Word,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp reply 3f9a --body 'Port 8080.'")]
pub struct Args {
    /// The message: its id, a part of that, or its path
    id: String,
    #[command(flatten)]
    body: Body,
    /// What kind of message the reply is
    #[arg(long = "type", value_name = "TYPE", default_value = "notification", value_parser = one_of(Kind::ALL), hide_possible_values = true)]
    kind: Kind,
    /// P0 is the most urgent
    #[arg(long, default_value = "P2", value_parser = one_of(Priority::ALL))]
    priority: Priority,
    /// In place of "Re: " and the message's subject
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    subject: Option<String>,
    /// Also to the other recipients of a broadcast
    #[arg(long)]
    all: bool,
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
        let mail = Mailboxes::of_agent(&agent, cx.now).find(&self.id, Folder::EVERY)?;
        let mut draft = mail.reply("Re", self.body.required()?, self.all)?;
        (draft.kind, draft.priority, draft.subject) = (self.kind, self.priority, self.subject.unwrap_or(draft.subject));
        let sent = send::send(&agent.project, draft, &Options::default(), Time::now())?;
        super::send::print(cx, &sent, self.json, false);
        Ok(0)
    }
}
