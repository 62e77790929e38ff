//! The PreToolUse hook. A hook that crashes or hangs lets the call through, so under an
//! envelope or another agent's claim every failure becomes `ask`.

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    adapter::HOOK_EVENT,
    claims,
    effects::{self, Act, Effect, Oacp, Target},
    judge::{Judge, OUTCOME, Verdict},
    paths::{self, Paths},
    session,
    state::{self, Envelope},
};
use crate::{
    claim::claims::OtherClaims,
    error::{Result, fail},
    shell::script::{Known, Script, Shape, UNKNOWN},
    store, text,
    time::Time,
    workspace::{Agent, Env, Project},
};

/// Well inside the 15 seconds that set-up registers.
pub const DEADLINE: Duration = Duration::from_secs(3);
/// The shell parser recurses. This is reserved, not used.
const STACK_BYTES: usize = 256 << 20;

#[derive(Debug, Default, Deserialize)]
struct Payload {
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

#[derive(Deserialize)]
struct Shell {
    command: String,
    #[serde(default, rename = "dangerouslyDisableSandbox")]
    unsandboxed: bool,
}

#[derive(Deserialize)]
struct FileEdit {
    #[serde(alias = "notebook_path")]
    file_path: PathBuf,
    content: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
}

/// The hook's answer to a payload. No answer means no objection.
pub fn answer(input: Result<Vec<u8>>, mut env: Env, now: Time) -> Option<Value> {
    let payload = input.and_then(|bytes| match serde_json::from_slice(&bytes) {
        Ok(object @ Value::Object(_)) => {
            Payload::deserialize(object).map_err(|error| fail!("the payload is not understood: {error}"))
        }
        _ => Err(fail!("the payload is not a JSON object")),
    });
    if let Some(cwd) = payload.as_ref().ok().and_then(|payload| payload.cwd.as_ref()) {
        env.cwd = env.path(cwd);
    }
    let agent = match guarded(&env) {
        Ok(agent) => agent,
        Err(error) => return reply(Verdict::Ask(format!("whose envelope applies cannot be told: {error}")), None),
    };
    let envelope = agent.as_ref().and_then(|agent| Envelope::read(agent).transpose());
    let (tool, session_id) =
        payload.as_ref().map(|payload| (payload.tool_name.clone(), payload.session_id.clone())).unwrap_or_default();
    let others = agent.as_ref().map_or(Ok(OtherClaims(Vec::new())), |agent| claims_against(agent, &env, now));
    let (Some(envelope), Some(agent)) = (envelope, agent.clone()) else {
        let has_claims = others.as_ref().map_or(true, |others| !others.0.is_empty());
        let in_doubt = match &payload {
            _ if has_claims => None,
            Ok(payload) if payload.command().contains("oacp") => Some(payload.may_decide()),
            _ => return None,
        };
        let verdict = within_deadline(move || unbounded(&payload?, agent.as_ref(), &others, &env, now));
        return reply(verdict.unwrap_or_else(|error| in_doubt.unwrap_or(Verdict::Ask(error.message))), None);
    };
    let (task, ledger) = (envelope.as_ref().ok().map(|envelope| envelope.message_id.clone()), agent.hook_ledger());
    let verdict = within_deadline(move || bounded(&payload?, envelope, &agent, &others, &env))
        .unwrap_or_else(|error| Verdict::Ask(error.message));
    let answer = reply(verdict, task.as_deref())?;
    let [decision, reason] =
        ["permissionDecision", "permissionDecisionReason"].map(|key| &answer["hookSpecificOutput"][key]);
    // Only instrumentation, so a failure to write it changes nothing.
    let _ = store::append_line(&ledger, &json!({ "ts": now, "message_id": task, "session_id": session_id, "tool": tool, "decision": decision, "reason": reason }).to_string());
    Some(answer)
}

/// Where `OACP_HOME` and the marker disagree, an envelope under either one applies.
fn guarded(env: &Env) -> Result<Option<Agent>> {
    let Some(project) = env.find_project(None)? else { return Ok(None) };
    let usual = super::receiver(env, &project, None)?;
    let marked = env.marked_project().filter(|marked| *marked != project && !usual.envelope_file().exists());
    let marked = marked.map(|project| super::receiver(env, &project, None)).transpose()?;
    Ok(Some(marked.filter(|agent| agent.envelope_file().exists()).unwrap_or(usual)))
}

/// Likewise, claims under either one apply.
fn claims_against(agent: &Agent, env: &Env, now: Time) -> Result<OtherClaims> {
    let mut others = OtherClaims::of(&agent.project, Some(&agent.name), now)?;
    let is_other = |project: &Project| {
        project.claims_file().exists() && store::resolve(&project.root) != store::resolve(&agent.project.root)
    };
    for project in [env.find_project(None)?, env.marked_project()].into_iter().flatten().filter(is_other) {
        others.0.extend(OtherClaims::of(&project, Some(&super::receiver(env, &project, None)?.name), now)?.0);
    }
    Ok(others)
}

pub(super) fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (done, result) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || done.send(work()).is_ok())
        .map_err(|error| fail!("the hook could not start: {error}"))?;
    result.recv_timeout(DEADLINE).unwrap_or_else(|_| Err(fail!("the hook failed, or ran out of time, on this call")))
}

