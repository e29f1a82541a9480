//! Which store a site uses.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use heddle_conf::keys::store as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_security::Identity;

use super::files::FileStore;
use super::format::Epochs;
use super::zookeeper::ZkStore;
use super::{Recovered, Store, StoreError, Survey};
use crate::HaConfig;

const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.recovery.";

/// A state store that is not open yet. Clones share one connection.
#[derive(Clone)]
pub struct StoreConfig {
    kind: Kind,
    epochs: Epochs,
}

#[derive(Clone)]
enum Kind {
    ZooKeeper(Arc<ZkStore>),
    Files(Arc<FileStore>),
}

impl StoreConfig {
    /// `None` where nothing outlives the ResourceManager. Looks up no name and makes no connection. Files are
    /// read and written as `who`.
    pub fn from_conf(
        conf: &Configuration,
        ha: Option<&HaConfig>,
        who: impl Into<Identity>,
    ) -> Result<Option<Self>, ConfError> {
        Self::read(conf, ha.is_some(), who.into())
    }

    pub(super) fn read(conf: &Configuration, is_ha: bool, who: Identity) -> Result<Option<Self>, ConfError> {
        if !conf.get(&keys::RECOVERY)? {
            return Ok(None);
        }
        let choices = format!("{PACKAGE}ZKRMStateStore or {PACKAGE}FileSystemRMStateStore");
        let kind = match conf.get(&keys::CLASS)?.strip_prefix(PACKAGE) {
            Some("NullRMStateStore" | "MemoryRMStateStore") => return Ok(None),
            Some("ZKRMStateStore") => Kind::ZooKeeper(Arc::new(ZkStore::from_conf(conf, is_ha)?)),
            Some("FileSystemRMStateStore") => Kind::Files(Arc::new(FileStore::from_conf(conf, who)?)),
            Some("LeveldbRMStateStore") => {
                let reason = format!(
                    "Heddle cannot read a LevelDB store. Let the running applications finish, then name \
                     {choices}; the new store starts empty, and the old one is left as it is"
                );
                return Err(conf.invalid(&keys::CLASS, reason));
            }
            _ => return Err(conf.invalid(&keys::CLASS, format!("Heddle has no such store; name {choices}"))),
        };
        let epochs = Epochs { first: conf.get(&keys::FIRST_EPOCH)?, range: conf.get(&keys::EPOCH_RANGE)? };
        Ok(Some(Self { kind, epochs }))
    }

    /// Whether a deposed Heddle ResourceManager can complete no write.
    pub fn is_fenced(&self) -> bool {
        matches!(self.kind, Kind::ZooKeeper(_))
    }

    /// Whether it is in HDFS, which may well be starting while the ResourceManager does.
    pub fn is_in_hdfs(&self) -> bool {
        matches!(&self.kind, Kind::Files(store) if store.root().scheme() != "file")
    }

    /// The most bytes that an encoded record may have.
    pub fn record_limit(&self) -> usize {
        match &self.kind {
            Kind::ZooKeeper(store) => store.record_limit(),
            Kind::Files(_) => i32::MAX as usize,
        }
    }

    /// Keeps a connection ready for [`open`](Self::open), until it is dropped.
    pub async fn warm(&self) -> Infallible {
        match &self.kind {
            Kind::ZooKeeper(store) => store.warm().await,
            Kind::Files(_) => std::future::pending().await,
        }
    }

    /// Checks the version and changes nothing. Waits for as long as ZooKeeper is away.
    pub async fn verify(&self) -> Result<(), StoreError> {
        match &self.kind {
            Kind::ZooKeeper(store) => store.verify().await,
            Kind::Files(store) => store.verify().await,
        }
    }

    /// Reads everything and changes nothing. Waits for as long as ZooKeeper is away.
    pub async fn survey(&self) -> Result<Survey, StoreError> {
        match &self.kind {
            Kind::ZooKeeper(store) => store.survey().await,
            Kind::Files(store) => store.survey().await,
        }
    }

    /// Takes the fence, begins a new epoch and loads everything. Logs what is unreadable.
    ///
    /// Waits for as long as ZooKeeper is away. It may be dropped at any point, at the cost of an unused epoch.
    pub async fn open(&self) -> Result<(Store, Recovered), StoreError> {
        let began = Instant::now();
        let (store, recovered) = match &self.kind {
            Kind::ZooKeeper(store) => {
                let (writer, recovered) = store.open(self.epochs).await?;
                (Store::start(writer, &recovered, self.record_limit()), recovered)
            }
            Kind::Files(store) => {
                let (writer, recovered) = store.open(self.epochs).await?;
                (Store::start(writer, &recovered, self.record_limit()), recovered)
            }
        };
        for record in &recovered.unreadable {
            tracing::error!("left out {} of the state store: {}", record.path, record.reason);
        }
        let (epoch, count) = (recovered.epoch, recovered.applications.len());
        tracing::info!(
            "began epoch {epoch} with {count} stored applications, read in {:.0?}",
            began.elapsed()
        );
        Ok((store, recovered))
    }
}

/// Where the store is.
impl fmt::Display for StoreConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::ZooKeeper(store) => write!(f, "{} in ZooKeeper", store.root()),
            Kind::Files(store) => write!(f, "{}", store.root()),
        }
    }
}

impl fmt::Debug for StoreConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StoreConfig({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(class: &str, more: &[(&str, &str)]) -> Result<Option<StoreConfig>, ConfError> {
        let class = format!("{PACKAGE}{class}");
        let pairs =
            [(keys::RECOVERY.name(), "true"), (keys::CLASS.name(), &class), ("hadoop.zk.address", "zk:2181")];
        StoreConfig::read(&Configuration::from_pairs(pairs.iter().chain(more).copied()), true, "yarn".into())
    }

    #[test]
    fn stores_that_keep_nothing_are_none() {
        assert!(
            StoreConfig::read(&Configuration::from_pairs([("a", "b")]), false, "yarn".into())
                .unwrap()
                .is_none()
        );
        assert!(read("NullRMStateStore", &[]).unwrap().is_none());
        assert!(read("MemoryRMStateStore", &[]).unwrap().is_none());
    }

    #[test]
    fn other_stores_and_bad_settings_are_refused_with_the_cause() {
        for (class, more, cause) in [
            ("LeveldbRMStateStore", &[][..], "Let the running applications finish"),
            ("ZkRMStateStore", &[], "no such store"),
            ("ZKRMStateStore", &[(keys::ZK_PARENT.name(), "rmstore")], "parent-path"),
            ("ZKRMStateStore", &[(keys::ZK_ROOT_ACL.name(), "world:anyone")], "root-node.acl"),
            ("FileSystemRMStateStore", &[(keys::FILES_URI.name(), "s3a://bucket/store")], "s3a"),
        ] {
            let error = read(class, more).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_limit_is_the_lower_of_the_sites_and_what_a_request_holds() {
        let limit = |size| read("ZKRMStateStore", &[(keys::ZK_NODE_LIMIT.name(), size)]).unwrap().unwrap();
        assert_eq!(limit("5000").record_limit(), 5000);
        assert!((1_044_000..1_048_000).contains(&limit("1048576").record_limit()));
        assert!((4_190_000..4_194_000).contains(&limit("4194304").record_limit()));
    }
}
