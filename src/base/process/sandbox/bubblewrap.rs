//! A table as bubblewrap's arguments. The root starts empty, so what is not in the table does not exist inside.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    Needs, Sandbox,
    system::{ENTRY_WORD, own_program},
    table::{Entry, Network, Right, Table, deciding},
};

/// Without `--cap-drop`, root keeps its capabilities. `--clearenv` is no use: the sandbox's first process would still show
/// the variables in `/proc`, so the launcher gives bubblewrap only those of the command.
const FLAGS: &str = "--unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts --unshare-cgroup-try \
    --cap-drop ALL --die-with-parent --new-session --proc /proc --dir /tmp --dir /var/tmp";
const USUAL_DEVICES: &str = "--dev /dev";
const FEW_DEVICES: &str = "--dev-bind /dev/null /dev/null --dev-bind /dev/urandom /dev/urandom \
    --symlink /proc/self/fd /dev/fd --symlink fd/0 /dev/stdin --symlink fd/1 /dev/stdout --symlink fd/2 /dev/stderr";

/// The folders between a writable one and what is hidden in it. If a run could rename one, the next start would miss
/// what it is to hide. A mount point cannot be renamed.
fn folders_to_pin(earlier: &[Entry], hidden: &Path) -> Vec<PathBuf> {
    let Some(around) = deciding(earlier, hidden).filter(|around| around.right == Right::Write) else {
        return Vec::new();
    };
    let between = hidden.ancestors().skip(1).take_while(|folder| *folder != around.place);
    let mut folders: Vec<PathBuf> = between.map(PathBuf::from).collect();
    folders.reverse();
    folders
}

fn mounts(table: &Table) -> Vec<OsString> {
    let mut args: Vec<OsString> = Vec::new();
    let mut earlier: Vec<Entry> = Vec::new();
    for entry in table.entries() {
        let Entry { source, place, right } = entry.clone();
        let is_in_a_shown_folder = place.parent().is_some_and(|folder| table.right_at(folder) != Right::Hidden);
        match right {
            // The link is there already.
            Right::Read
                if place.is_symlink() && is_in_a_shown_folder && place.canonicalize().is_ok_and(|it| it == source) => {}
            // Such as `/bin`, which leads to `/usr/bin`. A link costs less than a mount.
            Right::Read if place.is_symlink() && table.right_at(&source) == Right::Read => {
                args.extend(["--symlink".into(), source.into(), place.into()]);
            }
            Right::Read => args.extend(["--ro-bind".into(), source.into(), place.into()]),
            Right::Write => args.extend(["--bind".into(), source.into(), place.into()]),
            Right::Hidden => {
                for folder in folders_to_pin(&earlier, &place) {
                    args.extend(["--bind".into(), folder.clone().into(), folder.clone().into()]);
                    earlier.push(Entry { source: folder.clone(), place: folder, right: Right::Write });
                }
                if place.is_dir() {
                    args.extend(["--tmpfs".into(), place.into()]);
                } else {
                    args.extend(["--ro-bind".into(), "/dev/null".into(), place.into()]);
                }
            }
        }
        earlier.push(entry);
    }
    args
}

pub fn command(program: &Path, forbids_namespaces: bool, sandbox: &Sandbox, folder: &Path) -> Vec<OsString> {
    let mut words = vec![program.into()];
    words.extend(FLAGS.split_whitespace().map(OsString::from));
    let devices = match sandbox.needs {
        Needs::Usual => USUAL_DEVICES,
        Needs::Few => FEW_DEVICES,
    };
    words.extend(devices.split_whitespace().map(OsString::from));
    if forbids_namespaces {
        words.push("--disable-userns".into());
    }
    words.extend(mounts(&sandbox.table));
    words.extend(["--chdir".into(), folder.into(), "--".into()]);
    if let Some(Network { door, ports }) = &sandbox.network {
        words.extend([own_program().into(), ENTRY_WORD.into(), "--door".into(), door.into()]);
        words.extend(ports.iter().map(|port| format!("--listen={port}").into()));
        words.push("--".into());
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_folder_above_a_hidden_one_can_be_renamed() {
        let table = Table::of(&[("/usr", Right::Write), ("/usr/share/absent/home", Right::Hidden)]);
        let expected = "--bind /usr /usr --bind /usr/share /usr/share --bind /usr/share/absent /usr/share/absent \
            --ro-bind /dev/null /usr/share/absent/home";
        assert_eq!(mounts(&table), expected.split_whitespace().collect::<Vec<_>>());
    }
}
