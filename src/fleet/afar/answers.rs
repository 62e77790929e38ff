//! A person's answers that take effect at the next sync.

use crate::{
    base::{
        error::{Result, fail},
        time::Time,
    },
    fleet::{
        lifecycle::{Answer, Status, Verdict, WorkEvent, WorkRecord},
        task::{Tasks, answer::Answered},
    },
    guard::autonomy::reauthorization::Ruling,
    protocol::workspace::Agent,
};

fn allow_parcel(agent: &Agent, work: &WorkRecord) -> Result<Answered> {
    if let Some(hold) = work.parcel_hold.as_ref().filter(|hold| hold.allowance.is_none()) {
        return Err(fail!("no approval helps, since {}", hold.reason).hint("bring them there with git").refused());
    }
    WorkRecord::apply(&agent.project, &work.id, WorkEvent::ParcelAllowed)?;
    let answered = Answered::new(agent, work.id.clone(), Ruling::Approved, None);
    Ok(Answered { at_next_sync: Some("its commits are sent".into()), ..answered })
}

/// `None` for a task that is answered here and now, as any other is.
pub fn answer(
    agent: &Agent,
    typed: &str,
    by: &str,
    verdict: Verdict,
    digest: Option<&str>,
) -> Result<Option<Answered>> {
    if !agent.project.elsewhere_file().exists() {
        return Ok(None);
    }
    let Ok(task) = Tasks::read(agent, Time::now())?.find(typed) else { return Ok(None) };
    let work = WorkRecord::read(&agent.project, &task.id)?;
    let approves = matches!(verdict, Verdict::Approve { .. });
    if approves && work.parcel_hold.is_some() {
        return allow_parcel(agent, &work).map(Some);
    }
    let Some(machine) = agent.machine()? else { return Ok(None) };
    agent.require_answerable()?;
    let progress = work.remote.get(&agent.name).and_then(|remote| remote.progress.as_ref());
    let (Status::Paused, Some(pause)) = (task.state.status(), progress.and_then(|it| it.pause.clone())) else {
        return Err(fail!(
            "{} is {} on {machine}, and has no pause that is answered from here",
            task.id,
            task.state.status()
        )
        .hint("`oacp remote sync` brings the latest, and `oacp pending` tells what waits")
        .refused());
    };
    if digest.is_some_and(|seen| seen != pause) {
        return Err(fail!("{} has changed since it was shown", task.id)
            .hint("look at it again with `oacp task show ID`")
            .refused());
    }
    let answer = Answer { id: hex::encode(rand::random::<[u8; 16]>()), pause, by: by.into(), verdict };
    WorkRecord::apply(&agent.project, &task.id, WorkEvent::AnsweredAway { agent: agent.name.clone(), answer })?;
    let answered = Answered::new(agent, task.id, if approves { Ruling::Approved } else { Ruling::Declined }, None);
    Ok(Some(Answered { at_next_sync: Some(format!("that goes to {machine}")), ..answered }))
}
