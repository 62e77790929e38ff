//! The board is the one file of a project's open planned tasks. Saving it is what adds a plan or gives a pool's task to
//! an agent; delivery follows, and can be done again by anyone. Its lock is taken after any agent's.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Deref,
    path::PathBuf,
};

use log::debug;
use serde::{Deserialize, Serialize};

use super::{
    batch::{self, Batch, Ids, Written},
    plan_record::PlanRecord,
};
use crate::{
    base::{
        error::{Error, Result, fail},
        name::{AgentName, file_stem, is_short_for},
        store::{self, Guarded, Lock, Versioned},
        time::Time,
    },
    fleet::lifecycle::{BoardEvent, BoardWrite, Planned, Refusal, Standing, TaskError, decide},
    protocol::{
        config::project::ProjectSettings,
        message::Kind,
        workspace::{Agent, Project},
    },
};

#[derive(Default, Serialize, Deserialize)]
pub struct Board {
    version: Versioned,
    /// The batch that was added last, which may still lack its name.
    pub unsealed: Option<String>,
    /// By id.
    tasks: BTreeMap<String, Planned>,
}

#[derive(Serialize, Deserialize)]
struct Cancelled {
    version: Versioned,
    task: Planned,
}

/// The tasks that were cancelled before they were delivered, and have this in their id.
pub fn cancelled(project: &Project, part: &str, since: Time) -> Result<Vec<Planned>> {
    let folder = project.cancelled_dir();
    let is_recent =
        |file: &&store::Listed| store::Stamp::of(&file.path(&folder)).is_some_and(|stamp| stamp.modified() >= since);
    let load = |file: &store::Listed| store::load(&file.path(&folder)).transpose();
    store::list(&folder)?
        .iter()
        .filter(|file| file.name.contains(part))
        .filter(is_recent)
        .filter_map(load)
        .map(|file| file.map(|it: Cancelled| it.task))
        .collect()
}

/// The tasks that were cancelled before they were delivered, and that `typed` may name.
pub fn cancelled_named(project: &Project, typed: &str) -> Result<Vec<Planned>> {
    let mut tasks = cancelled(project, typed, Time::EPOCH)?;
    tasks.retain(|planned| is_short_for(typed, &planned.id));
    Ok(tasks)
}

impl Board {
    pub fn read(project: &Project) -> Result<Self> {
        Ok(store::load(&project.board_file())?.unwrap_or_default())
    }

    pub fn edit(project: &Project) -> Result<Editing<'_>> {
        let _lock = Lock::beside(Guarded::Board, &project.board_file())?;
        let mut board = Self::read(project)?;
        board.unsealed.take().map(|name| seal(project, &name)).transpose()?;
        Ok(Editing { _lock, project, board })
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Planned> {
        self.tasks.values()
    }

    pub fn get(&self, id: &str) -> Option<&Planned> {
        self.tasks.get(id)
    }

    /// The task that an id, or a part of one, names.
    pub fn find(&self, typed: &str) -> Result<Option<&Planned>> {
        let mut found = self.tasks().filter(|planned| is_short_for(typed, &planned.id));
        match (self.get(typed), found.next(), found.next()) {
            (None, Some(one), Some(other)) => {
                Err(fail!("{typed:?} is in several ids, such as {}, {}", one.id, other.id)
                    .hint("give more of the id, which `oacp task list` shows"))
            }
            (exact, only, _) => Ok(exact.or(only)),
        }
    }

    /// A task that is in no inbox, and whether it was cancelled.
    pub fn undelivered(&self, project: &Project, typed: &str) -> Result<Option<(Planned, bool)>> {
        if let Some(planned) = self.find(typed)? {
            return Ok((!planned.is_delivered).then(|| (planned.clone(), false)));
        }
        let only = <[_; 1]>::try_from(cancelled_named(project, typed)?).ok();
        Ok(only.map(|[planned]| (planned, true)))
    }

