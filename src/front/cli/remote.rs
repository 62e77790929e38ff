use super::{
    command::{Call, Context, Json, Present, commands},
    ui::{Outcome, table},
};
use crate::{
    base::{text, time::Time},
    ops::remote::{Distrust, Join, Status, Sync, Trust},
    sync::remote::membership::{Overview, Peer},
};

commands! {
    pub enum Commands {
        /// Give this machine its key and branch, and publish its agents
        Join(Call<Join>),
        /// Believe another machine, and pin its agents' keys
        Trust(Call<Trust>),
        /// Stop exchanging mail with a machine
        Distrust(Call<Distrust>),
        /// Send and fetch mail
        Sync(Call<Sync>),
        /// Show this machine's fingerprint, the other machines, and what is unsent
        Status(Call<Status>),
    }
}

fn lines(overview: &Overview) -> Vec<String> {
    let time = |time: Option<Time>| time.map_or("never".into(), |time| time.to_string());
    let mut lines = vec![
        format!("Machine: {}, with {}", overview.machine, text::list(&overview.projects)),
        format!("Fingerprint: {}", overview.fingerprint),
        format!("Remote: {}", overview.url),
        format!("Last sync: {}", time(overview.synced_at_utc)),
        format!("Unsent: {}", overview.unsent),
    ];
    lines.extend(overview.error.iter().map(|error| format!("The latest sync failed: {error}")));
    lines.extend(overview.warnings.iter().map(|warning| format!("The latest sync warned: {warning}")));
    let cells = |peer: &Peer| {
        [
            peer.name.to_string(),
            match (peer.trusted, peer.approves) {
                (true, true) => "yes, approves",
                (true, false) => "yes",
                (false, _) => "no",
            }
            .into(),
            time(peer.last_contact_utc),
            peer.unsent.to_string(),
            text::list(&peer.agents),
        ]
    };
    lines.push(String::new());
    match &overview.machines[..] {
        [] => lines.push(format!(
            "On each other machine, join and then run `oacp remote trust {} --fingerprint {}`.",
            overview.machine, overview.fingerprint
        )),
        machines => {
            lines.extend(table(["Machine", "Trusted", "Last contact", "Unsent", "Agents"], machines.iter().map(cells)))
        }
    }
    lines
}

macro_rules! shows_the_overview {
    ($($request:ty),+) => {$(
        impl Present for $request {
            type Flags = Json;

            fn present(self, flags: Json, cx: &mut Context) -> Outcome {
                cx.show(self, flags, lines)
            }
        }
    )+};
}
shows_the_overview!(Join, Trust, Distrust, Status);

impl Present for Sync {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |synced| {
            vec![format!(
                "OK: {} received, {} confirmed, {} waiting for a receipt",
                synced.received, synced.confirmed, synced.unsent
            )]
        })
    }
}
