//! A folder with all that it holds, as a job brings it to its containers.

use crate::{FileStatus, FileSystem, FsError, Location};

pub const MAX_TREE_ENTRIES: usize = 1_000_000;
pub const OTHERS_ENTER: u32 = 0o1;
const OTHERS_READ: u32 = 0o4;

pub fn lets_others_read(mode: u32, is_folder: bool) -> bool {
    let needed = if is_folder { OTHERS_READ | OTHERS_ENTER } else { OTHERS_READ };
    mode & needed == needed
}

impl FileSystem {
    /// `top`, and then everything below it, each after its folder.
    pub async fn tree(&self, top: FileStatus) -> Result<Vec<FileStatus>, FsError> {
        let mut folders = Vec::from_iter(top.is_folder.then(|| top.location.clone()));
        let mut tree = vec![top];
        // Depth first, so that a loop of local links soon meets the kernel's limit.
        while let Some(folder) = folders.pop() {
            let entries = self.list(&folder).await?;
            folders.extend(entries.iter().filter(|it| it.is_folder).map(|it| it.location.clone()));
            tree.extend(entries);
            if tree.len() > MAX_TREE_ENTRIES + 1 {
                let reason = format!("it may hold {MAX_TREE_ENTRIES} files and folders at most");
                return Err(FsError::failed(&tree[0].location, reason));
            }
        }
        Ok(tree)
    }

    /// Whether anyone may enter this folder, and each above it.
    pub async fn is_reachable_by_all(&self, folder: Location) -> Result<bool, FsError> {
        let folders = Vec::from_iter(std::iter::successors(Some(folder), Location::parent));
        // From the root down, since what lies below a closed folder may refuse the question.
        for folder in futures::future::join_all(folders.iter().rev().map(|it| self.status(it))).await {
            if folder?.permissions & OTHERS_ENTER == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl FileStatus {
    pub fn is_readable_by_all(&self) -> bool {
        lets_others_read(self.permissions, self.is_folder)
    }
}
