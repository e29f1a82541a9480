//! The connections' turns at the disks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{Semaphore, SemaphorePermit};

pub struct Turns {
    free: Semaphore,
    waiting: AtomicUsize,
}

/// Counts a connection as waiting, until it has its turn or is dropped.
struct Waiting<'a>(&'a AtomicUsize);

impl Turns {
    pub fn new(at_a_time: usize) -> Self {
        Self { free: Semaphore::new(at_a_time), waiting: AtomicUsize::new(0) }
    }

    pub async fn take(&self) -> SemaphorePermit<'_> {
        self.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.waiting);
        self.free.acquire().await.expect("the semaphore is never closed")
    }

    pub fn are_awaited(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    #[tokio::test]
    async fn only_a_connection_that_still_waits_is_counted() {
        let turns = Turns::new(1);
        let _first = turns.take().await;
        assert!(!turns.are_awaited());

        let mut second = Box::pin(turns.take());
        assert!(second.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert!(turns.are_awaited());
        drop(second);
        assert!(!turns.are_awaited());
    }
}
