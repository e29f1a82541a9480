//! Finds map outputs on the local disks, and remembers their indexes. Lookups block, unless they say otherwise.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use heddle_formats::ifile::{INDEX_FILE, Index, IndexError, OUTPUT_FILE};
use heddle_fs::{GUARDED_FILE, is_file_name, open_below};
use heddle_records::ApplicationId;
use lru::LruCache;
use parking_lot::Mutex;
use rustix::fs::{Mode, open};

use crate::jobs::Job;

/// Where the user's folder is in `usercache/USER/...`.
const USER_DEPTH: usize = 1;
/// The memory of a cache entry beyond its index and names.
const ENTRY_OVERHEAD: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("The map id {0:?} cannot name a folder")]
    BadMapId(String),
    #[error("Could not find {0} in any of the configured local directories")]
    NotFound(PathBuf),
    #[error("Cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{1}: {0}")]
    BadIndex(PathBuf, IndexError),
    #[error("Invalid request  Map Id = {map} Reducer = {reduce} Index Info Length = {reducers}")]
    NoSuchReducer { map: String, reduce: i32, reducers: usize },
    #[error("The output of {map} is shorter than its index says")]
    Truncated { map: String },
}

/// One map's `file.out` and its verified index.
pub struct MapOutput {
    /// Apart, so that a reply holds no index. Each may have 24 MB, and a request can name thousands.
    pub data: Arc<DataFile>,
    pub index: Index,
}

/// A `file.out`, found without following a link.
pub struct DataFile {
    path: PathBuf,
    identity: Identity,
    /// Alive while [`Outputs`] keeps it open, or a reply uses it.
    file: Mutex<Weak<File>>,
}

/// Tells a file from any other, also from a later one with the same inode number.
#[derive(PartialEq, Eq)]
struct Identity {
    inode: (u64, u64),
    changed: (i64, i64),
    length: u64,
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            changed: (file.ctime(), file.ctime_nsec()),
            length: file.len(),
        }
    }
}

impl DataFile {
    pub fn length(&self) -> u64 {
        self.identity.length
    }

    pub fn reopen(&self) -> io::Result<Arc<File>> {
        if let Some(file) = self.already_open() {
            return Ok(file);
        }
        // The short way, by full path. A link planted since would lead to another file, which is refused.
        let file = File::from(open(&self.path, GUARDED_FILE, Mode::empty())?);
        if Identity::of(&file.metadata()?) != self.identity {
            return Err(io::Error::other(format!("{} has changed", self.path.display())));
        }
        Ok(Arc::new(file))
    }

    /// Losing its name changes a file's identity too.
    fn already_open(&self) -> Option<Arc<File>> {
        let file = self.file.lock().upgrade()?;
        file.metadata().is_ok_and(|now| Identity::of(&now) == self.identity).then_some(file)
    }
}

pub struct Outputs {
    /// Those that have not failed. A look at another could hang.
    local_folders: Mutex<Arc<[PathBuf]>>,
    cache: Mutex<Cache>,
    /// Every reducer asks for the same files, and opening one costs more than reading a small segment.
    open_files: Mutex<Vec<Arc<File>>>,
    max_open_files: usize,
}

impl Outputs {
    pub fn new(local_folders: Vec<PathBuf>, cache_bytes: u64, max_open_files: usize) -> Self {
        let capacity = usize::try_from(cache_bytes).unwrap_or(usize::MAX);
        Self {
            local_folders: Mutex::new(local_folders.into()),
            cache: Mutex::new(Cache { entries: LruCache::unbounded(), bytes: 0, capacity }),
            open_files: Mutex::default(),
            max_open_files,
        }
    }

    pub fn set_folders(&self, folders: Vec<PathBuf>) {
        *self.local_folders.lock() = folders.into();
    }

    fn folders(&self) -> Arc<[PathBuf]> {
        self.local_folders.lock().clone()
    }

    /// Never waits for a disk.
    pub fn already_open(&self, job: &Job, map: &str) -> Option<(Arc<MapOutput>, Arc<File>)> {
        let output = self.cache.lock().entries.get(&(job.application, map.to_owned()))?.clone();
        output.data.already_open().map(|file| (output, file))
    }

    pub fn open(&self, job: &Job, map: &str) -> Result<(Arc<MapOutput>, Arc<File>), OutputError> {
        let (output, file) = self.look_up(job, map)?;
        let (mut open_files, mut known) = (self.open_files.lock(), output.data.file.lock());
        if known.strong_count() == 0 && open_files.len() < self.max_open_files {
            *known = Arc::downgrade(&file);
            open_files.push(file.clone());
        }
        drop(known);
        Ok((output, file))
    }

    /// Dropping them may wait for a disk, which now frees the room of deleted ones.
    pub fn take_open_files(&self) -> Vec<Arc<File>> {
        std::mem::take(&mut self.open_files.lock())
    }

