//! A repository's settings.

use std::path::{Path, PathBuf};

use super::command::Git;
use crate::base::error::Result;

/// Where a setting comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigScope {
    Repository,
    /// It is the user's or the system's, and holds for other repositories too.
    Wider,
}

/// The keys and values in the output of `config -z --get-regexp`.
fn pairs_in(listed: &str) -> Vec<(String, String)> {
    let entries = listed.split('\0').filter_map(|entry| entry.split_once('\n'));
    entries.map(|(key, value)| (key.into(), value.into())).collect()
}

impl Git {
    /// The folder from which git runs hooks, as seen from this folder.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        self.on_settings().run(["rev-parse", "--git-path", "hooks"]).map(PathBuf::from)
    }

    /// `None` if no setting names a folder of hooks.
    pub fn scope_of_hooks_setting(&self) -> Result<Option<ConfigScope>> {
        let setting = self.find(["config", "--show-scope", "--get", "core.hooksPath"])?;
        Ok(setting.map(|setting| match setting.split('\t').next() {
            Some("local" | "worktree") => ConfigScope::Repository,
            _ => ConfigScope::Wider,
        }))
    }

    /// The folder of hooks that the repository's own file of settings names, whatever an included file says.
    pub fn own_hooks_folder(&self) -> Result<Option<PathBuf>> {
        Ok(self.find(["config", "--local", "--no-includes", "--type=path", "core.hooksPath"])?.map(PathBuf::from))
    }

    /// In a git folder: names a folder of hooks in a file that the repository's settings include.
    pub fn include_hooks_folder(&self, file: &str, hooks: &Path) -> Result<()> {
        self.act(["config", "--file", file, "core.hooksPath", &hooks.to_string_lossy()])?;
        self.act(["config", "--file", "config", "--replace-all", "include.path", file, file])
    }

    /// In a git folder: undoes that.
    pub fn stop_including(&self, file: &str) -> Result<()> {
        self.act(["config", "--file", "config", "--unset-all", "include.path", file])
    }

    /// The settings about remotes, their addresses, branches and pushing, in git's order.
    pub fn push_settings(&self) -> Result<Vec<(String, String)>> {
        let listed = self.find(["config", "-z", "--get-regexp", r"^(remote|url|branch|push)\."])?;
        Ok(pairs_in(&listed.unwrap_or_default()))
    }

    /// The folders that `.gitmodules` names.
    pub fn submodule_folders(&self) -> Result<Vec<String>> {
        let listed =
            self.reading_files(|git| git.find(["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"]))?;
        Ok(pairs_in(&listed.unwrap_or_default()).into_iter().map(|(_, folder)| folder).collect())
    }
}
