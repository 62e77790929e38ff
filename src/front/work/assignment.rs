//! One task in the worker's hands: runs and checks in turn, until it is handed in, has failed, or must wait.

use std::{
    cell::Cell,
    sync::PoisonError,
    time::{Duration, Instant},
};

use super::{
    after_run::{self, AfterRun, Mishaps, SuspendReason},
    broker,
    sleep::SleepWatch,
    upstream,
    worker::{EventKind, Worker},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result, fail},
        git::{self, RunTree},
        store,
        text::{self, shell_word},
        time::{Span, Time},
    },
    fleet::{
        lifecycle::{Job, ProposalEvent, RunReply, State, WorkEvent, WorkRecord},
        plan::{kept::Kept, run_log, tree_slot::TreeSlot},
        review::{check::CheckRunner, clean_up, hooks::Hooks, repository::Repository},
        run::{
            attempt::{Attempt, NextStep},
            job::{self, JobEnd},
            leftovers,
            prompt::{self, Terms},
            question,
            runner::Runner,
            start::Run,
            tree,
        },
        sandbox::Caches,
        task::{
            Task, delivery,
            done::{TOLD_MORE, TaskOutcome},
            limits::{self, Backoff},
            locate, release,
            taken::Taken,
            tier,
        },
    },
    ops::{
        Caller,
        flags::{Body, Who},
        task::Done,
    },
    protocol::{
        config::{project::ProjectSettings, work::WorkSettings},
        lease::{Awaited, Baseline},
        settings::{ATTEMPTS, CHECK, MAX_DEPTH, Tier},
        workspace::Agent,
    },
    runtime::driver::RunOutcome,
};

/// How long a run may go on after it has ended its own task, as a reviewer's verdict does.
const AFTERWORD: Duration = Duration::from_secs(60);

/// When this many of an agent's tasks in a row end on a bad request, the cause is likely its own, such as a model's name.
const BAD_REQUESTS_BEFORE_REST: usize = 3;
/// How often something else may stop our own commands for one task before a person is asked.
const MOST_STOPS: usize = 5;
/// What a person allows who approves a task that is too far down its chain.
const LONGER_CHAIN: &str = "a longer chain";

pub struct Assignment<'a> {
    worker: &'a Worker,
    task: Task,
    /// When its message was first seen to have left the inbox.
    left_at: Cell<Option<Instant>>,
    sleep: SleepWatch,
}

/// What all the runs of one assignment share.
struct Workbench<'a> {
    runner: &'a Runner,
    taken: &'a Taken,
    settings: ProjectSettings,
    baseline: Baseline,
    /// How long each may take.
    minutes: u64,
}

impl<'a> Assignment<'a> {
    pub fn new(worker: &'a Worker, task: Task) -> Self {
        Self { worker, task, left_at: Cell::new(None), sleep: SleepWatch::new() }
    }

    fn agent(&self) -> &Agent {
        &self.task.mail.owner
    }

    fn subject(&self) -> String {
        self.task.mail.summary().subject
    }

    fn record(&self) -> Result<WorkRecord> {
        WorkRecord::read(&self.worker.project, &self.task.id)
    }

    fn apply(&self, event: WorkEvent) -> Result<()> {
        WorkRecord::apply(&self.worker.project, &self.task.id, event)?;
        Ok(())
    }

    fn tell(&self, event: EventKind, detail: &str) {
        let first_line = text::one_line(detail.lines().next().unwrap_or_default());
        let line = format!("== {} {} {event}: {first_line}", Time::now(), self.agent().name);
        // A full disk does not end the work.
        let _ = run_log::append(&self.worker.project, &self.task.id, &line);
        self.worker.tell(Some(&self.agent().name), Some(&self.task.id), event, detail);
    }

    fn has_ended(&self) -> bool {
        !self.task.mail.path.exists()
    }

    /// Takes the time that the machine has slept off the task's clock, and has its lease last that much longer.
    fn deduct_sleep(&self) {
        let Some(idle) = self.sleep.slept() else { return };
        let deducted = release::amend_lease(self.agent(), &self.task.path(), |lease| {
            lease.expires_at_utc = lease.expires_at_utc + Span::of_seconds(idle.to_utc.seconds_since(idle.from_utc));
            lease.idle.push(idle);
        });
        if let Err(error) = deducted {
            log::info!("the machine's sleep stays on the clock of {}: {error}", self.task.id);
        }
    }

