//! What a job's code sees of its attempt.

use std::cell::Cell;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::sync::{Arc, OnceLock};

use heddle_conf::keys::job_task as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_mr_protocol::{CounterKey, CounterLimits, Counters, TaskAttemptId, TaskCounter};
use parking_lot::Mutex;

/// An attempt's configuration, counters and status. Clones share them.
#[derive(Clone)]
pub struct Context {
    pub(crate) conf: Configuration,
    shared: Arc<Shared>,
}

struct Shared {
    attempt: TaskAttemptId,
    folder: PathBuf,
    limits: CounterLimits,
    max_status_length: usize,
    tally: Mutex<Tally>,
    status: Mutex<String>,
    progressed: AtomicBool,
    /// The bits of an `f32`.
    input_fraction: AtomicU32,
    stopped: OnceLock<Stopped>,
}

/// Why an attempt must not go on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stopped(String);

#[derive(Default)]
struct Tally {
    settled: Counters,
    /// The cell of each [`Counter`] that exists.
    live: Vec<Arc<Count>>,
}

struct Count {
    name: Name,
    value: AtomicI64,
}

enum Name {
    Task(TaskCounter),
    User(String, String),
}

impl Count {
    fn add_to(&self, counters: &mut Counters) {
        let key = match &self.name {
            Name::Task(counter) => CounterKey::from(*counter),
            Name::User(group, name) => (group.as_str(), name.as_str()).into(),
        };
        counters.add(key, self.value.load(Relaxed));
    }
}

impl Context {
    /// A context that reports to nobody, as for a unit test. `folder` holds the cache files.
    pub fn detached(conf: Configuration, attempt: TaskAttemptId, folder: PathBuf) -> Result<Self, ConfError> {
        let shared = Shared {
            attempt,
            folder,
            limits: CounterLimits::from_conf(&conf)?,
            max_status_length: conf.get(&keys::MAX_STATUS_LENGTH)?,
            tally: Mutex::default(),
            status: Mutex::default(),
            progressed: AtomicBool::new(true),
            input_fraction: AtomicU32::default(),
            stopped: OnceLock::new(),
        };
        Ok(Self { conf, shared: Arc::new(shared) })
    }

    /// The job's settings, with the attempt's own, such as `mapreduce.task.partition`.
    pub fn conf(&self) -> &Configuration {
        &self.conf
    }

    pub fn attempt(&self) -> TaskAttemptId {
        self.shared.attempt
    }

    /// The container's working folder.
    pub fn folder(&self) -> &Path {
        &self.shared.folder
    }

    /// Where a file or an unpacked archive of the distributed cache is, by the name of its link.
    pub fn cache_file(&self, link: &str) -> PathBuf {
        self.folder().join(link)
    }

    /// A handle to keep, for counting each record. Going over the job's limits on counters fails the attempt.
    pub fn counter(&self, group: &str, name: &str) -> Counter {
        self.increment(group, name, 0);
        let (group, name) = self.shared.limits.shorten(group, name);
        self.live_counter(Name::User(group.to_owned(), name.to_owned()))
    }

    /// Looks a counter up and adds to it.
    pub fn increment(&self, group: &str, name: &str, amount: i64) {
        let key = self.shared.limits.shorten(group, name);
        let settled = &mut self.shared.tally.lock().settled;
        let is_new = settled.get(key).is_none();
        if !is_new || self.check().is_ok() {
            settled.add(key, amount);
        }
        if is_new && let Err(error) = self.shared.limits.check(settled) {
            self.stop(error);
        }
        self.progress();
    }

    /// What has been counted through this context.
    pub fn counters(&self) -> Counters {
        let tally = self.shared.tally.lock();
        let mut counters = tally.settled.clone();
        tally.live.iter().for_each(|count| count.add_to(&mut counters));
        counters
    }

    /// Sets the line that reports of the task show.
    pub fn set_status(&self, status: &str) {
        *self.shared.status.lock() = status.chars().take(self.shared.max_status_length).collect();
        self.progress();
    }

    pub fn status(&self) -> String {
        self.shared.status.lock().clone()
    }

    /// Puts off `mapreduce.task.timeout`. Reading, writing, counting and setting the status do so too.
    #[inline]
    pub fn progress(&self) {
        self.shared.progressed.store(true, Relaxed);
    }

    /// Fails once the attempt cannot succeed any more, as when its master has given it up.
    #[inline]
    pub fn check(&self) -> Result<(), Stopped> {
        self.shared.stopped.get().cloned().map_or(Ok(()), Err)
    }

    /// The first reason stands.
    pub(crate) fn stop(&self, reason: impl ToString) {
        self.shared.stopped.get_or_init(|| Stopped(reason.to_string()));
    }

    pub(crate) fn task_counter(&self, counter: TaskCounter) -> Counter {
        self.live_counter(Name::Task(counter))
    }

    fn live_counter(&self, name: Name) -> Counter {
        let count = Arc::new(Count { name, value: AtomicI64::new(0) });
        self.shared.tally.lock().live.push(count.clone());
        Counter { count, shared: self.shared.clone(), one_writer: PhantomData }
    }

    pub(crate) fn take_progress(&self) -> bool {
        self.shared.progressed.swap(false, Relaxed)
    }

    pub(crate) fn set_input_fraction(&self, fraction: f32) {
        self.shared.input_fraction.store(fraction.to_bits(), Relaxed);
    }

    pub(crate) fn input_fraction(&self) -> f32 {
        f32::from_bits(self.shared.input_fraction.load(Relaxed))
    }
}

/// One thread's handle on a counter. What several handles add is summed.
pub struct Counter {
    count: Arc<Count>,
    shared: Arc<Shared>,
    one_writer: PhantomData<Cell<()>>,
}

impl Counter {
    /// Costs a plain addition: with one writer, no lock is needed.
    #[inline]
    pub fn add(&self, amount: i64) {
        self.count.value.store(self.added().wrapping_add(amount), Relaxed);
    }

    #[inline]
    pub(crate) fn added(&self) -> i64 {
        self.count.value.load(Relaxed)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        let mut tally = self.shared.tally.lock();
        tally.live.retain(|count| !Arc::ptr_eq(count, &self.count));
        // Past the limits, a new name was not admitted.
        let is_refused = matches!(&self.count.name, Name::User(group, name)
            if tally.settled.get((group.as_str(), name.as_str())).is_none());
        if !is_refused {
            self.count.add_to(&mut tally.settled);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(settings: &[(&str, &str)]) -> Context {
        let conf = Configuration::from_pairs(settings.iter().copied());
        Context::detached(conf, "attempt_1_0001_m_000000_0".parse().unwrap(), PathBuf::new()).unwrap()
    }

    #[test]
    fn handles_and_increments_add_up() {
        let context = context(&[]);
        let (first, second) = (context.counter("g", "n"), context.counter("g", "n"));
        first.add(1);
        second.add(20);
        context.increment("g", "n", 300);
        drop(second);
        assert_eq!(context.counters().get(("g", "n")), Some(321));
    }

    #[test]
    fn too_many_counters_stop_the_attempt_and_take_no_more_room() {
        let context = context(&[("mapreduce.job.counters.max", "3")]);
        for name in 0..100 {
            context.counter("g", &name.to_string()).add(1);
        }
        assert!(context.check().unwrap_err().to_string().starts_with("Too many counters"));
        assert_eq!(context.counters().len(), 4);
    }

    #[test]
    fn a_status_is_cut_between_characters() {
        let context = context(&[("mapreduce.task.max.status.length", "2")]);
        context.set_status("été");
        assert_eq!(context.status(), "ét");
    }
}
