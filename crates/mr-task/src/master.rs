//! The calls to the master, repeated while it may yet be there.

use std::time::Duration;

use heddle_mr_protocol::umbilical::{Failure, JvmTask, UmbilicalClient};
use heddle_mr_protocol::{CompletionEvent, JvmId, TaskAttemptId, TaskStatus};
use heddle_rpc::CallError;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

use crate::TaskError;

const TRIES: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Heddle's master holds a call until it has an answer. This paces the calls to one that does not.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(100);
const EVENTS_PER_CALL: u32 = 10_000;

#[derive(Clone)]
pub(crate) struct Master(pub UmbilicalClient);

impl Master {
    pub async fn first_task(&self, jvm: JvmId) -> Result<JvmTask, TaskError> {
        poll(|| retry(|| self.0.get_task(jvm))).await
    }

    /// A master that has no more work may be gone by now.
    pub async fn next_task(&self, jvm: JvmId) -> JvmTask {
        poll(|| self.0.get_task(jvm)).await.unwrap_or(JvmTask::Exit)
    }

    /// Without a status this is a ping, which does not put off the attempt's timeout.
    pub async fn report(&self, attempt: TaskAttemptId, status: Option<TaskStatus>) -> Result<(), TaskError> {
        let feedback = retry(|| self.0.status_update(attempt, status.clone())).await?;
        if feedback.task_found { Ok(()) } else { Err(TaskError::Disowned(attempt)) }
    }

    /// Returns soon after the connection breaks.
    pub async fn in_doubt(&self) {
        self.0.broken().await;
        sleep(RETRY_PAUSE).await;
    }

    /// Returns once the attempt may commit. `keep_waiting` is asked at each refusal.
    pub async fn await_commit<E: From<TaskError>>(
        &self,
        status: TaskStatus,
        keep_waiting: impl Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        retry(|| self.0.commit_pending(status.clone())).await?;
        let ask = || async {
            keep_waiting()?;
            Ok(retry(|| self.0.can_commit(status.attempt)).await?.then_some(()))
        };
        poll(ask).await
    }

    pub async fn done(&self, attempt: TaskAttemptId) -> Result<(), TaskError> {
        retry(|| self.0.done(attempt)).await
    }

    pub async fn fail(
        &self,
        attempt: TaskAttemptId,
        failure: Failure,
        message: &str,
    ) -> Result<(), TaskError> {
        retry(|| self.0.fail(attempt, failure, message.to_owned())).await
    }

    /// The events after the first `from`, or none after a wait.
    pub async fn map_events(
        &self,
        reducer: TaskAttemptId,
        from: u32,
    ) -> Result<Vec<CompletionEvent>, TaskError> {
        let next = Instant::now() + POLL_INTERVAL;
        let events = retry(|| self.0.map_events(reducer, from, EVENTS_PER_CALL)).await?;
        if events.is_empty() {
            sleep_until(next).await;
        }
        Ok(events)
    }
}

async fn retry<T, Call: Future<Output = Result<T, CallError>>>(
    call: impl Fn() -> Call,
) -> Result<T, TaskError> {
    let mut tries = 1;
    loop {
        match call().await {
            Err(error) if error.is_connection_failure() && tries < TRIES => {
                warn!("calling the master again: {error}")
            }
            outcome => return outcome.map_err(TaskError::Master),
        }
        tries += 1;
        sleep(RETRY_PAUSE).await;
    }
}

async fn poll<T, E, Call: Future<Output = Result<Option<T>, E>>>(call: impl Fn() -> Call) -> Result<T, E> {
    loop {
        let next = Instant::now() + POLL_INTERVAL;
        if let Some(answer) = call().await? {
            return Ok(answer);
        }
        sleep_until(next).await;
    }
}
