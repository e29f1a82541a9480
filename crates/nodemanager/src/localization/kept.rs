//! The cache's records in the recovery store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hadoop_protos::yarn::{LocalResourceProto, LocalizedResourceProto};
use heddle_fs::Location;
use heddle_records::ApplicationId;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::cache::Stored;
use super::layout::SUBFOLDERS;
use super::resource::{Form, Request, Resource, Scope};
use super::{Hold, Lease, Localizer};
use crate::recovery::records::{self, from_json, json};
use crate::recovery::{Change, Store};

/// Before the path of a numbered folder. The value is a [`Record`], as JSON.
const RESOURCE: &str = "resource/";
/// With the fewest entries a folder that a site may set, one, this many levels hold 60 million.
pub const MAX_SHELF_DEPTH: usize = 5;

#[derive(Serialize, Deserialize)]
struct Record {
    user: Option<String>,
    application: Option<String>,
    /// Scheme, authority and path.
    source: [String; 3],
    timestamp: i64,
    form: Form,
    path: PathBuf,
    length: u64,
    size: u64,
}

pub fn key(folder: &Path) -> String {
    records::key(RESOURCE, folder.display())
}

pub fn record(request: &Request, stored: &Stored) -> Change {
    let (user, application) = match &request.scope {
        Scope::Public => (None, None),
        Scope::Private(user) => (Some(user.clone()), None),
        Scope::Application(user, id) => (Some(user.clone()), Some(id.to_string())),
    };
    let Resource { location, timestamp, form } = request.resource.clone();
    let source = [location.scheme(), location.authority(), location.path()].map(Into::into);
    let Stored { path, length, size, .. } = stored.clone();
    (key(&stored.folder), json(&Record { user, application, source, timestamp, form, path, length, size }))
}

pub fn record_from_stock(
    user: Option<&str>,
    application: Option<ApplicationId>,
    proto: &LocalizedResourceProto,
) -> Option<Change> {
    // Stock's key says whose the resource is, so any owner will do for reading the rest.
    let anyone = ApplicationId { cluster_timestamp: 0, id: 0 };
    let resource = Request::new("anyone", anyone, &proto.resource).ok()?.resource;
    let (path, size) = (PathBuf::from(proto.localPath()), proto.size().try_into().ok()?);
    let stored =
        Stored { local_folder: PathBuf::new(), folder: path.parent()?.into(), path, length: size, size };
    Some(record(&Request { scope: scope(user.map(Into::into), application), resource }, &stored))
}

pub fn forget_all(store: &Store) -> Vec<Change> {
    store.scan(RESOURCE).into_iter().map(|(folder, _)| (records::key(RESOURCE, folder), None)).collect()
}

impl Localizer {
    /// Takes up the recorded resources that are still there, and keeps `store` up to date from now on.
    /// Returns their folders. Blocks.
    pub fn restore(
        &self,
        store: &Store,
        local_dirs: &[PathBuf],
        applications: &HashSet<ApplicationId>,
    ) -> HashSet<PathBuf> {
        let mut cache = self.0.cache.lock();
        cache.keep_in(store.clone());
        let mut folders = HashSet::new();
        for (folder, record) in records::load::<PathBuf, Record>(store, RESOURCE, from_json) {
            match record.check(&folder, local_dirs, applications) {
                Some((request, shelf, stored)) => {
                    cache.restore(request, shelf, stored);
                    folders.insert(folder);
                }
                None => store.remove(&key(&folder)),
            }
        }
        folders
    }

    /// Keeps a resource that a running container already uses, if it is in the cache. Downloads nothing.
    pub fn hold(
        &self,
        user: &str,
        application: ApplicationId,
        resource: &LocalResourceProto,
    ) -> Option<Lease> {
        let claim = self.0.cache.lock().claim_if_ready(&Request::new(user, application, resource).ok()?)?;
        let hold = Hold { shared: self.0.clone(), entry: claim.entry, runtime: Handle::current() };
        let stored = claim.outcome.borrow().clone()?.ok()?;
        Some(Lease { path: stored.path, size: stored.length, was_cached: true, _hold: hold })
    }
}

impl Record {
    fn check(
        self,
        folder: &Path,
        local_dirs: &[PathBuf],
        applications: &HashSet<ApplicationId>,
    ) -> Option<(Request, usize, Stored)> {
        let Self {
            user,
            application,
            source: [scheme, authority, file],
            timestamp,
            form,
            path,
            length,
            size,
        } = self;
        let application = application.map(|id| id.parse()).transpose().ok()?;
        if application.is_some_and(|id| !applications.contains(&id)) || path.symlink_metadata().is_err() {
            return None;
        }
        let local_folder = local_dirs.iter().find(|local_dir| folder.starts_with(local_dir))?.clone();
        let resource =
            Resource { location: Location::new(&scheme, &authority, &file).ok()?, timestamp, form };
        let stored = Stored { local_folder, folder: folder.into(), path, length, size };
        Some((Request { scope: scope(user, application), resource }, shelf_of(folder)?, stored))
    }
}

fn scope(user: Option<String>, application: Option<ApplicationId>) -> Scope {
    match (user, application) {
        (None, _) => Scope::Public,
        (Some(user), None) => Scope::Private(user),
        (Some(user), Some(id)) => Scope::Application(user, id),
    }
}

/// The number of the subfolder that holds a numbered folder.
fn shelf_of(folder: &Path) -> Option<usize> {
    let (_, below) = folder.parent()?.to_str()?.rsplit_once("/filecache")?;
    let digits: Vec<_> = below.split('/').skip(1).collect();
    (digits.len() <= MAX_SHELF_DEPTH).then_some(())?;
    digits.into_iter().try_fold(0, |shelf, name| {
        Some(shelf * SUBFOLDERS + name.parse::<char>().ok()?.to_digit(SUBFOLDERS as u32)? as usize + 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_is_read() {
        let text = r#"{"user":"alice","application":"application_7_0001","source":["hdfs","nn:8020","/a.jar"],
            "timestamp":5,"form":{"jar_with_entries":"lib/.*"},"path":"/","length":6,"size":7}"#;
        let (record, id): (Record, _) =
            (from_json(&text.into()).unwrap(), "application_7_0001".parse().unwrap());
        let (request, shelf, stored) =
            record.check(Path::new("/disk/filecache/0/10"), &["/disk".into()], &[id].into()).unwrap();
        let (location, form) =
            ("hdfs://nn:8020/a.jar".parse().unwrap(), Form::JarWithEntries(Some("lib/.*".into())));
        assert_eq!(request.resource, Resource { location, timestamp: 5, form });
        assert_eq!((request.scope, shelf, stored.size), (Scope::Application("alice".into(), id), 1, 7));
    }

    #[test]
    fn a_shelf_is_read_from_its_path() {
        let shelf = |below| shelf_of(Path::new(&format!("/disk/filecache{below}/10")));
        let expected = [Some(0), Some(1), Some(36), Some(37), Some(73), Some(1333), None];
        assert_eq!(["", "/0", "/z", "/0/0", "/1/0", "/0/0/0", "/other"].map(shelf), expected);
    }
}
