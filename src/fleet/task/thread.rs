//! A conversation, with where each message stands for each of its recipients.

use std::collections::{BTreeMap, btree_map::Entry};

use schemars::JsonSchema;
use serde::Serialize;

use super::load::Tasks;
use crate::{
    base::{error::Result, time::Time, word::words},
    fleet::lifecycle::{State, Status},
    protocol::mailbox::{
        Folder, FullMessage, Mailboxes,
        thread::{self, Review},
    },
};

words! {
    /// `gone` is a message that its recipient deleted, or never got.
    pub enum Delivery { Pending = "pending", Taken = "taken", Paused = "paused", Archived = "archived", Gone = "gone" }
}

impl From<State> for Delivery {
    fn from(state: State) -> Self {
        match state.status() {
            Status::Paused => Self::Paused,
            Status::Running | Status::InReview | Status::Proposed => Self::Taken,
            _ => Self::Pending,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread {
    pub conversation_id: Option<String>,
    pub review: Option<Review>,
    pub messages: Vec<Step>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Step {
    #[serde(flatten)]
    pub message: FullMessage,
    /// By recipient.
    pub status: BTreeMap<String, Delivery>,
}

pub fn thread(mailboxes: &Mailboxes, typed: &str, now: Time) -> Result<Thread> {
    let thread = thread::around(mailboxes, mailboxes.find(typed, Folder::EVERY)?)?;
    let conversation_id = thread.iter().find_map(|copies| copies[0].message.conversation_id()).map(Into::into);
    let (review, mut messages, mut by_agent) = (Review::of(&thread), Vec::new(), BTreeMap::new());
    for copies in thread {
        let message = copies[0].in_full();
        let mut status: BTreeMap<_, _> = message.to.iter().map(|name| (name.clone(), Delivery::Gone)).collect();
        for mail in copies.into_iter().filter(|mail| mail.folder != Folder::Outbox) {
            let Some(delivery @ Delivery::Gone) = status.get_mut(&*mail.owner.name) else { continue };
            *delivery = match by_agent.entry(mail.owner.name.clone()) {
                _ if mail.folder == Folder::Archive => Delivery::Archived,
                Entry::Vacant(unread) => Tasks::read(&mail.owner, now)
                    .map_or(Delivery::Pending, |tasks| unread.insert(tasks).task(mail).state.into()),
                Entry::Occupied(tasks) => tasks.get().task(mail).state.into(),
            };
        }
        messages.push(Step { message, status });
    }
    Ok(Thread { conversation_id, review, messages })
}
