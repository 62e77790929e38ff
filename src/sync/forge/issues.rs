//! Making a task of each labelled issue. Its text is a stranger's, and only the text that was labelled counts.

use std::{collections::HashSet, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    session::{ChangeKind, Session},
    types::{Edited, Issue, Labelling},
};
use crate::{
    base::{
        env::Env,
        error::{ErrorKind, Result, fail},
        markup, secrets,
        store::{self, Versioned},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::{WorkEvent, WorkRecord},
        plan::{
            compose::Sender,
            file::Step,
            forge_notes::{Notice, NoticeCode},
        },
        proposal::steps::FORGE,
        task::{
            cancel,
            composing::Composer,
            edit::{self, Amendments},
            locate::Found,
        },
    },
    guard::claim::chief,
    protocol::{
        settings::FORGE_TO,
        workspace::{Agent, Project, actor::Actor, card},
    },
    sync::person,
};

/// In characters. A message has room for that, with a profile.
const LONGEST_TEXT: usize = 18_000;

/// An issue's text under one setting of the label.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    labelling: u64,
    text_sha256: String,
}

#[derive(Serialize, Deserialize)]
struct Taken {
    task: String,
    of: Sighting,
    /// Its task has ended or started, so nothing that becomes of the issue matters to it.
    is_settled: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct IssueRecord {
    version: Versioned,
    number: u64,
    taken: Option<Taken>,
    /// How it was when it was last found to have been edited after its label.
    edited: Option<Sighting>,
}

fn digest_of(issue: &Issue) -> String {
    store::sha256(format!("{}\n{}", issue.title, issue.body).as_bytes())
}

/// With no profile of its own, it gets the project's.
fn step_of(issue: &Issue) -> Step {
    let words = text::lines(&secrets::mask(&markup::visible(&issue.body))).replace("task_profile", "task profile");
    let body =
        format!("This is issue {} of the repository, by {}.\n\n{}", issue.number, issue.user.login, words.trim());
    Step::titled(String::new(), &text::one_line(&secrets::mask(&issue.title)), body)
}

fn first_person(project: &Project) -> Result<Option<Agent>> {
    let mut people = project.local_agents()?;
    people.retain(card::is_person);
    Ok(people.into_iter().next())
}

fn sender_of_issues(project: &Project) -> Result<Agent> {
    first_person(project)?.ok_or_else(|| {
        fail!("the project has no person to send its task").hint("add one with `oacp add-agent NAME --runtime human`")
    })
}

/// An issue's task comes from a person, so a project that has none gets one, as it does for its first `task add`. The caller
/// has no lock, since the Chief's fence comes before all.
pub fn add_person_if_none(project: &Project, env: &Env) -> Result<()> {
    if first_person(project)?.is_some() || env.is_an_agents() {
        return Ok(());
    }
    let _fence = chief::fence(project, env)?;
    if first_person(project)?.is_none() {
        person::add(&person::first(project, env), Time::now())?;
    }
    Ok(())
}

/// Where the task of an issue stands.
#[derive(PartialEq)]
enum Standing {
    Unstarted,
    Started,
    Ended,
}

impl Session<'_> {
    /// One for each repository, since `origin` may change.
    fn records_dir(&self) -> PathBuf {
        self.project.issues_dir().join(self.forge.api.site.repository.to_lowercase().replace('/', "+"))
    }

    fn save(&self, record: &IssueRecord) -> Result<()> {
        store::save_if_changed(&self.records_dir().join(format!("{}.json", record.number)), record)
    }

    /// Of that task, or of the last that has taken its place.
    fn standing_of(&self, id: &str) -> Result<(String, Standing)> {
        let work = WorkRecord::read(self.project, id)?;
        if let Some(next) = &work.retried_as {
            return self.standing_of(next);
        }
        let standing = match Found::if_any(self.project, id, Time::now())? {
            None | Some(Found::Cancelled(_)) => Standing::Ended,
            Some(Found::Received(task)) if task.state.status().has_ended() => Standing::Ended,
            Some(Found::Received(task)) if task.record().is_some_and(|record| record.has_run()) => Standing::Started,
            _ if work.run.is_some() => Standing::Started,
            _ => Standing::Unstarted,
        };
        Ok((id.into(), standing))
    }

    fn refuse(&self, issue: &Issue, why: &str, cure: &str) {
        let reason = format!("the issue {} is not taken as it is: {why}", issue.html_url);
        self.note(Notice::new(NoticeCode::IssueNotTaken, &reason, Some(cure)));
    }

    fn is_edited(&self, issue: &Issue, labelling: &Labelling, record: &IssueRecord) -> Result<bool> {
        let seen: Vec<&Sighting> = record.edited.iter().chain(record.taken.iter().map(|taken| &taken.of)).collect();
        if seen.iter().any(|earlier| earlier.labelling == labelling.id) {
            return Ok(true);
        }
        Ok(match self.forge.edited(issue, labelling)? {
            Edited::No => false,
            Edited::Yes => true,
            // We had seen this very text before that label was set.
            Edited::AtOnce if seen.iter().any(|earlier| earlier.text_sha256 == digest_of(issue)) => false,
            // Only its author and people with write access can edit it.
            Edited::AtOnce | Edited::Perhaps => !self.has_write_access(&issue.user)?,
        })
    }

