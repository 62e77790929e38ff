//! A task at its sender's machine: what it is sent with, and what comes back.

use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, Reference},
        name::{MachineName, file_stem},
        time::Time,
    },
    fleet::{
        lifecycle::{
            Brief, Foundation, Obstacle, ObstacleKind, Progress, RemoteTask, Reviewer, Status, WorkEvent, WorkRecord,
        },
        plan::{board::Board, compose::Addressee},
        review::{
            hand_in::FIRST_FILES,
            protected,
            repository::{self, Repository},
        },
        run::starting_point::{self, Start},
        task::{Task, briefing::Briefing, limits},
    },
    protocol::{
        config::project::ProjectSettings,
        message::Kind,
        settings::{Merging, REVIEWER},
        workspace::{Agent, Project},
    },
};

/// Each keeps a commit that came after its task had gone to another agent.
const LATE_REFERENCES: &str = "refs/oacp/late/";

fn reviewer_of(project: &Project, settings: &ProjectSettings) -> Result<Option<Reviewer>> {
    let Some(name) = settings.get(&REVIEWER) else { return Ok(None) };
    Ok(Some(Reviewer { agents: Addressee::named(&name, project, settings)?.agents, name }))
}

/// `repository` is given if the other machine has one with the same history.
fn brief_of(task: &Task, repository: Option<&Repository>) -> Result<(Brief, Option<Foundation>)> {
    let project = &task.mail.owner.project;
    let settings = ProjectSettings::of(project)?;
    let board = Board::read(project)?;
    let work = WorkRecord::read(project, &task.id)?;
    let mut brief = Brief {
        prerequisites: Briefing::of(task, &board)?.prerequisites,
        tier: board.get(&task.id).and_then(|planned| planned.tier),
        ..Brief::default()
    };
    let Some(repository) = repository else { return Ok((brief, None)) };
    if task.mail.message.kind() == Some(Kind::ReviewRequest) {
        // Its reviewer may have a commit that is not here.
        brief.start = starting_point::commit_to_review(task, &repository.git).ok().flatten();
        return Ok((brief, None));
    }
    let Start { joined, foundation } =
        starting_point::with_prerequisites(project, repository, &settings, &work, &brief.prerequisites)?;
    brief.start = Some(joined.commit);
    brief.conflicts = joined.conflicts;
    brief.fix = work.fix_reason().cloned();
    brief.returns = task.is_work() && task.mail.message.recipients().len() == 1 && repository.merging != Merging::Pr;
    if !brief.returns {
        return Ok((brief, None));
    }
    brief.reviewer = reviewer_of(project, &settings)?;
    Ok((brief, foundation))
}

/// Notes that a task in the inbox of an agent elsewhere is about to go there. Returns its record.
pub fn send_away(task: &Task, repository: Option<&Repository>, now: Time) -> Result<WorkRecord> {
    let (brief, foundation) = brief_of(task, repository)?;
    let remote = RemoteTask { brief: Some(brief), since_utc: Some(now), ..RemoteTask::new(task.mail.file.sha256()) };
    let event = WorkEvent::SentAway {
        agent: task.mail.owner.name.clone(),
        subject: task.mail.message.subject().map(String::from),
        task: Box::new(remote),
        foundation,
    };
    Ok(WorkRecord::apply(&task.mail.owner.project, &task.id, event)?)
}

/// What a machine has said of one task.
pub struct Word<'a> {
    pub agent: &'a Agent,
    pub machine: &'a MachineName,
    pub work: &'a WorkRecord,
    pub remote: &'a RemoteTask,
    pub progress: &'a Progress,
}

impl Word<'_> {
    fn is_late(&self) -> bool {
        !self.work.remote.contains_key(&self.agent.name)
    }

    /// This machine's rules hold for what it merges, whatever those of the other are.
    fn obstacle(&self, repository: &Repository, start: CommitId, commit: &CommitId) -> Result<Option<Obstacle>> {
        let project = &self.agent.project;
        let settings = ProjectSettings::of(project)?;
        if let Some(reason) = protected::changes_of(project, &settings, repository, start, commit)? {
            return Ok(Some(Obstacle { kind: ObstacleKind::Protected, reason }));
        }
        let is_reviewed = self.progress.figures.as_ref().is_some_and(|figures| figures.reviewer.is_some());
        let reason = format!("it was done on {} with no review, and project.reviewer is set here", self.machine);
        let needs_review = settings.get(&REVIEWER).is_some() && !is_reviewed;
        Ok(needs_review.then_some(Obstacle { kind: ObstacleKind::Unreviewed, reason }))
    }

    /// Returns false if its commit has not come yet.
    fn take_in_work(&self, commit: &str) -> Result<bool> {
        let project = &self.agent.project;
        let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
        let git = &repository.git;
        let Some(commit) = git.commits_among(CommitId::parse(commit).as_slice())?.pop() else { return Ok(false) };
        let id = &self.work.id;
        if self.is_late() || self.remote.cancel.is_some() {
            let name = format!("{}-{}", file_stem(id), file_stem(&self.agent.name));
            return git.keep_if_whole(&Reference::under(LATE_REFERENCES, &name), &commit).map(|()| true);
        }
        git.keep_if_whole(&repository::reference_of(id), &commit)?;
        let sent = self.remote.brief.as_ref().and_then(|brief| brief.start.as_ref());
        let start = sent.map(|sent| git.merge_base(sent, &commit)).transpose()?.flatten();
        let start =
            start.ok_or_else(|| fail!("its commit shares no history with the one that it was to start from"))?;
        let first_files = git.names_changed(&start, &commit)?.into_iter().take(FIRST_FILES).collect();
        let obstacle = self.obstacle(&repository, start, &commit)?;
        repository.sync()?;
        WorkRecord::apply(
            project,
            id,
            WorkEvent::CameHome { agent: self.agent.name.clone(), commit, first_files, obstacle },
        )?;
        Ok(true)
    }

    /// What a review has cost counts for the task that it is of.
    fn count_usage(&self) -> Result<()> {
        let project = &self.agent.project;
        let usage = self.progress.usage();
        limits::note_run(self.agent, &self.work.id, Some(usage), Time::now())?;
        let is_its_review = |work: &WorkRecord| work.rounds.iter().any(|round| round.request.id == self.work.id);
        if usage != Default::default()
            && let Some(reviewed) = WorkRecord::open(project)?.into_iter().find(is_its_review)
        {
            WorkRecord::apply(project, &reviewed.id, WorkEvent::Spent(usage))?;
        }
        Ok(())
    }

    /// A task is not done here until its work is here.
    pub fn take_in(&self) -> Result<()> {
        let status = self.progress.status();
        if let Some(commit) = &self.progress.commit
            && status == Status::Done
            && self.remote.returns()
            && !self.take_in_work(commit)?
        {
            return Ok(());
        }
        let event = WorkEvent::HeardOf {
            agent: self.agent.name.clone(),
            machine: self.machine.clone(),
            progress: self.progress.clone(),
        };
        WorkRecord::apply(&self.agent.project, &self.work.id, event)?;
        if status.has_ended() { self.count_usage() } else { Ok(()) }
    }
}
