//! A tree's runs have a git folder of their own. Before each command it is brought up to date from the owner's repository,
//! and afterwards only its commits come out.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    command::Git,
    ids::CommitId,
    inside::{Inside, keep, quoted},
    run_tree::{RunTree, pointer_to},
    sole_use,
    worktree::Worktree,
};
use crate::base::{
    error::{IoContext, Result},
    process::sandbox::{Right, Table},
    store::{self, Guarded, Lock, Untrusted, Versioned},
    time::Time,
};

const MOST_REFERENCE_BYTES: u64 = 64 << 20;
/// Each file or folder that tells of an operation which is not finished.
const UNDER_WAY: [(&str, &str); 5] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("MERGE_HEAD", "merge"),
];

/// The commit at which both sides last stood.
#[derive(Serialize, Deserialize)]
struct Exchanged {
    version: Versioned,
    head: CommitId,
}

/// While it lasts, commands may work in the tree with the runs' git folder.
pub struct Visit<'a> {
    tree: &'a RunTree,
    /// `None` for a command that starts while another is under way, such as a run's own check. The first does the exchange.
    turn: Option<Lock>,
}

impl RunTree {
    fn exchanged(&self) -> Result<Option<CommitId>> {
        Ok(store::load(&self.folder.join("exchanged.json"))?.map(|Exchanged { head, .. }| head))
    }

    fn note_exchanged(&self, head: &CommitId) -> Result<()> {
        store::save(&self.folder.join("exchanged.json"), &Exchanged { version: Versioned, head: head.clone() })
    }

