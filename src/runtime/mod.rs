//! A runtime is the program behind an agent. All that we know of one is in its adapter: its variables, its settings
//! files, its instructions, and what its hooks are sent and must answer.

mod adapter;
mod block;
mod claude;
mod codex;
mod common;
mod cursor;
mod edits;
mod gemini;
mod headless;
mod jsonc;
mod known;
pub mod launch;
mod originals;
mod patch;
mod settings;
mod toml;

pub use adapter::{Capability, FileEdit, Moment, Registration, SessionEvent, Site, Tool, ToolCall, ToolHook, Verdict};
pub use codex::CONTEXT_LIMIT;
pub use common::{GUIDE, SERVER, context_answer, is_guide_shown, session_event};
pub use edits::Edits;
pub use headless::{Headless, Heard, Launch, Usage};
pub use known::{Runtime, is_in_session, is_scratch, is_settings, session_folder, session_id, session_variables};
pub use launch::HOOK_PROGRAM;
