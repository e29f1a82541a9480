//! Moving jobs from the intermediate folder to the done folder.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use heddle_fs::{CONCURRENT_CALLS, Existing, FileStatus, FsError, Location};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{Archive, DONE_MODE, Entry, Shelf};

/// A folder's time of change may be this coarse, so it proves nothing until it has stood for so long.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);
/// A summary is a length of two bytes, and that much text.
const LONGEST_SUMMARY: u64 = 2 + u16::MAX as u64;

#[derive(Default)]
pub struct Scans {
    /// When the latest one that succeeded began.
    latest: Option<Instant>,
    users: HashMap<Location, Seen>,
}

/// What is known of a user's folder.
#[derive(Clone, Copy)]
struct Seen {
    modified: i64,
    since: Instant,
    /// Whether it was listed after `modified` could no longer hide a change.
    is_settled: bool,
}

impl Archive {
    /// Looks in every user's folder, whatever its time of change. So it also tries failed moves again.
    pub async fn keep_moving(self: &Arc<Self>, interval: Duration) {
        loop {
            self.intake.lock().await.users.clear();
            if let Err(error) = self.scan().await {
                warn!("cannot look for finished jobs: {error}");
            }
            sleep(interval).await;
        }
    }

    pub async fn finish_moves(&self) {
        drop(self.intake.lock().await);
    }

    /// Takes in every job that had finished when this was called. Callers that wait together share one scan.
    pub(super) async fn scan(self: &Arc<Self>) -> Result<(), FsError> {
        let (archive, asked) = (self.clone(), Instant::now());
        // A task of its own, since a caller may leave in the middle of a move.
        let scan = tokio::spawn(async move {
            let mut scans = archive.intake.lock().await;
            if scans.latest.is_none_or(|began| began <= asked) {
                let began = Instant::now();
                scans.users = archive.scan_users(&scans.users).await?;
                scans.latest = Some(began);
            }
            Ok(())
        });
        scan.await.map_err(|error| FsError::Failed {
            location: self.intermediate.clone(),
            reason: error.to_string(),
        })?
    }

    async fn scan_users(
        &self,
        earlier: &HashMap<Location, Seen>,
    ) -> Result<HashMap<Location, Seen>, FsError> {
        let users = self.content(&self.intermediate).await?.into_iter().filter(|user| user.is_folder);
        let visits = stream::iter(users.collect::<Vec<_>>()).map(|user| async move {
            let seen = self.scan_user(&user, earlier.get(&user.location).copied()).await;
            (user.location, seen)
        });
        Ok(visits.buffer_unordered(CONCURRENT_CALLS).collect().await)
    }

    async fn scan_user(&self, user: &FileStatus, earlier: Option<Seen>) -> Seen {
        let earlier = earlier.filter(|seen| seen.modified == user.modified);
        if let Some(seen) = earlier.filter(|seen| seen.is_settled && !self.always_scan) {
            return seen;
        }
        let since = earlier.map_or_else(Instant::now, |seen| seen.since);
        let has_stood = since.elapsed() > CLOCK_GRAIN;
        let listed = self.jobs_in(user.location.clone()).await;
        let is_settled = has_stood && listed.is_ok();
        match listed {
            Ok(mut jobs) => {
                // A job's second file is left for the next scan, which knows it for a duplicate.
                jobs.dedup_by_key(|(entry, _)| entry.name.id);
                let take_in = |(entry, finished)| self.take_in(entry, finished);
                stream::iter(jobs).for_each_concurrent(CONCURRENT_CALLS, take_in).await;
            }
            Err(error) => warn!("cannot look for a user's finished jobs: {error}"),
        }
        Seen { modified: user.modified, since, is_settled }
    }

    async fn take_in(&self, entry: Entry, finished: i64) {
        let (id, cutoff) = (entry.name.id, self.retention.borrow().cutoff());
        if let Err(error) = self.log_summary(&entry).await {
            warn!("the summary of {id} is left behind: {error}");
        }
        let known = self.index.lock().get(id);
        let outcome = match known {
            Some(first) if Shelf::at(&first.folder).is_some() => {
                info!("deleting a second history file of {id}: {:?}", entry.file_name);
                self.delete(&entry).await
            }
            _ if finished <= cutoff => self.delete(&entry).await.map(|()| self.index.lock().remove(id)),
            _ => {
                let moved = self.shelve(&entry, Shelf::new(id, finished)).await;
                // A job that cannot be moved is served from where it is.
                let folder = moved.as_ref().unwrap_or(&entry.folder).clone();
                self.index.lock().list(Arc::new(Entry { folder, ..entry }));
                moved.map(drop)
            }
        };
        if let Err(error) = outcome {
            warn!("{id} stays in the intermediate folder for now: {error}");
        }
    }

    async fn log_summary(&self, entry: &Entry) -> Result<(), FsError> {
        let (system, file) = (self.system(&entry.folder).await?, entry.summary_file()?);
        let summary = system.find(&file).await?;
        let Some(summary) = summary.filter(|summary| summary.length <= LONGEST_SUMMARY) else {
            return Ok(());
        };
        match system.read(&summary).await?.get(2..).map(cesu8::from_java_cesu8) {
            Some(Ok(line)) => info!("JobSummary: {}", line.replace(char::is_control, " ")),
            _ => warn!("{file} is not a job's summary"),
        }
        system.delete(&file).await
    }

    /// The history file goes last, so that an interrupted move is taken up again, by Hadoop's server too.
    async fn shelve(&self, entry: &Entry, shelf: Shelf) -> Result<Arc<Location>, FsError> {
        let (system, folder) = (self.system(&self.done).await?, Arc::new(self.folder_of(shelf)?));
        if (folder.scheme(), folder.authority()) != (entry.folder.scheme(), entry.folder.authority()) {
            let reason = "it is not on the file system of the intermediate folder".into();
            return Err(FsError::Unwritable { location: self.done.clone(), reason });
        }
        self.create(&folder, DONE_MODE).await?;
        self.index.lock().add_shelf(shelf);
        for source in [entry.conf_file()?, entry.history_file()?] {
            let target = folder.join(source.name().unwrap_or_default())?;
            match system.rename(&source, &target, Existing::Refuse).await {
                Ok(()) | Err(FsError::NotFound(_)) => {}
                Err(FsError::AlreadyExists(_)) => system.delete(&source).await?,
                Err(error) => return Err(error),
            }
        }
        Ok(folder)
    }
}
