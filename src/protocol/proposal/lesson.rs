//! A lesson is a sentence that every later task of a project is told. It waits in the queue of proposals until a person
//! adopts it, and it never leaves the machine.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{
    queue,
    stored::{Decision, Proposal, Status},
};
use crate::{
    base::{
        error::{Result, fail},
        name::{ProjectName, is_short_for},
        secrets,
        store::{self, Guarded, Lock},
        text,
        time::Time,
        word::words,
    },
    protocol::workspace::{Project, actor::Actor},
};

const PREFIX: &str = "lesson-";
/// In characters: of one lesson, and of all that are adopted.
const LONGEST: usize = 500;
const MOST_ADOPTED: usize = 4000;
/// How many may wait for a person.
const MOST_PROPOSED: usize = 50;

words! {
    pub enum LessonState { Proposed = "proposed", Adopted = "adopted", Declined = "declined", Withdrawn = "withdrawn" }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Lesson {
    pub id: String,
    pub project: ProjectName,
    pub state: LessonState,
    pub text: String,
    pub proposed_by: String,
    pub proposed_at_utc: Time,
    /// Who adopted, declined or withdrew it.
    pub decided_by: Option<String>,
}

/// Whether it is a lesson's id, or the start of one.
pub fn is_id(word: &str) -> bool {
    word.strip_prefix(PREFIX).is_some_and(|rest| rest.len() >= 4 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Lesson {
    pub fn of(proposal: &Proposal) -> Self {
        let state = match proposal.status {
            Status::Pending => LessonState::Proposed,
            Status::Approved if proposal.withdrawn_by.is_some() => LessonState::Withdrawn,
            Status::Approved => LessonState::Adopted,
            Status::Denied => LessonState::Declined,
        };
        let decided_by = proposal.decision.as_ref().map(|decision| decision.actor.clone());
        Self {
            id: proposal.id.clone(),
            project: proposal.project.clone(),
            state,
            text: proposal.event["title"].as_str().unwrap_or_default().into(),
            proposed_by: proposal.event["actor"]["name"].as_str().unwrap_or_default().into(),
            proposed_at_utc: proposal.proposed_at_utc,
            decided_by: proposal.withdrawn_by.clone().or(decided_by),
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.state, LessonState::Proposed | LessonState::Adopted)
    }
}

/// Oldest first.
pub fn list(project: &Project, unreadable: &mut Vec<String>) -> Result<Vec<Lesson>> {
    let mut lessons = Vec::new();
    queue::each(project, PREFIX, unreadable, |proposal| lessons.push(Lesson::of(&proposal)))?;
    lessons.sort_by_key(|lesson| lesson.proposed_at_utc);
    Ok(lessons)
}

/// One that cannot be read stops no task, and `pending` tells of it.
pub fn adopted(project: &Project) -> Result<Vec<String>> {
    let lessons = list(project, &mut Vec::new())?.into_iter();
    Ok(lessons.filter(|lesson| lesson.state == LessonState::Adopted).map(|lesson| lesson.text).collect())
}

fn lock(project: &Project) -> Result<Lock> {
    Lock::folder(Guarded::Proposals, &project.home.root)
}

/// The same words give the same lesson. Only a person can propose one again that was declined or withdrawn.
pub fn propose(project: &Project, typed: &str, by: &Actor, now: Time) -> Result<Lesson> {
    let words = secrets::mask(typed).split_whitespace().collect::<Vec<_>>().join(" ");
    let words = text::one_line(&words);
    if words.is_empty() || words.chars().count() > LONGEST {
        return Err(fail!("a lesson has 1 to {LONGEST} characters").hint("say it in a sentence or two").usage());
    }
    let _lock = lock(project)?;
    let lessons = list(project, &mut Vec::new())?;
    let same: Vec<&Lesson> = lessons.iter().filter(|lesson| lesson.text == words).collect();
    let is_person = matches!(by, Actor::Person(_));
    if let Some(earlier) = same.iter().rfind(|lesson| lesson.is_open() || !is_person) {
        return Ok((*earlier).clone());
    }
    if lessons.iter().filter(|lesson| lesson.state == LessonState::Proposed).count() >= MOST_PROPOSED {
        let hint = "`oacp pending` lists them, for a person to approve or decline";
        return Err(fail!("{MOST_PROPOSED} lessons wait already").hint(hint).refused());
    }
    let event = json!({
        "kind": "approval",
        "title": words,
        "summary": "A lesson for every later task of the project.",
        "actor": { "type": if is_person { "person" } else { "agent" }, "name": by.name() },
        "privacy": { "localOnly": true },
        "idempotencyKey": format!("lesson {} {words}", same.len()),
    });
    Ok(Lesson::of(&queue::add(project, PREFIX, event, now)?))
}

/// The caller has the queue's lock. Its proposer is not told, since an agent that the worker runs reads no mail.
pub(super) fn decide(
    project: &Project,
    mut proposal: Proposal,
    status: Status,
    decision: Decision,
) -> Result<Proposal> {
    let texts = adopted(project)?.into_iter().chain([Lesson::of(&proposal).text]);
    let size: usize = texts.map(|text| text.chars().count()).sum();
    if status == Status::Approved && size > MOST_ADOPTED {
        return Err(fail!("the lessons would have {size} characters, and {MOST_ADOPTED} is the limit")
            .hint("choose one with `oacp lesson list`, and run `oacp lesson withdraw ID`")
            .refused());
    }
    proposal.status = status;
    proposal.decision = Some(Decision { carried_out: true, ..decision });
    store::replace(&queue::file_of(project, &proposal.id), &store::json(&proposal))?;
    Ok(proposal)
}

pub fn withdraw(project: &Project, typed: &str, actor: &str) -> Result<Lesson> {
    let _lock = lock(project)?;
    let mut found = Vec::new();
    queue::each(project, PREFIX, &mut Vec::new(), |proposal| {
        if is_short_for(typed, &proposal.id) {
            found.push(proposal);
        }
    })?;
    let count = found.len();
    let Ok([mut proposal]) = <[Proposal; 1]>::try_from(found) else {
        return Err(fail!("{count} lessons have an id like {typed:?}").hint("`oacp lesson list` shows the ids"));
    };
    match Lesson::of(&proposal).state {
        LessonState::Adopted => proposal.withdrawn_by = Some(actor.into()),
        LessonState::Proposed => {
            let hint = format!("run `oacp decline {} --reason TEXT`", proposal.id);
            return Err(fail!("{} has not been adopted", proposal.id).hint(hint).refused());
        }
        LessonState::Declined | LessonState::Withdrawn => return Ok(Lesson::of(&proposal)),
    }
    store::replace(&queue::file_of(project, &proposal.id), &store::json(&proposal))?;
    Ok(Lesson::of(&proposal))
}