    fn may_continue(&self) -> bool {
        self.deduct_sleep();
        if self.left_at.get().is_none() && self.has_ended() {
            self.left_at.set(Some(Instant::now()));
        }
        let is_over = self.left_at.get().is_some_and(|since| self.task.is_work() || since.elapsed() >= AFTERWORD);
        !is_over && self.worker.may_continue()
    }

    pub fn carry_out(&self, runner: &Runner, taken: &Taken) -> Result<()> {
        self.worker.taken.lock().unwrap_or_else(PoisonError::into_inner).insert(self.task.id.clone());
        match self.work(runner, taken) {
            Ok(None) => {}
            _ if self.has_ended() => {
                self.tell(if self.task.is_work() { EventKind::Stopped } else { EventKind::Done }, &self.subject());
            }
            Ok(Some(reason)) => self.suspend(reason)?,
            Err(error) => self.suspend(self.reason_for(error))?,
        }
        if !self.task.is_work()
            && self.has_ended()
            && let Some(kept) = clean_up::remove_reading_tree(&self.worker.project, &self.task.id)?
        {
            self.worker.tell_kept(&kept);
        }
        Ok(())
    }

    /// A halt may have been lifted before what it stopped is looked at.
    fn was_only_stopped(&self, error: &Error) -> bool {
        if error.kind != ErrorKind::Stopped {
            return false;
        }
        let mut stops = self.worker.stops.lock().unwrap_or_else(PoisonError::into_inner);
        let count = stops.entry(self.task.id.clone()).or_default();
        *count += 1;
        *count <= MOST_STOPS
    }

    fn reason_for(&self, error: Error) -> SuspendReason {
        if !self.worker.may_continue() || self.was_only_stopped(&error) {
            return SuspendReason::STOPPED;
        }
        if error.kind == ErrorKind::Busy {
            self.worker.warn(&error.message);
            return SuspendReason::STOPPED;
        }
        SuspendReason::Ask(cannot_go_on(&error))
    }

    fn hand_back(&self, waits_for: Option<Awaited>) -> Result<()> {
        release::suspend(self.agent(), &self.task.path(), waits_for, Time::now(), &self.worker.env)?;
        self.apply(WorkEvent::LetGo)
    }

    /// Has the agent start no run for a while. Returns until when.
    fn rest(&self, why: &str, resets_at: Option<Time>) -> Result<Time> {
        let reason = format!("its runtime cannot work: {}", text::head(&text::lines(why), 500));
        Backoff::lengthen(self.agent(), &self.task.id, reason, resets_at, Time::now())
    }

    /// Returns how many of the agent's tasks in a row have now ended on one.
    fn count_bad_request(&self) -> usize {
        let mut counts = self.worker.bad_requests.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(self.agent().name.clone()).or_default();
        *count += 1;
        *count
    }

    /// A task that a person lets run starts its chain anew.
    fn question_of_depth(&self, settings: &ProjectSettings) -> Result<Option<Awaited>> {
        let depth = self.record()?.depth;
        if depth <= settings.get(&MAX_DEPTH) {
            return Ok(None);
        }
        if self.task.lease.iter().flat_map(|lease| &lease.allowed_calls).any(|allowed| allowed == LONGER_CHAIN) {
            return self.apply(WorkEvent::Descended(0)).map(|()| None);
        }
        let question =
            format!("it is number {depth} in a chain of tasks that runs have added, which is past project.max_depth");
        Ok(Some(Awaited::Answer { question, settings: Vec::new(), call: Some(LONGER_CHAIN.into()) }))
    }

