//! Hadoop's label store: a mirror, and a log of the changes since, in a local or an HDFS folder.
//!
//! The mirror holds two messages, each after its length: the labels, and the nodes that have them. The log holds
//! such messages too, each after a 4-byte number that says which kind it is.
//!
//! Two files cannot be replaced at one stroke. So Heddle leaves the mirror as it is, and on each change replaces
//! the log by one that clears the mirror's labels and then sets all anew. Hadoop folds it into the mirror on starting.

use std::fmt::Display;

use hadoop_protos::yarn::{
    AddToClusterNodeLabelsRequestProto, RemoveFromClusterNodeLabelsRequestProto,
    ReplaceLabelsOnNodeRequestProto,
};
use heddle_conf::keys::nodes as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_fs::{FileSystem, FileSystems, Location};
use heddle_ha::StoreError;
use heddle_security::Identity;
use protobuf::{CodedInputStream, Message};
use tokio::sync::{Mutex, MutexGuard};
use tracing::warn;

use super::{Change, LabelError, Labels, assignment_proto};

/// Hadoop has only the second for a moment while it replaces the first.
const MIRRORS: [&str; 2] = ["nodelabel.mirror", "nodelabel.mirror.old"];
const LOG: &str = "nodelabel.editlog";
const ADD: u32 = 0;
const ASSIGN: u32 = 1;
const REMOVE: u32 = 2;

pub struct LabelStore(Mutex<Folder>);

pub struct Folder {
    systems: FileSystems,
    root: Location,
    user: Identity,
}

impl LabelStore {
    pub fn from_conf(conf: &Configuration, user: Identity) -> Result<Self, ConfError> {
        let systems = FileSystems::new(conf)?;
        let root = conf.get(&keys::LABEL_STORE)?;
        let root = root.unwrap_or_else(|| format!("file:///tmp/hadoop-yarn-{}/node-labels", user.user()));
        let root = systems.qualify_native(&root).map_err(|error| conf.invalid(&keys::LABEL_STORE, error))?;
        Ok(Self(Mutex::new(Folder { systems, root, user })))
    }

    /// Hold this from working a change out until it is in force, or one change could undo another.
    pub async fn lock(&self) -> MutexGuard<'_, Folder> {
        self.0.lock().await
    }
}

impl Folder {
    /// Writes nothing.
    pub async fn load(&self) -> Result<Labels, StoreError> {
        let system = self.systems.get(&self.root, &self.user).await?;
        let (mut labels, log) = tokio::try_join!(self.read_mirror(&system), self.read(&system, LOG))?;
        let Some(mut log) = log else { return Ok(labels) };
        while !log.is_at_end() {
            let start = log.offset;
            let Some(change) = log.next_change()? else {
                warn!("{} ends within the change at offset {start}, which is left out", log.location);
                break;
            };
            match labels.apply(&change) {
                // Hadoop can stop between writing a new mirror and emptying the log, which is then read twice.
                Err(
                    error @ (LabelError::Absent(_) | LabelError::Unknown(_) | LabelError::Exclusivity(_)),
                ) => {
                    warn!("{}: leaving out the change at offset {start}: {error}", log.location)
                }
                outcome => outcome.map_err(|error| log.damaged(start, error))?,
            }
        }
        Ok(labels)
    }

    /// When this returns the labels are on disk. After a crash before that, the old ones or these are.
    pub async fn save(&self, labels: &Labels) -> Result<(), StoreError> {
        let system = self.systems.get(&self.root, &self.user).await?;
        let mirrored = self.read_mirror(&system).await?;
        system.create_folder(&self.root).await?;
        Ok(system.replace(&self.root.join(LOG)?, log_between(mirrored, labels).into()).await?)
    }

    async fn read_mirror(&self, system: &FileSystem) -> Result<Labels, StoreError> {
        let mut labels = Labels::default();
        let mirror = match self.read(system, MIRRORS[0]).await? {
            None => self.read(system, MIRRORS[1]).await?,
            found => found,
        };
        let Some(mut mirror) = mirror else { return Ok(labels) };
        // Where nodes choose their own labels, there is no second message.
        for kind in [ADD, ASSIGN] {
            let start = mirror.offset;
            if kind == ADD || !mirror.is_at_end() {
                let change =
                    mirror.next_message(kind)?.ok_or_else(|| mirror.damaged(start, "it is cut short"))?;
                labels.apply(&change).map_err(|error| mirror.damaged(start, error))?;
            }
        }
        Ok(labels)
    }

    async fn read(&self, system: &FileSystem, name: &str) -> Result<Option<Records>, StoreError> {
        let Some(file) = system.find(&self.root.join(name)?).await? else { return Ok(None) };
        Ok(Some(Records { bytes: system.read(&file).await?, location: file.location, offset: 0 }))
    }
}

/// A log that leads to `labels` from `mirrored`, and also from `labels` themselves.
fn log_between(mut mirrored: Labels, labels: &Labels) -> Vec<u8> {
    let add = |labels: &Labels| AddToClusterNodeLabelsRequestProto {
        nodeLabels: labels.to_protos(),
        ..Default::default()
    };
    let clear = RemoveFromClusterNodeLabelsRequestProto {
        nodeLabels: mirrored.known.keys().map(ToString::to_string).collect(),
        ..Default::default()
    };
    let assign = ReplaceLabelsOnNodeRequestProto {
        nodeToLabels: labels.assigned.iter().map(|(node, label)| assignment_proto(node, label)).collect(),
        ..Default::default()
    };
    // Hadoop does not start on a log that removes a label which is not there.
    mirrored.known.retain(|name, _| !labels.known.contains_key(name));
    [record(ADD, &add(&mirrored)), record(REMOVE, &clear), record(ADD, &add(labels)), record(ASSIGN, &assign)]
        .concat()
}

