//! A person's answer to a paused task.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::{
    desk::{self, Desk},
    pending, take,
};
use crate::{
    autonomy::{
        audit::{
            file::Locked,
            finalize::{Cancellation, Ending, Update},
            model::ModelInfo,
            outcome::Outcome,
            record::{Canceller, GrantDecision, Record},
        },
        checkpoint::Actuals,
        profile::Profile,
        reauthorization::Ruling,
        scope::Scope,
    },
    claim::chief::{self, Fence},
    error::{Result, fail},
    mailbox::find::{self, Folder, Mailboxes, MessageFile, Sieve},
    name::{AgentName, ProjectName},
    store::{self, Lock},
    text,
    time::Time,
    workspace::{Agent, Env},
};

/// Where `--set` starts from when a task has no profile: the protocol's default bound.
const UNDECLARED: &str = "minutes=25,files=2";

#[derive(Debug, Serialize)]
pub struct Ruled {
    pub id: String,
    pub project: ProjectName,
    pub agent: AgentName,
    pub decision: Ruling,
    pub scope: Option<Scope>,
    /// The answer was to work that outgrew that scope.
    pub at_checkpoint: bool,
    pub reply_message_id: Option<String>,
    pub audit_path: PathBuf,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A task that the gate has judged, with its agent's lock and the right to govern.
pub struct Case {
    mail: MessageFile,
    file: Locked,
    /// The message and the policy are still those that were judged.
    is_current: bool,
    _lock: Lock,
    _fence: Fence,
}

impl Case {
    /// Looks in the inboxes of `agents` for the message that `typed` names.
    pub fn find(agents: &[Agent], typed: &str, env: &Env, now: Time) -> Result<Self> {
        let mut messages = Vec::new();
        if typed.contains('/') || store::is_yaml_name(typed) {
            let owner = Agent::owning(typed.as_ref()).ok_or_else(|| fail!("{typed} is not in an agent's inbox"))?;
            messages.push(Mailboxes::of_agent(&owner, now).find(typed, &[Folder::Inbox])?);
        } else {
            let sieve = if typed.starts_with("unnamed-") { Sieve::OPEN } else { Sieve::any_of([typed]) };
            for agent in agents {
                messages.extend(Mailboxes::of_agent(agent, now).messages(&[Folder::Inbox], &sieve)?);
            }
            let is_absent = !messages.iter().any(|mail| mail.id().contains(typed));
            messages = find::by_id(messages, typed, MessageFile::id).map_err(|missing| {
                let archived = agents
                    .iter()
                    .find_map(|agent| Mailboxes::of_agent(agent, now).find(typed, &[Folder::Archive]).ok());
                archived.filter(|_| is_absent).map_or(missing, |mail| {
                    fail!("{} is archived, so it waits for nobody", mail.id())
                        .hint("`oacp thread` shows how it ended, and `oacp pending` what waits")
                })
            })?;
        }
        let (id, hint) = (messages[0].id(), desk::unjudged_hint(&messages[0], now));
        let mut judged = Vec::new();
        for mail in messages {
            let is_paused = Desk::read(&mail.owner)?.newest(&mail).map(|stored| desk::is_paused(&stored.record));
            judged.extend(is_paused.map(|is_paused| (is_paused, mail)));
        }
        let any_paused = judged.iter().any(|(is_paused, _)| *is_paused);
        judged.retain(|(is_paused, _)| *is_paused == any_paused);
        judged.dedup_by(|(_, one), (_, other)| one.owner == other.owner);
        if judged.len() > 1 {
            let choices = text::list(judged.iter().map(|(_, mail)| mail.owner.flags()));
            return Err(fail!("{id} waits at several agents").hint(format!("name one: {choices}")).usage());
        }
        let unjudged = || fail!("the gate has not judged {id}").hint(hint).refused();
        let (_, mail) = judged.pop().ok_or_else(unjudged)?;
        let _fence = chief::fence(&mail.owner.project, env)?;
        let _lock = desk::lock(&mail.owner)?;
        let desk = Desk::read(&mail.owner)?;
        let file = Locked::open(&desk.newest(&mail).ok_or_else(unjudged)?.path)?;
        Ok(Self { is_current: desk.record(&mail).is_some(), mail, file, _lock, _fence })
    }

