//! What a receiver does with a message: reply to it, and archive it.

use std::path::PathBuf;

use super::find::{Folder, MessageFile};
use crate::{
    error::{Result, fail},
    message::{Draft, Kind, is_conversation_id},
    name::AgentName,
    store,
};

impl MessageFile {
    /// A notification in the message's thread, with the subject `<opener>: <its subject>`. It goes
    /// to the sender, or to the recipients of a message that the owner sent.
    pub fn reply(&self, opener: &str, body: String, to_all: bool) -> Result<Draft> {
        let (message, me) = (&self.message, &self.owner.name);
        let sender: AgentName = message.sender().unwrap_or_default().parse().map_err(|_| {
            fail!("the message names no sender to reply to")
                .in_file(&self.path)
                .hint("use `oacp send` or `oacp archive`")
        })?;
        let subject = message.subject().unwrap_or_default().trim();
        let is_reply = opener == "Re" && subject.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("re:"));
        let subject = if is_reply { subject.into() } else { format!("{opener}: {subject}") };
        let mut draft = Draft::new(me.clone(), sender.clone(), Kind::Notification, &subject, body);
        if to_all || self.folder == Folder::Outbox {
            let everyone = std::iter::once(Ok(sender)).chain(message.recipients().into_iter().map(str::parse));
            let others: Vec<_> = everyone.collect::<Result<Vec<_>>>()?.into_iter().filter(|name| name != me).collect();
            draft.to = if others.is_empty() { draft.to } else { others };
        }
        draft.parent_message_id = message.id().map(Into::into);
        draft.conversation_id = message.conversation_id().filter(|id| is_conversation_id(id)).map(Into::into);
        draft.related_pr = message.related_pr().filter(|pr| pr.bytes().all(|c| c.is_ascii_digit())).map(Into::into);
        Ok(draft)
    }

    /// Moves the file, if it is still the bytes that were read, and returns where it is now.
    pub fn archive(&self) -> Result<PathBuf> {
        let target = self.owner.archive().join(self.path.file_name().unwrap_or_default());
        let holds_it = |path| store::read(path).map(|file| file.is_some_and(|file| file.bytes == self.file.bytes));
        if self.folder == Folder::Archive || (!self.path.exists() && holds_it(&target)?) {
            return Ok(target);
        }
        if !holds_it(&self.path)? {
            return Err(fail!("it changed after it was read, so it stays").in_file(&self.path).hint("read it again"));
        }
        if !store::move_new(&self.path, &target)? {
            return Err(fail!("{} already exists, so the message stays in the inbox", target.display())
                .hint("compare the two files, and rename or remove the one in the inbox"));
        }
        Ok(target)
    }
}
