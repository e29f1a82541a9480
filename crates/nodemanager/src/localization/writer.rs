//! Writes a checked resource to a local folder. Everything here blocks.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt};
use heddle_fs::{Content, FileStatus, FileSystem};
use rustix::fs::{Mode, OFlags};
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::archive::Unpacker;
use super::cache::Stored;
use super::layout::{self, Layout};
use super::resource::{Form, Request, Scope};
use super::tree::{self, Tree};
use super::{LocalizeError, public};

pub struct Source {
    pub file_system: FileSystem,
    /// The resource, and then everything below it.
    pub tree: Vec<FileStatus>,
}

impl Source {
    pub fn top(&self) -> &FileStatus {
        &self.tree[0]
    }
}

pub struct Writer {
    pub source: Source,
    pub request: Request,
    pub max_unpacked: u64,
    pub cancel: CancellationToken,
    pub runtime: Handle,
}

/// Removes the working folder on every way out, a library's panic included.
struct Working(PathBuf);

impl Drop for Working {
    fn drop(&mut self) {
        layout::discard(&self.0);
    }
}

impl Writer {
    pub fn store(&self, layout: &Layout, shelf: usize) -> io::Result<Stored> {
        let scope = &self.request.scope;
        let length = self.source.tree.iter().map(|status| status.length).fold(0, u64::saturating_add);
        let place = layout.reserve(scope, shelf, length)?;
        let working = Working(place.working);
        let mut tree = Tree::new(&working.0, *scope == Scope::Public, self.cancel.clone())?;
        let name = self.source.top().location.name().unwrap_or_default();
        if self.source.top().is_folder {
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
        let top = self.source.top().location.path();
        for entry in &self.source.tree[1..] {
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
        let content = self.open(self.source.top())?;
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
        self.source.tree.iter().filter(is_local_folder).try_for_each(|folder| {
            let opened =
                rustix::fs::open(folder.location.path(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            self.check_opened(&opened.into())
        })
    }

    fn check_opened(&self, local: &File) -> io::Result<()> {
        if self.request.scope == Scope::Public && !public::is_open_to_all(local)? {
            return Err(io::Error::other(LocalizeError::NotPublic(self.source.top().location.clone())));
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
