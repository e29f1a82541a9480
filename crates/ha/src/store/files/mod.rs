//! Hadoop's `FileSystemRMStateStore`, on local files or HDFS.

mod disk;
mod folder;
#[cfg(test)]
mod tests;
mod tokens;
mod writer;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use heddle_conf::keys::store as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_fs::{FileSystems, FsError, Location};
use heddle_records::ApplicationId;
use heddle_security::Identity;
use tokio::sync::RwLock;

use self::disk::{Disk, Retries};
use self::folder::Folder;
use self::tokens::TokenFiles;
use self::writer::Writer;
use super::format::{
    self, APPLICATION_PREFIX, APPLICATIONS, ATTEMPT_PREFIX, EPOCH, Epochs, MASTER_KEYS, RESERVATIONS, Raw,
    Version,
};
use super::{Recovered, StoreError, StoredApplication, Survey, Unreadable};

const VERSION: Version = Version { major: 1, minor: 3 };
const MASTER_KEYS_FILE: &str = "AMRMTokenSecretManagerNode";
/// Beside the version, in the one folder that Hadoop never lists.
const LIVE_NODES: &str = "HeddleLiveNodes";
/// How many applications are read or written at a time.
const AT_ONCE: usize = 16;

pub struct FileStore {
    systems: FileSystems,
    root: Location,
    user: Identity,
    retries: Retries,
    changing: Arc<RwLock<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    ReadOnly,
    /// Clears up after a crash.
    Owner,
}

impl FileStore {
    pub fn from_conf(conf: &Configuration, user: Identity) -> Result<Self, ConfError> {
        let systems = FileSystems::new(conf)?;
        let root =
            systems.qualify_native(&conf.get(&keys::FILES_URI)?).and_then(|it| it.join("FSRMStateRoot"));
        let root = root.map_err(|error| conf.invalid(&keys::FILES_URI, error))?;
        let retries = Retries {
            count: conf.get(&keys::FILES_RETRIES)?,
            interval: conf.get(&keys::FILES_RETRY_INTERVAL)?,
        };
        Ok(Self { systems, root, user, retries, changing: Arc::default() })
    }

    pub fn root(&self) -> &Location {
        &self.root
    }

    async fn disk(&self) -> Result<Disk, FsError> {
        let system = self.systems.get(&self.root, &self.user).await?;
        Ok(Disk { system, retries: self.retries, changing: self.changing.clone() })
    }

    /// A record without which the store cannot be used.
    async fn read_essential(
        &self,
        disk: &Disk,
        root: &Folder,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let unusable =
            |Raw { path, bytes }| bytes.map_err(|reason| StoreError::Unusable(format!("{path}: {reason}")));
        root.read(disk, name).await?.map(unusable).transpose()
    }

    /// Returns the listing of the root, and whether the version is the current one.
    async fn check_version(&self, disk: &Disk) -> Result<(Folder, bool), StoreError> {
        let root = Folder::list(disk, &self.root).await?;
        let stored = self.read_essential(disk, &root, format::VERSION).await?;
        Ok((root, VERSION.check(self.root.join(format::VERSION)?, stored.as_deref())?))
    }

    pub async fn verify(&self) -> Result<(), StoreError> {
        self.check_version(&self.disk().await?).await.map(drop)
    }

    pub async fn survey(&self) -> Result<Survey, StoreError> {
        let disk = &self.disk().await?;
        let (root, _) = self.check_version(disk).await?;
        let epoch = self.read_essential(disk, &root, EPOCH).await?;
        Epochs::default().begin(self.root.join(EPOCH)?, epoch.as_deref())?;
        let (applications, mut unreadable) = self.read_applications(disk, Access::ReadOnly).await?;
        let keys =
            Folder::list(disk, &self.root.join(MASTER_KEYS)?).await?.read(disk, MASTER_KEYS_FILE).await?;
        unreadable.extend(keys.and_then(|keys| format::decode_master_keys(&keys).err()));
        unreadable.extend(TokenFiles::load(disk, &self.root, Access::ReadOnly).await?.2);
        let mut reservation_plans = Vec::new();
        for plan in disk.list(&self.root.join(RESERVATIONS)?).await? {
            // The folder of a plan outlives its reservations.
            if !disk.list(&plan.location).await?.is_empty() {
                reservation_plans.extend(plan.location.name().map(str::to_owned));
            }
        }
        Ok(Survey { applications, unreadable, reservation_plans })
    }

