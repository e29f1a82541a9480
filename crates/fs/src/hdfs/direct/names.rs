//! The calls that look at names and change them.

use hadoop_protos::hdfs::*;
use protobuf::MessageField;

use super::Route;
use super::namenode::{DELETE, FILE_INFO, MKDIRS, RECOVER_LEASE, RENAME, SET_OWNER, SET_PERMISSION};
use crate::defaults::Defaults;
use crate::{Existing, FileStatus, FsError, Location};

pub fn permissions(bits: u32) -> MessageField<FsPermissionProto> {
    MessageField::some(FsPermissionProto { perm: Some(bits), ..Default::default() })
}

/// A name under which to hold leases, which nobody else has.
pub fn new_holder() -> String {
    format!("DFSClient_heddle_{:016x}", rand::random::<u64>())
}

impl Route {
    pub async fn entry(&self) -> Result<HdfsFileStatusProto, FsError> {
        let request = GetFileInfoRequestProto { src: self.path(), ..Default::default() };
        let found = self.call(FILE_INFO, &request).await?.fs.into_option();
        found.ok_or_else(|| FsError::NotFound(self.location.clone()))
    }

    pub async fn status(&self) -> Result<FileStatus, FsError> {
        self.describe(&self.entry().await?)
    }

    pub async fn owner(&self) -> Result<String, FsError> {
        Ok(self.entry().await?.owner.unwrap_or_default())
    }

    /// The umask is taken from `bits`.
    pub async fn create_folder(&self, bits: u32, defaults: Defaults) -> Result<(), FsError> {
        let request = MkdirsRequestProto {
            src: self.path(),
            masked: permissions(bits & !defaults.umask),
            // What counts in a folder that has a default ACL.
            unmasked: permissions(bits),
            createParent: Some(true),
            ..Default::default()
        };
        self.call(MKDIRS, &request).await.map(drop)
    }

    pub async fn set_permissions(&self, bits: u32) -> Result<(), FsError> {
        let request = SetPermissionRequestProto {
            src: self.path(),
            permission: permissions(bits),
            ..Default::default()
        };
        self.call(SET_PERMISSION, &request).await.map(drop)
    }

    pub async fn set_group(&self, group: &str) -> Result<(), FsError> {
        let request =
            SetOwnerRequestProto { src: self.path(), groupname: Some(group.into()), ..Default::default() };
        self.call(SET_OWNER, &request).await.map(drop)
    }

    pub async fn rename(&self, to: &Location, existing: Existing) -> Result<(), FsError> {
        let request = Rename2RequestProto {
            src: self.path(),
            dst: Some(to.path().into()),
            overwriteDest: Some(existing == Existing::Replace),
            ..Default::default()
        };
        self.call(RENAME, &request).await.map(drop)
    }

    pub async fn remove(&self) -> Result<(), FsError> {
        let request = DeleteRequestProto { src: self.path(), recursive: Some(true), ..Default::default() };
        self.call(DELETE, &request).await.map(drop)
    }

    pub async fn recover(&self) -> Result<(), FsError> {
        let request = RecoverLeaseRequestProto {
            src: self.path(),
            clientName: Some(new_holder()),
            ..Default::default()
        };
        self.call(RECOVER_LEASE, &request).await.map(drop)
    }

    pub(super) fn path(&self) -> Option<String> {
        Some(self.location.path().into())
    }
}
