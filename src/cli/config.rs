use serde_json::{Value, json};

use super::{Context, Outcome, Who};
use crate::{claim::chief, setup::settings, yaml};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print a setting, or its default if it is unset
    #[command(after_help = "Example:\n  oacp config get signing.verify_mode --project billing --agent codex")]
    Get {
        /// A dotted key, such as signing.verify_mode
        key: String,
        #[command(flatten)]
        receiver: Who,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Change a setting, keep the rest of the file, and sign it again if it was signed
    #[command(
        after_help = "Example:\n  oacp config set autonomy.default_mode auto_review --project billing --agent codex"
    )]
    Set {
        /// A dotted key, such as signing.verify_mode
        key: String,
        /// The value, in YAML: a word, a number, true, or a list such as '[acme/api]'
        #[arg(allow_hyphen_values = true)]
        value: String,
        #[command(flatten)]
        receiver: Who,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Get { key, receiver, json } => {
                let value = settings::get(&receiver.resolve(&cx.env)?, &key)?;
                cx.ui.report(json, &json!({ "key": key, "value": value }), |_| match &value {
                    Value::String(text) => vec![text.clone()],
                    other => yaml::to_string(other).lines().map(Into::into).collect(),
                });
            }
            Self::Set { key, value, receiver, json } => {
                let receiver = receiver.resolve(&cx.env)?;
                let _fence = chief::fence(&receiver.project, &cx.env)?;
                let (value, signed) = settings::set(&receiver, &key, &value, cx.now)?;
                let report = json!({ "key": key, "value": value, "path": receiver.config_file(), "signed": signed });
                cx.ui.report(json, &report, |_| {
                    vec![format!(
                        "OK: {key} is {value} for {}{}",
                        receiver.name,
                        if signed { " (signed again)" } else { "" }
                    )]
                });
            }
        }
        Ok(0)
    }
}
