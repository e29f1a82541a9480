//! Checks one resource at its source and has it written.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_fs::{FileStatus, FileSystems, Location};
use heddle_records::Millis;
use heddle_security::Identity;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::LocalizeError;
use super::cache::{Order, Stored};
use super::layout::Layout;
use super::resource::{Request, Scope};
use super::writer::{Source, Writer};

/// Downloads that write at a time, over all scopes. Each occupies a thread.
const MAX_WRITERS: usize = 32;
const OPEN_FOLDER_TRUST: Duration = Duration::from_secs(1);

pub struct Downloader {
    pub file_systems: FileSystems,
    pub layout: Arc<Layout>,
    writers: Semaphore,
    open_folders: Mutex<OpenFolders>,
    max_unpacked: u64,
}

impl Downloader {
    pub fn new(file_systems: FileSystems, layout: Layout, max_unpacked: u64) -> Self {
        Self {
            file_systems,
            layout: Arc::new(layout),
            writers: Semaphore::new(MAX_WRITERS),
            open_folders: Mutex::default(),
            max_unpacked,
        }
    }

    /// Leaves nothing behind unless it succeeds. Stop it through the order, not by dropping it.
    pub async fn download(
        &self,
        request: &Request,
        who: &Identity,
        order: &Order,
    ) -> Result<Stored, LocalizeError> {
        let turn = order.cancel.run_until_cancelled(order.downloads.turn()).await;
        let _turn = turn.ok_or(LocalizeError::Cancelled)?;
        self.fetch(request, who, order.shelf, &order.cancel).await
    }

    /// As [`Self::download`], without waiting for a turn.
    pub async fn fetch(
        &self,
        request: &Request,
        who: &Identity,
        shelf: usize,
        cancel: &CancellationToken,
    ) -> Result<Stored, LocalizeError> {
        let ready = cancel.run_until_cancelled(async {
            let source = self.inspect(request, who).await?;
            Ok::<_, LocalizeError>((source, self.writers.acquire().await))
        });
        let (source, _writer) = ready.await.ok_or(LocalizeError::Cancelled)??;
        let writer = Writer {
            source,
            request: request.clone(),
            max_unpacked: self.max_unpacked,
            cancel: cancel.clone(),
            runtime: Handle::current(),
        };
        let layout = self.layout.clone();
        let written = tokio::task::spawn_blocking(move || writer.store(&layout, shelf)).await;
        written.unwrap_or_else(|panic| Err(panic.into())).map_err(|cause| {
            cause.downcast().unwrap_or_else(|cause| failed(&request.resource.location, cause))
        })
    }

    async fn inspect(&self, request: &Request, who: &Identity) -> Result<Source, LocalizeError> {
        let Request { scope, resource } = request;
        let location = self.file_systems.qualify(&resource.location)?;
        let file_system = self.file_systems.get(&location, who).await?;
        let status = file_system.status(&location).await?;
        if status.modified != resource.timestamp {
            let (expected, found, now) = (resource.timestamp, status.modified, Millis::now().0);
            return Err(LocalizeError::Changed { location, expected, found, now });
        }
        let source = Source { tree: file_system.tree(status).await?, file_system };
        if *scope == Scope::Public && !self.is_public(&source).await? {
            return Err(LocalizeError::NotPublic(location));
        }
        Ok(source)
    }

    async fn is_public(&self, source: &Source) -> Result<bool, LocalizeError> {
        if !source.tree.iter().all(FileStatus::is_readable_by_all) {
            return Ok(false);
        }
        let Some(parent) = source.top().location.parent() else { return Ok(true) };
        if !self.open_folders.lock().contains(&parent) {
            if !source.file_system.is_reachable_by_all(parent.clone()).await? {
                return Ok(false);
            }
            self.open_folders.lock().insert(parent);
        }
        Ok(true)
    }
}

/// Folders that anyone could reach a moment ago. A container may bring hundreds of jars from one of them.
#[derive(Default)]
struct OpenFolders {
    folders: HashSet<Location>,
    oldest: Option<Instant>,
}

impl OpenFolders {
    fn contains(&mut self, folder: &Location) -> bool {
        if self.oldest.is_some_and(|oldest| oldest.elapsed() > OPEN_FOLDER_TRUST) {
            *self = Self::default();
        }
        self.folders.contains(folder)
    }

    fn insert(&mut self, folder: Location) {
        self.oldest.get_or_insert_with(Instant::now);
        self.folders.insert(folder);
    }
}

fn failed(location: &Location, cause: io::Error) -> LocalizeError {
    LocalizeError::Download { location: location.clone(), cause: Arc::new(cause) }
}
