//! Other processes. Each is described by a [`ProcessSpec`] and started by the one launcher, either as a brief command
//! whose output is collected, or as a job that is watched to its end.

mod brief;
mod entry;
mod identity;
mod job;
mod launch;
mod probe;
pub mod sandbox;
mod signals;
mod spec;
mod standby;

pub use self::{
    brief::{BriefLimits, Output, run},
    entry::enter,
    identity::{Process, TAG_VARIABLE, kill_leftovers},
    job::{Job, JobEnd, JobEvent, RunningJob, Stream},
    probe::{Probed, probe},
    signals::SignalGuard,
    spec::{ChildEnv, Confinement, Input, ProcessSpec},
    standby::Standby,
};
