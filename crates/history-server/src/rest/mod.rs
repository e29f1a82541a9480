//! `/ws/v1/history`.

mod documents;
mod filter;
pub mod logs;
mod view;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use heddle_history::{FileName, MasterStarted};
use heddle_mr_rest::{Answer, Service, filled, job_router};
use heddle_web::{Call, Document, Exception};

use self::filter::Filter;
use crate::history::History;

type Shared = State<Arc<History>>;

pub fn router(history: &Arc<History>) -> Router {
    let of_job = job_router().route("/", get(job)).route("/jobattempts", get(masters));
    let service = Router::new()
        .route("/", get(info))
        .route("/info", get(info))
        .route("/mapreduce/jobs", get(jobs))
        .nest("/mapreduce/jobs/{job}", of_job);
    Router::new().nest("/ws/v1/history", service).with_state(history.clone())
}

async fn info(State(history): Shared, call: Call) -> Document {
    let mut info = call.document("historyInfo");
    info.plain("startedOn", history.started.0).version("hadoop");
    info
}

async fn jobs(State(history): Shared, call: Call) -> Answer<Response> {
    let filter = Filter::of(&call)?;
    let (listed, limit) = (history.archive.clone().list().await.map_err(Exception::runtime)?, filter.limit);
    let chosen = listed.filter(move |entry| filter.admits(&entry.name)).take(limit);
    Ok(call.document("jobs").stream("job", chosen, |item, entry| documents::listed_job(item, &entry.name)))
}

async fn job(State(history): Shared, call: Call, Path(job): Path<String>) -> Answer {
    let found = history.view(&call, &job).await?;
    Ok(filled(&call, "job", |document| documents::job(document, &found)))
}

/// Open to all, as in Hadoop.
async fn masters(State(history): Shared, call: Call, Path(job): Path<String>) -> Answer {
    let found = view::find(&history, &job).await?;
    let (FileName { id, user, .. }, origin) = (&found.entry.name, &call.origin);
    let link = |it: &MasterStarted| {
        format!("{origin}/jobhistory/logs/{}:{}/{}/{id}/{user}", it.host, it.port, it.container)
    };
    Ok(filled(&call, "jobAttempts", |document| {
        heddle_mr_rest::documents::masters(document, &found.job.masters, link)
    }))
}
