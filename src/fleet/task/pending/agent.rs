//! What waits on a person in one agent's inbox and runtime.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::item::{Item, Kind};
use crate::{
    base::{error::Result, store, text::shell_word, time::Time},
    fleet::{
        lifecycle::{Pause, State},
        task::{
            explain::BASE_FAILS,
            limits,
            load::{Task, Tasks},
        },
    },
    guard::autonomy::{explain::scope_in_words, reason::Reason},
    protocol::{
        mailbox::{
            Folder, check,
            intake::{Intake, Received},
        },
        message,
        settings::VerifyMode,
        workspace::{Agent, card},
    },
};

impl Item {
    /// The calls that the hook denied to the running task.
    fn of_denials(tasks: &Tasks, flags: &str) -> Option<Self> {
        let envelope = tasks.envelopes.first().filter(|envelope| !envelope.denials.is_empty())?;
        let task = tasks.with_id(&envelope.message_id).filter(|task| matches!(task.state, State::Running { .. }))?;
        // A run does not wait: it does without, or pauses its task.
        if task.lease.as_ref().is_some_and(|lease| lease.is_workers) {
            return None;
        }
        let calls = envelope.denials.iter().map(|denial| format!("{:?} was denied: {}", denial.call, denial.reason));
        let mut settings: Vec<_> = envelope.denials.iter().flat_map(|denial| denial.settings.clone()).collect();
        settings.sort_by_key(|setting| (setting.len(), setting.clone()));
        settings.dedup();
        let (next, note) = match settings.is_empty() {
            true => (
                format!("oacp task show {} {flags}", task.word()),
                Some("no scope allows that, so do it yourself if it should be done".into()),
            ),
            false => (format!("oacp approve {} {flags} --set {}", task.word(), settings.join(",")), None),
        };
        let item = Self::new(
            Kind::Denied,
            &tasks.agent.project,
            vec!["call_denied".into()],
            calls.collect::<Vec<_>>().join("; "),
            next,
        );
        Some(Self { note, ..item }.about(&task))
    }

    fn about(self, Task { id, mail, .. }: &Task) -> Self {
        let shown = |field: Option<&str>| field.filter(|_| !mail.is_held).map(Into::into);
        Self {
            agent: Some(mail.owner.name.clone()),
            from: shown(mail.message.sender()),
            subject: shown(mail.message.subject()),
            path: Some(mail.path.to_string_lossy().into_owned()),
            id: Some(id.clone()),
            ..self
        }
    }

    /// Work that no worker will take, since it is for a person.
    fn of_persons(task: &Task, flags: &str) -> Option<Self> {
        let (owner, kind) = (&task.mail.owner, task.mail.message.kind()?);
        if !matches!(task.state, State::Unjudged | State::Changed | State::Admitted) || task.mail.is_held {
            return None;
        }
        let (code, what, next, note) = match kind {
            message::Kind::ReviewRequest => (
                "review_for_a_person",
                "review",
                "review approve",
                Some("`oacp read` has the command that shows the work, and `oacp review changes` sends it back".into()),
            ),
            _ if task.state == State::Admitted => ("task_for_a_person", "task", "take", None),
            _ => (
                "task_for_a_person",
                "task",
                "approve",
                Some("then `oacp take` it, and end it with `oacp done`".into()),
            ),
        };
        let (reason, next) =
            (format!("this {what} is for {}, a person", owner.name), format!("oacp {next} {} {flags}", task.word()));
        Some(Self { note, ..Self::new(Kind::Todo, &owner.project, vec![code.into()], reason, next) }.about(task))
    }

    fn of_task(task: Task, flags: &str) -> Option<Self> {
        let (cause, mail) = (task.cause().filter(|_| !task.mail.is_held)?, &task.mail);
        // The base branch has one item for all that it holds.
        if cause.codes == [BASE_FAILS] {
            return None;
        }
        let kind = match task.state {
            State::Paused(Pause::Checkpoint { .. }) => Kind::Checkpoint,
            State::Stalled => Kind::Stalled,
            _ => Kind::Task,
        };
        // With --agent, a `review` command would be that agent's and not a person's.
        let own = format!("--project {}", shell_word(&mail.owner.project.name));
        let flags = if cause.next.starts_with("oacp review") { &own } else { flags };
        let next = [&cause.next, " ", flags, &cause.arguments].concat();
        let item = Self::new(kind, &mail.owner.project, cause.codes, cause.reason, next);
        Some(Self { scope: cause.scope.as_ref().map(scope_in_words), note: cause.note, ..item }.about(&task))
    }
}

pub fn of_agent(agent: &Agent, items: &mut Vec<Item>, now: Time) -> Result<()> {
    let (tasks, flags) = (Tasks::read(agent, now)?, agent.flags());
    let (whole, is_person) = (AtomicUsize::new(0), card::is_person(agent));
    let waiting = tasks.each(Folder::Inbox, |task| {
        whole.fetch_add(task.mail.message.is_whole().into(), Ordering::Relaxed);
        is_person.then(|| Item::of_persons(&task, &flags)).flatten().or_else(|| Item::of_task(task, &flags))
    })?;
    if items.is_empty() {
        *items = waiting
    } else {
        items.extend(waiting)
    }
    items.extend(Item::of_denials(&tasks, &flags));
    if agent.unpriced_file().exists() && limits::Unpriced::holds_for(agent)? {
        let next = format!("oacp config set work.price input=DOLLARS,output=DOLLARS {}", agent.flags());
        items.push(Item {
            agent: Some(agent.name.clone()),
            note: Some("give the dollars for a million tokens; for an agent that costs nothing, give 0".into()),
            ..Item::new(
                Kind::Budget,
                &agent.project,
                vec!["cost_unknown".into()],
                limits::Unpriced::REASON.into(),
                next,
            )
        });
    }
    items.extend(limits::Backoff::of(agent).map(|backoff| {
        let next = format!("oacp task log {} --project {}", shell_word(&backoff.task), shell_word(&agent.project.name));
        let note = Some(format!(
            "mend that if you can; the worker tries again at {}, or when it is started again",
            backoff.until_utc
        ));
        Item {
            agent: Some(agent.name.clone()),
            note,
            ..Item::new(Kind::Runtime, &agent.project, vec!["runtime_unavailable".into()], backoff.reason, next)
        }
    }));
    if whole.into_inner() < store::list_yaml(&agent.inbox())?.len() {
        for (path, why) in check::untakeable(agent, now)? {
            let path = path.to_string_lossy().into_owned();
            let item = Item::new(
                Kind::Broken,
                &agent.project,
                vec![Reason::MessageInvalid.to_string()],
                why,
                format!("oacp validate {}", shell_word(&path)),
            );
            items.push(Item {
                agent: Some(agent.name.clone()),
                path: Some(path),
                note: Some("mend the file, or remove it".into()),
                ..item
            });
        }
    }
    if tasks.mail.has_mode(VerifyMode::Enforce) {
        let inbox = agent.inbox();
        items.extend(Intake::open(agent, now).scan(&inbox, &store::list_yaml(&inbox)?, |_, arrival| {
            let Received::Held(hold) = arrival.received else { return None };
            let path = arrival.path.to_string_lossy().into_owned();
            Some(Item {
                agent: Some(agent.name.clone()),
                note: Some(format!(
                    "to clear it away unread, run `oacp decline {} --reason Unverified`",
                    shell_word(&path)
                )),
                path: Some(path),
                ..Item::new(Kind::Held, &agent.project, vec!["intake_rejected".into()], hold.reason, hold.remedy)
            })
        }));
    }
    Ok(())
}
