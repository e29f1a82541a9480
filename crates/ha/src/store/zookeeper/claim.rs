//! Taking the store over: the fence, then one transaction that begins the epoch.

use std::time::Duration;

use futures::future::try_join_all;
use futures::try_join;
use tokio::time::{Instant, sleep};
use zookeeper_client::{Error, MultiWriteError, Stat};

use super::layout::MAX_SPLIT;
use super::session::{Session, Trouble, if_present};
use super::tree::Operation;
use super::writer::{self, Claim};
use super::{VERSION, ZkStore};
use crate::store::StoreError;
use crate::store::format::Epochs;

const PAUSE_WHILE_SHUT_OUT: Duration = Duration::from_millis(50);

/// Returns the epoch that has begun.
pub async fn claim(store: &ZkStore, session: &Session<'_>, epochs: Epochs) -> Result<(i64, Claim), Trouble> {
    let layout = &store.layout;
    // A store that cannot be read is left to its present writer.
    store.check_version(session).await?;
    let root = take_fence(store, session).await?;

    // Hadoop creates its other folders where they are missing. It would take an empty one of ours for data.
    let folders = [layout.counter(), layout.hierarchy(0), layout.hierarchies()];
    let folders: Vec<_> =
        folders.into_iter().chain((1..=MAX_SPLIT).map(|split| layout.hierarchy(split))).collect();
    let (version, stored_epoch, lock, folder_stats) = try_join!(
        session.get(layout.version()),
        session.get(layout.epoch()),
        session.stat(layout.lock()),
        try_join_all(folders.iter().map(|folder| session.stat(folder.clone()))),
    )?;
    let is_current = VERSION.check(layout.version(), version.as_ref().map(|(data, _)| &data[..]))?;
    let (epoch, next) = epochs.begin(layout.epoch(), stored_epoch.as_ref().map(|(data, _)| &data[..]))?;
    let epoch_version = stored_epoch.map(|(_, stat)| stat.version);

    let missing = folders.into_iter().zip(folder_stats).filter(|(_, stat)| stat.is_none());
    let mut operations: Vec<_> = missing.map(|(folder, _)| Operation::folder(folder)).collect();
    if !is_current {
        operations.push(Operation::put(version.is_some(), layout.version(), VERSION.encode()));
    }
    let begin = || async {
        if lock.is_some() {
            match session.client.delete(&layout.lock(), None).await {
                Ok(()) | Err(Error::NoNode) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let mut multi = writer::begin(store, session)?;
        match epoch_version {
            Some(version) => multi.add_set_data(&layout.epoch(), &next, Some(version))?,
            None => writer::add(store, &mut multi, &Operation::Create(layout.epoch(), next.clone()))?,
        }
        writer::finish(store, multi, &operations).await
    };
    let deadline = Instant::now() + store.sessions.config.session_timeout;
    while let Err(error) = begin().await {
        check_shut_out(store, session, &root, error).await?;
        // A follower can acknowledge the fence while ZooKeeper's leader still judges writes by the ACL before it.
        if Instant::now() >= deadline {
            return Err(Trouble::Store(StoreError::Unusable(format!(
                "ZooKeeper allows this ResourceManager no writes under {}; see hadoop.zk.auth and \
                 yarn.resourcemanager.zk-state-store.root-node.acl",
                layout.root
            ))));
        }
        sleep(PAUSE_WHILE_SHUT_OUT).await;
    }
    // Only now has a predecessor that the ACL lets through stopped counting.
    let counter = session.stat(layout.counter()).await?.ok_or(StoreError::Fenced)?;
    let epoch_version = epoch_version.map_or(0, |version| version.wrapping_add(1));
    Ok((epoch, Claim { epoch_version, counter_version: counter.version }))
}

/// Sets the root's ACL, and returns the root's status after that.
async fn take_fence(store: &ZkStore, session: &Session<'_>) -> Result<Stat, Trouble> {
    let (client, root) = (&session.client, &store.layout.root);
    let before = match session.stat(root.clone()).await? {
        Some(stat) => stat.aversion,
        None => {
            let created = store.sessions.config.create_with_parents(client, root).await;
            let no_chroot = || format!("ZooKeeper has no node {}, which its address names", client.path());
            if_present(root, created)?.ok_or_else(|| StoreError::Unusable(no_chroot()))?;
            0
        }
    };
    // With the version, a request that lingers on a lost connection cannot fence a later leader.
    match client.set_acl(root, &store.root_acl, Some(before)).await {
        Err(Error::BadVersion) => Err(StoreError::Fenced.into()),
        outcome => outcome.map_err(|error| Trouble::at(root, error)),
    }
}

/// Passes only a refusal under our own fence. Any other error is returned, as a rival's doing where it is one.
async fn check_shut_out(
    store: &ZkStore,
    session: &Session<'_>,
    root: &Stat,
    error: MultiWriteError,
) -> Result<(), Trouble> {
    let path = &store.layout.root;
    match Error::from(error) {
        Error::NoAuth
            if session.stat(path.clone()).await?.is_some_and(|now| now.aversion == root.aversion) =>
        {
            Ok(())
        }
        Error::NoAuth | Error::BadVersion | Error::NodeExists => Err(StoreError::Fenced.into()),
        error => Err(Trouble::at(path, error)),
    }
}
