//! `decide` on every stage and every event. `tables.txt` has the outcome of each pair, so a change to any rule shows there.
//! After adding a state, a stage or an event, add its example here, and run `make docs`.

use std::fmt::{Debug, Write as _};

use serde_json::{Value, json};

use super::{decide::Writes, *};
use crate::{
    base::{git::CommitId, name::AgentName, process::Process, time::Time, word::Word},
    protocol::{
        lease::Baseline,
        message::{Draft, Kind, Priority},
        settings::Tier,
    },
    runtime::driver::{Guard, Usage},
};

fn agent(name: &str) -> AgentName {
    name.parse().unwrap()
}

fn commit(id: &str) -> CommitId {
    CommitId::parse(id).unwrap()
}

fn states() -> Vec<State> {
    let endings = [Ending::Done, Ending::Failed, Ending::Declined, Ending::Cancelled];
    let mut pauses = vec![Pause::Gate, Pause::Workspace, Pause::Outdated, Pause::Asked];
    pauses.extend([Pause::Replay, Pause::Edited, Pause::Damaged, Pause::Held]);
    let mut states = vec![State::News, State::TakenNews, State::ExpiredNews, State::Unjudged, State::Changed];
    states.extend([State::Admitted, State::Finished, State::Stalled, State::InReview, State::LeftOpen]);
    states.extend([State::Remote(Status::Running), State::ToPropose, State::Proposed]);
    for flag in [false, true] {
        pauses.extend([Pause::Expired { is_judged: flag }, Pause::Checkpoint { is_finished: flag }]);
        states.push(State::Running { is_fresh: flag });
        states.extend(endings.map(|ending| State::Closing { ending, is_leased: flag }));
    }
    states.extend(pauses.into_iter().map(State::Paused));
    states.extend(endings.map(State::Ended));
    states
}

fn inbox_events() -> Vec<InboxEvent> {
    let mut events = vec![InboxEvent::Release, InboxEvent::Archive, InboxEvent::Decline, InboxEvent::Cancel];
    events.extend([InboxEvent::Recall, InboxEvent::Suspend, InboxEvent::SendBack, InboxEvent::Propose]);
    for flag in [false, true] {
        events.extend([InboxEvent::Take { is_busy: flag }, InboxEvent::Approve { sets_scope: flag }]);
    }
    for work in [Work::WithinScope, Work::ForReview, Work::PastScope, Work::Failed] {
        events.extend([InboxEvent::Done(work), InboxEvent::Accept(work)]);
    }
    events
}

fn planned() -> Planned {
    Planned {
        id: "task".into(),
        file: "task.yaml".into(),
        from: "lead".into(),
        subject: "Fix".into(),
        kind: Kind::TaskRequest,
        priority: Priority::P2,
        created_at_utc: Time::EPOCH,
        batch: Some("plan".into()),
        agents: vec![agent("al"), agent("bo")],
        pool: Some("both".into()),
        after: vec!["first".into()],
        waiting_for: vec!["first".into()],
        holder: None,
        is_delivered: false,
        recall_from: None,
        earlier: Vec::new(),
        tier: None,
        files: Vec::new(),
        job: None,
    }
}

fn board_events() -> Vec<BoardEvent> {
    vec![
        BoardEvent::Claimed(agent("al")),
        BoardEvent::Delivered,
        BoardEvent::PrerequisiteDone("first".into()),
        BoardEvent::PrerequisiteRetried { old: "first".into(), new: "again".into() },
        BoardEvent::Moved { agents: vec![agent("bo")], pool: None },
        BoardEvent::PoolChanged(vec![agent("cy")]),
        BoardEvent::ReturnedToPool,
        BoardEvent::Recalled,
        BoardEvent::RecallRefused,
        BoardEvent::Cancelled,
        BoardEvent::Ended,
    ]
}

fn on_board(task: &Planned, event: BoardEvent) -> Result<Option<Planned>, Refusal> {
    Ok(match decide(Standing::on_board(Some(task)), event.into())?.board.unwrap() {
        BoardWrite::Save(planned) => Some(*planned),
        BoardWrite::Remove => None,
    })
}

