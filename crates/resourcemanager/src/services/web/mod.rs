//! The HTTP server, and `/ws/v1/cluster`. Handlers copy views out of the cluster; `heddle_rm_rest` writes them.

mod applications;
mod changes;
mod instruments;
mod labels;
mod listing;
mod pages;
mod queue_settings;
mod reports;
mod snapshot;
mod standby;
mod tokens;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, get, post, put};
use heddle_conf::addresses::{RmService, rm_bind_address};
use heddle_conf::keys::{resourcemanager as keys, store};
use heddle_conf::{ConfError, Configuration, Daemon};
use heddle_pages::Usage;
use heddle_records::Millis;
use heddle_rm_rest::failure::Failure;
use heddle_rpc::Caller;
use heddle_web::{Authorities, Document, Exception, Policy, Server};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::listing::Listing;
pub use self::queue_settings::ChangePolicy;
use self::reports::Snapshots;
use self::standby::Peers;
use super::Services;
use crate::Error;
use crate::cluster::{Cluster, Requester};
use crate::owner::Party;

/// At this much nicer, the server gets a tenth of a core that the scheduler wants too.
const NICENESS: i32 = 10;
/// The target of operators' changes in the audit log.
const WEB_SERVICE: &str = "RMWebService";
const NO_STORE: &str = "org.apache.hadoop.yarn.server.resourcemanager.recovery.NullRMStateStore";

/// Paths of Hadoop's for what Heddle lacks.
const LACKING: [(&str, &str); 6] = [
    ("/reservation/{call}", "reservations"),
    ("/scheduler/activities", ACTIVITIES),
    ("/scheduler/bulk-activities", ACTIVITIES),
    ("/scheduler/app-activities", ACTIVITIES),
    ("/scheduler/app-activities/{application}", ACTIVITIES),
    ("/scheduler/logs", "dumps of the scheduler's log"),
];
const ACTIVITIES: &str = "scheduler activities; an application's diagnostics say why it waits";

type Shared = State<Arc<Web>>;
type Answer<T = Document> = Result<T, Failure>;

pub struct Web {
    services: Arc<Services>,
    peers: Peers,
    listing: Listing,
    snapshots: Snapshots,
    usage: Mutex<Usage>,
    started: Millis,
    daemon_user: String,
    store_class: String,
    hides_others: bool,
    takes_submissions: bool,
    log_server: Option<String>,
    change_policy: ChangePolicy,
}

/// Where the key leaves the port open, `conf` gets the one chosen, since links name it.
pub async fn bind(conf: &mut Configuration, id: Option<&str>) -> Result<Server, Error> {
    let (key, mut address) = (RmService::Web.key_name(conf, id), rm_bind_address(conf, RmService::Web, id)?);
    let server = match Server::bind(&address, Policy::from_conf(conf, Daemon::ResourceManager)?).await {
        Ok(server) => server,
        Err(cause) => return Err(Error::Listen { key, address, cause }),
    };
    if address.port == 0 {
        address.port = server.local_addr().port();
        conf.set(&key, address);
    }
    Ok(server)
}

pub fn authorities(services: &Arc<Services>) -> Authorities {
    let users = &services.users;
    Authorities {
        groups: users.groups.clone(),
        proxy_users: Some(users.proxy_users.clone()),
        tokens: Some(services.delegation()),
    }
}

pub fn router(
    services: &Arc<Services>,
    servers: &[(RmService, heddle_rpc::Server, heddle_rpc::Router)],
    traffic: Arc<heddle_web::metrics::Traffic>,
) -> Result<Router, ConfError> {
    let web = Arc::new(Web::new(services.clone())?);
    let site = heddle_pages::resource_manager(&services.conf)?;
    tokio::spawn(pages::record_usage(Arc::downgrade(&web)));
    let of_active = site
        .of_active
        .with_state(())
        .nest("/cluster/data", pages::routes())
        .nest("/ws/v1/cluster", cluster_routes())
        .layer(from_fn_with_state(web.clone(), count_changes))
        .route_layer(from_fn_with_state(web.clone(), standby::redirect_unless_active));
    // A standby answers these itself.
    let of_either = site.of_either.with_state(()).route("/ws/v1/cluster/info", get(reports::info));
    Ok(instruments::router(&web, servers, traffic)?.merge(of_active.merge(of_either).with_state(web)))
}

