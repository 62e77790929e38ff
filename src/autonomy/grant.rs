//! A continuation grant is a person's standing approval for further rounds in one thread. A
//! sender can only ask for one; it exists only in the receiver's own audit records.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    audit::record::{GrantDecision, Record, Stored},
    policy::Policy,
    profile,
    reason::Reason,
    scope::{Flag, Flags, Scope, boolean},
};
use crate::{
    message::{Kind, Message},
    time::Time,
    word::{Word, words},
    yaml,
};

pub const KIND: &str = "approved_thread_continuation";
const BOUNDS: [&str; 5] =
    ["allowed_types", "max_round", "expires_at_utc", "max_actual_minutes", "max_actual_files_touched"];

fn is_grantable(kind: Kind) -> bool {
    kind.starts_work() || kind == Kind::ReviewAddressed
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GrantScope {
    pub max_actual_minutes: u64,
    pub max_actual_files_touched: u64,
    pub allowed_types: Vec<Kind>,
    pub max_round: u64,
    pub expires_at_utc: Time,
    #[serde(flatten)]
    pub flags: Flags,
}

impl GrantScope {
    pub fn parse(value: &Value) -> Result<Self, Reason> {
        const MALFORMED: Reason = Reason::GrantMissingScope;
        let fields = value.as_object().ok_or(MALFORMED)?;
        if !fields.keys().all(|key| BOUNDS.contains(&&**key) || Flag::effect(key).is_some()) {
            return Err(MALFORMED);
        }
        let max_actual_minutes = value["max_actual_minutes"].as_u64().ok_or(Reason::GrantMinutesInvalid)?;
        let max_actual_files_touched = value["max_actual_files_touched"].as_u64().ok_or(Reason::GrantFilesInvalid)?;
        let mut allowed_types: Vec<Kind> = yaml::typed(&value["allowed_types"]).map_err(|_| MALFORMED)?;
        allowed_types.sort_by_key(|kind| kind.as_str());
        allowed_types.dedup();
        if allowed_types.is_empty() || !allowed_types.iter().all(|kind| is_grantable(*kind)) {
            return Err(MALFORMED);
        }
        let max_round = value["max_round"].as_u64().filter(|round| *round > 0).ok_or(MALFORMED)?;
        let expires_at_utc = yaml::typed(&value["expires_at_utc"]).map_err(|_| MALFORMED)?;
        let mut flags = Flags::default();
        for flag in Flag::EFFECTS {
            let invalid = || Reason::parse(&format!("{flag}_invalid")).unwrap_or(MALFORMED);
            flags.set(flag, fields.get(flag.as_str()).map_or(Some(false), boolean).ok_or_else(invalid)?);
        }
        Ok(Self { max_actual_minutes, max_actual_files_touched, allowed_types, max_round, expires_at_utc, flags })
    }
}

words! {
    #[derive(Default)]
    pub enum Standing {
        #[default] NotPresent = "not_present", IgnoredDisabled = "ignored_disabled", Invalid = "invalid",
        MissingApproval = "missing_approval", Revoked = "revoked", ContextOnly = "context_only",
        TypeNotGranted = "type_not_granted", ScopeExceeded = "scope_exceeded", RoundExceeded = "round_exceeded",
        Expired = "expired", Accepted = "accepted",
    }
}

words! {
    #[derive(Default)]
    pub enum GrantKind { #[default] Thread = "approved_thread_continuation" }
}

/// How a message stands with the grants of its thread.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Grant {
    pub present: bool,
    pub request_present: bool,
    pub standing_grant_found: bool,
    pub enabled: bool,
    pub kind: GrantKind,
    pub decision: Standing,
    pub reason_codes: Vec<Reason>,
    pub requested_scope: Option<GrantScope>,
    pub scope: Option<GrantScope>,
    pub source_audit: Option<String>,
    pub source_message_id: Option<String>,
    pub effective_round: Option<u64>,
    pub exceeded_fields: Vec<String>,
    /// The effects that this round asks for.
    #[serde(skip)]
    pub effects: Vec<Flag>,
}

/// What a body says about its round, beside any task profile.
enum Declared {
    Fields(Map<String, Value>),
    /// It seems to say something, but is not YAML.
    Garbled,
}

impl Declared {
    fn read(message: &Message) -> Self {
        let body = message.body();
        let (lines, profile) = profile::locate(body);
        let prose = [&lines[..profile.start], &lines[profile.end..]].concat();
        let opens =
            |line: &str, key: &str| line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'));
        let declares = |line: &&str| {
            opens(line, "continuation_grants")
                || ["round", "side_effects"].iter().any(|key| opens(line.trim_start(), key))
        };
        match yaml::parse(body.as_bytes()).map(|node| node.to_value()) {
            Ok(Value::Object(fields)) => Self::Fields(fields),
            Err(_) if message.kind().is_some_and(Kind::is_review) || prose.iter().any(declares) => Self::Garbled,
            _ => Self::Fields(Map::new()),
        }
    }

    fn get(&self, key: &str) -> Option<&Value> {
        if let Self::Fields(fields) = self { fields.get(key) } else { None }
    }

    /// The round and the effects, or the field that cannot be read.
    fn round_and_effects(&self, is_review: bool) -> Result<(u64, Vec<Flag>), &'static str> {
        let Self::Fields(fields) = self else { return Err("declared.body") };
        let round =
            fields.get("round").map_or(Some(1), Value::as_u64).filter(|round| *round > 0).ok_or("declared.round")?;
        let effects = match fields.get("side_effects") {
            None if is_review => Some(vec![Flag::Findings, Flag::Reply]),
            None => Some(Vec::new()),
            Some(list) => {
                list.as_array().and_then(|names| names.iter().map(|name| Flag::effect(name.as_str()?)).collect())
            }
        };
        Ok((round, effects.ok_or("declared.side_effects")?))
    }
}

