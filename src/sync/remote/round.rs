//! What one project and one other machine have for each other in one sync.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    code::{Checkout, Shipment},
    departures::{self, Letter},
    manifest::{self, Ask, Files, Manifest, Section, Share},
    sealing::Reader,
};
use crate::{
    base::{
        error::Result,
        git::CommitId,
        name::{AgentName, MachineName},
        time::Time,
    },
    fleet::{
        afar::{
            guest,
            halt::HaltOrder,
            pools::{self, Helper},
            presence,
            sender::{self, Word},
        },
        lifecycle::{Progress, RemoteTask, WorkRecord},
        plan::board::Board,
        task::Tasks,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::SILENCE_SECONDS,
        workspace::{Project, elsewhere::Elsewhere},
    },
};

/// A machine shows so many times in the longest silence that it is alive.
const PULSES_IN_A_SILENCE: i64 = 5;

/// What this machine is about to say to another.
#[derive(Default)]
pub struct Outgoing {
    pub section: Section,
    /// How many of our messages have had their receipts.
    pub confirmed: usize,
    /// The files of the packs that are offered.
    pub packs: Vec<PathBuf>,
}

pub struct Dealings<'a> {
    pub project: &'a Project,
    /// `None` if it has no repository with a commit.
    pub checkout: Option<&'a Checkout>,
    /// Whether it has one cannot be told.
    pub is_unreadable: bool,
    pub machine: &'a MachineName,
    /// `None` if nothing can be encrypted for it.
    pub reader: Option<&'a Reader>,
    /// `None` if the remote has lost its branch.
    pub manifest: Option<&'a Manifest>,
    /// What it has for us. `None` until it trusts us.
    pub heard: Option<&'a Section>,
    pub heard_at: Time,
    pub reachable_since: Time,
    pub now: Time,
}