    /// The operation that a run has begun, and not finished.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        let is_there = |sign: &str| self.own_git_dir().join(sign).symlink_metadata().is_ok();
        UNDER_WAY.into_iter().find(|(sign, _)| is_there(sign)).map(|(_, operation)| operation)
    }

    /// Its files are read, since asking git would cost a sandbox each time.
    fn runs_reference(&self, name: &str) -> Result<Option<String>> {
        let git_dir = self.own_git_dir();
        if let Some(loose) = Untrusted(&git_dir).read(name, MOST_REFERENCE_BYTES)? {
            return Ok(Some(loose.trim_end().into()));
        }
        let packed = Untrusted(&git_dir).read("packed-refs", MOST_REFERENCE_BYTES)?.unwrap_or_default();
        Ok(packed.lines().filter_map(|line| line.split_once(' ')).find(|(_, it)| *it == name).map(|(id, _)| id.into()))
    }

    /// The last commit of the runs' work. In the middle of a rebase, that is still the tip of the branch.
    fn runs_head(&self) -> Result<Option<CommitId>> {
        let head = match &self.record.branch {
            Some(branch) if self.operation_under_way() == Some("rebase") => format!("ref: {}", branch.reference()),
            _ => self.runs_reference("HEAD")?.unwrap_or_default(),
        };
        let id = match head.strip_prefix("ref: ") {
            Some(name) => self.runs_reference(name)?.unwrap_or_default(),
            None => head,
        };
        Ok(CommitId::parse(&id))
    }

    /// What `HEAD` holds where the work is at this commit.
    fn head_at(&self, commit: &CommitId) -> String {
        self.record.branch.as_ref().map_or(commit.to_string(), |branch| format!("ref: {}", branch.reference()))
    }

    /// The base branch moves meanwhile. Builds ask for tags, to work out a version.
    fn export_references(&self, with_tags: bool) -> Result<()> {
        let base = &self.record.base;
        let outside = self.outside();
        let mut branches = Vec::new();
        for name in [base.reference(), base.on_origin()] {
            branches.extend(outside.commit_at(&name)?.map(|id| (id, name)));
        }
        let git_dir = self.own_git_dir();
        if with_tags {
            // A tag that is only a moment old is missed, as one that comes a moment later would be.
            let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
            let tags = outside.on_references(&[]).run(list)?;
            let branches = branches.iter().map(|(id, name)| format!("{id} {name}"));
            let lines = branches.chain(tags.lines().map(String::from));
            return Untrusted(&git_dir).write("packed-refs", lines.map(|line| line + "\n").collect::<String>());
        }
        for (id, name) in branches {
            // A run may be working on its own copy of the base branch.
            if self.runs_reference("HEAD")? != Some(format!("ref: {name}")) {
                Untrusted(&git_dir).write(&*name, format!("{id}\n"))?;
            }
        }
        Ok(())
    }

    /// Has the runs go on from the owner's commit, which is new to them or which a person has made by hand.
    pub(super) fn export_head(&self, head: &CommitId) -> Result<()> {
        let git_dir = self.own_git_dir();
        let folder = Untrusted(&git_dir);
        // Once both sides are at the same commit, nothing copies the index again.
        for part in self.parts_of_index()? {
            self.copy_part_of_index(&git_dir, &part)?;
            folder.sync(&part)?;
        }
        if let Some(branch) = &self.record.branch {
            folder.write(&*branch.reference(), format!("{head}\n"))?;
            folder.sync(&*branch.reference())?;
        }
        let line = self.head_at(head);
        if self.runs_reference("HEAD")?.as_ref() != Some(&line) {
            folder.write("HEAD", format!("{line}\n"))?;
            folder.sync("HEAD")?;
        }
        self.note_exchanged(head)
    }

    /// Makes the runs' git folder. The caller syncs it.
    pub(super) fn begin(&self) -> Result<()> {
        let head = self.owners_head()?;
        let git_dir = self.own_git_dir();
        store::create_unsynced_dirs(&git_dir)?;
        self.export_references(true)?;
        self.fill_git_dir(&git_dir, &self.head_at(&head))?;
        self.note_clean_index();
        self.note_clean_owners_index(&head);
        if let Some(branch) = &self.record.branch {
            Untrusted(&git_dir).write(&*branch.reference(), format!("{head}\n"))?;
        }
        self.note_exchanged(&head)
    }

    fn export(&self) -> Result<()> {
        // An earlier release made the tree, or a run has removed the folder's files.
        if self.runs_reference("HEAD").ok().flatten().is_none_or(|head| head.is_empty()) {
            self.begin()?;
            return store::sync_file_system(&self.folder);
        }
        // No git runs here now, so these are of one that was killed.
        let of_branch = self.record.branch.iter().map(|branch| format!("{}.lock", branch.reference()));
        for lock in of_branch.chain(["index.lock".into(), "HEAD.lock".into()]) {
            if Untrusted(&self.own_git_dir()).open(&lock)?.is_some() {
                store::remove(&self.own_git_dir().join(lock))?;
            }
        }
        let head = self.owners_head()?;
        if self.exchanged()?.as_ref() == Some(&head) { Ok(()) } else { self.export_head(&head) }
    }

    /// Why these commits may not come out, if they may not.
    fn refusal_of(&self, from: &CommitId, to: &CommitId) -> Result<Option<String>> {
        if self.record.filters.is_empty() {
            return Ok(None);
        }
        let outside = self.outside();
        let known: Vec<CommitId> = outside.commit_at(&self.record.base)?.into_iter().chain([from.clone()]).collect();
        self.refusal_of_filtered(&outside.files_committed(to, &known, Time::EPOCH)?, to)
    }

    fn refusal_file(&self) -> PathBuf {
        self.folder.join("refusal.txt")
    }

    /// Why the runs' last commits have not come out, if they have not.
    pub fn refusal(&self) -> Result<Option<String>> {
        Ok(store::read(&self.refusal_file())?.map(|file| String::from_utf8_lossy(&file.bytes).into_owned()))
    }

    /// Each is named by its digest, and is taken only if that is right.
    pub(super) fn import_large_files(&self, git_dir: &Path) -> Result<()> {
        let objects = git_dir.join("lfs/objects");
        for entry in walkdir::WalkDir::new(&objects).follow_root_links(false).min_depth(3).max_depth(3) {
            let entry = match entry.map_err(io::Error::from) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                listed => listed.cannot("list all of", &objects)?,
            };
            let name = entry.path().strip_prefix(git_dir).unwrap_or(entry.path());
            let target = self.record.common_dir.join(name);
            let Some(mut source) = Untrusted(git_dir).open(name)? else { continue };
            if target.exists()
                || digest_of(&mut source).cannot("read", entry.path())? != entry.file_name().to_string_lossy()
            {
                continue;
            }
            keep(source, &target)?;
        }
        Ok(())
    }

    pub(super) fn remove_owners_stale_locks(&self) -> Result<()> {
        match Worktree::of_runs(self.clone()) {
            Some(tree) => tree.remove_stale_locks(self.record.branch.as_ref()),
            None => Ok(()),
        }
    }

    /// It moves no branch but the task's, though a person may have checked out another here.
    pub(super) fn move_owners_head(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        let outside = self.outside();
        self.remove_owners_stale_locks()?;
        let how = if outside.current_branch()? == self.record.branch { "--deref" } else { "--no-deref" };
        outside.act(["update-ref", how, "--create-reflog", "-m", "oacp: from a run", "HEAD", to, from])
    }

    /// Has the tree be at a commit that we have written in place of the runs' last one. Its files stay as they are.
    pub fn replace_head(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.move_owners_head(from, to)?;
        let outside = self.outside();
        if outside.tree_of(from)? == outside.tree_of(to)? {
            return Ok(());
        }
        self.reset_owners_index(to)
    }

    /// Has the owner's index of the tree be that of a commit. No file of the tree is looked at, so that needs no sandbox.
    pub(super) fn reset_owners_index(&self, commit: &CommitId) -> Result<()> {
        let settings = ["core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false"];
        self.outside().with_settings(&settings).act(["read-tree", "--reset", "-i", commit])?;
        self.note_clean_owners_index(commit);
        Ok(())
    }

    /// Makes a git folder in which all that the tree's `HEAD` has changed since `start` is staged, as a hook expects it.
    pub fn stage_for_hooks(&self, start: &CommitId, hooks: &Path) -> Result<PathBuf> {
        let git_dir = self.git_dir_of_hooks();
        store::remove_folder(&git_dir)?;
        store::create_unsynced_dirs(&git_dir)?;
        self.fill_git_dir(&git_dir, &self.head_at(start))?;
        let folder = Untrusted(&git_dir);
        let branches = self.record.branch.iter().chain([&self.record.base]);
        folder.write("packed-refs", branches.map(|it| format!("{start} {}\n", it.reference())).collect::<String>())?;
        let settings = folder.read("config", MOST_REFERENCE_BYTES)?.unwrap_or_default();
        folder.write("config", format!("{settings}[core]\n\thooksPath = {}\n", quoted(&hooks.to_string_lossy())))?;
        Ok(git_dir)
    }

    /// It can be run again after being cut short.
    fn import(&self) -> Result<()> {
        store::remove(&self.refusal_file())?;
        let Some(exchanged) = self.exchanged()? else { return Ok(()) };
        let Some(runs_head) = self.runs_head()?.filter(|head| *head != exchanged) else { return Ok(()) };
        let owners_head = self.owners_head()?;
        if owners_head == exchanged {
            Inside::as_a_run(&self.outside(), self.clone(), Right::Read)?.bring_out(
                &runs_head,
                &exchanged,
                &self.outside(),
            )?;
            if let Some(refusal) = self.refusal_of(&exchanged, &runs_head)? {
                return store::replace(&self.refusal_file(), refusal.as_bytes());
            }
            self.import_large_files(&self.own_git_dir())?;
            self.move_owners_head(&exchanged, &runs_head)?;
        } else if owners_head != runs_head {
            // A person has committed here meanwhile. Theirs stands, and the run's commits are kept under a name.
            let name = format!("refs/heads/set-aside-{runs_head:.12}");
            Untrusted(&self.own_git_dir()).write(name, format!("{runs_head}\n"))?;
            return self.export_head(&owners_head);
        }
        self.reset_owners_index(&runs_head)?;
        self.note_exchanged(&runs_head)
    }

    pub(super) fn take_turn(&self) -> Result<Option<Lock>> {
        Lock::if_free(Guarded::Presence, &self.folder.join("visit.lock"))
    }

    fn close(&self) -> Result<()> {
        if !self.root.is_dir() {
            return Ok(());
        }
        self.point_to(&self.record.git_dir)?;
        self.import()
    }

    /// Brings out what a command has left whose worker died. Returns false if a command is under way.
    pub fn catch_up(&self) -> Result<bool> {
        let Some(_turn) = self.take_turn()? else { return Ok(false) };
        self.close().map(|()| true)
    }

    pub fn visit(&self) -> Result<Visit<'_>> {
        let visit = self.enter()?;
        sole_use::forget_status();
        if visit.is_alone() {
            self.export_references(false)?;
        }
        Ok(visit)
    }

    fn enter(&self) -> Result<Visit<'_>> {
        let turn = self.take_turn()?;
        if turn.is_some() {
            // Commits that cannot come out, such as a malformed one, are for the next run to mend.
            if let Err(error) = self.close()
                && self.exchanged()? != Some(self.owners_head()?)
            {
                return Err(error);
            }
            self.export()?;
        }
        Ok(Visit { tree: self, turn })
    }

    /// Whether it is known, without asking git, that the runs have staged nothing and that all of their commits are out.
    pub fn is_level(&self) -> Result<bool> {
        if !self.has_clean_index() || self.operation_under_way().is_some() {
            return Ok(false);
        }
        let head = Some(self.owners_head()?);
        Ok(self.exchanged()? == head && self.runs_head()? == head)
    }

    /// Runs our own commands of git as a run would, with its index and any merge that it has begun.
    pub fn with_git<T>(&self, git: &Git, commands: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
        let visit = self.enter()?;
        let outcome = commands(&Inside::as_a_run(git, self.clone(), Right::Write)?.git);
        visit.end()?;
        outcome
    }

    /// Whether the runs' own branches, stash or log of `HEAD` have a commit that none of these has.
    pub fn has_commits_beyond(&self, known: &[CommitId]) -> Result<bool> {
        if self.exchanged()?.is_none() {
            return Ok(false);
        }
        let inside = Inside::as_a_run(&self.outside(), self.clone(), Right::Read)?;
        let list = ["rev-list", "--max-count=1", "--branches", "--reflog", "--not"].into_iter();
        Ok(!inside.git.run(list.chain(known.iter().map(|commit| &**commit)))?.is_empty())
    }

    /// Writes a bundle of what the runs have stashed, or left on other branches, if that is anything.
    pub fn bundle_side_work(&self, bundle: &Path) -> Result<()> {
        let Some(exchanged) = self.exchanged()? else { return Ok(()) };
        let heads = walkdir::WalkDir::new(self.own_git_dir().join("refs/heads")).follow_root_links(false).into_iter();
        let usual = [Some(&self.record.base), self.record.branch.as_ref()];
        let is_usual = |path: &Path| usual.iter().flatten().any(|branch| path.ends_with(&*branch.reference()));
        let has_others = heads.flatten().any(|entry| entry.file_type().is_file() && !is_usual(entry.path()));
        if !has_others && self.runs_reference("refs/stash")?.is_none() {
            return Ok(());
        }
        let inside = Inside::as_a_run(&self.outside(), self.clone(), Right::Read)?;
        inside
            .bundle(&["--branches", "--glob=refs/stas[h]", "--not", &exchanged, &self.record.base.reference()], bundle)
    }
}

fn digest_of(file: &mut File) -> io::Result<String> {
    use std::io::{Read, Seek};
    let mut digest = Sha256::new();
    let mut chunk = vec![0; 1 << 16];
    while let count @ 1.. = file.read(&mut chunk)? {
        digest.update(&chunk[..count]);
    }
    file.rewind()?;
    Ok(hex::encode(digest.finalize()))
}

impl Visit<'_> {
    pub fn is_alone(&self) -> bool {
        self.turn.is_some()
    }

    /// Has the tree's `.git` lead a command to a git folder of the runs'. With mounts, it stays as it is outside.
    pub fn redirect(&self, git_dir: &Path, mounts: Option<&mut Table>) -> Result<()> {
        let tree = self.tree;
        let Some(table) = mounts else { return tree.point_to(git_dir) };
        Untrusted(&tree.settings_dir()).write("pointer", pointer_to(git_dir))?;
        table.mount(&tree.settings_dir().join("pointer"), &tree.root.join(".git"), Right::Read);
        Ok(())
    }

    /// If this is never called, the next visit does the same.
    pub fn end(self) -> Result<()> {
        sole_use::forget_status();
        if self.is_alone() { self.tree.close() } else { Ok(()) }
    }
}
