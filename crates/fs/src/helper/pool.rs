//! Lends each helper to one call or one open file at a time, so that its crash harms nothing else.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use heddle_conf::keys::fs as keys;
use heddle_conf::{ConfError, Configuration};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::User;
use super::process::{Launcher, Process};
use super::wire::{Reply, Request};

pub struct Pool {
    launcher: Launcher,
    size: usize,
    idle_time: Duration,
    loans: Arc<Semaphore>,
    /// One fewer, so that those who hold a file open can still make calls.
    open_files: Arc<Semaphore>,
    /// The longest idle first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    process: Process,
    user: Arc<User>,
    until: Instant,
    _timer: AbortOnDropHandle<()>,
}

pub struct Loan {
    pool: Arc<Pool>,
    user: Arc<User>,
    /// Gone only while the loan is dropped.
    process: Option<Process>,
    /// Such a helper is killed, not kept: closing the file would publish a part of it as the whole.
    pub is_writing: bool,
    pub runtime: Handle,
    _permits: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

impl Pool {
    pub fn new(conf: &Configuration) -> Result<Self, ConfError> {
        let size = conf.get(&keys::HELPER_PROCESSES)?.into();
        Ok(Self {
            launcher: Launcher::new(conf)?,
            size,
            idle_time: conf.get(&keys::HELPER_IDLE_TIME)?,
            loans: Arc::new(Semaphore::new(size)),
            open_files: Arc::new(Semaphore::new(size - 1)),
            idle: Mutex::default(),
        })
    }

    pub(super) async fn lend_for_call(self: &Arc<Self>, user: &Arc<User>) -> io::Result<Loan> {
        self.lend(user, None).await
    }

    pub(super) async fn lend_for_file(self: &Arc<Self>, user: &Arc<User>) -> io::Result<Loan> {
        let permit = self.open_files.clone().acquire_owned().await.map_err(io::Error::other)?;
        self.lend(user, Some(permit)).await
    }

    async fn lend(
        self: &Arc<Self>,
        user: &Arc<User>,
        file: Option<OwnedSemaphorePermit>,
    ) -> io::Result<Loan> {
        let permit = self.loans.clone().acquire_owned().await.map_err(io::Error::other)?;
        let process = match self.take_idle(user) {
            Some(process) => process,
            None => self.launcher.start(&user.identity).await?,
        };
        Ok(Loan {
            pool: self.clone(),
            user: user.clone(),
            process: Some(process),
            is_writing: false,
            runtime: Handle::current(),
            _permits: (permit, file),
        })
    }

    /// If the user has none, makes room for a new one.
    fn take_idle(&self, user: &User) -> Option<Process> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|idle| idle.process.is_usable());
        if let Some(index) = idle.iter().rposition(|idle| idle.user.fingerprint == user.fingerprint) {
            return Some(idle.remove(index).process);
        }
        let lent = self.size - self.loans.available_permits();
        let surplus = (idle.len() + lent).saturating_sub(self.size);
        idle.drain(..surplus);
        None
    }
}

impl Loan {
    pub async fn exchange(&mut self, request: &Request, piece: &[u8]) -> io::Result<(Reply, Vec<u8>)> {
        self.process.as_mut().ok_or(io::ErrorKind::NotConnected)?.exchange(request, piece).await
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(process) = self.process.take_if(|process| !self.is_writing && process.is_usable()) else {
            return;
        };
        let (pool, until) = (Arc::downgrade(&self.pool), Instant::now() + self.pool.idle_time);
        let mut idle = self.pool.idle.lock();
        let timer = self.runtime.spawn(async move {
            sleep_until(until).await;
            pool.upgrade().inspect(|pool| pool.idle.lock().retain(|idle| idle.until > until));
        });
        idle.push(Idle { process, user: self.user.clone(), until, _timer: AbortOnDropHandle::new(timer) });
    }
}