    pub async fn open(&self, epochs: Epochs) -> Result<(Writer, Recovered), StoreError> {
        drop(self.changing.write().await);
        let disk = &self.disk().await?;
        let (root, is_current) = self.check_version(disk).await?;
        let stored_epoch = self.read_essential(disk, &root, EPOCH).await?;
        let (epoch, epoch_record) = epochs.begin(self.root.join(EPOCH)?, stored_epoch.as_deref())?;
        for folder in [APPLICATIONS, MASTER_KEYS] {
            disk.create_folder(self.root.join(folder)?).await?;
        }
        for name in [format::VERSION, EPOCH] {
            if let Some(record) = root.read(disk, name).await? {
                root.finish_update(disk, name, &record).await?;
            }
        }
        if !is_current {
            disk.replace(self.root.join(format::VERSION)?, VERSION.encode()).await?;
        }
        disk.replace(self.root.join(EPOCH)?, epoch_record.clone()).await?;

        let (applications, mut unreadable) = self.read_applications(disk, Access::Owner).await?;
        let (token_files, tokens, damaged) = TokenFiles::load(disk, &self.root, Access::Owner).await?;
        unreadable.extend(damaged);
        let live_nodes = root.read(disk, LIVE_NODES).await?.and_then(|raw| raw.bytes.ok());
        let live_nodes = live_nodes.and_then(|bytes| format::decode_live_nodes(epoch, &bytes));
        let mut recovered =
            Recovered { epoch, applications, master_keys: None, tokens, live_nodes, unreadable };
        self.recover_master_keys(disk, &mut recovered).await?;
        let writer =
            Writer::new(disk.clone(), self.root.clone(), token_files, epochs.after(epoch), epoch_record);
        Ok((writer, recovered))
    }

    async fn recover_master_keys(&self, disk: &Disk, recovered: &mut Recovered) -> Result<(), StoreError> {
        let folder = Folder::list(disk, &self.root.join(MASTER_KEYS)?).await?;
        let Some(record) = folder.read(disk, MASTER_KEYS_FILE).await? else { return Ok(()) };
        match (format::decode_master_keys(&record), &record.bytes) {
            (Ok(keys), _) => recovered.master_keys = keys,
            (Err(mut unreadable), Ok(bytes)) => {
                let copy = self.root.join(&format::unreadable_keys_name(recovered.epoch))?;
                unreadable.reason += &format!("; a copy is kept at {copy}");
                disk.replace(copy, bytes.clone().into()).await?;
                recovered.unreadable.push(unreadable);
            }
            (Err(_), Err(reason)) => {
                let remedy = "repair it, or move it away and let running masters start again";
                return Err(StoreError::Unusable(format!("{}: {reason}; {remedy}", record.path)));
            }
        }
        Ok(folder.finish_update(disk, MASTER_KEYS_FILE, &record).await?)
    }

    async fn read_applications(
        &self,
        disk: &Disk,
        access: Access,
    ) -> Result<(Vec<StoredApplication>, Vec<Unreadable>), FsError> {
        let folders = disk.list(&self.root.join(APPLICATIONS)?).await?;
        let folders = folders.iter().map(|folder| &folder.location);
        let folders =
            folders.filter(|folder| folder.name().is_some_and(|name| name.starts_with(APPLICATION_PREFIX)));
        let reads: Vec<_> = folders.map(|folder| read_application(disk, folder, access)).collect();
        let outcomes: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
        let (mut applications, mut unreadable) = (Vec::new(), Vec::new());
        for outcome in outcomes.into_iter().flatten() {
            match outcome {
                Ok(application) => applications.push(application),
                Err(record) => unreadable.push(record),
            }
        }
        applications.sort_by_key(|(id, _)| *id);
        Ok((applications.into_iter().map(|(_, application)| application).collect(), unreadable))
    }
}

type Outcome = Result<(ApplicationId, StoredApplication), Unreadable>;

/// `None` for a folder without records, which a crash in the first write leaves.
async fn read_application(
    disk: &Disk,
    location: &Location,
    access: Access,
) -> Result<Option<Outcome>, FsError> {
    let name = location.name().unwrap_or_default();
    let unreadable = |reason: String| {
        Ok(Some(Err(Unreadable { path: location.to_string(), reason, application: format::id_named(name) })))
    };
    let folder = match Folder::list(disk, location).await {
        Err(error @ FsError::PermissionDenied { .. }) => return unreadable(error.to_string()),
        folder => folder?,
    };
    let names: Vec<_> = folder.names().filter(|name| name.starts_with(ATTEMPT_PREFIX)).cloned().collect();
    let mut attempts = Vec::new();
    for name in names {
        attempts.extend(folder.read(disk, &name).await?.map(|raw| (name, raw)));
    }
    let Some(record) = folder.read(disk, name).await? else {
        return if attempts.is_empty() {
            Ok(None)
        } else {
            unreadable("it holds attempts, but no application".into())
        };
    };
    let outcome = format::decode_application(name, &record, &attempts);
    if outcome.is_ok() && access == Access::Owner {
        folder.remove_partial_files(disk).await?;
        folder.finish_update(disk, name, &record).await?;
        for (name, attempt) in &attempts {
            folder.finish_update(disk, name, attempt).await?;
        }
    }
    Ok(Some(outcome))
}
