//! Checks one resource at its source and writes it to a local folder.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::iter::{once, successors};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use heddle_fs::{Content, FileStatus, FileSystem, FileSystems, Location};
use heddle_records::Millis;
use heddle_security::Identity;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{Mode, OFlags};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::LocalizeError;
use super::archive::Unpacker;
use super::cache::{Order, Stored};
use super::layout::{self, Layout};
use super::public::{self, OTHERS_ENTER};
use super::resource::{Form, Request, Scope};
use super::tree::{self, Tree};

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

/// A resource that has passed the checks.
struct Source {
    file_system: FileSystem,
    status: FileStatus,
    /// Everything below a folder.
    contents: Vec<FileStatus>,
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
        let contents = if status.is_folder { walk(&file_system, &location).await? } else { Vec::new() };
        let source = Source { file_system, status, contents };
        if *scope == Scope::Public
            && !(source.is_readable_by_all() && self.is_reachable_by_all(&source).await?)
        {
            return Err(LocalizeError::NotPublic(location));
        }
        Ok(source)
    }

    async fn is_reachable_by_all(&self, source: &Source) -> Result<bool, LocalizeError> {
        let Some(parent) = source.status.location.parent() else { return Ok(true) };
        if self.open_folders().contains(&parent) {
            return Ok(true);
        }
        for folder in successors(Some(parent.clone()), Location::parent) {
            if source.file_system.status(&folder).await?.permissions & OTHERS_ENTER == 0 {
                return Ok(false);
            }
        }
        self.open_folders().insert(parent);
        Ok(true)
    }

    fn open_folders(&self) -> MutexGuard<'_, OpenFolders> {
        self.open_folders.lock()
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

/// Goes depth first, so that a loop of local links soon meets the kernel's limit.
async fn walk(file_system: &FileSystem, top: &Location) -> Result<Vec<FileStatus>, LocalizeError> {
    let (mut contents, mut folders) = (Vec::new(), vec![top.clone()]);
    while let Some(folder) = folders.pop() {
        let entries = file_system.list(&folder).await?;
        folders.extend(entries.iter().filter(|entry| entry.is_folder).map(|entry| entry.location.clone()));
        contents.extend(entries);
        if contents.len() > tree::MAX_ENTRIES {
            return Err(failed(top, tree::too_many_entries()));
        }
    }
    Ok(contents)
}

fn failed(location: &Location, cause: io::Error) -> LocalizeError {
    LocalizeError::Download { location: location.clone(), cause: Arc::new(cause) }
}

impl Source {
    fn everything(&self) -> impl Iterator<Item = &FileStatus> {
        once(&self.status).chain(&self.contents)
    }

    fn is_readable_by_all(&self) -> bool {
        self.everything().all(|status| public::lets_others_read(status.permissions, status.is_folder))
    }
}

/// The blocking part of a download.
struct Writer {
    source: Source,
    request: Request,
    max_unpacked: u64,
    cancel: CancellationToken,
    runtime: Handle,
}

/// Removes the working folder on every way out, a library's panic included.
struct Working(PathBuf);

impl Drop for Working {
    fn drop(&mut self) {
        layout::discard(&self.0);
    }
}

impl Writer {
    fn store(&self, layout: &Layout, shelf: usize) -> io::Result<Stored> {
        let scope = &self.request.scope;
        let length = self.source.everything().map(|status| status.length).fold(0, u64::saturating_add);
        let place = layout.reserve(scope, shelf, length)?;
        let working = Working(place.working);
        let mut tree = Tree::new(&working.0, *scope == Scope::Public, self.cancel.clone())?;
        let name = self.source.status.location.name().unwrap_or_default();
        if self.source.status.is_folder {
            self.write_folder(&mut tree, name)?;
        } else {
            self.write_file(&mut tree, name)?;
        }
        std::fs::rename(&working.0, &place.finished)?;
        let (path, length, size) = (place.finished.join(name), tree.length(), tree.size());
        Ok(Stored { local_folder: place.local_folder, folder: place.finished, path, length, size })
    }

