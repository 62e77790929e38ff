//! Each tool is its arguments, named like the command's flags, and a call of the same operation.
//! A type's doc comment is the tool's description.

use rmcp::model::{Tool as Listed, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::Seat;
use crate::{
    autonomy::profile::{self, Profile},
    claim::{
        ledger::{self, Others, Request},
        scope::Scopes,
    },
    envelope::{self, state::Envelope},
    error::{Result, fail},
    mailbox::{
        filter::Filter,
        list,
        post::{self, Post, Tray},
        search,
        send::{self, Options},
        wait,
    },
    message::{Draft, Kind, Priority},
    proposal::{event::Event, queue},
    task::{self, done, fleet, take},
    text,
    time::{Span, Time},
    yaml,
};

/// Clients give up on a call after 60 seconds.
const LONGEST_WAIT: &str = "50s";

pub struct Tool {
    pub listed: Listed,
    call: fn(&Seat, &Value) -> Result<Value>,
}

trait Call: DeserializeOwned + JsonSchema + 'static {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize>;

    fn tool(name: &'static str, read_only: bool) -> Tool {
        let mut schema = schemars::schema_for!(Self);
        let [description, _] = ["description", "title"].map(|key| schema.remove(key).unwrap_or_default());
        let description = description.as_str().unwrap_or_default().replace('\n', " ");
        schema.ensure_object().entry("properties").or_insert(json!({}));
        let annotations = ToolAnnotations::new().read_only(read_only).destructive(false).open_world(false);
        Tool {
            listed: Listed::new(name, description, schema.ensure_object().clone()).annotate(annotations),
            call: |seat, arguments| Ok(yaml::value(&yaml::typed::<Self>(arguments)?.call(seat, Time::now())?)),
        }
    }
}

pub fn all() -> [Tool; 18] {
    [
        Send::tool("send", false),
        Inbox::tool("inbox", true),
        Read::tool("read", true),
        Reply::tool("reply", false),
        Archive::tool("archive", false),
        Thread::tool("thread", true),
        Search::tool("search", true),
        Wait::tool("wait", true),
        Take::tool("take", false),
        Release::tool("release", false),
        Done::tool("done", false),
        Status::tool("status", true),
        Propose::tool("propose_event", false),
        ClaimAdd::tool("claim_add", false),
        ClaimList::tool("claim_list", true),
        ClaimCheck::tool("claim_check", true),
        ClaimRenew::tool("claim_renew", false),
        ClaimRelease::tool("claim_release", false),
    ]
}

pub fn call(seat: &Seat, name: &str, arguments: Value) -> Result<Value> {
    let tools = all();
    let unknown = || {
        fail!("there is no tool {name:?}")
            .hint(format!("the tools are {}", text::list(tools.iter().map(|tool| &tool.listed.name))))
    };
    (tools.iter().find(|tool| tool.listed.name == name).ok_or_else(unknown)?.call)(seat, &arguments)
}

