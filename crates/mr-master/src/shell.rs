//! The job's state machine behind a lock, and the doing of what it asks.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use heddle_mr_job::{Action, Event, Job, Offer, Outcome, TaskReport};
use heddle_mr_protocol::{TaskAttemptId, TaskKind};
use heddle_records::{ContainerId, Millis, NodeId};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use crate::InProcess;
use crate::history::Recorder;
use crate::launch::{Access, LaunchError, Launcher};
use crate::setting::Setting;

/// The time of day, made to run only forwards.
#[derive(Clone, Copy)]
pub struct Clock {
    pub start: Millis,
    origin: Instant,
}

pub struct Shell {
    pub setting: Arc<Setting>,
    pub launcher: Launcher,
    pub access: Arc<Access>,
    pub in_process: Option<InProcess>,
    pub recorder: Recorder,
    pub machine: Mutex<Machine>,
    pub signals: Signals,
}

pub struct Machine {
    pub job: Job,
    pub maps: usize,
    /// How many completion events the job has.
    pub completions: usize,
    /// The application's, as the ResourceManager last gave it.
    pub priority: i32,
}

#[derive(Default)]
pub struct Signals {
    /// After every event.
    pub changed: Notify,
    /// After a completion event.
    pub completed: Notify,
    /// After one that may be the last map's. Thousands of reducers may wait for this.
    pub maps_may_be_done: Notify,
    /// From when clients may learn the outcome.
    pub announced: CancellationToken,
    /// Held while the job commits.
    pub commit: tokio::sync::Mutex<()>,
}

impl Clock {
    pub fn new() -> Self {
        Self { start: Millis::now(), origin: Instant::now() }
    }

    pub fn now(self) -> Millis {
        self.start + self.origin.elapsed()
    }

    fn instant(self, time: Millis) -> Instant {
        self.origin + (time - self.start)
    }
}

impl Shell {
    /// A panic in the machine must end the master, so that another can take over.
    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().expect("the job's state machine has panicked")
    }

    /// Takes the lock for each task, so that those which run are not held up.
    pub fn task_reports(self: Arc<Self>, kind: TaskKind) -> impl Iterator<Item = TaskReport> {
        let job = self.setting.container.job();
        (0..).map_while(move |index| self.machine().job.task_report(job.task(kind, index)))
    }

    pub fn handle(self: &Arc<Self>, event: Event) {
        self.step(|job, now| job.handle(event, now));
    }

    /// Actions begin under the lock, which keeps the history in order.
    pub fn step(self: &Arc<Self>, decide: impl FnOnce(&mut Job, Millis) -> Vec<Action>) {
        let machine = &mut *self.machine();
        for action in decide(&mut machine.job, self.setting.clock.now()) {
            self.begin(action);
        }
        let new = machine.job.completion_events(machine.completions, usize::MAX).len();
        if new > 0 {
            machine.completions += new;
            self.signals.completed.notify_waiters();
            if machine.completions >= machine.maps {
                self.signals.maps_may_be_done.notify_waiters();
            }
        }
        self.signals.changed.notify_waiters();
    }

    /// The first answer that `ask` gives within `limit`. It is asked again after each `signal`.
    pub async fn hold<T>(
        &self,
        signal: &Notify,
        limit: Duration,
        ask: impl Fn(&Job) -> Option<T>,
    ) -> Option<T> {
        let answer = async {
            loop {
                let signalled = signal.notified();
                if let Some(answer) = ask(&self.machine().job) {
                    return answer;
                }
                signalled.await;
            }
        };
        timeout(limit, answer).await.ok()
    }

    /// Waits for a time that each event may move.
    pub async fn wait_until(&self, due: impl Fn(&Job) -> Option<Millis>) {
        let clock = self.setting.clock;
        loop {
            let changed = self.signals.changed.notified();
            let due = due(&self.machine().job);
            match due {
                Some(time) if time <= clock.now() => return,
                Some(time) => _ = timeout_at(clock.instant(time), changed).await,
                None => changed.await,
            }
        }
    }

    pub async fn keep_time(self: &Arc<Self>) -> Infallible {
        loop {
            self.wait_until(Job::deadline).await;
            self.handle(Event::Tick);
            tokio::task::yield_now().await;
        }
    }

    /// Whatever the helper JVM has held is lost with it, even between calls.
    pub async fn watch_helper(self: &Arc<Self>) -> Infallible {
        if let Some(helper) = &self.setting.helper {
            let loss = helper.lost().await;
            self.handle(Event::FailJob(loss.to_string()));
        }
        std::future::pending().await
    }

    fn begin(self: &Arc<Self>, action: Action) {
        let shell = self.clone();
        match action {
            Action::Record(event) => self.recorder.record(*event),
            Action::Launch { container, attempt, .. } if container == self.setting.container.id => {
                tokio::spawn(shell.run_uber_tasks(attempt));
            }
            Action::Launch { container, node, attempt } => {
                _ = tokio::spawn(shell.launch(container, node, attempt))
            }
            Action::Stop { container, .. } if container == self.setting.container.id => {
                self.interrupt_uber_tasks()
            }
            Action::Stop { container, node, hung } => _ = tokio::spawn(shell.stop(container, node, hung)),
            Action::SetUpJob => _ = tokio::spawn(shell.set_up_job()),
            Action::AbortAttempt(attempt) => _ = tokio::spawn(shell.abort_attempt(attempt)),
            Action::CommitJob => _ = tokio::spawn(shell.commit_job()),
            Action::AbortJob(outcome) => _ = tokio::spawn(shell.abort_job(outcome)),
            Action::Finish(outcome) => {
                info!("{} has ended: {outcome:?}", self.setting.container.job());
                // With its marker written, a success stands whatever becomes of this master.
                if outcome == Outcome::Succeeded {
                    self.signals.announced.cancel();
                }
            }
        }
    }

    async fn launch(self: Arc<Self>, container: ContainerId, node: NodeId, attempt: TaskAttemptId) {
        debug!("launching {container} on {node} for {attempt}");
        let unwanted = self.wait_until(|job| (job.offer(container) == Offer::Exit).then_some(Millis(0)));
        let result = tokio::select! {
            result = self.launcher.start(container, &node, attempt) => result,
            () = unwanted => return self.launcher.forget(container),
        };
        if let Err(error @ LaunchError::Template(_)) = &result {
            self.handle(Event::FailJob(error.to_string()));
        }
        self.handle(Event::Launched { container, result: result.map_err(|error| error.to_string()) });
    }

    async fn stop(self: Arc<Self>, container: ContainerId, node: NodeId, hung: Option<TaskKind>) {
        if let Some(kind) = hung
            && let Err(error) = self.launcher.dump_threads(container, &node, kind).await
        {
            warn!("cannot have {container} print its threads: {error}");
        }
        if let Err(error) = self.launcher.stop(container, &node).await {
            warn!("cannot stop {container}: {error}");
        }
    }
}
