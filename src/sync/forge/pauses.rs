//! Telling of a task's pause in a comment, and taking the answer from another.

use super::{
    description,
    session::{Change, ChangeKind, Session},
    types::Comment,
};
use crate::{
    base::{env::Env, error::Result, name::AgentName, store},
    fleet::{
        lifecycle::{Pause, State, Status},
        proposal::steps::Subject,
        task::answer::{self, Approval},
    },
    guard::{autonomy::explain::scope_in_words, claim::chief},
    protocol::{
        lease::{Awaited, ForgeHold},
        workspace::Project,
    },
};

/// What a comment of ours is known by. Nobody can guess it, and so nobody can post it first.
fn marker_of(key: &str) -> String {
    format!("<!-- oacp {:.24} -->", store::sha256(key.as_bytes()))
}

/// An approval that is yet to be applied.
pub struct Answer {
    agent: AgentName,
    id: String,
    approval: Approval,
}

impl Answer {
    /// The caller has no lock, since the Chief's fence comes before all.
    pub fn apply(self, project: &Project, env: &Env) -> Result<Change> {
        let _fence = chief::fence(project, env)?;
        let detail = format!("by {}", self.approval.actor);
        answer::approve(&project.agent(self.agent), &self.id, self.approval, env, &mut Vec::new())?;
        Ok(Change { task: self.id, change: ChangeKind::Approved, detail })
    }
}

impl Session<'_> {
    /// Returns the comments that have come after it.
    pub fn comment_once(&self, number: u64, key: &str, text: &str) -> Result<Vec<Comment>> {
        let marker = marker_of(key);
        let mut comments = self.forge.comments(number)?;
        match comments.iter().position(|comment| comment.body.contains(&marker)) {
            Some(at) => Ok(comments.split_off(at + 1)),
            None => {
                self.forge.comment(number, &format!("{}\n\n{marker}", self.fit_to_post(text)?)).map(|()| Vec::new())
            }
        }
    }

    /// Tells of a pause on the task's pull request, or else on its issue. Returns the answer, if one has come.
    pub fn ask_about_pause(&self, subject: &Subject) -> Result<Option<Answer>> {
        let Subject { task, work, .. } = subject;
        let Some(link) = work.pull_request().or(work.issue.as_ref()) else { return Ok(None) };
        let (Status::Paused, Some(cause)) = (task.state.status(), task.cause()) else { return Ok(None) };
        // The gate sees to those by itself.
        if matches!(task.state, State::Paused(Pause::Outdated | Pause::Workspace)) {
            return Ok(None);
        }
        let key = task.pause_token();
        // What belongs to this machine is neither shown on the forge, nor let out from there.
        let awaited = task.lease.as_ref().and_then(|lease| lease.waits_for.as_ref());
        let is_private = matches!(awaited, Some(Awaited::Forge { hold: ForgeHold::Publication, .. }));
        if is_private || !cause.next.starts_with("oacp approve ") {
            let text = "This waits for a person at the machine that works on it. `oacp pending` there tells why.";
            return self.comment_once(link.number, &key, text).map(|_| None);
        }
        // The diff of a protected file has not passed the publication gate.
        let reason = match awaited {
            Some(Awaited::Protected { .. }) => cause.reason.lines().next().unwrap_or_default(),
            _ => &cause.reason,
        };
        let settings = cause.arguments.strip_prefix(" --set ").map(String::from);
        let mut parts = vec!["This waits for a person:".into(), description::quoted(reason, work)];
        parts.extend(cause.scope.iter().map(|scope| format!("Its scope is {}.", scope_in_words(scope))));
        parts.extend(settings.iter().map(|settings| format!("An approval adds `{settings}` to that.")));
        parts.push(
            "With write access, answer `/oacp approve` to let it go on. Any words after that go to its agent.".into(),
        );
        for comment in self.comment_once(link.number, &key, &parts.join("\n\n"))? {
            if let Some(words) = comment.command("approve")
                && self.has_write_access(&comment.user)?
            {
                let note = Some(words.to_owned()).filter(|words| !words.is_empty());
                let approval =
                    Approval { actor: comment.user.login.clone(), settings, note, digest: Some(task.digest()) };
                let agent = task.mail.owner.name.clone();
                return Ok(Some(Answer { agent, id: task.id.clone(), approval }));
            }
        }
        Ok(None)
    }
}
