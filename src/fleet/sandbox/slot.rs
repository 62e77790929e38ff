//! The number and the ten ports that keep commands which run side by side out of each other's way.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    path::Path,
};

use crate::{
    base::{
        error::{Result, fail},
        git::Worktree,
        process::ChildEnv,
        store,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{PREPARE, TEARDOWN},
        workspace::{Project, actor::TASK_VARIABLE, scaffold::Manifest},
    },
};

const SLOTS: u16 = 1000;
const PORTS_OF_A_SLOT: u16 = 10;
/// All of the ports lie below those that the system hands out by itself.
const FIRST_PORT: u16 = 21000;
/// Whoever has a slot's UDP port has the slot. That holds across homes and users, and ends with the process.
const FIRST_SIGN: u16 = 20000;

/// It must outlive the command.
pub struct Slot {
    number: u16,
    _sign: Option<UdpSocket>,
}

fn first_port(number: u16) -> u16 {
    FIRST_PORT + PORTS_OF_A_SLOT * number
}

fn has_free_ports(number: u16) -> bool {
    let is_in_use =
        |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse);
    !(first_port(number)..first_port(number + 1)).any(is_in_use)
}

impl Slot {
    /// `None` if another command has it. A machine with no loopback has no ports to share.
    fn if_free(number: u16) -> Option<Self> {
        match UdpSocket::bind((Ipv4Addr::LOCALHOST, FIRST_SIGN + number)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => None,
            sign => Some(Self { number, _sign: sign.ok() }),
        }
    }

    fn kept_by(project: &Project, tree: &Path) -> Option<u16> {
        let links = project.home.slots_dir().read_dir().ok()?;
        let link = links.flatten().find(|link| link.path().read_link().is_ok_and(|target| target == tree))?;
        link.file_name().to_str()?.parse().ok().filter(|number| *number < SLOTS)
    }

    /// A slot for a command in one of the worker's trees, or for one elsewhere if no `tree` is given. Where `prepare` may
    /// start something that lasts, the tree keeps its slot for as long as it is there.
    pub fn take(project: &Project, settings: &ProjectSettings, tree: Option<&Path>) -> Result<Self> {
        let keeper = tree.filter(|_| settings.get(&PREPARE).is_some() || settings.get(&TEARDOWN).is_some());
        if let Some(number) = keeper.and_then(|tree| Self::kept_by(project, tree)) {
            return Ok(Self::if_free(number).unwrap_or(Self { number, _sign: None }));
        }
        for slot in (0..SLOTS).filter_map(Self::if_free) {
            let link = project.home.slots_dir().join(slot.number.to_string());
            if link.exists() || !has_free_ports(slot.number) {
                continue;
            }
            if link.is_symlink() {
                store::remove(&link)?;
            }
            if let Some(tree) = keeper {
                store::create_link(tree, &link)?;
            }
            return Ok(slot);
        }
        Err(fail!("all {SLOTS} slots are taken")
            .hint("run `oacp merge --all` or `oacp task cancel ID`, so that some worktrees go"))
    }

    /// Gives a command its slot, and tells it where the owner's checkout is and what it is run for.
    pub fn tell(&self, project: &Project, task: Option<&str>, variables: &mut ChildEnv) -> Result<()> {
        variables.set("OACP_SLOT", self.number.to_string());
        variables.set("OACP_PORT", first_port(self.number).to_string());
        if let Some(checkout) = Manifest::repo_of(project)?.as_deref().and_then(Worktree::root_around) {
            variables.set("OACP_REPO", store::resolve(checkout));
        }
        if let Some(task) = task {
            variables.set(TASK_VARIABLE, task);
        }
        Ok(())
    }
}
