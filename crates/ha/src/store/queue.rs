//! The writes of one epoch, made durable in order by a task of their own.

use std::collections::HashSet;

use bytes::Bytes;
use heddle_records::{ApplicationId, AttemptId, NodeId};
use parking_lot::Mutex;
use protobuf::Message;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::delegation::TokenChange;
use super::format::encode;
use super::{Recovered, StoreError, Write};

/// The most writes that wait for one another's completion.
const BATCH: usize = 512;

/// An open store. Dropping it ends the writing, and what is not durable by then may be lost.
pub struct Store {
    /// With the number of writes so far, under one lock so that numbers follow the order of the queue.
    queue: Mutex<(mpsc::UnboundedSender<Write>, u64)>,
    durable: watch::Receiver<u64>,
    failure: watch::Receiver<Option<StoreError>>,
    _task: AbortOnDropHandle<()>,
}

impl Store {
    pub(super) fn start(backend: impl Backend, recovered: &Recovered, record_limit: usize) -> Self {
        let set_aside = recovered.unreadable.iter().filter_map(|record| record.application).collect();
        let encoder = Encoder { set_aside, record_limit };
        let (queue, writes) = mpsc::unbounded_channel();
        let (report_durable, durable) = watch::channel(0);
        let (report_failure, failure) = watch::channel(None);
        let task = tokio::spawn(async move {
            let outcome = serve(backend, &encoder, writes, &report_durable).await;
            report_failure.send_replace(outcome.err());
        });
        Self { queue: Mutex::new((queue, 0)), durable, failure, _task: AbortOnDropHandle::new(task) }
    }

    /// Queues a write and returns its number, counting from 1. Never waits.
    ///
    /// Diagnostics are shortened to keep a record within [`record_limit`](super::StoreConfig::record_limit).
    /// One that is still too large is logged and dropped, so check the size of a submission first.
    pub fn write(&self, write: Write) -> u64 {
        let (queue, count) = &mut *self.queue.lock();
        // After a failure nobody listens, and the number never becomes durable.
        let _ = queue.send(write);
        *count += 1;
        *count
    }

    /// The number up to which every write is durable. The channel closes when the store has failed.
    pub fn durable(&self) -> watch::Receiver<u64> {
        self.durable.clone()
    }

    /// Resolves once nothing more will be written. Cancel-safe.
    pub async fn failed(&self) -> StoreError {
        let mut failure = self.failure.clone();
        let reported = failure.wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        reported.unwrap_or_else(|| StoreError::Failed("its writer has ended".into()))
    }
}

/// A [`Write`] whose record is encoded.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Application(ApplicationId, Bytes),
    Attempt(AttemptId, Bytes),
    RemoveAttempt(AttemptId),
    RemoveApplication(ApplicationId),
    MasterKeys(Bytes),
    Delegation(TokenChange),
    LiveNodes(Vec<NodeId>),
}

impl Change {
    pub fn application(&self) -> Option<ApplicationId> {
        match self {
            Self::Application(id, _) | Self::RemoveApplication(id) => Some(*id),
            Self::Attempt(id, _) | Self::RemoveAttempt(id) => Some(id.application),
            Self::MasterKeys(_) | Self::Delegation(_) | Self::LiveNodes(_) => None,
        }
    }
}

pub trait Backend: Send + 'static {
    /// Returns when all the changes are durable.
    fn apply(&mut self, changes: Vec<Change>) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Resolves when it is time for [`check_fence`](Self::check_fence). Cancel-safe.
    fn check_is_due(&mut self) -> impl Future<Output = ()> + Send;

    fn check_fence(&mut self) -> impl Future<Output = Result<(), StoreError>> + Send;
}

async fn serve(
    mut backend: impl Backend,
    encoder: &Encoder,
    mut writes: mpsc::UnboundedReceiver<Write>,
    durable: &watch::Sender<u64>,
) -> Result<(), StoreError> {
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            count = writes.recv_many(&mut batch, BATCH) => {
                if count == 0 {
                    return Ok(());
                }
                backend.apply(encoder.encode(batch)).await?;
                durable.send_modify(|durable| *durable += count as u64);
            }
            () = backend.check_is_due() => backend.check_fence().await?,
        }
    }
}

struct Encoder {
    set_aside: HashSet<ApplicationId>,
    record_limit: usize,
}

impl Encoder {
    fn encode(&self, batch: Vec<Write>) -> Vec<Change> {
        let last_list = batch.iter().rposition(|write| matches!(write, Write::LiveNodes(_)));
        let changes = batch.into_iter().enumerate().filter_map(|(position, write)| match write {
            Write::Application(id, record) => {
                Some(Change::Application(id, self.fit(id, record, |record| &mut record.diagnostics)?))
            }
            Write::Attempt(id, record) => {
                Some(Change::Attempt(id, self.fit(id, record, |record| &mut record.diagnostics)?))
            }
            Write::RemoveAttempt(id) => Some(Change::RemoveAttempt(id)),
            Write::RemoveApplication(id) => Some(Change::RemoveApplication(id)),
            Write::MasterKeys(keys) => Some(Change::MasterKeys(encode(&keys))),
            Write::Delegation(change) => Some(Change::Delegation(change.into())),
            Write::LiveNodes(nodes) => (Some(position) == last_list).then_some(Change::LiveNodes(nodes)),
        });
        changes.filter(|change| !self.is_set_aside(change)).collect()
    }

