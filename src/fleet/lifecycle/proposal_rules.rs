//! What each event on the forge does to the record of a task's work.

use super::{
    proposal::{Fate, ProposalEvent},
    refusal::Refusal,
    work::WorkRecord,
};

fn forget_reply(work: &mut WorkRecord) {
    if let Some(run) = &mut work.run {
        run.last_reply = None;
        run.attempts = 0;
        run.failure = None;
    }
}

pub(super) fn decide(work: &mut WorkRecord, event: ProposalEvent) -> Result<(), Refusal> {
    let mut proposal = match (work.proposal.take(), &event) {
        (Some(proposal), _) => proposal,
        (None, ProposalEvent::Begun(proposal)) => (**proposal).clone(),
        (None, _) => return Err(Refusal::NothingToMerge),
    };
    match event {
        ProposalEvent::Begun(_) => {}
        ProposalEvent::Pushed { commit, head, stacked_on } => {
            proposal.commit = commit;
            proposal.move_head(head);
            proposal.stacked_on = stacked_on;
        }
        ProposalEvent::Seen(head) => proposal.move_head(head),
        ProposalEvent::Opened { pull_request, reply } => {
            proposal.pull_request = Some(pull_request);
            proposal.rounds_told = proposal.rounds;
            work.reply = reply;
        }
        ProposalEvent::Drafted(is_draft) => proposal.is_draft = is_draft,
        ProposalEvent::SentBack { feedback, start, stacked_on, heard } => {
            // An agent that works by hand has yet to bring its own branch there.
            if work.run.is_some() {
                proposal.stacked_on = stacked_on;
            }
            proposal.rounds += 1;
            proposal.round_start = Some(start);
            proposal.feedback = Some(feedback);
            work.heard.extend(heard);
            forget_reply(work);
        }
        ProposalEvent::RoundFailed => forget_reply(work),
        ProposalEvent::RoundEnded => proposal.feedback = None,
        ProposalEvent::RoundsTold => proposal.rounds_told = proposal.rounds,
        ProposalEvent::MergedBelow { into, commit } => proposal.fate = Fate::MergedBelow { into, commit },
        ProposalEvent::Merged => proposal.fate = Fate::Merged,
        ProposalEvent::Landed(landed_as) => {
            proposal.feedback = None;
            // What a round has done since stays on its branch.
            if !work.is_merged {
                work.commit = proposal.commit.clone().or(work.commit.take());
            }
            work.is_merged = true;
            work.landed_as = Some(landed_as);
        }
        ProposalEvent::Closed => proposal.fate = Fate::Closed,
        ProposalEvent::Renewed => {
            proposal.replaces.extend(proposal.pull_request.take().map(|link| link.number));
            proposal.fate = Fate::Open;
            proposal.is_draft = false;
        }
    }
    work.proposal = Some(proposal);
    Ok(())
}
