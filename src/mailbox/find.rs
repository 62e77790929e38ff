//! The post is all the mail of one project, as one viewer may see it. A message is shown only if
//! it passes the intake of its receivers and of the viewer.

use std::path::{Path, PathBuf};

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    intake::{Intake, Mail, Received, message_files},
    summary::Summary,
};
use crate::{
    error::{ErrorKind, Result, fail},
    message::Message,
    name::AgentName,
    store::{self, Snapshot},
    text,
    time::Time,
    trust::verify::MessageAuth,
    word::words,
    workspace::{Agent, Project, config::VerifyMode},
};

words! {
    /// In the order in which a message moves, so that a scan cannot miss one that is moving.
    pub enum Folder { Inbox = "inbox", Archive = "archive", Outbox = "outbox" }
}

impl Folder {
    pub const EVERY: &[Self] = &[Self::Inbox, Self::Archive, Self::Outbox];
    pub const RECEIVED: &[Self] = &[Self::Inbox, Self::Archive];

    fn of(self, agent: &Agent) -> PathBuf {
        match self {
            Self::Inbox => agent.inbox(),
            Self::Archive => agent.archive(),
            Self::Outbox => agent.outbox(),
        }
    }
}

/// One copy of a message, with the bytes that were verified and parsed.
pub struct MessageFile {
    pub owner: Agent,
    pub folder: Folder,
    pub path: PathBuf,
    pub file: Snapshot,
    pub message: Message,
    pub auth: Option<MessageAuth>,
}

/// A whole message, as commands print it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FullMessage {
    #[serde(flatten)]
    pub summary: Summary,
    pub to: Vec<String>,
    pub created_at_utc: Time,
    pub expires_at: Option<String>,
    pub related_pr: Option<String>,
    pub related_packet: Option<String>,
    pub context_keys: Option<String>,
    pub body: String,
    pub path: String,
}

impl MessageFile {
    pub fn id(&self) -> String {
        self.message.identity(&self.file)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A message that gives no time is dated by its file.
    pub fn created(&self) -> Time {
        self.message.created().unwrap_or_else(|| self.written())
    }

    pub fn written(&self) -> Time {
        store::Stamp::from(&self.file.metadata).modified()
    }

    pub fn is_addressed_to_owner(&self) -> bool {
        self.message.recipients().contains(&&*self.owner.name)
    }

    pub fn summary(&self) -> Summary {
        Summary::readable(&self.message, self.auth.as_ref().map(|auth| auth.status))
    }

    pub fn in_full(&self) -> FullMessage {
        let message = &self.message;
        FullMessage {
            summary: self.summary(),
            to: message.recipients().into_iter().map(Into::into).collect(),
            created_at_utc: self.created(),
            expires_at: message.expiry_text().map(Into::into),
            related_pr: message.related_pr().map(Into::into),
            related_packet: message.related_packet().map(Into::into),
            context_keys: message.context_keys().map(Into::into),
            body: message.body().into(),
            path: self.path.to_string_lossy().into_owned(),
        }
    }
}

pub struct Mailboxes {
    intakes: Vec<(Agent, Intake)>,
    viewer: Option<AgentName>,
}

/// Picks the files that are worth verifying and parsing.
pub struct Sieve(Option<Regex>);

impl Sieve {
    pub const OPEN: Self = Self(None);

    /// Passes a file that may hold one of `texts`. YAML can escape or fold all but a run of ASCII
    /// messages, digits and hyphens, so each text's longest run stands for it.
    pub fn any_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let runs = |text: &'a str| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let longest: Vec<_> = texts.into_iter().filter_map(|text| runs(text).max_by_key(|run| run.len())).collect();
        Self(RegexBuilder::new(&longest.join("|")).unicode(false).case_insensitive(true).build().ok())
    }
}

impl Mailboxes {
    pub fn of_project(project: &Project, viewer: Option<AgentName>, now: Time) -> Result<Self> {
        let open = |agent| (Agent::clone(&agent), Intake::open(&agent, now));
        Ok(Self { intakes: project.agents()?.into_iter().map(open).collect(), viewer })
    }

    pub fn of_agent(agent: &Agent, now: Time) -> Self {
        Self { intakes: vec![(agent.clone(), Intake::open(agent, now))], viewer: Some(agent.name.clone()) }
    }

    pub fn has_mode(&self, mode: VerifyMode) -> bool {
        self.intakes.iter().any(|(_, intake)| intake.mode == mode)
    }

    /// The readable messages in `folders`, tray by tray and then by name.
    pub fn messages(&self, folders: &[Folder], sieve: &Sieve) -> Result<Vec<MessageFile>> {
        self.scan(folders, |_| true, sieve)
    }

