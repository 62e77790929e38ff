//! The title and the text of a pull request. Others' words stand in blocks of code, where they do nothing.

use crate::{
    base::{
        error::Result,
        git::{CommitId, Git},
        markup, text,
    },
    fleet::{
        lifecycle::WorkRecord,
        proposal::{secret_forms, steps::Subject},
        report::sections::cost,
    },
    protocol::profile,
};

/// In characters, for each quotation and for a template.
const LONGEST_QUOTE: usize = 6000;
const LONGEST_TEMPLATE: usize = 20_000;
const TEMPLATE_FOLDERS: [&str; 5] = [".gitea/", ".forgejo/", ".github/", "", "docs/"];
const TEMPLATE_NAMES: [&str; 2] = ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"];

struct Section {
    heading: &'static str,
    /// It goes under a template's first heading that has a word which starts with one of these.
    cues: &'static [&'static str],
    text: String,
}

/// An agent's or a stranger's words, with no secret and no path of the task's worktree.
pub fn quoted(words: &str, work: &WorkRecord) -> String {
    let mut words = secret_forms::masked(&text::lines(words));
    if let Some(tree) = work.run_baseline().map(|baseline| baseline.tree.to_string_lossy()) {
        words = words.replace(&format!("{tree}/"), "").replace(&*tree, ".");
    }
    markup::fenced(&text::head(&words, LONGEST_QUOTE))
}

pub fn title(subject: &Subject) -> String {
    markup::defused(&secret_forms::masked(&text::one_line(&subject.task.mail.summary().subject)))
}

fn asked(subject: &Subject) -> String {
    let (lines, block) = profile::locate(subject.task.mail.message.body());
    quoted(&[&lines[..block.start], &lines[block.end..]].concat().join("\n"), &subject.work)
}

fn evidence(work: &WorkRecord) -> String {
    let check = match &work.evidence {
        Some(evidence) if evidence.passed => {
            let tree = evidence.tree.as_ref().map(|tree| format!(" on the tree `{tree:.12}`")).unwrap_or_default();
            format!("This check passed{tree}, in {} s:\n\n{}", evidence.seconds, quoted(&evidence.command, work))
        }
        _ => "No check was run.".into(),
    };
    let review = match work.reviewer() {
        Some(reviewer) => {
            format!("Reviewed by `{}`, in {}.", text::one_line(reviewer), text::count(work.rounds.len(), "round"))
        }
        None => "No agent has reviewed it.".into(),
    };
    format!("{check}\n\n{review}")
}

fn footer(work: &WorkRecord, below: Option<u64>) -> String {
    let mut lines = Vec::new();
    lines.extend(work.issue.iter().map(|issue| format!("Closes #{}", issue.number)));
    lines.extend(below.map(|number| format!("It is stacked on #{number}, which is to be merged first.")));
    let authors = text::list(work.authors.iter().map(|name| format!("`{name}`")));
    lines.push(format!("Task `{}`, by {authors}; {}.", work.id, cost(work.usage.cost_usd)));
    lines.push("With write access, request changes or comment `/oacp changes TEXT` to send it back.".into());
    lines.join("\n\n")
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// Each section goes under a heading that fits it, or else at the end. No box is ticked.
fn filled(template: &str, mut sections: Vec<Section>) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut is_hidden = false;
    for line in template.trim_start_matches('\u{feff}').lines() {
        lines.push(line.into());
        let heading = line.to_lowercase();
        let has = |cue: &&str| heading.split(|c: char| !c.is_alphabetic()).any(|word| word.starts_with(*cue));
        if !is_hidden
            && is_heading(line)
            && let Some(at) = sections.iter().position(|section| section.cues.iter().any(has))
        {
            lines.push(format!("\n{}\n", sections.remove(at).text));
        }
        is_hidden = match (line.rfind("<!--"), line.rfind("-->")) {
            (None, None) => is_hidden,
            (opens, closes) => opens > closes,
        };
    }
    lines.extend(sections.iter().map(|Section { heading, text, .. }| format!("\n## {heading}\n\n{text}")));
    lines.join("\n").trim().into()
}

fn template(git: &Git, base: &CommitId) -> Result<String> {
    let names = TEMPLATE_FOLDERS.iter().flat_map(|folder| TEMPLATE_NAMES.map(|name| format!("{base}:{folder}{name}")));
    let blobs = git.find_blobs(&names.collect::<Vec<_>>())?;
    let first: Vec<_> = blobs.iter().flatten().filter(|blob| blob.size <= LONGEST_TEMPLATE as u64).take(1).collect();
    Ok(git.read_blobs(&first)?.first().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).unwrap_or_default())
}

/// `below` is the pull request that it is stacked on.
pub fn body(subject: &Subject, git: &Git, base: &CommitId, below: Option<u64>) -> Result<String> {
    let work = &subject.work;
    let done = quoted(subject.reply().unwrap_or("Its agent said nothing."), work);
    let sections = vec![
        Section {
            heading: "What was asked",
            cues: &["why", "motivation", "context", "problem", "background"],
            text: asked(subject),
        },
        Section {
            heading: "What was done",
            cues: &["summary", "descri", "what", "changes", "solution", "overview"],
            text: done,
        },
        Section { heading: "Evidence", cues: &["test", "verif", "evidence", "validat"], text: evidence(work) },
    ];
    // A template's own example could name an issue or a person.
    Ok(format!("{}\n\n---\n\n{}", filled(&markup::defused(&template(git, base)?), sections), footer(work, below)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_goes_under_the_heading_that_fits_it_and_never_into_a_comment() {
        let sections = vec![
            Section { heading: "Asked", cues: &["why"], text: "A".into() },
            Section { heading: "Evidence", cues: &["test"], text: "E".into() },
        ];
        let template = "\u{feff}<!--\r\n# Why\r\n-->\r\n## How was it tested?\r\n- [ ] By hand\r\n";
        assert_eq!(
            filled(template, sections),
            "<!--\n# Why\n-->\n## How was it tested?\n\nE\n\n- [ ] By hand\n\n## Asked\n\nA"
        );
    }
}
