//! A pool with agents on other machines. The machine that has the plan hands its tasks out, and calls them back.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    base::{
        error::Result,
        name::{AgentName, MachineName},
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{BoardEvent, Planned, RemoteTask, Status, WorkEvent, WorkRecord},
        plan::board::Board,
        task::{declared_files, limits, precedence::Precedence},
    },
    protocol::{
        config::project::ProjectSettings,
        workspace::{Agent, Project, elsewhere::Elsewhere},
    },
};

/// No agent has more, whatever its machine says.
const MOST_SLOTS: usize = 12;

/// Another machine, as one project knows it now.
pub struct Helper<'a> {
    pub project: &'a Project,
    pub elsewhere: &'a Elsewhere,
    pub machine: &'a MachineName,
    /// For each of its agents that a worker runs, and that is not resting: how many more tasks it could start.
    pub free: &'a BTreeMap<AgentName, usize>,
    /// When a worker there was last known to be alive.
    pub heard_at: Time,
    /// Its silence before this does not count, since the remote was out of reach.
    pub reachable_since: Time,
    pub silence_seconds: i64,
    pub now: Time,
}

/// The agents elsewhere to which a pool's task could go.
pub fn members_elsewhere(board: &Board, settings: &ProjectSettings, elsewhere: &Elsewhere) -> BTreeSet<AgentName> {
    let named = settings.pool_names().into_iter().filter_map(|name| settings.pool(&name)).flatten();
    let addressed = board.tasks().filter(|planned| planned.pool.is_some()).flat_map(|planned| planned.agents.clone());
    named.chain(addressed).filter(|agent| elsewhere.agents.contains_key(agent)).collect()
}