fn cluster_routes() -> Router<Arc<Web>> {
    let of_application = Router::new()
        .route("/", get(applications::one))
        .route("/state", get(applications::state).put(changes::kill))
        .route("/queue", get(applications::queue).put(changes::move_application))
        .route("/priority", get(applications::priority).put(changes::set_priority))
        .route("/timeouts", get(applications::timeouts))
        .route("/timeouts/{kind}", get(applications::timeout))
        .route("/timeout", put(changes::set_deadline))
        .route("/appattempts", get(applications::attempts))
        .route("/appattempts/{attempt}", get(applications::attempt))
        .route("/appattempts/{attempt}/containers", get(applications::containers))
        .route("/appattempts/{attempt}/containers/{container}", get(applications::container));
    let routes = Router::new()
        .route("/", get(reports::info))
        .route("/userinfo", get(reports::user))
        .route("/metrics", get(reports::metrics))
        .route("/scheduler", get(reports::scheduler))
        .route("/scheduler-overview", get(reports::overview))
        .route("/queues/{queue}/access", get(reports::access))
        .route("/nodes", get(reports::nodes))
        .route("/nodes/{node}", get(reports::node))
        .route("/nodes/{node}/resource", post(changes::resize_node))
        .route("/apps", get(applications::list).post(changes::submit))
        .route("/apps/new-application", post(changes::new_application))
        .nest("/apps/{application}", of_application)
        .route("/appstatistics", get(applications::statistics))
        .route("/containers/{container}/signal/{command}", post(changes::signal))
        .merge(labels::routes())
        .merge(tokens::routes())
        .merge(queue_settings::routes());
    LACKING.into_iter().fold(routes, |routes, (path, what)| {
        routes
            .route(path, any(async move || Exception::bad_request(format!("Heddle does not support {what}"))))
    })
}

/// Serves on a thread of its own, which gives way to the scheduler's: no number of readers can take their time.
/// The receiver fails once the port is closed.
pub fn start(
    server: Server,
    router: Router,
    shutdown: CancellationToken,
) -> Result<oneshot::Receiver<()>, Error> {
    let (runtime, (ending, ended)) = (
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Thread)?,
        oneshot::channel::<()>(),
    );
    let serve = move || {
        // On Linux this concerns the calling thread alone.
        _ = rustix::process::nice(NICENESS);
        runtime.block_on(server.serve(router, shutdown));
        runtime.shutdown_background();
        drop(ending);
    };
    std::thread::Builder::new().name("web".into()).spawn(serve).map_err(Error::Thread)?;
    Ok(ended)
}

async fn count_changes(State(web): Shared, request: Request, next: Next) -> Response {
    let is_read = request.method().is_safe();
    let response = next.run(request).await;
    if !is_read && response.status().is_success() {
        web.services.changes.fetch_add(1, Relaxed);
    }
    response
}

impl Web {
    fn new(services: Arc<Services>) -> Result<Self, ConfError> {
        let conf = &services.conf;
        let daemon_user = services.users.identity.user().to_owned();
        Ok(Self {
            peers: Peers::from_conf(conf, services.gate.id.as_deref(), services.users.identity.login())?,
            listing: Listing::default(),
            snapshots: Snapshots::default(),
            usage: Mutex::default(),
            started: Millis::now(),
            daemon_user,
            store_class: if conf.get(&store::RECOVERY)? { conf.get(&store::CLASS)? } else { NO_STORE.into() },
            hides_others: conf.get(&keys::HIDE_OTHERS_APPLICATIONS)?,
            takes_submissions: conf.get(&keys::REST_SUBMISSIONS)?,
            log_server: conf.get(&keys::LOG_LINK_BASE)?,
            change_policy: ChangePolicy::from_conf(conf, services.queues.has_store())?,
            services,
        })
    }

    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Cluster) -> T + Send + 'static,
    ) -> Result<T, Exception> {
        self.services
            .gate
            .call_for(Party::ANYONE, work)
            .await
            .map_err(|refusal| Exception::runtime(refusal.message))
    }

    async fn ask_as<T: Send + 'static>(
        &self,
        caller: Arc<Caller>,
        work: impl FnOnce(&mut Cluster, &Requester) -> T + Send + 'static,
    ) -> Result<T, Exception> {
        let requester = self.services.requester(caller).await;
        self.services.in_turn(requester, work).await.map_err(|refusal| Exception::runtime(refusal.message))
    }

    async fn is_admin(&self, caller: &Arc<Caller>) -> bool {
        self.services.users.is_admin(caller.clone()).await
    }
}

fn filled(mut document: Document, fill: impl FnOnce(&mut Document)) -> Answer {
    fill(&mut document);
    Ok(document)
}

/// Hadoop's status for most failures that it has no word for.
fn failed(message: impl std::fmt::Display) -> Exception {
    Exception::general(StatusCode::SERVICE_UNAVAILABLE, message)
}
