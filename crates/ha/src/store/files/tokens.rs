//! Delegation tokens in a file store. They share one folder with their keys, and with an empty file whose name
//! holds the latest sequence number.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use heddle_fs::{FsError, Location};
use parking_lot::Mutex;

use super::disk::Disk;
use super::folder::Folder;
use super::{AT_ONCE, Access};
use crate::store::Unreadable;
use crate::store::delegation::{KEY_PREFIX, StoredTokens, TOKEN_PREFIX, TokenChange};
use crate::store::format::DELEGATION;

const SEQUENCE_PREFIX: &str = "RMDTSequenceNumber_";

pub struct TokenFiles {
    folder: Location,
    /// Hadoop leaves one behind at each start.
    sequence_files: Mutex<Vec<i32>>,
}

impl TokenFiles {
    pub(super) async fn load(
        disk: &Disk,
        root: &Location,
        access: Access,
    ) -> Result<(Self, StoredTokens, Vec<Unreadable>), FsError> {
        let location = root.join(DELEGATION)?;
        let folder = &Folder::list(disk, &location).await?;
        let numbers: Vec<i32> =
            folder.names().filter_map(|name| name.strip_prefix(SEQUENCE_PREFIX)?.parse().ok()).collect();
        let names =
            folder.names().filter(|name| name.starts_with(KEY_PREFIX) || name.starts_with(TOKEN_PREFIX));
        let reads = names.map(|name| async move {
            let Some(record) = folder.read(disk, name).await? else { return Ok(None) };
            if access == Access::Owner {
                folder.finish_update(disk, name, &record).await?;
            }
            Ok::<_, FsError>(Some((name.starts_with(KEY_PREFIX), record)))
        });
        let records: Vec<_> = stream::iter(reads.collect::<Vec<_>>()).buffered(AT_ONCE).try_collect().await?;
        let mut stored =
            StoredTokens { sequence: numbers.iter().copied().max().unwrap_or(0), ..Default::default() };
        let unreadable =
            records.iter().flatten().filter_map(|(is_key, raw)| stored.add(*is_key, raw).err()).collect();
        Ok((Self { folder: location, sequence_files: Mutex::new(numbers) }, stored, unreadable))
    }

    pub async fn make(&self, disk: &Disk, change: TokenChange) -> Result<(), FsError> {
        let (name, record) = match change {
            TokenChange::Key(id, record) => {
                // A key precedes the first token.
                disk.create_folder(self.folder.clone()).await?;
                (format!("{KEY_PREFIX}{id}"), record)
            }
            TokenChange::Token { sequence, record, is_new } => {
                if is_new {
                    self.count_to(disk, sequence).await?;
                }
                (format!("{TOKEN_PREFIX}{sequence}"), record)
            }
        };
        match record {
            Some(record) => disk.replace(self.folder.join(&name)?, record).await,
            None => disk.remove(self.folder.join(&name)?).await,
        }
    }

    async fn count_to(&self, disk: &Disk, sequence: i32) -> Result<(), FsError> {
        let file = |number: i32| self.folder.join(&format!("{SEQUENCE_PREFIX}{number}"));
        disk.replace(file(sequence)?, Bytes::new()).await?;
        let earlier = std::mem::replace(&mut *self.sequence_files.lock(), vec![sequence]);
        for number in earlier.into_iter().filter(|&number| number != sequence) {
            disk.remove(file(number)?).await?;
        }
        Ok(())
    }
}
