//! Pull requests and issues, on GitHub, Gitea and Forgejo. It polls, and never merges.

mod api;
mod client;
mod description;
mod dialect;
mod feedback;
mod follow;
mod gitea;
mod github;
mod issues;
pub mod pass;
mod pauses;
mod publish;
pub mod session;
mod site;
mod token;
mod types;
