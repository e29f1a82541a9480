//! Records by key, in memory and in a journal on disk.
//!
//! A change always succeeds in memory. While the disk refuses it, its key stays marked, and a later commit
//! writes whatever the key holds by then. So a full disk costs bounded memory, and the file is always some
//! earlier state of the whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::task::spawn_blocking;
use tracing::{info, warn};

use super::journal::{self, Journal, Records};

/// A key with its new value, or with none to remove it.
pub type Change = (String, Option<Bytes>);

pub const OWN_FOLDER: &str = "heddle-nm-state";
const JOURNAL: &str = "journal";
const DRAFT: &str = "journal.new";
const DAMAGED: &str = "journal.damaged";
/// The journal is rewritten once it is this much longer than twice its records.
const SLACK: u64 = 256 << 10;
/// What a loss of power can take back.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// Clones share it. The default one, for a node without recovery, keeps nothing.
#[derive(Clone, Default)]
pub struct Store(Option<Arc<Shared>>);

struct Shared {
    recovery_dir: PathBuf,
    state: Mutex<State>,
    /// Held while the journal is synced or rewritten, with its length at the last sync.
    synced: Mutex<u64>,
}

struct State {
    records: Records,
    /// Of all keys and values.
    bytes: u64,
    unwritten: BTreeSet<String>,
    journal: Journal,
    fault: Option<String>,
    /// Work that waits for `unwritten`.
    waiting: Vec<Box<dyn FnOnce() + Send>>,
}

impl Store {
    /// Returns the store that is there, if any, and whether it has lost records to damage.
    pub fn open(recovery_dir: &Path) -> io::Result<Option<(Self, bool)>> {
        let path = recovery_dir.join(OWN_FOLDER).join(JOURNAL);
        if !fs::exists(&path)? {
            return Ok(None);
        }
        let found = fs::read(&path).and_then(|file| journal::replay(&file));
        let found = found.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        if found.is_damaged {
            warn!("{} is damaged after byte {}; see {DAMAGED} beside it", path.display(), found.length);
            fs::copy(&path, path.with_file_name(DAMAGED))?;
        }
        let journal = Journal::resume(&path, found.length)?;
        Ok(Some((Self::new(recovery_dir, found.records, journal), found.is_damaged)))
    }

    /// Replaces whatever store is there, in one step.
    pub fn create(recovery_dir: &Path, records: Records) -> io::Result<Self> {
        let folder = recovery_dir.join(OWN_FOLDER);
        let journal = Journal::create(&folder.join(DRAFT), &journal::snapshot(&records))?;
        fs::rename(folder.join(DRAFT), folder.join(JOURNAL))?;
        File::open(folder)?.sync_all()?;
        Ok(Self::new(recovery_dir, records, journal))
    }

