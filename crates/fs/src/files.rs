//! One user's view of every file system.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use heddle_conf::keys::fs as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_security::Identity;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::{CreateOptions, FileSystem, FileSystems, FsError, Location, Reader, Traffic, Writer};

/// Every file system, as one user sees them. Clones share their connections and their [`Traffic`].
#[derive(Clone)]
pub struct Files {
    shared: Arc<Shared>,
    traffic: Arc<Mutex<BTreeMap<String, Traffic>>>,
}

struct Shared {
    systems: FileSystems,
    who: Identity,
    home_prefix: String,
    runtime: Handle,
}

impl Files {
    /// `runtime` serves the calls of threads that block. It must keep running meanwhile.
    pub fn new(conf: &Configuration, who: impl Into<Identity>, runtime: Handle) -> Result<Self, ConfError> {
        Self::over(FileSystems::new(conf)?, conf, who.into(), runtime)
    }

    /// See [`FileSystems::with_helper`].
    pub fn with_helper(
        conf: &Configuration,
        who: impl Into<Identity>,
        runtime: Handle,
    ) -> Result<Self, ConfError> {
        Self::over(FileSystems::with_helper(conf)?, conf, who.into(), runtime)
    }

    fn over(
        systems: FileSystems,
        conf: &Configuration,
        who: Identity,
        runtime: Handle,
    ) -> Result<Self, ConfError> {
        let shared = Shared { systems, who, home_prefix: conf.get(&keys::HOME_PREFIX)?, runtime };
        Ok(Self { shared: Arc::new(shared), traffic: Arc::default() })
    }

    /// Shares the connections and the helpers, but acts as another user.
    pub fn as_user(&self, who: impl Into<Identity>) -> Self {
        let Shared { systems, home_prefix, runtime, .. } = &*self.shared;
        let (systems, home_prefix, runtime) = (systems.clone(), home_prefix.clone(), runtime.clone());
        Self {
            shared: Arc::new(Shared { systems, who: who.into(), home_prefix, runtime }),
            traffic: Arc::default(),
        }
    }

    /// Shares the connections, but counts its traffic from zero: one for each attempt of a task.
    pub fn with_own_traffic(&self) -> Self {
        Self { shared: self.shared.clone(), traffic: Arc::default() }
    }

    pub async fn of(&self, location: &Location) -> Result<FileSystem, FsError> {
        self.shared.systems.get(location, &self.shared.who).await
    }

    pub fn systems(&self) -> &FileSystems {
        &self.shared.systems
    }

    pub fn identity(&self) -> &Identity {
        &self.shared.who
    }

    /// Where relative paths start: the user's home in HDFS, or this process's folder if the default file system
    /// is the local one.
    pub fn working_folder(&self) -> Result<Location, FsError> {
        let root = self.qualify(&"/".parse()?)?;
        if root.scheme() != "file" {
            return root.join(&format!("{}/{}", self.shared.home_prefix, self.shared.who.user()));
        }
        let folder = std::env::current_dir().map_err(|error| FsError::failed(&root, error))?;
        root.join(folder.to_str().ok_or_else(|| root.invalid("the current folder's name is not UTF-8"))?)
    }

    /// The full name of a path as a user writes it.
    pub fn resolve(&self, text: &str) -> Result<Location, FsError> {
        self.qualify(&self.working_folder()?.resolve(text)?)
    }

    /// Fills in a missing scheme or authority from `fs.defaultFS`.
    pub fn qualify(&self, location: &Location) -> Result<Location, FsError> {
        self.shared.systems.qualify(location)
    }

    /// Makes calls from a thread that may block. Panics on an async one.
    pub fn block_on<T>(&self, calls: impl Future<Output = T>) -> T {
        self.shared.runtime.block_on(calls)
    }

    /// Blocks. See [`FileSystem::reader`].
    pub fn open(&self, file: &Location, expected: Range<u64>) -> Result<Reader, FsError> {
        let file = self.qualify(file)?;
        let mut reader = self.block_on(async { self.of(&file).await?.reader(&file, expected).await })?;
        reader.count_in(&self.traffic.lock().entry(file.scheme().into()).or_default().read);
        Ok(reader)
    }

    /// Blocks. See [`FileSystem::writer`].
    pub fn create(&self, file: &Location, options: CreateOptions) -> Result<Writer, FsError> {
        let file = self.qualify(file)?;
        let mut writer = self.block_on(async { self.of(&file).await?.writer(&file, options).await })?;
        writer.count_in(&self.traffic.lock().entry(file.scheme().into()).or_default().written);
        Ok(writer)
    }

    /// Counts bytes of a file that were read some other way.
    pub fn count_as_read(&self, file: &Location, bytes: usize) {
        self.traffic.lock().entry(file.scheme().into()).or_default().read.add(bytes);
    }

    /// By scheme, the bytes that have passed through the streams of [`Self::open`] and [`Self::create`].
    pub fn traffic(&self) -> BTreeMap<String, Traffic> {
        self.traffic.lock().clone()
    }
}