    /// `settings` are changes to the declared profile, as `send --profile` takes them.
    pub fn approve(mut self, actor: String, settings: Option<&str>, now: Time) -> Result<Ruled> {
        let (message, record) = (&self.mail.message, &mut self.file.record);
        if !self.is_current {
            let changed = fail!("the message or its receiver's policy has changed since the gate judged it");
            return Err(changed.hint("the agent's next `oacp take` runs the gate again").refused());
        }
        if message.is_expired(now) && !record.has_run() {
            return Err(fail!("the message has expired")
                .hint("decline it, so that its sender can send it again")
                .refused());
        }
        if settings.is_some() && !record.result.work_started_at_utc.is_null() {
            return Err(fail!("the work has begun, so its profile cannot be set").hint("approve it without --set"));
        }
        let set_before = serde_json::from_value(record.result.human_outcome.modification["task_profile"].clone()).ok();
        let declared = set_before
            .or_else(|| Profile::find(message.body()).ok().flatten().filter(|profile| profile.scope().is_ok()));
        let modify = |settings| {
            let base = declared.map_or_else(|| Profile::from_settings(UNDECLARED, message.priority()), Ok);
            base?.with(settings).map_err(|error| error.usage())
        };
        let profile = settings.map(modify).transpose()?;
        let ruling = if profile.is_some() { Ruling::Modified } else { Ruling::Approved };
        let is_repeat = record.result.human_outcome.approves() && !desk::is_paused(record) && profile.is_none();
        if !is_repeat {
            let modification = profile.as_ref().map(|profile| json!({ "task_profile": profile }));
            Outcome { modification, ..outcome(record, ruling, actor, now) }.record(record)?;
        }
        if let Some(profile) = profile {
            record.scope_envelope = profile.scope()?.into();
        }
        self.file.save()?;
        let mut ruled = self.ruled(ruling);
        ruled.scope = take::scope_of(&self.mail, &self.file.record);
        ruled.at_checkpoint = self.file.record.result.threshold_checkpoint.breached;
        ruled.warnings.extend(pending::shortfall(&self.mail, &self.file.record));
        Ok(ruled)
    }

    pub fn decline(mut self, actor: String, reason: String, env: &Env, now: Time) -> Result<Ruled> {
        let record = &mut self.file.record;
        let has_run = record.has_run();
        if has_run && !desk::is_paused(record) {
            return Err(fail!("the task is under way")
                .hint("its agent can end it with `oacp done --failed`")
                .refused());
        }
        if desk::is_paused(record) || record.is_admitted() {
            outcome(record, Ruling::Declined, actor, now).record(record)?;
        }
        if has_run {
            let model = ModelInfo::resolve(&self.mail.owner.name, None, None, env);
            let cancellation = Cancellation {
                by: Canceller::Human,
                at: now.whole_seconds(),
                reason: Some(reason.clone()),
                landed: Vec::new(),
            };
            Update { record, actuals: Actuals::default(), policy: None, now }
                .cancel(cancellation, &Ending { model, ..Ending::default() })?;
        }
        let has_sender = self.mail.reply("", String::new(), false).is_ok();
        let sent = has_sender.then(|| desk::tell_sender(&self.mail, "declined", "Rejected", reason)).transpose()?;
        let reply_message_id = sent.as_ref().map(|sent| sent.message_id.clone());
        if has_run {
            self.file.record.result.later.reply_message_id = Some(reply_message_id.clone());
        }
        self.file.save()?;
        desk::clear(&self.mail.owner, &self.mail.id())?;
        self.mail.archive()?;
        let warnings = sent.map(|sent| sent.warnings).unwrap_or_default();
        Ok(Ruled { reply_message_id, warnings, ..self.ruled(Ruling::Declined) })
    }

    fn ruled(&self, decision: Ruling) -> Ruled {
        Ruled {
            id: self.mail.id(),
            project: self.mail.owner.project.name.clone(),
            agent: self.mail.owner.name.clone(),
            decision,
            scope: None,
            at_checkpoint: false,
            reply_message_id: None,
            audit_path: self.file.path.clone(),
            warnings: Vec::new(),
        }
    }
}

/// An answer is about one task, so a standing grant that it asks for is not given.
fn outcome(record: &Record, ruling: Ruling, actor: String, now: Time) -> Outcome {
    let at_checkpoint = record.result.awaits_answer();
    let asks_for_grant = record.continuation_grant.as_ref().is_some_and(|grant| grant.request_present)
        || record.task_profile["continuation_grants"].as_object().is_some_and(|grants| !grants.is_empty());
    let answers_grant = asks_for_grant && !(at_checkpoint && record.result.human_outcome.recorded);
    Outcome {
        ruling,
        actor,
        decided_at: now.whole_seconds(),
        grant: if answers_grant { GrantDecision::Denied } else { GrantDecision::NotRequested },
        grant_scope: None,
        modification: None,
        replace: !at_checkpoint,
    }
}
