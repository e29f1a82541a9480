//! Opening a user's local file with a daemon's rights.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, fstat, open, openat};

/// Without `NONBLOCK`, opening a named pipe waits for a writer.
pub const GUARDED_FILE: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// Opens a regular file one name at a time, following no link below `top`. It must belong to the owner of the folder
/// at `owner_depth` in `relative`, counted from 0, or a hard link would serve another user's file.
pub fn open_below(top: &Path, relative: &Path, owner_depth: usize) -> io::Result<(File, Metadata)> {
    let (mut current, mut owner) = (open(top, FOLDER, Mode::empty())?, None);
    let mut names = relative.iter().enumerate().peekable();
    while let Some((depth, name)) = names.next() {
        let flags = if names.peek().is_some() { FOLDER | OFlags::NOFOLLOW } else { GUARDED_FILE };
        current = openat(&current, name, flags, Mode::empty())?;
        if depth == owner_depth {
            owner = Some(fstat(&current)?.st_uid);
        }
    }
    let file = File::from(current);
    match file.metadata()? {
        metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        metadata if Some(metadata.uid()) != owner => Err(io::Error::other("it belongs to another user")),
        metadata => Ok((file, metadata)),
    }
}
