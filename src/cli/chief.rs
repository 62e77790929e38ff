use super::{Context, InProject, Outcome, ui::table};
use crate::{
    claim::chief::{self, SESSION_VARIABLE, State, Status, Takeover, Transition},
    name::Label,
    time::Span,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Become the one session that may govern the project; exits 3 if another is
    #[command(after_help = "Example:\n  oacp chief acquire --session-id morning && export OACP_CHIEF_SESSION=morning")]
    Acquire(Start),
    /// Make your live lease last longer
    #[command(after_help = "Example:\n  oacp chief renew --ttl 30m")]
    Renew {
        /// How long it lasts from now
        #[arg(long, value_name = "SPAN", default_value = chief::DEFAULT_TTL)]
        ttl: Span,
        #[command(flatten)]
        own: Own,
    },
    /// End your lease
    #[command(after_help = "Example:\n  oacp chief release")]
    Release(Own),
    /// Show the lease, its epoch and its latest transitions
    #[command(after_help = "Example:\n  oacp chief status --json")]
    Status(InProject),
    /// Replace the Chief, if the epoch is still the one that you saw
    #[command(
        after_help = "Example:\n  oacp chief takeover --session-id evening --expected-epoch 3 --reason 'It crashed'"
    )]
    Takeover {
        #[command(flatten)]
        start: Start,
        /// The epoch that `chief status` shows
        #[arg(long, value_name = "N")]
        expected_epoch: u64,
        /// Why, for the audit
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
        /// Depose a Chief whose lease is still live
        #[arg(long)]
        force_live: bool,
    },
}

#[derive(clap::Args)]
pub struct Start {
    /// A name for this session, which OACP_CHIEF_SESSION must then give
    #[arg(long, value_name = "ID")]
    session_id: Label,
    /// How long the lease lasts
    #[arg(long, value_name = "SPAN", default_value = chief::DEFAULT_TTL)]
    ttl: Span,
    #[command(flatten)]
    common: InProject,
}

#[derive(clap::Args)]
pub struct Own {
    /// The session that holds it [default: $OACP_CHIEF_SESSION]
    #[arg(long, value_name = "ID")]
    session_id: Option<String>,
    #[command(flatten)]
    common: InProject,
}

pub fn headline(Status { state, epoch, session_id, expires_at_utc, .. }: &Status) -> String {
    match (state, session_id.as_ref().zip(*expires_at_utc)) {
        (State::Live, Some((session, until))) => {
            format!("session {session} is the Chief until {until} (epoch {epoch})")
        }
        (_, Some((session, since))) => {
            format!("there is no Chief; the lease of {session} is {state} since {since} (epoch {epoch})")
        }
        _ => "there is no Chief (epoch 0)".into(),
    }
}

fn history(status: &Status) -> Vec<String> {
    let row = |Transition { action, epoch, session_id, at_utc, reason }: &Transition| {
        [
            at_utc.to_string(),
            action.to_string(),
            epoch.to_string(),
            session_id.to_string(),
            reason.clone().unwrap_or_default(),
        ]
    };
    let mut lines = vec![format!("Lease: {}", headline(status))];
    if !status.transitions.is_empty() {
        lines.push(String::new());
        lines.extend(table(["Time", "Action", "Epoch", "Session", "Reason"], status.transitions.iter().map(row)));
    }
    lines
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let (Self::Acquire(Start { common, .. })
        | Self::Takeover { start: Start { common, .. }, .. }
        | Self::Renew { own: Own { common, .. }, .. }
        | Self::Release(Own { common, .. })
        | Self::Status(common)) = &self;
        cx.ui.fail_as_json(common.json);
        let (project, env) = (&common.resolve(&cx.env)?, &cx.env);
        let acquire =
            |start: &Start, takeover| chief::acquire(project, start.session_id.clone(), start.ttl, takeover, env);
        let status = match &self {
            Self::Acquire(start) => acquire(start, None),
            Self::Takeover { start, expected_epoch, reason, force_live } => acquire(
                start,
                Some(Takeover { expected_epoch: *expected_epoch, reason: reason.clone(), force_live: *force_live }),
            ),
            Self::Renew { ttl, own } => chief::renew(project, own.session_id.as_deref(), *ttl, env),
            Self::Release(own) => chief::release(project, own.session_id.as_deref(), env),
            Self::Status(_) => chief::status(project, cx.now),
        }?;
        cx.ui.report(common.json, &status, |status| match &self {
            Self::Status(_) => history(status),
            Self::Acquire(start) | Self::Takeover { start, .. } => vec![
                format!("OK: {}", headline(status)),
                format!("  to govern: export {SESSION_VARIABLE}={}", start.session_id),
            ],
            _ => vec![format!("OK: {}", headline(status))],
        });
        Ok(0)
    }
}
