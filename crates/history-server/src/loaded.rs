//! The jobs that were asked for most recently.

use std::sync::Arc;

use heddle_mr_protocol::JobId;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::job::Job;

/// The newest job stays whatever its size.
#[derive(Clone, Copy)]
pub struct Room {
    pub jobs: usize,
    pub tasks: usize,
}

impl Room {
    /// About 200 MB.
    pub const DEFAULT_TASKS: usize = 400_000;
}

pub struct Loaded(Mutex<State>);

type Slot = Arc<OnceCell<Arc<Job>>>;

struct State {
    room: Room,
    /// With the number of tasks that each is counted as, which is 0 while it loads.
    slots: LruCache<JobId, (Slot, usize)>,
    tasks: usize,
}

impl Loaded {
    pub fn new(room: Room) -> Self {
        Self(Mutex::new(State { room, slots: LruCache::unbounded(), tasks: 0 }))
    }

    /// Callers that ask for one job together share one `read`. A failure is not remembered.
    pub async fn get<E>(&self, id: JobId, read: impl Future<Output = Result<Job, E>>) -> Result<Arc<Job>, E> {
        let slot = self.0.lock().slots.get_or_insert(id, Default::default).0.clone();
        let outcome = slot.get_or_try_init(async || read.await.map(Arc::new)).await.cloned();
        let mut state = self.0.lock();
        state.tasks -= state.slots.pop(&id).map_or(0, |(_, tasks)| tasks);
        if let Ok(job) = &outcome {
            let tasks = job.tasks.len().max(1);
            state.slots.put(id, (slot, tasks));
            state.tasks += tasks;
            state.trim();
        }
        outcome
    }

    /// Forgets every job.
    pub fn reset(&self, room: Room) {
        *self.0.lock() = State { room, slots: LruCache::unbounded(), tasks: 0 };
    }
}

impl State {
    fn trim(&mut self) {
        while self.slots.len() > 1 && (self.slots.len() > self.room.jobs || self.tasks > self.room.tasks) {
            self.tasks -= self.slots.pop_lru().map_or(0, |(_, (_, tasks))| tasks);
        }
    }
}

#[cfg(test)]
mod tests {
    use heddle_records::ApplicationId;

    use super::*;

    #[tokio::test]
    async fn the_job_used_longest_ago_leaves_and_a_failure_is_forgotten() {
        for room in [Room { jobs: 2, tasks: 9 }, Room { jobs: 9, tasks: 2 }] {
            let (loaded, job) = (Loaded::new(room), |id| JobId(ApplicationId { cluster_timestamp: 1, id }));
            let is_kept = async |id| loaded.get(job(id), async { Err(()) }).await.is_ok();
            assert!(!is_kept(1).await);
            for id in [1, 2, 1, 3] {
                loaded.get(job(id), async { Ok::<_, ()>(Job::default()) }).await.unwrap();
            }
            assert_eq!([is_kept(1).await, is_kept(2).await, is_kept(3).await], [true, false, true]);
        }
    }
}