    fn look_up(&self, job: &Job, map: &str) -> Result<(Arc<MapOutput>, Arc<File>), OutputError> {
        let key = (job.application, map.to_owned());
        let cached = self.cache.lock().entries.get(&key).cloned();
        if let Some(output) = cached
            && self.folders().iter().any(|folder| output.data.path.starts_with(folder))
            && let Ok(file) = output.data.reopen()
        {
            return Ok((output, file));
        }
        if !is_file_name(map) {
            return Err(OutputError::BadMapId(key.1));
        }
        let folder = job.output_folder.join(map);
        let index = self.read_index(folder.join(INDEX_FILE))?;
        let (path, file, metadata) = self.find(&folder.join(OUTPUT_FILE))?;
        let data = Arc::new(DataFile { path, identity: Identity::of(&metadata), file: Mutex::default() });
        let output = Arc::new(MapOutput { data, index });
        self.cache.lock().insert(key, output.clone());
        Ok((output, Arc::new(file)))
    }

    pub fn forget(&self, application: ApplicationId) {
        let mut cache = self.cache.lock();
        let keys: Vec<_> =
            cache.entries.iter().map(|(key, _)| key).filter(|key| key.0 == application).cloned().collect();
        keys.iter().for_each(|key| cache.remove(key));
    }

    fn read_index(&self, relative: PathBuf) -> Result<Index, OutputError> {
        match Index::read(self.find(&relative)?.1) {
            Ok(index) => index.map_err(|error| OutputError::BadIndex(relative, error)),
            Err(error) => Err(OutputError::Unreadable(relative, error)),
        }
    }

    /// Looks on full disks too, which still hold earlier outputs.
    fn find(&self, relative: &Path) -> Result<(PathBuf, File, Metadata), OutputError> {
        let folders = self.folders();
        let folder = folders.iter().find(|folder| fs::symlink_metadata(folder.join(relative)).is_ok());
        let folder = folder.ok_or_else(|| OutputError::NotFound(relative.into()))?;
        let (file, metadata) = open_below(folder, relative, USER_DEPTH)
            .map_err(|error| OutputError::Unreadable(relative.into(), error))?;
        Ok((folder.join(relative), file, metadata))
    }
}

type Key = (ApplicationId, String);

struct Cache {
    entries: LruCache<Key, Arc<MapOutput>>,
    bytes: usize,
    capacity: usize,
}

impl Cache {
    fn insert(&mut self, key: Key, output: Arc<MapOutput>) {
        self.remove(&key);
        self.bytes += weight(&key, &output);
        self.entries.put(key, output);
        while self.bytes > self.capacity
            && let Some((key, output)) = self.entries.pop_lru()
        {
            self.bytes -= weight(&key, &output);
        }
    }

    fn remove(&mut self, key: &Key) {
        if let Some(output) = self.entries.pop(key) {
            self.bytes -= weight(key, &output);
        }
    }
}

fn weight(key: &Key, output: &MapOutput) -> usize {
    ENTRY_OVERHEAD + key.1.len() + output.data.path.as_os_str().len() + output.index.bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_folder_is_passed_over_until_it_returns() {
        let (root, relative) = (tempfile::tempdir().unwrap(), Path::new("usercache/alice/file.out"));
        let folders = ["one", "two"].map(|name| root.path().join(name));
        for folder in &folders {
            fs::create_dir_all(folder.join("usercache/alice")).unwrap();
            fs::write(folder.join(relative), "").unwrap();
        }
        let outputs = Outputs::new(folders.to_vec(), 0, 0);
        for first in [1, 0] {
            outputs.set_folders(folders[first..].to_vec());
            assert_eq!(outputs.find(relative).unwrap().0, folders[first].join(relative));
        }
    }

    #[test]
    fn the_cache_keeps_the_most_recent_within_its_size_and_forgets_applications() {
        let outputs = Outputs::new(Vec::new(), 1000, 0);
        let key = |id, map: u32| (ApplicationId { cluster_timestamp: 1, id }, map.to_string());
        for (id, map) in [(1, 1), (1, 2), (1, 3), (2, 1), (2, 1)] {
            let identity = Identity { inode: (0, 0), changed: (0, 0), length: 0 };
            let index = Index::parse(vec![0; 8]).unwrap();
            let data = Arc::new(DataFile { path: "p".into(), identity, file: Mutex::default() });
            outputs.cache.lock().insert(key(id, map), Arc::new(MapOutput { data, index }));
        }
        let keys = || outputs.cache.lock().entries.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>();
        assert_eq!(keys(), [key(2, 1), key(1, 3), key(1, 2)]);
        outputs.forget(key(1, 0).0);
        assert_eq!(keys(), [key(2, 1)]);
        outputs.forget(key(2, 0).0);
        assert_eq!(outputs.cache.lock().bytes, 0);
    }
}
