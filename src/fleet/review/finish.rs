//! `done`, with what must come before it: a check of the tree as it is, and a review of one commit.

use super::{
    check::{self, CheckRunner, EarlierPass},
    hand_in,
    hook_run::{HookRefusal, HookRun},
    hooks::Hooks,
    protected,
    repository::Repository,
    request::{self, Submission},
    whereabouts,
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git, secrets, store, text,
        time::Time,
    },
    fleet::{
        lifecycle::{
            Evidence, InboxEvent, Round, RunReply, Standing, State, Work, WorkEvent, WorkRecord, Write, decide,
        },
        plan::board::Board,
        task::{
            Task, Tasks, binding, briefing, cancel,
            changes::{self, Changes},
            done::{self, Finished, Proof, Report},
            release, tell,
        },
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Awaited, Baseline},
        message::Kind,
        settings::{CHECK, MERGE, Merging, REVIEWER},
        workspace::{Agent, actor::TASK_VARIABLE, card, scaffold::Manifest},
    },
};

/// Whether `done` may hand its work in. One that something else has archived can only be closed.
fn is_under_way(task: &Task) -> bool {
    let writes = decide(Standing::in_inbox(task.state), InboxEvent::Done(Work::ForReview).into());
    task.state != State::LeftOpen && writes.is_ok_and(|writes| writes.inbox.contains(&Write::ReturnLease))
}

/// A run's own `done` only leaves its reply. The worker ends the task once the run is over.
fn leave_reply(task: &Task, report: Report) -> Result<Finished> {
    if let Some(baseline) = task.lease.as_ref().and_then(|lease| lease.baseline.as_ref()) {
        git::sync_tree(&baseline.tree)?;
    }
    let reply = RunReply { text: secrets::mask(&report.body.unwrap_or_default()).into(), failed: report.failed };
    WorkRecord::apply(&task.mail.owner.project, &task.id, WorkEvent::Replied(reply))?;
    Ok(Finished::still_running(task))
}

fn can_wait(task: &Task) -> bool {
    matches!(task.state, State::Admitted | State::Running { .. } | State::Stalled | State::Finished)
}

/// Hands a task back to wait for a person, and keeps its reply for the next `done`.
fn pause(task: &Task, question: Awaited, reason: Option<String>, report: &Report, env: &Env) -> Result<Finished> {
    let agent = &task.mail.owner;
    if report.body.is_some() && task.lease.as_ref().is_some_and(|lease| !lease.is_returned) {
        release::amend_lease(agent, &task.path(), |lease| lease.report.clone_from(&report.body))?;
    }
    release::suspend(agent, &task.path(), Some(question), Time::now(), env)?;
    Ok(Finished { state: done::TaskOutcome::Paused, reason, ..Finished::still_running(task) })
}

/// Pauses a task that its agent's policy has come to pause since it was judged. A verdict has been sent already.
fn pause_if_policy_objects(tasks: &Tasks, task: &Task, report: &Report, env: &Env) -> Result<Option<Finished>> {
    let is_review = task.mail.message.kind() == Some(Kind::ReviewRequest);
    if !can_wait(task) || is_review || report.failed || report.is_answered {
        return Ok(None);
    }
    let Some(awaited) = binding::question(tasks, task, env)? else { return Ok(None) };
    let Awaited::Policy { question, .. } = awaited.clone() else { return Ok(None) };
    pause(task, awaited, Some(question), report, env).map(Some)
}

/// One `done` of work that must be checked or reviewed first.
struct Verifying<'a> {
    tasks: &'a Tasks,
    task: &'a Task,
    settings: &'a ProjectSettings,
    reviewer: Option<&'a str>,
    env: &'a Env,
}

