//! Edits are the planned changes to a repository's files. They add to the user's text, and overwrite none of it.

use std::path::{Path, PathBuf};

use crate::{
    error::{Result, fail},
    store::{self, Plan},
};

const BEGIN: &str = "<!-- oacp:begin -->";
const END: &str = "<!-- oacp:end -->";

pub struct Edits {
    pub repo: PathBuf,
    pub plan: Plan,
    /// Files that were left alone because they could not be understood.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl Edits {
    pub fn of(repo: &Path) -> Self {
        Self { repo: repo.to_owned(), plan: Plan::default(), problems: Vec::new(), warnings: Vec::new() }
    }

    /// A file with CRLF line ends keeps them.
    pub fn edit(&mut self, path: PathBuf, edit: impl FnOnce(&str) -> Result<String>) {
        let edit = |old: &str| {
            let plain = old.replace("\r\n", "\n");
            if plain != old && plain.replace('\n', "\r\n") == old {
                Ok(edit(&plain)?.replace('\n', "\r\n"))
            } else {
                edit(old)
            }
        };
        self.problems.extend(self.plan.edit(path, edit).err().map(|error| format!("{error}; it was left as it is")));
    }

    /// A file that is already there is the user's, or is from oacp-cli.
    pub fn guide(&mut self, file: &str, content: String) {
        let path = self.repo.join(file);
        if store::read(&path)
            .ok()
            .flatten()
            .is_some_and(|old| !String::from_utf8_lossy(&old.bytes).contains("oacp take"))
        {
            self.warnings.push(format!("{file} was kept, and does not teach `oacp take`; add the text of `oacp guide`, or remove it and run this again"));
        }
        self.plan.ensure_file(path, content);
    }

    /// Keeps one marked block of ours in a file of the user's.
    pub fn block(&mut self, file: &str, content: &str) {
        self.edit(self.repo.join(file), |old| {
            let block = format!("{BEGIN}\n{content}{END}");
            let block = if old.contains("\r\n") { block.replace('\n', "\r\n") } else { block };
            match old.split_once(BEGIN).map(|(before, rest)| (before, rest.split_once(END))) {
                None => Ok(appended(old, "\n", &format!("{block}\n"))),
                Some((before, Some((_, after)))) => Ok(format!("{before}{block}{after}")),
                Some((_, None)) => Err(fail!("it has {BEGIN} but no {END}")),
            }
        });
    }
}

/// `old`, ended properly, then `gap` unless it is empty, then `more`.
pub fn appended(old: &str, gap: &str, more: &str) -> String {
    if old.is_empty() {
        more.into()
    } else {
        format!("{old}{}{gap}{more}", if old.ends_with('\n') { "" } else { "\n" })
    }
}