/// Each is reached from the one before by an event.
fn board_stages() -> Vec<(&'static str, Planned)> {
    let mut stages = vec![("waiting", planned())];
    for (name, event) in [
        ("offered", BoardEvent::PrerequisiteDone("first".into())),
        ("claimed", BoardEvent::Claimed(agent("al"))),
        ("delivered", BoardEvent::Delivered),
        ("being recalled", BoardEvent::Moved { agents: vec![agent("bo")], pool: None }),
        ("moved", BoardEvent::Recalled),
    ] {
        stages.push((name, on_board(&stages.last().unwrap().1, event).unwrap().unwrap()));
    }
    stages
}

fn round(request: &str) -> Round {
    let draft = Draft::new(agent("al"), agent("bo"), Kind::ReviewRequest, "Review", String::new());
    let mut identifiers = draft.identify(Time::EPOCH, Default::default());
    identifiers.id = request.into();
    Round {
        number: 1,
        commit: commit("c1"),
        start: commit("c0"),
        request: identifiers,
        asked: "bo".into(),
        reviewers: vec![agent("bo")],
        ruling: None,
        sealed_as: None,
    }
}

fn reviewed(approves: bool, is_persons: bool) -> WorkEvent {
    let ruling = ReviewRuling { by: "bo".into(), approves, findings: Vec::new() };
    WorkEvent::Reviewed { request: "request".into(), ruling, is_persons }
}

fn assigned(name: &str) -> WorkEvent {
    WorkEvent::Assigned { agent: agent(name), subject: "Fix".into(), tree: "tree".into(), branch: None, found: None }
}

fn handed_in(id: &str) -> WorkEvent {
    WorkEvent::HandedIn(HandedIn {
        agent: agent("al"),
        subject: "Fix".into(),
        tree: "tree".into(),
        branch: None,
        commit: commit(id),
        is_merged: false,
        obstacle: None,
        foundation: Foundation::default(),
        first_files: Vec::new(),
    })
}

fn started() -> WorkEvent {
    WorkEvent::RunStarted {
        leader: Process { id: 7, started: "1".into() },
        sandbox: None,
        session: None,
        model: Some("large".into()),
    }
}

fn ended(session: Option<AgentSession>) -> WorkEvent {
    WorkEvent::RunEnded { session, model: None, guard: Some(Guard::Hook) }
}

fn replied() -> WorkEvent {
    WorkEvent::Replied(RunReply { text: "Done".into(), failed: false })
}

fn blocked(kind: ObstacleKind) -> WorkEvent {
    WorkEvent::Blocked(Obstacle { kind, reason: "Why".into() })
}

fn sent_away() -> WorkEvent {
    WorkEvent::SentAway {
        agent: agent("al"),
        subject: None,
        task: Box::new(RemoteTask::new("digest".into())),
        foundation: None,
    }
}