/// Declares the arguments of tools. One that is misspelt is an error, not a default.
macro_rules! arguments {
    ($($item:item)+) => { $(#[derive(Deserialize, JsonSchema)] #[serde(deny_unknown_fields)] $item)+ };
}

arguments! {
    /// Send a message to other agents.
    struct Send {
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
    enum Number { Plain(u64), Text(String) }

    /// List the messages that wait for you.
    struct Inbox {
        from: Option<String>,
        r#type: Option<Kind>,
        /// A span such as 2h, a date or a time
        since: Option<String>,
        until: Option<String>,
        order: Option<list::Order>,
    }

    /// Read one message. An id may be any part of one that is not ambiguous.
    struct Read { id: String }

    /// Answer a message, in its thread.
    struct Reply {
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
    struct Archive { id: String }

    /// Show a message's conversation, and where each message stands.
    struct Thread { id: String }

    /// Find text in mail and memory, in any letter case.
    struct Search {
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
    struct Wait {
        reply_to: Option<String>,
        from: Option<String>,
        r#type: Option<Kind>,
        /// Seconds, or a span such as 30s
        timeout: Option<Number>,
    }

    /// Take the next message, or the one named. Do not start one whose decision is `paused`.
    struct Take {
        id: Option<String>,
        from: Option<String>,
        r#type: Option<Kind>,
        /// When it comes back if it is not done, such as 2h
        ttl: Option<String>,
    }

    /// Hand back a message that you took.
    struct Release { id: String }

    /// Reply to a message that you took, close its task and archive it. The state `paused` means
    /// that the work went past its scope, and waits for a person.
    struct Done {
        id: String,
        body: Option<String>,
        files_touched: Option<u64>,
        #[serde(default)]
        failed: bool,
    }

    /// Show each agent's state and backlog, and the latest mail.
    struct Status {}

    /// Propose something for shared memory. A person decides.
    struct Propose {
        #[schemars(with = "Event")]
        event: Map<String, Value>,
    }

    /// Claim files before you change them. It fails, and claims nothing, if another agent holds one.
    struct ClaimAdd {
        /// Paths (a folder means its tree), or URIs such as repo:file:PATH and contract:NAME
        scopes: Vec<String>,
        /// What you will do there
        intent: String,
        /// The message whose `done` or `release` frees the claim
        task: Option<String>,
        /// How long it lasts; 2h by default
        ttl: Option<String>,
    }

    /// List the live claims of all agents.
    struct ClaimList {}

    /// Tell whether another agent holds one of these scopes.
    struct ClaimCheck { scopes: Vec<String> }

    /// Make a live claim of yours last longer.
    struct ClaimRenew { id: String, ttl: Option<String> }

    /// Give up a claim of yours.
    struct ClaimRelease { id: String }
}

impl Number {
    fn text(self, unit: &str) -> String {
        match self {
            Self::Plain(number) => format!("{number}{unit}"),
            Self::Text(text) => text,
        }
    }
}

impl Seat {
    fn own_mail(&self, now: Time) -> Post {
        Post::of_agent(&self.agent, now)
    }

    fn all_mail(&self, now: Time) -> Result<Post> {
        Post::of_project(&self.agent.project, Some(self.agent.name.clone()), now)
    }

    /// The hook never sees these tools, so they guard an enforced envelope themselves.
    fn may_end(&self, ends: impl FnOnce(&str) -> Result<bool>) -> Result<()> {
        let enforced = Envelope::read(&self.agent)?.filter(|envelope| envelope.enforcement.as_deref() != Some("none"));
        match enforced {
            Some(Envelope { message_id, .. }) if !envelope::agent_may_finish(&self.agent) && ends(&message_id)? => {
                let hint = format!(
                    "run the oacp command in the shell, where the hook asks, or have a person set {}",
                    envelope::MAY_FINISH
                );
                Err(fail!("this would end the enforced envelope of {message_id}").hint(hint))
            }
            _ => Ok(()),
        }
    }

    fn may_finish(&self, typed: &str, now: Time) -> Result<()> {
        self.may_end(|task| Ok(self.own_mail(now).find(typed, Tray::RECEIVED)?.id() == task))
    }
}

impl Call for Send {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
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
            related_pr: self.related_pr.map(|number| number.text("")),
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

impl Call for Inbox {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        let filter = Filter::of(self.from, self.r#type).between(self.since, self.until, now)?;
        list::report(&agent.project, Some(agent.clone()), &filter, self.order.unwrap_or_default(), now)
    }
}

impl Call for Read {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        Ok(post::read(&agent.project, Some(agent.name.clone()), &self.id, now)?.shown())
    }
}

impl Call for Reply {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        let mut draft = seat.own_mail(now).find(&self.id, Tray::EVERY)?.reply("Re", self.body, self.all)?;
        (draft.kind, draft.priority) = (self.r#type.unwrap_or(draft.kind), self.priority.unwrap_or(draft.priority));
        draft.subject = self.subject.unwrap_or(draft.subject);
        send::send(&seat.agent.project, draft, &Options::default(), now)
    }
}

impl Call for Archive {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        seat.may_finish(&self.id, now)?;
        let letter = seat.own_mail(now).find(&self.id, Tray::RECEIVED)?;
        Ok(json!({ "archived": [{ "id": letter.id(), "path": task::archive(&letter)?.to_string_lossy() }] }))
    }
}

impl Call for Thread {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        fleet::thread(&seat.agent.project, &seat.all_mail(now)?, &self.id, now)
    }
}

impl Call for Search {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        let filter = Filter::of(self.from, self.r#type).between(self.since, self.until, now)?;
        let matches =
            search::search(&seat.agent.project, &seat.all_mail(now)?, &self.text, &filter, self.agent.as_deref())?;
        Ok(json!({ "matches": matches }))
    }
}

impl Call for Wait {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        let longest: Span = LONGEST_WAIT.parse()?;
        let asked = self.timeout.map(|timeout| timeout.text("s").parse::<Span>()).transpose()?;
        let reply_to = self.reply_to.map(|typed| wait::whole_id(agent, typed, now)).transpose()?;
        let timeout = asked.filter(|asked| asked.seconds() < longest.seconds()).unwrap_or(longest);
        Ok(wait::wait(agent, &Filter { reply_to, ..Filter::of(self.from, self.r#type) }, timeout)?.shown())
    }
}

impl Call for Take {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        // Taking hands back a task whose time has run out, and that clears its envelope.
        seat.may_end(|task| task::is_taken(&seat.agent, task, now).map(|is_taken| !is_taken))?;
        let ttl = self.ttl.map(|span| span.parse()).transpose()?;
        let wish = take::Wish { typed: self.id.as_deref(), filter: Filter::of(self.from, self.r#type), ttl };
        let mut warnings = Vec::new();
        let taken = take::take(&seat.agent, &wish, &seat.env, &mut warnings)?;
        Ok(with_warnings(&taken, warnings))
    }
}

impl Call for Release {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        seat.may_finish(&self.id, now)?;
        task::release(&seat.agent, &self.id, now).map(|(id, released)| json!({ "id": id, "released": released }))
    }
}

impl Call for Done {
    fn call(self, seat: &Seat, now: Time) -> Result<impl Serialize> {
        seat.may_finish(&self.id, now)?;
        let report = done::Report { body: self.body, files_touched: self.files_touched, failed: self.failed };
        done::done(&seat.agent, &self.id, report, &seat.env)
    }
}

impl Call for Status {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        fleet::fleet(&agent.project, Some(agent.name.clone()), now)
    }
}

impl Call for Propose {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        Ok(queue::propose(&agent.project, self.event.into(), now)?.row())
    }
}

impl Call for ClaimAdd {
    fn call(self, Seat { agent, env }: &Seat, now: Time) -> Result<impl Serialize> {
        let (task, doubt) = self.task.map(|typed| task::id_for_claim(agent, typed, now)).transpose()?.unzip();
        let wanted = Scopes::parse(&self.scopes, &agent.project, env)?;
        let ttl = self.ttl.as_deref().unwrap_or(ledger::DEFAULT_TTL).parse()?;
        let claim = ledger::add(agent, Request { wanted, intent: self.intent, task, ttl })?;
        Ok(with_warnings(&claim, doubt.into_iter().flatten().collect()))
    }
}

impl Call for ClaimList {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        Ok(json!({ "claims": ledger::list(&agent.project, now)? }))
    }
}

impl Call for ClaimCheck {
    fn call(self, Seat { agent, env }: &Seat, now: Time) -> Result<impl Serialize> {
        let wanted = Scopes::parse(&self.scopes, &agent.project, env)?;
        let conflicts = Others::of(&agent.project, Some(&agent.name), now)?.conflicts(&wanted);
        Ok(json!({ "free": conflicts.is_empty(), "conflicts": conflicts }))
    }
}

impl Call for ClaimRenew {
    fn call(self, seat: &Seat, _: Time) -> Result<impl Serialize> {
        ledger::renew(&seat.agent, &self.id, self.ttl.map(|span| span.parse()).transpose()?)
    }
}

impl Call for ClaimRelease {
    fn call(self, seat: &Seat, _: Time) -> Result<impl Serialize> {
        ledger::release(&seat.agent, &self.id)
    }
}

fn with_warnings(report: &impl Serialize, warnings: Vec<String>) -> Value {
    let mut report = yaml::value(report);
    if !warnings.is_empty() {
        report["warnings"] = warnings.into();
    }
    report
}
