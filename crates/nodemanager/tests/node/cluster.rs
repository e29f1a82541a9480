//! The node under test, and the peers that it talks to.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use hadoop_protos::yarn::*;
use heddle_conf::{Configuration, Daemon, Environment};
use heddle_nodemanager::{Error, NodeManager};
use heddle_records::{ApplicationId, AttemptId, ContainerId, Millis, NodeId, Resource, field};
use heddle_rpc::protocols::{container_management, resource_tracker};
use heddle_rpc::{Authentication, Client, NoProxyUsers, RemoteException, Router, Server};
use heddle_security::{ContainerToken, KeyMaker, MasterKey, NodeToken};
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub const RM_IDENTIFIER: i64 = 1_700_000_000_000;
pub const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: RM_IDENTIFIER, id: 1 };
pub const ATTEMPT: AttemptId = AttemptId { application: APPLICATION, number: 1 };

/// Polls until `probe` gives a value. The deadline only keeps a broken test from hanging.
pub async fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(value) = probe() {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("still waiting for {what}");
}

/// What the scripted ResourceManager has heard, and what it will say.
pub struct Script {
    pub identifier: i64,
    pub container_key: MasterKey,
    pub node_key: MasterKey,
    pub interval_ms: i64,
    pub is_standby: bool,
    pub refusal: Option<String>,
    /// The next heartbeats' answers.
    pub orders: VecDeque<NodeHeartbeatResponseProto>,
    /// How many of the next heartbeats that carry an end fail.
    pub ends_to_lose: usize,
    pub registrations: Vec<RegisterNodeManagerRequestProto>,
    pub last_heartbeat: NodeHeartbeatRequestProto,
    pub ended: BTreeMap<ContainerId, ContainerStatusProto>,
    /// Each report of a grown container, with its memory.
    pub increased: Vec<(ContainerId, i64)>,
    pub log_reports: Vec<LogAggregationReportProto>,
    pub is_unregistered: bool,
    response_id: i32,
}

pub struct ResourceManager {
    pub address: SocketAddr,
    script: Arc<Mutex<Script>>,
    _serving: DropGuard,
}

impl ResourceManager {
    pub async fn start() -> Self {
        let server = Server::bind("127.0.0.1:0", Default::default()).await.unwrap();
        let script = Arc::new(Mutex::new(Script {
            identifier: RM_IDENTIFIER,
            container_key: KeyMaker::default().generate(),
            node_key: KeyMaker::default().generate(),
            interval_ms: 20,
            is_standby: false,
            refusal: None,
            orders: VecDeque::new(),
            ends_to_lose: 0,
            registrations: Vec::new(),
            last_heartbeat: Default::default(),
            ended: BTreeMap::new(),
            increased: Vec::new(),
            log_reports: Vec::new(),
            is_unregistered: false,
            response_id: 0,
        }));
        let router = Router::new(Authentication::simple(Arc::new(NoProxyUsers)))
            .route_with(resource_tracker::REGISTER_NODE_MANAGER, &script, async |script, _, request| {
                script.lock().register(request)
            })
            .route_with(resource_tracker::NODE_HEARTBEAT, &script, async |script, _, request| {
                script.lock().heartbeat(request)
            })
            .route_with(resource_tracker::UNREGISTER_NODE_MANAGER, &script, async |script, _, _| {
                script.lock().is_unregistered = true;
                Ok(Default::default())
            });
        let (address, stop) = (server.local_addr(), CancellationToken::new());
        tokio::spawn(server.serve(router, stop.clone()));
        Self { address, script, _serving: stop.drop_guard() }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock()
    }

    /// Returns once the node has obeyed, which its next heartbeat shows.
    pub async fn order(&self, response: NodeHeartbeatResponseProto) {
        self.script().orders.extend([response, Default::default()]);
        eventually("the order to be taken", || self.script().orders.is_empty().then_some(())).await;
    }
}

impl Script {
    fn check_active(&self) -> Result<(), RemoteException> {
        if self.is_standby { Err(RemoteException::standby("standby")) } else { Ok(()) }
    }

    fn register(
        &mut self,
        request: RegisterNodeManagerRequestProto,
    ) -> Result<RegisterNodeManagerResponseProto, RemoteException> {
        self.check_active()?;
        self.registrations.push(request);
        self.response_id = 0;
        Ok(RegisterNodeManagerResponseProto {
            container_token_master_key: field(&self.container_key),
            nm_token_master_key: field(&self.node_key),
            rm_identifier: Some(self.identifier),
            nodeAction: self.refusal.as_ref().map(|_| NodeActionProto::SHUTDOWN.into()),
            diagnostics_message: self.refusal.clone(),
            ..Default::default()
        })
    }

