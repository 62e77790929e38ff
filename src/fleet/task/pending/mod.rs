//! All that waits on a person, each with its reason in plain words.

mod agent;
mod base;
mod damage;
mod item;
mod project;

pub use item::{Item, Kind};

use self::{agent::of_agent, project::of_project};
use crate::{
    base::{error::Result, time::Time},
    protocol::{
        proposal::{Status, lesson, queue},
        workspace::Project,
    },
};

/// What cannot be read is an item too, since it may be stopping work. It hides nothing else.
pub fn list(projects: &[Project], warnings: &mut Vec<String>, now: Time) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for project in projects {
        for agent in project.agents()? {
            if let Err(error) = of_agent(&agent, &mut items, now) {
                items.push(Item { agent: Some(agent.name), ..damage::of_file(project, error, None) });
            }
        }
        of_project(project, &mut items, now);
        for row in queue::list(std::slice::from_ref(project), Some(Status::Pending), warnings)? {
            let (code, reason, next) = match lesson::is_id(&row.id) {
                true => ("lesson_proposed", "it is proposed as a lesson for every later task", "oacp approve"),
                false => ("proposal_pending", "an agent proposes this for shared memory", "oacp event show"),
            };
            let item =
                Item::new(Kind::Proposal, project, vec![code.into()], reason.into(), format!("{next} {}", row.id));
            items.push(Item { id: Some(row.id), subject: Some(row.title), ..item });
        }
    }
    Ok(items)
}
