//! What a server has done, for metrics. A call costs two readings of the clock and five additions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hadoop_protos::ipc::rpc_response_header_proto::RpcErrorCodeProto::FATAL_UNAUTHORIZED;
use heddle_records::Timing;
use parking_lot::Mutex;

use super::reply::Ending;
use super::{AuthMethod, Caller};
use crate::class;

/// The length that precedes each frame.
const PREFIX_BYTES: u64 = 4;

#[derive(Default)]
pub struct Activity {
    received: AtomicU64,
    sent: AtomicU64,
    methods: Mutex<Vec<Arc<MethodActivity>>>,
    connections: Mutex<Connections>,
}

#[derive(Default)]
pub(super) struct MethodActivity {
    name: &'static str,
    begun: AtomicU64,
    succeeded: AtomicU64,
    failed: AtomicU64,
    nanos: AtomicU64,
}

#[derive(Clone, Debug, Default)]
pub struct Connections {
    pub open: u64,
    /// Those that are open and have logged in.
    pub by_user: BTreeMap<String, u64>,
    /// Turned away because too many were open.
    pub dropped: u64,
    pub logins: u64,
    /// By a token or by Kerberos.
    pub proven_logins: u64,
    pub failed_logins: u64,
    /// Refused by the service policy, or for acting for another user without the right to.
    pub unauthorized: u64,
}

#[derive(Clone, Debug, Default)]
pub struct ActivityReport {
    /// Of calls and their answers; logins are not counted.
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub running: u64,
    pub succeeded: u64,
    /// The calls that have ended, timed from their decoding to their answer's encoding.
    pub methods: BTreeMap<&'static str, Timing>,
    pub connections: Connections,
}

/// An open connection.
pub(super) struct Visit<'a> {
    activity: &'a Activity,
    caller: Option<Arc<Caller>>,
}

impl Activity {
    pub fn report(&self) -> ActivityReport {
        let mut report = ActivityReport {
            received_bytes: self.received.load(Relaxed),
            sent_bytes: self.sent.load(Relaxed),
            connections: self.connections.lock().clone(),
            ..Default::default()
        };
        for method in &*self.methods.lock() {
            let succeeded = method.succeeded.load(Relaxed);
            let ended = succeeded + method.failed.load(Relaxed);
            report.succeeded += succeeded;
            report.running += method.begun.load(Relaxed).saturating_sub(ended);
            let timing = report.methods.entry(method.name).or_default();
            timing.count += ended;
            timing.total += Duration::from_nanos(method.nanos.load(Relaxed));
        }
        report
    }

    pub(super) fn add_method(&self, name: &'static str) -> Arc<MethodActivity> {
        let method = Arc::new(MethodActivity { name, ..Default::default() });
        self.methods.lock().push(method.clone());
        method
    }

    pub(super) fn count_received(&self, frame: &[u8]) {
        self.received.fetch_add(PREFIX_BYTES + frame.len() as u64, Relaxed);
    }

    pub(super) fn count_sent(&self, answer: &[u8]) {
        self.sent.fetch_add(answer.len() as u64, Relaxed);
    }

    pub(super) fn count_dropped(&self) {
        self.connections.lock().dropped += 1;
    }

    pub(super) fn visit(&self) -> Visit<'_> {
        self.connections.lock().open += 1;
        Visit { activity: self, caller: None }
    }
}

impl MethodActivity {
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn begin(&self) -> Instant {
        self.begun.fetch_add(1, Relaxed);
        Instant::now()
    }

    pub fn end(&self, begun: Instant, has_succeeded: bool) {
        self.nanos.fetch_add(begun.elapsed().as_nanos() as u64, Relaxed);
        (if has_succeeded { &self.succeeded } else { &self.failed }).fetch_add(1, Relaxed);
    }
}

impl Visit<'_> {
    pub fn count_login(&mut self, caller: &Arc<Caller>) {
        let mut connections = self.activity.connections.lock();
        connections.logins += 1;
        connections.proven_logins += u64::from(caller.method != AuthMethod::Simple);
        *connections.by_user.entry(caller.user.clone()).or_default() += 1;
        self.caller = Some(caller.clone());
    }

    pub fn count_refusal(&self, ending: &Ending) {
        let mut connections = self.activity.connections.lock();
        match ending {
            Ending::Refused(_, why) if why.is(class::AUTHORIZATION) => connections.unauthorized += 1,
            Ending::Refused(FATAL_UNAUTHORIZED, _) => connections.failed_logins += 1,
            _ => {}
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let mut connections = self.activity.connections.lock();
        connections.open -= 1;
        let counted = self.caller.as_ref().and_then(|caller| connections.by_user.remove_entry(&caller.user));
        if let Some((user, count @ 2..)) = counted {
            connections.by_user.insert(user, count - 1);
        }
    }
}
