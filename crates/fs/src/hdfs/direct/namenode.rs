//! Calls to the active NameNode of one nameservice.

use std::sync::Arc;
use std::time::Duration;

use hadoop_protos::hdfs::*;
use hadoop_protos::security::*;
use heddle_rpc::{CallError, Client, Link, Login, Method, Protocol, Retry, class};
use parking_lot::Mutex;
use protobuf::Message;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use super::datanode::IdleConnections;
use super::{Options, Route};
use crate::{FsError, HDFS_TOKEN_KIND};

const BUSY_PAUSE: Duration = Duration::from_millis(500);
const PROTOCOL: Protocol = Protocol {
    name: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
    version: 1,
    token_kind: Some(HDFS_TOKEN_KIND),
};

macro_rules! methods {
    ($($constant:ident $name:literal $request:ty => $response:ty;)*) => {
        $(pub const $constant: Method<$request, $response> = Method::new(&PROTOCOL, $name);)*
    };
}

methods! {
    SERVER_DEFAULTS "getServerDefaults" GetServerDefaultsRequestProto => GetServerDefaultsResponseProto;
    DATA_KEY "getDataEncryptionKey" GetDataEncryptionKeyRequestProto => GetDataEncryptionKeyResponseProto;
    GET_TOKEN "getDelegationToken" GetDelegationTokenRequestProto => GetDelegationTokenResponseProto;
    RENEW_TOKEN "renewDelegationToken" RenewDelegationTokenRequestProto => RenewDelegationTokenResponseProto;
    CANCEL_TOKEN "cancelDelegationToken" CancelDelegationTokenRequestProto => CancelDelegationTokenResponseProto;
    FILE_INFO "getFileInfo" GetFileInfoRequestProto => GetFileInfoResponseProto;
    MKDIRS "mkdirs" MkdirsRequestProto => MkdirsResponseProto;
    SET_PERMISSION "setPermission" SetPermissionRequestProto => SetPermissionResponseProto;
    SET_OWNER "setOwner" SetOwnerRequestProto => SetOwnerResponseProto;
    RENAME "rename2" Rename2RequestProto => Rename2ResponseProto;
    DELETE "delete" DeleteRequestProto => DeleteResponseProto;
    RECOVER_LEASE "recoverLease" RecoverLeaseRequestProto => RecoverLeaseResponseProto;
    APPEND "append" AppendRequestProto => AppendResponseProto;
    LISTING "getListing" GetListingRequestProto => GetListingResponseProto;
    BLOCK_LOCATIONS "getBlockLocations" GetBlockLocationsRequestProto => GetBlockLocationsResponseProto;
    REPORT_BAD_BLOCKS "reportBadBlocks" ReportBadBlocksRequestProto => ReportBadBlocksResponseProto;
    CREATE "create" CreateRequestProto => CreateResponseProto;
    ADD_BLOCK "addBlock" AddBlockRequestProto => AddBlockResponseProto;
    ABANDON_BLOCK "abandonBlock" AbandonBlockRequestProto => AbandonBlockResponseProto;
    FSYNC "fsync" FsyncRequestProto => FsyncResponseProto;
    COMPLETE "complete" CompleteRequestProto => CompleteResponseProto;
    RENEW_LEASE "renewLease" RenewLeaseRequestProto => RenewLeaseResponseProto;
    ADDITIONAL_DATANODE "getAdditionalDatanode"
        GetAdditionalDatanodeRequestProto => GetAdditionalDatanodeResponseProto;
    NEW_GENERATION "updateBlockForPipeline"
        UpdateBlockForPipelineRequestProto => UpdateBlockForPipelineResponseProto;
    UPDATE_PIPELINE "updatePipeline" UpdatePipelineRequestProto => UpdatePipelineResponseProto;
}

/// One identity's connections to one nameservice and to its DataNodes.
pub struct NameService {
    pub(super) options: Arc<Options>,
    pub(super) user: String,
    pub(super) runtime: Handle,
    pub(super) idle: IdleConnections,
    /// With which DataNodes are logged in to, if the NameNode says so.
    pub(super) data_key: tokio::sync::Mutex<Option<DataEncryptionKeyProto>>,
    link: Mutex<Link>,
    defaults: OnceCell<FsServerDefaultsProto>,
}

impl NameService {
    /// `addresses` must not be empty.
    pub fn new(addresses: &[String], user: &str, login: &Login, options: Arc<Options>) -> Self {
        let client = |address| Client::new(address, login.clone(), options.rpc.clone());
        let wait = if addresses.len() > 1 { options.failover_wait } else { options.lone_wait };
        Self {
            link: Mutex::new(Link::new("NameNode", addresses.iter().map(client).collect(), Some(wait))),
            options,
            user: user.into(),
            runtime: Handle::current(),
            idle: IdleConnections::default(),
            data_key: tokio::sync::Mutex::default(),
            defaults: OnceCell::new(),
        }
    }

    /// Repeats the call until a NameNode answers.
    pub(super) async fn call<Request: Message, Response: Message>(
        &self,
        method: Method<Request, Response>,
        request: &Request,
    ) -> Result<Response, CallError> {
        let shared = || self.link.lock();
        let (mut link, began) = (shared().clone(), Instant::now());
        loop {
            let outcome = link.call(method, request, Retry::WhileUnavailable).await;
            let refusal = outcome.as_ref().err().and_then(CallError::remote);
            if outcome.is_ok() || refusal.is_some() {
                *shared() = link.clone();
            }
            let is_busy = refusal.is_some_and(|exception| exception.is(class::RETRIABLE));
            if !is_busy || began.elapsed() >= self.options.busy_wait {
                return outcome;
            }
            sleep(BUSY_PAUSE).await;
        }
    }
}

impl Route {
    pub(super) async fn call<Request: Message, Response: Message>(
        &self,
        method: Method<Request, Response>,
        request: &Request,
    ) -> Result<Response, FsError> {
        self.service.call(method, request).await.map_err(|error| self.translate(&error))
    }

    pub(super) fn block_on<T>(&self, calls: impl Future<Output = T>) -> T {
        self.service.runtime.block_on(calls)
    }

    pub async fn has_key_provider(&self) -> Result<bool, FsError> {
        Ok(!self.server_defaults().await?.keyProviderUri().is_empty())
    }

    pub(super) async fn server_defaults(&self) -> Result<&FsServerDefaultsProto, FsError> {
        let ask = || async {
            let answer = self.call(SERVER_DEFAULTS, &GetServerDefaultsRequestProto::new()).await;
            answer.map(|answer| answer.serverDefaults.unwrap_or_default())
        };
        self.service.defaults.get_or_try_init(ask).await
    }

    pub(super) fn translate(&self, error: &CallError) -> FsError {
        let Some(exception) = error.remote() else { return self.failed(error) };
        let (location, reason) =
            (self.location.clone(), exception.message.lines().next().unwrap_or_default());
        match exception.class.rsplit('.').next().unwrap_or_default() {
            "FileNotFoundException" if !reason.starts_with("Path is not a file") => {
                FsError::NotFound(location)
            }
            "FileAlreadyExistsException" | "AlreadyBeingCreatedException" => FsError::AlreadyExists(location),
            "AccessControlException" | "AuthorizationException" => {
                FsError::PermissionDenied { location, reason: reason.into() }
            }
            "SecretManager$InvalidToken" => FsError::InvalidToken { location, reason: reason.into() },
            class => self.failed(format!("{class}: {reason}")),
        }
    }
}
