//! Deleting old jobs.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use heddle_fs::{CONCURRENT_CALLS, FsError};
use heddle_records::Millis;
use tokio::time::sleep;
use tracing::{info, warn};

use super::index::day_of;
use super::{Archive, Shelf};

/// Leaves an operator who has mistyped the age a moment to stop the server.
const FIRST_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Retention {
    Forever,
    Limited { age: Duration, interval: Duration },
}

impl Retention {
    /// A job that finished no later than this has expired.
    pub fn cutoff(self) -> i64 {
        match self {
            Self::Forever => i64::MIN,
            Self::Limited { age, .. } => Millis::now().0 - age.as_millis() as i64,
        }
    }
}

impl Archive {
    pub async fn keep_cleaning(&self) {
        let mut changes = self.retention.subscribe();
        loop {
            let retention = *changes.borrow_and_update();
            tokio::select! {
                _ = changes.changed() => {}
                () = self.clean_regularly(retention) => {}
            }
        }
    }

    async fn clean_regularly(&self, retention: Retention) {
        let Retention::Limited { interval, .. } = retention else { return std::future::pending().await };
        sleep(FIRST_DELAY.min(interval)).await;
        loop {
            if let Err(error) = self.clean(retention.cutoff()).await {
                warn!("cannot delete old jobs: {error}");
            }
            sleep(interval).await;
        }
    }

    async fn clean(&self, cutoff: i64) -> Result<(), FsError> {
        let (last_day, mut deleted) = (day_of(cutoff), 0);
        for shelf in self.survey().await?.into_iter().take_while(|shelf| shelf.day <= last_day) {
            match self.clean_shelf(shelf, cutoff).await {
                Ok(jobs) => deleted += jobs,
                Err(error) => warn!("cannot delete old jobs: {error}"),
            }
        }
        if deleted > 0 {
            info!("deleted the history of {deleted} old jobs");
        }
        Ok(())
    }

    async fn clean_shelf(&self, shelf: Shelf, cutoff: i64) -> Result<usize, FsError> {
        let _no_moves = self.intake.lock().await;
        let (folder, system) = (self.folder_of(shelf)?, self.system(&self.done).await?);
        let mut expired = self.jobs_in(folder.clone()).await?;
        let total = expired.len();
        expired.retain(|(_, finished)| *finished <= cutoff);
        expired.iter().for_each(|(entry, _)| self.index.lock().remove(entry.name.id));
        let count = expired.len();
        if count < total {
            let delete = |(entry, _)| async move { self.delete(&entry).await };
            stream::iter(expired).map(Ok).try_for_each_concurrent(CONCURRENT_CALLS, delete).await?;
            return Ok(count);
        }
        system.delete(&folder).await?;
        self.index.lock().remove_shelf(shelf);
        let mut above = folder.parent();
        while let Some(folder) = above.filter(|folder| *folder != self.done)
            && self.content(&folder).await?.is_empty()
        {
            system.delete(&folder).await?;
            above = folder.parent();
        }
        Ok(count)
    }
}
