//! The guard is a line in a repository's pre-commit hook that stops a commit of claimed files.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{
    claims::{self, OtherClaims},
    scope::Location,
};
use crate::{
    base::{
        env::Env,
        error::{Error, IoContext, Result, fail},
        git::{ConfigScope, Git, Worktree},
        store::{self, Access, Staged},
        text::{self, among, shell_word},
        time::Time,
    },
    protocol::workspace::{Project, actor::TASK_VARIABLE, scaffold::Manifest},
};

const NAME: &str = "pre-commit";
/// Ends each of our lines, before the project's name.
const MARK: &str = " || exit 1 # oacp claim guard for ";
/// Ends the name of the folder where a hook that cannot take our line is kept.
const KEPT: &str = ".before-oacp";
/// The hook that we write where there is none, or in place of one that is kept.
const WRAPPER: &str = "#!/bin/sh\nkept=\"$(CDPATH= cd \"$(dirname \"$0\")\" && pwd -P).before-oacp/pre-commit\"\nif [ -x \"$kept\" ]; then exec \"$kept\" \"$@\"; fi\n";

/// In the git folder: the hooks that relay to the repository's own, and the setting that names them.
const RELAYS: &str = "oacp/hooks";
const INCLUDED: &str = "oacp/hooks.config";
const RELAYED: &str = "pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit applypatch-msg pre-applypatch post-applypatch pre-rebase post-rewrite post-checkout post-merge pre-push pre-auto-gc";
const RELAY: &str = "#!/bin/sh\nown=\"$(git config --local --no-includes --type=path core.hooksPath || git rev-parse --git-common-dir | sed 's,$,/hooks,')/${0##*/}\"\nif [ -x \"$own\" ]; then exec \"$own\" \"$@\"; fi\n";

/// A repository's pre-commit hook.
pub struct Hook {
    pub path: PathBuf,
    /// The hook that is among the working files. A manager may write it again, and a worktree may lack it, so ours is
    /// in a folder of its own, from which each hook runs the repository's.
    in_tree: Option<PathBuf>,
    git_dir: PathBuf,
    /// It may serve other repositories too.
    is_shared: bool,
}

impl Hook {
    /// Of the repository around the working folder, or else the project's.
    pub fn find(project: &Project, env: &Env) -> Result<Self> {
        let folders = [Some(env.cwd.clone()), Manifest::repo_of(project)?];
        let trees = folders.iter().flatten().flat_map(|folder| folder.ancestors());
        let (root, tree) = trees
            .filter_map(|root| Some((store::resolve(root), Worktree::at(root)?)))
            .next()
            .ok_or_else(|| fail!("there is no git repository here").hint("run this inside the repository"))?;
        let git = Git::at(&root);
        let folder = store::resolve(&root.join(git.hooks_folder()?));
        let is_local = git.scope_of_hooks_setting()? != Some(ConfigScope::Wider);
        let git_dir = store::resolve(&tree.common_dir);
        let own = git.own_hooks_folder()?.map(|own| store::resolve(&root.join(own)));
        let is_in_tree = |folder: &PathBuf| !folder.starts_with(&git_dir) && folder.starts_with(&root);
        let in_tree = own.filter(is_in_tree).filter(|own| *own == folder || folder == git_dir.join(RELAYS));
        let is_shared = !is_local || !(folder.starts_with(&git_dir) || in_tree.is_some());
        let folder = if in_tree.is_some() { git_dir.join(RELAYS) } else { folder };
        Ok(Self { path: folder.join(NAME), in_tree: in_tree.map(|folder| folder.join(NAME)), git_dir, is_shared })
    }

