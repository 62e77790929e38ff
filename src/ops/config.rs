//! Reading and changing one setting.
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Operation, flags::Who, operation::Context};
use crate::{access::Access, env::Env, error::Result, setup::settings, workspace::Project};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config get signing.verify_mode --project billing --agent codex")]
pub struct Get {
    /// A dotted key, such as signing.verify_mode
    key: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
}

impl Operation for Get {
    const ACCESS: Access = Access::Read;
    type Report = Setting;

    fn run(self, cx: &mut Context) -> Result<Setting> {
        Ok(Setting { value: settings::get(&self.who.resolve(cx.env)?, &self.key)?, key: self.key })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config set autonomy.default_mode auto_review --project billing --agent codex")]
pub struct Set {
    /// A dotted key, such as signing.verify_mode
    key: String,
    /// The value, in YAML: a word, a number, true, or a list such as '[acme/api]'
    #[arg(allow_hyphen_values = true)]
    value: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize)]
pub struct Changed {
    pub key: String,
    pub value: Value,
    path: PathBuf,
    pub signed: bool,
    #[serde(skip)]
    pub owner: String,
}

impl Operation for Set {
    const ACCESS: Access = Access::POLICY;
    type Report = Changed;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.who.resolve(env)?.project])
    }

    fn run(self, cx: &mut Context) -> Result<Changed> {
        let receiver = self.who.resolve(cx.env)?;
        let (value, signed) = settings::set(&receiver, &self.key, &self.value, cx.now)?;
        Ok(Changed { key: self.key, value, path: receiver.config_file(), signed, owner: receiver.name.to_string() })
    }
}
