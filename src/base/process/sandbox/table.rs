//! The paths that a sandbox has. Of those that hold a path, the longest decides, and what none holds is hidden.

use std::path::{Path, PathBuf};

use crate::base::store;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Hidden,
    Read,
    Write,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Entry {
    /// Its real path.
    pub source: PathBuf,
    /// Where it is seen. Only a mechanism with namespaces can make that another path.
    pub place: PathBuf,
    pub right: Right,
}

/// How the ports of a sandbox's own loopback come to be served from outside.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    /// The socket, as seen inside, through which a listener on each port is handed out.
    pub door: PathBuf,
    pub ports: Vec<u16>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table(Vec<Entry>);

impl Entry {
    pub fn is_moved(&self) -> bool {
        self.source != self.place
    }
}

/// The entry that decides about a path. Of two for one path, that is the later.
pub(super) fn deciding<'a>(entries: &'a [Entry], path: &Path) -> Option<&'a Entry> {
    let holding = entries.iter().filter(|entry| path.starts_with(&entry.place));
    holding.max_by_key(|entry| entry.place.as_os_str().len())
}

fn right_in(entries: &[Entry], path: &Path) -> Right {
    deciding(entries, path).filter(|entry| !entry.is_moved()).map_or(Right::Hidden, |entry| entry.right)
}

impl Table {
    /// Gives a path this right. One that does not exist is passed over.
    pub fn set(&mut self, path: &Path, right: Right) {
        if let Ok(real) = path.canonicalize() {
            self.0.push(Entry { place: real.clone(), source: real, right });
        }
    }

    /// Lets a path be read, by this name and by its real one, unless it can be already.
    pub fn show(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if self.right_at(&real) == Right::Hidden {
            self.0.push(Entry { source: real.clone(), place: real.clone(), right: Right::Read });
        }
        if real != path && self.right_at(path) == Right::Hidden {
            self.0.push(Entry { source: real, place: path.into(), right: Right::Read });
        }
    }

    /// Shows a path in place of another.
    pub fn mount(&mut self, source: &Path, place: &Path, right: Right) {
        self.0.push(Entry { source: store::resolve(source), place: place.into(), right });
    }

    /// The right to what is really at this path.
    pub fn right_at(&self, path: &Path) -> Right {
        right_in(&self.0, path)
    }

    /// Whether anything is seen at this path, under this name.
    pub fn is_visible(&self, path: &Path) -> bool {
        self.right_at(path) != Right::Hidden || self.0.iter().any(|it| it.place == path && it.right != Right::Hidden)
    }

    pub fn has_any_in(&self, folder: &Path) -> bool {
        self.0.iter().any(|entry| entry.place.starts_with(folder))
    }

    /// Each entry that changes anything, after all that hold it.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut sorted = self.0.clone();
        sorted.sort_by(|one, other| one.place.cmp(&other.place));
        let mut entries: Vec<Entry> = Vec::new();
        for entry in sorted {
            entries.pop_if(|earlier| earlier.place == entry.place);
            let around = deciding(&entries, &entry.place).filter(|around| around.right != Right::Hidden);
            let is_there = around.is_some_and(|around| {
                let rest = entry.place.strip_prefix(&around.place).unwrap_or(&entry.place);
                around.right == entry.right && around.source.join(rest) == entry.source
            });
            let is_absent = entry.right == Right::Hidden && right_in(&entries, &entry.place) == Right::Hidden;
            if !is_there && !is_absent {
                entries.push(entry);
            }
        }
        entries
    }
}

#[cfg(test)]
impl Table {
    pub(super) fn of(entries: &[(&str, Right)]) -> Self {
        Self(
            entries
                .iter()
                .map(|(path, right)| Entry { source: path.into(), place: path.into(), right: *right })
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::{Right::*, *};

    #[test]
    fn the_longest_path_decides_and_what_changes_nothing_is_left_out() {
        let table = Table::of(&[
            ("/opt/home/tree", Write),
            ("/opt/home", Hidden),
            ("/opt/tools", Read),
            ("/opt", Read),
            ("/srv", Hidden),
        ]);
        for (path, right) in
            [("/opt/x", Read), ("/opt/home/keys", Hidden), ("/opt/home/tree/a", Write), ("/optional", Hidden)]
        {
            assert_eq!(table.right_at(path.as_ref()), right, "{path}");
        }
        let places: Vec<PathBuf> = table.entries().into_iter().map(|entry| entry.place).collect();
        assert_eq!(places, ["/opt", "/opt/home", "/opt/home/tree"].map(PathBuf::from));
    }

    #[test]
    fn a_folder_that_stands_in_for_another_hides_it() {
        let mut table = Table::of(&[("/home", Read), ("/home/dana/tree", Write)]);
        table.mount("/nowhere/fresh".as_ref(), "/home/dana".as_ref(), Write);
        assert_eq!(table.right_at("/home/dana/.ssh".as_ref()), Hidden);
        assert_eq!(table.entries().len(), 3);
    }
}
