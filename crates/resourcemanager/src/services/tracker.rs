//! What NodeManagers report.

use std::net::SocketAddr;
use std::sync::Arc;

use hadoop_protos::yarn::*;
use heddle_records::NodeId;
use heddle_rpc::protocols::resource_tracker::*;
use heddle_rpc::{Caller, Encoded, RemoteException, Router};
use heddle_security::token_service;
use tracing::warn;

use super::{Answer, Services};
use crate::cluster::{Heartbeat, NodeInfo, turn_away};
use crate::limits::{head, is_host};
use crate::wire;

pub fn router(services: &Arc<Services>) -> Router {
    let heartbeats = services.clone();
    services
        .open_router()
        .route_with(REGISTER_NODE_MANAGER, services, register)
        .route_parsed(NODE_HEARTBEAT, Heartbeat::decode, move |_, beat| heartbeat(heartbeats.clone(), beat))
        .route_with(UNREGISTER_NODE_MANAGER, services, |services: Arc<Services>, _, request| async move {
            let node = NodeId::from(&*request.node_id);
            services.gate.call(move |cluster| cluster.unregister_node(&node)).await?;
            Ok(Default::default())
        })
}

async fn heartbeat(services: Arc<Services>, heartbeat: Heartbeat) -> Answer<Encoded> {
    let orders = services.gate.call(move |cluster| cluster.heartbeat(heartbeat)).await?;
    Ok(wire::heartbeat_response(&orders))
}

async fn register(
    services: Arc<Services>,
    caller: Arc<Caller>,
    request: RegisterNodeManagerRequestProto,
) -> Answer<RegisterNodeManagerResponseProto> {
    // A standby spares itself the look-ups.
    services.gate.active().await?;
    let id = NodeId::from(&*request.node_id);
    if !is_host(&id.host) {
        let shown = head(&id.host, 255).escape_debug().to_string();
        return Ok(turn_away(&NodeId::new(shown, id.port), "its host is not a name or an address".into()));
    }
    let peer = caller.peer.ip().to_canonical();
    let address = match heddle_rpc::resolve((&*id.host, id.port)).await.ok() {
        Some(address) => address,
        None if services.require_resolvable_nodes => {
            return Ok(turn_away(
                &id,
                format!("hostname cannot be resolved (ip={peer}, hostname={})", id.host),
            ));
        }
        None => {
            warn!("the host of node {id} does not resolve; using {peer}, where it called from");
            SocketAddr::new(peer, id.port)
        }
    };
    let use_ip = services.token_service_uses_ip;
    let service_host = if use_ip { address.ip().to_string() } else { id.host.to_string() };
    let node = NodeInfo {
        token_service: token_service(&service_host, id.port, use_ip).await.map_err(RemoteException::yarn)?,
        rack: services.topology.rack_of(address.ip()).await,
        http_address: format!("{}:{}", id.host, request.http_port()),
        address,
        id,
    };
    services.gate.call(move |cluster| cluster.register_node(node, request)).await
}
