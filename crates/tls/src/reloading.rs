//! A value that is made again whenever one of its files changes.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use parking_lot::RwLock;

use crate::TlsError;

pub struct Reloading<T>(Arc<RwLock<Arc<T>>>);

impl<T: Send + Sync + 'static> Reloading<T> {
    /// Looks at `files` once in each `interval`. Where `load` then fails, the last good value stays.
    pub fn new(
        files: Vec<PathBuf>,
        interval: Option<Duration>,
        load: impl Fn() -> Result<T, TlsError> + Send + 'static,
    ) -> Result<Self, TlsError> {
        let mut seen = versions(&files);
        let shared = Arc::new(RwLock::new(Arc::new(load()?)));
        let Some(interval) = interval.filter(|interval| !interval.is_zero()) else { return Ok(Self(shared)) };
        let weak = Arc::downgrade(&shared);
        let follow = move || {
            loop {
                thread::sleep(interval);
                let (Some(shared), now) = (weak.upgrade(), versions(&files)) else { return };
                if now == seen {
                    continue;
                }
                seen = now;
                match load() {
                    Ok(value) => {
                        *shared.write() = Arc::new(value);
                        tracing::info!(?files, "reloaded the TLS stores");
                    }
                    Err(error) => tracing::error!("the TLS stores stay as they were: {error}"),
                }
            }
        };
        if let Err(error) = thread::Builder::new().name("tls-stores".into()).spawn(follow) {
            tracing::error!("changes to the TLS stores will go unnoticed: {error}");
        }
        Ok(Self(shared))
    }

    pub fn current(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

impl<T> Clone for Reloading<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The time of change also moves when a file's mode is repaired, or an older file is moved into its place.
fn versions(files: &[PathBuf]) -> Vec<Option<(u64, u64, i64, i64)>> {
    let version = |file| fs::metadata(file).map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())).ok();
    files.iter().map(version).collect()
}