impl<'a> Dealings<'a> {
    fn their_share(&self) -> Option<&'a Share> {
        self.heard?.projects.get(&self.project.name)
    }

    fn progress_of(&self, agent: &AgentName, remote: &RemoteTask) -> Option<&'a Progress> {
        self.heard?.progress.get(&manifest::key(&self.project.name, agent, &remote.sha256))
    }

    /// The tasks of which it is yet to say that they have ended.
    fn awaited<'b>(
        &self,
        open: &'b [WorkRecord],
        elsewhere: &Elsewhere,
    ) -> Vec<(&'b WorkRecord, &'b AgentName, &'b RemoteTask)> {
        let all = open.iter().flat_map(|work| work.remote.iter().chain(&work.late).map(move |(to, it)| (work, to, it)));
        all.filter(|(_, to, remote)| remote.is_awaited() && elsewhere.agents.get(to) == Some(self.machine)).collect()
    }

    fn helper<'b>(&self, elsewhere: &'b Elsewhere, free: &'b BTreeMap<AgentName, usize>) -> Result<Helper<'b>>
    where
        'a: 'b,
    {
        let Self { project, machine, heard_at, reachable_since, now, .. } = *self;
        let silence_seconds = ProjectSettings::of(project)?.get(&SILENCE_SECONDS) as i64;
        Ok(Helper { project, elsewhere, machine, free, heard_at, reachable_since, silence_seconds, now })
    }

    fn note_leave(&self) -> Result<Elsewhere> {
        let mut elsewhere = Elsewhere::read(self.project)?;
        let Some(manifest) = self.manifest else { return Ok(elsewhere) };
        let has_changed = match self.heard.is_some_and(|heard| heard.takes_answers) {
            true => elsewhere.answerable.insert(manifest.machine.clone()),
            false => elsewhere.answerable.remove(&manifest.machine),
        };
        if has_changed {
            elsewhere.save(self.project)?;
        }
        Ok(elsewhere)
    }

    /// Notes what it says of the tasks that were sent to it. The caller then has the project catch up.
    pub fn follow(&self, warnings: &mut Vec<String>) -> Result<()> {
        let elsewhere = self.note_leave()?;
        let open = WorkRecord::open(self.project)?;
        let awaited = self.awaited(&open, &elsewhere);
        if awaited.is_empty() {
            return Ok(());
        }
        let board = Board::read(self.project)?;
        for (work, to, remote) in awaited {
            // One that has come back, and that nobody else has yet, may go there again.
            let is_in_between = board.get(&work.id).is_some_and(|planned| planned.recall_from.is_some())
                || (work.late.contains_key(to) && remote.cancel.is_none());
            let Some(progress) = self.progress_of(to, remote).filter(|it| remote.progress.as_ref() != Some(it)) else {
                continue;
            };
            let word = Word { agent: &self.project.agent(to.clone()), machine: self.machine, work, remote, progress };
            if !is_in_between && let Err(error) = word.take_in() {
                warnings.push(format!("what {} says of {} is not taken in: {error}", self.machine, work.id));
            }
        }
        match self.their_share() {
            Some(share) => self.helper(&elsewhere, &share.free)?.call_back(&board),
            // With no word at all, only its silence counts.
            None => self
                .helper(&elsewhere, &elsewhere.agents.keys().map(|name| (name.clone(), 0)).collect())?
                .call_back(&board),
        }
    }

    fn has_namesake(&self, sender: &str) -> bool {
        let members = self.manifest.and_then(|manifest| manifest.contents.projects.get(&self.project.name));
        members.is_some_and(|members| members.keys().any(|other| **other == *sender))
    }

    /// Has a task's record say that it goes there. Returns false if it must wait.
    fn prepare_task(
        &self,
        letter: &Letter,
        id: &str,
        shipment: Option<&mut Shipment>,
        files: &mut Files,
    ) -> Result<bool> {
        let mut work = WorkRecord::read(self.project, id)?;
        let mut shipment = shipment;
        if work.remote.get(&letter.agent.name).is_none_or(|remote| remote.brief.is_none()) {
            let repository = shipment.as_mut().map(|it| it.repository_if_related()).transpose()?.flatten();
            let task = Tasks::read(&letter.agent, self.now)?.find(&letter.path.to_string_lossy())?;
            work = sender::send_away(&task, repository, self.now)?;
        }
        let start = work.remote.get(&letter.agent.name).and_then(|remote| remote.brief.as_ref()?.start.clone());
        match (start, shipment) {
            (Some(start), Some(shipment)) => shipment.offer(&work, &start, files),
            _ => Ok(true),
        }
    }

    /// Archives what has a receipt, or is cancelled and would never be taken. Returns the rest.
    fn unconfirmed(&self, outgoing: &mut Outgoing, warnings: &mut Vec<String>) -> Result<Vec<Letter>> {
        let mut left = Vec::new();
        for letter in departures::letters(self.project, self.machine, warnings)? {
            let sender = letter.message.sender().unwrap_or_default();
            let has_namesake = self.has_namesake(sender);
            let remote = letter.task().map(|id| WorkRecord::read(self.project, id)).and_then(Result::ok);
            let remote = remote.and_then(|mut work| work.remote.remove(&letter.agent.name));
            if self.heard.is_some_and(|heard| heard.receipts.contains(&letter.entry.key())) {
                if let (Some(id), None) = (letter.task(), &remote) {
                    self.prepare_task(&letter, id, None, &mut Files::default())?;
                }
                letter.archive()?;
                outgoing.confirmed += 1;
            } else if has_namesake
                && departures::withdraw_if_cancelled(&letter.agent, letter.message.id().unwrap_or_default())?
            {
                letter.archive()?;
            } else if remote.is_some_and(|remote| remote.cancel.is_some()) {
                // Its machine then says that it is cancelled, whether or not it has had it.
                letter.archive()?;
            } else {
                warnings.extend(has_namesake.then(|| format!(
                    "{} has its own {sender}, so it takes no mail from ours; cancel or remove {}, and send under a name that is only here",
                    self.machine,
                    letter.path.display()
                )));
                left.push(letter);
            }
        }
        Ok(left)
    }

    /// Returns whether it has got any of our pools' tasks.
    fn hand_out(&self, share: &mut Share) -> Result<bool> {
        let elsewhere = Elsewhere::read(self.project)?;
        let board = Board::read(self.project)?;
        share.wanted = pools::members_elsewhere(&board, &ProjectSettings::of(self.project)?, &elsewhere);
        share.wanted.retain(|agent| elsewhere.agents.get(agent) == Some(self.machine));
        let free = self.their_share().map(|theirs| theirs.free.clone()).unwrap_or_default();
        let helper = self.helper(&elsewhere, &free)?;
        let open = WorkRecord::open(self.project)?;
        let status_of = |id: &str, agent: &AgentName| {
            let late = open.iter().find(|work| work.id == id)?.late.get(agent)?;
            self.progress_of(agent, late).map(Progress::status)
        };
        let has_any = helper.settle_late(&open, status_of)? | helper.hand_out(&open)?;
        if has_any || helper.is_listened_to(&board, &open) {
            share.pulse_seconds = Some(helper.silence_seconds / PULSES_IN_A_SILENCE);
        }
        Ok(has_any)
    }

    /// Our free slots, and the sign that a worker is alive here.
    fn offer_help(&self, share: &mut Share, section: &mut Section) -> Result<()> {
        let Some(theirs) = self.their_share().filter(|it| !it.wanted.is_empty() || it.pulse_seconds.is_some()) else {
            return Ok(());
        };
        let served = presence::served_agents(self.project)?;
        for name in served.intersection(&theirs.wanted) {
            let free = presence::free_slots(&self.project.agent(name.clone()), self.now)?;
            share.free.extend(free.map(|free| (name.clone(), free)));
        }
        if let Some(seconds) = theirs.pulse_seconds.filter(|seconds| *seconds > 0 && !served.is_empty()) {
            let now = self.now.utc().timestamp();
            section.pulse = now - now % seconds;
        }
        Ok(())
    }

    /// Offers the work that was done here for that machine, until it has it.
    fn return_work(&self, open: &[WorkRecord], shipment: &mut Shipment, files: &mut Files) -> Result<()> {
        let Some(Checkout { repository, .. }) = self.checkout else { return Ok(()) };
        for (work, commit) in guest::results_for(self.project, open, self.machine)? {
            if shipment.has_arrived(&commit) {
                guest::note_returned(self.project, repository, &work.id, &commit)?;
            } else {
                shipment.offer(&work, &commit, files)?;
            }
        }
        Ok(())
    }

    fn ask(&self, work: &WorkRecord, to: &AgentName, remote: &RemoteTask) -> Ask {
        let takes_answers = self.heard.is_some_and(|heard| heard.takes_answers);
        Ask {
            project: self.project.name.clone(),
            to: to.clone(),
            sha256: remote.sha256.clone(),
            id: work.id.clone(),
            cancel: remote.cancel.clone(),
            brief: remote.brief.clone(),
            answer: remote.answer.clone(),
            told: if takes_answers { work.told.clone() } else { Vec::new() },
        }
    }

    /// Adds all that this project has for that machine. `has` are the commits that we can tell it of.
    pub fn pack(
        &self,
        has: Vec<CommitId>,
        outgoing: &mut Outgoing,
        files: &mut Files,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut letters = self.unconfirmed(outgoing, warnings)?;
        let Some(reader) = self.reader else { return Ok(()) };
        let mut share = Share { has, halt: HaltOrder::of(self.project)?, ..Share::default() };
        match self.hand_out(&mut share) {
            Ok(true) => letters = self.unconfirmed(outgoing, warnings)?,
            Ok(false) => {}
            Err(error) => warnings.push(format!("{} gets no task of a pool: {error}", self.machine)),
        }
        let helped = self.offer_help(&mut share, &mut outgoing.section);
        warnings.extend(helped.err().map(|error| format!("{} is told of no free slot: {error}", self.machine)));

        let both = self.checkout.zip(self.their_share());
        let mut shipment =
            both.map(|(checkout, theirs)| Shipment::new(self.project, checkout, self.machine, reader, theirs));
        let is_unknown = self.checkout.is_some() && self.their_share().is_none();
        for letter in letters {
            let is_ready = match letter.task() {
                Some(_) if self.is_unreadable => false,
                Some(_) if is_unknown => {
                    warnings.push(format!(
                        "tasks for {} wait until it has trusted this machine, joined {} and synced",
                        self.machine, self.project.name
                    ));
                    false
                }
                Some(id) => self.prepare_task(&letter, id, shipment.as_mut(), files).unwrap_or_else(|error| {
                    warnings.push(format!("{id} is not sent: {error}"));
                    false
                }),
                None => true,
            };
            if is_ready {
                files.add(reader, letter.text.into_bytes());
                outgoing.section.mail.push(letter.entry);
            }
        }

        let open = WorkRecord::open(self.project)?;
        for (work, to, remote) in self.awaited(&open, &Elsewhere::read(self.project)?) {
            outgoing.section.asks.push(self.ask(work, to, remote));
            let start = remote.brief.as_ref().and_then(|brief| brief.start.as_ref());
            let is_going_on = remote.cancel.is_none() && !work.late.contains_key(to);
            if is_going_on && let Some((start, shipment)) = start.zip(shipment.as_mut()) {
                let offered = shipment.offer(work, start, files);
                warnings
                    .extend(offered.err().map(|error| format!("the commits for {} are not sent: {error}", work.id)));
            }
        }
        if let Some(mut shipment) = shipment {
            let returned = self.return_work(&open, &mut shipment, files);
            warnings.extend(returned.err().map(|error| format!("work is not sent to {}: {error}", self.machine)));
            share.parcels = shipment.parcels;
            outgoing.packs.extend(shipment.packs);
        }
        // To say that it has no commits would have tasks come without theirs.
        if !self.is_unreadable {
            outgoing.section.projects.insert(self.project.name.clone(), share);
        }
        Ok(())
    }
}
