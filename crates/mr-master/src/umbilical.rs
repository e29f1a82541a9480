//! The tasks' calls. A Java task sleeps up to a second after an empty answer, so those are put off.

use std::sync::Arc;
use std::time::Duration;

use heddle_conf::ConfError;
use heddle_conf::keys::{job_master, streaming};
use heddle_mr_job::{Event, Job, Offer, Permission};
use heddle_mr_protocol::umbilical::{Failure, Feedback, JvmTask, Task, TaskWork, Umbilical};
use heddle_mr_protocol::{CompletionEvent, JvmId, TaskAttemptId, TaskKind, TaskStatus};
use heddle_records::ContainerId;
use heddle_rpc::RemoteException;

use crate::Engine;
use crate::shell::Shell;

const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// For what is sure to come, such as the end of a Java committer's set-up. It is well within any RPC timeout.
const PATIENT_HOLD: Duration = Duration::from_secs(10);
/// What a Java reducer fetches in a fraction of the second that it sleeps after each answer.
const QUICK_FETCH_BYTES: i64 = 32 << 20;
const QUICK_FETCH_MAPS: usize = 200;
/// While maps run, all reducers together are answered about once in this time. Otherwise each map's end would
/// cost a call for each reducer.
const MAP_EVENTS_SPACING: Duration = Duration::from_millis(1);

type Answer<T> = Result<T, RemoteException>;

pub struct TaskService {
    pub shell: Arc<Shell>,
    /// Where each map's split starts in `job.split`.
    split_offsets: Vec<u64>,
    reducers: Engine,
    spill_key: Option<Vec<u8>>,
}

impl TaskService {
    pub fn new(shell: Arc<Shell>, split_offsets: Vec<u64>, reducers: Engine) -> Result<Self, ConfError> {
        let conf = shell.setting.conf();
        let bits = conf.get(&streaming::ENCRYPTED_SPILLS)?.then(|| conf.get(&job_master::SPILL_KEY_BITS));
        let spill_key = bits.transpose()?.map(|bits| rand::random_iter().take(bits.div_ceil(8)).collect());
        Ok(Self { shell, split_offsets, reducers, spill_key })
    }

    fn task(&self, attempt: TaskAttemptId) -> Task {
        let setting = &self.shell.setting;
        let work = match attempt.kind() {
            TaskKind::Map => TaskWork::Map {
                split_file: setting.staging.splits().to_string(),
                split_offset: self.split_offsets[attempt.task.index as usize],
            },
            TaskKind::Reduce => TaskWork::Reduce { maps: self.split_offsets.len() as u32 },
        };
        Task { attempt, user: setting.container.user.clone(), work, spill_key: self.spill_key.clone() }
    }

    /// A Java reducer sleeps after every answer, and the last map may end just then. So while it has little to fetch,
    /// it is told of all maps at once.
    async fn await_all_maps(&self, from: usize) {
        let (shell, maps) = (&self.shell, self.split_offsets.len());
        if self.reducers == Engine::Java && from < maps && maps <= QUICK_FETCH_MAPS {
            let little = QUICK_FETCH_BYTES * i64::from(shell.setting.reduces);
            let is_time = |job: &Job| job.map_output_bytes() > little || job.have_maps_finished();
            shell.hold(&shell.signals.completed, PATIENT_HOLD, |job| is_time(job).then_some(())).await;
        }
    }
}

impl Umbilical for TaskService {
    async fn get_task(&self, jvm: JvmId) -> Answer<Option<JvmTask>> {
        let container = ContainerId { id: jvm.id, ..self.shell.setting.container.id };
        self.shell.handle(Event::WantsTask(container));
        let answer = |job: &Job| match job.offer(container) {
            _ if job.outcome().is_some() => Some(JvmTask::Exit),
            Offer::Run(attempt) => Some(JvmTask::Run(self.task(attempt))),
            Offer::Exit => Some(JvmTask::Exit),
            Offer::Wait => None,
        };
        Ok(self.shell.hold(&self.shell.signals.changed, PATIENT_HOLD, answer).await)
    }

    async fn status_update(&self, attempt: TaskAttemptId, status: Option<TaskStatus>) -> Answer<Feedback> {
        let report = |status| Event::Status(Box::new(TaskStatus { attempt, ..status }));
        self.shell.handle(status.map_or(Event::Ping(attempt), report));
        Ok(Feedback { task_found: self.shell.machine().job.is_live(attempt) })
    }

    async fn report_diagnostics(&self, attempt: TaskAttemptId, message: String) -> Answer<()> {
        self.shell.handle(Event::Diagnostic { attempt, message });
        Ok(())
    }

    async fn commit_pending(&self, status: TaskStatus) -> Answer<()> {
        let attempt = status.attempt;
        self.shell.handle(Event::Status(Box::new(status)));
        self.shell.handle(Event::WantsCommit(attempt));
        Ok(())
    }

    async fn can_commit(&self, attempt: TaskAttemptId) -> Answer<bool> {
        self.shell.handle(Event::WantsCommit(attempt));
        let verdict = |job: &Job| match job.may_commit(attempt, self.shell.setting.clock.now()) {
            _ if job.outcome().is_some() => Some(false),
            Permission::Granted => Some(true),
            Permission::Refused => Some(false),
            Permission::Wait => None,
        };
        Ok(self.shell.hold(&self.shell.signals.changed, LONGEST_HOLD, verdict).await.unwrap_or(false))
    }

    async fn done(&self, attempt: TaskAttemptId) -> Answer<()> {
        self.shell.handle(Event::Done(attempt));
        Ok(())
    }

    async fn fail(&self, attempt: TaskAttemptId, failure: Failure, message: String) -> Answer<()> {
        let (message, fails_task) = match failure {
            Failure::Fatal { fail_task } => (format!("Error: {message}"), fail_task),
            Failure::FileSystem => (format!("FSError: {message}"), false),
            Failure::Shuffle => return Ok(()),
        };
        self.shell.handle(Event::Failed { attempt, message, fails_task });
        Ok(())
    }

    async fn map_events(&self, reducer: TaskAttemptId, from: u32, max: u32) -> Answer<Vec<CompletionEvent>> {
        let (shell, from, max) = (&self.shell, from as usize, max as usize);
        shell.handle(Event::WantsMapEvents(reducer));
        self.await_all_maps(from).await;
        let completed = &shell.signals.completed;
        let pause = MAP_EVENTS_SPACING.saturating_mul(shell.setting.reduces).min(LONGEST_HOLD);
        // The last map's event ends the pause, and an answer that is full already has none.
        let worth_waiting_for = self.split_offsets.len().min(from + max).max(from + 1);
        let has_enough = |job: &Job| job.map_events(worth_waiting_for - 1, 1).pop();
        if shell.hold(&shell.signals.maps_may_be_done, pause, has_enough).await.is_none() {
            shell.hold(completed, LONGEST_HOLD - pause, |job| job.map_events(from, 1).pop()).await;
        }
        Ok(shell.machine().job.map_events(from, max))
    }
}
