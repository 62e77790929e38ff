//! Asking for a review of one commit, in the protocol's `review_request`.

use serde_json::json;

use super::weakened_tests;
use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, Git},
        text,
        time::Time,
        yaml,
    },
    fleet::{
        lifecycle::{Reviewer, Round, WorkEvent, WorkRecord},
        plan::{
            board::{self, Board},
            compose::{Addressee, Sender},
        },
        task::Task,
    },
    protocol::{
        config::project::ProjectSettings,
        message::{Draft, Kind},
        profile,
        settings::{MAX_ROUNDS, REVIEWER},
    },
};

/// Of each part of the request, so that the whole fits in a message.
const LONGEST_PART: usize = 4000;
const NO_CHANGE: &str =
    "It has changed no file, and other tasks wait for it. Approve only if the task needs no change.";

/// The commit to review, and the one that it is compared with.
pub struct Submission<'a> {
    pub start: CommitId,
    pub commit: CommitId,
    /// What its author says of it.
    pub reply: Option<&'a str>,
}

fn body(
    task: &Task,
    work: &WorkRecord,
    round: &Round,
    reply: Option<&str>,
    git: &Git,
    settings: &ProjectSettings,
) -> Result<String> {
    let Round { number, commit, start, .. } = round;
    let (lines, block) = profile::locate(task.mail.message.body());
    let asked = [&lines[..block.start], &lines[block.end..]].concat().join("\n");
    let summary = if start == commit { NO_CHANGE.into() } else { git.diff_summary(start, commit)? };
    let weakened_tests = weakened_tests::between(git, start, commit)?.join("\n");
    let part = |text: &str| text::head(text::lines(text).trim_matches('\n'), LONGEST_PART) + "\n";
    let earlier =
        work.rounds.iter().filter_map(|round| round.ruling.as_ref()).flat_map(|ruling| ruling.findings.clone());
    let evidence = work.evidence.as_ref().map(|it| json!({ "command": text::head(&it.command, 500), "tree": it.tree, "passed": it.passed, "seconds": it.seconds }));
    let mut fields = json!({
        "pr": task.mail.message.related_pr().unwrap_or("none"),
        "branch": work.branch.as_deref().unwrap_or("HEAD"),
        "round": number,
        "max_rounds": settings.get(&MAX_ROUNDS),
        "declared_head": commit,
        "task_id": task.id,
        "task": part(&asked),
        "diff_summary": part(&summary.lines().map(str::trim_start).collect::<Vec<_>>().join("\n")),
        "diff_command": format!("git diff {start} {commit}"),
        "evidence": evidence.unwrap_or("no check is set".into()),
    });
    let earlier = earlier.collect::<Vec<_>>().join("\n");
    let direction = (*number > settings.get(&MAX_ROUNDS)).then(|| "A person has allowed this round.".into());
    for (key, text) in [
        ("weakened_tests", (!weakened_tests.is_empty()).then(|| part(text::head(&weakened_tests, 2000).as_str()))),
        ("authors_reply", reply.filter(|_| start == commit).map(part)),
        ("earlier_findings", (!earlier.is_empty()).then(|| part(&earlier))),
        ("human_direction", direction),
    ] {
        text.into_iter().for_each(|text| fields[key] = text.into());
    }
    Ok(yaml::to_string(&fields))
}

/// That of the machine at which the work is merged, or else the project's here.
pub fn usual_reviewer(task: &Task, settings: &ProjectSettings) -> Result<Option<String>> {
    let work = WorkRecord::read(&task.mail.owner.project, &task.id)?;
    let of_sender = work.brief().and_then(|brief| brief.reviewer.as_ref());
    Ok(of_sender.map(|reviewer| reviewer.name.clone()).or(settings.get(&REVIEWER)))
}

/// Asks once for each commit and round, however often it is called, unless `again`.
pub fn ask(
    task: &Task,
    git: &Git,
    Submission { start, commit, reply }: Submission,
    reviewer: &str,
    again: bool,
    settings: &ProjectSettings,
) -> Result<()> {
    let author = &task.mail.owner;
    let project = &author.project;
    let now = Time::now();
    let work = WorkRecord::read(project, &task.id)?;
    let mut to = match work.brief().and_then(|brief| brief.reviewer.as_ref()).filter(|it| it.name == reviewer) {
        Some(Reviewer { name, agents }) => {
            let known = agents.iter().filter(|agent| project.agent((*agent).clone()).existing().is_ok());
            Addressee { agents: known.cloned().collect(), pool: (agents.len() > 1).then(|| name.clone()) }
        }
        None => Addressee::named(reviewer, project, settings)?,
    };
    to.agents.retain(|name| *name != author.name && !work.authors.contains(name));
    if to.agents.is_empty() && (again || usual_reviewer(task, settings)?.as_deref() != Some(reviewer)) {
        return Err(fail!("{reviewer} cannot review its own work")
            .hint("pass --to with another agent; a person can also run `oacp review approve`")
            .refused());
    }
    let subject = format!("Review: {}", task.mail.summary().subject);
    let mut draft = Draft::new(
        author.name.clone(),
        to.agents.first().unwrap_or(&author.name).clone(),
        Kind::ReviewRequest,
        &subject,
        String::new(),
    );
    let sender = Sender::of(author.clone())?;
    let is_the_same = |round: &&Round| !again && round.commit == commit && round.asked == reviewer;
    let round = match work.open_round().filter(is_the_same) {
        Some(round) => round.clone(),
        None => Round {
            number: work.verdicts() as u64 + 1,
            request: draft.identify(now, rand::random()),
            asked: reviewer.into(),
            reviewers: to.agents.clone(),
            ruling: None,
            sealed_as: None,
            commit,
            start,
        },
    };
    draft.priority = task.mail.message.priority();
    draft.parent_message_id = Some(task.id.clone());
    draft.conversation_id = task.mail.reply("Re", String::new(), false).ok().and_then(|reply| reply.conversation_id);
    draft.body = body(task, &work, &round, reply, git, settings)?;
    let request = sender.write(draft, &round.request, to, Vec::new())?;
    WorkRecord::apply(project, &task.id, WorkEvent::ReviewAsked(round.clone()))?;
    // A task that its reviewer adds is in the same chain.
    if work.depth > 0 {
        WorkRecord::apply(project, &round.request.id, WorkEvent::Descended(work.depth))?;
    }
    let mut board = Board::edit(project)?;
    if !round.reviewers.is_empty() && board::added(project, &round.request.id)?.is_none() {
        board.add(&round.request.id, Default::default(), vec![request])?;
    }
    Ok(())
}
