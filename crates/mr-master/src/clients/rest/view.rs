//! The running job, as the paths that it shares with a finished one see it.

use std::sync::Arc;

use heddle_mr_job::{AttemptReport, AttemptState, TaskReport, TaskState};
use heddle_mr_protocol::{Counters, TaskAttemptId, TaskId, TaskKind};
use heddle_mr_rest::documents::{Attempt, Course, Place, Task};
use heddle_mr_rest::{Answer, JobView, Property, Service, no_access, read_properties};
use heddle_web::{Call, Exception, Secrets};
use tokio::task::spawn_blocking;

use crate::clients::ClientService;
use crate::clients::acls::Right;
use crate::shell::Shell;

/// Hadoop's status of an attempt that has not reported yet.
const UNREPORTED: &str = "NEW";

/// Takes the job's lock for one task at a time, so that a long list holds up no event.
#[derive(Clone)]
pub struct Running(Arc<Shell>);

impl Service for ClientService {
    type Job = Running;

    const BAD_COUNTED_TASK: fn(String) -> Exception = Exception::not_found;

    async fn view(&self, call: &Call, id: &str) -> Answer<Running> {
        self.check_id(id)?;
        if !self.allows(call, Right::View).await {
            return Err(no_access(call, Right::View.java_name(), self.shell.setting.container.job()));
        }
        Ok(Running(self.shell.clone()))
    }

    async fn counters(&self, _: Running) -> Answer<[Counters; 3]> {
        let job = &self.shell.machine().job;
        let [maps, reduces] = [TaskKind::Map, TaskKind::Reduce].map(|kind| job.counters_of(kind));
        Ok([job.total_counters([&maps, &reduces]), maps, reduces])
    }

    async fn properties(&self, Running(shell): Running) -> Result<(String, Vec<Property>), String> {
        let read = move || {
            let file = shell.setting.staging.job_conf();
            let secrets = Secrets::from_conf(shell.setting.conf()).map_err(|error| error.to_string())?;
            let properties = read_properties(&shell.setting.job.files, &file, &secrets)
                .map_err(|error| error.to_string())?;
            Ok((file.to_string(), properties))
        };
        spawn_blocking(read).await.map_err(|error| error.to_string())?
    }
}

impl Running {
    fn describe(&self, report: TaskReport) -> Task {
        let state = match report.state {
            TaskState::Scheduled => "SCHEDULED",
            TaskState::Running => "RUNNING",
            TaskState::Succeeded => "SUCCEEDED",
            TaskState::Failed => "FAILED",
            TaskState::Killed => "KILLED",
        };
        let running_at = (report.state == TaskState::Running).then(|| self.0.setting.clock.now().0);
        Task {
            id: report.id,
            course: Course {
                start: report.start.0,
                finish: report.finish.0,
                running_at,
                progress: report.progress,
            },
            state,
            successful_attempt: report.successful_attempt,
            status: Some(status(report.message, report.finish.0)),
        }
    }
}

impl JobView for Running {
    fn tasks(&self, kind: TaskKind) -> impl Iterator<Item = Task> + Send + use<> {
        let running = self.clone();
        self.0.clone().task_reports(kind).map(move |report| running.describe(report))
    }

    fn task(&self, id: TaskId) -> Option<Task> {
        let report = self.0.machine().job.task_report(id)?;
        Some(self.describe(report))
    }

    fn task_counters(&self, id: TaskId) -> Counters {
        self.0.machine().job.task_report(id).map(|report| report.counters).unwrap_or_default()
    }

    fn attempts(&self, task: TaskId) -> Vec<Attempt> {
        let now = self.0.setting.clock.now().0;
        self.0.machine().job.attempt_reports(task).map(|report| attempt(report, now)).collect()
    }

    fn attempt_counters(&self, id: TaskAttemptId) -> Counters {
        self.0.machine().job.attempt_report(id).map(|report| report.counters).unwrap_or_default()
    }
}

fn attempt(report: AttemptReport, now: i64) -> Attempt {
    let state = match report.state {
        AttemptState::Starting => "STARTING",
        AttemptState::Running => "RUNNING",
        AttemptState::CommitPending => "COMMIT_PENDING",
        AttemptState::Succeeded => "SUCCEEDED",
        AttemptState::Failed => "FAILED",
        AttemptState::Killed => "KILLED",
    };
    let (start, finish) = (report.start.0, report.finish.0);
    Attempt {
        id: report.id,
        course: Course { start, finish, running_at: (finish == 0).then_some(now), progress: report.progress },
        shuffle_finish: report.shuffle_finish.0,
        sort_finish: report.sort_finish.0,
        state,
        status: status(report.message, finish),
        diagnostics: report.diagnostics.join("\n"),
        place: report.container.map(|container| Place {
            container: container.id,
            node: container.node.id.to_string(),
            rack: container.node.rack.to_string(),
            http_address: format!("{}:{}", container.node.id.host, container.node.http_port),
        }),
    }
}

fn status(message: String, finish: i64) -> String {
    if message.is_empty() && finish == 0 { UNREPORTED.into() } else { message }
}
