//! Starting git costs more than most of its answers. So an answer is remembered for a moment, beside all that it depends on.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::PathBuf,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::base::process::Output;

/// A change to the user's own settings, which no question names, is seen after this long.
const MOMENT: Duration = Duration::from_secs(2);
const LARGEST_ANSWER: usize = 16 << 10;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub folder: PathBuf,
    pub args: Vec<OsString>,
    pub input: Vec<u8>,
    /// What else the answer depends on, as it is now.
    pub state: String,
}

type Answers = HashMap<Question, (Instant, Output)>;

fn answers() -> MutexGuard<'static, Answers> {
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    answers.retain(|_, (asked_at, _)| asked_at.elapsed() < MOMENT);
    answers
}

impl Question {
    pub fn recall(&self) -> Option<Output> {
        answers().get(self).map(|(_, output)| output.clone())
    }

    /// Only a yes or a no is remembered, and never a failure.
    pub fn remember(self, output: &Output) {
        if matches!(output.code(), Some(0 | 1)) && self.input.len() + output.stdout.len() <= LARGEST_ANSWER {
            answers().insert(self, (Instant::now(), output.clone()));
        }
    }
}