    /// The same, of the files that `named` picks.
    pub fn scan(
        &self,
        folders: &[Folder],
        mut named: impl FnMut(&Path) -> bool,
        sieve: &Sieve,
    ) -> Result<Vec<MessageFile>> {
        let mut messages = Vec::new();
        for &tray in folders {
            for owner in &self.intakes {
                let folder = tray.of(&owner.0);
                let mut files = message_files(&folder)?;
                files.retain(|file| named(&file.path(&folder)));
                messages.extend(store::read_each(&folder, &files, |_, path, read| {
                    let file =
                        read.ok().filter(|file| sieve.0.as_ref().is_none_or(|sieve| sieve.is_match(&file.bytes)))?;
                    self.open(owner, tray, path, file).ok()
                }));
            }
        }
        Ok(messages)
    }

    fn open(
        &self,
        (owner, intake): &(Agent, Intake),
        tray: Folder,
        path: PathBuf,
        file: Snapshot,
    ) -> Result<MessageFile> {
        let pass = |intake: &Intake| match intake.judge(&file.bytes) {
            Received::Readable(mail) => Ok(mail),
            Received::Held(hold) => Err(fail!("it is held, because {}", hold.reason).hint(hold.remedy).refused()),
            Received::Invalid(error) => Err(fail!("{error}")),
        };
        let Mail { message, auth } = match tray {
            Folder::Outbox => {
                Mail { message: Message::parse(&file.bytes).map_err(|fault| fail!("{fault}"))?, auth: None }
            }
            _ => pass(intake)?,
        };
        if self.viewer.as_ref() != Some(&owner.name) {
            for (other, intake) in self.intakes.iter().filter(|(_, intake)| intake.mode == VerifyMode::Enforce) {
                let receives = tray == Folder::Outbox && message.recipients().contains(&&*other.name);
                if receives || self.viewer.as_ref() == Some(&other.name) {
                    pass(intake)?;
                }
            }
        }
        Ok(MessageFile { owner: owner.clone(), folder: tray, path, file, message, auth })
    }

    /// The mail that an id, a part of one, or a path names.
    pub fn find(&self, typed: &str, folders: &[Folder]) -> Result<MessageFile> {
        if typed.contains('/') || store::is_yaml_name(typed) {
            return self.at(Path::new(typed), folders);
        }
        // A file's name nearly always starts with the time in its id, so those files go first.
        let stamp = typed.split('-').nth(1).filter(|stamp| stamp.len() >= 12).unwrap_or(typed).as_bytes();
        let likely = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(stamp));
        let sieve = if typed.starts_with("unnamed-") { Sieve::OPEN } else { Sieve::any_of([typed]) };
        let exact = self.scan(folders, likely, &Sieve::OPEN)?.into_iter().find(|mail| mail.id() == typed);
        let found = exact.map_or_else(|| self.messages(folders, &sieve), |mail| Ok(vec![mail]))?;
        let mut named = by_id(found, typed, MessageFile::id)?;
        Ok(named.swap_remove(0))
    }

    fn at(&self, path: &Path, folders: &[Folder]) -> Result<MessageFile> {
        let name = path.file_name().unwrap_or_default();
        let folder = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
        for owner in &self.intakes {
            let is_here = |tray: &Folder| folder.is_some() && tray.of(&owner.0).canonicalize().ok() == folder;
            // A path into the inbox still names its message after archiving.
            for &tray in folders.iter().skip_while(|tray| !is_here(tray)) {
                let path = tray.of(&owner.0).join(name);
                if let Some(file) = store::read(&path)? {
                    return self.open(owner, tray, path.clone(), file).map_err(|error| error.in_file(&path));
                }
            }
        }
        let owners = text::list(self.intakes.iter().map(|(agent, _)| &agent.name));
        Err(fail!("{} is not a message in the {} of {owners}", path.display(), text::list(folders)))
    }
}

/// The viewer's own copy of a message, or else any in the project.
pub fn read(project: &Project, viewer: Option<AgentName>, typed: &str, now: Time) -> Result<MessageFile> {
    match viewer.clone().map(|name| Mailboxes::of_agent(&project.agent(name), now).find(typed, Folder::EVERY)) {
        Some(Ok(mail)) => Ok(mail),
        Some(Err(held)) if held.kind == ErrorKind::Refused => Err(held),
        _ => Mailboxes::of_project(project, viewer, now)?.find(typed, Folder::EVERY),
    }
}

/// The items of the one id that is `typed`, or else that holds it. Never empty.
pub fn by_id<T>(mut items: Vec<T>, typed: &str, id: impl Fn(&T) -> String) -> Result<Vec<T>> {
    let has_exact = items.iter().any(|item| id(item) == typed);
    items.retain(|item| if has_exact { id(item) == typed } else { !typed.is_empty() && id(item).contains(typed) });
    let ids: std::collections::BTreeSet<_> = items.iter().map(id).collect();
    match ids.len() {
        1 => Ok(items),
        0 => Err(fail!("no readable message has {typed:?} in its id")
            .hint("`oacp inbox` lists what waits and what is held, and `oacp pending` what waits for a person")),
        count => Err(fail!("{typed:?} is in {count} ids, such as {}", text::list(ids.iter().take(3)))
            .hint("give more of the id")),
    }
}
