//! One sync: fetch, take in what is for this machine, and push if our branch no longer says what is true.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::Serialize;
use serde_json::json;

use super::{
    arrivals::Arrivals,
    cache::Cache,
    code::Checkout,
    departures,
    manifest::{self, Contents, Files, Manifest, Member, Section},
    roster,
    round::{Dealings, Outgoing},
    settings::{LastSeen, Pulse, Remote, SyncState},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        git::CommitId,
        name::{AgentName, MachineName, ProjectName},
        store,
        time::Time,
    },
    fleet::review,
    protocol::workspace::{Home, Project},
};

/// How often a push is tried, since one of a killed sync may land just before it.
const TRIES: usize = 3;
/// On a host with a rate limit, all machines together push once in this many seconds.
const PUSH_SECONDS: i64 = 10;
pub(super) const NOT_UPGRADED: &str =
    "runs a release that cannot read encrypted mail, so all for it waits here until it is upgraded and has synced";

#[derive(Default, Serialize)]
pub struct Synced {
    /// Messages that have arrived here, and those whose receipt has come.
    pub received: usize,
    pub confirmed: usize,
    /// Those that still wait for a receipt.
    pub unsent: usize,
    pub pushed: bool,
}

/// What the remote has: each branch's commit, our own manifest, and those of the trusted machines.
struct Fetched {
    tips: BTreeMap<MachineName, CommitId>,
    own: Option<Manifest>,
    others: Vec<Manifest>,
}

impl Fetched {
    fn manifest_of(&self, machine: &MachineName) -> Option<&Manifest> {
        self.others.iter().find(|other| other.machine == *machine)
    }
}

type Members = BTreeMap<ProjectName, BTreeMap<AgentName, Member>>;
/// For each project, the commits that one other machine is told that we have.
type Holdings = BTreeMap<ProjectName, Vec<CommitId>>;

/// A sync's holder has the remote's lock.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub home: &'a Home,
    pub remote: &'a Remote,
    pub env: &'a Env,
    /// It leaves out a push that would come too soon after the last.
    pub is_paced: bool,
    /// It takes our branch from whichever key has it.
    pub replaces: bool,
}

