//! What the pages read besides the REST API: a short form of the list, the queues of any scheduler in one shape,
//! and use over time. These formats belong to the pages, and change with them.

use std::sync::{Arc, Weak};

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hadoop_protos::yarn::FinalApplicationStatusProto::APP_SUCCEEDED;
use heddle_pages::{Sample, Usage};
use heddle_records::{Millis, Resource};
use heddle_rm_rest::documents::application::ApplicationView;
use heddle_scheduler::QueueDetails;
use heddle_web::{Call, Exception};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Answer, Shared, Web, applications, reports};
use crate::cluster::Cluster;

/// The characters of an application's diagnostics that the list shows.
const NOTE: usize = 160;

pub fn routes() -> Router<Arc<Web>> {
    Router::new().route("/applications", get(list)).route("/queues", get(queues)).route("/usage", get(usage))
}

/// Goes on while `web` is served. The time as a standby stays a gap.
pub async fn record_usage(web: Weak<Web>) {
    while let Some(web) = web.upgrade() {
        if web.services.gate.is_active()
            && let Ok(sample) = web.ask(|cluster| sample(cluster)).await
        {
            web.usage.lock().add(Millis::now(), sample);
        }
        drop(web);
        sleep(Usage::INTERVAL).await;
    }
}

fn sample(cluster: &Cluster) -> Sample {
    let view = cluster.metrics_view();
    let (root, whole) = (&view.root, view.all_partitions.map(|(usage, _)| usage));
    Sample {
        used: whole.map_or(root.allocated, |usage| usage.used),
        pending: root.partitions.iter().map(|partition| partition.pending).sum(),
        total: whole.map_or(root.partitions[0].total, |usage| usage.total),
        running_applications: root.applications.running,
        waiting_applications: root.applications.pending,
    }
}

async fn usage(State(web): Shared, call: Call) -> Answer<Response> {
    let seconds = call.given("seconds").and_then(|text| text.parse::<u32>().ok());
    let seconds = seconds.ok_or_else(|| Exception::bad_request("seconds must be a whole number"))?;
    let (step, points) = web.usage.lock().last(seconds.into());
    Ok(answer(json!({"step": step, "points": points}).to_string()))
}

async fn list(State(web): Shared, call: Call) -> Answer<Response> {
    let chosen = applications::chosen(web, &call).await?;
    let rows = chosen.map(|(it, may_view)| if may_view { row(&it.view) } else { row(&it.view.withheld()) });
    Ok(answer(format!("[{}]", Vec::from_iter(rows).join(","))))
}

fn row(view: &ApplicationView) -> String {
    let (used, status) = (view.usage.unwrap_or_default().used, format!("{:?}", view.final_status));
    // The viewer of a view without a start may not see its diagnostics.
    let is_notable = view.final_status != APP_SUCCEEDED && view.start_time != Millis(0);
    let note = view.diagnostics.trim_start().chars().take(if is_notable { NOTE } else { 0 });
    let row = (
        view.id.to_string(),
        &view.name,
        &view.user,
        &*view.queue,
        &view.kind,
        view.tags.join(" "),
        format!("{:?}", view.state),
        status.trim_start_matches("APP_"),
        view.progress,
        view.start_time.0,
        view.elapsed_millis,
        used.memory_mb,
        used.vcores,
        String::from_iter(note.take_while(|&letter| letter != '\n')),
    );
    serde_json::to_string(&row).expect("a tuple of texts and numbers has a JSON form")
}

async fn queues(State(web): Shared) -> Answer<Response> {
    let view = reports::scheduler_view(&web).await?;
    let (mut rows, mut rest) = (Vec::new(), vec![&view.root]);
    while let Some(details) = rest.pop() {
        rows.push(queue(details));
        rest.extend(details.children.iter().rev());
    }
    Ok(answer(json!({"scheduler": format!("{:?}", view.kind), "queues": rows}).to_string()))
}

fn queue(QueueDetails { config, report, partitions, users, .. }: &QueueDetails) -> Value {
    let amount = |amount: Resource| [amount.memory_mb, amount.vcores];
    let shares = report.partitions.iter().zip(partitions).map(|(part, details)| {
        let of_capacity = (part.capacities.effective_minimum, part.capacities.effective_maximum);
        let (guaranteed, maximum) = report.fair.map_or(of_capacity, |fair| (fair.steady, fair.maximum));
        json!({
            "label": &*part.label,
            "total": amount(part.total),
            "used": amount(part.used),
            "pending": amount(part.pending),
            "guaranteed": amount(guaranteed),
            "maximum": amount(maximum.min(part.total)),
            "masters": amount(details.holding.masters),
            "masterLimit": amount(details.holding.master_limit),
        })
    });
    let users = users
        .iter()
        .map(|user| json!({"name": &*user.name, "used": amount(user.holdings[0].used), "limit": amount(user.limit)}));
    json!({
        "path": &*report.path,
        "state": format!("{:?}", report.state),
        "isLeaf": config.is_leaf(),
        "running": report.applications.running,
        "waiting": report.applications.pending,
        "shares": Vec::from_iter(shares),
        "users": Vec::from_iter(users),
    })
}

fn answer(json: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}
