use serde_json::json;

use super::{Context, Outcome, Who, ui::say};
use crate::{
    error::Result,
    mailbox::find::{Folder, Mailboxes},
    task,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp archive 3f9a 77c0")]
pub struct Args {
    /// The messages: each an id, a part of one, or a path
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let post = Mailboxes::of_agent(&self.who.resolve(&cx.env)?, cx.now);
        let messages = self.ids.iter().map(|id| post.find(id, Folder::RECEIVED)).collect::<Result<Vec<_>>>()?;
        let mut archived = Vec::new();
        for mail in messages {
            archived.push(json!({ "id": mail.id(), "path": task::archive(&mail)?.to_string_lossy() }));
            if !self.json {
                say!(cx, "OK: archived {}", mail.id());
            }
        }
        if self.json {
            cx.ui.json(&json!({ "archived": archived }));
        }
        Ok(0)
    }
}