impl Helper<'_> {
    fn has(&self, agent: &AgentName) -> bool {
        self.elsewhere.agents.get(agent) == Some(self.machine)
    }

    /// The pools' tasks that it has, each with its agent.
    fn handed_out<'b>(&self, board: &'b Board) -> Vec<(&'b Planned, &'b AgentName)> {
        let of_pools = board.tasks().filter(|planned| planned.pool.is_some() && planned.is_delivered);
        of_pools.filter_map(|planned| Some((planned, planned.holder.as_ref().filter(|it| self.has(it))?))).collect()
    }

    /// The tasks that have come back from it, and of whose end it has not told.
    fn called_back<'b>(&self, open: &'b [WorkRecord]) -> Vec<(&'b WorkRecord, &'b AgentName, &'b RemoteTask)> {
        let all = open.iter().flat_map(|work| work.late.iter().map(move |(agent, late)| (work, agent, late)));
        all.filter(|(_, agent, late)| self.has(agent) && late.is_awaited()).collect()
    }

    /// Whether it matters that a worker is alive there.
    pub fn is_listened_to(&self, board: &Board, open: &[WorkRecord]) -> bool {
        !self.handed_out(board).is_empty() || !self.called_back(open).is_empty()
    }

    fn is_overdue(&self, remote: &RemoteTask) -> bool {
        let since = self.heard_at.max(self.reachable_since).max(remote.since_utc.unwrap_or(self.now));
        self.now.seconds_since(since) > self.silence_seconds
    }

    /// Whether an agent could take it that is on no machine from which it has come back.
    fn has_other_taker(&self, planned: &Planned, work: &WorkRecord) -> bool {
        let spent: Vec<_> = work.late.keys().filter_map(|agent| self.elsewhere.agents.get(agent)).collect();
        let is_other = |machine| machine != self.machine && !spent.contains(&machine);
        planned.agents.iter().any(|agent| self.elsewhere.agents.get(agent).is_none_or(is_other))
    }

    /// Offers its pool each task on which it has fallen silent, or that its agent will not start. The caller then has the
    /// project catch up.
    pub fn call_back(&self, board: &Board) -> Result<()> {
        for (planned, agent) in self.handed_out(board) {
            let work = WorkRecord::read(self.project, &planned.id)?;
            let Some(remote) = work.remote.get(agent) else { continue };
            let is_left =
                remote.progress.is_some() && remote.status() == Status::Queued && !self.free.contains_key(agent);
            let is_open = !remote.status().has_ended() && work.commit.is_none();
            if is_open && (is_left || self.is_overdue(remote)) && self.has_other_taker(planned, &work) {
                let mut board = Board::edit(self.project)?;
                board.apply(&planned.id, BoardEvent::ReturnedToPool)?;
                board.save()?;
            }
        }
        Ok(())
    }

    /// It has said nothing since a task came back from it.
    fn is_silent(&self, open: &[WorkRecord]) -> bool {
        self.called_back(open).iter().any(|(_, _, late)| late.since_utc.is_some_and(|since| since > self.heard_at))
    }

    /// Tells it to stop on each task that another has taken, and gives it back those that nobody has, if it is there again.
    /// `status_of` is what it now says of such a task. Returns whether it has got any.
    pub fn settle_late(
        &self,
        open: &[WorkRecord],
        status_of: impl Fn(&str, &AgentName) -> Option<Status>,
    ) -> Result<bool> {
        let mut has_any = false;
        for (work, agent, _) in self.called_back(open).into_iter().filter(|(_, _, late)| late.cancel.is_none()) {
            let board = Board::read(self.project)?;
            let planned = board.get(&work.id);
            if planned.is_some_and(|planned| planned.recall_from.is_some()) {
                continue;
            }
            let is_untouched = work.run.is_none() && work.unfinished.is_none() && work.late.len() == 1;
            let is_back = !self.is_silent(open) && self.free.contains_key(agent);
            if !is_untouched || !planned.is_some_and(|planned| planned.is_offered_to(agent)) {
                WorkRecord::apply(self.project, &work.id, WorkEvent::Replaced(agent.clone()))?;
            } else if is_back || status_of(&work.id, agent).is_some_and(Status::has_ended) {
                let agent = self.project.agent(agent.clone());
                has_any |= board.claim(&agent, |planned| planned.id == work.id, self.now)?.is_some();
            }
        }
        Ok(has_any)
    }

    fn may_have(&self, board: &Board, planned: &Planned) -> Result<bool> {
        let work = WorkRecord::read(self.project, &planned.id)?;
        // An exact command never leaves this machine, and nor does work that has begun here.
        let can_leave = planned.job.is_none() && work.run.is_none() && work.unfinished.is_none();
        let would_hear = work.told.is_empty() || self.elsewhere.answerable.contains(self.machine);
        let has_had_it = work.late.keys().any(|agent| self.has(agent));
        Ok(can_leave && would_hear && !has_had_it && !declared_files::keeps_from_leaving(self.project, board, planned)?)
    }

    /// Returns whether there was one.
    fn hand_next_to(&self, agent: &Agent) -> Result<bool> {
        let board = Board::read(self.project)?;
        let precedence = Precedence::on(&board);
        let mut offers: Vec<&Planned> = board.offers(agent).collect();
        offers.sort_by_key(|it| (precedence.rank(&it.id, Some(it.kind), it.priority, false), it.created_at_utc));
        for next in offers {
            if self.may_have(&board, next)? && board.claim(agent, |it| it.id == next.id, self.now)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fills its free slots. Returns whether it has got any task.
    pub fn hand_out(&self, open: &[WorkRecord]) -> Result<bool> {
        let may_start =
            limits::require_no_halt(self.project).is_ok() && limits::spent_budget(self.project, self.now)?.is_none();
        if !may_start || self.is_silent(open) {
            return Ok(false);
        }
        let mut has_any = false;
        for (name, free) in self.free.iter().filter(|(name, _)| self.has(name)) {
            let agent = self.project.agent(name.clone());
            let on_its_way =
                store::list_yaml(&agent.inbox())?.iter().filter(|it| it.name.contains("_request_")).count();
            for _ in on_its_way..(*free).min(MOST_SLOTS) {
                if !self.hand_next_to(&agent)? {
                    break;
                }
                has_any = true;
            }
        }
        Ok(has_any)
    }
}