impl Verifying<'_> {
    fn check(&self, command: &str, changes: Option<&Changes>) -> Result<Evidence> {
        let project = &self.tasks.agent.project;
        let evidence = match changes {
            Some(Changes { baseline, uncommitted, .. }) => {
                let files = check::tree_id(&baseline.tree, uncommitted)?;
                CheckRunner::new(project, &baseline.tree, self.settings).prove(command, &files, EarlierPass::Counts)?
            }
            None => {
                let folder = Manifest::repo_of(project)?.unwrap_or(self.env.cwd.clone());
                CheckRunner::new(project, &folder, self.settings).check(command, None)?
            }
        };
        WorkRecord::apply(project, &self.task.id, WorkEvent::Checked(evidence.clone()))?;
        Ok(evidence)
    }

    /// Has the hooks judge the commit that a review needs of what an agent has left uncommitted in its own tree.
    fn refusal_of_hooks(&self, changes: &Changes, reply: Option<&str>) -> Result<Option<HookRefusal>> {
        let project = &self.tasks.agent.project;
        let tree = &changes.baseline.tree;
        if self.reviewer.is_none() || changes.own_uncommitted().is_empty() || git::RunTree::at(tree)?.is_some() {
            return Ok(None);
        }
        let hooks = Hooks::of(&Repository::of(project, self.settings)?)?;
        if !hooks.judge_commits() {
            return Ok(None);
        }
        let scratch = store::scratch_folder()?;
        let runner = CheckRunner::new(project, tree, self.settings);
        let run = HookRun::by_hand(&hooks, &runner, &changes.own_tree()?, scratch.path())?;
        match run.refusal_of_files()? {
            Some(refusal) => Ok(Some(refusal)),
            None => Ok(run.message(&hand_in::message_by_hand(self.task, changes, reply))?.err()),
        }
    }

    /// Pauses work that changes a protected file, unless a person has allowed those very changes.
    fn pause_if_protected(&self, changes: &Changes, report: &Report) -> Result<Option<Finished>> {
        let Self { tasks, task, settings, reviewer, env } = *self;
        let project = &tasks.agent.project;
        let work = WorkRecord::read(project, &task.id)?;
        let is_judged = work.run.is_some()
            || reviewer.is_some()
            || settings.verifies_work()
            || settings.get(&MERGE) != Merging::Manual;
        if !is_judged || !can_wait(task) || card::is_person(&tasks.agent) {
            return Ok(None);
        }
        let Some(question) = protected::question(project, settings, &work, changes)? else { return Ok(None) };
        let Awaited::Protected { changes: words, digest } = &question else { return Ok(None) };
        if task.lease.as_ref().is_some_and(|lease| lease.allowed_calls.contains(digest)) {
            return Ok(None);
        }
        let reason = words.lines().next().map(|line| line.trim_end_matches(':').into());
        pause(task, question, reason, report, env).map(Some)
    }

    /// If it pauses at its checkpoint, the next `done` may be run from anywhere.
    fn remember_tree(&self, baseline: &Baseline) -> Result<()> {
        let Some(lease) = &self.task.lease else { return Ok(()) };
        if lease.is_returned || lease.baseline.as_ref() == Some(baseline) {
            return Ok(());
        }
        release::amend_lease(&self.tasks.agent, &self.task.path(), |lease| lease.baseline = Some(baseline.clone()))
    }

    /// For work that has been handed in with no review.
    fn warning_of_uncommitted(&self, changes: &Changes, work: &WorkRecord) -> Option<String> {
        let left_out = changes.own_uncommitted();
        let is_to_be_merged = self.settings.get(&MERGE) == Merging::Auto || work.is_unmerged();
        if left_out.is_empty() || work.run.is_some() || !is_to_be_merged {
            return None;
        }
        let names = text::list(left_out.iter().take(8));
        Some(format!("what is not committed is not merged, and the worker's runs lack it: {names}"))
    }

    fn finish(&self, mut changes: Option<Changes>, report: Report, warnings: &mut Vec<String>) -> Result<Finished> {
        let Self { tasks, task, settings, reviewer, env } = *self;
        let project = &tasks.agent.project;
        if reviewer.is_some() && changes.is_none() {
            Repository::of(project, settings)?;
        }
        if let Some(command) = settings.get(&CHECK) {
            let evidence = self.check(&command, changes.as_ref())?;
            if !evidence.passed {
                let reason = Some(format!("the check `{command}` fails"));
                return Ok(Finished { reason, check_output: Some(evidence.output), ..Finished::still_running(task) });
            }
            // A check that has just run may have changed files.
            if evidence.checked_at_utc >= tasks.now {
                changes = changes.map(|earlier| changes::since(tasks, task, earlier.baseline)).transpose()?;
            }
        }
        let reply = report.body.clone().or(task.lease.as_ref().and_then(|lease| lease.report.clone()));
        if let Some(changes) = &changes {
            self.remember_tree(&changes.baseline)?;
            if let Some(refusal) = self.refusal_of_hooks(changes, reply.as_deref())? {
                let (reason, output) = refusal.split_once(":\n").unwrap_or((&refusal, ""));
                return Ok(Finished {
                    reason: Some(reason.into()),
                    check_output: Some(output.into()),
                    ..Finished::still_running(task)
                });
            }
            if let Some(paused) = self.pause_if_protected(changes, &report)? {
                return Ok(paused);
            }
        }
        let earlier_round = WorkRecord::read(project, &task.id)?.open_round().cloned();
        let hand_in = |task: &Task| match &changes {
            Some(changes) => hand_in::hand_in(task, changes, reply.as_deref(), reviewer, settings),
            None => Ok(false),
        };
        let files = changes.as_ref().map(|changes| changes.files.clone());
        let proof = Proof { files, hand_in: Some(&hand_in), ..Proof::default() };
        let finished = done::done(&tasks.agent, &task.path(), report, proof, env, warnings)?;

        let work = WorkRecord::read(project, &task.id)?;
        if let Some(changes) = &changes
            && matches!(finished.state, done::TaskOutcome::Done | done::TaskOutcome::InReview)
            && reviewer.is_none()
        {
            warnings.extend(self.warning_of_uncommitted(changes, &work));
        }
        if let Some(earlier) = earlier_round.filter(|earlier| !work.rounds.contains(earlier)) {
            cancel::withdraw_request(project, &earlier.request.id, "A newer request takes its place.", env, warnings);
        }
        Ok(finished)
    }
}

