//! One run of an agent's runtime or command: what its driver is asked, and what is recorded while it goes on.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{meter::Meter, runner::Runner};
use crate::{
    base::{
        env::Env,
        error::Result,
        git::{self, RunTree},
        process::{
            ChildEnv,
            sandbox::{BROKER_VARIABLE, own_program},
        },
        secrets, store,
        text::shell_word,
    },
    fleet::{
        lifecycle::{AgentSession, WorkEvent, WorkRecord},
        plan::{run_log, work_record::process_tag},
        sandbox::{Broker, Caches, Confined, Occupant},
        task::Task,
    },
    guard::{envelope::state::EnvelopeFile, sandbox::Provisions},
    protocol::{
        config::project::ProjectSettings,
        settings::ModelChoice,
        workspace::{Agent, Project, actor::TASK_VARIABLE, scaffold::Manifest},
    },
    runtime::{
        self, Runtime,
        confined::LoginKeeper,
        driver::{Driver, Judge, ProviderFault, Resumable, RunEnd, RunEvent, RunOutcome, RunRequest},
        launch::{Launcher, TOOL_HOOK},
    },
};

/// How long a run may print nothing.
const SILENCE: Duration = Duration::from_secs(20 * 60);
const UNGUARDED: &str = "it made a call without our hook, which its settings must have turned off";

pub struct Run<'a> {
    pub task: &'a Task,
    pub tree: &'a RunTree,
    pub settings: &'a ProjectSettings,
    pub choice: &'a ModelChoice,
    pub most_subagents: u64,
    pub broker: Broker,
    pub judge: Judge,
    pub limit: Duration,
    pub env: &'a Env,
    pub may_continue: &'a dyn Fn() -> bool,
}

/// Those that say who runs a command. A run gets its own.
pub fn identity_variables() -> impl Iterator<Item = &'static str> {
    runtime::session_variables().chain(["OACP_AGENT", "AGENT_NAME", "OACP_ENVELOPE_RECEIVER"])
}

/// Has these variables say that a command is the agent's, in the run of this task.
pub fn act_as(agent: &Agent, task: &str, variables: &mut ChildEnv) {
    for name in identity_variables() {
        variables.remove(name);
    }
    variables.set("OACP_HOME", &agent.home().root);
    variables.set("OACP_PROJECT", &*agent.project.name);
    variables.set("OACP_AGENT", &*agent.name);
    variables.set(TASK_VARIABLE, task);
}

/// Those of a run, as assignments that can stand before a command.
fn identity_in_words(variables: &ChildEnv) -> String {
    let assignment = |name: &str| Some(format!("{name}={} ", shell_word(&variables.get(name)?.to_string_lossy())));
    ["OACP_HOME", "OACP_PROJECT", "OACP_AGENT", TASK_VARIABLE, BROKER_VARIABLE]
        .into_iter()
        .filter_map(assignment)
        .collect()
}

