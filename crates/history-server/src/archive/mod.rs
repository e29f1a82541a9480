//! The files of finished jobs. Masters leave them in the intermediate folder, `intake` moves them to the done
//! folder, and `cleaner` deletes them there when they are old.

mod cleaner;
mod index;
mod intake;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use heddle_fs::{CONCURRENT_CALLS, FileStatus, FileSystem, Files, FsError, Location};
use heddle_history::FileName;
use heddle_mr_protocol::JobId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::{info, warn};

pub use self::cleaner::Retention;
pub use self::index::Entry;
use self::index::{Index, Shelf};
use crate::settings::Settings;

const DONE_MODE: u32 = 0o770;
/// Every user's master makes a folder there.
const INTERMEDIATE_MODE: u32 = 0o1777;

pub struct Archive {
    files: Files,
    intermediate: Location,
    done: Location,
    always_scan: bool,
    pub retention: watch::Sender<Retention>,
    index: Mutex<Index>,
    /// Held while files are moved, so that no folder is deleted under them.
    intake: tokio::sync::Mutex<intake::Scans>,
}

impl Archive {
    pub fn new(files: Files, settings: &Settings) -> Result<Self, FsError> {
        Ok(Self {
            intermediate: files.resolve(&settings.intermediate_folder)?,
            done: files.resolve(&settings.done_folder)?,
            files,
            always_scan: settings.always_scan,
            retention: watch::Sender::new(settings.retention),
            index: Mutex::new(Index::new(settings.listed_jobs)),
            intake: Default::default(),
        })
    }

    /// Creates the two folders, and lists the newest jobs.
    pub async fn open(&self) -> Result<(), FsError> {
        self.create(&self.done, DONE_MODE).await?;
        self.create(&self.intermediate, INTERMEDIATE_MODE).await?;
        let shelves = self.survey().await?;
        for &shelf in shelves.iter().rev() {
            self.index.lock().add_shelf(shelf);
            if !self.index.lock().is_full() {
                let entries = self.entries(shelf).await?;
                let mut index = self.index.lock();
                entries.into_iter().for_each(|entry| index.list(Arc::new(entry)));
            }
        }
        let listed = self.index.lock().listed_after(None).count();
        info!("{} has {} serial folders; {listed} jobs are listed", self.done, shelves.len());
        Ok(())
    }

    pub async fn find(self: &Arc<Self>, id: JobId) -> Result<Option<Arc<Entry>>, FsError> {
        if let Some(entry) = self.index.lock().get(id) {
            return Ok(Some(entry));
        }
        // An old job can be found even if the intermediate folder cannot be read.
        let scanned = self.scan().await;
        if let Some(entry) = self.index.lock().get(id) {
            return Ok(Some(entry));
        }
        let shelves = self.index.lock().shelves_for(id);
        for shelf in shelves {
            if let Some(entry) = self.entries(shelf).await?.into_iter().find(|entry| entry.name.id == id) {
                let entry = Arc::new(entry);
                self.index.lock().recall(entry.clone());
                return Ok(Some(entry));
            }
        }
        scanned.map(|()| None)
    }

    /// The listed jobs in order of id, with those that have just finished. It holds no copy of the list.
    pub async fn list(self: Arc<Self>) -> Result<impl Iterator<Item = Arc<Entry>>, FsError> {
        self.scan().await?;
        let after = move |id| self.index.lock().listed_after(id).next().cloned();
        Ok(std::iter::successors(after(None), move |entry| after(Some(entry.name.id))))
    }

    /// Every shelf, oldest first.
    async fn survey(&self) -> Result<Vec<Shelf>, FsError> {
        let mut folders = vec![self.done.clone()];
        for _level in ["year", "month", "day", "serial"] {
            let listings = stream::iter(folders).map(|folder| async move { self.content(&folder).await });
            let found = listings.buffer_unordered(CONCURRENT_CALLS).try_concat().await?.into_iter();
            let is_numbered = |status: &FileStatus| file_name(status).parse::<u32>().is_ok();
            folders = found
                .filter(|status| status.is_folder && is_numbered(status))
                .map(|status| status.location)
                .collect();
        }
        let mut shelves: Vec<_> = folders.iter().filter_map(Shelf::at).collect();
        shelves.sort();
        Ok(shelves)
    }

    async fn entries(&self, shelf: Shelf) -> Result<Vec<Entry>, FsError> {
        Ok(self.jobs_in(self.folder_of(shelf)?).await?.into_iter().map(|(entry, _)| entry).collect())
    }

    /// Each with the time at which it finished. If its name does not tell, that is when its file was written.
    async fn jobs_in(&self, folder: Location) -> Result<Vec<(Entry, i64)>, FsError> {
        let (content, folder) = (self.content(&folder).await?, Arc::new(folder));
        let histories =
            content.iter().filter(|file| !file.is_folder && file_name(file).ends_with(FileName::EXTENSION));
        let job = |file: &FileStatus| {
            let Some(entry) = Entry::new(&folder, file_name(file)) else {
                warn!(
                    "leaving {:?} alone: its name does not start with a job's id",
                    file.location.to_string()
                );
                return None;
            };
            let finished = Some(entry.name.finish_time).filter(|&time| time > 0).unwrap_or(file.modified);
            Some((entry, finished))
        };
        Ok(histories.filter_map(job).collect())
    }

    /// A folder that has gone is empty.
    async fn content(&self, folder: &Location) -> Result<Vec<FileStatus>, FsError> {
        match self.system(folder).await?.list(folder).await {
            Err(FsError::NotFound(_)) => Ok(Vec::new()),
            listing => listing,
        }
    }

    /// A folder that exists keeps its mode.
    async fn create(&self, folder: &Location, mode: u32) -> Result<(), FsError> {
        let system = self.system(folder).await?;
        if !system.exists(folder).await? {
            system.mkdirs(folder, None).await?;
            system.set_permissions(folder, mode).await?;
        }
        Ok(())
    }

    /// The history file goes last, so that an interrupted deletion is taken up again.
    async fn delete(&self, entry: &Entry) -> Result<(), FsError> {
        let system = self.system(&entry.folder).await?;
        system.delete(&entry.conf_file()?).await?;
        system.delete(&entry.history_file()?).await
    }

    async fn system(&self, location: &Location) -> Result<FileSystem, FsError> {
        self.files.of(location).await
    }

    fn folder_of(&self, shelf: Shelf) -> Result<Location, FsError> {
        self.done.join(&shelf.path())
    }
}

fn file_name(status: &FileStatus) -> &str {
    status.location.name().unwrap_or_default()
}
