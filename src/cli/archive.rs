use serde_json::json;

use super::{Context, Outcome, Who, ui::say};
use crate::{
    error::Result,
    mailbox::post::{Post, Tray},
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
        let post = Post::of_agent(&self.who.resolve(&cx.env)?, cx.now);
        let letters = self.ids.iter().map(|id| post.find(id, Tray::RECEIVED)).collect::<Result<Vec<_>>>()?;
        let mut archived = Vec::new();
        for letter in letters {
            archived.push(json!({ "id": letter.id(), "path": task::archive(&letter)?.to_string_lossy() }));
            if !self.json {
                say!(cx, "OK: archived {}", letter.id());
            }
        }
        if self.json {
            cx.ui.json(&json!({ "archived": archived }));
        }
        Ok(0)
    }
}
