//! What an HTTP server has answered.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::{Body, HttpBody};
use axum::response::Response;
use futures::TryStreamExt;
use heddle_records::Spread;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Bean;

pub struct Traffic {
    port: u16,
    started: Instant,
    requests: Mutex<Requests>,
    body_bytes: AtomicU64,
}

#[derive(Clone, Copy, Default)]
struct Requests {
    active: u64,
    most_active: u64,
    /// Until the answer's head was ready.
    millis: Spread,
    /// By the status's first digit, from 1.
    answers: [u64; 5],
}

/// A request that is being worked on. Its client may leave before there is an answer.
struct Active<'a>(&'a Traffic, Instant);

impl Traffic {
    pub(crate) fn new(port: u16) -> Arc<Self> {
        let (requests, body_bytes) = Default::default();
        Arc::new(Self { port, started: Instant::now(), requests, body_bytes })
    }

    pub(crate) async fn count(self: &Arc<Self>, answer: impl Future<Output = Response>) -> Response {
        let _active = Active::begin(self);
        let response = answer.await;
        if let Some(count) =
            self.requests.lock().answers.get_mut(usize::from(response.status().as_u16() / 100 - 1))
        {
            *count += 1;
        }
        let traffic = self.clone();
        let add = move |bytes| _ = traffic.body_bytes.fetch_add(bytes, Relaxed);
        response.map(|body| match body.size_hint().exact() {
            Some(bytes) => {
                add(bytes);
                body
            }
            None => {
                Body::from_stream(body.into_data_stream().inspect_ok(move |chunk| add(chunk.len() as u64)))
            }
        })
    }

    pub(super) fn bean(&self) -> Bean {
        let Requests { active, most_active, millis, answers } = *self.requests.lock();
        let mut bean = Bean::new(format!("HttpServer2-{}", self.port), "HttpServer2");
        bean.tag("Context", "http").gauge("StatsOnMs", self.started.elapsed().as_millis());
        // Jetty can suspend a request and dispatch it again. Here each is dispatched once.
        for (count, time) in [("Requests", "RequestTime"), ("Dispatched", "DispatchedTime")] {
            bean.gauge(count, millis.count + active);
            bean.gauge(format!("{count}Active"), active).gauge(format!("{count}ActiveMax"), most_active);
            bean.gauge(format!("{time}Max"), millis.most as u64)
                .gauge(format!("{time}Total"), millis.total() as u64);
            bean.float(format!("{time}Mean"), millis.mean).float(format!("{time}StdDev"), millis.deviation());
        }
        for name in
            ["AsyncDispatches", "AsyncRequests", "AsyncRequestsWaiting", "AsyncRequestsWaitingMax", "Expires"]
        {
            bean.gauge(name, 0);
        }
        (1..).zip(answers).for_each(|(digit, count)| _ = bean.gauge(format!("Responses{digit}xx"), count));
        bean.gauge("ResponsesBytesTotal", self.body_bytes.load(Relaxed));
        bean
    }
}

impl<'a> Active<'a> {
    fn begin(traffic: &'a Traffic) -> Self {
        let mut requests = traffic.requests.lock();
        requests.active += 1;
        requests.most_active = requests.most_active.max(requests.active);
        Self(traffic, Instant::now())
    }
}

impl Drop for Active<'_> {
    fn drop(&mut self) {
        let mut requests = self.0.requests.lock();
        requests.active -= 1;
        requests.millis.add(self.1.elapsed().as_secs_f64() * 1000.0);
    }
}
