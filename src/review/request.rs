//! Asking for a review of one commit, in the protocol's `review_request`.

use serde_json::json;

use crate::{
    autonomy::profile,
    error::{Result, fail},
    git::Git,
    message::{Draft, Kind},
    plan::{
        board::{self, Board},
        compose::{Addressee, Sender},
        sheet::{Round, Sheet},
    },
    setup::project::ProjectSettings,
    task::Task,
    text,
    time::Time,
    yaml,
};

/// Of each part of the request, so that the whole fits in a message.
const LONGEST_PART: usize = 4000;

/// The commit to review, and the one that it is compared with.
pub struct Range {
    pub start: String,
    pub commit: String,
}

fn body(task: &Task, sheet: &Sheet, round: &Round, git: &Git, settings: &ProjectSettings) -> Result<String> {
    let Round { number, commit, start, .. } = round;
    let (lines, block) = profile::locate(task.mail.message.body());
    let asked = [&lines[..block.start], &lines[block.end..]].concat().join("\n");
    let summary = git.run(["diff", "--no-ext-diff", "--no-color", "--stat=100", "--stat-count=40", start, commit])?;
    let part = |text: &str| text::head(text::lines(text).trim_matches('\n'), LONGEST_PART) + "\n";
    let earlier =
        sheet.rounds.iter().filter_map(|round| round.ruling.as_ref()).flat_map(|ruling| ruling.findings.clone());
    let evidence = sheet.evidence.as_ref().map(|it| json!({ "command": text::head(&it.command, 500), "tree": it.tree, "passed": it.passed, "seconds": it.seconds }));
    let mut fields = json!({
        "pr": task.mail.message.related_pr().unwrap_or("none"),
        "branch": sheet.branch.as_deref().unwrap_or("HEAD"),
        "round": number,
        "max_rounds": settings.max_rounds,
        "declared_head": commit,
        "task_id": task.id,
        "task": part(&asked),
        "diff_summary": part(&summary.lines().map(str::trim_start).collect::<Vec<_>>().join("\n")),
        "diff_command": format!("git diff {start} {commit}"),
        "evidence": evidence.unwrap_or("no check is set".into()),
    });
    let earlier = earlier.collect::<Vec<_>>().join("\n");
    let direction = (*number > settings.max_rounds).then(|| "A person has allowed this round.".into());
    for (key, text) in
        [("earlier_findings", (!earlier.is_empty()).then(|| part(&earlier))), ("human_direction", direction)]
    {
        text.into_iter().for_each(|text| fields[key] = text.into());
    }
    Ok(yaml::to_string(&fields))
}

/// Asks once for each commit and round, however often it is called, unless `again`.
pub fn ask(
    task: &Task,
    git: &Git,
    Range { start, commit }: Range,
    reviewer: &str,
    again: bool,
    settings: &ProjectSettings,
) -> Result<()> {
    let (author, project, now) = (&task.mail.owner, &task.mail.owner.project, Time::now());
    let mut to = Addressee::named(reviewer, project, settings)?;
    let sheet = Sheet::read(project, &task.id)?;
    to.agents.retain(|name| *name != author.name && !sheet.authors.contains(name));
    if to.agents.is_empty() && (again || settings.reviewer.as_deref() != Some(reviewer)) {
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
    let (judged, open): (Vec<_>, Vec<_>) = sheet.rounds.iter().cloned().partition(|round| round.ruling.is_some());
    let round = open
        .into_iter()
        .find(|round| !again && round.commit == commit && round.asked == reviewer)
        .unwrap_or_else(|| Round {
            number: judged.len() as u64 + 1,
            request: draft.identify(now, rand::random()),
            asked: reviewer.into(),
            reviewers: to.agents.clone(),
            ruling: None,
            commit,
            start,
        });
    (draft.priority, draft.parent_message_id) = (task.mail.message.priority(), Some(task.id.clone()));
    draft.conversation_id = task.mail.reply("Re", String::new(), false).ok().and_then(|reply| reply.conversation_id);
    draft.body = body(task, &sheet, &round, git, settings)?;
    let request = sender.write(draft, &round.request, to, Vec::new())?;
    Sheet::change(project, &task.id, |sheet| sheet.rounds = [judged, vec![round.clone()]].concat())?;
    let mut board = Board::edit(project)?;
    if !round.reviewers.is_empty() && board::added(project, &round.request.id)?.is_none() {
        board.add(&round.request.id, Default::default(), vec![request])?;
    }
    Ok(())
}
