//! The calls that start and stop containers, with the real checks of their tokens.

use std::rc::Rc;

use hadoop_protos::yarn::{
    ContainerExceptionMapProto, ContainerTokenIdentifierProto, StartContainersRequestProto,
    StartContainersResponseProto, StringBytesMapProto,
};
use heddle_nodemanager::pure::Admission;
use heddle_records::{ContainerId, NodeId, field};
use heddle_rpc::{CallError, RemoteException, class};
use heddle_security::{NodeToken, Token};

use super::Daemon;
use crate::process::{Process, note};
use crate::world::World;

const SHUFFLE_PORT: [u8; 4] = 13562_i32.to_be_bytes();

type Answer<T> = Result<T, RemoteException>;

#[derive(Clone)]
pub struct NodeClient {
    world: Rc<World>,
    caller: Rc<Process>,
    node: NodeId,
    token: Rc<Token>,
}

impl NodeClient {
    pub fn new(world: &Rc<World>, caller: &Rc<Process>, node: &NodeId, token: Token) -> Self {
        Self { world: world.clone(), caller: caller.clone(), node: node.clone(), token: Rc::new(token) }
    }

    pub async fn start(
        &self,
        request: StartContainersRequestProto,
    ) -> Result<StartContainersResponseProto, CallError> {
        self.call("startContainers", move |daemon, login| daemon.start_container(login, &request)).await
    }

    pub async fn stop(&self, id: ContainerId) -> Result<(), CallError> {
        let stop = move |daemon: &Rc<Daemon>, login: &NodeToken| {
            Ok(daemon.update(|node, now| node.stop(login.attempt, id, now))?)
        };
        self.call("stopContainers", stop).await
    }

    async fn call<T: 'static>(
        &self,
        method: &'static str,
        serve: impl Fn(&Rc<Daemon>, &NodeToken) -> Answer<T> + 'static,
    ) -> Result<T, CallError> {
        let (daemon, token) = (self.world.machine(&self.node.host).daemon(), self.token.clone());
        let mut server = daemon.process.clone();
        if daemon.id != self.node {
            // Nothing listens on an earlier daemon's port.
            server = Process::new(&*server.name, &server.host, &server.time);
            server.exit(0);
        }
        let serve = async move || {
            daemon.keys.borrow().node_token_owner(&token.identifier)?;
            serve(&daemon, &NodeToken::decode(&token.identifier)?)
        };
        self.world.call(&self.caller, &server, method, serve).await
    }
}

impl Daemon {
    fn start_container(
        self: &Rc<Self>,
        login: &NodeToken,
        request: &StartContainersRequestProto,
    ) -> Answer<StartContainersResponseProto> {
        let grant =
            self.keys.borrow().verify_container_token(&request.start_container_request[0].container_token)?;
        let id = ContainerId::from(&*grant.containerId);
        let mut response = StartContainersResponseProto::new();
        match self.admit(login, id, grant) {
            Ok(()) => self.world.tempt_fate(&self.process, 0.02),
            Err(refusal) if refusal.is(class::INVALID_TOKEN) => return Err(refusal),
            Err(refusal) => {
                note!(self.process, "refuses {id}: {}", refusal.message);
                response.failed_requests.push(ContainerExceptionMapProto {
                    container_id: field(id),
                    exception: field(refusal),
                    ..Default::default()
                });
            }
        }
        response.services_meta_data.push(StringBytesMapProto {
            key: Some(heddle_shuffle::SERVICE_NAME.into()),
            value: Some(SHUFFLE_PORT.to_vec().into()),
            ..Default::default()
        });
        Ok(response)
    }

    fn admit(
        self: &Rc<Self>,
        login: &NodeToken,
        id: ContainerId,
        grant: ContainerTokenIdentifierProto,
    ) -> Answer<()> {
        self.update(|node, now| {
            if node.has_admitted_before(login.attempt, &grant) {
                return Ok(());
            }
            node.authorize_start(login.attempt, &grant, now)?;
            self.keys.borrow_mut().use_for(login, node, |_| {
                self.record_admission(&grant).ok_or_else(|| RemoteException::io("no space left"))
            })?;
            if node.start(grant, now) == Admission::Launch {
                self.launch(id);
            }
            Ok(())
        })
    }
}
