//! What a task's status thread can see of the work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use heddle_mr_protocol::{Counters, FileSystemCounter, TaskCounter, TaskKind};
use parking_lot::Mutex;

const MAP_COUNTERS: &[TaskCounter] =
    &[TaskCounter::MapOutputRecords, TaskCounter::MapOutputBytes, TaskCounter::MapOutputMaterializedBytes];
const REDUCE_COUNTERS: &[TaskCounter] = &[
    TaskCounter::ReduceInputGroups,
    TaskCounter::ReduceInputRecords,
    TaskCounter::ReduceShuffleBytes,
    TaskCounter::ShuffledMaps,
    TaskCounter::FailedShuffle,
    TaskCounter::MergedMapOutputs,
];
const SHARED_COUNTERS: &[TaskCounter] =
    &[TaskCounter::CombineInputRecords, TaskCounter::CombineOutputRecords, TaskCounter::SpilledRecords];
const SHUFFLE_ERRORS: &str = "Shuffle Errors";
/// Every failed fetch counts as an `IO_ERROR`, but tools expect the whole group.
const UNUSED_SHUFFLE_ERRORS: [&str; 5] =
    ["BAD_ID", "CONNECTION", "WRONG_LENGTH", "WRONG_MAP", "WRONG_REDUCE"];

/// The counters and progress of one attempt's sort. Clones share them.
#[derive(Clone, Default)]
pub struct Meter(Arc<Dials>);

struct Dials {
    kind: OnceLock<TaskKind>,
    counts: [AtomicU64; TaskCounter::ALL.len()],
    bytes_read: AtomicU64,
    bytes_written: AtomicU64,
    fetch_errors: AtomicU64,
    /// Work that no counter shows.
    beats: AtomicU64,
    goal: Mutex<Option<Goal>>,
}

/// The present phase ends when `counter` has gone `steps` beyond `start`.
#[derive(Clone, Copy)]
struct Goal {
    counter: TaskCounter,
    start: u64,
    steps: u64,
}

impl Default for Dials {
    fn default() -> Self {
        Self {
            kind: OnceLock::new(),
            counts: [const { AtomicU64::new(0) }; _],
            bytes_read: AtomicU64::new(0),
            bytes_written: AtomicU64::new(0),
            fetch_errors: AtomicU64::new(0),
            beats: AtomicU64::new(0),
            goal: Mutex::default(),
        }
    }
}

impl Meter {
    /// Empty until a [`Collector`](crate::Collector) or a [`Shuffle`](crate::Shuffle) has been made.
    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        let own = match self.0.kind.get() {
            None => return counters,
            Some(TaskKind::Map) => MAP_COUNTERS,
            Some(TaskKind::Reduce) => REDUCE_COUNTERS,
        };
        for &counter in own.iter().chain(SHARED_COUNTERS) {
            counters.set(counter, self.get(counter).cast_signed());
        }
        let Dials { kind, bytes_read, bytes_written, fetch_errors, .. } = &*self.0;
        if kind.get() == Some(&TaskKind::Reduce) {
            UNUSED_SHUFFLE_ERRORS.into_iter().for_each(|name| counters.set((SHUFFLE_ERRORS, name), 0));
            counters.set((SHUFFLE_ERRORS, "IO_ERROR"), fetch_errors.load(Relaxed).cast_signed());
        }
        counters.set(("file", FileSystemCounter::BytesRead), bytes_read.load(Relaxed).cast_signed());
        counters.set(("file", FileSystemCounter::BytesWritten), bytes_written.load(Relaxed).cast_signed());
        counters
    }

    pub(crate) fn count_fetch_error(&self) {
        self.0.fetch_errors.fetch_add(1, Relaxed);
    }

    /// Grows for as long as work is being done.
    pub fn beats(&self) -> u64 {
        self.0.counts.iter().chain([&self.0.beats]).map(|count| count.load(Relaxed)).sum()
    }

    /// How much of the present phase is done, from 0 to 1: a map's last merge, a reducer's fetches, or the
    /// reading of its groups.
    pub fn fraction(&self) -> f32 {
        match *self.0.goal.lock() {
            None => 0.0,
            Some(Goal { steps: 0, .. }) => 1.0,
            Some(Goal { counter, start, steps }) => {
                ((self.get(counter) - start) as f32 / steps as f32).min(1.0)
            }
        }
    }

    pub(crate) fn start(&self, kind: TaskKind) {
        self.0.kind.get_or_init(|| kind);
    }

    pub(crate) fn begin_phase(&self, counter: TaskCounter, steps: u64) {
        *self.0.goal.lock() = Some(Goal { counter, start: self.get(counter), steps });
    }

    pub(crate) fn get(&self, counter: TaskCounter) -> u64 {
        self.0.counts[counter as usize].load(Relaxed)
    }

    /// Cheap enough for each record, because it is no atomic addition: one thread at a time may add to a counter.
    #[inline]
    pub(crate) fn add(&self, counter: TaskCounter, amount: u64) {
        let count = &self.0.counts[counter as usize];
        count.store(count.load(Relaxed) + amount, Relaxed);
    }

    pub(crate) fn read(&self, bytes: u64) {
        self.0.bytes_read.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn wrote(&self, bytes: u64) {
        self.0.bytes_written.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn beat(&self) {
        self.0.beats.fetch_add(1, Relaxed);
    }
}
