//! What stops new work: a halt, a budget that is spent, and a runtime that cannot be reached.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::work_record::OpenWork;
use crate::{
    base::{
        error::{Result, fail},
        name::AgentName,
        process::{self, Process},
        store::{self, Guarded, Lock, Versioned},
        time::{Span, Time},
    },
    fleet::plan::work_record,
    protocol::{
        config::{project::ProjectSettings, work::WorkSettings},
        lease::Leases,
        settings::{RUNS_PER_HOUR, TOKENS_PER_DAY, USD_PER_DAY},
        workspace::{Agent, Project},
    },
    runtime::driver::Usage,
};

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// A runtime is tried again after this long, whenever it says that its limit is lifted.
const LONGEST_LIMIT: i64 = 32 * DAY;
/// How far another command's time may be ahead of ours, in seconds.
const CLOCK_SLACK: i64 = 60;

#[derive(Serialize, Deserialize)]
struct Halt {
    version: Versioned,
    by: String,
    at_utc: Time,
    reason: Option<String>,
}

/// Any file there is a halt, whether or not it can be read.
pub fn require_no_halt(project: &Project) -> Result<()> {
    let why = match store::load(&project.halt_file()) {
        Ok(None) => return Ok(()),
        Ok(Some(Halt { by, at_utc, reason, .. })) => {
            format!("by {by} at {at_utc}{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default())
        }
        Err(error) => format!("by {error}"),
    };
    Err(fail!("the project was halted {why}").hint("a person can run `oacp halt --lift`").refused())
}

/// Who has halted the project. `None` if nobody has.
pub fn halted_by(project: &Project) -> Result<Option<String>> {
    Ok(store::load(&project.halt_file())?.map(|Halt { by, .. }| by))
}

/// Ends every run, even one whose worker has died.
pub fn halt(project: &Project, by: String, reason: Option<String>, now: Time) -> Result<()> {
    store::save(&project.halt_file(), &Halt { version: Versioned, by, at_utc: now, reason })?;
    let running = running_tasks(project)?;
    let end = |(id, leader): (&String, &Option<Process>)| {
        process::kill_leftovers(&work_record::process_tag(project, id), leader.as_ref())
    };
    // Each may need some seconds to end.
    std::thread::scope(|scope| {
        let ending: Vec<_> = running.iter().map(|task| scope.spawn(move || end(task))).collect();
        ending.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The tasks that may have a run, each with its first process if that is on record. A worker may have died before it could
/// note that, and a record may be damaged.
fn running_tasks(project: &Project) -> Result<BTreeMap<String, Option<Process>>> {
    let records = OpenWork::read(project)?;
    let mut running: BTreeMap<_, _> = records.damaged.into_iter().map(|damaged| (damaged.id, None)).collect();
    for agent in project.agents()? {
        let leases = Leases::read(&agent).unwrap_or_default().readable.into_iter();
        running.extend(leases.filter(|lease| lease.is_workers && !lease.is_returned).map(|it| (it.message_id, None)));
    }
    for work in records.readable.iter().filter(|work| work.leader().is_some()) {
        running.insert(work.id.clone(), work.leader().cloned());
    }
    Ok(running)
}

/// One line of a day's file: a run that starts, or what one has used.
#[derive(Serialize, Deserialize)]
pub struct RunLine {
    version: Versioned,
    pub at_utc: Time,
    pub agent: AgentName,
    pub task: String,
    pub usage: Option<Usage>,
}

/// Oldest first. A line that was cut short is passed over.
pub fn runs_since(project: &Project, since: Time) -> Result<Vec<RunLine>> {
    let (folder, first, mut lines) = (project.runs_dir(), since.format("%Y%m%d"), Vec::new());
    for file in store::list(&folder)?.iter().filter(|file| file.name >= first) {
        let bytes = store::read_up_to(&file.path(&folder), 256 << 20)?.map(|file| file.bytes).unwrap_or_default();
        lines.extend(
            bytes
                .split(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok())
                .filter(|line: &RunLine| line.at_utc >= since.whole_seconds()),
        );
    }
    Ok(lines)
}

/// The key of a budget that allows no further run, and why in words.
pub fn spent_budget(project: &Project, now: Time) -> Result<Option<(&'static str, String)>> {
    let settings = ProjectSettings::of(project)?;
    let mut lines = runs_since(project, now - Span::of_seconds(DAY))?;
    // A run from before the clock was put back would count for as long as the clock had been ahead.
    lines.retain(|line| line.at_utc.seconds_since(now) <= CLOCK_SLACK);
    let runs = lines.iter().filter(|line| line.usage.is_none() && now.seconds_since(line.at_utc) < HOUR).count();
    let used = lines.iter().filter_map(|line| line.usage).fold(Usage::default(), Usage::plus);
    let limits = [
        ("runs_per_hour", Some(settings.get(&RUNS_PER_HOUR) as f64), runs as f64, "runs an hour"),
        ("usd_per_day", settings.get(&USD_PER_DAY), used.cost_usd.unwrap_or_default(), "dollars in 24 hours"),
        (
            "tokens_per_day",
            settings.get(&TOKENS_PER_DAY).map(|tokens| tokens as f64),
            used.tokens.unwrap_or_default() as f64,
            "tokens in 24 hours",
        ),
    ];
    Ok(limits.into_iter().find_map(|(key, limit, used, unit)| {
        limit
            .filter(|limit| used >= *limit)
            .map(|limit| (key, format!("the budget of {limit} {unit} is spent, so no run starts")))
    }))
}

pub fn note_run(agent: &Agent, task: &str, usage: Option<Usage>, now: Time) -> Result<()> {
    let line = RunLine { version: Versioned, at_utc: now, agent: agent.name.clone(), task: task.into(), usage };
    store::append_line(
        &agent.project.runs_dir().join(format!("{}.jsonl", now.format("%Y%m%d"))),
        &json!(line).to_string(),
    )
}

/// Counts a run that is to start. Returns false if a budget forbids it.
pub fn reserve_run(agent: &Agent, task: &str, now: Time) -> Result<bool> {
    let _lock = Lock::folder(Guarded::Budget, &agent.project.runs_dir())?;
    if spent_budget(&agent.project, now)?.is_some() {
        Ok(false)
    } else {
        note_run(agent, task, None, now).map(|()| true)
    }
}

/// An agent's runtime has failed for reasons of its own, such as a rate limit or a lost login.
#[derive(Serialize, Deserialize)]
pub struct Backoff {
    version: Versioned,
    pub reason: String,
    pub task: String,
    pub until_utc: Time,
    seconds: i64,
}

impl Backoff {
    pub fn of(agent: &Agent) -> Option<Self> {
        store::load(&agent.backoff_file()).ok()?
    }

    /// It never lasts longer than it was meant to, though the clock has been put back.
    pub fn lasts_at(&self, now: Time) -> bool {
        now < self.until_utc && self.until_utc.seconds_since(now) <= self.seconds + CLOCK_SLACK
    }

    /// Until the limit that it has hit is lifted, if its runtime has said when. Otherwise a minute, and twice as long each
    /// time, up to an hour.
    pub fn lengthen(agent: &Agent, task: &str, reason: String, resets_at: Option<Time>, now: Time) -> Result<Time> {
        let seconds = match resets_at.map(|time| time.seconds_since(now)) {
            // Codex rounds that time down to the minute.
            Some(left) if left > 0 => (left + MINUTE).min(LONGEST_LIMIT),
            _ => match Self::of(agent) {
                // Another of its runs has just met the same fault.
                Some(last) if last.lasts_at(now) => return Ok(last.until_utc),
                Some(last) => last.seconds.saturating_mul(2).clamp(MINUTE, HOUR),
                None => MINUTE,
            },
        };
        let until_utc = now + Span::of_seconds(seconds);
        let backoff = Self { version: Versioned, reason, task: task.into(), until_utc, seconds };
        store::save(&agent.backoff_file(), &backoff)?;
        Ok(until_utc)
    }
}

/// The note that a budget in dollars keeps the worker from running an agent, since nothing tells what its runs cost.
#[derive(Serialize, Deserialize)]
pub struct Unpriced {
    version: Versioned,
}

impl Unpriced {
    pub const REASON: &str = "project.budget.usd_per_day is set, and the cost of its runs is not known, so none starts";

    pub fn holds_for(agent: &Agent) -> Result<bool> {
        let has_budget = ProjectSettings::of(&agent.project)?.get(&USD_PER_DAY).is_some();
        Ok(has_budget && !WorkSettings::of(agent)?.is_priced())
    }

    pub fn note(agent: &Agent, holds: bool) -> Result<()> {
        match (holds, agent.unpriced_file().exists()) {
            (true, false) => store::save(&agent.unpriced_file(), &Self { version: Versioned }),
            (false, true) => store::remove(&agent.unpriced_file()).map(drop),
            _ => Ok(()),
        }
    }
}