/// `reviewer` is asked in place of the project's.
pub fn finish(
    agent: &Agent,
    typed: &str,
    report: Report,
    reviewer: Option<&str>,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Finished> {
    let project = &agent.project;
    let tasks = Tasks::read(agent, Time::now())?;
    let task = tasks.find(typed)?;
    if !is_under_way(&task) {
        return Ok(done::done(agent, &task.path(), report, Proof::default(), env, warnings)?);
    }
    let is_workers = task.lease.as_ref().is_some_and(|lease| lease.is_workers);
    if is_workers && env.var(TASK_VARIABLE) == Some(&task.id) && !report.is_answered {
        return leave_reply(&task, report);
    }

    let told = if is_workers || report.is_answered { Vec::new() } else { tell::take_unshown(project, &task.id)? };
    if !told.is_empty() {
        let words = briefing::told_in_words(&told).join("\n");
        return Ok(Finished {
            reason: Some(done::TOLD_MORE.into()),
            check_output: Some(words),
            ..Finished::still_running(&task)
        });
    }

    if let Some(paused) = pause_if_policy_objects(&tasks, &task, &report, env)? {
        return Ok(paused);
    }

    let settings = ProjectSettings::of(project);
    let hands_in_work = task.is_work() && !report.failed;
    let is_verified = hands_in_work && (reviewer.is_some() || settings.as_ref().map_or(true, |it| it.verifies_work()));
    let changes = whereabouts::changes_of(&tasks, &task, is_verified, env, warnings)?;
    if hands_in_work && let Some(changes) = &changes {
        whereabouts::require_one_tree(&tasks, &task, changes, env)?;
        if let Ok(settings) = &settings
            && task.lease.is_some()
            && !is_workers
        {
            whereabouts::require_none_left(&task, changes, report.files_touched, settings)?;
        }
    }
    let may_have_changed = changes.as_ref().map_or(is_verified, |changes| !changes.files.is_empty());
    if hands_in_work && may_have_changed {
        let settings = settings?;
        let usual_reviewer = request::usual_reviewer(&task, &settings)?;
        let reviewer = reviewer.or(usual_reviewer.as_deref());
        return Verifying { tasks: &tasks, task: &task, settings: &settings, reviewer, env }
            .finish(changes, report, warnings);
    }
    if hands_in_work && WorkRecord::read(project, &task.id)?.is_unmerged() {
        WorkRecord::apply(project, &task.id, WorkEvent::TakenBack)?;
    }
    let reviewer = reviewer.map(String::from).or(settings.as_ref().ok().and_then(|settings| settings.get(&REVIEWER)));
    let reply = report.body.clone();
    // Others would build on its word that there was nothing to do.
    let hand_in = |task: &Task| match (&changes, &reviewer, &settings) {
        (Some(changes), Some(reviewer), Ok(settings)) if Board::read(project)?.awaited().contains_key(&*task.id) => {
            hand_in::hand_in_nothing(task, &changes.baseline, reply.as_deref(), reviewer, settings)
        }
        _ => Ok(false),
    };
    let mut proof = Proof { files: changes.as_ref().map(|changes| changes.files.clone()), ..Proof::default() };
    if hands_in_work && reviewer.is_some() {
        proof.hand_in = Some(&hand_in);
    }
    Ok(done::done(agent, &task.path(), report, proof, env, warnings)?)
}

/// Asks anew about work that was handed in, and has no verdict.
pub fn ask_again(task: &Task, reviewer: Option<&str>, env: &Env, warnings: &mut Vec<String>) -> Result<Finished> {
    let author = &task.mail.owner;
    let project = &author.project;
    let round = WorkRecord::read(project, &task.id)?.open_round().cloned();
    let Round { commit, start, asked, request, .. } = round.ok_or_else(|| {
        fail!("{} awaits no verdict", task.id).hint("`oacp task show` tells where it stands").refused()
    })?;
    let settings = ProjectSettings::of(project)?;
    let usual_reviewer = request::usual_reviewer(task, &settings)?;
    let reviewer = reviewer.or(usual_reviewer.as_deref()).unwrap_or(&asked);
    let reply = task.lease.as_ref().and_then(|lease| lease.report.as_deref());
    request::ask(
        task,
        &Repository::of(project, &settings)?.git,
        Submission { start, commit, reply },
        reviewer,
        true,
        &settings,
    )?;
    release::suspend(author, &task.path(), Some(Awaited::Review), Time::now(), env)?;
    cancel::withdraw_request(project, &request.id, "A newer request takes its place.", env, warnings);
    Ok(Finished { state: done::TaskOutcome::InReview, ..Finished::still_running(task) })
}
