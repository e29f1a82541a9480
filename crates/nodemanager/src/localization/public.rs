//! Whether anyone could read a local file that the daemon has opened with its own rights.
//!
//! The name that was asked for proves nothing: it may be a link, or have become one since it was checked.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use heddle_fs::{OTHERS_ENTER, lets_others_read};
use rustix::fs::{CWD, Mode, OFlags, PROC_SUPER_MAGIC, fstat, fstatfs, openat};
use rustix::io::Errno;

/// Takes a file or a folder. Blocks.
pub fn is_open_to_all(file: &File) -> io::Result<bool> {
    let opened = file.metadata()?;
    // What a file in `/proc` shows depends on who has opened it, whatever its mode.
    if !lets_others_read(opened.mode(), opened.is_dir()) || fstatfs(file)?.f_type == PROC_SUPER_MAGIC {
        return Ok(false);
    }
    // Level by level and through no link, so that a folder which is swapped meanwhile vouches for no other.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut reached: Option<OwnedFd> = None;
    for name in &fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))? {
        let next = match &reached {
            None => openat(CWD, name, flags, Mode::empty()),
            Some(folder) if fstat(folder)?.st_mode & OTHERS_ENTER == 0 => return Ok(false),
            Some(folder) => openat(folder, name, flags, Mode::empty()),
        };
        reached = match next {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(false),
            next => Some(next?),
        };
    }
    let found = reached.map(|found| File::from(found).metadata()).transpose()?;
    Ok(found.is_some_and(|found| (found.dev(), found.ino()) == (opened.dev(), opened.ino())))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_opened_file_counts_and_not_what_has_its_name() {
        let folder = tempfile::TempDir::new_in("/tmp").unwrap();
        let create = |name: &str, mode| {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_permissions(fs::Permissions::from_mode(mode)).unwrap();
            file
        };
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(!is_open_to_all(&create("closed", 0o640)).unwrap());
        let file = create("open", 0o644);
        assert!(is_open_to_all(&file).unwrap());
        fs::remove_file(folder.path().join("open")).unwrap();
        create("open (deleted)", 0o644);
        assert!(!is_open_to_all(&file).unwrap());
        assert!(!is_open_to_all(&File::open("/proc/self/maps").unwrap()).unwrap());
    }
}
