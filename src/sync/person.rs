//! The person from whom a project's tasks come, whose key other machines are told.

use super::remote::roster;
use crate::{
    base::{env::Env, error::Result, time::Time},
    protocol::{
        trust::bootstrap,
        workspace::{Agent, Project, scaffold},
    },
    runtime::Runtime,
};

/// What a project's first person would be called: by their login, unless an agent has that name.
pub fn first(project: &Project, env: &Env) -> Agent {
    let others = ["owner".into()].into_iter().chain((2..).map(|number| format!("owner-{number}")));
    let names = env.var("USER").map(String::from).into_iter().chain(others);
    let mut people = names.filter_map(|name| name.parse().ok()).map(|name| project.agent(name));
    people.find(|person| !person.root.exists()).expect("names do not run out")
}

pub fn add(person: &Agent, now: Time) -> Result<()> {
    scaffold::add_agent(person, Some(Runtime::HUMAN.facts()), now)?;
    bootstrap::enlist(person, now)?;
    roster::enrol(person, now)?;
    Ok(())
}
