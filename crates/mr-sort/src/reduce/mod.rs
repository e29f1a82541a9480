//! The reduce side. Fetcher threads fill a store, while the task's own thread merges what is in it.

mod fetcher;
mod read_ahead;
mod schedule;
mod store;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use heddle_conf::Configuration;
use heddle_conf::keys::job_sort as keys;
use heddle_formats::KeyOrder;
use heddle_mr_protocol::{CompletionEvent, TaskAttemptId, TaskCounter};
use heddle_security::KeyMaker;
use heddle_shuffle::FetchOptions;
use parking_lot::{Condvar, Mutex, MutexGuard};

use self::fetcher::Fetcher;
pub use self::read_ahead::ReadAhead;
use self::schedule::Schedule;
use self::store::{Chore, FinalRuns, MAX_IN_PLACE_RUNS, Run, Store};
use crate::error::{Result, SortError};
use crate::groups::{Consumer, Groups, Source};
use crate::merge::Merge;
use crate::merger::Merger;
use crate::options::{ReduceMemory, RetryOptions};
use crate::run::{FileRun, MemoryRun};
use crate::{Combiner, SortTask};

/// Where the maps of a job ran.
#[derive(Clone, Debug)]
pub enum Placement {
    /// Outputs on `own_host`, as the NodeManager names it, are sought in the local folders first.
    Cluster { own_host: String },
    /// All in this container. No shuffle service knows the job.
    Uber,
}

pub struct ShuffleSource {
    /// How many maps the job has.
    pub maps: u32,
    /// The job's shuffle secret.
    pub secret: Bytes,
    /// The memory budget is a share of this.
    pub container_bytes: u64,
    pub placement: Placement,
    pub read_ahead: ReadAhead,
    /// Must tell the master, which reruns a map after a few such reports. Called on fetcher threads.
    pub on_fetch_failure: Box<dyn Fn(TaskAttemptId) + Send + Sync>,
}

/// Gathers one reducer's input. Dropping it stops its fetchers.
pub struct Shuffle {
    shared: Arc<Shared>,
    parallel_copies: usize,
    fetchers: usize,
}

/// Tells a [`Shuffle`] what the master says. No call waits for I/O.
#[derive(Clone)]
pub struct Feed(Arc<Shared>);

struct Shared {
    merger: Merger,
    limits: ReduceMemory,
    placement: Placement,
    read_ahead: ReadAhead,
    fetch_options: FetchOptions,
    on_fetch_failure: Box<dyn Fn(TaskAttemptId) + Send + Sync>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    schedule: Schedule,
    store: Store,
    life: Life,
}

enum Life {
    Running,
    Failed(SortError),
    Closed,
}

impl State {
    fn is_over(&self) -> bool {
        self.schedule.is_complete() || !matches!(self.life, Life::Running)
    }
}

