//! The messages of the commits that we make, and the trailers that say whose work a commit is.

use std::path::Path;

use crate::{
    base::{git::Commit, secrets, text},
    fleet::lifecycle::WorkRecord,
};

const TASK: &str = "Task: ";
const AGENT: &str = "Agent: ";
const REVIEWER: &str = "Reviewed-by: ";
const WIDTH: usize = 72;
/// How much of a run's reply a message takes, in characters.
const LONGEST_BODY: usize = 1200;

pub fn task_trailer(id: &str) -> String {
    format!("{TASK}{id}")
}

pub fn names_task(message: &str, id: &str) -> bool {
    message.lines().any(|line| line == task_trailer(id))
}

pub fn title_of(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

fn is_ours(line: &str) -> bool {
    let starts_with = |key: &str| line.trim_start().get(..key.len()).is_some_and(|it| it.eq_ignore_ascii_case(key));
    [TASK, AGENT, REVIEWER].into_iter().any(starts_with)
}

fn is_trailer(line: &str) -> bool {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    line.split_once(": ").is_some_and(|(key, _)| is_key(key))
}

/// Who has done a piece of work, and who has approved it.
#[derive(Default)]
pub struct Trailers {
    pub tasks: Vec<String>,
    /// The first is the agent of a commit that names none of the others.
    pub agents: Vec<String>,
    pub reviewer: Option<String>,
}

impl Trailers {
    pub fn of(work: &WorkRecord) -> Self {
        let agents = work.agent.iter().chain(&work.authors).map(ToString::to_string).collect();
        Self { tasks: vec![work.id.clone()], agents, reviewer: work.reviewer().map(|by| text::one_line(by).into()) }
    }

    /// The message with these trailers at its end. Any that a run has written in our words are left out.
    pub fn added_to(&self, message: &str) -> String {
        let named = self.agents.iter().find(|agent| message.lines().any(|line| line == format!("{AGENT}{agent}")));
        let mut lines: Vec<String> = message.lines().take(1).map(String::from).collect();
        lines.extend(message.lines().skip(1).filter(|line| !is_ours(line)).map(String::from));
        let rest = lines.join("\n");
        let rest = rest.trim_end();
        let ends_with_trailers = rest.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));

        let mut trailers: Vec<String> = self.tasks.iter().map(|id| task_trailer(id)).collect();
        trailers.extend(named.or(self.agents.first()).map(|agent| format!("{AGENT}{agent}")));
        trailers.extend(self.reviewer.iter().map(|reviewer| format!("{REVIEWER}{reviewer}")));
        format!("{rest}{}{}", if ends_with_trailers { "\n" } else { "\n\n" }, trailers.join("\n"))
    }
}

fn wrapped(line: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut().filter(|last| last.chars().count() + 1 + word.chars().count() <= WIDTH) {
            Some(last) => *last += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines.join("\n")
}

/// The title, and then the first paragraphs of what the run said that it did, with no path of its worktree.
pub fn of_run(title: &str, reply: &str, tree: &Path) -> String {
    let root = tree.to_string_lossy();
    let reply = text::lines(&secrets::mask(reply)).replace(&format!("{root}/"), "").replace(&*root, ".");
    let mut parts = vec![text::one_line(title).into_owned()];
    let mut length = 0;
    for paragraph in reply.split("\n\n").map(str::trim).filter(|paragraph| !paragraph.is_empty()) {
        length += paragraph.chars().count();
        if length > LONGEST_BODY || paragraph.contains("```") {
            break;
        }
        parts.push(paragraph.lines().map(wrapped).collect::<Vec<_>>().join("\n"));
    }
    parts.join("\n\n")
}

pub fn of_merge(work: &WorkRecord) -> String {
    let subject = text::one_line(work.subject.as_deref().unwrap_or(&work.id));
    Trailers::of(work).added_to(&format!("Merge: {subject}"))
}

/// For the commit that joins a task's work to the start of another. It is no part of either, so it names no task.
pub fn of_start(work: &WorkRecord) -> String {
    format!("Build on: {}", text::one_line(work.subject.as_deref().unwrap_or(&work.id)))
}

/// For one commit in place of these: the title, what the first has to say, and the titles of the others.
pub fn of_squash(title: &str, commits: &[Commit]) -> String {
    let title = text::one_line(title);
    let mut messages = commits.iter().filter(|commit| !commit.is_merge()).map(|commit| &commit.contents.message);
    let Some(first) = messages.next() else { return title.into() };
    let mut others: Vec<String> = messages.map(|message| format!("- {}", title_of(message))).collect();
    if title_of(first) != title {
        others.insert(0, format!("- {}", title_of(first)));
    }
    let body = first.lines().skip(1).filter(|line| !is_ours(line)).collect::<Vec<_>>().join("\n");
    // The body comes last, since it may end with trailers.
    let parts = [&*title, &others.join("\n"), body.trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trailers(reviewer: Option<&str>) -> Trailers {
        Trailers {
            tasks: vec!["t1".into()],
            agents: vec!["al".into(), "bo".into()],
            reviewer: reviewer.map(Into::into),
        }
    }

    #[test]
    fn trailers_join_those_that_are_there_and_are_added_once() {
        let plain = trailers(None).added_to("fix: dates");
        assert_eq!(plain, "fix: dates\n\nTask: t1\nAgent: al");
        assert_eq!(trailers(None).added_to(&plain), plain);
        let signed_off = trailers(Some("rev")).added_to("Dates\n\nSigned-off-by: Dana\nAgent: bo");
        assert_eq!(signed_off, "Dates\n\nSigned-off-by: Dana\nTask: t1\nAgent: bo\nReviewed-by: rev");
    }

    #[test]
    fn a_run_cannot_name_a_reviewer_or_another_task() {
        let forged = "Dates\n\nWords.\n  task: t2\n\nReviewed-by: dana\nAgent: boss";
        assert_eq!(trailers(None).added_to(forged), "Dates\n\nWords.\n\nTask: t1\nAgent: al");
    }

    #[test]
    fn a_reply_is_wrapped_and_loses_its_code_and_the_path_of_its_worktree() {
        let reply = format!("Wrote /w/t/src/a.rs. {}\n\n```\ncode\n```\n\nMore.", "word ".repeat(20));
        let message = of_run("Dates", &reply, "/w/t".as_ref());
        assert!(message.starts_with("Dates\n\nWrote src/a.rs. word") && message.ends_with("word"), "{message}");
        assert!(message.lines().all(|line| line.len() <= WIDTH));
    }
}