/// The earlier records of this receiver, and the message whose thread is looked for in them.
pub struct Thread<'a> {
    pub message: &'a Message,
    pub history: &'a [Stored],
    pub now: Time,
}

impl Thread<'_> {
    fn records(&self) -> impl Iterator<Item = &Stored> {
        let message = self.message;
        let same = |theirs: &Option<String>, ours: Option<&str>| ours.is_some() && theirs.as_deref() == ours;
        self.history.iter().filter(move |Stored { record, .. }| {
            record.schema_version == Some(2)
                && same(&record.sender, message.sender())
                && !same(&record.message_id, message.id())
                && (same(&record.conversation_id, message.conversation_id())
                    || same(&record.message_id, message.parent_message_id()))
        })
    }

    /// The latest ruling that can govern. An approval counts only for mail written after it; a
    /// denial counts at once, and wins a tie.
    fn ruling(&self) -> Option<(&Stored, bool)> {
        let written = self.message.created().unwrap_or(Time::EPOCH).min(self.now);
        let rulings = self.records().filter_map(|stored| {
            let outcome = stored.record.result.human_outcome.answered()?;
            let decided = outcome.decided_at_utc.get()?;
            match outcome.grant.decision.get()? {
                GrantDecision::Denied if decided <= self.now => Some((decided, true, stored)),
                GrantDecision::Approved | GrantDecision::Modified if outcome.approves() && decided <= written => {
                    Some((decided, false, stored))
                }
                _ => None,
            }
        });
        rulings.max_by_key(|(decided, denied, _)| (*decided, *denied)).map(|(_, denied, stored)| (stored, denied))
    }

    /// How many messages of the granted types have been admitted and worked on.
    fn rounds_used(&self, granted: &GrantScope) -> u64 {
        let counts = |record: &&Record| {
            let kind = record.message_type.as_deref().and_then(Kind::parse);
            kind.is_some_and(|kind| granted.allowed_types.contains(&kind))
                && record.created_at_utc.get() <= Some(self.now)
                && record.is_admitted()
                && record.has_run()
        };
        self.records()
            .map(|stored| &stored.record)
            .filter(counts)
            .map(|record| &record.message_id)
            .collect::<HashSet<_>>()
            .len() as u64
    }
}

impl Grant {
    pub fn accepted(&self) -> Option<&GrantScope> {
        self.scope.as_ref().filter(|_| self.decision == Standing::Accepted)
    }