    fn suspend(&self, reason: SuspendReason) -> Result<()> {
        match reason {
            SuspendReason::Ask(question) => self.hand_back(Some(question))?,
            SuspendReason::Later(why) => {
                self.hand_back(None)?;
                self.tell(EventKind::Stopped, why);
            }
            SuspendReason::Outage { why, resets_at } => {
                let until = self.rest(&why, resets_at)?;
                self.hand_back(None)?;
                delivery::return_to_pool(
                    self.agent(),
                    &self.task.id,
                    |state| state == State::Admitted,
                    &self.worker.env,
                )?;
                self.tell(EventKind::Stopped, &format!("its runtime is tried again at {until}"));
            }
            SuspendReason::BadRequest(why) => {
                if self.count_bad_request() >= BAD_REQUESTS_BEFORE_REST {
                    self.rest(&why, None)?;
                }
                let why = text::head(&text::lines(&why), 500);
                self.hand_back(Some(after_run::question(format!(
                    "the provider of its model refuses its request: {why}"
                ))))?;
            }
        }
        Ok(())
    }

    /// Returns why the worker must let go of the task, unless it has ended it.
    fn work(&self, runner: &Runner, taken: &Taken) -> Result<Option<SuspendReason>> {
        let settings = ProjectSettings::of(&self.worker.project)?;
        if let Some(question) = self.question_of_depth(&settings)? {
            return Ok(Some(SuspendReason::Ask(question)));
        }
        upstream::fetch_if_due(self.worker, &settings);
        let tell_kept = |kept: &Kept| self.worker.tell_kept(kept);
        let baseline = tree::open(&self.task, taken, &settings, &|| self.may_continue(), &tell_kept)?;
        let minutes = 2 * taken.scope.as_ref().map_or(1, |scope| scope.estimated_minutes.clamp(1, 100_000));
        let bench = Workbench { runner, taken, settings, baseline, minutes };
        tier::note_grant(&self.task)?;
        let mut mishaps = Mishaps::default();
        loop {
            self.extend_lease(&bench)?;
            let work = self.record()?;
            if work.run_reply().is_none() || !work.unshown().is_empty() {
                match self.run_once(&bench, &mut mishaps)? {
                    AfterRun::RunAgain => continue,
                    AfterRun::FellShort(reason) => {
                        self.count_attempt(reason, &bench.settings)?;
                        continue;
                    }
                    AfterRun::Suspend(reason) => return Ok(Some(reason)),
                    AfterRun::Reply(reply) => {
                        if let Some(question) = self.take_reply(reply, &bench.baseline)? {
                            return Ok(Some(SuspendReason::Ask(question)));
                        }
                    }
                }
            }
            if !self.record()?.unshown().is_empty() {
                continue;
            }
            match self.next_step(&bench)? {
                NextStep::RunAgain(reason) => self.tell(EventKind::Retried, &reason),
                NextStep::AwaitBase => return Ok(Some(SuspendReason::Ask(Awaited::GreenBase))),
                NextStep::Close if self.close()? => return Ok(None),
                NextStep::Close => {}
            }
        }
    }

    /// For one more run, with `project.prepare`, the hooks and the checks that may follow it.
    fn extend_lease(&self, bench: &Workbench) -> Result<()> {
        let seconds = 60 * bench.minutes + 6 * bench.settings.time_limit().as_secs();
        release::amend_lease(self.agent(), &self.task.path(), |lease| {
            lease.baseline = self.task.is_work().then(|| bench.baseline.clone());
            lease.expires_at_utc = Time::now() + Span::of_seconds(seconds as i64);
        })
    }

    /// For a run that has not finished. What it gave to `oacp done` stands all the same.
    fn count_attempt(&self, reason: String, settings: &ProjectSettings) -> Result<()> {
        if self.record()?.run_reply().is_some() {
            return Ok(());
        }
        self.apply(WorkEvent::AttemptFailed { reason: reason.clone(), most_attempts: settings.get(&ATTEMPTS) })?;
        if self.record()?.run_reply().is_none() {
            self.tell(EventKind::Retried, &reason);
        }
        Ok(())
    }

    fn prompt(&self, bench: &Workbench, may_ask_for_more: bool) -> Result<String> {
        let program = self.worker.env.program()?;
        let is_on_path = self.worker.env.which("oacp").as_ref() == Some(&program);
        let oacp = if is_on_path { "oacp".into() } else { program.to_string_lossy() };
        let hooks = Hooks::of(&Repository::of(&self.worker.project, &bench.settings)?)?;
        let terms =
            Terms { check: bench.settings.get(&CHECK), has_message_hook: hooks.judge_messages(), may_ask_for_more };
        let work = self.record()?;
        // Each prompt has all of those words, so none is lost if this run ends early.
        if !work.unshown().is_empty() {
            self.apply(WorkEvent::ShownToNewRun(work.told.len()))?;
        }
        Ok(prompt::write(&self.task, bench.taken, &work, &terms, &shell_word(&oacp)))
    }