    /// The sighting, if somebody with write access has labelled exactly this text.
    fn vouched(&self, issue: &Issue, labelling: &Labelling, record: &mut IssueRecord) -> Result<Option<Sighting>> {
        let again = "read it, and then take the label off and set it again";
        if !self.has_write_access(&labelling.by)? {
            self.refuse(
                issue,
                &format!("{} set its label, and is not known to have write access", labelling.by.login),
                again,
            );
            return Ok(None);
        }
        let sighting = Sighting { labelling: labelling.id, text_sha256: digest_of(issue) };
        if self.is_edited(issue, labelling, record)? {
            record.edited = Some(sighting);
            self.save(record)?;
            self.refuse(issue, "it may have been edited after its label was set", again);
            return Ok(None);
        }
        if issue.body.chars().count() > LONGEST_TEXT {
            self.refuse(
                issue,
                &format!("it is longer than {LONGEST_TEXT} characters"),
                "shorten it, and label it again",
            );
            return Ok(None);
        }
        // The list was read before the label's history was, and may have an older text.
        let is_current = self.forge.issue(issue.number)?.is_some_and(|now| digest_of(&now) == sighting.text_sha256);
        Ok(is_current.then_some(sighting))
    }

    fn add_task(&self, issue: &Issue, sighting: &Sighting) -> Result<String> {
        let to = self.settings.get(&FORGE_TO);
        let to = to.ok_or_else(|| {
            fail!("nobody is named to get it")
                .hint("run `oacp config set project.forge.to NAME`, with an agent or a pool")
        })?;
        let sender = Sender::of(sender_of_issues(self.project)?)?;
        let now = Time::now();
        let mut composer = Composer::new(&sender, now)?;
        let id = composer.write(&Step { to, ..step_of(issue) }, sender.conversations(1, now)?.next(), None)?;
        WorkRecord::apply(self.project, &id, WorkEvent::FromIssue(issue.link()))?;
        composer.add_as(&format!("issue {} {}", issue.html_url, sighting.labelling))
    }

    fn edit_task(&self, id: &str, issue: &Issue) -> Result<()> {
        let Step { subject, body, .. } = step_of(issue);
        let amendments = Amendments { subject: Some(subject), body, ..Amendments::default() };
        match edit::edit(self.project, id, &amendments, &Actor::Person(FORGE.into()), self.env) {
            // It has started meanwhile, with the text that was labelled then.
            Err(error) if error.kind == ErrorKind::Refused => Ok(()),
            edited => edited.map(drop),
        }
    }

    /// Returns its task, if that has not ended and may be answered on the forge.
    fn take_issue(&self, issue: &Issue, label: &str, mut record: IssueRecord) -> Result<Option<String>> {
        let task = record.taken.as_ref().map(|taken| self.standing_of(&taken.task)).transpose()?;
        let is_as_taken = record.taken.as_ref().is_some_and(|taken| taken.of.text_sha256 == digest_of(issue));
        match &task {
            Some((id, Standing::Started)) => return Ok(Some(id.clone())),
            Some((id, Standing::Unstarted)) if is_as_taken => return Ok(Some(id.clone())),
            _ => {}
        }
        let Some(labelling) = self.forge.labelling(issue, label)? else {
            self.refuse(issue, "the forge does not say who set its label", "take the label off, and set it again");
            return Ok(None);
        };
        let has_ended = task.as_ref().is_some_and(|(_, standing)| *standing == Standing::Ended);
        if has_ended && record.taken.as_ref().is_some_and(|taken| taken.of.labelling == labelling.id) {
            return Ok(None);
        }
        let Some(sighting) = self.vouched(issue, &labelling, &mut record)? else { return Ok(None) };
        let id = match task {
            Some((id, Standing::Unstarted)) => self.edit_task(&id, issue).map(|()| id)?,
            _ => self.add_task(issue, &sighting)?,
        };
        self.tell(&id, ChangeKind::Added, &issue.html_url);
        let taken = Taken { task: id.clone(), of: sighting, is_settled: false };
        self.save(&IssueRecord { taken: Some(taken), edited: None, ..record })?;
        Ok(Some(id))
    }

    /// For an issue that the list lacks. Its task is cancelled, unless that has started.
    fn drop_issue(&self, label: &str, mut record: IssueRecord) -> Result<()> {
        let Some(taken) = record.taken.as_mut().filter(|taken| !taken.is_settled) else { return Ok(()) };
        if let (id, Standing::Unstarted) = self.standing_of(&taken.task)? {
            // A list that changes while it is read may lack one by chance.
            if self.forge.issue(record.number)?.is_some_and(|issue| issue.is_open_with(label)) {
                return Ok(());
            }
            let reason = "Its issue is closed, or has lost its label.";
            cancel::cancel(self.project, &id, &Actor::Person(FORGE.into()), reason, self.env, &mut Vec::new())?;
            self.tell(&id, ChangeKind::Cancelled, reason);
        }
        taken.is_settled = true;
        self.save(&record)
    }

    /// Returns the tasks of the labelled issues that may be answered on the forge.
    pub fn take_issues(&self, label: &str) -> Result<Vec<String>> {
        let folder = self.records_dir();
        let issues = self.forge.issues_with(label)?;
        let mut tasks = Vec::new();
        for issue in &issues {
            let blank = IssueRecord { number: issue.number, ..IssueRecord::default() };
            let record = store::load(&folder.join(format!("{}.json", issue.number)));
            let taken = record.and_then(|record| self.take_issue(issue, label, record.unwrap_or(blank)));
            self.noting_failure(&format!("the issue {}", issue.html_url), None, taken.map(|task| tasks.extend(task)))?;
        }
        let listed: HashSet<String> = issues.iter().map(|issue| format!("{}.json", issue.number)).collect();
        for file in
            store::list(&folder)?.iter().filter(|file| file.name.ends_with(".json") && !listed.contains(&file.name))
        {
            let record = store::load(&file.path(&folder));
            let dropped = record.and_then(|record| record.map_or(Ok(()), |record| self.drop_issue(label, record)));
            self.noting_failure("an issue that has lost its label", None, dropped)?;
        }
        Ok(tasks)
    }
}
