//! A task's way into a pull request and out of it, as far as that needs only git. `sync::forge` speaks to the forge.

pub mod gate;
pub mod head;
pub mod local_only;
pub mod receipt;
pub mod secret_forms;
pub mod stack;
pub mod steps;