fn record(kind: u32, message: &impl Message) -> Vec<u8> {
    let mut bytes = kind.to_be_bytes().to_vec();
    message.write_length_delimited_to_vec(&mut bytes).expect("these messages have no required fields");
    bytes
}

/// Each method gives `None` if the file ends first.
struct Records {
    location: Location,
    bytes: Vec<u8>,
    offset: usize,
}

impl Records {
    fn is_at_end(&self) -> bool {
        self.offset == self.bytes.len()
    }

    fn next_change(&mut self) -> Result<Option<Change>, StoreError> {
        let Some(&kind) = self.bytes[self.offset..].first_chunk() else { return Ok(None) };
        match u32::from_be_bytes(kind) {
            kind @ ADD..=REMOVE => {
                self.offset += size_of::<u32>();
                self.next_message(kind)
            }
            other => Err(self.damaged(self.offset, format!("{other} is no kind of change"))),
        }
    }

    fn next_message(&mut self, kind: u32) -> Result<Option<Change>, StoreError> {
        let (start, rest) = (self.offset, &self.bytes[self.offset..]);
        let mut input = CodedInputStream::from_bytes(rest);
        let Ok(length) = input.read_raw_varint32() else { return Ok(None) };
        let header = input.pos() as usize;
        let Some(body) = rest[header..].get(..length as usize) else { return Ok(None) };
        let change = match kind {
            ADD => Message::parse_from_bytes(body).map(Change::Add),
            ASSIGN => Message::parse_from_bytes(body).map(Change::Assign),
            _ => Message::parse_from_bytes(body).map(Change::Remove),
        };
        self.offset += header + body.len();
        change.map(Some).map_err(|error| self.damaged(start, error))
    }

    fn damaged(&self, offset: usize, reason: impl Display) -> StoreError {
        StoreError::Unusable(format!("{} is damaged at offset {offset}: {reason}", self.location))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::labels::tests::{add, assign, labels_after, remove};

    fn store() -> (TempDir, LabelStore) {
        let dir = tempfile::tempdir().unwrap();
        let conf = Configuration::from_pairs([(keys::LABEL_STORE.name(), dir.path().display())]);
        (dir, LabelStore::from_conf(&conf, "yarn".into()).unwrap())
    }

    fn log_of(changes: &[Change]) -> Vec<Vec<u8>> {
        let encode = |change: &Change| match change {
            Change::Add(message) => record(ADD, message),
            Change::Assign(message) => record(ASSIGN, message),
            Change::Remove(message) => record(REMOVE, message),
        };
        changes.iter().map(encode).collect()
    }

    fn mirror_of(changes: &[Change; 2]) -> Vec<u8> {
        log_of(changes).iter().flat_map(|record| record[4..].to_vec()).collect()
    }

    #[tokio::test]
    async fn what_is_saved_is_loaded_whether_or_not_the_mirror_has_caught_up() {
        let (dir, store) = store();
        let folder = store.lock().await;
        assert_eq!(folder.load().await.unwrap(), Labels::default());
        let old = [add(&[("gone", true), ("flipped", true)]), assign(&[("g:0", "gone"), ("h:2", "flipped")])];
        fs::write(dir.path().join(MIRRORS[1]), mirror_of(&old)).unwrap();
        assert_eq!(folder.load().await.unwrap(), labels_after(&old));

        let new = [add(&[("flipped", false), ("new", true)]), assign(&[("h:0", "new"), ("h:1", "")])];
        folder.save(&labels_after(&new)).await.unwrap();
        assert_eq!(folder.load().await.unwrap(), labels_after(&new));
        fs::write(dir.path().join(MIRRORS[0]), mirror_of(&new)).unwrap();
        assert_eq!(folder.load().await.unwrap(), labels_after(&new));
    }

    #[tokio::test]
    async fn a_log_that_is_cut_anywhere_gives_its_whole_changes() {
        let (dir, store) = store();
        let changes = [add(&[("a", true), ("b", false)]), assign(&[("h:0", "a")]), remove(&["b"])];
        let records = log_of(&changes);
        for length in 0..=records.concat().len() {
            fs::write(dir.path().join(LOG), &records.concat()[..length]).unwrap();
            let whole = (1..=3).filter(|&count| records[..count].concat().len() <= length).count();
            assert_eq!(store.lock().await.load().await.unwrap(), labels_after(&changes[..whole]), "{length}");
        }
    }

    #[tokio::test]
    async fn damage_is_reported_with_its_file_and_offset() {
        let (dir, store) = store();
        let error = async || store.lock().await.load().await.unwrap_err().to_string();
        fs::write(dir.path().join(LOG), [&log_of(&[add(&[("a", true)])])[0][..], b"junk"].concat()).unwrap();
        assert!(error().await.contains("nodelabel.editlog is damaged at offset 12"), "{}", error().await);
        fs::write(dir.path().join(MIRRORS[0]), [9, 1]).unwrap();
        assert!(error().await.contains("nodelabel.mirror is damaged at offset 0: it is cut short"));
    }
}
