//! Finds text, whatever its letter case, in a project's mail and in memory.

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use super::{
    filter::Filter,
    find::{Folder, Mailboxes, MessageFile, Sieve},
    summary::Summary,
    thread,
};
use crate::{
    error::{Result, fail},
    store::{self, Stamp},
    time::Time,
    workspace::Project,
};

const EXCERPT_CHARS: usize = 160;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Match {
    Message {
        #[serde(flatten)]
        summary: Box<Summary>,
        created_at_utc: Time,
        path: String,
        excerpt: String,
    },
    Memory {
        path: String,
        line: usize,
        excerpt: String,
    },
}

/// The line of the first match, and the text around it.
fn excerpt(pattern: &Regex, text: &str) -> Option<(usize, String)> {
    let at = pattern.find(text)?.start();
    let line_start = text[..at].rfind('\n').map_or(0, |index| index + 1);
    let from = text.floor_char_boundary(line_start.max(at.saturating_sub(EXCERPT_CHARS / 3)));
    let words = text[from..].lines().next().unwrap_or_default().trim().chars().take(EXCERPT_CHARS).collect();
    Some((1 + text[..at].matches('\n').count(), words))
}

/// `involving` keeps mail that an agent sent or received. Memory has no sender or type, so a
/// filter on those leaves it out.
pub fn search(
    project: &Project,
    post: &Mailboxes,
    text: &str,
    filter: &Filter,
    involving: Option<&str>,
) -> Result<Vec<Match>> {
    let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
    let pattern = pattern.map_err(|_| fail!("the text is too long to search for").usage())?;
    let found_in = |MessageFile { message, .. }: &MessageFile| {
        let fields = [Some(message.body()), message.subject(), message.context_keys()];
        fields.into_iter().flatten().find_map(|field| excerpt(&pattern, field))
    };
    let mut messages = post.messages(Folder::EVERY, &Sieve::any_of([text]))?;
    messages.retain(|mail| {
        involving.is_none_or(|name| mail.message.sender() == Some(name) || mail.message.recipients().contains(&name))
            && filter.passes(&mail.summary(), mail.created())
    });
    let in_mail = |copies: &thread::Copies| {
        let (mail, (_, excerpt)) = copies.iter().find_map(|mail| Some((mail, found_in(mail)?)))?;
        let path = mail.path.to_string_lossy().into_owned();
        Some(Match::Message { summary: mail.summary().into(), created_at_utc: mail.created(), path, excerpt })
    };
    let mut matches: Vec<_> = thread::in_order(messages).iter().filter_map(in_mail).collect();
    if involving.is_none() && filter.from.is_none() && filter.kind.is_none() {
        let in_memory = |entry: walkdir::DirEntry| {
            let file = store::read_up_to(entry.path(), 64 * store::MAX_FILE_BYTES).ok()??;
            filter.spans(Stamp::from(&file.metadata).modified()).then_some(())?;
            let (line, excerpt) = excerpt(&pattern, &String::from_utf8_lossy(&file.bytes))?;
            Some(Match::Memory { path: entry.path().to_string_lossy().into_owned(), line, excerpt })
        };
        let visible = |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        for folder in [project.memory_dir(), project.home.org_memory()] {
            let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(visible);
            matches.extend(entries.flatten().filter_map(in_memory));
        }
    }
    Ok(matches)
}