fn reply(verdict: Verdict, task: Option<&str>) -> Option<Value> {
    let (decision, why) = match verdict {
        Verdict::Silent => return None,
        Verdict::Ask(why) => ("ask", why),
        Verdict::Deny(why) => ("deny", why),
    };
    let why: String = text::one_line(&why).replace(UNKNOWN, "…").chars().take(600).collect();
    let reason = format!("[oacp-envelope] {why}{}", task.map(|id| format!(" [task {id}]")).unwrap_or_default());
    Some(
        json!({ "hookSpecificOutput": { "hookEventName": HOOK_EVENT, "permissionDecision": decision, "permissionDecisionReason": reason } }),
    )
}

impl Payload {
    fn input<T: for<'de> Deserialize<'de>>(&self) -> Result<T> {
        T::deserialize(&self.tool_input)
            .map_err(|error| fail!("the input of {} is not understood: {error}", self.tool_name))
    }

    /// The call's effects, and whether it is an edit that only bumps a project's version.
    fn effects(&self, env: &Env) -> Result<(Vec<Effect>, bool)> {
        match &*self.tool_name {
            "Bash" => Ok((shell_effects(&self.input()?, env), false)),
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
                let edit: FileEdit = self.input()?;
                let path = env.path(&edit.file_path);
                let bumps = path.ends_with("pyproject.toml") && edit.only_bumps_version(&path);
                Ok((vec![Effect::Write(Target { path, or_else: Vec::new() })], bumps))
            }
            _ => Ok((Vec::new(), false)),
        }
    }
}

impl FileEdit {
    fn only_bumps_version(&self, path: &Path) -> bool {
        let Some(before) = store::require(path).ok().and_then(|file| String::from_utf8(file.bytes).ok()) else {
            return false;
        };
        let edited =
            self.old_string.as_ref().zip(self.new_string.as_ref()).filter(|(old, _)| before.matches(*old).count() == 1);
        edited
            .map(|(old, new)| before.replace(old, new))
            .or(self.content.clone())
            .is_some_and(|after| paths::only_bumps_version(&before, &after))
    }
}

fn shell_effects(Shell { command, unsandboxed }: &Shell, env: &Env) -> Vec<Effect> {
    let home = env.var("HOME");
    // `$TMPDIR` is known only in the sandbox, and where nothing in the command can have changed it.
    let rest = command.replace("$TMPDIR", "").replace("${TMPDIR}", "");
    let tmpdir = env.var("CLAUDE_TMPDIR").filter(|_| {
        !unsandboxed && rest != *command && !["TMPDIR", "$", "`", "..", "{"].iter().any(|mark| rest.contains(mark))
    });
    let in_scratch = tmpdir
        .and_then(|_| Script::parse(command, Known { home, tmpdir }).ok())
        .filter(|script| matches!(script.shape, Shape::Single | Shape::Pipeline));
    match in_scratch.map_or_else(|| Script::parse(command, Known { home, tmpdir: None }), Ok) {
        Ok(script) => effects::of(&script, &env.cwd, home),
        Err(why) => {
            let token = crate::shell::hazard::token_in(command).map(Effect::Destructive);
            token
                .into_iter()
                .chain([
                    Effect::Opaque(format!("the command is not understood: {why}")),
                    Effect::Sweep(env.cwd.clone(), None),
                ])
                .collect()
        }
    }
}

