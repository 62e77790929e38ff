//! The list of mail that has arrived and still stands in an inbox, from which a restored home gets it back.
//!
//! The manifest has the latest. Older mail is listed in pages, which the manifest names by their digests and which lie
//! beside it on the branch; so no other machine reads them, and an idle sync does not either.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    cache::Cache,
    manifest::{Arrived, Unhandled},
    settings::{Remote, SyncState},
};
use crate::{
    base::{
        error::{Result, fail},
        git::CommitId,
        store::{self, Access, Stamp, Versioned},
    },
    protocol::workspace::Home,
};

/// How many the manifest itself lists at most, and how many a page does.
const PAGE_LENGTH: usize = 500;

#[derive(Serialize, Deserialize)]
struct Page {
    version: Versioned,
    mail: Vec<Arrived>,
}

fn page_path(home: &Home, digest: &str) -> PathBuf {
    home.remote_pages_dir().join(format!("{digest}.json"))
}

/// The text of a page that this home has, unless that is gone or damaged.
fn page_text(home: &Home, digest: &str) -> Result<Option<String>> {
    let file = store::read(&page_path(home, digest))?.filter(|file| file.sha256() == digest);
    Ok(file.and_then(|file| String::from_utf8(file.bytes).ok()))
}

fn mail_in(text: &[u8]) -> Result<Vec<Arrived>> {
    let page: Page = serde_json::from_slice(text).map_err(|error| fail!("a page of unhandled mail: {error}"))?;
    Ok(page.mail)
}

/// Returns its digest.
fn write_page(home: &Home, mail: Vec<Arrived>) -> Result<String> {
    let text = json!(Page { version: Versioned, mail }).to_string();
    let digest = store::sha256(text.as_bytes());
    store::Staged::new(&page_path(home, &digest), text.as_bytes(), Access::Shared)?.replace()?;
    Ok(digest)
}

/// Tells whether any inbox has changed. `None` if one may change again without showing it.
fn inbox_stamps(home: &Home, remote: &Remote) -> Result<Option<String>> {
    let mut stamps = Vec::new();
    for project in remote.projects(home) {
        stamps.extend(project.agents()?.iter().filter_map(|agent| Stamp::of(&agent.inbox())));
    }
    let is_settled = stamps.iter().all(|stamp| stamp.is_settled());
    Ok(is_settled.then(|| store::sha256(json!(stamps).to_string().as_bytes())))
}

fn still_waits(home: &Home, Arrived { entry, .. }: &Arrived) -> bool {
    let inbox = home.project(entry.project.clone()).agent(entry.to.clone()).inbox();
    // An inbox that cannot be read has not been emptied.
    inbox.join(entry.name()).try_exists().unwrap_or(true) || home.remote_staged_dir().join(entry.key()).exists()
}

impl Unhandled {
    /// All that this home lists. A page that it has lost is left out.
    pub fn all_here(&self, home: &Home) -> Result<Vec<Arrived>> {
        let mut all = self.mail.clone();
        for digest in &self.pages {
            if let Some(text) = page_text(home, digest)? {
                all.extend(mail_in(text.as_bytes())?);
            }
        }
        Ok(all)
    }

    /// All that a manifest lists, whose branch is at this commit.
    pub fn all_on_branch(&self, cache: &Cache, commit: &CommitId) -> Result<Vec<Arrived>> {
        let mut all = self.mail.clone();
        let blobs = cache.files(commit)?;
        for digest in &self.pages {
            let blob = blobs.get(Some(&cache.keys()?.own), digest, store::MAX_FILE_BYTES);
            let text = cache.read(blob.as_slice())?.pop().filter(|text| store::sha256(text) == *digest);
            let lacking = || fail!("this machine's branch lacks a list of its unhandled mail, or has another");
            all.extend(mail_in(&text.ok_or_else(lacking)?)?);
        }
        Ok(all)
    }

    /// Drops the latest mail that has been handled, and moves the oldest into pages while there is too much.
    pub fn trim(&mut self, home: &Home) -> Result<()> {
        self.mail.retain(|arrived| still_waits(home, arrived));
        while self.mail.len() > PAGE_LENGTH {
            let digest = write_page(home, self.mail[..PAGE_LENGTH].to_vec())?;
            self.pages.push(digest);
            self.mail.drain(..PAGE_LENGTH);
        }
        Ok(())
    }

    /// The pages that are to lie on the branch.
    pub fn page_texts(&self, home: &Home) -> Result<Vec<String>> {
        let text = |digest: &String| {
            page_text(home, digest)?.ok_or_else(|| fail!("{} is gone or damaged", page_path(home, digest).display()))
        };
        self.pages.iter().map(text).collect()
    }
}

impl SyncState {
    /// Drops what has been handled from the whole list.
    pub fn forget_handled(&mut self, home: &Home, remote: &Remote) -> Result<()> {
        self.unhandled.trim(home)?;
        if self.unhandled.pages.is_empty() {
            return Ok(());
        }
        let stamps = inbox_stamps(home, remote)?;
        if stamps.is_some() && stamps == self.inboxes {
            return Ok(());
        }
        let mut pages = Vec::new();
        for digest in &self.unhandled.pages {
            let Some(text) = page_text(home, digest)? else {
                self.unhandled.forgotten = self.serial;
                continue;
            };
            let mut mail = mail_in(text.as_bytes())?;
            let listed = mail.len();
            mail.retain(|arrived| still_waits(home, arrived));
            if mail.len() == listed {
                pages.push(digest.clone());
            } else if !mail.is_empty() {
                pages.push(write_page(home, mail)?);
            }
        }
        self.unhandled.pages = pages;
        self.inboxes = stamps;
        Ok(())
    }

    /// Call it once the state is saved.
    pub fn remove_old_pages(&self, home: &Home) -> Result<()> {
        let folder = home.remote_pages_dir();
        for file in store::list(&folder)? {
            if !self.unhandled.pages.iter().any(|digest| file.name.starts_with(digest)) {
                store::remove(&file.path(&folder))?;
            }
        }
        Ok(())
    }
}
