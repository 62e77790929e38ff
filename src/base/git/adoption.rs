//! Making a worktree one in which runs work.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    command::Git,
    ids::{Branch, CommitId},
    inside::quoted,
    names::path_of,
    run_tree::{Record, RunTree, pointer_to},
    worktree::Worktree,
};
use crate::base::{
    error::{Result, fail},
    process::sandbox::Mechanism,
    store::{self, Untrusted, Versioned},
};

/// The owner's settings that hold inside. None of them is a secret, and only that of LFS names a program.
const SHARED_SETTINGS: &str = "user.name user.email author.name author.email committer.name committer.email \
    init.defaultbranch core.autocrlf core.eol core.filemode core.symlinks core.ignorecase core.precomposeunicode \
    filter.lfs.clean filter.lfs.smudge filter.lfs.process filter.lfs.required";

/// What a run's tree is for.
pub struct Purpose<'a> {
    pub branch: Option<&'a Branch>,
    pub base: &'a Branch,
    pub sandbox: Option<&'a Mechanism>,
}

/// The owner's settings, in git's order.
struct Settings(Vec<(String, String)>);

impl Settings {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The text of a file that a setting names, or that git looks for by itself.
    fn users_file(&self, key: &str, usual_name: &str) -> Result<Vec<u8>> {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let usual_folder = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        let path = match self.get(key) {
            Some(named) => named.strip_prefix("~/").map_or(named.into(), |rest| home.join(rest)),
            None => usual_folder.join("git").join(usual_name),
        };
        text_of(&path)
    }

    fn filters(&self) -> Vec<String> {
        let filter = |(key, _): &(String, String)| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        let mut filters: Vec<String> = self.0.iter().filter_map(filter).filter(|name| name != "lfs").collect();
        filters.dedup();
        filters
    }
}

fn text_of(path: &Path) -> Result<Vec<u8>> {
    let file = if path.is_file() { store::read(path)? } else { None };
    Ok([file.map(|file| file.bytes).unwrap_or_default(), b"\n".into()].concat())
}

/// The filters that a checkout's attributes name, and that encrypt. A checkout that is locked has no settings for them.
fn locked_filters(checkout: &Path) -> Result<Vec<String>> {
    let attributes = text_of(&checkout.join(".gitattributes"))?;
    let attributes = String::from_utf8_lossy(&attributes);
    let named = attributes.split_whitespace().filter_map(|word| word.strip_prefix("filter="));
    let encrypts = |name: &&str| ["crypt", "sops", "agebox", "secret", "vault"].iter().any(|part| name.contains(part));
    Ok(BTreeSet::from_iter(named.filter(encrypts)).into_iter().map(String::from).collect())
}

/// The folder of objects, those that it borrows from, and that of LFS.
fn stores_of(common_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut stores = vec![store::resolve(&common_dir.join("objects"))];
    let mut at = 0;
    while let Some(objects) = stores.get(at).cloned() {
        let listed = text_of(&objects.join("info/alternates"))?;
        for line in String::from_utf8_lossy(&listed).lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let borrowed = store::resolve(&objects.join(line));
            if !stores.contains(&borrowed) {
                stores.push(borrowed);
            }
        }
        at += 1;
    }
    stores.push(common_dir.join("lfs/objects"));
    Ok(stores)
}

/// By the repository's own list, and not by the tree's `.git`.
fn git_dir_of(common_dir: &Path, root: &Path) -> Result<Option<PathBuf>> {
    let folder = common_dir.join("worktrees");
    let is_its = |git_dir: &PathBuf| {
        let pointer = store::read(&git_dir.join("gitdir")).ok().flatten().map(|file| file.bytes).unwrap_or_default();
        let entry = git_dir.join(path_of(super::names::name_of(&pointer).trim_end()));
        entry.parent().is_some_and(|tree| store::resolve(tree) == root)
    };
    let usual = folder.join(root.file_name().unwrap_or_default());
    if is_its(&usual) {
        return Ok(Some(usual));
    }
    Ok(store::list(&folder)?.iter().map(|entry| entry.path(&folder)).find(is_its))
}

