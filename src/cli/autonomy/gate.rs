use std::path::PathBuf;

use crate::{
    autonomy::{
        admit::{self, Admission, Request},
        checkpoint::Actuals,
        explain,
    },
    claim::chief,
    cli::{Context, Outcome, ui::say},
    error::{Error, ErrorKind, Result, fail},
    signing::jws::PolicyKind,
    store,
    trust::policy::PolicyFile,
    workspace::Agent,
};

#[derive(clap::Args)]
#[command(
    after_help = "The decision is recorded, with --explain too, and an accepted message is not accepted twice. To try a message without a record, pass --config and no --audit-dir.\n\nExits 0 with a decision, paused or not; 2 if it cannot decide; 3 if the signature is refused.\n\nExample:\n  oacp autonomy gate --message ~/oacp/projects/billing/agents/codex/inbox/task.yaml --explain"
)]
pub struct Args {
    /// The message file
    #[arg(long, value_name = "FILE", required_unless_present = "file")]
    message: Option<PathBuf>,
    /// The message file, in place of --message
    #[arg(conflicts_with = "message")]
    file: Option<PathBuf>,
    /// The receiver's config [default: that of the agent whose folder holds the message]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where records are kept [default: none with --config, else the receiver's own folder]
    #[arg(long, value_name = "DIR")]
    audit_dir: Option<PathBuf>,
    /// The receiver [default: whose config or message it is, else codex]
    #[arg(long, value_name = "AGENT")]
    receiver: Option<String>,
    /// Also hold these measurements against the scope
    #[arg(long, value_name = "FILE")]
    actuals: Option<PathBuf>,
    /// Tell the decision in words
    #[arg(long)]
    explain: bool,
    /// Print JSON, as is done without --explain
    #[arg(long, conflicts_with = "explain")]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let actuals = self.actuals.as_deref().map(Actuals::read).transpose().map_err(Error::usage)?.flatten();
        // Where the record will go, if there is one.
        let place =
            self.audit_dir.as_ref().or(self.message.as_ref().or(self.file.as_ref()).filter(|_| self.config.is_none()));
        let governed = place.filter(|_| actuals.as_ref().is_some_and(Actuals::relays_a_person));
        let _fence = governed.map(|place| chief::fence_around(place, &cx.env)).transpose()?;
        let admission = self.admit(cx, actuals).map_err(Error::usage)?;
        match &admission {
            _ if !self.explain => cx.ui.json(&admission),
            Admission::Judged(judged) => explain::lines(judged).iter().for_each(|line| cx.ui.line(line)),
            Admission::Rejected(rejected) => {
                say!(cx, "Rejected before any gate, because {}; {}", rejected.reason, rejected.remedy)
            }
        }
        Ok(if matches!(admission, Admission::Rejected(_)) { ErrorKind::Refused as u8 } else { 0 })
    }

    fn admit(&self, cx: &Context, actuals: Option<Actuals>) -> Result<Admission> {
        let path = self.message.as_ref().or(self.file.as_ref()).ok_or_else(|| fail!("no message was named"))?;
        let file = store::require(path)?;
        let named = self.receiver.as_deref().map(str::parse).transpose()?;
        let owner = self.config.as_deref().and_then(Agent::owning).or_else(|| Agent::owning(path));
        let receiver = named.or_else(|| Some(owner.as_ref()?.name.clone())).map_or_else(|| "codex".parse(), Ok)?;
        let agent = owner.map(|owner| owner.project.agent(receiver.clone()));
        let (config, audit_dir) = match (&self.config, &agent) {
            (Some(path), _) if store::require(path)?.bytes.trim_ascii().is_empty() => {
                return Err(fail!("the config is empty").in_file(path));
            }
            (Some(path), _) => (PolicyFile::at(path, PolicyKind::Config), None),
            (None, Some(agent)) => {
                (PolicyFile::of(&agent.clone().existing()?, PolicyKind::Config), Some(agent.audit_dir()))
            }
            (None, None) => {
                return Err(
                    fail!("the message is not in an agent's folder, so its receiver is unknown").hint("pass --config")
                );
            }
        };
        let audit_dir = self.audit_dir.as_deref().or(audit_dir.as_deref());
        let request = Request {
            path,
            file: &file,
            config: &config.load(),
            receiver: &receiver,
            agent: agent.as_ref(),
            audit_dir,
            actuals: actuals.as_ref(),
            checks_address: false,
        };
        admit::admit(&request, &cx.env, cx.now)
    }
}