    fn write_folder(&self, tree: &mut Tree, name: &str) -> io::Result<()> {
        self.check_local_folders()?;
        tree.descend(name)?;
        let top = self.source.status.location.path();
        for entry in &self.source.contents {
            let name = Path::new(entry.location.path()).strip_prefix(top).map_err(io::Error::other)?;
            if entry.is_folder {
                tree.folder(name)?;
            } else {
                self.copy(self.open(entry)?, &tree.file(name)?, tree)?;
            }
        }
        Ok(())
    }

    fn write_file(&self, tree: &mut Tree, name: &str) -> io::Result<()> {
        let content = self.open(&self.source.status)?;
        let form = &self.request.resource.form;
        if *form != Form::Plain {
            tree.descend(name)?;
        }
        let mut unpacker = Unpacker { tree, max_size: self.max_unpacked };
        let tree = &mut *unpacker.tree;
        match (form, content) {
            (Form::Plain, content) => self.copy(content, &tree.file(Path::new(name))?, tree),
            (Form::Tar, content) => unpacker.tar(self.reader(content)),
            (Form::GzippedTar, content) => unpacker.gzipped_tar(self.reader(content)),
            (Form::JarWithEntries(pattern), content) => {
                let jar = tree.file(Path::new(name))?;
                self.copy(content, &jar, tree)?;
                unpacker.jar_entries(&jar, name, pattern.as_deref())
            }
            (Form::Jar, content) => {
                let jar = self.seekable(content, tree)?;
                unpacker.jar(&jar)
            }
            (Form::Zip, content) => {
                let zip = self.seekable(content, tree)?;
                unpacker.zip(&zip)
            }
        }
    }

    /// A zip file's table of contents comes last.
    fn seekable(&self, content: Content, tree: &mut Tree) -> io::Result<File> {
        match content {
            Content::Local(file) => Ok(file),
            remote => tree.scratch_copy(self.reader(remote)),
        }
    }

    fn open(&self, file: &FileStatus) -> io::Result<Content> {
        let file_system = &self.source.file_system;
        let open = async {
            file_system.verify(&file.location).await?;
            file_system.open(file).await
        };
        let opened = self.runtime.block_on(self.cancel.run_until_cancelled(open));
        let content = opened.ok_or_else(tree::stopped)?.map_err(io::Error::other)?;
        if let Content::Local(file) = &content {
            self.check_opened(file)?;
        }
        Ok(content)
    }

    /// Even a folder without files discloses names.
    fn check_local_folders(&self) -> io::Result<()> {
        let is_local_folder = |status: &&FileStatus| status.is_folder && status.location.scheme() == "file";
        self.source.everything().filter(is_local_folder).try_for_each(|folder| {
            let opened =
                rustix::fs::open(folder.location.path(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            self.check_opened(&opened.into())
        })
    }

    fn check_opened(&self, local: &File) -> io::Result<()> {
        if self.request.scope == Scope::Public && !public::is_open_to_all(local)? {
            return Err(io::Error::other(LocalizeError::NotPublic(self.source.status.location.clone())));
        }
        Ok(())
    }

    fn copy(&self, content: Content, file: &File, tree: &mut Tree) -> io::Result<()> {
        match content {
            Content::Local(source) => tree.fill_from_file(file, &source),
            remote => tree.fill(file, self.reader(remote)).map(drop),
        }
    }

    fn reader(&self, content: Content) -> Box<dyn Read> {
        let pieces = match content {
            Content::Local(file) => return Box::new(file),
            Content::Remote(pieces) => pieces.map_err(io::Error::other),
        };
        let pieces = futures::stream::unfold((pieces, self.cancel.clone()), |(mut pieces, cancel)| async {
            let piece = cancel.run_until_cancelled(pieces.next()).await;
            Some((piece.unwrap_or_else(|| Some(Err(tree::stopped())))?, (pieces, cancel)))
        });
        let reader = StreamReader::new(pieces.fuse().boxed());
        Box::new(SyncIoBridge::new_with_handle(reader, self.runtime.clone()))
    }
}