    fn heartbeat(
        &mut self,
        request: NodeHeartbeatRequestProto,
    ) -> Result<NodeHeartbeatResponseProto, RemoteException> {
        self.check_active()?;
        if self.registrations.is_empty() || request.node_status.response_id() != self.response_id {
            return Ok(action(NodeActionProto::RESYNC));
        }
        let statuses = request.node_status.containersStatuses.iter();
        for end in statuses.filter(|status| status.state() == ContainerStateProto::C_COMPLETE) {
            if self.ends_to_lose > 0 {
                self.ends_to_lose -= 1;
                return Err(RemoteException::io("lost"));
            }
            self.ended.insert((&*end.container_id).into(), end.clone());
        }
        let increased = request.node_status.increased_containers.iter();
        self.increased.extend(increased.map(|grown| ((&*grown.id).into(), grown.resource.memory())));
        self.log_reports.extend_from_slice(&request.log_aggregation_reports_for_apps);
        self.last_heartbeat = request;
        self.response_id += 1;
        Ok(NodeHeartbeatResponseProto {
            response_id: Some(self.response_id),
            nextHeartBeatInterval: Some(self.interval_ms),
            container_token_master_key: field(&self.container_key),
            nm_token_master_key: field(&self.node_key),
            ..self.orders.pop_front().unwrap_or_default()
        })
    }
}

pub fn action(action: NodeActionProto) -> NodeHeartbeatResponseProto {
    NodeHeartbeatResponseProto { nodeAction: Some(action.into()), ..Default::default() }
}

/// A configuration folder with two local folders and a log folder beside it.
pub struct Site {
    pub rm: ResourceManager,

    settings: Vec<(String, String)>,
    root: TempDir,
}

impl Site {
    pub async fn new() -> Self {
        let site =
            Self { rm: ResourceManager::start().await, settings: Vec::new(), root: TempDir::new().unwrap() };
        fs::create_dir(site.path("conf")).unwrap();
        let (tracker, root) = (site.rm.address, site.root.path().display().to_string());
        site.set(".yarn.resourcemanager.resource-tracker.address", tracker)
            .set("local-dirs", format!("{root}/local1, {root}/local2/"))
            .set("log-dirs", format!("file://{root}/logs"))
            .set("disk-health-checker.max-disk-utilization-per-disk-percentage", 100)
            .set(".heddle.nodemanager.disk-warning-percentage", 0)
            .set("aux-services", "mapreduce_shuffle")
            .set("webapp.address", "127.0.0.1:0")
            .set(".mapreduce.shuffle.port", 0)
    }

    /// A name without a dot in front is below `yarn.nodemanager`.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        let name = name.strip_prefix('.').map_or_else(|| format!("yarn.nodemanager.{name}"), str::to_owned);
        self.settings.push((name, value.to_string()));
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        path
    }

    /// As the daemon would see it if started with an empty environment.
    pub fn conf(&self) -> Configuration {
        let environment = Environment::from_vars::<String, String>([]);
        let mut conf =
            Configuration::load_in(&self.path("conf"), Some(Daemon::NodeManager), environment).unwrap();
        for (name, value) in &self.settings {
            conf.set(name, value);
        }
        conf
    }

    pub async fn start(self) -> Node {
        let manager = NodeManager::bind(self.conf()).await.unwrap();
        let (id, ready, shutdown) = (manager.node_id().clone(), manager.ready(), CancellationToken::new());
        let running = tokio::spawn(manager.run(shutdown.clone()));
        tokio::time::timeout(Duration::from_secs(60), ready).await.unwrap();
        Node { site: self, id, shutdown, running: Some(running), next_container: AtomicI64::new(1) }
    }
}

pub struct Node {
    pub site: Site,
    pub id: NodeId,
    shutdown: CancellationToken,
    running: Option<JoinHandle<Result<(), Error>>>,
    next_container: AtomicI64,
}

impl Node {
    pub fn client_with(&self, key: &MasterKey, attempt: AttemptId, node: &NodeId) -> Client {
        let token = NodeToken::issue(key, attempt, node, "alice", "");
        Client::new(&self.id, token.login("alice"), Default::default())
    }

    pub fn master(&self) -> Client {
        self.client_with(&self.site.rm.script().node_key, ATTEMPT, &self.id)
    }

