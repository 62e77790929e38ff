pub mod finalize;
mod gate;
pub mod outcome;

use super::{Context, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Decide whether a task may start without a person, and record it
    Gate(gate::Args),
    /// Record a person's answer to a paused task
    Outcome(outcome::Args),
    /// Record a checkpoint or a task's end, or check records
    Finalize(Box<finalize::Args>),
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Gate(args) => args.run(cx),
            Self::Outcome(args) => args.run(cx),
            Self::Finalize(args) => args.run(cx),
        }
    }
}