    pub fn resolve(thread: &Thread, scope: Option<&Scope>, policy: &Policy) -> Self {
        let mut grant = Self { enabled: policy.grants_enabled, ..Self::default() };
        let (decision, reason) = grant.judge(thread, scope);
        Self {
            decision,
            reason_codes: reason.into_iter().collect(),
            present: grant.request_present || grant.standing_grant_found,
            ..grant
        }
    }

    fn judge(&mut self, thread: &Thread, scope: Option<&Scope>) -> (Standing, Option<Reason>) {
        let (message, kind) = (thread.message, thread.message.kind());
        let declared = Declared::read(message);
        let requests = [
            scope.and_then(|scope| scope.continuation_grants.get(KIND)),
            declared.get("continuation_grants").and_then(|grants| grants.get(KIND)),
        ];
        let request = requests.into_iter().flatten().find(|request| !request.is_null());
        self.request_present = request.is_some();
        let needs_one = self.request_present
            || kind.is_some_and(Kind::is_review)
            || !declared.round_and_effects(false).is_ok_and(|(_, effects)| effects.is_empty());
        let lacking =
            |standing, reason| if needs_one { (standing, Some(reason)) } else { (Standing::NotPresent, None) };

        if !kind.is_some_and(is_grantable) {
            return (Standing::ContextOnly, Some(Reason::GrantTypeNotGranted));
        } else if !self.enabled {
            return lacking(Standing::IgnoredDisabled, Reason::GrantsDisabled);
        } else if message.conversation_id().or(message.parent_message_id()).is_none() {
            return lacking(Standing::Invalid, Reason::GrantMissingThread);
        }
        match request.map(|request| GrantScope::parse(&request["scope"])).transpose() {
            Ok(requested) => self.requested_scope = requested,
            Err(reason) => return (Standing::Invalid, Some(reason)),
        }
        let Some((Stored { path, record }, denied)) = thread.ruling() else {
            return lacking(Standing::MissingApproval, Reason::GrantMissingApproval);
        };
        self.standing_grant_found = true;
        self.source_audit = path.file_name().map(|name| name.to_string_lossy().into_owned());
        self.source_message_id = record.message_id.clone();
        let (standing, reason) = match GrantScope::parse(&record.result.human_outcome.grant.granted_scope) {
            _ if denied => (Standing::Revoked, Reason::GrantRevoked),
            Err(reason) => (Standing::Invalid, reason),
            Ok(granted) => {
                let verdict = self.bound(thread, &declared, &granted);
                self.scope = Some(granted);
                verdict
            }
        };
        (standing, Some(reason))
    }

    fn bound(&mut self, thread: &Thread, declared: &Declared, granted: &GrantScope) -> (Standing, Reason) {
        let kind = thread.message.kind();
        if !kind.is_some_and(|kind| granted.allowed_types.contains(&kind)) {
            self.exceeded_fields = vec!["allowed_types".into()];
            return (
                if kind == Some(Kind::ReviewAddressed) { Standing::ContextOnly } else { Standing::TypeNotGranted },
                Reason::GrantTypeNotGranted,
            );
        }
        let mut round = 1;
        match declared.round_and_effects(kind.is_some_and(Kind::is_review)) {
            Ok(read) => (round, self.effects) = read,
            Err(field) => self.exceeded_fields.push(field.into()),
        }
        self.exceeded_fields
            .extend(self.effects.iter().filter(|effect| !granted.flags.has(**effect)).map(Flag::to_string));
        if !self.exceeded_fields.is_empty() {
            return (Standing::ScopeExceeded, Reason::GrantScopeExceeded);
        }
        if *self.effective_round.insert(round.max(1 + thread.rounds_used(granted))) > granted.max_round {
            (Standing::RoundExceeded, Reason::GrantRoundExceeded)
        } else if thread.message.created().max(Some(thread.now)) > Some(granted.expires_at_utc) {
            (Standing::Expired, Reason::GrantExpired)
        } else {
            (Standing::Accepted, Reason::GrantAccepted)
        }
    }
}
