//! Which of an agent's tasks the worker starts first.

use std::{cmp::Reverse, collections::HashMap};

use crate::{
    fleet::plan::board::Board,
    protocol::message::{Kind, Priority},
};

/// The least goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    is_routine: bool,
    /// Finished work waits for a review.
    is_no_review: bool,
    priority: Priority,
    /// A task that has begun holds a worktree.
    is_new: bool,
    chain: Reverse<usize>,
}

pub struct Precedence<'a> {
    /// For each task that others wait for: how many, one after another, at the most.
    chains: HashMap<&'a str, usize>,
}

impl<'a> Precedence<'a> {
    pub fn on(board: &'a Board) -> Self {
        let mut uncounted: HashMap<&str, usize> =
            board.awaited().into_iter().map(|(id, dependants)| (id, dependants.len())).collect();
        let mut counted: Vec<&str> = board.tasks().map(|planned| &*planned.id).collect();
        counted.retain(|id| !uncounted.contains_key(id));
        let mut chains = HashMap::new();
        while let Some(id) = counted.pop() {
            let length = chains.get(id).copied().unwrap_or(0) + 1;
            for earlier in board.get(id).into_iter().flat_map(|planned| &planned.waiting_for) {
                let longest = chains.entry(earlier.as_str()).or_insert(length);
                *longest = length.max(*longest);
                let left = uncounted.entry(earlier).or_insert(1);
                *left -= 1;
                if *left == 0 {
                    counted.push(earlier);
                }
            }
        }
        Self { chains }
    }

    pub fn rank(&self, id: &str, kind: Option<Kind>, priority: Priority, has_begun: bool) -> Rank {
        Rank {
            is_routine: priority != Priority::P0,
            is_no_review: kind != Some(Kind::ReviewRequest),
            priority,
            is_new: !has_begun,
            chain: Reverse(self.chains.get(id).copied().unwrap_or(0)),
        }
    }
}
