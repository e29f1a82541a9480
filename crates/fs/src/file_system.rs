//! The interface, and the choice of an implementation by scheme.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use heddle_conf::{ConfError, Configuration};
use heddle_security::Identity;

use crate::defaults::Defaults;
use crate::mount_table::{Namespace, Table, VIEWFS};
use crate::view::View;
use crate::{FsError, Location, hdfs, helper, local, local_stream};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileStatus {
    pub location: Location,
    pub is_folder: bool,
    pub length: u64,
    /// Milliseconds since the Unix epoch.
    pub modified: i64,
    /// The nine permission bits.
    pub permissions: u32,
}

/// An open file.
pub enum Content {
    /// The descriptor itself, so that the kernel can do the copying. Reading it blocks.
    Local(File),
    /// Checksummed pieces, in order. The stream fails if it would end early.
    Remote(BoxStream<'static, Result<Bytes, FsError>>),
}

/// Every file system that the configuration can reach. Clones share their connections.
#[derive(Clone)]
pub struct FileSystems {
    pub(crate) namespace: Arc<Namespace>,
    pub(crate) hdfs: Arc<hdfs::Clients>,
    pub(crate) helpers: Option<Arc<helper::Pool>>,
    defaults: Defaults,
}

impl FileSystems {
    /// Those that need no JVM: local files, HDFS, and viewfs as far as it leads to them.
    pub fn new(conf: &Configuration) -> Result<Self, ConfError> {
        Ok(Self {
            namespace: Arc::new(Namespace::new(conf)?),
            hdfs: Arc::new(hdfs::Clients::new(conf)?),
            helpers: None,
            defaults: Defaults::new(conf)?,
        })
    }

    /// Also every other scheme that the site's Hadoop knows, through `heddle-fs-helper`. Each open file there takes
    /// one of a few processes, so close one before opening the next.
    pub fn with_helper(conf: &Configuration) -> Result<Self, ConfError> {
        Ok(Self { helpers: Some(Arc::new(helper::Pool::new(conf)?)), ..Self::new(conf)? })
    }

    /// The file system that holds `location`. A remote one checks permissions for `who`; local files are read
    /// with this process's own. A bare name will do only without Kerberos.
    pub async fn get(&self, location: &Location, who: impl Into<Identity>) -> Result<FileSystem, FsError> {
        let (location, who) = (self.qualify(location)?, who.into());
        let reach = if location.scheme() == VIEWFS
            && let Table::Plain(links) = self.namespace.table(&location)?
        {
            Reach::View(Arc::new(View { links, systems: self.clone(), who }))
        } else {
            Reach::Direct(self.backend(&location, &who).await?)
        };
        Ok(FileSystem { reach, defaults: self.defaults })
    }

    /// Fills in a missing scheme or authority from `fs.defaultFS`.
    pub fn qualify(&self, location: &Location) -> Result<Location, FsError> {
        self.namespace.qualify(location)
    }

    /// As [`Self::qualify`], for a place that must be reached without the helper.
    pub fn qualify_native(&self, text: &str) -> Result<Location, FsError> {
        let location = self.qualify(&text.parse()?)?;
        match location.scheme() {
            scheme if crate::SCHEMES.contains(&scheme) => Ok(location),
            scheme => Err(FsError::UnsupportedScheme(scheme.into())),
        }
    }

    /// Whether the site's settings name the servers behind `location`. Any other may be a user's, who could pass a
    /// daemon's ticket on.
    pub fn is_of_site(&self, location: &Location) -> bool {
        let default = Location::new("", "", "/").and_then(|root| self.qualify(&root));
        let (Ok(location), Ok(default)) = (self.qualify(location), default) else { return false };
        match location.scheme() {
            "file" | VIEWFS => true,
            "hdfs" => self.hdfs.is_of_site(&location, &default),
            scheme => (scheme, location.authority()) == (default.scheme(), default.authority()),
        }
    }

    pub(crate) async fn backend(&self, location: &Location, who: &Identity) -> Result<Backend, FsError> {
        match (location.scheme(), &self.helpers) {
            ("file", _) if location.authority().is_empty() => Ok(Backend::Local),
            ("file", _) => Err(location.invalid("a local path takes no host; write file:///path")),
            ("hdfs", pool) => self.hdfs.get(location, who, pool.as_ref()).await.map(Backend::Hdfs),
            (_, Some(pool)) => Ok(Backend::Helper(helper::Client::new(pool.clone(), location, who))),
            (VIEWFS, None) => {
                Err(location.invalid("its mount table has a kind of link that only Java can follow"))
            }
            (other, None) => Err(FsError::UnsupportedScheme(other.into())),
        }
    }
}

/// One file system, as one user sees it. Local symbolic links are followed.
#[derive(Clone)]
pub struct FileSystem {
    pub(crate) reach: Reach,
    pub(crate) defaults: Defaults,
}

#[derive(Clone)]
pub(crate) enum Reach {
    Direct(Backend),
    View(Arc<View>),
}

#[derive(Clone)]
pub(crate) enum Backend {
    Local,
    Hdfs(Arc<hdfs::Client>),
    Helper(helper::Client),
}

impl Backend {
    pub async fn list(&self, folder: &Location) -> Result<Vec<FileStatus>, FsError> {
        match self {
            Self::Local => local::run(folder, local::list).await,
            Self::Hdfs(client) => client.at(folder).list().await,
            Self::Helper(client) => client.list(folder).await,
        }
    }
}

impl FileSystem {
    pub async fn status(&self, location: &Location) -> Result<FileStatus, FsError> {
        if self.is_inner(location) {
            return Ok(FileStatus::of_inner(location));
        }
        let (backend, target) = self.route(location).await?;
        let status = match backend {
            Backend::Local => local::run(&target, local::status).await,
            Backend::Hdfs(client) => client.at(&target).status().await,
            Backend::Helper(client) => client.status(&target).await,
        };
        Ok(FileStatus { location: location.clone(), ..status? })
    }

    /// The entries of a folder, in order of name.
    pub async fn list(&self, folder: &Location) -> Result<Vec<FileStatus>, FsError> {
        if self.is_inner(folder) {
            return Box::pin(self.list_inner(folder)).await;
        }
        let (backend, target) = self.route(folder).await?;
        let mut entries = backend.list(&target).await?;
        entries.iter_mut().try_for_each(|entry| entry.show_below(folder, &target))?;
        Ok(entries)
    }

    /// Whether the NameNode that holds `location` names a key provider, without which it has no encryption zones.
    /// Each NameNode is asked once.
    pub async fn has_key_provider(&self, location: &Location) -> Result<bool, FsError> {
        match self.route(location).await? {
            (Backend::Hdfs(client), location) => client.at(&location).has_key_provider().await,
            _ => Ok(false),
        }
    }

    /// Checks a local file against its `.NAME.crc`, if it has one. Other content is checked as it is read.
    pub async fn verify(&self, file: &Location) -> Result<(), FsError> {
        match self.route(file).await? {
            (Backend::Local, file) => local::run(&file, local_stream::verify).await,
            _ => Ok(()),
        }
    }

    /// Takes a status, so that a read which is taken up again can tell that the file is still the same.
    pub async fn open(&self, file: &FileStatus) -> Result<Content, FsError> {
        let (backend, target) = self.route(&file.location).await?;
        match backend {
            Backend::Local => local::run(&target, local::open).await.map(Content::Local),
            Backend::Hdfs(client) => client.open(&file.at(&target)).await.map(Content::Remote),
            Backend::Helper(client) => client.open(&file.at(&target)).await.map(Content::Remote),
        }
    }
}