impl RunTree {
    fn write_settings(&self, settings: &Settings) -> Result<()> {
        let folder = self.settings_dir();
        store::create_unsynced_dirs(&folder)?;
        let entry = |key: &str, value: &str| {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let heading = section.split_once('.').map_or(section.into(), |(one, other)| format!("{one} \"{other}\""));
            format!("[{heading}]\n\t{name} = {}\n", quoted(value))
        };
        let mut text: String =
            SHARED_SETTINGS.split_whitespace().filter_map(|key| Some(entry(key, settings.get(key)?))).collect();
        for (key, usual_name, own_name) in
            [("core.excludesfile", "ignore", "exclude"), ("core.attributesfile", "attributes", "attributes")]
        {
            let of_repository = text_of(&self.record.common_dir.join("info").join(own_name))?;
            Untrusted(&folder).write(own_name, [settings.users_file(key, usual_name)?, of_repository].concat())?;
            text += &entry(key, &folder.join(own_name).to_string_lossy());
        }
        // There is no remote inside, and packing is no part of a task.
        text += "[lfs]\n\tskipDownloadErrors = true\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
        Untrusted(&folder).write("config", text)
    }

    /// Has the tree's `.git` lead to a folder, whatever a run has put in its place.
    pub(super) fn point_to(&self, git_dir: &Path) -> Result<()> {
        let pointer = pointer_to(git_dir);
        let entry = self.root.join(".git");
        if entry.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            // It is a repository that a run has made, and may hold work.
            store::move_new(&entry, &self.own_git_dir().join(format!("made-by-a-run-{:x}", rand::random::<u32>())))?;
        }
        if Untrusted(&self.root).read(".git", 1 << 16).ok().flatten().as_ref() != Some(&pointer) {
            Untrusted(&self.root).write(".git", pointer)?;
        }
        Ok(())
    }
}

impl Git {
    fn settings(&self) -> Result<Settings> {
        let listed = self.on_settings().list(["config", "-z", "--list"])?;
        let pair = |entry: &String| entry.split_once('\n').map(|(key, value)| (key.into(), value.into()));
        Ok(Settings(listed.iter().filter_map(pair).collect()))
    }

    /// Takes a worktree whose files are gone from the repository's list, if that has one at this real path. Its git folder is
    /// all that git has of it.
    pub fn forget_tree(&self, root: &Path) -> Result<()> {
        let Some(own) = Worktree::around(self.folder()) else { return Ok(()) };
        match git_dir_of(&store::resolve(&own.common_dir), root)? {
            Some(git_dir) => store::remove_folder(&git_dir),
            None => Ok(()),
        }
    }

    /// Records a worktree of this repository as one of a run's, or brings that record up to date. `None` if the repository
    /// has no worktree there.
    pub fn adopt_tree(&self, root: &Path, purpose: &Purpose) -> Result<Option<RunTree>> {
        let own =
            Worktree::around(self.folder()).ok_or_else(|| fail!("{} is no repository", self.folder().display()))?;
        let common_dir = store::resolve(&own.common_dir);
        let (Some(git_dir), Some(folder)) = (git_dir_of(&common_dir, root)?, RunTree::folder_of(root)) else {
            return Ok(None);
        };
        let settings = self.settings()?;
        let submodules = super::submodules::checked_out_in(self.folder())?;
        let mut stores = stores_of(&common_dir)?;
        for submodule in &submodules {
            stores.extend(stores_of(&submodule.common_dir)?);
        }
        let mut filters = settings.filters();
        filters.extend(locked_filters(self.folder())?);
        let record = Record {
            version: Versioned,
            git_dir,
            stores,
            submodules,
            common_dir,
            branch: purpose.branch.cloned(),
            base: purpose.base.clone(),
            sandbox: purpose.sandbox.cloned(),
            filters,
            object_format: settings.get("extensions.objectformat").unwrap_or("sha1").into(),
            is_partial: settings
                .0
                .iter()
                .any(|(key, _)| key.ends_with(".promisor") || key == "extensions.partialclone"),
        };
        let tree = RunTree { root: root.into(), folder, record };
        tree.write_settings(&settings)?;
        store::save_if_changed(&RunTree::record_file(&tree.folder), &tree.record)?;
        Ok(Some(tree))
    }

    /// A partial clone fetches a file when it is first read, which it cannot do inside.
    pub(super) fn fetch_files_of(&self, tree: &RunTree, commit: &CommitId) -> Result<()> {
        if !tree.record.is_partial {
            return Ok(());
        }
        let empty = self.run(["hash-object", "-t", "tree", "/dev/null"])?;
        self.act(["diff-tree", "-r", "--shortstat", "--no-textconv", &empty, commit])
    }
}
