//! A ResourceManager, a NodeManager and a history server in this process, for as long as some work takes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use hadoop_protos::yarn::{GetApplicationsRequestProto, YarnApplicationStateProto as State};
use heddle_conf::addresses::RmService;
use heddle_conf::keys::addresses::NM_ADDRESS;
use heddle_conf::keys::nodemanager::WEB_ADDRESS;
use heddle_conf::{Configuration, Daemon};
use heddle_history_server::HistoryServer;
use heddle_nodemanager::NodeManager;
use heddle_records::ApplicationId;
use heddle_resourcemanager::ResourceManager;
use heddle_rpc::protocols::client::GET_APPLICATIONS;
use heddle_rpc::{Link, Retry};
use heddle_security::Identity;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::site::Site;
use crate::daemons;

/// A job's client hears of the end before the ResourceManager does. Cut off in between, the job would count as unfinished.
const LEAVE_TIME: Duration = Duration::from_secs(2);

/// Gives `work` the cluster's configuration folder. Without a `home`, nothing of the cluster outlasts it.
pub async fn with_cluster(
    base: Option<&Path>,
    home: Option<&Path>,
    work: impl AsyncFnOnce(&Path) -> Result<ExitCode>,
) -> Result<ExitCode> {
    if let Some(home) = home {
        return run(Site::create(&std::path::absolute(home)?, base, true)?, work).await;
    }
    let private = fs::Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("heddle-local-").permissions(private).tempdir()?.keep();
    let outcome = async { run(Site::create(&scratch, base, false)?, work).await }.await;
    if let Err(error) = heddle_fs::remove_tree(&scratch) {
        warn!("cannot remove {}: {error}", scratch.display());
    }
    outcome
}

async fn run(mut site: Site, work: impl AsyncFnOnce(&Path) -> Result<ExitCode>) -> Result<ExitCode> {
    // The site has each key in its own file, where every daemon reads it alike. So one reading serves both.
    let conf = daemons::load(site.dir(), Daemon::ResourceManager)?;
    let (history, manager) = (HistoryServer::bind(conf.clone()).await?, ResourceManager::bind(conf).await?);
    let addresses = manager.addresses().map(|(service, address)| (service.key(), address));
    site.announce(addresses.chain(history.addresses()).map(|(key, address)| (key, address.port())))?;
    let node = NodeManager::bind(daemons::load(site.dir(), Daemon::NodeManager)?).await?;
    site.announce([(&NM_ADDRESS, node.node_id().port), (&WEB_ADDRESS, node.http_port())])?;

    // The node stops first, since it takes leave of the ResourceManager.
    let (stop_node, stop_manager, ready) = (CancellationToken::new(), CancellationToken::new(), node.ready());
    let run_manager = async {
        let _then = stop_node.drop_guard_ref();
        manager.run(stop_manager.clone()).await
    };
    let run_node = async {
        let _then = stop_manager.drop_guard_ref();
        node.run(stop_node.clone()).await
    };
    let run_history = async {
        let _then = stop_node.drop_guard_ref();
        history.run(stop_node.clone()).await
    };
    let serve_user = async {
        let _then = stop_node.drop_guard_ref();
        let work = async {
            ready.await;
            let outcome = work(site.dir()).await;
            _ = timeout(2 * LEAVE_TIME, take_leave(site.dir())).await;
            outcome
        };
        stop_manager.run_until_cancelled(work).await
    };
    let (manager, node, history, outcome) = tokio::join!(run_manager, run_node, run_history, serve_user);
    manager?;
    node?;
    history?;
    outcome.unwrap_or_else(|| Err(anyhow!("the cluster stopped before the command ended")))
}

/// Waits a moment for running applications, and names those that the cluster's end cuts off. Their clients, if
/// interrupted, have just said that they go on.
async fn take_leave(conf_dir: &Path) -> Result<()> {
    let conf = Configuration::load(conf_dir)?;
    let mut link = Link::to_resource_managers(&conf, RmService::Client, Identity::of_user(&conf)?.login())?;
    let mut list = async |states: &[State]| {
        let application_states = states.iter().map(|&state| state.into()).collect();
        let request = GetApplicationsRequestProto { application_states, ..Default::default() };
        link.call(GET_APPLICATIONS, &request, Retry::WhileUnavailable).await.map(|reply| reply.applications)
    };
    let deadline = Instant::now() + LEAVE_TIME;
    while Instant::now() < deadline && !list(&[State::RUNNING]).await?.is_empty() {
        sleep(Duration::from_millis(2)).await;
    }
    let unfinished = list(&[State::NEW_SAVING, State::SUBMITTED, State::ACCEPTED, State::RUNNING]).await?;
    for id in unfinished.iter().filter_map(|report| report.applicationId.as_ref()) {
        tell!("heddle: {} has not finished, and stops with the cluster", ApplicationId::from(id));
    }
    Ok(())
}
