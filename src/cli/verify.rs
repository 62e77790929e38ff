use std::{
    io::BufRead,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use serde::Serialize;

use super::{Context, Outcome};
use crate::{
    autonomy::audit::file::Locked,
    error::{Error, ErrorKind, Result},
    mailbox::intake::quarantine,
    signing::jws::PolicyKind,
    store,
    trust::{
        policy::PolicyFile,
        verify::{AuthStatus, MessageAuth, Verifier},
    },
    workspace::Agent,
    yaml,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 for a verified or unsigned message, and 3 for any other.\n\nExample:\n  oacp verify message.yaml --project billing --receiver codex"
)]
pub struct Args {
    /// The message file
    #[arg(required_unless_present = "batch")]
    message: Option<PathBuf>,
    /// The receiver's project [default: the message's, $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// Whose pins to use [default: the agent whose folder holds the message, or $OACP_AGENT]
    #[arg(long, value_name = "AGENT")]
    receiver: Option<String>,
    /// Use the pins in this file
    #[arg(long, value_name = "FILE")]
    pins: Option<PathBuf>,
    /// Read paths from standard input, and print one line of JSON for each
    #[arg(long, conflicts_with_all = ["message", "quarantine", "attach_audit"])]
    batch: bool,
    /// Keep a copy of an invalid message in dead_letter/
    #[arg(long)]
    quarantine: bool,
    /// Record the verdict in the audit record of these same bytes
    #[arg(long, value_name = "RECORD")]
    attach_audit: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(flatten)]
    auth: MessageAuth,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    read_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    quarantine_copy: Option<String>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let receiver = self.receiver(cx).map_err(Error::usage)?;
        let pins = self
            .pins
            .as_ref()
            .map(|path| PolicyFile::at(path, PolicyKind::Pins))
            .or_else(|| Some(PolicyFile::of(receiver.as_ref()?, PolicyKind::Pins)));
        let verifier = pins.map(|pins| Verifier::from_policy(&pins.load())).unwrap_or_default();
        if let Some(fault) = &verifier.fault {
            cx.ui.warn(fault);
        }
        let Some(path) = &self.message else { return batch(cx, &verifier) };

        let file = store::require(path).map_err(Error::usage)?;
        let auth = verifier.verify(&file.bytes, cx.now);
        if let Some(record) = &self.attach_audit {
            Locked::open(record)
                .and_then(|record| record.attach_auth(&file.sha256(), yaml::value(&auth)))
                .map_err(Error::usage)?;
        }
        let copy = (self.quarantine && auth.status == AuthStatus::Invalid).then(|| {
            let folder = Agent::owning(path)
                .or(receiver)
                .map_or_else(|| path.with_file_name("dead_letter"), |agent| agent.dead_letter());
            quarantine(path, &file, &folder, cx.now).map(|copy| copy.display().to_string()).map_err(Error::usage)
        });
        let verdict = Verdict { path: None, auth, read_error: false, quarantine_copy: copy.transpose()? };
        cx.ui.report(self.json, &verdict, |Verdict { auth, quarantine_copy, .. }| {
            let signer = auth
                .verified_signer
                .as_ref()
                .zip(auth.kid.as_ref())
                .map(|(signer, kid)| format!(" signer={signer} kid={}…", &kid[..12]));
            let detail = signer.or_else(|| Some(format!(" reason: {}", auth.reason.as_ref()?))).unwrap_or_default();
            let copy = quarantine_copy.iter().map(|copy| format!("  evidence copy: {copy}"));
            std::iter::once(format!("[oacp-auth] {}{detail}", auth.status.label())).chain(copy).collect()
        });
        Ok(if matches!(verdict.auth.status, AuthStatus::Verified | AuthStatus::Unsigned) {
            0
        } else {
            ErrorKind::Refused as u8
        })
    }

    /// With no receiver there are no pins, and the verdict still tells signed from unsigned.
    fn receiver(&self, cx: &Context) -> Result<Option<Agent>> {
        let owner = self.message.as_deref().and_then(Agent::owning);
        let project = match (&self.project, &owner) {
            (None, Some(owner)) => Some(owner.project.clone()),
            (named, _) => cx.env.find_project(named.as_deref())?,
        };
        let name = match (&self.receiver, owner) {
            (Some(name), _) => Some(name.parse()?),
            (None, Some(owner)) => Some(owner.name),
            (None, None) => cx.env.agent_name(None, project.as_ref()).ok(),
        };
        Ok(project.zip(name).map(|(project, name)| project.agent(name)))
    }
}

fn batch(cx: &mut Context, verifier: &Verifier) -> Outcome {
    for line in std::io::stdin().lock().lines() {
        let path = line.context("cannot read a path from standard input")?;
        let now = crate::time::Time::now();
        let file = store::require(Path::new(&path));
        let auth = file
            .as_ref()
            .map_or_else(|error| verifier.invalid(&error.message, now), |file| verifier.verify(&file.bytes, now));
        cx.ui.json_line(&Verdict { path: Some(path), auth, read_error: file.is_err(), quarantine_copy: None });
        cx.ui.flush()?;
    }
    Ok(0)
}
