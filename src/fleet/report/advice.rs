//! What the record of ended tasks says to change. Each line has its counts and its commands, and too few tasks give no line.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{gather, guard::Guard};
use crate::{
    base::{
        error::Result,
        name::{AgentName, ProjectName},
        text::shell_word,
        time::Time,
        word::{Word, words},
    },
    fleet::{
        lifecycle::{Phase, Status},
        plan::board::Board,
        task::{Tasks, limits, list::Row},
    },
    guard::autonomy::{audit::record::Record, reason::Reason},
    protocol::{
        config::{policy::Policy, project::ProjectSettings, work::WorkSettings},
        mailbox::Mailboxes,
        message::{Kind, Priority},
        profile::Profile,
        settings::{DEFAULT_MODE, DEFAULT_PROFILE, MAX_FILES, MAX_MINUTES, Mode, PARALLEL, STRONG_TIER, Tier},
        trust::policy::config_of,
        workspace::{Agent, Project},
    },
};

/// How many cases a line needs.
const FEWEST: usize = 5;
/// A shorter wait is not worth a second worktree.
const SHORTEST_WAIT_SECONDS: f64 = 1.0;
const MOST_PARALLEL: usize = 12;

words! {
    pub enum Topic { Queue = "queue", FirstTry = "first_try", Scope = "scope", Pause = "pause" }
}

#[derive(Serialize)]
pub struct Advice {
    pub topic: Topic,
    /// Null where it is about the whole project.
    pub agent: Option<AgentName>,
    pub finding: String,
    /// In how many cases that was so, of how many.
    pub count: usize,
    pub of: usize,
    pub commands: Vec<String>,
}

#[derive(Serialize)]
pub struct Review {
    pub project: ProjectName,
    pub since_utc: Time,
    /// How many the gate has judged since then.
    pub tasks: usize,
    pub advice: Vec<Advice>,
}

/// One of the two numbers of a scope.
#[derive(Clone, Copy)]
enum Measure {
    Files,
    Minutes,
}

impl Measure {
    const BOTH: [Self; 2] = [Self::Files, Self::Minutes];

    fn unit(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Minutes => "minutes",
        }
    }

    fn declared(self, record: &Record) -> Option<u64> {
        match self {
            Self::Files => record.task_profile["expected_files_touched"].as_u64(),
            Self::Minutes => record.task_profile["estimated_minutes"].as_u64(),
        }
    }

    fn actual(self, record: &Record) -> Option<u64> {
        match self {
            Self::Files => record.result.actual_files_touched.get(),
            Self::Minutes => record.result.actual_minutes.get(),
        }
    }

    fn reason(self) -> Reason {
        match self {
            Self::Files => Reason::FilesExceeded,
            Self::Minutes => Reason::MinutesExceeded,
        }
    }
}

/// One agent's part of the record.
struct History {
    agent: Agent,
    work: WorkSettings,
    policy: Policy,
    /// Its ended tasks that the worker has run.
    rows: Vec<Row>,
    records: Vec<Record>,
}

/// In seconds since 1970: when a task was added, when its work began, and when that ended.
struct Span {
    added: f64,
    began: f64,
    ended: f64,
}

impl Span {
    fn of(row: &Row) -> Option<Self> {
        let seconds = row.seconds.as_ref()?;
        let seconds_in = |phase| seconds.get(&phase).copied().unwrap_or_default();
        let added = row.created_at_utc.seconds_since(Time::EPOCH) as f64;
        let began = added + seconds_in(Phase::Waiting);
        let worked: f64 = [Phase::Preparing, Phase::Running, Phase::Checking].map(seconds_in).iter().sum();
        Some(Self { added, began, ended: began + worked })
    }

    /// For how long the other was worked on while this one waited.
    fn waited_behind(&self, other: &Self) -> f64 {
        (other.ended.min(self.began) - other.began.max(self.added)).max(0.0)
    }
}

impl History {
    fn set(&self, key: &str, value: impl std::fmt::Display) -> String {
        format!("oacp config set {key} {value} {}", self.agent.flags())
    }

    fn advice(&self, topic: Topic, count: usize, of: usize, finding: String, command: String) -> Advice {
        Advice { topic, agent: Some(self.agent.name.clone()), finding, count, of, commands: vec![command] }
    }

