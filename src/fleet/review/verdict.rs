//! A verdict is the protocol's `review_lgtm` or `review_feedback`. Ours are sent, and read, like any other tool's.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    base::{
        env::Env,
        error::{Error, ErrorKind, Result, fail},
        store, text,
        time::Time,
        word::Word,
        yaml::{self, Node},
    },
    fleet::{
        lifecycle::{ReviewRuling, Round, State, Status, WorkEvent, WorkRecord},
        plan::board::Board,
        task::{
            Task, Tasks, cancel,
            done::{self, Proof, Report},
            locate::Found,
            take::{self, Choice},
        },
    },
    protocol::{
        mailbox::{
            Folder, Mailboxes, MessageFile, Select,
            send::{self, Options},
        },
        message::{Kind, Priority},
        trust::verify::AuthStatus,
        workspace::{Agent, Project, actor::Actor},
    },
};

/// `P1 path:line text`. The place may be left out.
#[derive(Debug, Clone)]
pub struct Finding {
    severity: Priority,
    file: String,
    line: Option<u64>,
    text: String,
}

impl FromStr for Finding {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let form = || fail!("{typed:?} is not a finding such as 'P1 src/parse.rs:12 It drops the last line'").usage();
        let (severity, rest) = typed.trim().split_once(char::is_whitespace).ok_or_else(form)?;
        let severity = Priority::parse(&severity.trim_end_matches(':').to_uppercase()).ok_or_else(form)?;
        let place = rest
            .trim()
            .split_once(char::is_whitespace)
            .filter(|(place, _)| place.trim_end_matches([':', '.']).contains([':', '/', '.']));
        let (place, text) = place.map_or(("", rest), |(place, text)| (place.trim_end_matches(':'), text));
        let (file, line) = place
            .rsplit_once(':')
            .and_then(|(file, line)| Some((file, Some(line.parse().ok()?))))
            .unwrap_or((place, None));
        Ok(Self { severity, file: file.into(), line, text: text.trim().into() })
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = [self.file.clone(), self.line.map(|line| format!(":{line}")).unwrap_or_default()].concat();
        write!(f, "{} {}", self.severity, format!("{place} {}", self.text).trim_start())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Ruled {
    /// The task that was reviewed, if the request was for one.
    pub task: Option<String>,
    pub commit: String,
    pub approves: bool,
    /// Null for a person's verdict, which needs no message.
    pub message_id: Option<String>,
}

/// The fields of a review's message.
fn fields(mail: &MessageFile) -> Option<Node> {
    yaml::parse(mail.message.body().as_bytes()).ok()
}

/// The verdicts on a round that stand in its author's inbox, each with its message.
pub fn in_inbox(author: &Agent, round: &Round, now: Time) -> Result<Vec<(ReviewRuling, MessageFile)>> {
    let may_be_one = |bytes: &[u8]| memchr::memmem::find(bytes, b"review_").is_some();
    let with_ruling = |mail: MessageFile| Some((read(&mail, round)?, mail));
    Mailboxes::of_agent(author, now).scan(&[Folder::Inbox], Select::Holding(&may_be_one), with_ruling)
}

/// What a message says of a round, if it is the verdict of a reviewer who was asked.
fn read(mail: &MessageFile, round: &Round) -> Option<ReviewRuling> {
    let (message, fields) = (&mail.message, fields(mail)?);
    let by = message.sender().filter(|sender| round.reviewers.iter().any(|name| **name == **sender))?.to_owned();
    let text = |key| fields.get(key).and_then(Node::text).map(str::trim);
    let is_forged =
        mail.auth.as_ref().is_some_and(|auth| matches!(auth.status, AuthStatus::Invalid | AuthStatus::Revoked));
    let is_earlier = mail.created() < round.request.created
        || text("round").is_some_and(|number| number != round.number.to_string());
    if text("validated_head") != Some(&*round.commit)
        || is_earlier
        || is_forged
        || !message.problems(crate::protocol::message::Times::Lenient).is_empty()
    {
        return None;
    }
    let passes = text("quality_gate_result") == Some("pass")
        && text("merge_ready").is_some_and(|ready| ready.eq_ignore_ascii_case("true"));
    let packet = || {
        let project = &mail.owner.project;
        let path = Some(store::resolve(&project.root.join(text("findings_packet")?)))
            .filter(|path| path.starts_with(store::resolve(&project.packets_dir())))?;
        let Node::List(findings) = yaml::parse(&store::read(&path).ok()??.bytes).ok()?.get("findings")?.clone() else {
            return None;
        };
        let part = |finding: &Node, key| {
            finding.get(key).filter(|it| !it.to_value().is_null()).and_then(Node::text).unwrap_or_default().to_owned()
        };
        let one = |it: &Node| {
            let text = ["repro", "expected", "evidence", "recommendation"]
                .map(|key| part(it, key))
                .join(" ")
                .trim()
                .to_owned();
            Finding {
                severity: Priority::parse(&part(it, "severity")).unwrap_or(Priority::P1),
                file: part(it, "file"),
                line: part(it, "line").parse().ok(),
                text,
            }
            .to_string()
        };
        Some(findings.iter().map(one).collect()).filter(|all: &Vec<_>| !all.is_empty())
    };
    match message.kind()? {
        Kind::ReviewLgtm if passes => Some(ReviewRuling { by, approves: true, findings: Vec::new() }),
        Kind::ReviewFeedback => Some(ReviewRuling {
            by,
            approves: false,
            findings: packet().unwrap_or_else(|| vec![message.body().into()]),
        }),
        _ => None,
    }
}

/// The request that `typed` names, by its own id or its task's, and that task's work record.
fn request_of(project: &Project, typed: &str, now: Time) -> Result<(Found, Option<WorkRecord>)> {
    let found = Found::in_project(project, typed, now)?;
    let work = WorkRecord::read(project, found.id())?;
    match work.rounds.last() {
        Some(round) if round.reviewers.is_empty() => Ok((found, Some(work))),
        Some(round) => Ok((Found::in_project(project, &round.request.id, now)?, Some(work))),
        None => {
            let parent = if let Found::Received(task) = &found { task.mail.message.parent_message_id() } else { None };
            let work_records = parent
                .map_or_else(|| WorkRecord::open(project), |id| WorkRecord::read(project, id).map(|work| vec![work]))?;
            let work =
                work_records.into_iter().find(|work| work.rounds.iter().any(|round| round.request.id == found.id()));
            Ok((found, work))
        }
    }
}

/// Writes the packet, and returns the fields of the message that tells of it.
fn feedback(request: &Task, number: u64, commit: &str, findings: &[Finding], now: Time) -> Result<Value> {
    let (reviewer, project) = (&request.mail.owner, &request.mail.owner.project);
    let blocks = |finding: &&Finding| finding.severity <= Priority::P1;
    let name = format!(
        "{}_{}_{}_r{number}",
        request.mail.created().format("%Y%m%d"),
        &store::sha256(request.id.as_bytes())[..12],
        reviewer.name
    );
    let row = |(it, number): (&Finding, usize)| json!({ "id": format!("F-{number:03}"), "severity": it.severity, "blocking": blocks(&it), "status": "open", "area": "code", "file": it.file, "line": it.line, "recommendation": it.text });
    let (blocking, path) =
        (findings.iter().filter(blocks).count(), project.findings_dir().join(format!("{name}.yaml")));
    let packet = json!({
        "packet_id": name, "source_review_packet": request.id, "reviewer": reviewer.name, "round": number, "created_at_utc": now,
        "summary": { "verdict": "fail", "blocking_count": blocking, "non_blocking_count": findings.len() - blocking },
        "findings": findings.iter().zip(1..).map(row).collect::<Vec<_>>(),
    });
    store::create(&path, yaml::to_string(&packet).as_bytes(), store::Access::Shared)?;
    let shown = text::head(&findings.iter().map(|finding| format!("{finding}\n")).collect::<String>(), 15_000);
    let packet = path.strip_prefix(&project.root).unwrap_or(&path);
    Ok(
        json!({ "findings_packet": packet, "validated_head": commit, "round": number, "blocking_count": blocking, "findings": shown }),
    )
}

/// With no findings it approves. The first verdict on a request stands. The caller then has the project catch up.
pub fn give(
    project: &Project,
    typed: &str,
    actor: &Actor,
    findings: &[Finding],
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Ruled> {
    let ((found, work), approves) = (request_of(project, typed, Time::now())?, findings.is_empty());
    let (task, round) = (work.as_ref().map(|work| work.id.clone()), work.as_ref().and_then(|work| work.rounds.last()));
    let refuse =
        |why: &str| Err(fail!("{} {why}", found.id()).hint("`oacp task show` tells where it stands").refused());
    if round.is_some_and(|round| !round.reviewers.is_empty() && round.request.id != found.id()) {
        return refuse("is an earlier round's request");
    } else if let (Actor::Person(name), Some(id), Some(round)) = (actor, &task, round) {
        let is_open = matches!(Found::in_project(project, id, Time::now())?, Found::Received(task) if matches!(task.state, State::InReview | State::Paused(crate::fleet::lifecycle::Pause::Asked)));
        if !is_open && round.ruling.as_ref().is_none_or(|ruling| ruling.by != *name || ruling.approves != approves) {
            return refuse("awaits no verdict");
        }
        let ruling =
            ReviewRuling { by: name.clone(), approves, findings: findings.iter().map(ToString::to_string).collect() };
        let request = round.request.id.clone();
        WorkRecord::apply(project, id, WorkEvent::Reviewed { request, ruling, is_persons: true })?;
        cancel::withdraw_request(project, &round.request.id, "A person has given the verdict.", env, warnings);
        return Ok(Ruled { commit: round.commit.to_string(), task, approves, message_id: None });
    }
    let reviewer = project.agent(actor.name().parse()?);
    let is_asked = match &found {
        Found::Received(request) => {
            request.mail.owner == reviewer && request.mail.message.kind() == Some(Kind::ReviewRequest)
        }
        Found::Planned(request) => request.agents.contains(&reviewer.name) && request.kind == Kind::ReviewRequest,
        Found::Cancelled(_) => false,
    };
    if !is_asked || found.sender() == actor.name() {
        return refuse(&format!("is no review that {} was asked for, and nobody reviews their own work", actor.name()));
    } else if !matches!(&found, Found::Received(request) if request.state.status() != Status::Queued) {
        let choice = Choice { typed: Some(found.id()), filter: Default::default(), ttl: None, is_workers: false };
        take::take(&reviewer, &choice, &Board::read(project)?, env, warnings)?;
    }
    let request = Tasks::read(&reviewer, Time::now())?.find(found.id())?;
    if !matches!(request.state.status(), Status::Running | Status::Stalled | Status::Done) {
        return refuse(&format!("is {}, so it takes no verdict", request.state.status()));
    }
    let asked = |key| fields(&request.mail)?.get(key)?.text().map(String::from);
    let commit = round.map(|round| round.commit.to_string()).or_else(|| asked("declared_head")).ok_or_else(|| {
        fail!("the request names no declared_head").hint("answer it with `oacp reply --type review_lgtm`")
    })?;
    let number = round.map(|round| round.number).or_else(|| asked("round")?.parse().ok()).unwrap_or(1);
    let (opener, kind, fields) = match approves {
        true => (
            "LGTM",
            Kind::ReviewLgtm,
            json!({ "quality_gate_result": "pass", "merge_ready": true, "validated_head": commit, "round": number }),
        ),
        false => ("Changes", Kind::ReviewFeedback, feedback(&request, number, &commit, findings, Time::now())?),
    };
    let draft =
        crate::protocol::message::Draft { kind, ..request.mail.reply(opener, yaml::to_string(&fields), false)? };
    let options =
        Options { idempotency_key: Some(format!("verdict {}", request.id)), knows_thread: true, ..Options::default() };
    let sent = send::send(project, draft, &options, Time::now()).map_err(|error| match error.kind {
        ErrorKind::KeyReused => fail!("{} has had another verdict, which stands", request.id)
            .hint("the author can ask again with `oacp review request ID`")
            .refused(),
        _ => error,
    })?;
    done::done(
        &reviewer,
        &request.path(),
        Report { is_answered: true, ..Report::default() },
        Proof::default(),
        env,
        warnings,
    )?;
    Ok(Ruled { task, commit, approves, message_id: Some(sent.message_id) })
}