impl Run<'_> {
    fn agent(&self) -> &Agent {
        &self.task.mail.owner
    }

    fn project(&self) -> &Project {
        &self.agent().project
    }

    fn apply(&self, event: WorkEvent) -> Result<()> {
        WorkRecord::apply(self.project(), &self.task.id, event)?;
        Ok(())
    }

    /// Its `oacp` must be this program. A sandbox sees to that by itself.
    fn put_this_program_first(&self, variables: &mut ChildEnv) -> Result<()> {
        let program = self.env.program()?;
        if self.env.which("oacp").as_ref() != Some(&program) {
            let folder = self.tree.folder.join("bin");
            store::remove(&folder.join("oacp"))?;
            store::create_link(&program, &folder.join("oacp"))?;
            variables.set("PATH", format!("{}:{}", folder.display(), self.env.var("PATH").unwrap_or("/usr/bin:/bin")));
        }
        Ok(())
    }

    /// An `oacp` that knows whose run it is in, though the runtime gives its commands none of our variables.
    fn put_a_launcher_first(&self, variables: &mut ChildEnv) -> Result<()> {
        let folder = self.tree.folder.join("bin");
        let program = self.env.program()?;
        let script = format!(
            "#!/bin/sh\n{}exec {} \"$@\"\n",
            identity_in_words(variables),
            shell_word(&program.to_string_lossy())
        );
        store::Staged::new(&folder.join("oacp"), script.as_bytes(), store::Access::Executable)?.replace()?;
        variables.set("PATH", format!("{}:{}", folder.display(), self.env.var("PATH").unwrap_or("/usr/bin:/bin")));
        Ok(())
    }

    fn variables(&self, confined: &Confined, runner: &Runner, folder: &Path) -> Result<ChildEnv> {
        let mut variables = confined.variables.clone();
        git::make_durable(&mut variables);
        act_as(self.agent(), &self.task.id, &mut variables);
        variables.set("PWD", folder);
        match self.tree.mechanism() {
            None if runner.driver().may_strip_variables() => self.put_a_launcher_first(&mut variables)?,
            None => self.put_this_program_first(&mut variables)?,
            Some(_) => {}
        }
        Ok(variables)
    }

    /// A runtime need not pass its variables on to a hook, so the command names them.
    fn hook_command(&self, runtime: Runtime, variables: &ChildEnv) -> Result<String> {
        let program = if self.tree.mechanism().is_some() { own_program().into() } else { self.env.program()? };
        let command = Launcher::Path(program).command(&format!("{TOOL_HOOK} --runtime {runtime}"));
        Ok(identity_in_words(variables) + &command)
    }

    /// For a runtime's own sandbox, which serves where ours is off.
    fn writable_folders(&self) -> Vec<PathBuf> {
        if self.tree.mechanism().is_some() {
            return Vec::new();
        }
        let mut folders = vec![self.project().root.clone()];
        if self.task.is_work() {
            folders.extend([self.tree.root.clone(), self.tree.folder.clone(), self.tree.own_git_dir()]);
        }
        folders
    }

    fn readable_folders(&self) -> Vec<PathBuf> {
        let mut memory = vec![self.project().memory_dir()];
        // The organization's tells of other projects.
        if self.tree.mechanism().is_none() {
            memory.push(self.project().home.org_memory());
        }
        memory.into_iter().filter(|folder| folder.is_dir()).collect()
    }

    /// Whether a run that has acted did so past our hook. The hook marks the envelope as enforced at its first call.
    fn is_unguarded(&self) -> Result<bool> {
        let envelope = EnvelopeFile::of_task(self.agent(), &self.task.id).read()?;
        Ok(envelope.is_some_and(|envelope| !envelope.is_enforced()))
    }

    /// Watches a run to its end. If this fails, the run is ended.
    fn watch(
        &self,
        driver: &dyn Driver,
        request: RunRequest,
        confined: &Confined,
        mut login: Option<&mut LoginKeeper>,
    ) -> Result<RunEnd> {
        let used_before = request.resumes.as_ref().map(|session| session.used).unwrap_or_default();
        let mut session = driver.start(request)?;
        let leader = session.leader().clone();
        let started = |session| WorkEvent::RunStarted {
            leader: leader.clone(),
            sandbox: self.tree.mechanism().cloned(),
            session,
            model: self.choice.model.clone(),
        };
        self.apply(started(None))?;
        let mut is_unguarded = false;
        let mut meter = Meter::new(self.task, self.choice.price);
        let mut subagents = 0;
        loop {
            match session.next_event()? {
                RunEvent::Tick if !(self.may_continue)() => session.stop()?,
                RunEvent::Tick => {
                    if let Some(login) = &mut login {
                        login.keep_fresh();
                    }
                }
                RunEvent::Printed(lines) => {
                    // A full disk does not end the run.
                    let _ = run_log::append(self.project(), &self.task.id, &lines);
                    confined.hear(&lines);
                }
                RunEvent::InSession(id) => {
                    let known = AgentSession::of(&self.agent().name, Resumable { id, used: used_before });
                    self.apply(started(Some(known)))?;
                }
                RunEvent::Acted => {
                    is_unguarded = self.is_unguarded()?;
                    if is_unguarded {
                        session.stop()?;
                    }
                }
                RunEvent::Used(so_far) => meter.count(so_far)?,
                RunEvent::SubagentStarted => {
                    subagents += 1;
                    if subagents > self.most_subagents {
                        self.apply(WorkEvent::SubagentPastCap)?;
                    }
                }
                RunEvent::Ended(mut end) => {
                    meter.count(end.used)?;
                    if is_unguarded {
                        end.outcome = RunOutcome::CannotWork(UNGUARDED.into());
                    }
                    return Ok(end);
                }
            }
        }
    }

    fn confine(&self, runner: &Runner) -> Result<Confined<'_>> {
        let client = match runner.driver().client() {
            Some(client) if self.tree.mechanism().is_some() => client.provisions(self.env)?,
            _ => Provisions::default(),
        };
        let occupant = Occupant {
            project: self.project(),
            settings: self.settings,
            task: Some(&self.task.id),
            caches: Caches::OfAgent(&self.agent().name),
            command: runner.command(),
            client,
            readable: self.readable_folders(),
            broker: Some(self.broker.clone()),
            git_dir: self.tree.own_git_dir(),
        };
        Confined::open(self.tree, occupant)
    }

    fn keep_login<'b>(&'b self, runner: &Runner, confined: &'b Confined) -> Result<Option<LoginKeeper<'b>>> {
        let (Some(client), Some(home)) = (runner.driver().client(), confined.home()) else { return Ok(None) };
        let mut owners_variables = git::env_outside_hooks();
        for name in identity_variables() {
            owners_variables.remove(name);
        }
        LoginKeeper::start(client, self.env, owners_variables, home).map(Some)
    }

    fn run_in(&self, confined: &Confined, runner: &Runner, prompt: String) -> Result<RunEnd> {
        let folder = Manifest::folder_in(self.project(), &self.tree.root)?;
        let variables = self.variables(confined, runner, &folder)?;
        let mut readable = self.readable_folders();
        if folder != self.tree.root {
            readable.push(self.tree.root.clone());
        }
        let hook = match runner {
            Runner::Command(_) | Runner::Acp(..) => String::new(),
            Runner::Runtime(runtime, _) => self.hook_command(*runtime, &variables)?,
        };
        let scratch = self.tree.folder.join("scratch").join(&*self.agent().name);
        let request = RunRequest {
            prompt,
            choice: self.choice,
            judge: self.judge.clone(),
            kept_home: confined.kept_home(),
            folder: &folder,
            variables,
            confinement: confined.confinement.clone(),
            process_tag: process_tag(self.project(), &self.task.id),
            limit: self.limit,
            silence: SILENCE,
            hook,
            resumes: WorkRecord::read(self.project(), &self.task.id)?.session_of(&self.agent().name),
            writable: self.writable_folders(),
            readable,
            scratch: confined.home().unwrap_or(&scratch),
            env: self.env,
        };
        let mut login = self.keep_login(runner, confined)?;
        let mut end = self.watch(runner.driver(), request, confined, login.as_mut())?;
        // With a new token, it can go on in the same session.
        if let (RunOutcome::Refused(ProviderFault::LoggedOut, _), Some(login)) = (&end.outcome, &mut login)
            && login.recover()?
        {
            end.outcome = RunOutcome::Crashed;
        }
        Ok(end)
    }

    fn record(&self, end: RunEnd) -> Result<RunOutcome> {
        let session = end.session.map(|session| AgentSession::of(&self.agent().name, session));
        self.apply(WorkEvent::RunEnded { session, model: end.model, guard: end.guard })?;
        Ok(end.outcome.with_text(|text| secrets::mask(text).into()))
    }

    pub fn run(&self, runner: &Runner, prompt: String) -> Result<RunOutcome> {
        let confined = self.confine(runner)?;
        let end = self.run_in(&confined, runner, prompt);
        if self.task.is_work() {
            self.tree.start_sandboxes_ahead();
        }
        let outcome = end.and_then(|end| self.record(end));
        let has_started = confined.close()?;
        Ok(match outcome? {
            RunOutcome::Failed(why) if !has_started => {
                RunOutcome::CannotWork(format!("its sandbox could not be started. {why}"))
            }
            outcome => outcome,
        })
    }
}