    pub fn grant(&self) -> ContainerTokenIdentifierProto {
        ContainerTokenIdentifierProto {
            containerId: field(ATTEMPT.container(0, self.next_container.fetch_add(1, Ordering::Relaxed))),
            nmHostAddr: Some(self.id.to_string()),
            appSubmitter: Some("alice".into()),
            resource: field(Resource::new(1024, 1)),
            expiryTimeStamp: Some((Millis::now() + Duration::from_secs(600)).0),
            rmIdentifier: Some(self.site.rm.script().identifier),
            ..Default::default()
        }
    }

    pub fn request(
        &self,
        grant: ContainerTokenIdentifierProto,
        context: Context,
    ) -> StartContainerRequestProto {
        StartContainerRequestProto {
            container_token: field(ContainerToken::issue(
                &self.site.rm.script().container_key,
                grant,
                "node",
            )),
            container_launch_context: field(context),
            ..Default::default()
        }
    }

    pub async fn start(&self, context: Context) -> ContainerId {
        start(&self.master(), self.request(self.grant(), context)).await.unwrap()
    }

    pub async fn start_script(&self, script: &str) -> ContainerId {
        self.start(self.script(script)).await
    }

    /// A container that runs `script` with `$OUT` naming the site's folder.
    pub fn script(&self, script: &str) -> Context {
        let file = self.site.write(&format!("script{}", self.next_container.load(Ordering::Relaxed)), script);
        let mut context = command(&format!("bash {} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr", file.display()));
        context.environment = variables(&[("OUT", &self.site.root.path().to_string_lossy())]);
        context
    }

    /// The status that reaches the ResourceManager.
    pub async fn end_of(&self, id: ContainerId) -> ContainerStatusProto {
        eventually("the container's end", || self.site.rm.script().ended.get(&id).cloned()).await
    }

    pub async fn stop(&self, id: ContainerId) {
        let request = StopContainersRequestProto { container_id: vec![id.into()], ..Default::default() };
        let response = self.master().call(container_management::STOP_CONTAINERS, &request).await.unwrap();
        assert_eq!(response.succeeded_requests, request.container_id);
    }

    pub fn log_dir(&self, id: ContainerId) -> PathBuf {
        self.site.path(&format!("logs/{}/{id}", id.application()))
    }

    /// Runs a container to a good end, and returns its `stdout`.
    pub async fn output_of(&self, context: Context) -> String {
        let id = self.start(context).await;
        let end = self.end_of(id).await;
        assert_eq!(end.exit_status(), 0, "{}", end.diagnostics());
        fs::read_to_string(self.log_dir(id).join("stdout")).unwrap()
    }

    /// The pids that a container has written to `$OUT/pids`, once there are `count`.
    pub async fn pids(&self, count: usize) -> Vec<i32> {
        eventually("the container's pids", || {
            let text = fs::read_to_string(self.site.path("pids")).ok()?;
            Some(text.lines().flat_map(str::parse).collect::<Vec<_>>()).filter(|pids| pids.len() >= count)
        })
        .await
    }

    pub async fn finished(&mut self) -> Result<(), Error> {
        self.running.take().unwrap().await.unwrap()
    }

    /// For a node that has been shut down.
    pub async fn start_again(self) -> Self {
        Self { next_container: self.next_container, ..self.site.start().await }
    }

    pub async fn shut_down(&mut self) {
        self.shutdown.cancel();
        self.finished().await.unwrap();
    }
}

pub type Context = ContainerLaunchContextProto;

pub fn command(text: &str) -> Context {
    Context { command: vec![text.into()], ..Default::default() }
}

pub fn variables(pairs: &[(&str, &str)]) -> Vec<StringStringMapProto> {
    let entry = |&(name, value): &(&str, &str)| StringStringMapProto {
        key: Some(name.into()),
        value: Some(value.into()),
        ..Default::default()
    };
    pairs.iter().map(entry).collect()
}

/// Starts one container. The error is the whole call's, or that container's.
pub async fn start(
    client: &Client,
    request: StartContainerRequestProto,
) -> Result<ContainerId, RemoteException> {
    let request =
        StartContainersRequestProto { start_container_request: vec![request], ..Default::default() };
    let response = client.call(container_management::START_CONTAINERS, &request).await;
    let response = response.map_err(|error| error.remote().unwrap_or_else(|| panic!("{error}")).clone())?;
    match response.failed_requests.first() {
        Some(failure) => Err((&*failure.exception).into()),
        None => Ok((&response.succeeded_requests[0]).into()),
    }
}

pub fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
