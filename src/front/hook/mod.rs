//! The hook that a runtime calls before each tool. One that crashes or hangs lets the call through, so under an
//! envelope or another agent's claim every failure becomes `ask`.

mod mcp;
pub mod records;
mod run;
#[cfg(test)]
mod tests;
mod tool;
mod verdict;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use log::debug;
use serde_json::Value;

use self::{
    envelope::{
        session::DOCTORS_SESSION,
        state::{Envelope, EnvelopeFile},
    },
    records::{Query, Records, Standing},
    verdict::{Call, may_decide},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        git::Worktree,
        store, text,
        time::Time,
    },
    front::broker::Broker,
    guard::{access::Grammar, claim::claims::OtherClaims, envelope, shell::script::UNKNOWN, verdict::Verdict},
    protocol::workspace::{Agent, Project, actor::TASK_VARIABLE},
    runtime::{self, Moment, Runtime, SessionEvent, ToolCall, ToolHook, launch::Registered},
};

/// Well inside the 15 seconds that set-up registers.
pub const DEADLINE: Duration = Duration::from_secs(3);
/// The shell parser recurses. This is reserved, not used.
const STACK_BYTES: usize = 256 << 20;

/// The hook's answer to a payload. No answer means no objection. `named` is the runtime that it was registered for.
pub fn answer(
    named: Option<Runtime>,
    payload: Result<Vec<u8>>,
    grammar: Grammar,
    env: &Env,
    now: Time,
) -> Option<Value> {
    let payload = payload.and_then(|bytes| {
        serde_json::from_slice(&bytes)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| fail!("the payload is not a JSON object"))
    });
    let runtime = payload.as_ref().ok().and_then(Runtime::of_payload).or(named);
    let (hook, env) =
        (runtime.unwrap_or(Runtime::DEFAULT).tool_hook()?, runtime.map_or(env.clone(), |it| it.registered(env)));
    if runtime.is_none() && is_doubled(hook, &env) {
        debug!("the hook that set-up registered judges this call");
        return None;
    }
    if let Ok(payload) = &payload
        && env.var(TASK_VARIABLE).is_some()
        && let Ok(SessionEvent { moment: Moment::Context(event), is_subagent, .. }) = runtime::session_event(payload)
    {
        return if is_subagent { None } else { run::pass_on_what_was_told(&event, &env) };
    }
    let verdict = judge(payload.and_then(|payload| hook.decode(payload, &env)), grammar, env, now);
    debug!("the hook's verdict is {verdict:?}");
    hook.encode(&verdict)
}

/// A real session runs the hook of a team's shared settings beside this machine's own.
fn is_doubled(hook: &dyn ToolHook, env: &Env) -> bool {
    let own = || {
        let folder = env.session.folder.clone()?;
        Registered::parse(&hook.registration(Worktree::root_around(&folder)?, env).ok()??.command)
    };
    env.session.is_real && own().is_some_and(|registered| registered.has("--runtime"))
}

/// What a call is held against.
struct Bounds {
    agent: Option<Agent>,
    envelope: Option<Result<Envelope>>,
    others: Result<OtherClaims>,
    runs_tree: Option<PathBuf>,
}

impl Bounds {
    /// `place` is where the session began.
    fn of_session(place: &Env, env: &Env, now: Time) -> Result<Self> {
        let Some(agent) = guarded(place)? else {
            return Ok(Self { agent: None, envelope: None, others: Ok(OtherClaims(Vec::new())), runs_tree: None });
        };
        let envelope = EnvelopeFile::binding(&agent, env).and_then(|file| file.read()).transpose();
        Ok(Self { others: claims_against(&agent, env, now), agent: Some(agent), envelope, runs_tree: None })
    }

    fn of_confined_run(broker: &Broker, env: &Env) -> Result<Self> {
        let agent = env.named_project(None)?.agent(env.agent_name(None, None)?);
        let records = Records { agent, task: String::new(), broker: Some(broker.clone()) };
        let Standing { envelope, claims, tree } = records.ask(Query::Standing)?;
        let others = claims.map(OtherClaims).map_err(Error::new);
        Ok(Self { agent: Some(records.agent), envelope: envelope.map(Ok), others, runs_tree: Some(tree) })
    }
}

fn judge(call: Result<ToolCall>, grammar: Grammar, mut env: Env, now: Time) -> Verdict {
    // A session stays one agent, wherever its calls run.
    let start = env.session.folder.clone().filter(|_| env.is_registered).map(|folder| env.in_folder(Some(&folder)));
    if let Some(cwd) = call.as_ref().ok().and_then(|call| call.cwd.as_ref()) {
        env.cwd = env.path(cwd);
    }
    let place = start.filter(|start| start.marker_folder().is_some());
    let broker = Broker::of(&env);
    let bounds = match &broker {
        Some(broker) => Bounds::of_confined_run(broker, &env),
        None => Bounds::of_session(place.as_ref().unwrap_or(&env), &env, now),
    };
    judge_within(bounds, call, broker, grammar, env, now)
}

