//! What does an agent's work.

use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        word::Word,
    },
    protocol::{config::work::WorkSettings, workspace::Agent},
    runtime::{
        Runtime,
        acp::AcpAgent,
        driver::{Driver, UsersCommand},
    },
};

pub enum Runner {
    Command(UsersCommand),
    /// With the user's command that starts it.
    Acp(String, AcpAgent),
    Runtime(Runtime, &'static dyn Driver),
}

impl Runner {
    /// `exec` is a command that the worker was given for all of its agents.
    pub fn of(agent: &Agent, exec: Option<&str>, env: &Env) -> Result<Self> {
        agent.require_here()?;
        let runtime = Runtime::of_agent(agent).unwrap_or(Runtime::UNKNOWN);
        if runtime == Runtime::HUMAN {
            return Err(fail!("it is a person").hint("name an agent"));
        }
        let settings = WorkSettings::of(agent)?;
        if let Some(command) = exec.map(String::from).or(settings.command) {
            return Ok(Self::Command(UsersCommand(command)));
        }
        if let Some(command) = settings.acp {
            let driver = AcpAgent::of_command(&command);
            return Ok(Self::Acp(command, driver));
        }
        let Some(driver) = runtime.driver() else {
            return Err(fail!("its runtime is {runtime}, which cannot be run headless")
                .hint(format!("use `oacp config set work.command COMMAND {}`, or set work.acp", agent.flags())));
        };
        if env.which(runtime.as_str()).is_none() {
            return Err(fail!("{runtime} is not on PATH")
                .hint(format!("install it, or run `oacp config set work.command COMMAND {}`", agent.flags())));
        }
        Ok(Self::Runtime(runtime, driver))
    }

    pub fn driver(&self) -> &dyn Driver {
        match self {
            Self::Command(command) => command,
            Self::Acp(_, driver) => driver,
            Self::Runtime(_, driver) => *driver,
        }
    }

    /// As the owner's settings have it, or the name of a runtime's program.
    pub fn command(&self) -> &str {
        match self {
            Self::Command(UsersCommand(command)) | Self::Acp(command, _) => command,
            Self::Runtime(runtime, _) => runtime.as_str(),
        }
    }
}