fn work_events() -> Vec<(&'static str, WorkEvent)> {
    let baseline = Baseline::at("tree".into(), Some(commit("c0")));
    let session = AgentSession { agent: agent("al"), id: "session".into(), used: Usage::default() };
    let evidence = Evidence {
        command: "true".into(),
        tree: None,
        passed: true,
        checked_at_utc: Time::EPOCH,
        seconds: 0,
        output: String::new(),
    };
    let unfinished = UnfinishedWork { baseline: baseline.clone(), files: vec!["file".into()], tip: None };
    let foundation = Foundation { base: vec![commit("c0")], ..Foundation::default() };
    let attempt = |most_attempts| WorkEvent::AttemptFailed { reason: "Why".into(), most_attempts };
    let machine = || "two".parse().unwrap();
    let heard =
        |status| WorkEvent::HeardOf { agent: agent("al"), machine: machine(), progress: Progress::only(status, None) };
    let moved = |was_received| WorkEvent::AgentMoved { agent: agent("al"), from: machine(), was_received };
    vec![
        ("AddedToFix", WorkEvent::AddedToFix(FixedMerge { id: "other".into(), reason: "Why".into() })),
        ("Assigned to the same agent", assigned("al")),
        ("Assigned to another", assigned("bo")),
        ("TreeBegun", WorkEvent::TreeBegun { baseline: None, foundation: Some(foundation) }),
        ("TreeMade", WorkEvent::TreeMade { baseline, conflicts: Vec::new(), is_prepared: false }),
        ("RunStarted", started()),
        ("RunEnded", ended(Some(session))),
        ("SubagentAsked, within the cap", WorkEvent::SubagentAsked { most: 1 }),
        ("SubagentAsked, past the cap", WorkEvent::SubagentAsked { most: 0 }),
        ("SubagentPastCap", WorkEvent::SubagentPastCap),
        ("TierAsked", WorkEvent::TierAsked(Some(TierRequest { tier: Tier::Strong, why: "Why".into() }))),
        ("TierGranted", WorkEvent::TierGranted(Tier::Strong)),
        ("Descended", WorkEvent::Descended(1)),
        ("Told", WorkEvent::Told(Told { by: "pat".into(), text: "Use tabs".into() })),
        ("Shown", WorkEvent::Shown(1)),
        ("ShownToNewRun", WorkEvent::ShownToNewRun(1)),
        ("Exited", WorkEvent::Exited(0)),
        ("RunCleared", WorkEvent::RunCleared),
        ("Spent", WorkEvent::Spent(Usage { tokens: Some(1), ..Usage::default() })),
        ("Replied", replied()),
        ("Committed", WorkEvent::Committed(agent("al"))),
        ("Checked", WorkEvent::Checked(evidence)),
        ("Flaked", WorkEvent::Flaked),
        ("HeldByBase", WorkEvent::HeldByBase),
        ("Signed", WorkEvent::Signed(commit("c1"))),
        ("PassedHooks", WorkEvent::PassedHooks(commit("c1"))),
        ("AttemptFailed, with more to come", attempt(3)),
        ("AttemptFailed, the last", attempt(1)),
        ("Failed", WorkEvent::Failed("Why".into())),
        ("AttemptsOver", WorkEvent::AttemptsOver),
        ("PutAside", WorkEvent::PutAside(Some(unfinished))),
        ("HandedIn, with a new commit", handed_in("c2")),
        ("TakenBack", WorkEvent::TakenBack),
        ("ReviewAsked", WorkEvent::ReviewAsked(round("newer"))),
        ("Reviewed, approving", reviewed(true, false)),
        ("Reviewed, asking for changes", reviewed(false, false)),
        ("Reviewed by a person, approving", reviewed(true, true)),
        ("Sealed", WorkEvent::Sealed { from: commit("c1"), to: commit("c2") }),
        ("BaseChanged", WorkEvent::BaseChanged),
        ("Blocked by a conflict", blocked(ObstacleKind::Conflict)),
        ("Blocked by an error", blocked(ObstacleKind::Error)),
        ("Merged", WorkEvent::Merged(commit("c1"))),
        ("Merged, another commit", WorkEvent::Merged(commit("c9"))),
        ("MergedAs", WorkEvent::MergedAs { commit: commit("c1"), landed_as: commit("c5") }),
        ("FixMerged", WorkEvent::FixMerged),
        ("GivenUp", WorkEvent::GivenUp),
        ("Retried", WorkEvent::Retried("again".into())),
        ("LetGo", WorkEvent::LetGo),
        ("TreeLeft", WorkEvent::TreeLeft),
        ("TreeRemoved", WorkEvent::TreeRemoved),
        ("LeftBoard", WorkEvent::LeftBoard { planned: planned(), reply: Some("Done".into()) }),
        ("SentAway", sent_away()),
        ("HeardOf, done", heard(Status::Done)),
        ("HeardOf, failed", heard(Status::Failed)),
        (
            "CancelledAway",
            WorkEvent::CancelledAway { agent: agent("al"), sha256: "digest".into(), reason: "Why".into() },
        ),
        ("NeverTaken", WorkEvent::NeverTaken(agent("al"))),
        ("AgentMoved, before it arrived", moved(false)),
        ("AgentMoved, after it arrived", moved(true)),
    ]
}

