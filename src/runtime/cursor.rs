//! Cursor.

use super::{
    adapter::{Adapter, Capability, Site},
    common::{self, GUIDE},
    edits::Edits,
};
use crate::env::Env;

pub struct Cursor;

impl Adapter for Cursor {
    fn markers(&self) -> &'static [&'static str] {
        &["CURSOR_AGENT"]
    }

    fn capabilities(&self) -> &'static [Capability] {
        use Capability::*;
        &[ShellAccess, GitOps, GithubCli]
    }

    fn install(&self, edits: &mut Edits, _: Option<&Site>, _: &Env) {
        let front =
            "---\ndescription: How to exchange messages and tasks with other agents\nalwaysApply: true\n---\n\n";
        edits.guide(".cursor/rules/oacp.todo.mdc", format!("{front}{GUIDE}"));
    }

    fn register_server(&self, edits: &mut Edits, arguments: Option<Vec<String>>) {
        common::register_server(edits, ".cursor/mcp.json", arguments);
    }
}
