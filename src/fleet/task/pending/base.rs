//! What waits on a person in the base branch: a check that it fails by itself, and an upstream that it has parted from.

use super::item::{Item, Kind};
use crate::{
    base::{
        error::Result,
        git::{Git, Relation, Worktree},
        text::{self, shell_word},
    },
    fleet::{
        plan::{
            base::{Base, BaseTips},
            red_base::RedBase,
        },
        task::explain::BASE_FAILS,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::MERGE,
        workspace::{Project, scaffold::Manifest},
    },
};

fn of_failure(project: &Project, note: &RedBase) -> Item {
    let next = format!("oacp task add 'Mend the check' --to AGENT --project {}", shell_word(&project.name));
    let held = match note.held.len() {
        0 => "no task waits for it now".into(),
        count => format!("it holds {}: {}", text::count(count, "task"), text::list(note.held.iter().take(8))),
    };
    let cures = "they go on once it is mended, by you or by a task, and `oacp approve` has one's own agent mend it";
    let reason = text::first_line_and_tail(&note.reason, 1500);
    Item {
        note: Some(format!("{held}; {cures}")),
        ..Item::new(Kind::Base, project, vec![BASE_FAILS.into()], reason, next)
    }
}

/// Git is only asked about a project that has had work in its repository, and there only where it may have news.
pub fn of_base(project: &Project, settings: &ProjectSettings) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let repo = if project.tasks_dir().exists() { Manifest::repo_of(project)? } else { None };
    let Some(root) = repo.as_deref().and_then(Worktree::root_around) else { return Ok(items) };
    let failure = RedBase::of(project);
    let has_remotes = Worktree::at(root).is_some_and(|tree| tree.may_have_remotes());
    if failure.is_none() && !has_remotes {
        return Ok(items);
    }
    let git = Git::at(root);
    // Whatever needs the base branch says so if there is none.
    let Ok(Base { branch, .. }) = Base::of(settings, &git) else { return Ok(items) };
    let Ok(tips) = BaseTips::of(&branch, &git, settings.get(&MERGE)) else { return Ok(items) };
    items.extend(failure.filter(|note| note.commit == tips.newest).map(|note| of_failure(project, &note)));
    if let Some(upstream) = tips.upstream.filter(|upstream| upstream.relation == Relation::Diverged) {
        let reason = format!(
            "{branch} and {} have diverged, so work starts without the upstream's new commits",
            upstream.name()
        );
        let next = format!("git -C {} merge {}", shell_word(&root.to_string_lossy()), shell_word(upstream.name()));
        let item = Item::new(Kind::Base, project, vec!["base_diverged".into()], reason, next);
        items.push(Item { note: Some(format!("do that, or a rebase, with {branch} checked out")), ..item });
    }
    Ok(items)
}
