//! What sends a proposed task back to its author. Only a machine's words, and those of people with write access, get there.

use super::{
    session::{ChangeKind, Session},
    types::{Failure, LineComment, Pull, Review},
};
use crate::{
    base::{
        error::Result,
        git::{Branch, CommitId},
        secrets, text,
    },
    fleet::{
        lifecycle::Feedback,
        proposal::{
            head::{self, Setback},
            stack::Target,
            steps::Subject,
        },
    },
};

/// In characters for each point, and how many one round has. The others wait for the next.
const LONGEST_POINT: usize = 12_000;
const MOST_POINTS: usize = 20;
const LONGEST_STATUS: usize = 3000;

/// One reason for a round.
struct Point {
    key: String,
    words: String,
}

fn in_words(comment: &LineComment) -> String {
    let line = comment.diff_hunk.lines().last().and_then(|line| line.get(1..)).unwrap_or_default();
    format!("In {}, at the line {:?}: {}", comment.path, text::head(line.trim(), 120), comment.body)
}

impl Session<'_> {
    fn of_failure(&self, Failure { key, name, words, job }: Failure) -> Result<Point> {
        let mut words = format!("The check {name} fails on the forge: {}", text::head(&words, LONGEST_STATUS));
        let log = job.map(|job| self.forge.end_of_log(job)).transpose()?.flatten();
        words.extend(log.map(|log| format!("\nIts log ends with:\n{log}")));
        Ok(Point { key, words })
    }

    fn of_review(&self, pull: &Pull, review: &Review, key: String) -> Result<Point> {
        let mut comments = self.forge.line_comments(pull.number, review)?;
        comments.retain(|comment| comment.user.login == review.user.login);
        let first = format!("{} asks for changes: {}", review.user.login, review.body);
        let lines: Vec<String> = [first].into_iter().chain(comments.iter().map(in_words)).collect();
        Ok(Point { key, words: lines.join("\n") })
    }

    /// All that has not had its round.
    fn points(&self, subject: &Subject, pull: &Pull, head: &CommitId) -> Result<Vec<Point>> {
        let is_new = |key: &String| !subject.work.heard.contains(key);
        let mut points = Vec::new();
        for review in self.forge.requests_for_changes(pull.number)? {
            let key = format!("review {}", review.id);
            if is_new(&key) && self.has_write_access(&review.user)? {
                points.push(self.of_review(pull, &review, key)?);
            }
        }
        for comment in self.forge.comments(pull.number)? {
            if let Some(words) = comment.command("changes").filter(|words| !words.is_empty())
                && is_new(&comment.key())
                && self.has_write_access(&comment.user)?
            {
                let words = format!("{} asks for changes: {words}", comment.user.login);
                points.push(Point { key: comment.key(), words });
            }
        }
        points.truncate(MOST_POINTS);
        let mut failures = Vec::new();
        let read = self.forge.failures(head).map(|found| failures = found);
        self.noting_failure("the checks of pull requests cannot be read", None, read)?;
        for failure in failures.into_iter().filter(|failure| is_new(&failure.key)).take(MOST_POINTS) {
            points.push(self.of_failure(failure)?);
        }
        Ok(points)
    }

    /// Git is asked, since the forge's own answer comes late.
    fn conflict(&self, subject: &Subject, pull: &Pull, head: &CommitId) -> Result<Option<(Setback, String)>> {
        let git = &self.repository.git;
        let stacked_on = &subject.proposal()?.stacked_on;
        let onto = Branch::new(&pull.base.name);
        let key = format!("conflict {head:.12}");
        // It is moved first if what it was stacked on has ended.
        if subject.work.heard.contains(&key) || !Target::of(self.project, stacked_on.as_ref())?.left.is_empty() {
            return Ok(None);
        }
        let Some(tip) = self.tip_of(&onto)? else { return Ok(None) };
        if git.merge_trees(&tip, head)?.conflicts.is_empty() {
            return Ok(None);
        }
        let joined = head::join(git, head, &tip, &[], &format!("Merge {onto}"))?;
        Ok(Some((Setback::of_conflict(joined, &onto, stacked_on.clone()), key)))
    }

    pub fn send_back(&self, subject: &mut Subject, setback: Setback, heard: Vec<String>) -> Result<()> {
        let first = setback.feedback.points.first().and_then(|point| point.lines().next());
        let why = first.unwrap_or("it has been told more").to_owned();
        if subject.send_back(setback, heard)? {
            self.tell(&subject.task.id, ChangeKind::SentBack, why);
        }
        Ok(())
    }

    /// Starts one round for all that is new on a proposed task's pull request, and for what it was told here.
    pub fn hear(&self, subject: &mut Subject, pull: &Pull) -> Result<()> {
        let proposal = subject.proposal()?;
        let Some(head) = proposal.head.clone() else { return Ok(()) };
        let points = self.points(subject, pull, &head)?;
        let conflict = self.conflict(subject, pull, &head)?;
        if points.is_empty() && conflict.is_none() && subject.work.unshown().is_empty() {
            return Ok(());
        }
        // It may have been merged since it was listed, and would then conflict with itself.
        if !self.forge.pull(pull.number)?.is_open() {
            return Ok(());
        }
        let plain = Setback { feedback: Feedback::default(), start: head, stacked_on: proposal.stacked_on.clone() };
        let (mut setback, mut heard) = conflict.map_or((plain, Vec::new()), |(setback, key)| (setback, vec![key]));
        for Point { key, words } in points {
            setback.feedback.points.push(text::head(&secrets::mask(&words), LONGEST_POINT));
            heard.push(key);
        }
        self.send_back(subject, setback, heard)
    }
}
