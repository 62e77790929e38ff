//! A sandbox is a table of the paths that a process may use, and the mechanism that holds it to them.

mod bubblewrap;
mod landlock;
mod mechanism;
mod seatbelt;
mod system;
mod table;

use std::{ffi::OsString, path::Path};

pub use self::{
    mechanism::{Level, Mechanism},
    system::{ENTRY_WORD, own_program},
    table::{Network, Right, Table},
};

/// The variable that names the broker's socket. Only a confined run has it.
pub const BROKER_VARIABLE: &str = "OACP_BROKER";

#[derive(Debug, Clone, PartialEq)]
pub struct Sandbox {
    pub mechanism: Mechanism,
    pub table: Table,
    /// `None` for one that needs no network.
    pub network: Option<Network>,
    needs: Needs,
}

/// What a command needs of the machine. Each mount adds to the time that a sandbox takes to start.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Needs {
    /// The usual devices, and what the kernel tells of the hardware.
    Usual,
    /// Only `/dev/null` and random numbers.
    Few,
}

impl Sandbox {
    /// It may read the system, and nothing else.
    pub fn new(mechanism: Mechanism) -> Self {
        let mut table = system::table();
        table.show("/sys".as_ref());
        Self { mechanism, table, network: None, needs: Needs::Usual }
    }

    /// The same for a command such as git, which only works on files.
    pub fn for_files(mechanism: Mechanism) -> Self {
        Self { mechanism, table: system::table(), network: None, needs: Needs::Few }
    }

    /// The program and its arguments, which must be followed by those of the command to confine.
    pub(super) fn wrapper(&self, folder: &Path) -> Vec<OsString> {
        match &self.mechanism {
            Mechanism::Bubblewrap { program, forbids_namespaces } => {
                bubblewrap::command(program, *forbids_namespaces, self, folder)
            }
            Mechanism::Landlock { .. } => landlock::command(&self.table),
            Mechanism::Seatbelt => seatbelt::command(&self.table, self.network.is_some()),
        }
    }
}
