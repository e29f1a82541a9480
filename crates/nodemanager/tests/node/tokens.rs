//! Who may start, stop and see containers.

use hadoop_protos::yarn::*;
use heddle_records::{ApplicationId, ContainerId, NodeId};
use heddle_rpc::protocols::container_management::{GET_CONTAINER_STATUSES, START_CONTAINERS, check_start};
use heddle_rpc::{CallError, Client, Login, RemoteException, class};
use heddle_security::KeyMaker;

use crate::cluster::*;
use crate::resizing::{refusal, token};

async fn status(client: &Client, id: ContainerId) -> Result<GetContainerStatusesResponseProto, CallError> {
    let request = GetContainerStatusesRequestProto { container_id: vec![id.into()], ..Default::default() };
    client.call(GET_CONTAINER_STATUSES, &request).await
}

async fn roll(node: &Node) {
    node.site.rm.script().container_key = KeyMaker::default().generate();
    node.site.rm.script().node_key = KeyMaker::default().generate();
    node.site.rm.order(Default::default()).await;
}

#[track_caller]
fn assert_refused(result: Result<ContainerId, RemoteException>, class: &str, text: &str) {
    let exception = result.unwrap_err();
    assert!(exception.is(class) && exception.message.contains(text), "{exception}");
}

#[tokio::test]
async fn only_a_node_token_for_this_node_logs_in() {
    let node = Site::new().await.start().await;
    let key = node.site.rm.script().node_key.clone();
    for (client, class, text) in [
        (Client::new(&node.id, Login::simple("alice"), Default::default()), class::ACCESS_CONTROL, "SIMPLE"),
        (
            node.client_with(&KeyMaker::default().generate(), ATTEMPT, &node.id),
            class::INVALID_TOKEN,
            "illegally",
        ),
        (
            node.client_with(&key, ATTEMPT, &NodeId::new("other", 1)),
            class::INVALID_TOKEN,
            "not valid for current node",
        ),
    ] {
        assert_refused(start(&client, node.request(node.grant(), command("true"))).await, class, text);
    }
}

#[tokio::test]
async fn a_wrong_container_token_is_refused() {
    let node = Site::new().await.start().await;
    let master = node.master();
    let altered = |alter: fn(&mut ContainerTokenIdentifierProto)| {
        let mut grant = node.grant();
        alter(&mut grant);
        start(&master, node.request(grant, command("true")))
    };
    let elsewhere = altered(|grant| grant.nmHostAddr = Some("other:1".into())).await;
    assert_refused(elsewhere, class::INVALID_TOKEN, "identifier is not valid for current Node manager");
    assert_refused(
        altered(|grant| grant.expiryTimeStamp = Some(1)).await,
        class::YARN,
        "This token is expired",
    );
    let old = altered(|grant| grant.rmIdentifier = Some(1)).await;
    assert_refused(old, class::INVALID_CONTAINER, "allocated by a previous RM");

    let request = node.request(node.grant(), command("true"));
    let mut forged = request.clone();
    forged.container_token.as_mut().unwrap().password = Some("guess".into());
    assert_refused(start(&master, forged).await, class::INVALID_TOKEN, "Invalid container token used");
    assert_refused(start(&master, Default::default()).await, class::YARN, "Invalid ContainerToken");

    let key = node.site.rm.script().node_key.clone();
    let stranger = node.client_with(&key, ApplicationId { id: 2, ..APPLICATION }.attempt(1), &node.id);
    assert_refused(start(&stranger, request.clone()).await, class::YARN, "was used for starting container");

    let id = start(&master, request.clone()).await.unwrap();
    assert_refused(
        start(&master, request.clone()).await,
        class::YARN,
        "Attempt to relaunch the same container",
    );
    // To a caller that has missed the first answer, that refusal alone means success.
    let again = StartContainersRequestProto { start_container_request: vec![request], ..Default::default() };
    assert_eq!(check_start(&master.call(START_CONTAINERS, &again).await.unwrap()), Ok(()));
    assert!(check_start(&stranger.call(START_CONTAINERS, &again).await.unwrap()).is_err());
    let peek = status(&stranger, id).await.unwrap();
    assert!(peek.failed_requests[0].exception.message().contains("get status for non-application container"));
    node.end_of(id).await;
}

#[tokio::test]
async fn one_refusal_leaves_the_rest_of_a_call_and_names_the_shuffle_port() {
    let node = Site::new().await.start().await;
    let expired = ContainerTokenIdentifierProto { expiryTimeStamp: Some(1), ..node.grant() };
    let requests = [expired, node.grant()].map(|grant| node.request(grant, command("true")));
    let request =
        StartContainersRequestProto { start_container_request: requests.into(), ..Default::default() };
    let response = node.master().call(START_CONTAINERS, &request).await.unwrap();
    assert_eq!(ContainerId::from(&*response.failed_requests[0].container_id), ATTEMPT.container(0, 1));
    assert_eq!(node.end_of((&response.succeeded_requests[0]).into()).await.exit_status(), 0);

    let service = &response.services_meta_data[0];
    let port = u32::from_be_bytes(service.value().try_into().unwrap());
    assert_eq!(service.key(), "mapreduce_shuffle");
    std::net::TcpStream::connect(("127.0.0.1", port as u16)).unwrap();
}

#[tokio::test]
async fn keys_last_one_roll_and_a_masters_own_lasts_for_good() {
    let node = Site::new().await.start().await;
    let first_key = node.site.rm.script().node_key.clone();
    let (early, late) =
        (node.request(node.grant(), command("true")), node.request(node.grant(), command("true")));
    roll(&node).await;
    let id = start(&node.client_with(&first_key, ATTEMPT, &node.id), early).await.unwrap();
    roll(&node).await;
    assert_refused(start(&node.master(), late).await, class::INVALID_TOKEN, "illegally generated");
    assert_eq!(status(&node.client_with(&first_key, ATTEMPT, &node.id), id).await.unwrap().status.len(), 1);
    status(&node.client_with(&first_key, APPLICATION.attempt(2), &node.id), id).await.unwrap_err();
    let script = node.site.rm.script();
    assert_eq!(script.last_heartbeat.last_known_nm_token_master_key.key_id(), script.node_key.id());
}

#[tokio::test]
async fn a_refused_resize_keeps_a_key_only_for_an_application_that_is_here() {
    let node = Site::new().await.start().await;
    for is_here in [false, true] {
        let key = node.site.rm.script().node_key.clone();
        let grant = node.grant();
        let id = ContainerId::from(&*grant.containerId);
        let login = || node.client_with(&key, ATTEMPT, &node.id);
        if is_here {
            start(&login(), node.request(grant.clone(), command("true"))).await.unwrap();
        }
        refusal(&login(), token(&node, &grant, 0, 2048)).await;
        roll(&node).await;
        roll(&node).await;
        assert_eq!(status(&login(), id).await.is_ok(), is_here);
    }
}
