//! An attempt's files in the application's local folders.

use std::fs::{self, File, Permissions};
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use heddle_formats::ifile::{INDEX_FILE, Index};
use heddle_mr_protocol::TaskAttemptId;
use tempfile::TempPath;

use crate::error::{Cause, Result};

/// The shuffle service may run as another user of the same group.
const FILE_MODE: u32 = 0o640;

pub struct Disks {
    folders: Vec<PathBuf>,
    attempt: TaskAttemptId,
    turn: AtomicUsize,
}

impl Disks {
    pub fn new(folders: Vec<PathBuf>, attempt: TaskAttemptId) -> Self {
        // Most maps write a single file, so they must not all begin on the same disk.
        let turn = foldhash::quality::FixedState::default().hash_one(attempt) as u32;
        Self { folders, attempt, turn: AtomicUsize::new(turn as usize) }
    }

    /// A new file in `output/ATTEMPT`, on the next disk that works and has room for `bytes`.
    pub fn create(&self, bytes: u64) -> Result<(File, TempPath)> {
        let turn = self.turn.fetch_add(1, Relaxed) % self.folders.len().max(1);
        let mut problems = Vec::new();
        for folder in self.folders[turn..].iter().chain(&self.folders[..turn]) {
            match create_in(&output_folder(folder, self.attempt), bytes) {
                Ok(created) => return Ok(created),
                Err(error) => problems.push(format!("{}: {error}", folder.display())),
            }
        }
        Err(Cause::NoRoom { bytes, problems }.into())
    }

    /// Of a map that ran on this node.
    pub fn index(&self, map: TaskAttemptId) -> io::Result<Index> {
        Index::read(self.open(map, INDEX_FILE)?.0)?.map_err(io::Error::other)
    }

    pub fn open(&self, map: TaskAttemptId, name: &str) -> io::Result<(File, PathBuf)> {
        let mut failure = io::ErrorKind::NotFound.into();
        for path in self.folders.iter().map(|folder| output_folder(folder, map).join(name)) {
            match File::open(&path) {
                Ok(file) => return Ok((file, path)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => failure = error,
                Err(_) => {}
            }
        }
        Err(io::Error::new(failure.kind(), format!("no local folder has its {name}: {failure}")))
    }
}

fn output_folder(local_folder: &Path, attempt: TaskAttemptId) -> PathBuf {
    local_folder.join(format!("output/{attempt}"))
}

fn create_in(folder: &Path, bytes: u64) -> io::Result<(File, TempPath)> {
    fs::create_dir_all(folder)?;
    let disk = rustix::fs::statvfs(folder)?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) < bytes {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let file = tempfile::Builder::new().prefix("spill-").tempfile_in(folder)?;
    file.as_file().set_permissions(Permissions::from_mode(FILE_MODE))?;
    Ok(file.into_parts())
}
