//! The log files that may be shown. A container can put anything in its folder, so each is opened as map outputs
//! are: through no link, and only if it is a regular file of the user's. All of this blocks.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};

use heddle_fs::is_file_name;
use heddle_records::{ApplicationId, ContainerId};

use crate::shell::Shell;

/// Of a folder's entries, so many are looked at.
const MAX_ENTRIES: usize = 10_000;

pub fn has_logs(shell: &Shell, id: ApplicationId) -> bool {
    log_dirs(shell).iter().any(|log_dir| log_dir.join(id.to_string()).exists())
}

/// In order of name.
pub fn list(shell: &Shell, id: ContainerId) -> Vec<(String, Metadata)> {
    let mut found = BTreeMap::new();
    for log_dir in log_dirs(shell) {
        for entry in fs::read_dir(log_dir.join(folder(id))).into_iter().flatten().flatten().take(MAX_ENTRIES)
        {
            if let Ok(name) = entry.file_name().into_string()
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && let Some((_, metadata)) = open_in(&log_dir, id, &name)
            {
                found.entry(name).or_insert(metadata);
            }
        }
    }
    found.into_iter().collect()
}

pub fn open(shell: &Shell, id: ContainerId, name: &str) -> Option<(File, Metadata)> {
    log_dirs(shell).iter().find_map(|log_dir| open_in(log_dir, id, name))
}

fn open_in(log_dir: &Path, id: ContainerId, name: &str) -> Option<(File, Metadata)> {
    // The application's folder has the owner: the container can replace its own, but not that one.
    is_file_name(name).then(|| heddle_fs::open_below(log_dir, &folder(id).join(name), 0).ok())?
}

fn folder(id: ContainerId) -> PathBuf {
    format!("{}/{id}", id.application()).into()
}

fn log_dirs(shell: &Shell) -> Vec<PathBuf> {
    shell.health.disks().log.readable()
}
