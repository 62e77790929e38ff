use super::{
    command::{Call, Context, Json, Present, commands},
    ui::Outcome,
};
use crate::{base::text, ops::forge::Sync, sync::forge::session::Change};

commands! {
    pub enum Commands {
        /// Push what is ready, and take in what has happened to pull requests and issues
        Sync(Call<Sync>),
    }
}

impl Present for Sync {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |synced| {
            let line =
                |Change { task, change, detail }: &Change| format!("{task} {change}: {}", text::one_line(detail));
            let last = format!("OK: {}", text::count(synced.changes.len(), "change"));
            synced.changes.iter().map(line).chain([last]).collect()
        })
    }
}
