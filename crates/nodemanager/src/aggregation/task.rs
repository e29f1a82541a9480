//! When an application's logs are uploaded, tried again and deleted.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hadoop_protos::yarn::LogAggregationStatusProto::{
    self, LOG_FAILED, LOG_RUNNING, LOG_RUNNING_WITH_FAILURE, LOG_SUCCEEDED,
};
use heddle_logs::{Rolling, Store};
use heddle_records::Millis;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::child::Refused;
use super::job::{Job, Outcome, Scope};
use super::policy::Policy;
use super::record::Ledger;
use super::{Aggregation, Application, child, local};
use crate::folders;
use crate::shell::Shell;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A record that lags only makes the next daemon upload more.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_CAUSE: usize = 2000;
const LONGEST_WAIT_FOR_DISK: Duration = Duration::from_secs(24 * 3600);
/// By default no token of HDFS lasts longer.
const LONGEST_WAIT_WITH_TOKENS: Duration = Duration::from_secs(7 * 24 * 3600);
const ANOTHER_TRY: &str = "which stay here for another try";

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Upload(#[from] io::Error),
    /// All that could be read is uploaded.
    #[error("{0}")]
    Unreadable(String),
    /// All on the other disks is uploaded.
    #[error("the log folder {0:?} is out of service")]
    Disk(PathBuf),
}

impl Failure {
    fn next_round(&self, pause: Duration, interval: Duration) -> Duration {
        match self {
            Self::Upload(_) => pause.min(interval),
            // Each early round would write a file, and push an older one out.
            Self::Unreadable(_) | Self::Disk(_) => interval,
        }
    }

    /// For how long it is worth trying again. `None` means for ever.
    fn limit(&self, retention: Option<Duration>, needs_tokens: bool) -> Option<Duration> {
        match self {
            Self::Disk(_) => Some(retention.unwrap_or(Duration::MAX).min(LONGEST_WAIT_FOR_DISK)),
            Self::Upload(_) if needs_tokens => {
                Some(retention.unwrap_or(Duration::MAX).min(LONGEST_WAIT_WITH_TOKENS))
            }
            Self::Upload(error) if error.get_ref().is_some_and(|cause| cause.is::<Refused>()) => retention,
            Self::Upload(_) | Self::Unreadable(_) => None,
        }
    }
}

struct Task<'a> {
    shell: &'a Shell,
    aggregation: &'a Aggregation,
    application: Arc<Application>,
    /// `None` if the application does not roll.
    roll_interval: Option<Duration>,
    next_save: Instant,
    /// Those of the latest round.
    log_dirs: Vec<PathBuf>,
}

pub async fn run(shell: Arc<Shell>, application: Arc<Application>) {
    let Some(aggregation) = &shell.aggregation else { return };
    let rolls = application.state.lock().record.patterns.rolls();
    let roll_interval = aggregation.settings.roll_interval.filter(|_| rolls);
    let next_save = Instant::now();
    let mut task =
        Task { shell: &shell, aggregation, application, roll_interval, next_save, log_dirs: Vec::new() };
    while let Some(returns) = task.roll_until_ended().await {
        if task.upload_the_rest(returns).await && task.clean_up(returns).await {
            return;
        }
        if aggregation.stopping.is_cancelled() {
            break;
        }
    }
    task.save().await;
}