    fn new(recovery_dir: &Path, records: Records, journal: Journal) -> Self {
        let bytes = records.iter().map(|(key, value)| size(key, Some(value))).sum();
        let (unwritten, fault, waiting) = Default::default();
        let state = Mutex::new(State { records, bytes, unwritten, journal, fault, waiting });
        Self(Some(Arc::new(Shared { recovery_dir: recovery_dir.into(), state, synced: Mutex::new(0) })))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// `yarn.nodemanager.recovery.dir`, with recovery on.
    pub fn folder(&self) -> Option<&Path> {
        Some(&self.0.as_ref()?.recovery_dir)
    }

    pub fn get(&self, key: &str) -> Option<Bytes> {
        self.state()?.records.get(key).cloned()
    }

    /// The records whose keys start with `prefix`, in order, by the rest of their keys.
    pub fn scan(&self, prefix: &str) -> Vec<(String, Bytes)> {
        let Some(state) = self.state() else { return Vec::new() };
        let from = state.records.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map_while(|(key, value)| Some((key.strip_prefix(prefix)?.into(), value.clone()))).collect()
    }

    pub fn put(&self, key: String, value: impl Into<Bytes>) {
        self.change([(key, Some(value.into()))]);
    }

    pub fn remove(&self, key: &str) {
        self.change([(key.into(), None)]);
    }

    /// No commit holds only some of these.
    pub fn change(&self, changes: impl IntoIterator<Item = Change>) {
        if let Some(mut state) = self.state() {
            changes.into_iter().for_each(|change| _ = state.apply(change));
        }
    }

    /// Returns whether every change so far will outlive the daemon. If not, later commits try again.
    pub fn commit(&self) -> bool {
        self.state().is_none_or(|mut state| state.write().inspect_err(|error| state.fail(error)).is_ok())
    }

    /// Runs `work` once every change so far is committed, which is at once unless the disk refuses.
    pub fn after_commit(&self, work: impl FnOnce() + Send + 'static) {
        if self.commit() {
            work();
        } else if let Some(mut state) = self.state() {
            state.waiting.push(Box::new(work));
        }
    }

    /// Resolves once every change so far is committed.
    pub async fn committed(&self) {
        let (done, is_done) = tokio::sync::oneshot::channel();
        self.after_commit(|| _ = done.send(()));
        _ = is_done.await;
    }

    /// Commits changes that take on new work, or makes none of them. It leaves room for the work in hand.
    pub fn admit(&self, changes: Vec<Change>) -> io::Result<()> {
        let Some(mut state) = self.state() else { return Ok(()) };
        let bytes: u64 = changes.iter().map(|(key, value)| size(key, value.as_ref())).sum();
        let admitted = state.journal.reserve(bytes as usize).and_then(|()| state.write()).and_then(|()| {
            let undo: Vec<_> = changes.into_iter().map(|change| state.apply(change)).collect();
            state.write().inspect_err(|_| {
                undo.into_iter().rev().for_each(|change| _ = state.apply(change));
                state.unwritten.clear();
            })
        });
        admitted.inspect_err(|error| state.fail(error))
    }

    /// Why no work can be taken on.
    pub fn fault(&self) -> Option<String> {
        self.state()?.fault.clone()
    }

    pub async fn maintain(self) {
        while self.is_on() {
            tokio::time::sleep(SYNC_INTERVAL).await;
            let store = self.clone();
            _ = spawn_blocking(move || store.settle()).await;
            let waiting = self.state().map(|mut state| std::mem::take(&mut state.waiting));
            waiting.into_iter().flatten().for_each(|work| self.after_commit(work));
        }
    }

    /// Commits, shrinks the journal if that is due, and syncs it. Blocks, but holds up no commit for a sync.
    pub fn settle(&self) {
        let Some(shared) = &self.0 else { return };
        let mut synced = shared.synced.lock();
        // A rewrite needs room too. Without it the old journal serves on.
        let shrunk =
            shared.shrink().inspect_err(|error| tracing::debug!("cannot shrink the journal: {error}"));
        let (result, journal) = {
            let mut state = shared.state.lock();
            (state.write().and_then(|()| state.journal.reserve(0)), state.journal.clone())
        };
        let is_due = journal.length() != *synced || shrunk.is_ok_and(|has_shrunk| has_shrunk);
        let result = result.and(if is_due { journal.sync() } else { Ok(()) });
        let mut state = shared.state.lock();
        match result {
            Ok(()) if state.fault.take().is_some() => info!("the recovery folder can be written again"),
            Ok(()) => *synced = journal.length(),
            Err(error) => state.fail(&error),
        }
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        Some(self.0.as_ref()?.state.lock())
    }
}

impl Shared {
    fn shrink(&self) -> io::Result<bool> {
        let (snapshot, start) = {
            let state = self.state.lock();
            if state.journal.length() < 2 * state.bytes + SLACK {
                return Ok(false);
            }
            (journal::snapshot(&state.records), state.journal.length())
        };
        let folder = self.recovery_dir.join(OWN_FOLDER);
        let mut journal = Journal::create(&folder.join(DRAFT), &snapshot)?;
        {
            let mut state = self.state.lock();
            journal.catch_up(&state.journal, start)?;
            fs::rename(folder.join(DRAFT), folder.join(JOURNAL))?;
            // The old file is closed, which frees its blocks, outside the lock.
            std::mem::swap(&mut state.journal, &mut journal);
        }
        File::open(folder)?.sync_all().map(|()| true)
    }
}

impl State {
    /// Returns the change that undoes this one.
    fn apply(&mut self, (key, value): Change) -> Change {
        let old = match &value {
            Some(value) => self.records.insert(key.clone(), value.clone()),
            None => self.records.remove(&key),
        };
        if old != value {
            self.bytes = self.bytes + size(&key, value.as_ref()) - size(&key, old.as_ref());
            self.unwritten.insert(key.clone());
        }
        (key, old)
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            let frame = journal::frame(self.unwritten.iter().map(|key| (key, self.records.get(key))));
            self.journal.append(&frame)?;
            self.unwritten.clear();
        }
        Ok(())
    }

    fn fail(&mut self, error: &io::Error) {
        let fault = format!("yarn.nodemanager.recovery.dir cannot be written: {error}");
        if self.fault.is_none() {
            warn!("{fault}; no container starts until it can");
        }
        self.fault = Some(fault);
    }
}

fn size(key: &str, value: Option<&Bytes>) -> u64 {
    value.map_or(0, |value| (key.len() + value.len()) as u64)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::MetadataExt;

    use tempfile::TempDir;

    use super::*;

    fn new_store() -> (TempDir, Store, PathBuf) {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join(OWN_FOLDER)).unwrap();
        let store = Store::create(folder.path(), Records::new()).unwrap();
        let journal = folder.path().join(OWN_FOLDER).join(JOURNAL);
        (folder, store, journal)
    }

    fn reopened(folder: &TempDir) -> Store {
        let (store, is_damaged) = Store::open(folder.path()).unwrap().unwrap();
        assert!(!is_damaged);
        store
    }

    #[test]
    fn writing_goes_on_after_a_torn_frame() {
        let (folder, store, journal) = new_store();
        store.put("a/1".into(), "kept");
        assert!(store.commit());
        let torn = journal::frame([(&"a/2".to_owned(), Some(&Bytes::from(vec![7; 500])))]);
        File::options().append(true).open(journal).unwrap().write_all(&torn[..400]).unwrap();

        let store = reopened(&folder);
        store.put("a/3".into(), "later");
        store.put("b".into(), "other");
        assert!(store.commit());
        assert_eq!(reopened(&folder).scan("a/"), [("1".into(), "kept".into()), ("3".into(), "later".into())]);
    }

    #[test]
    fn the_file_shrinks_again_and_a_rewrite_loses_no_commit() {
        let (folder, store, journal) = new_store();
        store.settle();
        let before = journal.metadata().unwrap();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for index in 0..20_000 {
                    store.admit(vec![("request".into(), Some(vec![index as u8; 1000].into()))]).unwrap();
                    store.put(format!("used/{index}"), "");
                    assert!(store.commit());
                }
            });
            while !writer.is_finished() {
                store.settle();
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let used = reopened(&folder).scan("used/");
        assert_eq!(used.len(), 20_000);

        store.change(used.into_iter().map(|(index, _)| (format!("used/{index}"), None)));
        store.settle();
        store.settle();
        let after = journal.metadata().unwrap();
        assert!(after.len() < SLACK + 4096 && after.blocks() < 2 * before.blocks());
        assert_eq!(after.mode() & 0o777, 0o600);
        assert_eq!(reopened(&folder).scan("").len(), 1);
    }
}
