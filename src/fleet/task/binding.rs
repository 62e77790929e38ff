//! A task is bound to the rules that it began under. A looser policy does not widen it, and a tighter one is asked again
//! before it ends.

use super::load::{Task, Tasks};
use crate::{
    base::{env::Env, error::Result, word::Word},
    guard::autonomy::{
        admit::{self, Request},
        audit::record::{BeganUnder, Record, Verdict},
        reason::Reason,
    },
    protocol::{
        config::{policy::Policy, project},
        lease::Awaited,
    },
};

/// A file that cannot be read allows nothing.
pub(super) fn rules_now(tasks: &Tasks) -> BeganUnder {
    let (config, digest) = tasks.config();
    let policy = config.config().ok().and_then(|config| Policy::of(&config).ok()).unwrap_or_default();
    BeganUnder {
        policy_sha256: digest.clone(),
        settings_sha256: project::digest(&tasks.agent.project),
        local_work: policy.allows_local_work,
        private_repo_allowlist: policy.private_repos,
    }
}

/// A person who was asked about every task has approved all of this one.
fn has_a_person_allowed(record: &Record, reason: Reason) -> bool {
    let asked_about =
        || record.reason_codes.iter().chain(record.co_occurring_reason_codes.as_ref().into_iter().flatten());
    let is_of_the_policy = matches!(reason, Reason::ConfigMalformed | Reason::PolicyAuthInvalid);
    let covers = |code: &String| code == reason.as_str() || (code == Reason::AlwaysPause.as_str() && !is_of_the_policy);
    record.result.human_outcome.approves() && asked_about().any(covers)
}

/// What a person is to be asked, if the policy has changed since it judged the task, and would now pause it.
pub fn question(tasks: &Tasks, task: &Task, env: &Env) -> Result<Option<Awaited>> {
    let (config, digest) = tasks.config();
    let Some(record) = task.record().filter(|record| record.policy_sha256 != *digest) else { return Ok(None) };
    let request = Request {
        path: &task.mail.path,
        file: &task.mail.file,
        config,
        receiver: &tasks.agent.name,
        agent: None,
        audit_dir: None,
        actuals: None,
        busy_with: &|_| Ok(None),
        is_for_take: true,
    };
    // The message may have expired since, which is no change of the policy.
    let judged_at = record.created_at_utc.get().unwrap_or(tasks.now);
    let decision = admit::judge(&request, task.mail.message.clone(), env, judged_at)?.decision;
    if decision.decision == Verdict::Accepted {
        return Ok(None);
    }
    let mut reasons = [decision.reason_codes, decision.co_occurring_reason_codes].concat();
    reasons.retain(|reason| reason.can_pause() && !has_a_person_allowed(record, *reason));
    let codes: Vec<&str> = reasons.iter().map(|reason| reason.as_str()).collect();
    let allowance = format!("the policy's {}", codes.join(" "));
    let is_allowed = task.lease.as_ref().is_some_and(|lease| lease.allowed_calls.contains(&allowance));
    if reasons.is_empty() || is_allowed {
        return Ok(None);
    }
    let words: Vec<&str> = reasons.iter().map(|reason| reason.in_plain_words()).collect();
    let question = format!("its agent's policy has changed, and would now pause it: {}", words.join("; "));
    Ok(Some(Awaited::Policy { question, allowance }))
}
