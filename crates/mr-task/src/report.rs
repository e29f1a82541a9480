//! What the master is told of a running attempt.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use heddle_conf::ConfError;
use heddle_conf::keys::job_task as keys;
use heddle_mr_io::JobFiles;
use heddle_mr_protocol::{
    CounterKey, Counters, FileSystemCounter, Phase, TaskAttemptId, TaskKind, TaskStatus,
};
use heddle_mr_sort::{Feed, Meter};
use heddle_records::Millis;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::master::Master;
use crate::usage::Usage;
use crate::{Context, TaskError};

/// Where no timeout says how often to report.
const USUAL_INTERVAL: Duration = Duration::from_secs(3);
/// How much of a map's progress is its reading, if it also sorts.
const MAP_SHARE: f32 = 0.667;

/// Shared between an attempt's thread and the task that reports on it.
pub(crate) struct Report {
    context: Context,
    job: JobFiles,
    pub meter: Meter,
    /// A reduce's shuffle, which has to be woken when the attempt is stopped.
    pub feed: OnceLock<Feed>,
    sorts: bool,
    interval: Duration,
    local_write_limit: Option<u64>,
    /// Without counters, message and progress, which are gathered for each report.
    status: Mutex<TaskStatus>,
    usage: Mutex<Usage>,
    urgent: Notify,
}

impl Report {
    pub fn new(context: &Context, job: &JobFiles, sorts: bool) -> Result<Arc<Self>, ConfError> {
        let (conf, attempt) = (context.conf(), context.attempt());
        let of_timeout =
            conf.get(&keys::TIMEOUT)?.filter(|timeout| !timeout.is_zero()).map(|timeout| timeout / 100);
        let phase = match attempt.kind() {
            TaskKind::Map => Phase::Map,
            TaskKind::Reduce => Phase::Shuffle,
        };
        Ok(Arc::new(Self {
            context: context.clone(),
            job: job.clone(),
            meter: Meter::default(),
            feed: OnceLock::new(),
            sorts,
            interval: conf.get(&keys::REPORT_INTERVAL)?.or(of_timeout).unwrap_or(USUAL_INTERVAL),
            local_write_limit: conf.get(&keys::LOCAL_WRITE_LIMIT)?,
            status: Mutex::new(TaskStatus { phase, start_time: Millis::now().0, ..TaskStatus::new(attempt) }),
            usage: Mutex::new(Usage::start(attempt.kind())),
            urgent: Notify::new(),
        }))
    }

    pub fn enter(&self, phase: Phase) {
        let (status, now) = (&mut *self.status.lock(), Millis::now().0);
        status.phase = phase;
        match (status.attempt.kind(), phase) {
            (TaskKind::Map, Phase::Sort) => status.map_finish_time = now,
            (TaskKind::Reduce, Phase::Reduce) => {
                (status.shuffle_finish_time, status.sort_finish_time) = (now, now)
            }
            _ => {}
        }
        // Memory is at its peak now, and a short attempt is not sampled otherwise.
        self.usage.lock().sample();
        self.context.progress();
    }

    pub fn add_fetch_failure(&self, map: TaskAttemptId) {
        self.status.lock().fetch_failures.push(map);
        self.urgent.notify_one();
    }

    pub fn stop(&self, reason: impl ToString) {
        self.context.stop(reason.to_string());
        if let Some(feed) = self.feed.get() {
            feed.abort(reason.to_string());
        }
    }

    /// Takes the fetch failures that have not been reported.
    pub fn status(&self) -> TaskStatus {
        let mut counters = self.work_counters();
        counters.add_all(&self.usage.lock().sample());
        let status = &mut *self.status.lock();
        let progress = match (status.attempt.kind(), status.phase) {
            (TaskKind::Map, Phase::Map) if self.sorts => MAP_SHARE * self.context.input_fraction(),
            (TaskKind::Map, Phase::Map) => self.context.input_fraction(),
            (TaskKind::Map, _) => MAP_SHARE + (1.0 - MAP_SHARE) * self.meter.fraction(),
            (TaskKind::Reduce, Phase::Shuffle) => self.meter.fraction() / 3.0,
            (TaskKind::Reduce, _) => (2.0 + self.meter.fraction()) / 3.0,
        };
        TaskStatus {
            progress: if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) },
            message: self.context.status(),
            counters: Some(counters),
            fetch_failures: std::mem::take(&mut status.fetch_failures),
            ..status.clone()
        }
    }

    /// The counters that change only when work is done.
    fn work_counters(&self) -> Counters {
        let mut counters = self.context.counters();
        counters.add_all(&self.meter.counters());
        for (scheme, traffic) in self.job.files.traffic() {
            counters.add((&*scheme, FileSystemCounter::BytesRead), traffic.read.bytes().cast_signed());
            counters.add((&*scheme, FileSystemCounter::BytesWritten), traffic.written.bytes().cast_signed());
        }
        let is_map = self.context.attempt().kind() == TaskKind::Map;
        if is_map {
            counters.add(CounterKey::INPUT_BYTES, self.job.traffic.read.bytes().cast_signed());
        }
        if !(is_map && self.sorts) {
            counters.add(CounterKey::OUTPUT_BYTES, self.job.traffic.written.bytes().cast_signed());
        }
        counters
    }

    /// Reports until `finished`, and leaves no call under way. Only an attempt that gets on sends its status,
    /// so that one which hangs times out.
    pub async fn send_regularly(
        &self,
        master: &Master,
        finished: &CancellationToken,
    ) -> Result<(), TaskError> {
        let mut last = None;
        loop {
            tokio::select! {
                () = finished.cancelled() => return Ok(()),
                () = sleep(self.interval) => {}
                () = self.urgent.notified() => self.context.progress(),
                () = master.in_doubt() => {}
            }
            let counters = self.work_counters();
            let written =
                counters.get(("file", FileSystemCounter::BytesWritten)).unwrap_or(0).cast_unsigned();
            if let Some(limit) = self.local_write_limit.filter(|&limit| written > limit) {
                self.stop(format!(
                    "wrote {written} bytes to local disks, and {} is {limit}",
                    keys::LOCAL_WRITE_LIMIT
                ));
            }
            let now = Some((counters, self.meter.beats()));
            let has_progressed = self.context.take_progress() || now != last;
            last = now;
            master.report(self.context.attempt(), has_progressed.then(|| self.status())).await?;
        }
    }
}
