//! `ContainerManagementProtocol`: where requests come in, and refusals become Hadoop's exceptions.

use std::sync::Arc;

use hadoop_protos::security::TokenProto;
use hadoop_protos::yarn::{
    ContainerExceptionMapProto, ContainerIdProto, ContainerTokenIdentifierProto, ContainerUpdateRequestProto,
    ContainerUpdateResponseProto, GetContainerStatusesRequestProto, GetContainerStatusesResponseProto,
    IncreaseContainersResourceRequestProto, IncreaseContainersResourceResponseProto,
    SignalContainerRequestProto, SignalContainerResponseProto, StartContainerRequestProto,
    StartContainersRequestProto, StartContainersResponseProto, StopContainersRequestProto,
    StopContainersResponseProto, StringBytesMapProto,
};
use heddle_conf::keys::nodemanager::RECOVERY_DIR;
use heddle_records::{ContainerId, field};
use heddle_rpc::protocols::container_management::{
    GET_CONTAINER_STATUSES, INCREASE_CONTAINERS_RESOURCE, SIGNAL_TO_CONTAINER, START_CONTAINERS,
    STOP_CONTAINERS, UPDATE_CONTAINER,
};
use heddle_rpc::{Caller, RemoteException, Router, TokenOwner, TokenVerifier, class};
use heddle_security::{ContainerToken, Gate, NodeToken};
use tracing::warn;

use crate::audit;
use crate::order::{InvalidOrder, Order};
use crate::recovery::records;
use crate::shell::Shell;
use crate::state::{Admission, Refusal};

type Answer<T> = Result<T, RemoteException>;

pub fn router(shell: &Arc<Shell>, gate: &Gate) -> Router {
    Router::new(gate.tokens(shell.clone()))
        .route_with(START_CONTAINERS, shell, start_containers)
        .route_with(STOP_CONTAINERS, shell, stop_containers)
        .route_with(GET_CONTAINER_STATUSES, shell, container_statuses)
        .route_with(SIGNAL_TO_CONTAINER, shell, signal_container)
        .route_with(UPDATE_CONTAINER, shell, update_containers)
        .route_with(INCREASE_CONTAINERS_RESOURCE, shell, increase_containers)
}

impl TokenVerifier for Shell {
    async fn verify(&self, identifier: &[u8]) -> Answer<TokenOwner> {
        self.keys().node_token_owner(identifier)
    }
}

/// As in stock, a bad token fails the whole call, and any other refusal only its container.
async fn start_containers(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: StartContainersRequestProto,
) -> Answer<StartContainersResponseProto> {
    let login = node_token(&caller)?;
    let mut response = StartContainersResponseProto::new();
    for request in request.start_container_request {
        let token = request.container_token.as_ref().filter(|token| token.has_identifier());
        let token =
            token.ok_or_else(|| RemoteException::yarn("java.io.IOException: Invalid ContainerToken"))?;
        let grant = shell.keys().verify_container_token(token)?;
        let id = ContainerId::from(&*grant.containerId);
        let outcome = start_container(&shell, &login, grant, request);
        match &outcome {
            Ok(()) => audit::granted(&caller, audit::START, id),
            Err(exception) => audit::refused(&caller, audit::START, id, &exception.message),
        }
        match outcome {
            Ok(()) => response.succeeded_requests.push(id.into()),
            Err(exception) if exception.is(class::INVALID_TOKEN) => return Err(exception),
            Err(exception) => {
                warn!("refused to start {id}: {}", exception.message.replace('\n', " ").trim());
                response.failed_requests.push(failure(id.into(), exception));
            }
        }
    }
    response.services_meta_data = (shell.services.metadata().await.into_iter())
        .map(|(name, metadata)| StringBytesMapProto {
            key: Some(name),
            value: Some(metadata),
            ..Default::default()
        })
        .collect();
    Ok(response)
}

fn start_container(
    shell: &Arc<Shell>,
    login: &NodeToken,
    grant: ContainerTokenIdentifierProto,
    request: StartContainerRequestProto,
) -> Answer<()> {
    let has_service = |name: &str| shell.services.has(name);
    let context = request.container_launch_context.unwrap_or_default();
    let record = records::Admission::new(&shell.store, &grant, &context);
    let uploads =
        shell.aggregation.as_ref().map(|it| (it, records::application(&grant, &context), grant.clone()));
    let (id, acls) = (ContainerId::from(&*grant.containerId), context.application_ACLs.clone());
    let order = Order::read(&grant, context, has_service);
    shell.update(|node, now| {
        if node.has_admitted_before(login.attempt, &grant) {
            return Ok(());
        }
        node.authorize_start(login.attempt, &grant, now)?;
        let order = order?;
        shell.keys().use_for(login, node, |node| {
            record.write(&shell.store, node).map_err(|error| {
                RemoteException::io(format!("Cannot record the container in {RECOVERY_DIR}: {error}"))
            })
        })?;
        shell.owners.add(id.application(), grant.appSubmitter(), &acls);
        if node.start(grant, now) == Admission::Launch {
            if let Some((aggregation, application, grant)) = &uploads {
                aggregation.add_application(shell, application);
                aggregation.container_started(grant);
            }
            shell.launch(order);
        }
        Ok(())
    })
}

