//! What bounds a task, and what its text asks for beyond that.

use std::collections::BTreeSet;

use crate::{
    autonomy::{
        audit::record::Record,
        lexicon::{self, Class, Declaration, Hit},
        profile::Profile,
        scope::{Flag, Scope},
    },
    message::Message,
};

/// What bounds an admitted task. A person who approved one with no profile, and set none, is its only bound.
pub fn of(message: &Message, record: &Record) -> Option<Scope> {
    let was_set =
        !record.result.human_outcome.modification["task_profile"].is_null() || !record.scope_changes.is_null();
    let recorded = record.scope_envelope.as_ref().filter(|_| record.was_auto_accepted() || was_set);
    recorded.cloned().or_else(|| Profile::find(message.body()).ok()??.scope().ok())
}

fn needs(hit: &Hit) -> Option<Flag> {
    let flag = match (hit.category, hit.pattern) {
        (Class::Destructive, _) => Flag::Destructive,
        (_, "install dependency") => Flag::Dependencies,
        (_, "merge") => Flag::Merges,
        (Class::Sensitive, _) | (_, "rotate credentials") => Flag::AuthOrSecrets,
        _ => return None,
    };
    hit.demotion_basis.stops().then_some(flag)
}

/// The settings without which the hook would deny what the task's text asks for, as `--set` takes them.
pub fn shortfall(message: &Message, scope: &Scope) -> Option<String> {
    let hits = lexicon::scan(message.subject().unwrap_or_default(), message.body(), Declaration::Unusable);
    let needed: BTreeSet<_> =
        hits.in_source_order().iter().filter_map(needs).filter(|flag| !scope.has(*flag)).collect();
    let mut settings: Vec<_> = needed.iter().map(|flag| format!("{flag}=true")).collect();
    if !needed.is_empty() && scope.has(Flag::ReplyOnly) {
        settings.push(format!("{}=false", Flag::ReplyOnly));
    }
    Some(settings.join(",")).filter(|settings| !settings.is_empty())
}