impl Shared {
    fn wait(&self, state: &mut MutexGuard<'_, State>, deadline: Option<Instant>) {
        match deadline {
            Some(deadline) => _ = self.changed.wait_until(state, deadline),
            None => self.changed.wait(state),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    fn stop(&self, error: SortError) {
        self.change(|state| {
            if !state.is_over() {
                state.life = Life::Failed(error);
            }
        });
    }

    fn reserve(&self, bytes: usize) -> Result<()> {
        let mut state = self.state.lock();
        while !state.is_over() {
            let was_short = state.store.is_short();
            if state.store.try_reserve(bytes) {
                return Ok(());
            }
            // Only news wakes the others, or two waiting fetchers would wake each other for ever.
            if !was_short {
                self.changed.notify_all();
            }
            self.wait(&mut state, None);
        }
        Err(SortError::shuffle("it is over"))
    }
}

impl Feed {
    /// Takes events in the master's order. Repeats, and events of reducers, do no harm.
    pub fn events(&self, events: &[CompletionEvent]) {
        self.0.change(|state| events.iter().for_each(|event| state.schedule.event(event)));
    }

    /// Whether no more events are needed.
    pub fn is_done(&self) -> bool {
        self.0.state.lock().is_over()
    }

    /// Makes [`Shuffle::run`] fail, unless it has every map already.
    pub fn abort(&self, reason: impl ToString) {
        self.0.stop(SortError::shuffle(reason));
    }
}

impl Shuffle {
    pub fn new(conf: &Configuration, task: SortTask, source: ShuffleSource) -> Result<Self, SortError> {
        let ShuffleSource { maps, secret, container_bytes, placement, read_ahead, on_fetch_failure } = source;
        let fetch_options = FetchOptions {
            job: task.attempt.job().to_string(),
            reduce: task.attempt.task.index.cast_signed(),
            secret: KeyMaker::from_conf(conf)?.wrap(secret),
            connect_timeout: conf.get(&keys::CONNECT_TIMEOUT)?,
            read_timeout: conf.get(&keys::READ_TIMEOUT)?,
            tls: FetchOptions::tls_of(conf)?,
        };
        let limits = ReduceMemory::from_conf(conf, container_bytes, read_ahead.need())?;
        read_ahead.begin_reducer(limits.read_ahead);
        let merger = Merger::new(conf, task, limits.merge_bytes)?;
        merger.meter.begin_phase(TaskCounter::ShuffledMaps, maps.into());
        let state = Mutex::new(State {
            schedule: Schedule::new(maps as usize, RetryOptions::from_conf(conf)?),
            store: Store::new(limits, merger.factor),
            life: Life::Running,
        });
        let changed = Condvar::new();
        let shared = Arc::new(Shared {
            merger,
            limits,
            placement,
            read_ahead,
            fetch_options,
            on_fetch_failure,
            state,
            changed,
        });
        Ok(Self { shared, parallel_copies: conf.get(&keys::PARALLEL_COPIES)?, fetchers: 0 })
    }

    pub fn feed(&self) -> Feed {
        Feed(self.shared.clone())
    }

    /// Fetches and merges until every map is in. Keys that `grouping`, or else the sort order, calls equal
    /// then form a group. The combiner sees what is merged from memory to disk.
    pub fn run(
        mut self,
        mut combiner: Combiner<'_>,
        grouping: Option<Arc<dyn KeyOrder>>,
    ) -> Result<Groups<'static>, SortError> {
        while let Some(chore) = self.next_chore()? {
            self.perform(chore, &mut combiner)?;
        }
        let runs = self.shared.state.lock().store.take_final();
        let merge = self.last_merge(runs, &mut combiner)?;
        let Merger { order, meter, .. } = &self.shared.merger;
        Groups::new(Source::Merge(merge), order.clone(), grouping, meter.clone(), Consumer::Reducer)
    }

    /// `None` once every map is in.
    fn next_chore(&mut self) -> Result<Option<Chore>> {
        let mut state = self.shared.state.lock();
        while !state.is_over() {
            // A node serves one fetcher at a time.
            while self.fetchers < self.parallel_copies.min(state.schedule.nodes()) {
                spawn_fetcher(self.shared.clone())?;
                self.fetchers += 1;
            }
            if let Some(chore) = state.store.next_chore() {
                return Ok(Some(chore));
            }
            self.shared.wait(&mut state, None);
        }
        match std::mem::replace(&mut state.life, Life::Closed) {
            Life::Failed(error) => Err(error),
            Life::Running | Life::Closed => Ok(None),
        }
    }

    fn perform(&self, chore: Chore, combiner: &mut Combiner<'_>) -> Result<()> {
        let (files, freed) = match chore {
            Chore::MergeMemory(runs) => {
                let freed = runs.iter().map(MemoryRun::footprint).sum();
                (vec![self.write_out(runs, combiner)?], freed)
            }
            Chore::MergeFiles { mut runs, width } => {
                let merged = self.shared.merger.merge_smallest(&mut runs, width)?;
                runs.push(merged);
                (runs, 0)
            }
        };
        self.shared.change(|state| {
            state.store.release(freed);
            files.into_iter().for_each(|file| state.store.add(Run::File(file)));
        });
        Ok(())
    }

    fn write_out(&self, runs: Vec<MemoryRun>, combiner: &mut Combiner<'_>) -> Result<FileRun> {
        let merger = &self.shared.merger;
        let mut writer = merger.writer(runs.iter().map(|run| run.footprint() as u64).sum())?;
        let merge = Merge::new(merger.order.clone(), runs.into_iter().map(MemoryRun::into_cursor).collect());
        combiner.write(Source::Merge(merge), merger, &mut writer)?;
        writer.end_partition()?;
        writer.finish()
    }

    fn last_merge(&self, runs: FinalRuns, combiner: &mut Combiner<'_>) -> Result<Merge> {
        let FinalRuns { retained, evicted, in_place, spilled: mut files } = runs;
        let merger = &self.shared.merger;
        if !evicted.is_empty() {
            files.push(self.write_out(evicted, combiner)?);
        }
        merger.narrow(&mut files, merger.factor)?;
        files.extend(in_place);
        merger.narrow(&mut files, merger.factor.saturating_add(MAX_IN_PLACE_RUNS))?;

        let records =
            retained.iter().map(|run| run.records).chain(files.iter().map(|run| run.census.records));
        merger.meter.begin_phase(TaskCounter::ReduceInputRecords, records.sum());
        merger.meter.add(TaskCounter::MergedMapOutputs, merger.meter.get(TaskCounter::ShuffledMaps));
        let mut cursors: Vec<_> = retained.into_iter().map(MemoryRun::into_cursor).collect();
        for file in files {
            // The reducer's own files lose their names here, and their space when their cursors end.
            cursors.push(file.open(&merger.meter)?.cursor(0, merger.codec)?);
        }
        Ok(Merge::new(merger.order.clone(), cursors))
    }
}

impl Drop for Shuffle {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.life = Life::Closed;
            // A feed may outlive the attempt, and must not keep its memory and files.
            state.store.take_final();
        });
    }
}

/// The thread is never joined: it may be waiting for a dead node, whose maps have long come from elsewhere.
fn spawn_fetcher(shared: Arc<Shared>) -> Result<()> {
    let fetch = move || {
        if panic::catch_unwind(AssertUnwindSafe(|| Fetcher::new(shared.clone()).run())).is_err() {
            shared.stop(SortError::shuffle("a fetcher has panicked"));
        }
    };
    std::thread::Builder::new().name("fetcher".into()).spawn(fetch).map(drop).map_err(SortError::exhausted)
}
