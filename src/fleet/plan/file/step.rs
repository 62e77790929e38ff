//! One task of a plan, and the order among them.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        error::{Result, fail},
        order::{Cycle, Prerequisites},
        store, text,
    },
    protocol::{message::Priority, settings::Tier},
};

const MOST_TASKS: usize = 10_000;
/// In characters, as for any message.
const LONGEST_SUBJECT: usize = 200;

/// Its fields as JSON tell one version of it from another, and one plan of 4e8724f from another.
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    /// `#` and its number, for one that has none.
    pub key: String,
    /// Empty if the file names nobody.
    pub to: String,
    pub subject: String,
    pub body: Option<String>,
    pub profile: Option<String>,
    pub priority: Priority,
    /// Keys of the plan, or ids of tasks that exist.
    pub after: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The file says that there is nothing to do for it.
    #[serde(skip)]
    pub is_done: bool,
}

impl Step {
    /// Of a format whose titles may be longer than a subject, or have several lines.
    pub fn titled(key: String, title: &str, body: String) -> Self {
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        let subject = if title.chars().count() > LONGEST_SUBJECT {
            format!("{}…", text::head(&title, LONGEST_SUBJECT - 2))
        } else {
            title
        };
        let body = Some(body.trim_end().to_owned()).filter(|body| *body != subject);
        Self {
            key,
            to: String::new(),
            subject,
            body,
            profile: None,
            priority: Priority::P2,
            after: Vec::new(),
            tier: None,
            run: None,
            files: Vec::new(),
            is_done: false,
        }
    }

    pub fn has_key(&self) -> bool {
        !self.key.starts_with('#')
    }
}

/// What each step is known by from one version of its plan to the next: its key, or else its subject.
pub fn names_of(steps: &[Step]) -> Vec<String> {
    let mut counts: HashMap<&str, usize> =
        steps.iter().filter(|step| step.has_key()).map(|step| (&*step.key, 1)).collect();
    let mut names = Vec::new();
    for step in steps {
        if step.has_key() {
            names.push(step.key.clone());
            continue;
        }
        let count = counts.entry(&step.subject).or_default();
        *count += 1;
        names.push(if *count == 1 { step.subject.clone() } else { format!("{} ({count})", step.subject) });
    }
    names
}

/// Stands for all that a step says. `after` are the names of its prerequisites, which its place in the file cannot change.
pub fn digest_of(step: &Step, after: Vec<String>) -> String {
    store::sha256(json!(Step { key: String::new(), after, ..step.clone() }).to_string().as_bytes())[..16].into()
}

/// Leaves some out of steps that are in order. What was after one of those is then after its prerequisites.
pub fn without(steps: Vec<Step>, is_left_out: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut in_place_of: HashMap<String, Vec<String>> = HashMap::new();
    let mut kept = Vec::new();
    for (at, mut step) in steps.into_iter().enumerate() {
        let mut after: Vec<String> = Vec::new();
        for key in
            step.after.iter().flat_map(|key| in_place_of.get(key).map_or(std::slice::from_ref(key), Vec::as_slice))
        {
            if in_place_of.is_empty() || !after.contains(key) {
                after.push(key.clone());
            }
        }
        step.after = after;
        if is_left_out(at) {
            in_place_of.insert(step.key, step.after);
        } else {
            kept.push(step);
        }
    }
    kept
}

/// Each after its prerequisites, and otherwise in the order written.
pub(super) fn in_order(steps: Vec<Step>) -> Result<Vec<Step>> {
    let mut places = HashMap::new();
    if let Some((_, twin)) = steps.iter().enumerate().find(|(at, step)| places.insert(&*step.key, *at).is_some()) {
        return Err(fail!("two tasks have the key {:?}", twin.key));
    }
    let mut prerequisites = Prerequisites::among(steps.len());
    for (at, step) in steps.iter().enumerate() {
        for key in &step.after {
            match places.get(&**key) {
                Some(earlier) => prerequisites.add(at, *earlier),
                None if key.starts_with("msg-") => {}
                None => {
                    let guess = text::did_you_mean(key, places.keys().copied());
                    return Err(fail!("task {:?} is after {key:?}, which is no key of the plan{guess}", step.key));
                }
            }
        }
    }
    match prerequisites.order() {
        Ok(order) => Ok(order.into_iter().map(|at| steps[at].clone()).collect()),
        Err(Cycle(places)) => {
            let keys: Vec<&str> = places.iter().take(21).chain(places.first()).map(|at| &*steps[*at].key).collect();
            Err(fail!("its tasks form a cycle: {}", keys.join(" is after ")))
        }
    }
}

pub(super) fn require_few_enough(count: usize) -> Result<()> {
    if count > MOST_TASKS { Err(fail!("it has {count} tasks, over the limit of {MOST_TASKS}")) } else { Ok(()) }
}