async fn stop_containers(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: StopContainersRequestProto,
) -> Answer<StopContainersResponseProto> {
    let attempt = node_token(&caller)?.attempt;
    let mut response = StopContainersResponseProto::new();
    for id in request.container_id {
        let container = ContainerId::from(&id);
        match shell.update(|node, now| node.stop(attempt, container, now)) {
            Ok(()) => {
                audit::granted(&caller, audit::STOP, container);
                response.succeeded_requests.push(id);
            }
            Err(refusal) => {
                audit::refused(&caller, audit::STOP, container, &refusal);
                response.failed_requests.push(failure(id, refusal.into()));
            }
        }
    }
    Ok(response)
}

async fn container_statuses(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: GetContainerStatusesRequestProto,
) -> Answer<GetContainerStatusesResponseProto> {
    let attempt = node_token(&caller)?.attempt;
    let mut response = GetContainerStatusesResponseProto::new();
    // An id that is repeated is answered once, so that a small request cannot demand a huge response.
    let ids: std::collections::BTreeSet<_> = request.container_id.iter().map(ContainerId::from).collect();
    for id in ids {
        match shell.update(|node, _| node.status(attempt, id)) {
            Ok(status) => response.status.push(status),
            Err(refusal) => response.failed_requests.push(failure(id.into(), refusal.into())),
        }
    }
    Ok(response)
}

async fn signal_container(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: SignalContainerRequestProto,
) -> Answer<SignalContainerResponseProto> {
    let attempt = node_token(&caller)?.attempt;
    shell.update(|node, _| node.signal_for(attempt, (&*request.container_id).into(), request.command()))?;
    Ok(SignalContainerResponseProto::new())
}

async fn update_containers(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: ContainerUpdateRequestProto,
) -> Answer<ContainerUpdateResponseProto> {
    let login = node_token(&caller)?;
    let mut response = ContainerUpdateResponseProto::new();
    for token in &request.update_container_token {
        let id = ContainerToken::decode(token.identifier())?.containerId.unwrap_or_default();
        match update_container(&shell, &login, token) {
            Ok(()) => response.succeeded_requests.push(id),
            Err(exception) => response.failed_requests.push(failure(id, exception)),
        }
    }
    Ok(response)
}

fn update_container(shell: &Shell, login: &NodeToken, token: &TokenProto) -> Answer<()> {
    let grant = shell.keys().verify_container_token(token)?;
    shell.update(|node, now| {
        node.authorize_resize(login.attempt, &grant, now)?;
        shell.keys().use_for(login, node, |node| Ok(node.resize(grant)?))
    })
}

/// The older name of the same call.
async fn increase_containers(
    shell: Arc<Shell>,
    caller: Arc<Caller>,
    request: IncreaseContainersResourceRequestProto,
) -> Answer<IncreaseContainersResourceResponseProto> {
    let request = ContainerUpdateRequestProto {
        update_container_token: request.increase_containers,
        ..Default::default()
    };
    let ContainerUpdateResponseProto { succeeded_requests, failed_requests, .. } =
        update_containers(shell, caller, request).await?;
    Ok(IncreaseContainersResourceResponseProto { succeeded_requests, failed_requests, ..Default::default() })
}

fn node_token(caller: &Caller) -> Answer<NodeToken> {
    let token = caller.token.as_ref().and_then(|identifier| NodeToken::decode(identifier).ok());
    token.ok_or_else(|| RemoteException::yarn("Invalid NMToken"))
}

fn failure(id: ContainerIdProto, exception: RemoteException) -> ContainerExceptionMapProto {
    ContainerExceptionMapProto { container_id: field(id), exception: field(exception), ..Default::default() }
}

impl From<Refusal> for RemoteException {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::PreviousResourceManager(_) => Self::invalid_container(refusal),
            _ => Self::yarn(refusal),
        }
    }
}

impl From<InvalidOrder> for RemoteException {
    fn from(error: InvalidOrder) -> Self {
        match error {
            InvalidOrder::UnknownService(_) => Self::invalid_aux_service(error),
            _ => Self::yarn(error),
        }
    }
}
