//! A thread is the messages that share a conversation or answer one another.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::find::{Folder, Mailboxes, MessageFile, Sieve};
use crate::{error::Result, message::Kind};

/// The copies of one message. The first is a received one, if there is any.
pub type Copies = Vec<MessageFile>;

/// Each message once, oldest first.
pub fn in_order(messages: Vec<MessageFile>) -> Vec<Copies> {
    let mut by_id = HashMap::<_, Copies>::new();
    messages.into_iter().for_each(|mail| by_id.entry(mail.id()).or_default().push(mail));
    // A message's time is in whole seconds, so its depth among replies and its file's time break ties.
    let depth = |id: &str| {
        let parent = |id: &&str| by_id.get(*id)?[0].message.parent_message_id();
        std::iter::successors(Some(id), parent).take(256).count()
    };
    let mut order: Vec<_> =
        by_id.iter().map(|(id, copies)| (copies[0].created(), depth(id), copies[0].written(), id.clone())).collect();
    order.sort();
    order.into_iter().filter_map(|(.., id)| by_id.remove(&id)).collect()
}

fn links(mail: &MessageFile) -> impl Iterator<Item = String> {
    let message = &mail.message;
    [message.id(), message.conversation_id(), message.parent_message_id()].into_iter().flatten().map(Into::into)
}

pub fn around(post: &Mailboxes, start: MessageFile) -> Result<Vec<Copies>> {
    let mut known: BTreeSet<_> = links(&start).collect();
    let (mut members, mut searched) = (vec![start], 0);
    while searched < known.len() {
        searched = known.len();
        members = post.messages(Folder::EVERY, &Sieve::any_of(known.iter().map(String::as_str)))?;
        members.retain(|mail| links(mail).any(|link| known.contains(&link)));
        known.extend(members.iter().flat_map(links));
    }
    Ok(in_order(members))
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Review {
    pub round: usize,
    /// Null once the change is approved.
    pub turn: Option<String>,
}

impl Review {
    /// A round starts with a request, or with the author's first answer to feedback.
    pub fn of(thread: &[Copies]) -> Option<Self> {
        let steps = thread.iter().map(|copies| &copies[0].message);
        let steps: Vec<_> = steps.filter(|message| message.kind().is_some_and(Kind::is_review)).collect();
        let by_author = |kind| matches!(kind, Some(Kind::ReviewRequest | Kind::ReviewAddressed));
        let returns = steps.windows(2).filter(|pair| !by_author(pair[0].kind()) && by_author(pair[1].kind()));
        let last = steps.last()?;
        let turn = (last.kind() != Some(Kind::ReviewLgtm)).then(|| last.recipients().join(","));
        Some(Self { round: 1 + returns.count(), turn })
    }
}
