use super::{
    command::{Context, Json, Present},
    ui::{Outcome, say},
};
use crate::{
    fleet::task::pending::Item,
    guard::autonomy::explain::scope_in_words,
    ops::{
        answer::{Approve, Decline, Pending},
        lesson,
    },
};

pub fn lines(item: &Item) -> impl Iterator<Item = String> {
    let agent = item.agent.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
    let name = item.id.as_ref().or(item.path.as_ref()).map(|name| format!(": {name}")).unwrap_or_default();
    let fields = [
        ("from", item.from.as_ref()),
        ("subject", item.subject.as_ref()),
        ("why", Some(&item.reason)),
        ("scope", item.scope.as_ref()),
        ("note", item.note.as_ref()),
        ("next", Some(&item.next)),
    ];
    let mut lines = vec![format!("{}{agent} in {}{name}", item.kind, item.project)];
    for (label, text) in fields {
        let mut own_lines = text.into_iter().flat_map(|text| text.trim_end().lines());
        lines.extend(own_lines.next().map(|first| format!("  {label}: {first}")));
        // No line of a check's output or of a diff can then pass for one of ours.
        lines.extend(own_lines.map(|line| format!("    | {line}")));
    }
    lines.into_iter()
}

impl Present for Pending {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let waiting = cx.run(self)?;
        if flags.json {
            cx.ui.json(&waiting);
        } else if waiting.items.is_empty() {
            say!(cx, "Nothing waits for a person.");
        } else {
            waiting.items.iter().flat_map(lines).for_each(|line| cx.ui.line(&line));
        }
        // The process is about to end, and freeing what other threads allocated is slow.
        std::mem::forget(waiting);
        Ok(0)
    }
}

impl Present for Approve {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        if let Some(adoption) = lesson::Decide::of(&self.question, None, &cx.env) {
            return cx.show(adoption, flags, super::lesson::standing);
        }
        cx.show(self, flags, |answered| {
            let bound = match &answered.scope {
                _ if let Some(effect) = &answered.at_next_sync => format!("{effect} with the next sync"),
                _ if answered.at_checkpoint && answered.is_workers => "`oacp work` will close it".into(),
                _ if answered.at_checkpoint => "`oacp done` can now close it".into(),
                Some(scope) => format!("its scope is {}", scope_in_words(scope)),
                None => "it has no profile, so no envelope will bound it".into(),
            };
            vec![format!("OK: approved {} for {}; {bound}", answered.id, answered.agent)]
        })
    }
}

impl Present for Decline {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        if let Some(refusal) = lesson::Decide::of(&self.question, Some(&self.reason), &cx.env) {
            return cx.show(refusal, flags, super::lesson::standing);
        }
        cx.show(self, flags, |answered| {
            let place = answered
                .dead_letter_path
                .as_ref()
                .map_or("archived it".into(), |path| format!("moved it to {}", path.display()));
            let place = answered.at_next_sync.as_ref().map_or(place, |effect| format!("{effect} with the next sync"));
            vec![format!("OK: declined {} for {}, and {place}", answered.id, answered.agent)]
        })
    }
}
