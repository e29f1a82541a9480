//! A folder of configuration files, each named after the time of its writing, and a count of them.

use heddle_conf::keys::store as keys;
use heddle_conf::{ConfError, Configuration, to_xml};
use heddle_fs::{FileStatus, FileSystem, FileSystems, FsError, Location, TEMPORARY_SUFFIX};
use heddle_records::Millis;
use heddle_security::Identity;
use tracing::warn;

use super::{QueueSettings, StoredQueues, overtaken};
use crate::StoreError;

const FILE: &str = "capacity-scheduler.xml";
const VERSION: &str = "ConfigVersion";

pub struct Folder {
    systems: FileSystems,
    root: Location,
    user: Identity,
    files_kept: usize,
}

impl Folder {
    pub fn from_conf(conf: &Configuration, user: Identity) -> Result<Self, ConfError> {
        let systems = FileSystems::new(conf)?;
        let root = systems.qualify_native(&conf.get(&keys::QUEUE_FOLDER)?);
        let root = root.map_err(|error| conf.invalid(&keys::QUEUE_FOLDER, error))?;
        Ok(Self { systems, root, user, files_kept: conf.get(&keys::QUEUE_FILES_KEPT)? })
    }

    pub async fn load(&self) -> Result<Option<StoredQueues>, StoreError> {
        let system = self.systems.get(&self.root, &self.user).await?;
        let Some(newest) = self.files(&system).await?.pop() else { return Ok(None) };
        let settings = parse(&system.read(&newest).await?)
            .map_err(|error| StoreError::Unusable(format!("{} is damaged: {error}", newest.location)))?;
        Ok(Some(StoredQueues { settings, version: self.version(&system).await? }))
    }

    pub async fn save(
        &self,
        old: Option<&StoredQueues>,
        settings: &QueueSettings,
    ) -> Result<i64, StoreError> {
        let system = self.systems.get(&self.root, &self.user).await?;
        let (files, version) = (self.files(&system).await?, self.version(&system).await?);
        if old.map_or(!files.is_empty(), |old| old.version != version) {
            return Err(overtaken());
        }
        // The last name wins, whatever the clocks said.
        let newest = files.last().and_then(|file| file.location.name()?.rsplit_once('.')?.1.parse().ok());
        let name =
            format!("{FILE}.{}", Millis::now().0.max(newest.map_or(0, |time: i64| time.saturating_add(1))));
        let file = self.root.join(&name)?;
        if let Some(stray) = files.last().filter(|last| last.location.name() > file.name()) {
            let reason = format!("{} would hide every change, as its name comes last", stray.location);
            return Err(StoreError::Unusable(reason));
        }
        let version = version.saturating_add(1);
        system.create_folder(&self.root).await?;
        // The file comes last, so that a failure leaves the settings as they were.
        system.replace(&self.root.join(VERSION)?, version.to_be_bytes().to_vec().into()).await?;
        system.replace(&file, to_xml(settings).into()).await?;
        for outdated in files.iter().rev().skip(self.files_kept) {
            if let Err(error) = system.delete(&outdated.location).await {
                warn!("cannot remove old queue settings: {error}");
            }
        }
        Ok(version)
    }

    /// Oldest first.
    async fn files(&self, system: &FileSystem) -> Result<Vec<FileStatus>, FsError> {
        let mut files = match system.list(&self.root).await {
            Err(FsError::NotFound(_)) => Vec::new(),
            listing => listing?,
        };
        let counts = |name: &str| name.starts_with(FILE) && !name.ends_with(TEMPORARY_SUFFIX);
        files.retain(|file| file.location.name().is_some_and(counts));
        Ok(files)
    }

    /// Hadoop writes it in place, so a crash can leave it empty.
    async fn version(&self, system: &FileSystem) -> Result<i64, FsError> {
        let Some(file) = system.find(&self.root.join(VERSION)?).await? else { return Ok(0) };
        Ok(system.read(&file).await?.try_into().map_or(0, i64::from_be_bytes))
    }
}

fn parse(bytes: &[u8]) -> Result<QueueSettings, Box<dyn std::error::Error>> {
    let document = roxmltree::Document::parse(str::from_utf8(bytes)?)?;
    let properties = document.root_element().children().filter_map(|property| {
        let part = |name| {
            let element = property.children().find(|child| child.has_tag_name(name));
            element.and_then(|element| element.text()).or(property.attribute(name))
        };
        Some((part("name")?.trim().into(), part("value")?.into()))
    });
    Ok(properties.collect())
}

#[cfg(test)]
mod tests {
    use super::super::QueueStore;
    use super::*;

    #[tokio::test]
    async fn the_newest_file_holds_and_a_stale_writer_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("queues");
        let conf = Configuration::from_pairs([
            (keys::QUEUE_STORE.name(), "fs"),
            (keys::QUEUE_FOLDER.name(), folder.to_str().unwrap()),
            (keys::QUEUE_FILES_KEPT.name(), "1"),
        ]);
        let store = QueueStore::from_conf(&conf, "yarn").unwrap().unwrap();
        let mut stored = store.load().await.unwrap();
        assert_eq!(stored, None);
        for value in ["1", " ", "<&é"] {
            let earlier = stored.take();
            stored = Some(store.save(earlier.as_ref(), [("a".into(), value.into())].into()).await.unwrap());
            assert_eq!(store.save(earlier.as_ref(), [].into()).await, Err(overtaken()));
            assert_eq!(store.load().await.unwrap(), stored);
        }
        assert_eq!((stored.unwrap().version, folder.read_dir().unwrap().count()), (3, 3));

        std::fs::write(folder.join(format!("{FILE}.9")), "<configuration>").unwrap();
        assert!(store.load().await.unwrap_err().to_string().contains("xml.9 is damaged"));
    }
}
