//! Whether a receiver may start a task without asking a person, and the record of that decision.

pub mod admit;
pub mod audit;
pub mod checkpoint;
pub mod decision;
pub mod explain;
mod gate;
pub mod grant;
mod ledger;
pub mod lexicon;
pub mod policy;
pub mod profile;
pub mod reason;
pub mod reauthorization;
pub mod scope;
#[cfg(test)]
mod tests;
pub mod workspace_check;
