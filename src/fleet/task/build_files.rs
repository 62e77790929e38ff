//! What build tools make, and the links by which a tree borrows that from elsewhere on this machine.

use std::path::{Component, Path, PathBuf};

use crate::base::{git, text::among};

/// Folders that build tools fill, and can fill again.
const CACHE_FOLDERS: &str = "node_modules __pycache__ target CMakeFiles DerivedData dist-newstyle .cache .ccache .dart_tool \
    .gradle .mypy_cache .next .nox .nuxt .parcel-cache .pytest_cache .ruff_cache .stack-work .tox .turbo .zig-cache";
/// Folders that may hold a person's own files too.
const BUILD_FOLDERS: &str = ".venv venv vendor build dist deps _build Pods";

pub fn is_cache_folder(name: &str) -> bool {
    among(name, CACHE_FOLDERS)
}

pub fn is_build_folder(name: &str) -> bool {
    among(name, BUILD_FOLDERS)
}

/// Where a file of a tree leads, if it is a link that would not lead there in another checkout.
pub fn link_to_this_machine(tree: &Path, name: &str) -> Option<PathBuf> {
    let name = git::path_of(name);
    let target = tree.join(&name).read_link().ok()?;
    let mut depth = name.components().count() - 1;
    for part in target.components() {
        match part {
            Component::CurDir => {}
            Component::Normal(_) => depth += 1,
            Component::ParentDir if depth > 0 => depth -= 1,
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return Some(target),
        }
    }
    None
}

/// A pattern such as `node_modules/` has git ignore a folder, but not a link that stands in for one.
pub fn is_link_to_a_build(tree: &Path, name: &str) -> bool {
    let last = name.rsplit('/').next().unwrap_or(name);
    (is_cache_folder(last) || is_build_folder(last)) && link_to_this_machine(tree, name).is_some()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_leads_to_this_machine_if_it_is_absolute_or_leaves_the_tree() {
        let tree = tempfile::tempdir().unwrap();
        std::fs::create_dir(tree.path().join("a")).unwrap();
        for (target, leaves) in [("../b", false), ("c/../../b", false), ("../../b", true), ("/opt/b", true)] {
            let link = tree.path().join("a/link");
            symlink(target, &link).unwrap();
            assert_eq!(link_to_this_machine(tree.path(), "a/link").is_some(), leaves, "{target}");
            std::fs::remove_file(link).unwrap();
        }
    }
}
