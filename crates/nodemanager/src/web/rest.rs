//! `/ws/v1/node`, apart from logs.

use std::sync::Arc;

use axum::extract::{Path, State};
use heddle_records::{ApplicationId, ContainerId};
use heddle_web::{Call, Document, Exception};

use super::{Web, files, owners};
use crate::state::{ApplicationView, ContainerView};

type Shared = State<Arc<Web>>;
type Answer = Result<Document, Exception>;

const STATE_CLASS: &str =
    "org.apache.hadoop.yarn.server.nodemanager.containermanager.application.ApplicationState";
const STATES: [&str; 6] = [
    "NEW",
    "INITING",
    "RUNNING",
    "FINISHING_CONTAINERS_WAIT",
    "APPLICATION_RESOURCES_CLEANINGUP",
    "FINISHED",
];

pub async fn info(State(web): Shared, call: Call) -> Document {
    let (shell, settings, mut out) = (&web.shell, &web.settings, call.document("nodeInfo"));
    let (health, capacity) = (shell.health_status(), shell.settings.capacity);
    out.text("healthReport", health.health_report());
    // Hadoop multiplies in single precision.
    out.plain(
        "totalVmemAllocatedContainersMB",
        (capacity.memory_mb as f32 * settings.virtual_ratio as f32) as i64,
    );
    out.plain("totalPmemAllocatedContainersMB", capacity.memory_mb);
    out.plain("totalVCoresAllocatedContainers", capacity.vcores);
    out.plain("vmemCheckEnabled", settings.checks_virtual)
        .plain("pmemCheckEnabled", settings.checks_physical);
    out.plain("lastNodeUpdateTime", health.last_health_report_time());
    let types = capacity.by_type().map(|(name, unit, _)| match unit {
        "" => name.to_owned(),
        unit => format!("{name} (unit={unit})"),
    });
    out.text("resourceTypes", types.collect::<Vec<_>>().join(", "))
        .plain("nodeHealthy", health.is_node_healthy());
    out.version("nodeManager").version("hadoop");
    out.text("id", shell.id()).text("nodeHostName", &shell.id().host).plain("nmStartupTime", web.started.0);
    out
}

pub async fn applications(State(web): Shared, call: Call) -> Answer {
    let (state, user) = (call.given("state"), call.parameter("user"));
    if let Some(state) = state.filter(|state| !STATES.contains(state)) {
        return Err(Exception::illegal_argument(format_args!("No enum constant {STATE_CLASS}.{state}")));
    }
    if user == Some("") {
        return Err(Exception::bad_request("Error: You must specify a non-empty string for the user"));
    }
    let mut shown = Vec::new();
    for view in web.application_views().await? {
        let is_chosen = state.is_none_or(|it| it == view.state) && user.is_none_or(|it| it == view.user);
        if is_chosen && (!web.settings.hides_others || web.may_view(&call, view.id).await) {
            shown.push(view);
        }
    }
    let mut out = call.document("apps");
    out.list("app", &shown, write_application);
    Ok(out)
}

pub async fn application(State(web): Shared, call: Call, Path(text): Path<String>) -> Answer {
    let id: ApplicationId = text.parse().map_err(Exception::bad_request)?;
    let view = web.application_views().await?.into_iter().find(|view| view.id == id);
    let view = view.ok_or_else(|| Exception::not_found(format_args!("app with id {text} not found")))?;
    let mut out = call.document("app");
    write_application(&mut out, &view);
    Ok(out)
}

pub async fn containers(State(web): Shared, call: Call) -> Answer {
    let mut shown = Vec::new();
    for view in web.shell.update(|node, _| node.container_views()) {
        let may_view = web.may_view(&call, view.id.application()).await;
        if may_view || !web.settings.hides_others {
            shown.push(web.disclose(view, may_view).await?);
        }
    }
    let mut out = call.document("containers");
    out.list("container", &shown, |out, (view, logs)| web.write_container(out, &call, view, logs));
    Ok(out)
}

pub async fn container(State(web): Shared, call: Call, Path(text): Path<String>) -> Answer {
    let id = container_id(&text)?;
    let view = web.shell.update(|node, _| node.container_view(id));
    let view =
        view.ok_or_else(|| Exception::not_found(format_args!("container with id, {text}, not found")))?;
    let (view, logs) = web.disclose(view, web.may_view(&call, id.application()).await).await?;
    let mut out = call.document("container");
    web.write_container(&mut out, &call, &view, &logs);
    Ok(out)
}

/// Hadoop lists only the services of a manifest, and Heddle reads none.
pub async fn services() -> Exception {
    Exception::bad_request("Auxiliary services manifest is not enabled")
}

pub fn container_id(text: &str) -> Result<ContainerId, Exception> {
    text.parse().map_err(|_| Exception::bad_request(format_args!("invalid container id, {text}")))
}

fn write_application(out: &mut Document, view: &ApplicationView) {
    out.text("id", view.id).text("state", view.state).text("user", &view.user);
    out.texts("containerids", view.containers.iter().map(ContainerId::to_string));
}

impl Web {
    /// As in Hadoop, an ended application is listed for as long as its logs are here.
    async fn application_views(&self) -> Result<Vec<ApplicationView>, Exception> {
        let mut views = self.shell.update(|node, _| node.application_views());
        let mut ended = self.on_disk(owners::sweep).await?;
        ended.retain(|(id, _)| views.iter().all(|view| view.id != *id));
        views.extend(ended.into_iter().map(|(id, header)| ApplicationView {
            id,
            user: header.owner.clone(),
            state: "FINISHED",
            containers: Vec::new(),
        }));
        Ok(views)
    }

    async fn may_view(&self, call: &Call, id: ApplicationId) -> bool {
        self.settings.viewers.admit(&call.user, self.shell.owners.of(id).as_deref()).await
    }

    /// What the caller learns of a container, and the names of its logs. Diagnostics quote the end of stderr.
    async fn disclose(
        &self,
        view: ContainerView,
        may_view: bool,
    ) -> Result<(ContainerView, Vec<String>), Exception> {
        if !may_view {
            return Ok((ContainerView { diagnostics: Default::default(), ..view }, Vec::new()));
        }
        let id = view.id;
        let names =
            self.on_disk(move |shell| files::list(shell, id).into_iter().map(|(name, _)| name).collect());
        Ok((view, names.await?))
    }

    fn write_container(&self, out: &mut Document, call: &Call, view: &ContainerView, logs: &[String]) {
        let ContainerView { id, user, size, .. } = view;
        out.text("id", id).text("state", format!("{:?}", view.stage).to_uppercase());
        out.plain("exitCode", view.exit_status).text("diagnostics", &view.diagnostics).text("user", user);
        out.plain("totalMemoryNeededMB", size.memory_mb).plain("totalVCoresNeeded", size.vcores);
        out.text("executionType", &view.execution_type);
        out.text("containerLogsLink", format_args!("{}/node/containerlogs/{id}/{user}", call.origin));
        out.text("nodeId", self.shell.id()).texts("containerLogFiles", logs);
    }
}
