//! From work to merge: the check, the review's messages, and the merge itself. Evidence holds for one tree, and an
//! approval for one commit.

pub mod blame;
pub mod check;
mod checkout;
pub mod clean_up;
pub mod conclude;
pub mod diff;
pub mod dispatch;
pub mod finish;
pub mod hand_in;
pub mod hook_run;
pub mod hooks;
pub mod idle_trees;
pub mod landing;
mod merge;
mod named_files;
pub mod protected;
pub mod queue;
pub mod repository;
mod request;
pub mod rescue;
pub mod revert;
pub mod teardown;
mod train;
mod train_length;
mod trial;
pub mod unsaved;
pub mod verdict;
mod weakened_tests;
mod whereabouts;
