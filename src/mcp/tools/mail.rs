//! Sending, reading and waiting.

use super::{Call, Caller};
use crate::{
    autonomy::profile::{self, Profile},
    error::Result,
    mailbox::{
        filter::Filter,
        find::{self, Folder},
        list, search,
        send::{self, Options},
        wait,
    },
    message::{Draft, Kind, Priority},
    task::{self, fleet},
    time::{Span, Time},
};

/// Clients give up on a call after 60 seconds.
const LONGEST_WAIT: &str = "50s";

arguments! {
    /// Send a message to other agents.
    pub struct Send {
        to: Vec<String>,
        r#type: Kind,
        /// One line of up to 200 characters
        subject: String,
        body: String,
        /// A task's scope, such as minutes=20,files=3,commits_changes
        profile: Option<String>,
        priority: Option<Priority>,
        in_reply_to: Option<String>,
        conversation_id: Option<String>,
        related_pr: Option<Number>,
        related_packet: Option<String>,
        context_keys: Option<String>,
        /// A span such as 2h
        expires: Option<String>,
        channel: Option<String>,
        /// Makes a retry safe
        idempotency_key: Option<String>,
    }

    #[serde(untagged)]
    pub enum Number { Plain(f64), Text(String) }

    /// List the messages that wait for you.
    pub struct Inbox {
        from: Option<String>,
        r#type: Option<Kind>,
        /// A span such as 2h, a date or a time
        since: Option<String>,
        until: Option<String>,
        order: Option<list::Order>,
    }

    /// Read one message. An id may be any part of one that is not ambiguous.
    pub struct Read { id: String }

    /// Answer a message, in its thread.
    pub struct Reply {
        id: String,
        body: String,
        r#type: Option<Kind>,
        priority: Option<Priority>,
        subject: Option<String>,
        /// Also to the other recipients of a broadcast
        #[serde(default)]
        all: bool,
    }

    /// Move a message that needs nothing more to the archive.
    pub struct Archive { id: String }

    /// Show a message's conversation, and where each message stands.
    pub struct Thread { id: String }

    /// Find text in mail and memory, in any letter case.
    pub struct Search {
        text: String,
        /// Only mail that this agent sent or received
        agent: Option<String>,
        from: Option<String>,
        r#type: Option<Kind>,
        /// A span such as 2h, a date or a time
        since: Option<String>,
        until: Option<String>,
    }

    /// Wait up to 50 seconds for a message, and return it without consuming it. If the result says
    /// `nothing`, call again.
    pub struct Wait {
        reply_to: Option<String>,
        from: Option<String>,
        r#type: Option<Kind>,
        /// Seconds, or a span such as 30s
        timeout: Option<Number>,
    }
}

reports! {
    pub struct Archived { archived: [Moved; 1] }
    pub struct Moved { id: String, path: String }
    pub struct Found { matches: Vec<search::Match> }
}

impl Call for Send {
    type Report = send::Sent;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        let priority = self.priority.unwrap_or(Priority::P2);
        let body = match self.profile {
            Some(settings) => Profile::from_settings(&settings, priority)?.append_to(&self.body)?,
            None => self.body,
        };
        let caution = profile::fault_in(&body);
        let options = Options {
            idempotency_key: self.idempotency_key,
            expects_parent: self.in_reply_to.is_some(),
            ..Options::default()
        };
        let draft = Draft {
            from: agent.name.clone(),
            to: self.to.iter().map(|name| name.parse()).collect::<Result<_>>()?,
            kind: self.r#type,
            priority,
            subject: self.subject,
            body,
            expires: self.expires.map(|span| span.parse()).transpose()?,
            channel: self.channel,
            autonomy_hint: None,
            related_packet: self.related_packet,
            related_pr: self.related_pr.map(Number::text),
            conversation_id: self.conversation_id,
            parent_message_id: self.in_reply_to,
            context_keys: self.context_keys,
            suffix: None,
        };
        let mut sent = send::send(&agent.project, draft, &options, now)?;
        sent.warnings.extend(caution);
        Ok(sent)
    }
}

impl Number {
    fn text(self) -> String {
        match self {
            Self::Plain(number) => number.to_string(),
            Self::Text(text) => text,
        }
    }
}

impl Call for Inbox {
    type Report = list::Report;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        let filter = Filter::of(self.from, self.r#type).between(self.since, self.until, now)?;
        list::report(&agent.project, Some(agent.clone()), &filter, self.order.unwrap_or_default(), now)
    }
}

impl Call for Read {
    type Report = find::FullMessage;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        Ok(find::read(&agent.project, Some(agent.name.clone()), &self.id, now)?.in_full())
    }
}

impl Call for Reply {
    type Report = send::Sent;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        let mut draft = seat.own_mail(now).find(&self.id, Folder::EVERY)?.reply("Re", self.body, self.all)?;
        (draft.kind, draft.priority) = (self.r#type.unwrap_or(draft.kind), self.priority.unwrap_or(draft.priority));
        draft.subject = self.subject.unwrap_or(draft.subject);
        send::send(&seat.agent.project, draft, &Options::default(), now)
    }
}

impl Call for Archive {
    type Report = Archived;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        seat.may_finish(&self.id, now)?;
        let mail = seat.own_mail(now).find(&self.id, Folder::RECEIVED)?;
        Ok(Archived { archived: [Moved { id: mail.id(), path: task::archive(&mail)?.to_string_lossy().into() }] })
    }
}

impl Call for Thread {
    type Report = fleet::Thread;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        fleet::thread(&seat.agent.project, &seat.all_mail(now)?, &self.id, now)
    }
}

impl Call for Search {
    type Report = Found;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        let filter = Filter::of(self.from, self.r#type).between(self.since, self.until, now)?;
        let matches =
            search::search(&seat.agent.project, &seat.all_mail(now)?, &self.text, &filter, self.agent.as_deref())?;
        Ok(Found { matches })
    }
}

impl Call for Wait {
    type Report = find::FullMessage;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        let longest: Span = LONGEST_WAIT.parse()?;
        let with_unit = |text: String| text.parse::<f64>().map_or(text, |seconds| format!("{}s", seconds.ceil()));
        let asked = self.timeout.map(|timeout| with_unit(timeout.text()).parse::<Span>()).transpose()?;
        let reply_to = self.reply_to.map(|typed| wait::whole_id(agent, typed, now)).transpose()?;
        let timeout = asked.filter(|asked| asked.seconds() < longest.seconds()).unwrap_or(longest);
        Ok(wait::wait(agent, &Filter { reply_to, ..Filter::of(self.from, self.r#type) }, timeout)?.in_full())
    }
}
