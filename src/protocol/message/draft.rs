//! A draft is what a sender wants to say. With its identifiers it renders to a message's bytes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Priority};
use crate::base::{
    name::{AgentName, Label},
    secrets, text,
    time::{Span, Time},
    yaml,
};

#[derive(Debug, Clone, Serialize)]
pub struct Draft {
    pub from: AgentName,
    pub to: Vec<AgentName>,
    pub kind: Kind,
    pub priority: Priority,
    pub subject: String,
    pub body: String,
    pub expires: Option<Span>,
    pub channel: Option<String>,
    pub autonomy_hint: Option<String>,
    pub related_packet: Option<String>,
    pub related_pr: Option<String>,
    pub conversation_id: Option<String>,
    pub parent_message_id: Option<String>,
    pub context_keys: Option<String>,
    /// Added to the file's name.
    pub suffix: Option<Label>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identifiers {
    pub id: String,
    pub file_name: String,
    pub created: Time,
}

impl Draft {
    /// A message to one recipient, with no optional field.
    pub fn new(from: AgentName, to: AgentName, kind: Kind, subject: &str, body: String) -> Self {
        Self {
            from,
            to: vec![to],
            kind,
            priority: Priority::P2,
            subject: subject.chars().take(super::validate::MAX_LINE_CHARS).collect(),
            body,
            expires: None,
            channel: None,
            autonomy_hint: None,
            related_packet: None,
            related_pr: None,
            conversation_id: None,
            parent_message_id: None,
            context_keys: None,
            suffix: None,
        }
    }

    /// The id and the file name share twelve hex digits: five for the microsecond, which orders
    /// a sender's messages within a second, and seven random ones.
    pub fn identify(&self, now: Time, random: u32) -> Identifiers {
        let stamp = now.format("%Y%m%d%H%M%S");
        let unique = format!("{:05x}{:07x}", now.utc().timestamp_subsec_micros(), random >> 4);
        let suffix = self.suffix.as_ref().map(|suffix| format!("_{suffix}")).unwrap_or_default();
        Identifiers {
            id: format!("msg-{stamp}-{}-{unique}", self.from),
            file_name: format!("{stamp}_{}_{}_{unique}{suffix}.yaml", self.from, self.kind),
            created: now.whole_seconds(),
        }
    }

    /// Tells whether two drafts say the same. Send records keep it, so it must never change:
    /// a field added later has to stay out of the JSON when it is unset.
    pub fn digest(&self) -> String {
        let draft = Self { body: block_text(&self.body), ..self.clone() };
        crate::base::store::sha256(yaml::value(&draft).to_string().as_bytes())
    }

    pub fn render(&self, identifiers: &Identifiers) -> String {
        let line = |key: &str, text: &str| yaml::entry(key, &secrets::mask_in_mail(text).into(), 0);
        let optional = |key: &str, text: &Option<String>| {
            text.as_ref().filter(|text| !text.is_empty()).map(|text| line(key, text)).unwrap_or_default()
        };
        let to = match self.to.as_slice() {
            [one] => line("to", one),
            many => format!("to: [{}]\n", text::list(many.iter().map(|name| yaml::scalar(name)))),
        };
        let pr = self
            .related_pr
            .as_ref()
            .and_then(|text| text.parse::<u64>().ok().filter(|number| number.to_string() == *text));
        [
            line("id", &identifiers.id),
            line("from", &self.from),
            to,
            line("type", &self.kind.to_string()),
            line("priority", &self.priority.to_string()),
            line("created_at_utc", &identifiers.created.to_string()),
            optional("expires_at", &self.expires.map(|span| (identifiers.created + span).to_string())),
            optional("channel", &self.channel),
            optional("autonomy_hint", &self.autonomy_hint),
            optional("related_packet", &self.related_packet),
            pr.map_or_else(
                || optional("related_pr", &self.related_pr),
                |number| yaml::entry("related_pr", &Value::from(number), 0),
            ),
            optional("conversation_id", &self.conversation_id),
            optional("parent_message_id", &self.parent_message_id),
            optional("context_keys", &self.context_keys),
            line("subject", &self.subject),
            line("body", &block_text(&self.body)),
        ]
        .concat()
    }
}

/// A body of one line has no line end, and a longer one has exactly one.
fn block_text(text: &str) -> String {
    let text = text.trim_end_matches('\n');
    if text.contains('\n') { format!("{text}\n") } else { text.to_owned() }
}

/// Conversations are counted across days: a million for each day since the epoch.
const PER_DAY: u64 = 1_000_000;

/// The lowest count that a conversation started at `now` may have. It rises by ten a second, so
/// a lost counter, or a second machine, is unlikely to repeat a number.
pub fn conversation_floor(now: Time) -> u64 {
    let tenths = now.utc().timestamp_millis().max(0) as u64 / 100;
    tenths / 864_000 * PER_DAY + tenths % 864_000
}

pub fn conversation_id(sender: &AgentName, count: u64) -> String {
    let day = chrono::DateTime::from_timestamp_secs((count / PER_DAY * 86_400) as i64).unwrap_or_default();
    format!("conv-{}-{sender}-{:06}", day.format("%Y%m%d"), count % PER_DAY)
}
