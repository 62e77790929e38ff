//! The checkouts of the base branch follow a merge, unless that would touch anything that a person has not committed.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::repository::Repository;
use crate::{
    error::{Error, Result},
    git::{Git, Worktree},
    plan::sheet::{Obstacle, ObstacleKind},
    store::{self, Versioned},
    text,
    workspace::Project,
};

/// The files that a new one would replace: one of its name, one in its folder's place, or all in a folder of its name.
fn displaced_by(checkout: &Path, name: &Path) -> impl Iterator<Item = PathBuf> {
    let is_other = |path: &&Path| checkout.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir());
    let place = checkout
        .join(name.ancestors().skip(1).filter(|path| *path != Path::new("")).filter(is_other).last().unwrap_or(name));
    let files =
        WalkDir::new(place).follow_root_links(false).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    files.filter_map(move |file| Some(file.path().strip_prefix(checkout).ok()?.into()))
}

/// A move of the base branch, until its checkouts have followed.
#[derive(Serialize, Deserialize)]
pub struct Move {
    pub version: Versioned,
    pub from: String,
    pub to: String,
    pub checkouts: Vec<PathBuf>,
}

impl Move {
    /// Why a checkout could not follow without touching what a person has not committed.
    fn obstacle(&self, checkout: &Path) -> Result<Option<String>> {
        let git = Git::patient(checkout);
        if let Some(operation) = Worktree::at(checkout).and_then(|tree| tree.operation_under_way()) {
            return Ok(Some(format!("a {operation} is under way in {}", checkout.display())));
        }
        // Git would overwrite a file that it ignores.
        let changed = |kind| git.list(["diff-tree", "-r", "-z", "--name-only", kind, &self.from, &self.to]);
        let mut in_the_way: BTreeSet<_> =
            changed("--diff-filter=A")?.iter().flat_map(|name| displaced_by(checkout, name.as_ref())).collect();
        if !in_the_way.is_empty() {
            let removed: HashSet<_> = changed("--diff-filter=D")?.into_iter().map(PathBuf::from).collect();
            in_the_way.retain(|file| !removed.contains(file));
        }
        let in_the_way: Vec<_> = in_the_way.iter().take(12).map(|file| file.display()).collect();
        let _ = git.run(["update-index", "-q", "--refresh"]);
        let gits_words = |error: Error| error.message.rsplit("error: ").next().unwrap_or_default().trim().to_owned();
        let refusal = git.run(["read-tree", "--dry-run", "-m", "-u", &self.from, &self.to]).err().map(gits_words);
        let why = refusal
            .or_else(|| (!in_the_way.is_empty()).then(|| format!("{} would be overwritten", text::list(in_the_way))));
        Ok(why.map(|why| format!("{} has uncommitted work in the way: {why}", checkout.display())))
    }

    pub fn first_obstacle(&self) -> Result<Option<Obstacle>> {
        let why = self.checkouts.iter().find_map(|checkout| self.obstacle(checkout).transpose()).transpose()?;
        Ok(why.map(|reason| Obstacle { kind: ObstacleKind::Checkout, reason }))
    }

    /// Also finishes one that was cut short.
    pub fn follow(project: &Project, repository: &Repository) -> Result<()> {
        let Some(Self { from, to, checkouts, .. }) = store::load(&project.merging_file())? else { return Ok(()) };
        for checkout in checkouts.iter().filter(|checkout| Worktree::at(checkout).is_some()) {
            let git = repository.git.in_folder(checkout);
            if git.commit_at("HEAD")?.as_ref() != Some(&to) {
                continue;
            }
            let _ = git.run(["update-index", "-q", "--refresh"]);
            git.run(["read-tree", "-m", "-u", &from, &to]).map_err(|error| {
                error.hint(
                    "the branch has moved, but this checkout has not followed; put that change aside, and merge again",
                )
            })?;
        }
        store::remove(&project.merging_file()).map(drop)
    }
}