    /// The ids of the tasks that others wait for, each with those others.
    pub fn awaited(&self) -> HashMap<&str, Vec<&str>> {
        let mut awaited = HashMap::<_, Vec<_>>::new();
        self.tasks().for_each(|planned| {
            planned.waiting_for.iter().for_each(|id| awaited.entry(&**id).or_default().push(&*planned.id))
        });
        awaited
    }

    /// The tasks of the agent's pools that it could take now.
    pub fn offers<'a>(&'a self, agent: &Agent) -> impl Iterator<Item = &'a Planned> {
        let settings = std::cell::LazyCell::new(|| ProjectSettings::of(&agent.project));
        let mut memberships = HashMap::new();
        let is_member = move |planned: &&'a Planned| {
            *memberships.entry(&planned.pool).or_insert_with(|| {
                let pool = settings.as_ref().map(|it| planned.pool.as_ref().and_then(|name| it.pool(name)));
                pool.is_ok_and(|pool| pool.is_none_or(|pool| pool.contains(&agent.name)))
            })
        };
        self.tasks().filter(|planned| planned.is_offered_to(&agent.name)).filter(is_member)
    }

    /// The next of those. A review goes first, since other work waits for it.
    pub fn offer(&self, agent: &Agent, fits: impl Fn(&Planned) -> bool) -> Option<&Planned> {
        let offers = self.offers(agent).filter(|planned| fits(planned));
        offers.min_by_key(|planned| (planned.priority, planned.kind != Kind::ReviewRequest, planned.created_at_utc))
    }

    /// Makes the next task of the agent's pools its own, and returns where that now is.
    pub fn claim(&self, agent: &Agent, fits: impl Fn(&Planned) -> bool, now: Time) -> Result<Option<PathBuf>> {
        if self.offer(agent, &fits).is_none() {
            return Ok(None);
        }
        let mut editing = Self::edit(&agent.project)?;
        let Some(planned) = editing.offer(agent, fits).cloned() else { return Ok(None) };
        let path = planned.mail(agent, now)?.path;
        editing.apply(&planned.id, BoardEvent::Claimed(agent.name.clone()))?;
        editing.save()?;
        let faults = editing.deliver()?;
        editing.save()?;
        let is_delivered = editing.get(&planned.id).is_none_or(|it| it.is_delivered) && path.exists();
        if is_delivered { Ok(Some(path)) } else { faults.into_iter().next().map_or(Ok(None), Err) }
    }
}

/// The board under its lock.
pub struct Editing<'a> {
    _lock: Lock,
    project: &'a Project,
    board: Board,
}

impl Deref for Editing<'_> {
    type Target = Board;

    fn deref(&self) -> &Board {
        &self.board
    }
}