/// With no envelope, claims still hold and an agent still does not approve itself. An envelope
/// may also be about to be compiled.
fn unbounded(
    payload: &Payload,
    agent: Option<&Agent>,
    others: &Result<OtherClaims>,
    env: &Env,
    now: Time,
) -> Result<Verdict> {
    let effects = payload.effects(env)?.0;
    for effect in &effects {
        let (Effect::Oacp(Oacp { act, receiver, project, .. }), Some(agent), Some(session_id)) =
            (effect, agent, payload.session())
        else {
            continue;
        };
        let (message, project) = match act {
            Act::Compile(message) => (&**message, agent.project.clone()),
            Act::Take => (Path::new(session::ANY_MESSAGE), env.project(project.as_deref())?),
            _ => continue,
        };
        let receiver =
            project.agent(receiver.as_ref().map_or(Ok(agent.name.clone()), |name| name.parse())?).existing()?;
        session::announce(&receiver, session_id, message, now)?;
    }
    let claimed = claims::verdict(others, &effects, payload.command());
    Ok(effects.iter().map(|effect| payload.self_approval(effect)).fold(claimed, Ord::max))
}

impl Payload {
    fn command(&self) -> &str {
        self.tool_input["command"].as_str().unwrap_or_default()
    }

    /// For a call that is not understood.
    fn may_decide(&self) -> Verdict {
        let says = |word| self.command().contains(word);
        if says("oacp") && (says("approve") || says("decline")) {
            Verdict::Ask("it may approve or decline, which is for a person to do".into())
        } else {
            Verdict::Silent
        }
    }

    fn self_approval(&self, effect: &Effect) -> Verdict {
        match effect {
            Effect::Oacp(Oacp { act: Act::Decide(name), .. }) => Verdict::Ask(format!("{name} is for a person to run")),
            Effect::Oacp(Oacp { act: Act::Outcome, .. }) => Verdict::Ask(OUTCOME.into()),
            Effect::Perhaps(effect) => self.self_approval(effect),
            _ if effect.is_unclear() => self.may_decide(),
            _ => Verdict::Silent,
        }
    }

    fn session(&self) -> Option<&str> {
        self.session_id.as_deref().filter(|id| !id.is_empty())
    }
}

fn bounded(
    payload: &Payload,
    envelope: Result<Envelope>,
    agent: &Agent,
    others: &Result<OtherClaims>,
    env: &Env,
) -> Result<Verdict> {
    let (effects, spares_dependencies) = payload.effects(env)?;
    let claimed = claims::verdict(others, &effects, payload.command());
    if matches!(claimed, Verdict::Deny(_)) {
        return Ok(claimed);
    }
    let mut envelope = envelope?;
    if effects.is_empty() {
        return Ok(Verdict::Silent);
    }
    let paths = &Paths::of(agent);
    let worst = |verdicts: &mut dyn Iterator<Item = Verdict>| verdicts.fold(claimed.clone(), Ord::max);
    // A caller with no session id cannot be shown to be another session, so it is bound.
    if envelope.session_id.as_deref().zip(payload.session()).is_some_and(|(bound, caller)| bound != caller) {
        let judge = Judge { agent, envelope: &envelope, paths, env, spares_dependencies };
        let command = payload.command();
        let names_it = ["active_envelope", &paths.state.to_string_lossy(), "envelope clear", "envelope compile"]
            .iter()
            .any(|name| command.contains(name));
        let doubt = (names_it && effects.iter().any(Effect::is_unclear))
            .then(|| Verdict::Ask("it may change another session's envelope".into()));
        return Ok(worst(
            &mut effects
                .iter()
                .map(|effect| judge.foreign_effect(effect).max(payload.self_approval(effect)))
                .chain(doubt),
        ));
    }
    let written = effects
        .iter()
        .filter_map(|effect| if let Effect::Write(target) = effect { target.real_paths().next() } else { None });
    let new_files: Vec<_> =
        written.filter(|real| !paths.is_free(real) && !envelope.counters.files_touched.contains(real)).collect();
    let decide = |envelope: &Envelope| -> Result<Verdict> {
        let judge = Judge { agent, envelope, paths, env, spares_dependencies };
        let verdict = worst(&mut effects.iter().map(|effect| judge.effect(effect)));
        if new_files.is_empty() || matches!(verdict, Verdict::Deny(_)) {
            return Ok(verdict);
        }
        let budget = envelope.constraints.expected_files_touched;
        let count = state::count_files(agent, &new_files, budget, verdict == Verdict::Silent)?;
        Ok(if count > budget {
            Verdict::Deny(format!(
                "Blocked: autonomy threshold exceeded — files_touched expected {budget}, now {count}"
            ))
        } else {
            verdict
        })
    };
    // The audit folder is read only when its answer could turn a denial.
    let verdict = decide(&envelope)?;
    match matches!(verdict, Verdict::Deny(_)).then(|| envelope.granted(agent)).flatten() {
        Some(budget) => {
            envelope.constraints.widen(&budget);
            decide(&envelope)
        }
        None => Ok(verdict),
    }
}
