use super::{Context, Outcome, ui::say};
use crate::{
    autonomy::explain::scope_in_words,
    error::Result,
    task::ruling::{Case, Ruled},
};

#[derive(clap::Args)]
struct Common {
    /// The paused task: its id, a part of that, or its path
    id: String,
    /// Who decides [default: the login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Look only in this project [default: all]
    #[arg(long)]
    project: Option<String>,
    /// Look only at this receiver; needed if several have paused the message
    #[arg(long)]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp approve 3f9a --set destructive_ops=true,files=8")]
pub struct Approve {
    #[command(flatten)]
    common: Common,
    /// Change the task's profile, with settings as `send --profile` takes them
    #[arg(long, value_name = "SETTINGS")]
    set: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp decline 3f9a --reason 'Too broad'")]
pub struct Decline {
    #[command(flatten)]
    common: Common,
    /// What the sender is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

impl Common {
    fn rule(&self, cx: &mut Context, rule: impl FnOnce(Case, String, &Context) -> Result<Ruled>) -> Result<Ruled> {
        cx.ui.fail_as_json(self.json);
        let (actor, mut agents) = (cx.env.actor(self.actor.as_deref())?, Vec::new());
        for project in cx.env.named_or_all(self.project.as_deref())? {
            agents.extend(project.agents()?);
        }
        agents.retain(|agent| self.agent.as_ref().is_none_or(|name| **name == *agent.name));
        let ruled = rule(Case::find(&agents, &self.id, &cx.env, cx.now)?, actor, cx)?;
        ruled.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        if self.json {
            cx.ui.json(&ruled);
        }
        Ok(ruled)
    }
}

impl Approve {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let ruled = self.common.rule(cx, |case, actor, cx| case.approve(actor, self.set.as_deref(), cx.now))?;
        if !self.common.json {
            let bound = ruled.scope.as_ref().map(|scope| format!("its scope is {}", scope_in_words(scope)));
            let bound = bound.unwrap_or("it has no profile, so no envelope will bound it".into());
            let bound = if ruled.at_checkpoint { "`oacp done` can now close it".into() } else { bound };
            say!(cx, "OK: approved {} for {}; {bound}", ruled.id, ruled.agent);
        }
        Ok(0)
    }
}

impl Decline {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let ruled = self.common.rule(cx, |case, actor, cx| case.decline(actor, self.reason, &cx.env, cx.now))?;
        if !self.common.json {
            say!(cx, "OK: declined {} for {}, and archived it", ruled.id, ruled.agent);
        }
        Ok(0)
    }
}
