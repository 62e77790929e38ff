use serde_json::Value;

use super::{
    command::{Call, Context, Json, Present, commands},
    ui::Outcome,
};
use crate::{
    ops::config::{Changed, Get, Set},
    yaml,
};

commands! {
    pub enum Commands {
        /// Print a setting, or its default if it is unset
        Get(Call<Get>),
        /// Change a setting, keep the rest of the file, and sign it again if it was signed
        Set(Call<Set>),
    }
}

impl Present for Get {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |setting| match &setting.value {
            Value::String(text) => vec![text.clone()],
            other => yaml::to_string(other).lines().map(Into::into).collect(),
        })
    }
}

impl Present for Set {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |Changed { key, value, owner, signed, .. }| {
            vec![format!("OK: {key} is {value} for {owner}{}", if *signed { " (signed again)" } else { "" })]
        })
    }
}