    /// A task has queued if every slot of its agent was at work for most of its wait. One with prerequisites is left out.
    fn queue(&self) -> Option<Advice> {
        let (name, slots) = (&self.agent.name, self.work.parallel);
        let all: Vec<Span> = self.rows.iter().filter_map(Span::of).collect();
        let free: Vec<Span> = self.rows.iter().filter(|row| row.after.is_empty()).filter_map(Span::of).collect();
        let has_queued = |span: &&Span| {
            let wait = span.began - span.added;
            let busy: f64 = all.iter().map(|other| span.waited_behind(other)).sum();
            wait >= SHORTEST_WAIT_SECONDS && busy >= 0.5 * wait * slots as f64
        };
        let waits: Vec<f64> = free.iter().filter(has_queued).map(|span| span.began - span.added).collect();
        let (count, of) = (waits.len(), free.len());
        if count < FEWEST || 2 * count < of || slots >= MOST_PARALLEL {
            return None;
        }
        let average = waits.iter().sum::<f64>() / count as f64;
        let finding =
            format!("{count} of {of} tasks of {name} waited behind its others, for {average:.0} s on average");
        Some(self.advice(Topic::Queue, count, of, finding, self.set(PARALLEL.key, MOST_PARALLEL.min(2 * slots))))
    }

    /// The first try is one run, with at most one round of review.
    fn first_try(&self, tier: Tier, runs: &HashMap<String, usize>) -> Option<Advice> {
        let name = &self.agent.name;
        let is_counted = |row: &&Row| {
            let has_an_outcome = matches!(row.state, Status::Done | Status::Failed) && runs.contains_key(&row.id);
            has_an_outcome && row.tier == tier && row.kind != Kind::ReviewRequest.as_str()
        };
        let rows: Vec<&Row> = self.rows.iter().filter(is_counted).collect();
        let passed = |row: &&&Row| row.state == Status::Done && runs[&row.id] == 1 && row.round.unwrap_or(1) == 1;
        let (count, of) = (rows.iter().filter(passed).count(), rows.len());
        if of < FEWEST {
            return None;
        }
        let cost = match rows.iter().map(|row| row.cost_usd).sum::<Option<f64>>() {
            Some(dollars) => format!("at ${:.2} a task", dollars / of as f64),
            None => "at a cost that is not known".into(),
        };
        let add = |tier: Tier| {
            format!(
                "oacp task add SUBJECT --to {name} --tier {tier} --project {}",
                shell_word(&self.agent.project.name)
            )
        };
        let is_stronger = |other: &Tier| *other > tier && self.work.choice(*other) != self.work.choice(tier);
        let (verdict, command) = match Tier::ALL.iter().copied().find(is_stronger) {
            _ if 5 * count >= 4 * of => ("give it more such work", add(tier)),
            _ if 2 * count >= of => return None,
            Some(stronger) => ("start such work on a stronger tier", add(stronger)),
            None => ("give it a stronger model", self.set(STRONG_TIER.key, "model=MODEL")),
        };
        let finding =
            format!("{count} of {of} tasks of {name} on the tier {tier} passed at the first try, {cost}; {verdict}");
        Some(self.advice(Topic::FirstTry, count, of, finding, command))
    }

    /// The tasks that paused for this reason and were answered, if every one of them was approved.
    fn always_approved(&self, reason: Reason) -> Option<Vec<&Record>> {
        let was_asked = |record: &&Record| {
            record.result.human_outcome.recorded && record.reason_codes.iter().any(|code| code == reason.as_str())
        };
        let asked: Vec<&Record> = self.records.iter().filter(was_asked).collect();
        let are_all_approved = asked.iter().all(|record| record.result.human_outcome.approves());
        (asked.len() >= FEWEST && are_all_approved).then_some(asked)
    }

    fn pause(&self, reason: Reason, count: usize, command: String) -> Advice {
        let (name, why) = (&self.agent.name, reason.in_plain_words());
        let finding = format!("{count} of {count} tasks of {name} were approved that paused because {why}");
        self.advice(Topic::Pause, count, count, finding, command)
    }

    fn pause_on_all(&self) -> Option<Advice> {
        if self.policy.mode != Mode::AlwaysPause {
            return None;
        }
        let count = self.always_approved(Reason::AlwaysPause)?.len();
        Some(self.pause(Reason::AlwaysPause, count, self.set(DEFAULT_MODE.key, Mode::AutoReview)))
    }

