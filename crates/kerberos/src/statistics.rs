//! This process's logins, counted for its metrics.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub logins: u64,
    /// Of all of them together.
    pub login_time: Duration,
    pub failed_logins: u64,
    pub failed_login_time: Duration,
    /// Since a ticket was last refreshed.
    pub renewal_failures: u64,
    pub renewal_failures_total: u64,
}

static STATISTICS: LazyLock<Mutex<Statistics>> = LazyLock::new(Mutex::default);

pub fn statistics() -> Statistics {
    update(|all| *all)
}

pub(crate) fn update<T>(change: impl FnOnce(&mut Statistics) -> T) -> T {
    change(&mut STATISTICS.lock())
}
