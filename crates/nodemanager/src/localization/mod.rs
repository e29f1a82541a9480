//! Brings containers' resources onto the local disks, and keeps them for the next container.
//!
//! `cache` does the bookkeeping, without I/O. `download` checks and fetches one resource into a folder
//! that `layout` names, through `tree`, which is the only code that writes there. Where containers
//! run as their users, a `child` does that for all but public resources.

mod archive;
mod cache;
mod child;
mod download;
mod error;
mod kept;
mod layout;
mod public;
mod resource;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hadoop_protos::yarn::LocalResourceProto;
use heddle_conf::keys::localization as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_fs::FileSystems;
use heddle_records::ApplicationId;
use heddle_security::Identity;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::executor::Executor;
use crate::tokens::Owner;
use cache::{Cache, Claim, EntryId, Order, Stored};
use child::Children;
pub use child::localize_as_user;
use download::Downloader;
pub use error::LocalizeError;
pub use kept::{MAX_SHELF_DEPTH, forget_all, record_from_stock};
use layout::Layout;
pub(crate) use layout::create_if_missing;
use resource::{Request, Scope};

/// The node's resource cache. Clones share it.
#[derive(Clone)]
pub struct Localizer(Arc<Shared>);

struct Shared {
    cache: Mutex<Cache>,
    downloader: Downloader,
    executor: Executor,
    /// Under Kerberos the daemon fetches public resources as itself, as in Hadoop, so they need no token.
    /// Unlike Hadoop it does so only from the site's own file systems.
    public_login: Option<Identity>,
    children: Arc<Children>,
    cleanup_interval: Duration,
}

/// Keeps a localized resource on disk until it is dropped.
pub struct Lease {
    path: PathBuf,
    size: u64,
    was_cached: bool,
    _hold: Hold,
}

/// One use of a cache entry, from the request on.
struct Hold {
    shared: Arc<Shared>,
    entry: EntryId,
    runtime: Handle,
}

impl Localizer {
    pub fn last_cleanup(&self) -> cache::Cleanup {
        self.0.cache.lock().last_cleanup()
    }

    /// Touches no disk and starts no task. What an earlier daemon left in the caches is used only after
    /// [`Self::restore`].
    pub fn new(
        conf: &Configuration,
        local_folders: Vec<PathBuf>,
        executor: &Executor,
        daemon: &Identity,
    ) -> Result<Self, ConfError> {
        let cache = Cache::new(cache::Limits {
            size: conf.get(&keys::CACHE_TARGET_SIZE)?.0,
            entries: cache::MAX_ENTRIES,
            entries_per_folder: conf.get(&keys::MAX_FILES_PER_FOLDER)? - layout::SUBFOLDERS,
            parallel_downloads: conf.get(&keys::PARALLEL_DOWNLOADS)?,
        });
        let max_unpacked = conf.get(&keys::MAX_UNPACKED_SIZE)?.0;
        Ok(Self(Arc::new(Shared {
            cache: Mutex::new(cache),
            downloader: Downloader::new(
                FileSystems::with_helper(conf)?,
                Layout::new(local_folders),
                max_unpacked,
            ),
            executor: executor.clone(),
            public_login: daemon.is_secure().then(|| daemon.clone()),
            children: Children::new(executor.clone()),
            cleanup_interval: conf.get(&keys::CACHE_CLEANUP_INTERVAL)?,
        })))
    }

    /// Names the local folders that are in service. A resource cached on any other is fetched anew.
    pub fn set_good_folders(&self, folders: Vec<PathBuf>) {
        self.0.downloader.layout.set_good_folders(folders);
    }

    /// Returns the resource from the cache, joins its download, or starts one.
    ///
    /// The future may be dropped at any time. A download stops when nobody waits for it.
    pub async fn localize(
        &self,
        owner: &Owner,
        application: ApplicationId,
        resource: &LocalResourceProto,
    ) -> Result<Lease, LocalizeError> {
        let request = Request::new(&owner.user, application, resource)?;
        loop {
            let Claim { entry, mut outcome, order } = self.0.cache.lock().claim(&request);
            let hold = Hold { shared: self.0.clone(), entry, runtime: Handle::current() };
            let was_cached = outcome.borrow().is_some();
            if let Some(order) = order {
                tokio::spawn(self.0.clone().fulfil(entry, request.clone(), owner.clone(), order));
            }
            let finished = outcome.wait_for(Option::is_some).await.ok().and_then(|result| result.clone());
            let stored = finished.unwrap_or(Err(LocalizeError::Cancelled))?;
            if !was_cached || self.is_usable(&stored).await {
                return Ok(Lease { path: stored.path, size: stored.length, was_cached, _hold: hold });
            }
            self.0.cache.lock().retire(entry);
        }
    }

    /// Disks fail, and cleaners of temporary folders remove files.
    async fn is_usable(&self, stored: &Stored) -> bool {
        self.0.downloader.layout.is_good(&stored.local_folder)
            && tokio::fs::symlink_metadata(&stored.path).await.is_ok()
    }

    /// Forgets the application's own resources, and returns once nothing more is written for it. Their
    /// files stay, to be removed with the application's folders.
    pub async fn forget_application(&self, user: &str, application: ApplicationId) {
        let downloads = self.0.cache.lock().forget(&Scope::Application(user.into(), application));
        if let Some(downloads) = downloads {
            downloads.wait_for_all().await;
        }
    }
}

impl Shared {
    async fn fulfil(self: Arc<Self>, entry: EntryId, request: Request, owner: Owner, order: Order) {
        let is_public = request.scope == Scope::Public;
        let outcome = match self.executor.setuid().filter(|_| !is_public) {
            Some(setuid) => {
                self.children.download(setuid, &request, &owner, &order, &self.downloader.layout).await
            }
            None => {
                let is_of_site = || self.downloader.file_systems.is_of_site(&request.resource.location);
                let login = self.public_login.clone().filter(|_| is_public && is_of_site());
                self.downloader.download(&request, &login.unwrap_or_else(|| owner.identity()), &order).await
            }
        };
        let unwanted = self.cache.lock().finish(entry, outcome.as_ref().ok());
        order.outcome.send_replace(Some(outcome));
        self.tidy(unwanted, &Handle::current());
    }

    /// Deletes what the cache has given up, and plans a clean-up if it is over its limits.
    fn tidy(self: &Arc<Self>, unwanted: impl IntoIterator<Item = PathBuf>, runtime: &Handle) {
        let unwanted = Vec::from_iter(unwanted);
        if !unwanted.is_empty() {
            let (store, runtime) = (self.cache.lock().store(), runtime.clone());
            let executor = self.executor.clone();
            store.after_commit(move || _ = runtime.spawn(async move { executor.remove(unwanted).await }));
        }
        if self.cache.lock().plan_cleanup() {
            // The pause lets the next container of a job find what the last one has just released.
            let (shared, pause) = (Arc::downgrade(self), self.cleanup_interval);
            runtime.spawn(async move {
                tokio::time::sleep(pause).await;
                if let Some(shared) = shared.upgrade() {
                    let evicted = shared.cache.lock().clean_up();
                    shared.tidy(evicted, &Handle::current());
                }
            });
        }
    }
}

impl Lease {
    /// The file or folder that the container's link points to.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In bytes on disk.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the resource was complete before it was asked for.
    pub fn was_cached(&self) -> bool {
        self.was_cached
    }
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Lease").field(&self.path).finish()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let unwanted = self.shared.cache.lock().release(self.entry);
        self.shared.tidy(unwanted, &self.runtime);
    }
}
