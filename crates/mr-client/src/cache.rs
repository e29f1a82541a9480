//! The distributed cache: the files and archives that each of a job's containers gets.

use std::collections::HashMap;

use futures::future::{join_all, try_join_all};
use futures::{StreamExt, stream};
use heddle_conf::keys::{job, job_client};
use heddle_conf::{ConfError, Configuration, Key};
use heddle_fs::{CONCURRENT_CALLS, FileStatus, FileSystem, Files, FsError, Location};
use heddle_mr_protocol::{CacheEntry, Staging};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::staging::Copier;
use crate::{EXECUTABLE_LINK, Error, blocking};

/// A comma would end a list's item, and `${` would begin a variable.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Archive,
}

/// One file or folder of the cache.
pub struct Item {
    pub kind: Kind,
    pub link: String,
    pub status: FileStatus,
    /// Whether anyone may read it, so that nodes share one copy among users.
    pub is_public: bool,
}

/// An item where the user has it.
pub struct Source {
    item: Item,
    /// Itself and, for a folder, all that it holds.
    tree: Vec<FileStatus>,
    must_copy: bool,
}

/// Looks up all that the job names. What `-files` and `-archives` name is copied unless it is in the same file
/// system as `area`.
pub async fn find(conf: &Configuration, files: &Files, area: &Location) -> Result<Vec<Source>, Error> {
    let (cluster, here) = (files.working_folder()?, local_folder()?);
    let lists = [
        (Kind::Archive, &job::CACHE_ARCHIVES, None),
        (Kind::Archive, &job_client::ARCHIVES, Some(&here)),
        (Kind::File, &job::CACHE_FILES, None),
        (Kind::File, &job_client::FILES, Some(&here)),
    ];
    let (mut by_link, mut lookups) = (HashMap::new(), Vec::new());
    for (kind, key, client_folder) in lists {
        for uri in conf.get(key)? {
            let invalid = |reason: &str| conf.invalid(key, format!("{uri}: {reason}"));
            let CacheEntry { path, link } = CacheEntry::parse(&uri).map_err(invalid)?;
            let location = files.qualify(&client_folder.unwrap_or(&cluster).resolve(&path)?)?;
            if link == EXECUTABLE_LINK || link.is_empty() {
                return Err(invalid("tasks cannot have it under that name; add another after a #").into());
            }
            match by_link.insert(link.clone(), location.clone()) {
                Some(other) if other == location => continue,
                Some(other) => {
                    return Err(invalid(&format!("{other} has that name too; add another after a #")).into());
                }
                None => {}
            }
            let is_elsewhere = (location.scheme(), location.authority()) != (area.scheme(), area.authority());
            lookups.push(Source::find(files, kind, link, location, client_folder.is_some() && is_elsewhere));
        }
    }
    Ok(try_join_all(lookups).await?)
}

fn local_folder() -> Result<Location, Error> {
    Ok(Location::new("file", "", &std::env::current_dir()?.to_string_lossy())?)
}

impl Source {
    async fn find(
        files: &Files,
        kind: Kind,
        link: String,
        location: Location,
        must_copy: bool,
    ) -> Result<Self, FsError> {
        let fs = files.of(&location).await?;
        let status = fs.status(&location).await?;
        let tree = fs.tree(status.clone()).await?;
        let is_public = !must_copy
            && tree.iter().all(FileStatus::is_readable_by_all)
            && fs.is_reachable_by_all(location.parent().unwrap_or(location)).await?;
        Ok(Self { item: Item { kind, link, status, is_public }, tree, must_copy })
    }

    /// Where nodes fetch it from, unless that is the staging folder.
    pub fn lasting_place(&self) -> Option<Location> {
        (!self.must_copy).then(|| self.item.status.location.clone())
    }

