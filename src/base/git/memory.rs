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

/// What an answer depends on, apart from the words of its question.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Grounds {
    /// A working tree; or the git folder that all of them share, if each would get the same answer.
    pub place: PathBuf,
    /// The files that count, as they are now.
    pub state: String,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub grounds: Grounds,
    pub settings: Vec<&'static str>,
    pub args: Vec<OsString>,
    pub input: Vec<u8>,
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
