//! A runtime is the program behind an agent. All that we know of one is in its adapter: its variables, its settings
//! files, its instructions, and what its hooks are sent and must answer.

mod adapter;
mod claude;
mod codex;
mod common;
mod cursor;
mod edits;
mod gemini;
mod known;
mod settings;

pub use adapter::{Capability, FileEdit, Moment, SessionEvent, Site, Tool, ToolCall, ToolHook, Verdict};
pub use codex::CONTEXT_LIMIT;
pub use common::{GUIDE, HOOK_PROGRAM, context_answer, session_event, stop_answer};
pub use edits::{Edits, appended};
pub use known::{Runtime, is_scratch, is_settings, session_folder};
