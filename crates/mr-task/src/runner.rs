//! Asks the master for attempts, and runs them in turn.

use std::cell::{OnceCell, RefCell};
use std::io;

use bytes::Bytes;
use heddle_conf::{ConfError, Configuration};
use heddle_fs::Files;
use heddle_mr_protocol::umbilical::{JvmTask, UmbilicalClient};
use heddle_mr_protocol::{JobToken, JvmId, TaskAttemptId, TaskLaunch, shuffle_secret};
use heddle_mr_sort::ReadAhead;
use heddle_rpc::{CallError, ClientOptions};
use heddle_security::{Credentials, Identity};
use tokio::runtime::{self, Handle};

use crate::MakeWork;
use crate::attempt::{self, Outcome};
use crate::folder::Folder;
use crate::map_events::MapEvents;
use crate::master::Master;
use crate::splits::Splits;

/// Why attempts could not be run or reported on. An attempt that fails is no such error.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("expected the arguments HOST PORT ATTEMPT JVM_ID")]
    Usage,
    #[error("the container's credentials lack the job token or the shuffle secret")]
    NoToken,
    #[error(transparent)]
    Conf(#[from] ConfError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the master does not answer: {0}")]
    Master(CallError),
    #[error("the master has given up {0}")]
    Disowned(TaskAttemptId),
}

/// What the attempts of one process share.
pub(crate) struct Runner<'a> {
    pub make_work: MakeWork<'a>,
    pub conf: Configuration,
    pub master: Master,
    pub runtime: Handle,
    pub folder: Folder,
    pub shuffle_secret: Bytes,
    pub splits: RefCell<Splits>,
    pub map_events: MapEvents,
    pub read_ahead: ReadAhead,
    /// Called on the runtime when a running attempt loses its master.
    pub on_orphaned: fn(&TaskError),
    credentials: Credentials,
    files: OnceCell<Files>,
}

/// Runs attempts on this thread until the master has no more, for uber mode.
pub fn run_in_process(launch: TaskLaunch, make_work: MakeWork) -> Result<(), TaskError> {
    run(launch, make_work, |_| {}, |_| true)
}

/// Ends early if `goes_on` says so of an attempt.
pub(crate) fn run(
    launch: TaskLaunch,
    make_work: MakeWork,
    on_orphaned: fn(&TaskError),
    goes_on: fn(Outcome) -> bool,
) -> Result<(), TaskError> {
    let TaskLaunch { umbilical, attempt, jvm_id, credentials, conf } = launch;
    let (token, shuffle_secret) =
        JobToken::find(&credentials).zip(shuffle_secret(&credentials)).ok_or(TaskError::NoToken)?;
    let master = Master(UmbilicalClient::new(umbilical, &token, ClientOptions::from_conf(&conf)?));
    let folder = Folder::note(std::env::current_dir()?)?;
    let runtime =
        runtime::Builder::new_multi_thread().worker_threads(1).thread_name("calls").enable_all().build()?;
    let handle = runtime.handle().clone();
    let runner = Runner {
        make_work,
        conf,
        master,
        runtime: handle,
        folder,
        shuffle_secret,
        splits: RefCell::default(),
        map_events: MapEvents::default(),
        read_ahead: ReadAhead::default(),
        on_orphaned,
        credentials,
        files: OnceCell::new(),
    };
    let outcome = runner.run(JvmId { job: attempt.job(), kind: attempt.kind(), id: jvm_id }, goes_on);
    drop(runner);
    runtime.shutdown_background();
    outcome
}

impl Runner<'_> {
    fn run(&self, jvm: JvmId, goes_on: fn(Outcome) -> bool) -> Result<(), TaskError> {
        let mut next = self.runtime.block_on(self.master.first_task(jvm))?;
        while let JvmTask::Run(task) = next {
            if !goes_on(attempt::run(self, &task)?) {
                break;
            }
            self.folder.restore()?;
            next = self.runtime.block_on(self.master.next_task(jvm));
        }
        Ok(())
    }

    /// Later attempts keep the connections of the first.
    pub fn files(&self, user: &str) -> Result<&Files, ConfError> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let identity = Identity::of_tokens(user, self.credentials.clone());
        let files = Files::new(&self.conf, &identity, self.runtime.clone())?;
        Ok(self.files.get_or_init(|| files))
    }
}
