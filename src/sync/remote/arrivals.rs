//! Mail that comes from another machine. Each message is staged, then marked in the ledger, then moved to its inbox: so
//! one that is marked and still staged has yet to be moved, and one that is marked and not staged has arrived for good.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
};

use super::{
    cache::{AT_ONCE, Cache},
    manifest::{Arrived, MailEntry, Manifest},
    settings::{Remote, SyncState},
};
use crate::{
    base::{
        error::{Result, fail},
        git::{Blob, CommitId},
        name::{AgentName, MachineName, ProjectName},
        store, text,
    },
    protocol::{
        message::Message,
        workspace::{Agent, Home},
    },
};

pub struct Arrivals<'a> {
    pub home: &'a Home,
    pub remote: &'a Remote,
    pub cache: &'a Cache,
    pub state: &'a mut SyncState,
    pub warnings: &'a mut Vec<String>,
    pub delivered: usize,
}

impl Arrivals<'_> {
    pub fn mark(&self, key: &str) -> PathBuf {
        self.home.remote_ledger_dir().join(&key[..2]).join(key)
    }

    fn staged(&self, key: &str) -> PathBuf {
        self.home.remote_staged_dir().join(key)
    }

    pub fn has_arrived(&self, key: &str) -> bool {
        self.mark(key).exists() && !self.staged(key).exists()
    }

    pub fn agent(&self, project: &ProjectName, name: &AgentName) -> Result<Agent> {
        let project =
            Some(self.home.project(project.clone())).filter(|project| self.remote.projects.contains(&project.name));
        let agent = project.ok_or_else(|| fail!("its project has not joined the remote here"))?.agent(name.clone());
        agent.require_here().and_then(|()| agent.existing())
    }

    /// Its text and its sender, if it is what its entry says and, given a machine, is from an agent who lives there.
    fn inspect(&self, entry: &MailEntry, bytes: Vec<u8>, machine: Option<&MachineName>) -> Result<(String, Agent)> {
        let project = self.agent(&entry.project, &entry.to)?.project;
        if store::sha256(&bytes) != entry.sha256 {
            return Err(fail!("its bytes are not those that were signed for"));
        }
        let message = Message::parse(&bytes).map_err(|_| fail!("it is not a message"))?;
        let sender =
            project.agent(message.sender().unwrap_or_default().parse().map_err(|_| fail!("it names no sender"))?);
        match (sender.machine()?, String::from_utf8(bytes)) {
            (Some(place), Ok(text)) if machine.is_none_or(|machine| *machine == place) => Ok((text, sender)),
            _ => Err(fail!("its sender, {}, does not live there", sender.name)),
        }
    }

    fn deliver(&mut self, entries: &[(&MailEntry, Blob)], machine: Option<&MachineName>) -> Result<()> {
        for some in entries.chunks(AT_ONCE) {
            let mut sound = Vec::new();
            for ((entry, blob), bytes) in
                some.iter().zip(self.cache.read(&some.iter().map(|(_, blob)| blob).collect::<Vec<_>>())?)
            {
                match self.inspect(entry, bytes, machine) {
                    Ok((text, sender)) => sound.push((self.named(entry)?, blob, text, sender)),
                    Err(error) => self.warnings.push(format!(
                        "a message from {} for {} is not delivered: {error}",
                        machine.map_or("the remote", |it| it),
                        entry.to
                    )),
                }
            }
            // The sender's copy is how the tasks that wait for a reply find it.
            let copies = sound.iter().flat_map(|(entry, _, text, sender)| {
                [self.staged(&entry.key()), sender.outbox().join(&entry.file)].map(|path| (path, &**text))
            });
            store::create_all(&copies.collect::<Vec<_>>())?;
            store::create_all(&sound.iter().map(|(entry, ..)| (self.mark(&entry.key()), "")).collect::<Vec<_>>())?;
            for (entry, blob, ..) in &sound {
                let unhandled = &mut self.state.unhandled.mail;
                unhandled.retain(|arrived| arrived.entry != *entry);
                unhandled.push(Arrived { entry: entry.clone(), blob: blob.name.clone(), serial: self.state.serial });
            }
            self.state.unhandled.trim(self.home)?;
            self.state.save(self.home)?;
            for (entry, ..) in &sound {
                let (agent, staged) = (self.agent(&entry.project, &entry.to)?, self.staged(&entry.key()));
                if !agent.archive().join(&entry.file).exists()
                    && store::move_new(&staged, &agent.inbox().join(&entry.file))?
                {
                    self.delivered += 1;
                } else {
                    store::remove(&staged)?;
                }
            }
        }
        Ok(())
    }

    /// With a name that no other message of its agent has.
    fn named(&self, entry: &MailEntry) -> Result<MailEntry> {
        let (agent, name) = (self.agent(&entry.project, &entry.to)?, entry.name());
        let is_anothers = |folder: PathBuf| {
            store::read(&folder.join(&name)).map_or(true, |file| file.is_some_and(|file| file.sha256() != entry.sha256))
        };
        let is_listed = |other: &Arrived| {
            other.entry.file == name && other.entry.to == entry.to && other.entry.sha256 != entry.sha256
        };
        let is_taken = is_anothers(agent.inbox())
            || is_anothers(agent.archive())
            || self.state.unhandled.mail.iter().any(is_listed);
        Ok(MailEntry { file: if is_taken { format!("{}.yaml", entry.key()) } else { name }, ..entry.clone() })
    }

    /// Delivers what a trusted machine has for this one. Returns the receipts.
    pub fn receive(&mut self, manifest: &Manifest, commit: &CommitId) -> Result<BTreeSet<String>> {
        let offered = manifest.contents.to.get(&self.remote.machine).map_or(&[][..], |section| &section.mail);
        let mut names = HashSet::new();
        // Of two with one name, the second waits for the next sync, when the name is seen to be taken.
        let new: Vec<_> = offered
            .iter()
            .filter(|entry| !self.has_arrived(&entry.key()) && names.insert((&entry.project, &entry.to, entry.name())))
            .collect();
        if !new.is_empty() {
            let blobs = self.cache.files(commit)?;
            let own = Some(&self.cache.keys()?.own);
            let found: Vec<_> = new
                .iter()
                .filter_map(|entry| Some((*entry, blobs.get(own, &entry.sha256, store::MAX_FILE_BYTES)?.clone())))
                .collect();
            self.warnings.extend((found.len() < new.len()).then(|| {
                format!("{} lists mail that its branch lacks, or that is over the limit of 1 MiB", manifest.machine)
            }));
            self.deliver(&found, Some(&manifest.machine))?;
        }
        Ok(offered.iter().map(MailEntry::key).filter(|key| self.has_arrived(key)).collect())
    }

    /// Brings a home that was restored from an old copy up to what its own branch says: the mail that it has handled
    /// since is put away, and that which it had not handled is delivered again.
    pub fn catch_up(&mut self, manifest: &Manifest, commit: &CommitId) -> Result<()> {
        let own = &manifest.contents;
        let unhandled = own.unhandled.all_on_branch(self.cache, commit)?;
        let unhandled_keys: HashSet<String> = unhandled.iter().map(|arrived| arrived.entry.key()).collect();
        let known = self.state.unhandled.all_here(self.home)?;
        for Arrived { entry, serial, .. } in &known {
            if *serial > own.unhandled.forgotten && !unhandled_keys.contains(&entry.key()) {
                self.put_away(entry)?;
            }
        }
        let known_keys: HashSet<String> = known.iter().map(|arrived| arrived.entry.key()).collect();
        let (mut unlisted, lost): (Vec<_>, Vec<_>) =
            unhandled.into_iter().partition(|arrived| self.has_arrived(&arrived.entry.key()));
        self.deliver_again(&lost)?;
        if own.unhandled.forgotten > self.state.unhandled.forgotten {
            self.state.note_loss(
                "the remote does not list all of this machine's unhandled mail, so some that came after this home was \
                 copied may be missing; its senders must send it again"
                    .into(),
            );
        }
        let receipts = own.to.values().flat_map(|section| &section.receipts);
        let handled = receipts.filter(|key| !unhandled_keys.contains(*key));
        store::create_all(&handled.map(|key| (self.mark(key), "")).collect::<Vec<_>>())?;
        unlisted.retain(|arrived| !known_keys.contains(&arrived.entry.key()));
        self.state.unhandled.mail.extend(unlisted);
        self.state.unhandled.forgotten = self.state.unhandled.forgotten.max(own.unhandled.forgotten);
        self.state.serial = manifest.serial;
        self.state.save(self.home)
    }

    fn put_away(&self, entry: &MailEntry) -> Result<()> {
        let Ok(agent) = self.agent(&entry.project, &entry.to) else { return Ok(()) };
        let waiting = agent.inbox().join(entry.name());
        if waiting.exists() && !store::move_new(&waiting, &agent.archive().join(entry.name()))? {
            store::remove(&waiting)?;
        }
        Ok(())
    }

    /// From the history of the senders' branches, as far as the remote still has that.
    fn deliver_again(&mut self, lost: &[Arrived]) -> Result<()> {
        let names: Vec<String> = lost.iter().map(|arrived| arrived.blob.clone()).collect();
        let blobs = self.cache.find(&names)?;
        let found: Vec<_> =
            lost.iter().zip(blobs).filter_map(|(arrived, blob)| Some((&arrived.entry, blob?))).collect();
        if found.len() < lost.len() {
            self.cache.require_sound()?;
            let count = text::count(lost.len() - found.len(), "message");
            self.state.note_loss(format!("{count} that came after this home was copied must be sent again"));
        }
        self.deliver(&found, None)
    }
}
