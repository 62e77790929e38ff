//! Memory is what agents keep between sessions: Markdown files for each project and for the whole
//! organization. Git carries it between machines.

pub mod archive;
pub mod backup;
pub mod boundary;
pub mod org;
pub mod repo;
pub mod retention;
pub mod sync;
