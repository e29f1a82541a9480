//! Starting and stopping task containers, on either kind of NodeManager.

mod context;
mod java;
mod profile;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use context::{Access, Template};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hadoop_protos::security::TokenProto;
use hadoop_protos::yarn::{
    ApplicationACLMapProto, NMTokenProto, SignalContainerCommandProto, SignalContainerRequestProto,
    StartContainerRequestProto, StartContainersRequestProto, StartContainersResponseProto,
    StopContainersRequestProto,
};
use heddle_conf::keys::resourcemanager;
use heddle_conf::{ConfError, Configuration};
use heddle_mr_protocol::{TaskAttemptId, TaskKind};
use heddle_records::{ContainerId, NodeId, field};
use heddle_rpc::protocols::container_management::{
    SIGNAL_TO_CONTAINER, START_CONTAINERS, STOP_CONTAINERS, check_start,
};
use heddle_rpc::{CallError, Client, ClientOptions, Link, Retry};
use heddle_security::{Credentials, Token};
use parking_lot::Mutex;

use crate::Engine;

/// Being prepared in the background, since it needs calls to the file system.
pub type PendingTemplate = Shared<BoxFuture<'static, Result<Arc<Template>, String>>>;

pub fn prepare(
    template: impl Future<Output = Result<Template, heddle_mr_io::Error>> + Send + 'static,
) -> PendingTemplate {
    let pending =
        template.map(|outcome| outcome.map(Arc::new).map_err(|error| error.to_string())).boxed().shared();
    tokio::spawn(pending.clone());
    pending
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// No container of this job could start.
    #[error("Cannot prepare the launch of tasks: {0}")]
    Template(String),
    #[error("the ResourceManager has given no token for it, or none for {0}")]
    NoToken(NodeId),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("{0} has named no shuffle port")]
    NoShuffle(NodeId),
}

pub struct Launcher {
    template: PendingTemplate,
    acls: Vec<ApplicationACLMapProto>,
    options: ClientOptions,
    /// How long a node may be away, as when it restarts. For ever, if `None`.
    patience: Option<Duration>,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    nodes: HashMap<NodeId, Client>,
    /// Of the containers that are neither launched nor given up.
    containers: HashMap<ContainerId, TokenProto>,
    /// In place of the template's.
    credentials: Option<Bytes>,
}

impl Launcher {
    pub fn new(
        conf: &Configuration,
        template: PendingTemplate,
        acls: Vec<ApplicationACLMapProto>,
    ) -> Result<Self, ConfError> {
        let (options, patience) =
            (ClientOptions::from_conf(conf)?, conf.get(&resourcemanager::LAUNCH_MAX_WAIT)?);
        Ok(Self { template, acls, options, patience, keys: Mutex::default() })
    }

    pub fn add_node_token(&self, token: &NMTokenProto, user: &str) {
        let node = NodeId::from(&*token.nodeId);
        let client = Client::new(&node, Token::from(&*token.token).login(user), self.options.clone());
        self.keys.lock().nodes.insert(node, client);
    }

    pub fn add_container_token(&self, container: ContainerId, token: TokenProto) {
        self.keys.lock().containers.insert(container, token);
    }

    pub fn replace_credentials(&self, credentials: &Credentials) {
        self.keys.lock().credentials = Some(credentials.to_bytes().into());
    }

    pub fn forget(&self, container: ContainerId) {
        self.keys.lock().containers.remove(&container);
    }

    /// Gives the node's shuffle port.
    pub async fn start(
        &self,
        container: ContainerId,
        node: &NodeId,
        attempt: TaskAttemptId,
    ) -> Result<i32, LaunchError> {
        let token = self
            .keys
            .lock()
            .containers
            .remove(&container)
            .ok_or_else(|| LaunchError::NoToken(node.clone()))?;
        let template = self.template.clone().await.map_err(LaunchError::Template)?;
        let mut context = template.context(container, attempt, &self.acls);
        context.tokens = self.keys.lock().credentials.clone().or(context.tokens);
        let order = StartContainerRequestProto {
            container_launch_context: field(context),
            container_token: Some(token).into(),
            ..Default::default()
        };
        let request =
            StartContainersRequestProto { start_container_request: vec![order], ..Default::default() };
        let mut link = Link::new("NodeManager", vec![self.client(node)?], self.patience);
        shuffle_port(&link.call(START_CONTAINERS, &request, Retry::WhileUnavailable).await?, node)
    }

    /// Has a JVM show in its `stdout` where it hangs. The signal would only kill a native task.
    pub async fn dump_threads(
        &self,
        container: ContainerId,
        node: &NodeId,
        kind: TaskKind,
    ) -> Result<(), LaunchError> {
        let template = self.template.clone().await.map_err(LaunchError::Template)?;
        if template.command.engine(kind) == Engine::Java {
            let request = SignalContainerRequestProto {
                container_id: field(container),
                command: Some(SignalContainerCommandProto::OUTPUT_THREAD_DUMP.into()),
                ..Default::default()
            };
            self.client(node)?.call(SIGNAL_TO_CONTAINER, &request).await?;
        }
        Ok(())
    }

    /// Tries once. The job releases a container that does not stop.
    pub async fn stop(&self, container: ContainerId, node: &NodeId) -> Result<(), LaunchError> {
        let request =
            StopContainersRequestProto { container_id: vec![container.into()], ..Default::default() };
        self.client(node)?.call(STOP_CONTAINERS, &request).await?;
        Ok(())
    }

    fn client(&self, node: &NodeId) -> Result<Client, LaunchError> {
        self.keys.lock().nodes.get(node).cloned().ok_or_else(|| LaunchError::NoToken(node.clone()))
    }
}

pub fn shuffle_port(response: &StartContainersResponseProto, node: &NodeId) -> Result<i32, LaunchError> {
    check_start(response).map_err(CallError::from)?;
    let shuffle =
        response.services_meta_data.iter().find(|entry| entry.key() == heddle_shuffle::SERVICE_NAME);
    let port = shuffle.and_then(|entry| entry.value().first_chunk()).map(|&bytes| i32::from_be_bytes(bytes));
    port.ok_or_else(|| LaunchError::NoShuffle(node.clone()))
}