impl Task<'_> {
    /// Returns how often the application had come back when it ended, or `None` if the daemon stops first.
    async fn roll_until_ended(&mut self) -> Option<u64> {
        let (mut wait, mut pause) = (self.roll_interval, FIRST_PAUSE);
        loop {
            let is_due = self.wait(wait, |has_ended, _| has_ended).await;
            if let (true, returns) = self.phase() {
                return Some(returns);
            }
            let interval = self.roll_interval.filter(|_| is_due)?;
            (wait, pause) = match self.upload(false).await {
                Ok(news) => {
                    self.report(LOG_RUNNING, news);
                    (Some(interval), FIRST_PAUSE)
                }
                Err(failure) => {
                    self.report_failure(LOG_RUNNING_WITH_FAILURE, &failure, ANOTHER_TRY);
                    (Some(failure.next_round(pause, interval)), LONGEST_PAUSE.min(pause * 2))
                }
            };
        }
    }

    /// Tries until it succeeds or gives up, and returns false if the application comes back or the daemon stops first.
    async fn upload_the_rest(&mut self, returns: u64) -> bool {
        // The ResourceManager takes a failure as final, but should hear of it before it stops waiting.
        let (began, patience) = (Instant::now(), self.aggregation.settings.status_timeout / 2);
        let mut pause = FIRST_PAUSE;
        loop {
            let outcome = self.upload(true).await;
            let failure = match outcome {
                _ if self.phase() != (true, returns) => return false,
                Ok(news) => {
                    self.report(LOG_SUCCEEDED, news);
                    return true;
                }
                Err(failure) => failure,
            };
            let settings = &self.shell.settings;
            let limit = failure.limit(settings.log_lifetime(), settings.is_secure);
            if limit.is_some_and(|limit| began.elapsed() >= limit) {
                self.report_failure(LOG_FAILED, &failure, "which are given up");
                return true;
            }
            let patience_left = patience.saturating_sub(began.elapsed());
            let status = if patience_left.is_zero() { LOG_FAILED } else { LOG_RUNNING_WITH_FAILURE };
            self.report_failure(status, &failure, ANOTHER_TRY);
            if settings.is_secure {
                // Or the ResourceManager would cancel the tokens that the next try needs.
                self.aggregation.reports().set_closing(self.application.id, true);
            }
            let wait = if patience_left.is_zero() { pause } else { pause.min(patience_left) };
            if !self.wait(Some(wait), |_, now| now != returns).await {
                return false;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Deletes the application's folders and forgets it, unless it comes back or the daemon stops.
    async fn clean_up(&mut self, returns: u64) -> bool {
        if let Some(delay) = self.keep_for() {
            if !delay.is_zero() && !self.wait(Some(delay), |_, now| now != returns).await {
                return false;
            }
            let (application, log_dirs) = (self.application.clone(), self.log_dirs.clone());
            let set_aside = move || {
                // No container can start between the check and the rename.
                let state = application.state.lock();
                let log_dirs = log_dirs.iter().filter(|_| state.returns == returns);
                log_dirs.flat_map(|log_dir| folders::set_logs_aside(log_dir, application.id)).collect()
            };
            self.shell.settings.executor.remove(spawn_blocking(set_aside).await.unwrap_or_default()).await;
        }
        let (ledger, id) = (self.ledger(), self.application.id);
        _ = spawn_blocking(move || ledger.remove(id)).await;
        let mut applications = self.aggregation.applications.lock();
        let mut state = self.application.state.lock();
        state.is_saved = false;
        state.returns == returns && applications.remove(&id).is_some()
    }

    /// Keeps the record saved meanwhile. Returns whether `time` has passed, rather than the daemon begun to stop
    /// or `ends_early` held of [`Self::phase`].
    async fn wait(&mut self, time: Option<Duration>, ends_early: impl Fn(bool, u64) -> bool) -> bool {
        let due = time.and_then(|time| Instant::now().checked_add(time));
        loop {
            let (has_ended, returns) = self.phase();
            if ends_early(has_ended, returns) {
                return false;
            }
            let is_saved = self.application.state.lock().is_saved;
            tokio::select! {
                biased;
                () = self.aggregation.stopping.cancelled() => return false,
                () = sleep_until(self.next_save), if !is_saved => self.save().await,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return true,
                () = self.application.changed.notified() => {}
            }
        }
    }

    fn phase(&self) -> (bool, u64) {
        let state = self.application.state.lock();
        (state.has_ended, state.returns)
    }

    /// Without the failed disks, which may hang.
    fn ledger(&self) -> Ledger {
        Ledger::new(&self.shell.health.disks().log.readable())
    }

    /// A log folder that may hold logs of the application, and that the latest round has left out.
    fn skipped_disk(&self) -> Option<PathBuf> {
        let record = &self.application.state.lock().record;
        let mut configured = self.shell.settings.log_dirs.iter();
        configured
            .find(|folder| record.log_dirs.contains(*folder) && !self.log_dirs.contains(folder))
            .cloned()
    }

    fn keep_for(&self) -> Option<Duration> {
        self.shell.settings.delete_delay.filter(|_| self.aggregation.settings.cleans_up)
    }

    async fn save(&mut self) {
        let record = {
            let mut state = self.application.state.lock();
            (!std::mem::replace(&mut state.is_saved, true)).then(|| state.record.clone())
        };
        let Some(record) = record else { return };
        let (ledger, id) = (self.ledger(), self.application.id);
        if let Ok(Err(error)) = spawn_blocking(move || ledger.save(id, &record)).await {
            warn!("cannot record that the logs of {id} are to be uploaded: {error}");
            self.application.state.lock().is_saved = false;
        }
        self.next_save = Instant::now() + SAVE_INTERVAL;
    }

    /// Runs rounds until nothing is left. Returns what to tell the ResourceManager.
    async fn upload(&mut self, is_last: bool) -> Result<String, Failure> {
        let (id, mut news) = (self.application.id, String::new());
        loop {
            self.save().await;
            self.log_dirs = self.shell.health.disks().log.readable();
            if !is_last {
                self.application.state.lock().add_log_dirs(&self.log_dirs);
            }
            let Some(job) = self.job(is_last) else { return Ok(news) };
            let skipped = self.skipped_disk().map(Failure::Disk);
            let (user, ended) = (job.record.header.owner.clone(), job.record.ended.clone());
            let Outcome { file, marks, has_more, problem } =
                self.aggregation.in_turn(&user, self.run(job)).await?;
            let problem = problem.map(Failure::Unreadable).or(skipped);
            if let Some(file) = file {
                info!("uploaded logs of {id} to {:.LONGEST_CAUSE$}", format!("{file:?}"));
                let (node, time) = (self.shell.id(), Millis::now().to_iso_8601());
                news = format!(
                    "Log uploaded successfully for Application: {id} in NodeManager: {node} at {time}\n"
                );
            }
            let mut state = self.application.state.lock();
            if !has_more && problem.is_none() {
                state.record.ended.retain(|name| !ended.contains(name) || marks.contains_key(name));
            }
            // The next daemon must not upload again what a rolled or a kept file already gave.
            state.is_saved &= state.record.marks == marks;
            (state.record.marks, self.next_save) = (marks, Instant::now());
            if !has_more {
                return problem.map_or(Ok(news), Err);
            }
        }
    }

    /// `None` if no container can have anything to upload.
    fn job(&self, is_last: bool) -> Option<Job> {
        let (state, settings) = (self.application.state.lock(), &self.aggregation.settings);
        let scope = match self.roll_interval {
            _ if state.record.policy == Policy::Nothing => return None,
            Some(quiet_for) if !is_last => {
                Scope::Rolled { running: state.wanted_running().collect(), quiet_for }
            }
            _ => Scope::Last,
        };
        let mut record = state.record.clone();
        record.tokens = self.shell.tokens.freshen(self.application.id, record.tokens);
        Some(Job {
            application: self.application.id.to_string(),
            record,
            log_dirs: self.log_dirs.clone(),
            scope,
            // The round cannot tell a container that starts meanwhile from one that has ended.
            keep_for: self.keep_for().filter(|_| !(is_last && self.application.is_inherited)),
            store: settings.store.clone(),
            compression: settings.compression,
            rolling: match (self.roll_interval, settings.roll_interval) {
                (Some(_), _) => settings.rolling,
                (None, Some(_)) => Rolling::Unasked,
                (None, None) => Rolling::Never,
            },
            largest_log: settings.largest_log,
        })
    }

    async fn run(&self, mut job: Job) -> io::Result<Outcome> {
        if job.log_dirs.is_empty() {
            return Err(io::Error::other("every log folder of the node has failed"));
        }
        // A user whose account is refused has no logs, and could not start a child to find that out.
        let folders: Vec<_> = job.log_dirs.iter().map(|log_dir| log_dir.join(&job.application)).collect();
        if matches!(job.scope, Scope::Last)
            && !spawn_blocking(move || folders.iter().any(|folder| local::may_hold_logs(folder))).await?
        {
            return Ok(Outcome { file: None, marks: job.record.marks, has_more: false, problem: None });
        }
        job.store = self.prepare_store().await?;
        let (executor, settings) = (&self.shell.settings.executor, &self.aggregation.settings);
        if executor.is_per_user() {
            return child::run(executor, &job).await;
        }
        let files = settings.files.as_user(job.record.owner().identity());
        spawn_blocking(move || job.run(&files, &|| {})).await?
    }

    /// Makes sure of the root, as the daemon, and names it so that any user finds it.
    async fn prepare_store(&self) -> io::Result<Store> {
        let settings = &self.aggregation.settings;
        let mut store = settings.store.clone();
        store.root = settings.files.resolve(&store.root)?.to_string();
        let group = match &settings.root_group {
            Some(group) => Some(group.clone()),
            None => settings.groups.of(settings.files.identity().user()).await.first().cloned(),
        };
        if let Some(refusal) = store.create_root(&settings.files, group.as_deref()).await? {
            warn!(
                "the history server may be unable to delete logs, since their root lacks its group: {refusal}"
            );
        }
        Ok(store)
    }

    fn report(&self, status: LogAggregationStatusProto, diagnostics: String) {
        self.aggregation.reports().add(self.application.id, status, diagnostics, Millis::now());
        self.shell.has_news.notify_one();
    }

    fn report_failure(&self, status: LogAggregationStatusProto, cause: &Failure, sequel: &str) {
        let (id, node) = (self.application.id, self.shell.id());
        // HDFS follows its message with a stack trace.
        let cause = format!("{:.LONGEST_CAUSE$}", cause.to_string().lines().next().unwrap_or_default());
        warn!("cannot upload the logs of {id}, {sequel}: {cause}");
        self.report(
            status,
            format!("Log upload failed for Application: {id} in NodeManager: {node}: {cause}"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_that_left_something_out_is_not_repeated_early() {
        let hour = Duration::from_secs(3600);
        let failures =
            [Failure::Unreadable("a".into()), Failure::Disk("a".into()), io::Error::other("a").into()];
        assert_eq!(failures.map(|failure| failure.next_round(FIRST_PAUSE, hour)), [hour, hour, FIRST_PAUSE]);
    }

    #[test]
    fn only_a_failed_disk_a_refused_account_and_old_tokens_are_given_up() {
        let retention = Some(Duration::from_secs(5));
        let limits = |failure: Failure| [None, retention].map(|retention| failure.limit(retention, false));
        assert_eq!(limits(Failure::Disk("a".into())), [Some(LONGEST_WAIT_FOR_DISK), retention]);
        assert_eq!(limits(io::Error::other(Refused("banned".into())).into()), [None, retention]);
        assert_eq!(limits(io::Error::other("no NameNode").into()), [None, None]);
        assert_eq!(limits(Failure::Unreadable("a".into())), [None, None]);
        let refused = Failure::from(io::Error::other("token is expired"));
        assert_eq!(
            [None, retention].map(|time| refused.limit(time, true)),
            [Some(LONGEST_WAIT_WITH_TOKENS), retention]
        );
    }
}
