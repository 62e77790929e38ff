//! Gemini CLI.

use super::{
    adapter::{Adapter, Capability, Site},
    common::{self, GUIDE},
    edits::Edits,
};
use crate::env::Env;

pub struct Gemini;

impl Adapter for Gemini {
    fn markers(&self) -> &'static [&'static str] {
        &["GEMINI_CLI", "GEMINI_AGENT"]
    }

    fn capabilities(&self) -> &'static [Capability] {
        use Capability::*;
        &[McpTools, ShellAccess, GitOps, GithubCli, WebSearch, Browser, SessionMemory]
    }

    fn install(&self, edits: &mut Edits, _: Option<&Site>, _: &Env) {
        edits.guide(".agent/rules/oacp.md", GUIDE.into());
    }

    fn register_server(&self, edits: &mut Edits, arguments: Option<Vec<String>>) {
        common::register_server(edits, ".gemini/settings.json", arguments);
    }
}
