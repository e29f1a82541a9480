//! What has happened to containers since the daemon started.

use std::time::Duration;

use heddle_records::{Timing, exit_status};
use parking_lot::{Mutex, MutexGuard};

use crate::localization::Lease;
use crate::state::SIGNAL_EXIT_CODES;

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub admitted: u64,
    pub completed: u64,
    pub failed: u64,
    pub killed: u64,
    pub localizations: Timing,
    pub launches: Timing,
    /// Resources that had to be fetched, and those that were at hand.
    pub misses: Resources,
    pub hits: Resources,
}

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub files: u64,
    pub bytes: u64,
}

impl Tally {
    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock()
    }
}

impl Counts {
    pub fn localized(&mut self, leases: &[Lease], taken: Duration) {
        if !leases.is_empty() {
            self.localizations.add(taken);
        }
        for lease in leases {
            let kind = if lease.was_cached() { &mut self.hits } else { &mut self.misses };
            (kind.files, kind.bytes) = (kind.files + 1, kind.bytes + lease.size());
        }
    }

    pub fn ended(&mut self, status: i32) {
        // The statuses of the node's own kills are the hundreds below zero.
        let is_kill = (-199..=-100).contains(&status) && status != exit_status::DISKS_FAILED;
        *match status {
            exit_status::SUCCESS => &mut self.completed,
            _ if is_kill || SIGNAL_EXIT_CODES.contains(&status) => &mut self.killed,
            _ => &mut self.failed,
        } += 1;
    }
}
