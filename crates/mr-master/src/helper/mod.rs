//! The one JVM that a master keeps for what needs the job's own classes: a committer that Heddle does not know, an
//! uber job's tasks, and the job-end notification. Its other half is in `crates/jvm/java/master`.

mod jvm;
mod wire;

use std::ffi::OsString;
use std::time::Duration;

use bytes::Bytes;
use heddle_conf::keys::job_master as keys;
use heddle_conf::{ConfError, Configuration};
use jvm::{Call, Launch};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
pub use wire::Verb;

/// After a crash, one more JVM may remove the job's output, and another send its notification.
const MAX_STARTS: u32 = 3;
/// For the JVM's shutdown hooks.
const EXIT_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, thiserror::Error)]
pub enum HelperError {
    /// A stack trace.
    #[error("{0}")]
    Threw(String),
    #[error("The master's helper JVM {0}")]
    Lost(String),
}

pub struct Helper {
    launch: Launch,
    state: Mutex<State>,
    /// How the first JVM to be lost has ended.
    loss: watch::Sender<Option<HelperError>>,
}

#[derive(Default)]
struct State {
    calls: Option<mpsc::UnboundedSender<Call>>,
    starts: u32,
}

impl Helper {
    /// `master` is the command that would start Hadoop's master. Nothing is started yet.
    pub fn new(conf: &Configuration, master: &[OsString]) -> Result<Self, ConfError> {
        let patience = Some(conf.get(&keys::COMMITTER_TIMEOUT)?).filter(|limit| !limit.is_zero());
        let class_path = conf.environment().var("CLASSPATH").unwrap_or_default();
        let launch = Launch::new(master, class_path, patience);
        Ok(Self { launch, state: Mutex::default(), loss: watch::Sender::new(None) })
    }

    /// Has a JVM start ahead of the call that will need it.
    pub fn start(&self) {
        self.calls();
    }

    /// The call is on its way when this returns, and calls arrive in order.
    pub fn call(
        &self,
        verb: Verb,
        body: impl Into<Bytes>,
    ) -> impl Future<Output = Result<Bytes, HelperError>> {
        let (answer, answered) = oneshot::channel();
        // A committer's state dies with its JVM, so another JVM may only tidy up.
        let loss = self.loss.borrow();
        if loss.is_none() || verb.tidies_up() {
            _ = self.calls().map(|calls| calls.send(Call { verb, body: body.into(), answer }));
        }
        async move {
            match answered.await {
                Ok(answer) => answer,
                Err(_) => Err(self.lost().await),
            }
        }
    }

    /// Waits until a JVM has crashed or hung.
    pub async fn lost(&self) -> HelperError {
        let mut loss = self.loss.subscribe();
        let loss = loss.wait_for(Option::is_some).await.expect("the sender is a field");
        loss.clone().expect("it was awaited")
    }

    /// Lets a running JVM end in order. Otherwise it is killed when the master ends.
    pub async fn close(&self) {
        let (answer, ended) = oneshot::channel();
        let calls = self.state.lock().calls.take();
        _ = calls.as_ref().map(|calls| calls.send(Call { verb: Verb::Exit, body: Bytes::new(), answer }));
        _ = timeout(EXIT_TIME, ended).await;
    }

    fn calls(&self) -> Option<mpsc::UnboundedSender<Call>> {
        let mut state = self.state.lock();
        if state.calls.as_ref().is_none_or(mpsc::UnboundedSender::is_closed) && state.starts < MAX_STARTS {
            let (calls, queue) = mpsc::unbounded_channel();
            tokio::spawn(self.launch.clone().run(queue, self.loss.clone()));
            *state = State { calls: Some(calls), starts: state.starts + 1 };
        }
        state.calls.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A shell stands in for a JVM that never gets as far as Java code.
    fn helper(folder: &tempfile::TempDir, timeout: &str, script: &str) -> Helper {
        let conf = Configuration::from_pairs([(keys::COMMITTER_TIMEOUT.name(), timeout)]);
        let mut helper = Helper::new(&conf, &["sh", "-c", script].map(OsString::from)).unwrap();
        helper.launch.folder = folder.path().into();
        helper
    }

    #[tokio::test]
    async fn a_jvm_that_cannot_start_says_why_and_is_replaced_only_to_tidy_up() {
        let folder = tempfile::tempdir().unwrap();
        let helper = helper(&folder, "0", "echo >> starts; echo Could not reserve the heap; exit 3");
        let starts = || std::fs::read(folder.path().join("starts")).unwrap().len();
        for verb in [Verb::SetUpJob, Verb::CommitJob] {
            let error = helper.call(verb, "").await.unwrap_err().to_string();
            assert!(error.contains("exit status: 3") && error.contains("reserve the heap"), "{error}");
        }
        assert_eq!(starts(), 1);
        for _ in 0..5 {
            helper.call(Verb::AbortJob, "FAILED").await.unwrap_err();
        }
        assert_eq!(starts(), MAX_STARTS as usize);
    }

    #[tokio::test]
    async fn a_silent_jvm_is_killed() {
        let folder = tempfile::tempdir().unwrap();
        let error = helper(&folder, "100", "exec sleep 600").call(Verb::SetUpJob, "").await.unwrap_err();
        assert!(error.to_string().contains(keys::COMMITTER_TIMEOUT.name()), "{error}");
    }
}