    /// Has git run our folder of hooks. An included setting outlasts a manager that sets `core.hooksPath` again.
    fn relay(&self, own: &Path) -> Result<()> {
        let present = store::list(own.parent().unwrap_or(own))?
            .into_iter()
            .map(|file| file.name)
            .filter(|name| name.contains('-') && !name.contains('.'));
        for name in RELAYED.split(' ').map(String::from).chain(present) {
            store::create(&self.folder().join(name), RELAY.as_bytes(), Access::Executable)?;
        }
        Git::at(&self.git_dir).include_hooks_folder(INCLUDED, self.folder())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn kept_folder(&self) -> PathBuf {
        let mut name = self.folder().as_os_str().to_owned();
        name.push(KEPT);
        name.into()
    }

    /// A hook may go by its own name, and find files from its folder. So it keeps its name and its
    /// depth, and has links to its old neighbours beside it.
    fn keep(&self) -> Result<()> {
        let (folder, kept) = (self.folder(), self.kept_folder());
        if kept.symlink_metadata().is_ok() {
            return Err(fail!("{} is in the way", kept.display()).hint("move it, or remove it").refused());
        }
        let back = Path::new("..").join(folder.file_name().unwrap_or_default());
        for entry in folder.read_dir().cannot("list", folder)? {
            let name = entry.cannot("list", folder)?.file_name();
            if name != NAME && !name.to_str().is_some_and(store::is_temporary) {
                store::create_link(&back.join(&name), &kept.join(&name))?;
            }
        }
        store::move_new(&self.path, &kept.join(NAME)).map(drop)
    }

    /// Its text, if it is a shell script of its own that git runs. Such a hook is edited in
    /// place, since some work out what to do from their file's name.
    fn script(&self) -> Option<String> {
        let file = store::read(&self.path).ok()?.filter(|file| file.metadata.permissions().mode() & 0o100 != 0)?;
        let text = String::from_utf8(file.bytes).ok().filter(|_| !self.path.is_symlink())?;
        let (shebang, _) = text.strip_prefix("#!")?.split_once('\n')?;
        shebang.split(['/', ' ']).any(|word| among(word, "sh bash dash ksh zsh")).then_some(text)
    }

    /// Returns whether anything changed.
    pub fn install(&self, project: &Project, program: &Path) -> Result<bool> {
        let home = project.home.root.to_string_lossy();
        let check =
            format!("oacp claim guard check --oacp-dir {} --project={}", shell_word(&home), shell_word(&project.name));
        if self.is_shared {
            return Err(fail!("git runs this repository's hooks from {}, which other repositories may share", self.folder().display())
                .hint(format!("give it hooks of its own with `git config core.hooksPath \"$(git rev-parse --path-format=absolute --git-common-dir)/hooks\"`, or have that hook run `{check}`"))
                .refused());
        }
        // A git client with a window may not have the user's PATH.
        let folder = program.parent().unwrap_or(program).to_string_lossy();
        let line = format!("PATH=\"$PATH\":{} {check}{MARK}{}", shell_word(&folder), project.name);
        if line.contains('\n') {
            return Err(fail!("the path of the home or of oacp holds a line end").hint("move it"));
        }
        self.in_tree.as_deref().map(|own| self.relay(own)).transpose()?;
        let old = self.script();
        let (shebang, rest) = old.as_deref().unwrap_or(WRAPPER).split_once('\n').unwrap_or_default();
        let new = format!("{shebang}\n{line}\n{}", without_guard(rest, project));
        if old.as_ref().is_some_and(|old| old.lines().any(|other| other == line)) {
            return Ok(false);
        } else if old.is_some() {
            return store::replace(&self.path, new.as_bytes()).map(|()| true);
        }
        let staged = Staged::new(&self.path, new.as_bytes(), Access::Executable)?;
        if self.path.symlink_metadata().is_ok() {
            self.keep()?;
        }
        staged.replace().map(|()| true)
    }

    /// Returns whether the guard was there.
    pub fn remove(&self, project: &Project) -> Result<bool> {
        if self.is_shared {
            return Ok(false);
        }
        let Some(old) = self.script() else { return Ok(false) };
        let new = without_guard(&old, project);
        if new == RELAY && new != old {
            Git::at(&self.git_dir).stop_including(INCLUDED)?;
        }
        if new == WRAPPER {
            store::remove(&self.path)?;
            let kept = self.kept_folder();
            if kept.join(NAME).symlink_metadata().is_ok() && store::move_new(&kept.join(NAME), &self.path)? {
                store::remove_links_in(&kept)?;
            }
        } else if new != old {
            store::replace(&self.path, new.as_bytes())?;
        }
        Ok(new != old)
    }
}

/// The folder of the hooks that the owner has for a checkout, past the guard's relays and its wrapper.
pub fn owners_hooks_folder(checkout: &Path) -> Result<PathBuf> {
    let git = Git::at(checkout);
    let mut folder = checkout.join(git.hooks_folder()?);
    if folder.ends_with(RELAYS) {
        folder = match git.own_hooks_folder()? {
            Some(own) => checkout.join(own),
            None => folder.join("../../hooks"),
        };
    }
    Ok(store::resolve(&folder))
}

/// A hook of such a folder as it would be without the guard. `None` if there would be none.
pub fn owners_hook(path: &Path) -> Result<Option<Vec<u8>>> {
    let Some(file) = store::read(path)? else { return Ok(None) };
    let Ok(script) = str::from_utf8(&file.bytes) else { return Ok(Some(file.bytes)) };
    let own: String = script.split_inclusive('\n').filter(|line| !line.contains(MARK)).collect();
    if own != WRAPPER {
        return Ok(Some(own.into()));
    }
    let mut kept = path.parent().unwrap_or(path).as_os_str().to_owned();
    kept.push(KEPT);
    Ok(store::read(&Path::new(&kept).join(NAME))?.map(|file| file.bytes))
}

fn without_guard(script: &str, project: &Project) -> String {
    let ending = format!("{MARK}{}\n", project.name);
    script.split_inclusive('\n').filter(|line| !line.ends_with(&ending)).collect()
}

/// Refuses if what is staged changes another agent's claim. A rename counts under both names.
pub fn check(project: &Project, env: &Env, now: Time) -> Result<()> {
    let me = env.agent_name(None, Some(project)).ok();
    let others = OtherClaims::of(project, me.as_ref(), env.var(TASK_VARIABLE), now).map_err(Error::refused)?;
    if others.0.is_empty() {
        return Ok(());
    }
    let git = Git::at(&env.cwd).in_a_commit(|name| env.var(name).map(String::from));
    let root = git.root_of_tree()?;
    let mut staged = git.staged_files()?;
    // What a merge brings in unchanged is not this committer's work.
    if let Ok(edited) = git.staged_beyond_merge() {
        let edited: std::collections::HashSet<_> = edited.into_iter().collect();
        staged.retain(|path| edited.contains(path));
    }
    let conflicts: Vec<_> =
        staged.iter().filter_map(|path| others.on(path, &Location::under(&root.join(path)))).collect();
    claims::refusal(&conflicts).map_err(|error| match me {
        Some(_) => error,
        None => error.hint(format!(
            "if you are {}, set OACP_AGENT; otherwise leave those files out of the commit",
            text::list(conflicts.iter().take(1).map(|conflict| &conflict.claim.agent))
        )),
    })
}