    /// The command with which the gate would admit so much, unless it does already.
    fn raise_limit(&self, measure: Measure, wanted: u64) -> Option<String> {
        let (key, limit) = match measure {
            Measure::Files => (MAX_FILES.key, self.policy.max_files?),
            Measure::Minutes => (MAX_MINUTES.key, self.policy.max_minutes?),
        };
        (wanted > limit).then(|| self.set(key, wanted))
    }

    fn pause_on_size(&self, measure: Measure) -> Option<Advice> {
        let approved = self.always_approved(measure.reason())?;
        let largest = approved.iter().filter_map(|record| measure.declared(record)).max()?;
        Some(self.pause(measure.reason(), approved.len(), self.raise_limit(measure, largest)?))
    }
}

/// A line for each declared number that four in five of its tasks have gone past.
fn overruns(project: &Project, histories: &[History], measure: Measure) -> Result<Vec<Advice>> {
    let usual = ProjectSettings::of(project)?.get(&DEFAULT_PROFILE);
    let usual_scope = Profile::from_settings(&usual, Priority::P2)?.scope()?;
    let usual_number = match measure {
        Measure::Files => usual_scope.expected_files_touched,
        Measure::Minutes => usual_scope.estimated_minutes,
    };
    let mut used = BTreeMap::<u64, Vec<u64>>::new();
    for record in histories.iter().flat_map(|history| &history.records) {
        if let Some((declared, actual)) = measure.declared(record).zip(measure.actual(record)) {
            used.entry(declared).or_default().push(actual);
        }
    }
    let (unit, flag) = (measure.unit(), format!("--project {}", shell_word(&project.name)));
    let mut advice = Vec::new();
    for (declared, actuals) in used {
        let (count, of) = (actuals.iter().filter(|actual| **actual > declared).count(), actuals.len());
        let most = actuals.into_iter().max().unwrap_or_default();
        if count < FEWEST || 5 * count < 4 * of {
            continue;
        }
        let others = usual.split(',').filter(|setting| !setting.trim().starts_with(&format!("{unit}=")));
        let profile = others.chain([&*format!("{unit}={most}")]).collect::<Vec<_>>().join(",");
        let mut commands = vec![match declared == usual_number {
            true => format!("oacp config set {} {} {flag}", DEFAULT_PROFILE.key, shell_word(&profile)),
            false => format!("oacp task add SUBJECT --profile {} {flag}", shell_word(&profile)),
        }];
        let has_had_one = |history: &&History| history.records.iter().any(|it| measure.declared(it) == Some(declared));
        commands.extend(histories.iter().filter(has_had_one).filter_map(|history| history.raise_limit(measure, most)));
        let finding = format!("{count} of {of} tasks that declared {unit}={declared} went past that, up to {most}");
        advice.push(Advice { topic: Topic::Scope, agent: None, finding, count, of, commands });
    }
    Ok(advice)
}

pub fn review(
    project: &Project,
    viewer: Option<AgentName>,
    since: Time,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Review> {
    let (since, board) = (since.whole_seconds(), Board::read(project).unwrap_or_default());
    let seen = Mailboxes::of_project(project, viewer, now)?;
    let histories = project.each_agent(warnings, |agent| {
        let mut rows = gather::ended(agent, &seen, &board, &mut Guard::default(), since, now)?;
        rows.retain(|row| row.seconds.is_some());
        let records = Tasks::read(agent, now)?.records()?.since(since, now)?;
        Ok(History {
            agent: agent.clone(),
            work: WorkSettings::of(agent)?,
            policy: Policy::of(&config_of(agent)?).unwrap_or_default(),
            rows,
            records: records.into_iter().map(|stored| stored.record).collect(),
        })
    })?;
    let mut runs = HashMap::new();
    for start in limits::runs_since(project, since)?.into_iter().filter(|line| line.usage.is_none()) {
        *runs.entry(start.task).or_default() += 1;
    }
    let mut advice = Vec::new();
    for history in &histories {
        advice.extend(history.queue());
        advice.extend(Tier::ALL.iter().filter_map(|tier| history.first_try(*tier, &runs)));
        advice.extend(history.pause_on_all());
        advice.extend(Measure::BOTH.into_iter().filter_map(|measure| history.pause_on_size(measure)));
    }
    for measure in Measure::BOTH {
        advice.extend(overruns(project, &histories, measure)?);
    }
    let tasks = histories.iter().map(|history| history.records.len()).sum();
    Ok(Review { project: project.name.clone(), since_utc: since, tasks, advice })
}