    /// Each item has a folder of its own, since two may have one name and different links.
    async fn stage(self, copier: &Copier, folder: Location) -> Result<Item, Error> {
        if !self.must_copy {
            return Ok(self.item);
        }
        let source = &self.item.status.location;
        let (fs, target) = (copier.files.of(&folder).await?, folder.join(source.name().unwrap_or_default())?);
        let copies = stream::iter(self.tree).map(|entry| {
            let (fs, target) = (&fs, target.join(&entry.location.path()[source.path().len()..]));
            async move { copy(copier, fs, entry, target?).await }
        });
        let outcomes: Vec<_> = copies.buffer_unordered(CONCURRENT_CALLS).collect().await;
        outcomes.into_iter().collect::<Result<(), _>>()?;
        Ok(Item { status: fs.status(&target).await?, ..self.item })
    }
}

async fn copy(copier: &Copier, fs: &FileSystem, entry: FileStatus, target: Location) -> Result<(), Error> {
    copier.check()?;
    if entry.is_folder {
        return Ok(fs.mkdirs(&target, None).await?);
    }
    let copier = copier.clone();
    blocking(move || copier.copy(copier.files.open(&entry.location, 0..entry.length)?, &target)).await
}

/// Refuses a job that brings more than the site allows. The executable counts, as a job's jar does.
pub fn check_limits(
    conf: &Configuration,
    sources: &[Source],
    executable_length: u64,
) -> Result<(), ConfError> {
    let entries = sources.iter().flat_map(|source| &source.tree).filter(|entry| !entry.is_folder);
    let lengths: Vec<_> = entries.map(|entry| entry.length).chain([executable_length]).collect();
    let megabytes = |bytes: u64| bytes.div_ceil(1 << 20);
    let amounts = [
        (&job_client::MAX_RESOURCES, lengths.len() as u64, "files"),
        (&job_client::MAX_RESOURCES_MB, megabytes(lengths.iter().sum()), "MB"),
        (
            &job_client::MAX_RESOURCE_MB,
            megabytes(lengths.iter().copied().fold(0, u64::max)),
            "MB in one file",
        ),
    ];
    for (key, amount, unit) in amounts {
        if conf.get(key)?.is_some_and(|limit| limit > 0 && amount > limit) {
            return Err(conf.invalid(key, format!("the job brings {amount} {unit}, its executable included")));
        }
    }
    Ok(())
}

/// Lets every copy end even if one fails, so that none writes into a folder that is being removed.
pub async fn stage(sources: Vec<Source>, copier: &Copier, staging: &Staging) -> Result<Vec<Item>, Error> {
    let copies = sources.into_iter().enumerate().map(|(index, source)| async move {
        source.stage(copier, staging.folder().join(&format!("files/{index}"))?).await
    });
    join_all(copies).await.into_iter().collect()
}

/// Sets the keys from which the master learns what to give its tasks.
pub fn describe(items: &[Item], conf: &mut Configuration) {
    use job::*;
    for (kind, uris, sizes, times, visibilities) in [
        (Kind::File, &CACHE_FILES, &CACHE_FILE_SIZES, &CACHE_FILE_TIMESTAMPS, &CACHE_FILE_VISIBILITIES),
        (
            Kind::Archive,
            &CACHE_ARCHIVES,
            &CACHE_ARCHIVE_SIZES,
            &CACHE_ARCHIVE_TIMESTAMPS,
            &CACHE_ARCHIVE_VISIBILITIES,
        ),
    ] {
        let items: Vec<_> = items.iter().filter(|item| item.kind == kind).collect();
        set_list(conf, uris, items.iter().map(|item| item.uri()));
        set_list(conf, sizes, items.iter().map(|item| item.status.length));
        set_list(conf, times, items.iter().map(|item| item.status.modified));
        set_list(conf, visibilities, items.iter().map(|item| item.is_public));
    }
}

fn set_list<T>(conf: &mut Configuration, key: &Key<T>, values: impl Iterator<Item = impl ToString>) {
    let values: Vec<_> = values.map(|value| value.to_string()).collect();
    if !values.is_empty() {
        conf.set(key.name(), values.join(","));
    }
}

impl Item {
    fn uri(&self) -> String {
        let encode = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let path = encode(&self.status.location.to_string());
        if self.link.ends_with("/*") { format!("{path}/*") } else { format!("{path}#{}", encode(&self.link)) }
    }
}