fn on_work(work: &WorkRecord, event: WorkEvent) -> Result<WorkRecord, Refusal> {
    Ok(decide(Standing::of_work(work), event.into())?.work.unwrap_or(work.clone()))
}

fn after(work: &WorkRecord, events: impl IntoIterator<Item = WorkEvent>) -> WorkRecord {
    events.into_iter().fold(work.clone(), |work, event| on_work(&work, event).unwrap())
}

fn work_stages() -> Vec<(&'static str, WorkRecord)> {
    let blank = WorkRecord::blank("task");
    let running = after(&blank, [assigned("al"), started()]);
    let unreviewed = after(&running, [ended(None), replied(), handed_in("c1")]);
    let in_review = after(&unreviewed, [WorkEvent::ReviewAsked(round("request"))]);
    let approved = after(&in_review, [reviewed(true, false)]);
    vec![
        ("elsewhere", after(&blank, [sent_away()])),
        ("changes asked", after(&in_review, [reviewed(false, false)])),
        ("blocked", after(&approved, [blocked(ObstacleKind::Check)])),
        ("held by the base", after(&approved, [blocked(ObstacleKind::RedBase)])),
        ("given up", after(&approved, [WorkEvent::GivenUp])),
        ("merged", after(&approved, [WorkEvent::Merged(commit("c1"))])),
        ("blank", blank),
        ("running", running),
        ("needing no review", unreviewed),
        ("in review", in_review),
        ("approved", approved),
    ]
}

/// The paths of the fields that differ, to two levels.
fn changed_fields(before: &Value, after: &Value) -> String {
    let mut changed = Vec::new();
    for (key, value) in after.as_object().unwrap() {
        match (value.as_object(), before[key].is_object()) {
            _ if before[key] == *value => {}
            (Some(fields), true) => {
                let differing = fields.iter().filter(|(inner, value)| before[key][inner] != **value);
                changed.extend(differing.map(|(inner, _)| format!("{key}.{inner}")));
            }
            _ => changed.push(key.clone()),
        }
    }
    changed.extend(before.as_object().unwrap().keys().filter(|key| after.get(key).is_none()).cloned());
    if changed.is_empty() { "nothing".into() } else { changed.join(", ") }
}

/// Adds one event's outcomes, each with the stages that have it.
fn tabulate(table: &mut String, event: &str, outcomes: impl Iterator<Item = (String, Result<String, Refusal>)>) {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (stage, outcome) in outcomes {
        let outcome = outcome.unwrap_or_else(|refusal| format!("refused as {refusal:?}"));
        match groups.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, stages)) => stages.push(stage),
            None => groups.push((outcome, vec![stage])),
        }
    }
    writeln!(table, "{event}").unwrap();
    for (outcome, stages) in groups {
        writeln!(table, "    {outcome}  <-  {}", stages.join("; ")).unwrap();
    }
}

fn named(value: impl Debug) -> String {
    format!("{value:?}")
}

