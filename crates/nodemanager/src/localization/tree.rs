//! Writes files, folders and links below one folder, and nowhere else.
//!
//! Nothing else writes to that folder meanwhile, and a subfolder is never replaced. So a path that was once
//! found to be a real folder inside the tree stays one.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::layout::create_if_missing;

/// Files, folders and links in one resource.
const MAX_ENTRIES: usize = heddle_fs::MAX_TREE_ENTRIES;
/// What a file or folder takes on disk at the least.
const BLOCK: u64 = 4096;
/// How much the kernel copies between two checks for cancellation.
const COPY_STEP: u64 = 16 << 20;
const BUFFER_SIZE: usize = 128 << 10;
const REMEMBERED_FOLDERS: usize = 4096;

pub struct Tree {
    root: PathBuf,
    /// Some paths that are known to be real folders.
    folders: HashSet<PathBuf>,
    file_mode: u32,
    folder_mode: u32,
    entries: usize,
    length: u64,
    cancel: CancellationToken,
    buffer: Vec<u8>,
}

impl Tree {
    /// As in stock, modes depend on visibility alone, and every file is executable.
    pub fn new(root: &Path, is_public: bool, cancel: CancellationToken) -> io::Result<Self> {
        let (file_mode, folder_mode) = if is_public { (0o555, 0o755) } else { (0o500, 0o700) };
        Ok(Self {
            root: root.canonicalize()?,
            folders: HashSet::new(),
            file_mode,
            folder_mode,
            entries: 0,
            length: 0,
            cancel,
            buffer: vec![0; BUFFER_SIZE],
        })
    }

    /// Creates a folder, and confines everything that follows to it.
    pub fn descend(&mut self, name: &str) -> io::Result<()> {
        self.root = self.folder(Path::new(name))?;
        Ok(())
    }

    /// Roughly the disk space taken so far.
    pub fn size(&self) -> u64 {
        self.length + BLOCK * (1 + self.entries as u64)
    }

    /// The bytes in its files.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Creates a folder and those above it. Returns its real path.
    pub fn folder(&mut self, name: &Path) -> io::Result<PathBuf> {
        self.check_cancelled()?;
        self.real_folder(&names_in(name)?)
    }

    pub fn file(&mut self, name: &Path) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true).mode(self.file_mode);
        let file = self.create(name, |path| options.open(path))?;
        file.set_permissions(Permissions::from_mode(self.file_mode))?;
        Ok(file)
    }

    /// Copies to a file without a name, which takes space only while it is open.
    pub fn scratch_copy(&mut self, source: impl Read) -> io::Result<File> {
        let file = tempfile::tempfile_in(&self.root)?;
        let length = self.fill(&file, source)?;
        self.length -= length;
        Ok(file)
    }

    /// The link may point anywhere, as a virtual environment's points to the system's Python. Nothing is
    /// ever written through one that leaves the tree.
    pub fn symlink(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        self.create(name, |path| symlink(target, path))
    }

    pub fn hard_link(&mut self, name: &Path, original: &Path) -> io::Result<()> {
        // GNU tar writes such an entry for a file that it was given twice.
        if names_in(name)? == names_in(original)? {
            return Ok(());
        }
        let original = self.real_path(original)?;
        self.create(name, |path| fs::hard_link(&original, path))
    }

    /// Copies until the end of `source`, and returns the length.
    pub fn fill(&mut self, mut file: &File, mut source: impl Read) -> io::Result<u64> {
        let mut length = 0;
        loop {
            self.check_cancelled()?;
            let count = source.read(&mut self.buffer)?;
            if count == 0 {
                return Ok(length);
            }
            file.write_all(&self.buffer[..count])?;
            length += count as u64;
            self.length += count as u64;
        }
    }

    /// `io::copy` hands this to `copy_file_range`, which shares the blocks where the file system can.
    pub fn fill_from_file(&mut self, mut file: &File, source: &File) -> io::Result<()> {
        loop {
            self.check_cancelled()?;
            let count = io::copy(&mut source.take(COPY_STEP), &mut file)?;
            self.length += count;
            if count < COPY_STEP {
                return Ok(());
            }
        }
    }

    pub fn check_cancelled(&self) -> io::Result<()> {
        if self.cancel.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    /// `make` must fail on an existing path, so that it cannot follow a link. A later entry of the same name
    /// replaces the earlier one.
    fn create<T>(&mut self, name: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        self.count_entry()?;
        let path = self.real_path(name)?;
        match make(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                fs::remove_file(&path)?;
                make(&path)
            }
            made => made,
        }
    }

    /// The path of an entry, with no link before its last name.
    fn real_path(&mut self, name: &Path) -> io::Result<PathBuf> {
        let mut names = names_in(name)?;
        let last = names.pop().ok_or_else(|| io::Error::other("the name is empty"))?;
        Ok(self.real_folder(&names)?.join(last))
    }

    fn real_folder(&mut self, names: &[&OsStr]) -> io::Result<PathBuf> {
        let mut path = self.root.clone();
        for name in names {
            path.push(name);
            if self.folders.contains(&path) {
                continue;
            }
            if create_if_missing(&path, self.folder_mode)? {
                self.count_entry()?;
            } else if !path.symlink_metadata()?.is_dir() {
                path = self.follow(&path)?;
            }
            if self.folders.len() == REMEMBERED_FOLDERS {
                self.folders.clear();
            }
            self.folders.insert(path.clone());
        }
        Ok(path)
    }

    /// A link may stand for one of the tree's own folders, as `lib64` does for `lib`.
    fn follow(&self, link: &Path) -> io::Result<PathBuf> {
        let target = link.canonicalize()?;
        if !target.starts_with(&self.root) {
            return Err(outside());
        }
        if target.is_dir() { Ok(target) } else { Err(io::ErrorKind::NotADirectory.into()) }
    }

    fn count_entry(&mut self) -> io::Result<()> {
        self.check_cancelled()?;
        self.entries += 1;
        if self.entries > MAX_ENTRIES { Err(too_many_entries()) } else { Ok(()) }
    }
}

/// Like `tar` and stock, takes an absolute name as relative to the tree.
fn names_in(name: &Path) -> io::Result<Vec<&OsStr>> {
    let mut names = Vec::new();
    for component in name.components() {
        match component {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => drop(names.pop().ok_or_else(outside)?),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    Ok(names)
}

fn outside() -> io::Error {
    io::Error::other("it would reach outside of the resource's folder")
}

fn too_many_entries() -> io::Error {
    io::Error::other(format!("a resource may hold {MAX_ENTRIES} files and folders at most"))
}

pub fn stopped() -> io::Error {
    io::Error::other("the download was stopped")
}
