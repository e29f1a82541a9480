//! Where resources lie below the local folders, with stock's names and modes.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::resource::Scope;
use crate::folders::{APPLICATION_MODE, Subfolder};

/// A full folder overflows into subfolders named `0` to `9` and `a` to `z`.
pub const SUBFOLDERS: usize = 36;
/// Numbers have two digits or more, so that none is the name of a subfolder.
const FIRST_NUMBER: usize = 10;
const SHARED_MODE: u32 = 0o755;

pub struct Layout {
    good_folders: Mutex<Arc<[PathBuf]>>,
    next_number: AtomicUsize,
}

/// An empty working folder, which becomes `finished` in one step.
pub struct Place {
    pub local_folder: PathBuf,
    pub working: PathBuf,
    pub finished: PathBuf,
}

impl Layout {
    pub fn new(local_folders: Vec<PathBuf>) -> Self {
        Self { good_folders: Mutex::new(local_folders.into()), next_number: FIRST_NUMBER.into() }
    }

    pub fn set_good_folders(&self, folders: Vec<PathBuf>) {
        *self.good_folders.lock() = folders.into();
    }

    pub fn good_folders(&self) -> Arc<[PathBuf]> {
        self.good_folders.lock().clone()
    }

    pub fn take_number(&self) -> usize {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub fn set_next_number(&self, number: usize) {
        self.next_number.store(number, Ordering::Relaxed);
    }

    pub fn is_good(&self, local_folder: &Path) -> bool {
        self.good_folders().iter().any(|good| good == local_folder)
    }

    /// Takes the disks in turn, passing over those that are unwritable or lack `size` bytes. Blocks.
    pub fn reserve(&self, scope: &Scope, shelf: usize, size: u64) -> io::Result<Place> {
        let folders = self.good_folders();
        let number = self.take_number();
        let mut failure = io::Error::other("no folder of yarn.nodemanager.local-dirs is in service");
        for turn in 0..folders.len() {
            let local_folder = &folders[(number + turn) % folders.len()];
            match self.reserve_on(local_folder, scope, shelf, size, number) {
                Ok(place) => return Ok(place),
                Err(error) => {
                    failure = io::Error::new(error.kind(), format!("{}: {error}", local_folder.display()));
                }
            }
        }
        Err(failure)
    }

    fn reserve_on(
        &self,
        local_folder: &Path,
        scope: &Scope,
        shelf: usize,
        size: u64,
        mut number: usize,
    ) -> io::Result<Place> {
        let disk = rustix::fs::statvfs(local_folder)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free < size {
            return Err(io::Error::other(format!("{size} bytes are needed, but only {free} are free")));
        }
        let mut parent = create_cache(local_folder, scope)?;
        for name in shelf_names(shelf) {
            parent.push(name);
            create_if_missing(&parent, SHARED_MODE)?;
        }
        loop {
            let (working, finished) = (parent.join(format!("{number}_tmp")), parent.join(number.to_string()));
            if !fs::exists(&finished)? && create_if_missing(&working, SHARED_MODE)? {
                return Ok(Place { local_folder: local_folder.into(), working, finished });
            }
            number = self.take_number();
        }
    }
}

fn create_cache(local_folder: &Path, scope: &Scope) -> io::Result<PathBuf> {
    let create = |folder: Subfolder| folder.create_below(local_folder).map(|()| folder.below(local_folder));
    let (parent, mode) = match scope {
        Scope::Public => (local_folder.to_owned(), SHARED_MODE),
        Scope::Private(user) => (create(Subfolder::of_user(user))?, APPLICATION_MODE),
        Scope::Application(user, id) => (create(Subfolder::application_cache(user, *id))?, APPLICATION_MODE),
    };
    let cache = parent.join("filecache");
    create_if_missing(&cache, mode).map(|_| cache)
}

/// Shelf 0 is the cache's own folder. `0` to `z` follow, then `0/0`, and so on.
fn shelf_names(mut shelf: usize) -> impl Iterator<Item = String> {
    let mut names = Vec::new();
    while let Some(before) = shelf.checked_sub(1) {
        names.extend(char::from_digit((before % SUBFOLDERS) as u32, SUBFOLDERS as u32).map(String::from));
        shelf = before / SUBFOLDERS;
    }
    names.into_iter().rev()
}

/// Creates a folder with exactly this mode, whatever the umask. Returns whether it was missing.
pub fn create_if_missing(folder: &Path, mode: u32) -> io::Result<bool> {
    match fs::DirBuilder::new().mode(mode).create(folder) {
        // A change of mode by a container's user would clear the setgid bit, which keeps the daemon's group.
        Ok(()) if fs::metadata(folder)?.permissions().mode() & 0o777 == mode => Ok(true),
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(mode)).map(|()| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}

/// Blocks.
pub fn discard(folder: &Path) {
    if let Err(error) = heddle_fs::remove_tree(folder) {
        tracing::warn!("{error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shelves_are_named_as_in_stock() {
        let path = |shelf| shelf_names(shelf).collect::<Vec<_>>().join("/");
        assert_eq!(
            [0, 1, 36, 37, 72, 73, 1332, 1333].map(path),
            ["", "0", "z", "0/0", "0/z", "1/0", "z/z", "0/0/0"]
        );
    }
}