    fn run_job(&self, job: &Job, bench: &Workbench) -> Result<AfterRun> {
        self.tell(EventKind::Started, &self.subject());
        let runner = CheckRunner {
            limit: Duration::from_secs(60 * bench.minutes),
            may_continue: &|| self.may_continue(),
            ..CheckRunner::new(&self.worker.project, &bench.baseline.tree, &bench.settings)
        };
        let end = job::run(job, &self.task, &runner.for_task(&self.task.id, Caches::OfAgent(&self.agent().name)))?;
        git::sync_tree(&bench.baseline.tree)?;
        Ok(match end {
            JobEnd::Replied(reply) => AfterRun::Reply(reply),
            JobEnd::NeedsAgent(reason) => AfterRun::FellShort(reason),
        })
    }

    fn run_once(&self, bench: &Workbench, mishaps: &mut Mishaps) -> Result<AfterRun> {
        if !self.may_continue() {
            return Ok(AfterRun::Suspend(SuspendReason::STOPPED));
        }
        if let Some(job) = job::next(&self.task, &self.record()?)? {
            return self.run_job(&job, bench);
        }
        if !limits::reserve_run(self.agent(), &self.task.id, Time::now())? {
            return Ok(AfterRun::Suspend(SuspendReason::Later("a budget is spent")));
        }
        self.tell(EventKind::Started, &self.subject());
        let of_agent = WorkSettings::of(self.agent())?;
        let choice = of_agent.choice(tier::of_next_run(&self.worker.project, &self.record()?)?);
        let prompt = self.prompt(bench, choice != of_agent.choice(Tier::Strong))?;
        let Worker { env, grammar, .. } = self.worker;
        let run = Run {
            choice,
            most_subagents: of_agent.max_subagents,
            judge: broker::judge_of_run(self.agent(), &self.task.id, &bench.baseline.tree, env, *grammar)?,
            task: &self.task,
            tree: &RunTree::require(&bench.baseline.tree)?,
            settings: &bench.settings,
            broker: broker::of_run(self.agent(), &self.task.id, &bench.baseline.tree, &self.worker.env),
            limit: Duration::from_secs(60 * bench.minutes),
            env: &self.worker.env,
            may_continue: &|| self.may_continue(),
        };
        let outcome = match run.run(bench.runner, prompt)? {
            // A stop may reach one of its commands before it reaches the run itself.
            RunOutcome::Failed(_) if !self.worker.may_continue() => RunOutcome::Stopped,
            outcome => outcome,
        };
        let next = AfterRun::of(outcome, mishaps, bench.minutes);
        if self.task.is_work() {
            // Its reply is about to be recorded, and must not outlast the files that it speaks of.
            git::sync_tree(&bench.baseline.tree)?;
            if !matches!(next, AfterRun::Reply(_)) {
                leftovers::commit(&self.task, &bench.baseline)?;
            }
        }
        Ok(if self.has_ended() { AfterRun::Suspend(SuspendReason::Later("it has ended")) } else { next })
    }