    fn is_set_aside(&self, change: &Change) -> bool {
        let id = change.application().filter(|id| self.set_aside.contains(id));
        id.inspect(|id| tracing::error!("not storing {id}: an unreadable record has its place")).is_some()
    }

    /// Keeps the end of the diagnostics, where the last cause is.
    fn fit<Record: Message>(
        &self,
        id: impl std::fmt::Display,
        mut record: Record,
        diagnostics: fn(&mut Record) -> &mut Option<String>,
    ) -> Option<Bytes> {
        let excess = (record.compute_size() as usize).saturating_sub(self.record_limit);
        if excess > 0
            && let Some(text) = diagnostics(&mut record)
        {
            text.drain(..text.ceil_char_boundary(excess));
        }
        let bytes = encode(&record);
        if bytes.len() > self.record_limit {
            tracing::error!(
                "not storing {id}: {} bytes are over the limit of {}",
                bytes.len(),
                self.record_limit
            );
            return None;
        }
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use hadoop_protos::yarn::ApplicationStateDataProto;
    use tokio::sync::oneshot;

    use super::*;
    use crate::store::Unreadable;

    type Call = (Vec<Change>, oneshot::Sender<Result<(), StoreError>>);

    /// Hands each batch to the test, which decides how it ends.
    struct Gate(mpsc::UnboundedSender<Call>);

    impl Backend for Gate {
        async fn apply(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
            let (answer, outcome) = oneshot::channel();
            self.0.send((changes, answer)).unwrap();
            outcome.await.unwrap()
        }

        async fn check_is_due(&mut self) {
            std::future::pending().await
        }

        async fn check_fence(&mut self) -> Result<(), StoreError> {
            Ok(())
        }
    }

    fn id(id: i32) -> ApplicationId {
        ApplicationId { cluster_timestamp: 1, id }
    }

    fn start(recovered: &Recovered) -> (Store, mpsc::UnboundedReceiver<Call>) {
        let (gate, calls) = mpsc::unbounded_channel();
        (Store::start(Gate(gate), recovered, 100), calls)
    }

    #[tokio::test]
    async fn writes_that_wait_share_a_batch_and_a_failure_ends_all() {
        let (store, mut calls) = start(&Recovered::default());
        assert_eq!(store.write(Write::RemoveApplication(id(1))), 1);
        let (_, answer) = calls.recv().await.unwrap();
        store.write(Write::LiveNodes(vec![NodeId::new("old", 1)]));
        store.write(Write::RemoveApplication(id(2)));
        assert_eq!(store.write(Write::LiveNodes(vec![])), 4);
        assert_eq!(*store.durable().borrow(), 0);
        answer.send(Ok(())).unwrap();

        let (changes, answer) = calls.recv().await.unwrap();
        assert_eq!(changes, [Change::RemoveApplication(id(2)), Change::LiveNodes(vec![])]);
        store.write(Write::RemoveApplication(id(3)));
        answer.send(Err(StoreError::Fenced)).unwrap();
        assert_eq!(store.failed().await, StoreError::Fenced);
        assert!(calls.recv().await.is_none());
        assert_eq!(*store.durable().borrow(), 1);
    }

    #[tokio::test]
    async fn records_are_cut_to_fit_and_never_replace_an_unreadable_one() {
        let unreadable =
            Unreadable { path: "path".into(), reason: "reason".into(), application: Some(id(1)) };
        let (store, mut calls) = start(&Recovered { unreadable: vec![unreadable], ..Default::default() });
        let record = |user: &str, diagnostics: &str| ApplicationStateDataProto {
            user: Some(user.into()),
            diagnostics: Some(diagnostics.into()),
            ..Default::default()
        };
        store.write(Write::Application(id(1), record("ada", "")));
        store.write(Write::RemoveApplication(id(1)));
        store.write(Write::Application(id(2), record(&"a".repeat(200), "short")));
        store.write(Write::Application(id(3), record("ada", &format!("{} cause", "é".repeat(200)))));
        let (changes, _answer) = calls.recv().await.unwrap();
        let [Change::Application(stored, bytes)] = &changes[..] else { panic!("{changes:?}") };
        assert!(
            *stored == id(3) && (95..=100).contains(&bytes.len()) && bytes.ends_with("é cause".as_bytes())
        );
    }

    #[tokio::test]
    async fn dropping_the_store_ends_its_writer() {
        let (store, mut calls) = start(&Recovered::default());
        store.write(Write::RemoveApplication(id(1)));
        let (_, mut answer) = calls.recv().await.unwrap();
        drop(store);
        answer.closed().await;
    }
}
