//! What the steps of one pass over the forge share.

use std::{cell::RefCell, collections::HashMap};

use serde::Serialize;

use super::{
    api::{Forge, Rights},
    site::Site,
    types::Account,
};
use crate::{
    base::{
        env::Env,
        error::{ErrorKind, Result, fail},
        git::{Branch, CommitId, Reference},
        word::words,
    },
    fleet::{
        plan::forge_notes::{Notice, NoticeCode},
        proposal::{local_only::LocalOnly, stack::Target, steps::Subject},
        review::repository::Repository,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{FORGE_KIND, FORGE_TRUSTED},
        workspace::Project,
    },
};

/// The last heads of pull requests whose branches may be gone.
const PULL_REFERENCES: &str = "refs/oacp/pulls/";

words! {
    pub enum ChangeKind {
        Added = "added", Approved = "approved", Proposed = "proposed", Updated = "updated", SentBack = "sent_back", Merged = "merged",
        Cancelled = "cancelled",
    }
}

/// What a pass has done to a task.
#[derive(Serialize)]
pub struct Change {
    pub task: String,
    pub change: ChangeKind,
    pub detail: String,
}

pub(super) struct Session<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    pub env: &'a Env,
    pub repository: Repository,
    pub forge: Forge,
    pub notices: RefCell<Vec<Notice>>,
    listener: &'a dyn Fn(Change),
    rights: RefCell<HashMap<String, Rights>>,
    /// Where the forge had each branch that was asked about. Those commits have been fetched.
    tips: RefCell<HashMap<Branch, Option<CommitId>>>,
}

/// The forge's address and kind in words, if it answers and takes the token. Nothing is written.
pub fn check_access(project: &Project, settings: &ProjectSettings, env: &Env) -> Result<String> {
    let repository = Repository::of(project, settings)?;
    let forge = Forge::new(Site::of(&repository.git, settings)?, settings.get(&FORGE_KIND), None, env)?;
    let url = forge.api.site.repository_url();
    if forge.may_push()? == Some(false) {
        return Err(fail!("the token's account may not write to {url}").hint("give it write access"));
    }
    repository.git.tips_on_origin(&[repository.base.reference()])?;
    Ok(format!("{url} ({}) answers, and takes the token", forge.kind))
}

impl<'a> Session<'a> {
    pub fn open(
        project: &'a Project,
        settings: &'a ProjectSettings,
        env: &'a Env,
        listener: &'a dyn Fn(Change),
    ) -> Result<Self> {
        let repository = Repository::of(project, settings)?;
        let site = Site::of(&repository.git, settings)?;
        let forge = Forge::new(site, settings.get(&FORGE_KIND), Some(project.forge_cache_dir()), env)?;
        let (notices, rights, tips) = Default::default();
        Ok(Self { project, settings, env, repository, forge, notices, listener, rights, tips })
    }

    pub fn tell(&self, task: &str, change: ChangeKind, detail: impl Into<String>) {
        (self.listener)(Change { task: task.into(), change, detail: detail.into() });
    }

    pub fn note(&self, notice: Notice) {
        let mut notices = self.notices.borrow_mut();
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// One thing's failure is noted, and the others go on. That of the forge as a whole ends the pass.
    pub fn noting_failure(&self, what: &str, task: Option<&str>, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !matches!(error.kind, ErrorKind::Busy | ErrorKind::Stopped) => {
                self.note(Notice { task: task.map(String::from), ..Notice::of_failure(what, &error) });
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// What an agent has said may quote a local-only file.
    pub fn fit_to_post(&self, text: &str) -> Result<String> {
        Ok(LocalOnly::of(&self.repository.git, self.settings)?.masked(text))
    }

    pub fn subject(&self, id: &str) -> Result<Option<Subject<'a>>> {
        Subject::find(self.project, id, self.env)
    }

    /// Where rights cannot be looked up, nobody has them.
    pub fn has_write_access(&self, account: &Account) -> Result<bool> {
        let login = &account.login;
        if login.is_empty() {
            return Ok(false);
        }
        if self.settings.get(&FORGE_TRUSTED).iter().any(|name| name.eq_ignore_ascii_case(login)) {
            return Ok(true);
        }
        let known = self.rights.borrow().get(login).copied();
        let rights = known.map_or_else(|| self.forge.rights_of(login), Ok)?;
        self.rights.borrow_mut().insert(login.clone(), rights);
        if rights == Rights::Unknown {
            let reason = format!(
                "the forge does not tell this token what rights {login} has, so no label, review or command of theirs counts"
            );
            let cure = "name the people with write access in project.forge.trusted, or use an administrator's token";
            let command = "config set project.forge.trusted NAMES".into();
            self.note(Notice { command, ..Notice::new(NoticeCode::RightsUnknown, &reason, Some(cure)) });
        }
        Ok(rights == Rights::Write)
    }

    /// Asks where these branches are now, and fetches those that have moved.
    pub fn fetch(&self, branches: &[Branch]) -> Result<()> {
        let git = &self.repository.git;
        let listed = git.tips_on_origin(&branches.iter().map(Branch::reference).collect::<Vec<_>>())?;
        let mut moved = Vec::new();
        for branch in branches {
            if let Some(tip) = listed.get(&branch.reference())
                && git.commit_at(&branch.on_origin())?.as_ref() != Some(tip)
            {
                moved.push((branch.reference(), branch.on_origin()));
            }
        }
        git.fetch_from_origin(&moved)?;
        for branch in branches {
            let tip = if listed.contains_key(&branch.reference()) { git.commit_at(&branch.on_origin())? } else { None };
            self.tips.borrow_mut().insert(branch.clone(), tip);
        }
        Ok(())
    }

    /// `None` if the forge has no such branch.
    pub fn tip_of(&self, branch: &Branch) -> Result<Option<CommitId>> {
        if !self.tips.borrow().contains_key(branch) {
            self.fetch(std::slice::from_ref(branch))?;
        }
        Ok(self.tips.borrow().get(branch).cloned().flatten())
    }

    pub fn note_push(&self, branch: &Branch, commit: &CommitId) {
        self.tips.borrow_mut().insert(branch.clone(), Some(commit.clone()));
    }

    pub fn base_tip(&self) -> Result<CommitId> {
        let base = &self.repository.base;
        self.tip_of(base)?.ok_or_else(|| {
            fail!("the forge has no branch {base}")
                .hint("run `git push origin BRANCH`, or `oacp config set project.base_branch BRANCH`")
        })
    }

    pub fn branch_of<'b>(&'b self, target: &'b Target) -> &'b Branch {
        target.lower.as_ref().map_or(&self.repository.base, |lower| &lower.proposal.branch)
    }

    /// The head that a pull request had when it ended. Its branch may have gone on since.
    pub fn last_head_of(&self, number: u64) -> Result<Option<CommitId>> {
        let git = &self.repository.git;
        let theirs = Reference::under("refs/pull/", &format!("{number}/head"));
        let Some(head) = git.tips_on_origin(std::slice::from_ref(&theirs))?.remove(&theirs) else { return Ok(None) };
        if git.commit_at(&head)?.is_none() {
            git.fetch_from_origin(&[(theirs, Reference::under(PULL_REFERENCES, &number.to_string()))])?;
        }
        git.commit_at(&head)
    }
}
