//! Containers that grow and shrink.

use hadoop_protos::security::TokenProto;
use hadoop_protos::yarn::*;
use heddle_records::{ApplicationId, Resource, field};
use heddle_rpc::Client;
use heddle_rpc::protocols::container_management::{INCREASE_CONTAINERS_RESOURCE, UPDATE_CONTAINER};
use heddle_security::ContainerToken;

use crate::cluster::*;

pub fn token(node: &Node, grant: &ContainerTokenIdentifierProto, version: i32, memory_mb: i64) -> TokenProto {
    let resource = field(Resource::new(memory_mb, 1));
    let grant = ContainerTokenIdentifierProto { version: Some(version), resource, ..grant.clone() };
    ContainerToken::issue(&node.site.rm.script().container_key, grant, "node").into()
}

pub async fn refusal(client: &Client, token: TokenProto) -> String {
    let request = ContainerUpdateRequestProto { update_container_token: vec![token], ..Default::default() };
    let response = client.call(UPDATE_CONTAINER, &request).await.unwrap();
    response.failed_requests[0].exception.message().into()
}

#[tokio::test]
async fn the_memory_limit_follows_the_size() {
    let node = Site::new().await.set("container-monitor.interval-ms", 20).start().await;
    let grant = ContainerTokenIdentifierProto { resource: field(Resource::new(32, 1)), ..node.grant() };
    let hog = "echo 1 >$OUT/pids; until [ -e $OUT/grown ]; do sleep 0.02; done; printf -v x %40000000s; \
               for n in {1..3000}; do sleep 0.1; done";
    let id = start(&node.master(), node.request(grant.clone(), node.script(hog))).await.unwrap();
    node.pids(1).await;

    let increase_containers = vec![token(&node, &grant, 1, 1024)];
    let request = IncreaseContainersResourceRequestProto { increase_containers, ..Default::default() };
    let response = node.master().call(INCREASE_CONTAINERS_RESOURCE, &request).await.unwrap();
    assert_eq!(response.succeeded_requests, [id.into()]);
    node.site.write("grown", "");
    let used = || node.site.rm.script().last_heartbeat.node_status.containers_utilization.pmem();
    eventually("the memory to be read", || (used() >= 38).then_some(())).await;
    node.site.rm.order(Default::default()).await;
    assert_eq!(node.site.rm.script().increased, [(id, 1024)]);

    let container_token = field(token(&node, &grant, 2, 33));
    let containers_to_update = vec![ContainerProto { id: field(id), container_token, ..Default::default() }];
    node.site.rm.order(NodeHeartbeatResponseProto { containers_to_update, ..Default::default() }).await;
    let end = node.end_of(id).await;
    assert_eq!((end.exit_status(), end.capability.memory()), (-104, 33));
    assert!(end.diagnostics().contains(" MB of 33 MB physical memory used"), "{}", end.diagnostics());
}

#[tokio::test]
async fn a_wrong_token_changes_nothing() {
    let node = Site::new().await.start().await;
    let (master, grant) = (node.master(), node.grant());
    assert!(refusal(&master, token(&node, &grant, 1, 2048)).await.contains("is not handled by this"));
    let id = start(&master, node.request(grant.clone(), command("sleep 300"))).await.unwrap();

    let key = node.site.rm.script().node_key.clone();
    let stranger = node.client_with(&key, ApplicationId { id: 2, ..APPLICATION }.attempt(1), &node.id);
    let expired = ContainerTokenIdentifierProto { expiryTimeStamp: Some(1), ..grant.clone() };
    let earlier = ContainerTokenIdentifierProto { rmIdentifier: Some(1), ..grant.clone() };
    let unsigned = TokenProto { password: Some("wrong".into()), ..token(&node, &grant, 1, 2048) };
    for (client, token, text) in [
        (&master, token(&node, &grant, 0, 2048), "has update version [0] >= requested version [0]"),
        (&master, token(&node, &expired, 1, 2048), "increase container resource.\nThis token is expired"),
        (&master, token(&node, &earlier, 1, 2048), "allocated by a previous RM"),
        (&master, unsigned, "Invalid container token"),
        (&stranger, token(&node, &grant, 1, 2048), "was used for increasing resource of container"),
    ] {
        let message = refusal(client, token).await;
        assert!(message.contains(text), "{message}");
    }
    node.stop(id).await;
    assert_eq!(node.end_of(id).await.capability.memory(), 1024);
}
