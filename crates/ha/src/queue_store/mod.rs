//! The Capacity scheduler's settings, where a site changes them through REST and not in a file. They are kept where
//! and as Hadoop keeps them. See `docs/rest.md`.

mod files;
mod java_map;
mod zookeeper;

use std::collections::BTreeMap;

use heddle_conf::keys::store as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_security::Identity;
use parking_lot::Mutex;

use self::files::Folder;
use self::zookeeper::Znodes;
use crate::StoreError;

pub type QueueSettings = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredQueues {
    pub settings: QueueSettings,
    /// Counts the saves.
    pub version: i64,
}

pub struct QueueStore(Kind);

enum Kind {
    Memory(Mutex<Option<StoredQueues>>),
    Files(Folder),
    ZooKeeper(Znodes),
}

impl QueueStore {
    /// `None` where the settings are in `capacity-scheduler.xml`. Makes no connection. Files are read and
    /// written as `who`.
    pub fn from_conf(conf: &Configuration, who: impl Into<Identity>) -> Result<Option<Self>, ConfError> {
        let invalid = |reason| Err(conf.invalid(&keys::QUEUE_STORE, reason));
        Ok(Some(Self(match &*conf.get(&keys::QUEUE_STORE)? {
            "file" => return Ok(None),
            "memory" => Kind::Memory(Mutex::default()),
            "fs" => Kind::Files(Folder::from_conf(conf, who.into())?),
            "zk" => Kind::ZooKeeper(Znodes::from_conf(conf)?),
            "leveldb" => {
                return invalid(
                    "Heddle cannot read this store. Save what Hadoop's ResourceManager answers at \
                     /ws/v1/cluster/scheduler-conf, in XML, as capacity-scheduler.xml; then name fs or zk, which \
                     start from that file",
                );
            }
            _ => return invalid("expected file, memory, fs or zk"),
        })))
    }

    /// `None` if the store is empty. Writes nothing.
    pub async fn load(&self) -> Result<Option<StoredQueues>, StoreError> {
        match &self.0 {
            Kind::Memory(stored) => Ok(stored.lock().clone()),
            Kind::Files(folder) => folder.load().await,
            Kind::ZooKeeper(znodes) => znodes.load().await,
        }
    }

    /// Replaces `old`, as it was loaded or saved, and fails if the store holds anything else by now. After a failure
    /// the store has all of the old settings or all of the new.
    pub async fn save(
        &self,
        old: Option<&StoredQueues>,
        settings: QueueSettings,
    ) -> Result<StoredQueues, StoreError> {
        let version = match &self.0 {
            Kind::Memory(stored) => {
                let version = old.map_or(1, |old| old.version + 1);
                *stored.lock() = Some(StoredQueues { settings: settings.clone(), version });
                version
            }
            Kind::Files(folder) => folder.save(old, &settings).await?,
            Kind::ZooKeeper(znodes) => znodes.save(old, &settings).await?,
        };
        Ok(StoredQueues { settings, version })
    }
}

fn overtaken() -> StoreError {
    StoreError::Failed("another ResourceManager has changed the stored queues".into())
}