impl Editing<'_> {
    pub fn save(&self) -> Result<()> {
        let path = self.project.board_file();
        if self.tasks.is_empty() && self.unsealed.is_none() {
            store::remove(&path).map(drop)
        } else {
            store::save_if_changed(&path, &self.board)
        }
    }

    /// The one way in which a task on the board changes. The caller saves the board.
    pub fn apply(&mut self, id: &str, event: BoardEvent) -> Result<(), TaskError> {
        debug!("{event:?} on {id}, which is on the board");
        let writes = decide(Standing::on_board(self.get(id)), event.into()).map_err(|refusal| refusal.of(id))?;
        match writes.board {
            Some(BoardWrite::Save(planned)) => self.board.tasks.insert(id.into(), *planned),
            Some(BoardWrite::Remove) => self.board.tasks.remove(id),
            None => None,
        };
        Ok(())
    }

    /// Applies an event to each task that waits for this one.
    pub fn tell_dependants(&mut self, id: &str, event: &BoardEvent) -> Result<()> {
        let waiting = self.tasks().filter(|other| other.waiting_for.iter().any(|awaited| awaited == id));
        for dependant in waiting.map(|other| other.id.clone()).collect::<Vec<_>>() {
            self.apply(&dependant, event.clone())?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Board> {
        self.save().map(|()| self.board)
    }

    /// Puts prerequisites on the board, unless they are there.
    pub fn keep(&mut self, awaited: Vec<Planned>) {
        for planned in awaited {
            self.board.tasks.entry(planned.id.clone()).or_insert(planned);
        }
    }

    /// Adds new tasks, or new texts of those that are there, and saves the board.
    pub fn add(&mut self, name: &str, ids: Ids, tasks: Vec<(Planned, Written)>) -> Result<()> {
        batch::draft(self.project, name, ids, tasks.iter().map(|(planned, texts)| (&*planned.id, texts)))?;
        self.board.tasks.extend(
            tasks.into_iter().map(|(planned, _)| (planned.id.clone(), Planned { batch: Some(name.into()), ..planned })),
        );
        self.board.unsealed = Some(name.into());
        self.save()?;
        self.board.unsealed = None;
        seal(self.project, name)
    }

    /// Takes a task off the board before it is delivered, and saves the board.
    pub fn cancel(&mut self, id: &str) -> Result<(), TaskError> {
        let task = self.get(id).cloned().ok_or_else(|| Refusal::Absent.of(id))?;
        self.apply(id, BoardEvent::Cancelled)?;
        let path = self.project.cancelled_dir().join(format!("{}.json", file_stem(id)));
        store::save(&path, &Cancelled { version: Versioned, task })?;
        Ok(self.save()?)
    }

    /// The tasks that are due, each with its text, by agent. Also returns why any has no text.
    fn due(&self) -> (BTreeMap<AgentName, Vec<Delivery>>, Vec<Error>) {
        let mut batches = BTreeMap::new();
        let mut due = BTreeMap::<_, Vec<_>>::new();
        let mut faults = Vec::new();
        for planned in self.tasks().filter(|planned| planned.is_due()) {
            let Some(holder) = &planned.holder else { continue };
            let batch = batches.entry(&planned.batch).or_insert_with(|| planned.batch(self.project));
            match batch.as_ref().map_err(Error::clone).and_then(|batch| batch.text(&planned.id, holder)) {
                Ok(text) => due.entry(holder.clone()).or_default().push(Delivery { planned: planned.clone(), text }),
                Err(fault) => faults.push(fault),
            }
        }
        (due, faults)
    }

    /// Puts each task that is due in its agent's inbox, unless it has been there. Returns why any could not be.
    pub fn deliver(&mut self) -> Result<Vec<Error>> {
        let (due, mut faults) = self.due();
        for (holder, deliveries) in due {
            if let Err(fault) = put(self.project.agent(holder), &deliveries) {
                faults.push(fault);
                continue;
            }
            for delivery in deliveries {
                self.apply(&delivery.planned.id, BoardEvent::Delivered)?;
            }
        }
        let awaited: BTreeSet<_> = self.tasks().flat_map(|planned| planned.waiting_for.clone()).collect();
        self.board.tasks.retain(|id, planned| !planned.is_plain_mail() || awaited.contains(id));
        faults.dedup_by(|one, other| one.message == other.message);
        Ok(faults)
    }
}

/// Gives their names to the batch that the board has, and to the record of its plan.
fn seal(project: &Project, name: &str) -> Result<()> {
    batch::seal(project, name)?;
    PlanRecord::seal(project, name)
}

struct Delivery {
    planned: Planned,
    text: String,
}

fn put(agent: Agent, deliveries: &[Delivery]) -> Result<()> {
    let agent = agent.existing()?;
    let mut files = Vec::new();
    for Delivery { planned, text } in deliveries {
        let senders_copy = agent.project.agent(planned.from.parse()?).outbox().join(&planned.file);
        if !planned.earlier.is_empty() {
            store::remove(&senders_copy)?;
        }
        let folders = [agent.inbox(), agent.archive(), agent.dead_letter()];
        if !folders.iter().any(|folder| folder.join(&planned.file).exists()) {
            files.push((agent.inbox().join(&planned.file), text.as_str()));
        }
        files.push((senders_copy, text.as_str()));
    }
    store::create_all(&files)
}

/// The ids of a batch that was added before.
pub fn added(project: &Project, name: &str) -> Result<Option<Ids>> {
    Batch::read(project, name)?.map(|batch| batch.ids()).transpose()
}
