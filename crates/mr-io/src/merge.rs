//! Moving the contents of many folders into one, and taking that back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};
use heddle_fs::{CONCURRENT_CALLS, Existing, FileStatus, FileSystem, FsError, Location};
use parking_lot::Mutex;

/// What a merge has set out to do. A call that fails may have had its effect, so each is noted beforehand.
#[derive(Default)]
pub struct Journal(Mutex<Vec<Change>>);

enum Change {
    Move { file: FileStatus, target: Location },
    NewFolder(Location),
}

impl Journal {
    fn note(&self, change: Change) {
        self.0.lock().push(change);
    }

    /// Removes the files that were moved, and then the new folders that this has emptied. Logs what it cannot.
    pub async fn roll_back(self, fs: &FileSystem) {
        let changes = self.0.into_inner();
        let (moves, folders): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| matches!(change, Change::Move { .. }));
        stream::iter(moves).for_each_concurrent(CONCURRENT_CALLS, |change| change.undo(fs)).await;
        for folder in folders.into_iter().rev() {
            folder.undo(fs).await;
        }
    }
}

impl Change {
    async fn undo(self, fs: &FileSystem) {
        let removal = async {
            match &self {
                Self::Move { file, target } if has_moved(fs, file, target).await? => fs.delete(target).await,
                Self::NewFolder(folder) if fs.list(folder).await?.is_empty() => fs.delete(folder).await,
                _ => Ok(()),
            }
        };
        if let Err(error) = removal.await {
            tracing::warn!("cannot take back a part of the failed commit: {error}");
        }
    }
}

/// Moves what `folders` hold into `target`, which exists. The outcome is that of moving them one after the other,
/// each replacing what is in its way; but the calls of each level run concurrently.
pub async fn merge(
    fs: &FileSystem,
    folders: Vec<Location>,
    target: &Location,
    journal: &Journal,
) -> Result<(), FsError> {
    let mut level: Vec<_> = folders.into_iter().map(|folder| (folder, target.clone())).collect();
    while !level.is_empty() {
        let list = |(folder, target): (Location, Location)| async move {
            fs.list(&folder).await.map(|entries| (entries, target))
        };
        let mut listings = stream::iter(level).map(list).buffered(CONCURRENT_CALLS);
        let mut claims = BTreeMap::<String, Vec<FileStatus>>::new();
        while let Some((entries, target)) = listings.try_next().await? {
            for entry in entries {
                let path = format!("{}/{}", target.path(), entry.location.name().unwrap_or_default());
                claims.entry(path).or_default().push(entry);
            }
        }
        // After a failure no move begins, but those under way are awaited, lest one land after the rollback.
        let has_failed = &AtomicBool::new(false);
        let settle = |(path, claims): (String, Vec<FileStatus>)| async move {
            if has_failed.load(Relaxed) {
                return Ok(Vec::new());
            }
            let outcome =
                settle(fs, claims, Location::new(target.scheme(), target.authority(), &path)?, journal).await;
            outcome.inspect_err(|_| has_failed.store(true, Relaxed))
        };
        let outcomes: Vec<_> =
            stream::iter(claims).map(settle).buffer_unordered(CONCURRENT_CALLS).collect().await;
        level = stream::iter(outcomes).try_concat().await?;
    }
    Ok(())
}

/// Gives a name to the last of the entries that claim it. Returns the folders that have yet to be emptied into it.
async fn settle(
    fs: &FileSystem,
    mut claims: Vec<FileStatus>,
    target: Location,
    journal: &Journal,
) -> Result<Vec<(Location, Location)>, FsError> {
    let folders =
        claims.split_off(claims.iter().rposition(|claim| !claim.is_folder).map_or(0, |file| file + 1));
    match claims.last() {
        Some(file) if folders.is_empty() => {
            journal.note(Change::Move { file: file.clone(), target: target.clone() });
            move_file(fs, file, &target).await?;
        }
        earlier_file => {
            let found = fs.find(&target).await?;
            if earlier_file.is_some() || found.as_ref().is_some_and(|found| !found.is_folder) {
                fs.delete(&target).await?;
            }
            if !found.is_some_and(|found| found.is_folder) {
                journal.note(Change::NewFolder(target.clone()));
            }
            fs.mkdirs(&target, None).await?;
        }
    }
    Ok(folders.into_iter().map(|folder| (folder.location, target.clone())).collect())
}

async fn move_file(fs: &FileSystem, file: &FileStatus, target: &Location) -> Result<(), FsError> {
    let Err(error) = fs.rename(&file.location, target, Existing::Replace).await else { return Ok(()) };
    match fs.find(target).await? {
        Some(found) if found.is_folder => {
            fs.delete(target).await?;
            fs.rename(&file.location, target, Existing::Replace).await
        }
        // It was moved, and only the answer was lost.
        Some(_) if has_moved(fs, file, target).await? => Ok(()),
        _ => Err(error),
    }
}

async fn has_moved(fs: &FileSystem, file: &FileStatus, target: &Location) -> Result<bool, FsError> {
    let is_alike = |found: FileStatus| {
        !found.is_folder && (found.length, found.modified) == (file.length, file.modified)
    };
    Ok(fs.find(target).await?.is_some_and(is_alike) && !fs.exists(&file.location).await?)
}
