use super::{
    command::{Call, Context, Json, Present, commands},
    ui::{Outcome, table},
};
use crate::{
    ops::lesson::{Add, List, Withdraw},
    protocol::proposal::lesson::{Lesson, LessonState},
};

commands! {
    pub enum Commands {
        /// Propose a lesson, which counts once a person has approved it
        Add(Call<Add>),
        /// List the lessons, and where each stands
        List(Call<List>),
        /// Take a lesson out of all later prompts
        Withdraw(Call<Withdraw>),
    }
}

pub fn standing(Lesson { id, state, .. }: &Lesson) -> Vec<String> {
    vec![match state {
        LessonState::Proposed => format!("OK: proposed; it counts once a person has run `oacp approve {id}`"),
        LessonState::Adopted => format!("OK: {id} is adopted, so every later task is told of it"),
        LessonState::Declined | LessonState::Withdrawn => format!("OK: {id} is {state}, so no task is told of it"),
    }]
}

impl Present for Add {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, standing)
    }
}

impl Present for List {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let cells = |it: &Lesson| [it.id.clone(), it.state.to_string(), it.proposed_by.clone(), it.text.clone()];
        cx.show(self, flags, |listing| match &listing.lessons[..] {
            [] => vec!["No lessons.".into()],
            lessons => table(["Id", "State", "From", "Lesson"], lessons.iter().map(cells)),
        })
    }
}

impl Present for Withdraw {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, standing)
    }
}