    /// Records what a run has said at its end. Returns its question, if it has one for a person.
    fn take_reply(&self, reply: RunReply, baseline: &Baseline) -> Result<Option<Awaited>> {
        store::remove(&self.agent().backoff_file())?;
        self.worker.bad_requests.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.agent().name);
        let work = self.record()?;
        let tier_question = tier::question(&work);
        if tier_question.is_some() {
            self.apply(WorkEvent::TierAsked(None))?;
        }
        // What it gave to `oacp done` stands.
        if work.run_reply().is_some_and(|given| given.failed || !given.text.is_empty()) {
            return Ok(None);
        }
        let question = tier_question.or(question::of_run(&self.task, &reply.text)?);
        if question.is_none() {
            self.apply(WorkEvent::Replied(reply))?;
        } else if self.task.is_work() {
            leftovers::commit(&self.task, baseline)?;
        }
        Ok(question)
    }

    fn next_step(&self, bench: &Workbench) -> Result<NextStep> {
        if !self.task.is_work() {
            return Ok(NextStep::Close);
        }
        Attempt::new(&self.task, &bench.baseline, &bench.settings, &|| self.may_continue())?.next_step()
    }

    /// Ends work that only waited at its checkpoint, with what a person has changed in it since.
    pub fn close_approved(&self) -> Result<()> {
        match self.commit_and_close() {
            Err(error) if self.was_only_stopped(&error) => Ok(()),
            Err(error) if error.kind != ErrorKind::Busy && self.worker.may_continue() && !self.has_ended() => {
                self.hand_back(Some(cannot_go_on(&error)))
            }
            closed => closed,
        }
    }

    fn commit_and_close(&self) -> Result<()> {
        let baseline = self.task.lease.as_ref().and_then(|lease| lease.baseline.as_ref());
        if let Some(baseline) = baseline.filter(|baseline| baseline.tree.is_dir()) {
            if TreeSlot::at(&baseline.tree).has_passed_from(&self.task.id) {
                return Err(fail!("its worktree has passed to another task"));
            }
            let project = &self.worker.project;
            let settings = ProjectSettings::of(project)?;
            Repository::of(project, &settings)?.adopt_tree(&baseline.tree, self.record()?.branch.as_ref())?;
            leftovers::commit(&self.task, baseline)?;
            if let Some(objection) =
                Attempt::new(&self.task, baseline, &settings, &|| self.may_continue())?.objection()?
            {
                return Err(fail!("{objection}"));
            }
        }
        if !self.close()? {
            // Only a task that has waited can be sent back to its agent.
            self.hand_back(Some(after_run::question(TOLD_MORE.into())))?;
            release::send_back(self.agent(), &self.task.path(), None, &self.worker.env)?;
        }
        Ok(())
    }

    /// Ends it through `done`, with what its last run said. Returns false if its agent has more to hear first.
    fn close(&self) -> Result<bool> {
        self.deduct_sleep();
        let work = self.record()?;
        if !work.unshown().is_empty() {
            return Ok(false);
        }
        let reply = work.run_reply().cloned();
        let failed = reply.as_ref().is_some_and(|reply| reply.failed);
        let body = reply.map(|reply| reply.text).filter(|text| !text.is_empty());
        // Its pull request holds work that may yet be merged, so the task stays open.
        if failed && work.proposal.is_some() {
            let why = text::first_line_and_tail(body.as_deref().unwrap_or_default(), 600);
            self.apply(ProposalEvent::RoundFailed.into())?;
            let question = format!("its agent cannot do what its pull request needs: {why}");
            return self.hand_back(Some(after_run::question(question))).map(|()| true);
        }
        // The failure of another machine's task waits for a person there.
        if failed && self.task.is_work() && !locate::is_from_elsewhere(&self.worker.project, &self.task.id) {
            let reason = text::first_line_and_tail(body.as_deref().unwrap_or("it could not be done"), 600);
            self.apply(WorkEvent::Failed(reason))?;
        }
        let finished = self.worker.run(Done {
            id: self.task.path(),
            body: Body::literal(body.clone()),
            files_touched: None,
            failed,
            who: Who::of(self.agent()),
        })?;
        match finished.state {
            TaskOutcome::Running if finished.reason.as_deref() == Some(TOLD_MORE) => return Ok(false),
            TaskOutcome::Running => return Err(fail!("{}", finished.reason.unwrap_or_default())),
            TaskOutcome::Paused => {
                self.apply(WorkEvent::LetGo)?;
                return release::release(self.agent(), &self.task.path(), &self.worker.env).map(|_| true);
            }
            TaskOutcome::InReview => self.tell(EventKind::InReview, &self.subject()),
            TaskOutcome::Done => self.tell(EventKind::Done, &self.subject()),
            TaskOutcome::Error => self.tell(EventKind::Failed, &body.unwrap_or_default()),
        }
        self.apply(WorkEvent::AttemptsOver).map(|()| true)
    }
}

fn cannot_go_on(error: &Error) -> Awaited {
    after_run::question(format!("the worker cannot go on with it: {error}"))
}
