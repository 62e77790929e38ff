//! Each tool is its arguments, named like the command's flags, and a call of the same operation.
//! A type's doc comment is the tool's description.

use std::sync::LazyLock;

use rmcp::model::{Tool as Listed, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::Caller;
use crate::{
    envelope::{self, state::Envelope},
    error::{Result, fail},
    mailbox::find::{Folder, Mailboxes},
    text,
    time::Time,
    yaml,
};

pub struct Tool {
    pub listed: Listed,
    call: fn(&Caller, &Value) -> Result<Value>,
}

trait Call: DeserializeOwned + JsonSchema + 'static {
    type Report: Serialize + JsonSchema;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report>;

    fn tool(name: &'static str, read_only: bool) -> Tool {
        let mut schema = schemars::schema_for!(Self);
        let [description, _] = ["description", "title"].map(|key| schema.remove(key).unwrap_or_default());
        let description = description.as_str().unwrap_or_default().replace('\n', " ");
        schema.ensure_object().entry("properties").or_insert(json!({}));
        let annotations = ToolAnnotations::new().read_only(read_only).destructive(false).open_world(false);
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.inline_subschemas = true;
        let mut output = settings.into_generator().into_root_schema_for::<Answer<Self::Report>>();
        output.remove("title");
        output.insert("type".into(), "object".into());
        let listed = Listed::new(name, description, schema.ensure_object().clone())
            .with_raw_output_schema(output.ensure_object().clone().into());
        Tool {
            listed: listed.annotate(annotations),
            call: |seat, arguments| Ok(yaml::value(&yaml::typed::<Self>(arguments)?.call(seat, Time::now())?)),
        }
    }
}

// Every form of a tool's structured content. (A doc comment here would describe each schema.)
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Answer<T> {
    Report(T),
    Nothing { nothing: String },
    Failure { error: String, hint: Option<String> },
}

#[derive(Serialize, JsonSchema)]
struct Warned<T> {
    #[serde(flatten)]
    report: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

pub static ALL: LazyLock<[Tool; 18]> = LazyLock::new(|| {
    [
        mail::Send::tool("send", false),
        mail::Inbox::tool("inbox", true),
        mail::Read::tool("read", true),
        mail::Reply::tool("reply", false),
        mail::Archive::tool("archive", false),
        mail::Thread::tool("thread", true),
        mail::Search::tool("search", true),
        mail::Wait::tool("wait", true),
        work::Take::tool("take", false),
        work::Release::tool("release", false),
        work::Done::tool("done", false),
        work::Status::tool("status", true),
        work::Propose::tool("propose_event", false),
        claims::ClaimAdd::tool("claim_add", false),
        claims::ClaimList::tool("claim_list", true),
        claims::ClaimCheck::tool("claim_check", true),
        claims::ClaimRenew::tool("claim_renew", false),
        claims::ClaimRelease::tool("claim_release", false),
    ]
});

pub fn call(seat: &Caller, name: &str, arguments: Value) -> Result<Value> {
    let tools = &*ALL;
    let unknown = || {
        fail!("there is no tool {name:?}")
            .hint(format!("the tools are {}", text::list(tools.iter().map(|tool| &tool.listed.name))))
    };
    (tools.iter().find(|tool| tool.listed.name == name).ok_or_else(unknown)?.call)(seat, &arguments)
}

/// Declares the arguments of tools. One that is misspelt is an error, not a default.
macro_rules! arguments {
    ($($item:item)+) => { $(#[derive(serde::Deserialize, schemars::JsonSchema)] #[serde(deny_unknown_fields)] $item)+ };
}

/// Declares what a tool returns, where no operation has a type for it.
macro_rules! reports {
    ($($item:item)+) => { $(#[derive(serde::Serialize, schemars::JsonSchema)] $item)+ };
}

mod claims;
mod mail;
mod work;

impl Caller {
    fn own_mail(&self, now: Time) -> Mailboxes {
        Mailboxes::of_agent(&self.agent, now)
    }

    fn all_mail(&self, now: Time) -> Result<Mailboxes> {
        Mailboxes::of_project(&self.agent.project, Some(self.agent.name.clone()), now)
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
        self.may_end(|task| Ok(self.own_mail(now).find(typed, Folder::RECEIVED)?.id() == task))
    }
}