/// The verdict on a call that a run asks the worker about, as its hook would have given it. `env` names the run.
pub fn judge_for_run(
    agent: &Agent,
    task: &str,
    tree: &Path,
    call: ToolCall,
    grammar: Grammar,
    mut env: Env,
) -> Verdict {
    let now = Time::now();
    if let Some(cwd) = &call.cwd {
        env.cwd = env.path(cwd);
    }
    env.session.is_real = true;
    let others = OtherClaims::of(&agent.project, Some(&agent.name), Some(task), now);
    let bounds = Bounds {
        agent: Some(agent.clone()),
        envelope: EnvelopeFile::of_task(agent, task).read().transpose(),
        others: others.map(|others| OtherClaims(others.0.into_iter().map(|claim| claim.in_tree(tree)).collect())),
        runs_tree: Some(tree.into()),
    };
    judge_within(Ok(bounds), Ok(call), None, grammar, env, now)
}

fn judge_within(
    bounds: Result<Bounds>,
    call: Result<ToolCall>,
    broker: Option<Broker>,
    grammar: Grammar,
    env: Env,
    now: Time,
) -> Verdict {
    let Bounds { agent, envelope, others, runs_tree } = match bounds {
        Ok(bounds) => bounds,
        Err(error) => {
            let why = format!("whose envelope applies cannot be told: {error}");
            // Nobody can be asked in a run.
            return worded(if broker.is_some() { Verdict::Deny(why) } else { Verdict::Ask(why) }, None);
        }
    };
    let has_claims = others.as_ref().map_or(true, |others| !others.0.is_empty());
    debug!(
        "the hook guards {:?}; envelope: {}; others' claims: {has_claims}",
        agent.as_ref().map(|agent| &*agent.name),
        envelope.is_some()
    );
    let (name, session_id) = call.as_ref().map(|call| (call.name.clone(), call.session_id.clone())).unwrap_or_default();
    let tool = call.and_then(|call| call.tool);
    let in_doubt = tool.as_ref().ok().filter(|tool| tool.may_be_ours()).map(|tool| may_decide(tool.command()));
    let session = session_id.clone();
    let run = agent.clone().and_then(|agent| run::Unwatched::of(agent, tool.as_ref().ok(), &env));
    if let Some(refusal) = run.as_ref().filter(|_| envelope.is_none()).and_then(|run| run.after_its_task()) {
        return worded(refusal, None);
    }
    let call = move || Result::<_>::Ok(Call { tool: tool?, session, others, runs_tree, grammar, env, now });
    let (Some(envelope), Some(agent)) = (envelope, agent.clone()) else {
        if !has_claims && in_doubt.is_none() {
            return Verdict::Silent;
        }
        let verdict = within_deadline(move || call()?.without_envelope(agent.as_ref()));
        return worded(
            verdict.unwrap_or_else(|error| in_doubt.filter(|_| !has_claims).unwrap_or(Verdict::Ask(error.message))),
            None,
        );
    };
    let task = envelope.as_ref().ok().map(|envelope| envelope.message_id.clone());
    let records = Records { agent, task: task.clone().unwrap_or_default(), broker };
    let for_the_judge = records.clone();
    let verdict = within_deadline(move || call()?.under(envelope, &for_the_judge));
    let verdict = verdict.unwrap_or_else(|error| Verdict::Ask(error.message));
    let verdict = worded(run.map_or(verdict.clone(), |run| run.deny_unless_approved(verdict)), task.as_deref());
    if let Some((decision, reason)) = verdict.objection().filter(|_| session_id.as_deref() != Some(DOCTORS_SESSION)) {
        records.note(Query::Log { session_id, tool: name, decision: decision.into(), reason: reason.into() });
    }
    verdict
}

/// A verdict with its reason as the model is shown it.
fn worded(verdict: Verdict, task: Option<&str>) -> Verdict {
    let word = |why: String| {
        let why: String = text::one_line(&why).replace(UNKNOWN, "…").chars().take(800).collect();
        format!("[oacp-envelope] {why}{}", task.map(|id| format!(" [task {}]", text::one_line(id))).unwrap_or_default())
    };
    match verdict {
        Verdict::Silent => Verdict::Silent,
        Verdict::Ask(why) => Verdict::Ask(word(why)),
        Verdict::Deny(why) => Verdict::Deny(word(why)),
    }
}

/// Where `OACP_HOME` and the marker disagree, an envelope under either one applies.
fn guarded(env: &Env) -> Result<Option<Agent>> {
    let Some(project) = env.find_project(None)? else { return Ok(None) };
    let usual = envelope::receiver(env, &project, None)?;
    let marked = env.marked_project().filter(|marked| *marked != project && !EnvelopeFile::may_exist(&usual));
    let marked = marked.map(|project| envelope::receiver(env, &project, None)).transpose()?;
    Ok(Some(marked.filter(EnvelopeFile::may_exist).unwrap_or(usual)))
}

/// Likewise, claims under either one apply.
fn claims_against(agent: &Agent, env: &Env, now: Time) -> Result<OtherClaims> {
    let mut others = OtherClaims::of(&agent.project, Some(&agent.name), env.var(TASK_VARIABLE), now)?;
    let is_other = |project: &Project| {
        project.claims_file().exists() && store::resolve(&project.root) != store::resolve(&agent.project.root)
    };
    for project in [env.find_project(None)?, env.marked_project()].into_iter().flatten().filter(is_other) {
        others.0.extend(OtherClaims::of(&project, Some(&envelope::receiver(env, &project, None)?.name), None, now)?.0);
    }
    Ok(others)
}

fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (done, result) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || done.send(work()).is_ok())
        .map_err(|error| fail!("the hook could not start: {error}"))?;
    result.recv_timeout(DEADLINE).unwrap_or_else(|_| Err(fail!("the hook failed, or ran out of time, on this call")))
}
