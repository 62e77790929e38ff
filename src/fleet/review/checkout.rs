//! The checkouts of the base branch follow a merge, unless that would touch anything that a person has not committed.

use std::path::Path;

use super::repository::Repository;
use crate::{
    base::{
        error::{Result, fail},
        git::{Git, Worktree},
        store,
    },
    fleet::{
        lifecycle::{Obstacle, ObstacleKind},
        plan::merging::Move,
    },
    protocol::workspace::Project,
};

impl Move {
    /// Why a checkout could not follow.
    fn obstacle_in(&self, checkout: &Path) -> Result<Option<String>> {
        if let Some(operation) = Worktree::at(checkout).and_then(|tree| tree.operation_under_way()) {
            return Ok(Some(format!("a {operation} is under way in {}", checkout.display())));
        }
        let why = Git::patient(checkout).obstacle_to_following(&self.from, &self.to)?;
        Ok(why.map(|why| format!("{} has uncommitted work in the way: {why}", checkout.display())))
    }

    pub fn first_obstacle(&self) -> Result<Option<Obstacle>> {
        for checkout in &self.checkouts {
            if let Some(reason) = self.obstacle_in(checkout)? {
                return Ok(Some(Obstacle { kind: ObstacleKind::Checkout, reason }));
            }
        }
        Ok(None)
    }

    /// Brings the checkouts to where the branch now is. `was_tried` if an earlier command may have got part of the way.
    pub fn follow(mut self, project: &Project, repository: &Repository, was_tried: bool) -> Result<()> {
        for checkout in self.checkouts.clone().iter().filter(|checkout| Worktree::at(checkout).is_some()) {
            let Err(error) = repository.git.in_folder(checkout).follow(&self.from, &self.to, was_tried) else {
                continue;
            };
            let failure =
                format!("{} has moved, but {} has not followed: {error}", repository.base, checkout.display());
            if self.failure.as_ref() != Some(&failure) {
                self.failure = Some(failure.clone());
                self.save(project)?;
            }
            return Err(
                fail!("{failure}").hint("see to that, and run `oacp merge` again; commit nothing there until then")
            );
        }
        store::remove(&project.merging_file())?;
        Ok(())
    }
}
