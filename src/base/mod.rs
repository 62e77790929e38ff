//! What any part of the program may need: errors, names, time, YAML, files, processes and git.
//!
//! This area alone writes files, starts processes and spells git's arguments. It knows nothing of mail or tasks.

pub mod env;
pub mod error;
pub mod git;
pub mod markup;
pub mod name;
pub mod network;
pub mod order;
pub mod process;
pub mod secrets;
pub mod store;
pub mod text;
pub mod time;
pub mod word;
pub mod yaml;