#[test]
fn every_event_on_every_stage_is_as_the_tables_say() {
    let mut table = String::from("ON THE BOARD\n");
    for event in board_events() {
        let outcome = |(name, task): (&str, Planned)| {
            let changes = on_board(&task, event.clone()).map(|after| match after {
                Some(after) => changed_fields(&json!(task), &json!(after)),
                None => "it leaves the board".into(),
            });
            (name.into(), changes)
        };
        let name: String = named(&event).chars().take_while(char::is_ascii_alphabetic).collect();
        tabulate(&mut table, &name, board_stages().into_iter().map(outcome));
    }
    table += "\nIN AN INBOX\n";
    for event in inbox_events() {
        let outcome = |state| (named(state), decide(Standing::in_inbox(state), event.into()).map(|it| named(it.inbox)));
        tabulate(&mut table, &named(event), states().into_iter().map(outcome));
    }
    table += "\nIN THE RECORD OF ITS WORK\n";
    for (name, event) in work_events() {
        let outcome = |(name, work): (&str, WorkRecord)| {
            let changes = on_work(&work, event.clone()).map(|after| {
                let stage =
                    if after.stage() == work.stage() { String::new() } else { format!(", so {:?}", after.stage()) };
                changed_fields(&json!(work), &json!(after)) + &stage
            });
            (name.into(), changes)
        };
        tabulate(&mut table, name, work_stages().into_iter().map(outcome));
    }
    let outcome = |(name, work): (&str, WorkRecord)| {
        let standing = Standing { state: Some(State::Ended(Ending::Done)), ..Standing::of_work(&work) };
        let merges = |writes: Writes| if writes.merge.is_some() { "its commit is merged" } else { "nothing" };
        (name.into(), decide(standing, TaskEvent::MergeAsked).map(|writes| merges(writes).into()))
    };
    tabulate(&mut table, "MergeAsked, for a task that is done", work_stages().into_iter().map(outcome));
    snapbox::assert_data_eq!(table, snapbox::file!["tables.txt"].raw());
}

#[test]
fn the_examples_have_every_status_and_every_stage() {
    let statuses: Vec<Status> = states().into_iter().map(State::status).collect();
    // A task that waits is on the board, and in no inbox.
    assert!(Status::ALL.iter().all(|status| *status == Status::Waiting || statuses.contains(status)));
    let stages: Vec<Stage> = work_stages().iter().map(|(_, work)| work.stage()).collect();
    let all = [Stage::Open, Stage::InReview, Stage::ChangesAsked, Stage::Ready, Stage::GivenUp, Stage::Merged];
    assert!(all.iter().all(|stage| stages.contains(stage)));
}

#[test]
fn only_a_task_that_is_done_is_merged_and_only_as_the_commit_that_was_approved() {
    for (_, stage) in work_stages() {
        let next = work_events().into_iter().filter_map(|(_, event)| on_work(&stage, event).ok());
        for work in next.chain([stage.clone()]) {
            for state in states().into_iter().map(Some).chain([None]) {
                let writes = decide(Standing { state, ..Standing::of_work(&work) }, TaskEvent::MergeAsked);
                let Some(commit) = writes.ok().and_then(|writes| writes.merge) else { continue };
                assert_eq!(state.map(State::status), Some(Status::Done));
                assert!(work.rounds.last().is_none_or(|round| round.approves(&commit)));
            }
        }
    }
}

#[test]
fn an_event_that_a_retry_repeats_changes_nothing_more() {
    for (stage, work) in work_stages() {
        for (name, event) in work_events() {
            let is_counted = matches!(
                event,
                WorkEvent::Spent(_)
                    | WorkEvent::Flaked
                    | WorkEvent::SubagentAsked { .. }
                    | WorkEvent::SubagentPastCap
                    | WorkEvent::Told(_)
                    | WorkEvent::AttemptFailed { .. }
            );
            let Ok(once) = on_work(&work, event.clone()) else { continue };
            assert!(is_counted || on_work(&once, event).map_or(true, |twice| twice == once), "{name} on {stage}");
        }
    }
}

#[test]
fn an_event_is_refused_where_its_part_of_the_task_is_absent() {
    let events =
        [BoardEvent::Delivered.into(), InboxEvent::Release.into(), WorkEvent::GivenUp.into(), TaskEvent::MergeAsked];
    for event in events {
        assert_eq!(decide(Standing::default(), event), Err(Refusal::Absent));
    }
}

#[test]
fn a_state_from_a_later_release_is_kept_and_counts_as_running() {
    let told = json!({ "state": "hibernating", "reason": null, "branch": null, "commit": null });
    let progress: Progress = serde_json::from_value(told.clone()).unwrap();
    assert_eq!(progress.status(), Status::Running);
    assert_eq!(json!(progress), told);
}