impl Exchange<'_> {
    /// The manifests of our own branch and of the trusted machines. The others are only noted, and read only when new.
    fn fetch(&self, cache: &Cache, state: &mut SyncState, warnings: &mut Vec<String>) -> Result<Fetched> {
        let remote = self.remote;
        let tips = cache.fetch()?;
        let mut wanted = tips.clone();
        let mut own = None;
        let mut others = Vec::new();
        wanted.retain(|name, commit| {
            *name == remote.machine
                || remote.trusted.contains_key(name)
                || state.seen.get(name).is_none_or(|seen| seen.commit != *commit)
        });
        state.seen.retain(|name, _| tips.contains_key(name) || remote.trusted.contains_key(name));
        for (name, manifest) in cache.manifests(&wanted)? {
            match (manifest, remote.trusted.get(&name)) {
                (Ok(manifest), _) if name == remote.machine && manifest.key == remote.key => own = Some(manifest),
                (Ok(_), _) if name == remote.machine && !self.replaces => {
                    return Err(fail!("another machine has the name {name} on this remote")
                        .hint("join under another name, or with --replace if that was this one")
                        .refused());
                }
                _ if name == remote.machine => {}
                (Ok(manifest), believed) => {
                    let last_seen = LastSeen {
                        commit: tips[&name].clone(),
                        fingerprint: manifest.key.kid(),
                        written_at_utc: manifest.written(),
                        reader: manifest.reader.clone(),
                    };
                    match believed {
                        Some(fingerprint) if *fingerprint != last_seen.fingerprint => warnings.push(format!(
                            "{name} has another key now, and nothing of it is delivered until it is trusted again"
                        )),
                        Some(_) if manifest.reader.is_none() => {
                            warnings.push(format!("{name} {NOT_UPGRADED}"));
                            others.push(manifest);
                        }
                        Some(_) => others.push(manifest),
                        None => {}
                    }
                    state.seen.insert(name, last_seen);
                }
                (Err(error), believed) => warnings.extend(believed.map(|_| error.message)),
            }
        }
        let mut sealed: Vec<_> = own.iter_mut().chain(&mut others).map(|it| (&tips[&it.machine], it)).collect();
        for machine in cache.open_parts(&mut sealed)? {
            warnings.push(format!("the branch of {machine} lacks what was signed for, so nothing of it is used"));
            others.retain(|other| other.machine != machine);
            own.take_if(|own| own.machine == machine);
        }
        // Nobody could be heard from before the remote had its branches again.
        if own.is_none() || state.error.is_some() || state.reachable_since_utc.is_none() {
            state.reachable_since_utc = Some(Time::now());
        }
        Ok(Fetched { tips, own, others })
    }

    fn adopt_agents(
        &self,
        members: &Members,
        others: &[Manifest],
        state: &mut SyncState,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let theirs: Vec<_> = others.iter().map(|other| (&other.machine, &other.contents.projects)).collect();
        let roster = store::sha256(json!([members, theirs]).to_string().as_bytes());
        if state.roster != roster {
            for project in self.remote.projects(self.home) {
                for other in others {
                    warnings.extend(roster::adopt(&project, other, Time::now())?);
                }
            }
            state.roster = roster;
        }
        Ok(())
    }

    /// By the project's name. One that cannot be read is left out, and then its tasks wait.
    fn checkouts(&self, state: &mut SyncState, warnings: &mut Vec<String>) -> BTreeMap<ProjectName, Option<Checkout>> {
        let mut checkouts = BTreeMap::new();
        for project in self.remote.projects(self.home) {
            match Checkout::of(&project, state.landmarks.get(&project.name)) {
                Ok(checkout) => {
                    state.landmarks.extend(checkout.iter().map(|it| (project.name.clone(), it.landmarks.clone())));
                    checkouts.insert(project.name, checkout);
                }
                Err(error) => warnings.push(format!("no task of {} leaves this machine: {error}", project.name)),
            }
        }
        checkouts
    }

    fn heard<'b>(&self, fetched: &'b Fetched, machine: &MachineName) -> Option<&'b Section> {
        fetched.manifest_of(machine)?.contents.to.get(&self.remote.machine)
    }

    /// Takes in each machine's commits, and then its mail. Returns the start of what each is told, and the commits that each
    /// project has.
    fn take_in(
        &self,
        fetched: &Fetched,
        checkouts: &BTreeMap<ProjectName, Option<Checkout>>,
        arrivals: &mut Arrivals,
    ) -> Result<BTreeMap<MachineName, (Outgoing, Holdings)>> {
        let mut all = BTreeMap::new();
        for machine in self.remote.trusted.keys() {
            let heard = self.heard(fetched, machine);
            let mut holdings = Holdings::new();
            for (name, checkout) in checkouts {
                let Some(checkout) = checkout else { continue };
                let theirs = heard.and_then(|heard| heard.projects.get(name)).zip(fetched.tips.get(machine));
                holdings.insert(name.clone(), checkout.receive(machine, theirs, arrivals.cache, arrivals.warnings)?);
            }
            let told = fetched.own.as_ref().and_then(|own| own.contents.to.get(machine));
            let mut section = Section {
                takes_answers: self.remote.approvers.contains(machine),
                pulse: told.map_or(0, |told| told.pulse),
                ..Section::default()
            };
            if let Some((manifest, heard)) = fetched.manifest_of(machine).zip(heard) {
                arrivals.prepare_for(heard, machine)?;
                section.receipts = arrivals.receive(manifest, &fetched.tips[machine])?;
                section.progress = arrivals.progress_for(heard, machine, told, self.env);
                if arrivals.state.pulses.get(machine).is_none_or(|last| last.value != heard.pulse) && heard.pulse != 0 {
                    arrivals
                        .state
                        .pulses
                        .insert(machine.clone(), Pulse { value: heard.pulse, seen_at_utc: Time::now() });
                }
            }
            all.insert(machine.clone(), (Outgoing { section, ..Outgoing::default() }, holdings));
        }
        Ok(all)
    }

    /// Mail is packed after a task's state is read, so that no task is told as ended before its reply is sent.
    fn pack(
        &self,
        fetched: &Fetched,
        checkouts: &BTreeMap<ProjectName, Option<Checkout>>,
        all: &mut BTreeMap<MachineName, (Outgoing, Holdings)>,
        state: &SyncState,
        warnings: &mut Vec<String>,
    ) -> Result<Files> {
        let now = Time::now();
        let mut files = Files::default();
        for project in &self.remote.projects(self.home) {
            let dealings = |machine| Dealings {
                project,
                checkout: checkouts.get(&project.name).and_then(Option::as_ref),
                is_unreadable: !checkouts.contains_key(&project.name),
                machine,
                reader: self.remote.reader_of(machine, state),
                manifest: fetched.manifest_of(machine),
                heard: self.heard(fetched, machine),
                heard_at: state.pulses.get(machine).map_or(Time::EPOCH, |pulse| pulse.seen_at_utc),
                reachable_since: state.reachable_since_utc.unwrap_or(now),
                now,
            };
            for machine in self.remote.trusted.keys() {
                dealings(machine).follow(warnings)?;
            }
            review::conclude::catch_up(project, self.env, warnings);
            for machine in self.remote.trusted.keys() {
                let Some((outgoing, holdings)) = all.get_mut(machine) else { continue };
                let has = holdings.remove(&project.name).unwrap_or_default();
                dealings(machine).pack(has, outgoing, &mut files, warnings)?;
            }
        }
        Ok(files)
    }

    fn remove_packs_but(&self, offered: &BTreeSet<&PathBuf>) -> Result<()> {
        let folder = self.home.remote_packs_dir();
        let paths = store::list(&folder)?.into_iter().map(|file| file.path(&folder));
        paths.filter(|path| !offered.contains(path)).try_for_each(|path| store::remove(&path).map(drop))
    }

    /// Returns whether it has pushed. The error of a push is returned apart, since that is worth another try.
    fn push(
        &self,
        cache: &Cache,
        fetched: &Fetched,
        contents: Contents,
        mut files: Files,
        state: &mut SyncState,
    ) -> Result<Result<bool>> {
        let Self { home, remote, .. } = *self;
        let tip = fetched.tips.get(&remote.machine);
        let own = &cache.keys()?.own;
        let is_as_said = fetched.own.as_ref().is_some_and(|it| it.reader.is_some() && it.contents == contents);
        let is_current = is_as_said && tip.map_or(Ok(false), |tip| cache.has_written(tip))?;
        let micros = Time::now().utc().timestamp_micros();
        let gap = PUSH_SECONDS * (1 + remote.trusted.len() as i64) * 1_000_000;
        if is_current || (self.is_paced && !remote.is_near() && (0..gap).contains(&(micros - state.serial))) {
            return Ok(Ok(false));
        }
        match state.unhandled.page_texts(home) {
            Ok(pages) => pages.into_iter().for_each(|page| drop(files.add(own, page.into_bytes()))),
            Err(error) => {
                // The next try then reads each page, and notes that this one is lost.
                state.inboxes = None;
                return Ok(Err(error));
            }
        }
        state.serial = micros.max(state.serial + 1);
        state.save(home)?;
        let manifest = Manifest {
            version: manifest::VERSION,
            machine: remote.machine.clone(),
            key: remote.key.clone(),
            reader: Some(own.clone()),
            serial: state.serial,
            parts: BTreeMap::new(),
            contents,
        };
        let text = manifest.sign(remote.private_key(home)?, own, &mut files);
        Ok(cache.push(&remote.machine, tip, text, &files).map(|()| true))
    }

    /// Returns the error of a push apart, since that is worth another try.
    fn round(
        &self,
        cache: &Cache,
        state: &mut SyncState,
        synced: &mut Synced,
        warnings: &mut Vec<String>,
    ) -> Result<Result<()>> {
        let Self { home, remote, .. } = *self;
        let projects = remote.projects(home);
        let fetched = self.fetch(cache, state, warnings)?;
        let members_of = |project: &Project| Ok((project.name.clone(), roster::members(project, false, Time::now())?));
        let members: Members = projects.iter().map(members_of).collect::<Result<_>>()?;
        self.adopt_agents(&members, &fetched.others, state, warnings)?;
        let checkouts = self.checkouts(state, warnings);

        let mut arrivals = Arrivals { home, remote, cache, state, warnings, delivered: 0 };
        if let Some(own) = fetched.own.as_ref().filter(|own| own.serial > arrivals.state.serial) {
            departures::catch_up(&projects, own, cache, &fetched.tips[&remote.machine], arrivals.warnings)?;
            arrivals.catch_up(own, &fetched.tips[&remote.machine])?;
        }
        let mut all = self.take_in(&fetched, &checkouts, &mut arrivals)?;
        synced.received += arrivals.delivered;
        state.forget_handled(home, remote)?;

        let files = self.pack(&fetched, &checkouts, &mut all, state, warnings)?;
        self.remove_packs_but(&all.values().flat_map(|(outgoing, _)| &outgoing.packs).collect())?;
        let mut contents = Contents { projects: members, unhandled: state.unhandled.clone(), ..Contents::default() };
        for (machine, (outgoing, _)) in all {
            synced.confirmed += outgoing.confirmed;
            if let Some(reader) = remote.reader_of(&machine, state) {
                contents.readers.insert(machine.clone(), reader.clone());
                contents.to.insert(machine, outgoing.section);
            }
        }
        Ok(self.push(cache, &fetched, contents, files, state)?.map(|pushed| synced.pushed = pushed))
    }

    fn rounds(&self, cache: &Cache, state: &mut SyncState, synced: &mut Synced, noted: &mut Vec<String>) -> Result<()> {
        let tries = if self.is_paced { 1 } else { TRIES };
        for _ in 1..tries {
            if self.round(cache, state, synced, noted)?.is_ok() {
                return Ok(());
            }
        }
        self.round(cache, state, synced, noted)?
    }

    /// A cache that turns out to be damaged is made anew, since the remote has all that it held.
    fn exchange(&self, state: &mut SyncState, synced: &mut Synced, noted: &mut Vec<String>) -> Result<()> {
        let url = &self.remote.url;
        let open = |keys| Cache::open(self.home, url, Some(keys));
        let opened = open(self.remote.keys(self.home)?);
        let outcome = opened.as_ref().map_err(Error::clone).and_then(|cache| self.rounds(cache, state, synced, noted));
        let is_sound =
            || opened.as_ref().is_ok_and(|cache| cache.require_sound().is_ok() && !cache.is_of_other_format());
        if outcome.is_ok() || is_sound() {
            return outcome;
        }
        drop(opened);
        store::remove_folder_at_once(&self.home.remote_cache())?;
        let cache = open(self.remote.keys(self.home)?)?;
        noted.push("the cache of the remote was damaged or did not fit it, and is made anew".into());
        self.rounds(&cache, state, synced, noted)
    }

    pub fn run(&self, warnings: &mut Vec<String>) -> Result<Synced> {
        let mut state = SyncState::of(self.home);
        let mut synced = Synced::default();
        let mut noted = Vec::new();
        let outcome = self.exchange(&mut state, &mut synced, &mut noted);
        noted.extend(state.recent_losses(Time::now()));
        state.warnings = noted.into_iter().collect::<BTreeSet<_>>().into_iter().take(20).collect();
        warnings.extend(state.warnings.clone());
        state.error = outcome.as_ref().err().map(|error| error.message.clone());
        state.synced_at_utc = if outcome.is_ok() { Some(Time::now()) } else { state.synced_at_utc };
        outcome.and(state.save(self.home))?;
        state.remove_old_pages(self.home)?;
        Ok(Synced { unsent: departures::unsent(&self.remote.projects(self.home))?.values().sum(), ..synced })
    }
}

pub fn sync(home: &Home, env: &Env, warnings: &mut Vec<String>) -> Result<Synced> {
    let _lock = Remote::of(home).and_then(|_| Remote::lock(home))?;
    Exchange { home, remote: &Remote::of(home)?, env, is_paced: false, replaces: false }.run(warnings)
}
