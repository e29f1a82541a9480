//! `MRClientProtocol`: what a job's client and `mapred job` ask.

mod acls;
mod audience;
mod forecast;
pub mod logins;
mod reports;
pub mod rest;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use acls::{JobAcls, Right};
pub use audience::Audience;
use forecast::{Forecast, Standing};
use hadoop_protos::mapreduce::*;
use heddle_conf::ConfError;
use heddle_history::MasterStarted;
use heddle_mr_job::{AttemptReport, Event, TaskReport};
use heddle_mr_protocol::{JobId, TaskAttemptId, TaskId, hold_asked};
use heddle_records::field;
use heddle_rpc::protocols::job_client::*;
use heddle_rpc::{Authentication, Caller, RemoteException, Router};
use parking_lot::Mutex;
use tokio::time::timeout;
use tracing::info;

use crate::shell::Shell;

const LONGEST_HOLD: Duration = Duration::from_secs(5);

type Answer<T> = Result<T, RemoteException>;

pub struct ClientService {
    shell: Arc<Shell>,
    /// The earlier masters, and then this one.
    masters: Vec<MasterStarted>,
    queue: String,
    acls: Option<JobAcls>,
    forecast: Mutex<Forecast>,
    pub audience: Audience,
}

impl ClientService {
    pub fn new(shell: Arc<Shell>, masters: Vec<MasterStarted>, queue: String) -> Result<Self, ConfError> {
        let setting = &shell.setting;
        let acls = JobAcls::from_conf(setting.conf(), &setting.container.user, setting.groups.clone())?;
        Ok(Self {
            audience: Audience::from_conf(setting.conf())?,
            acls,
            forecast: Mutex::default(),
            masters,
            queue,
            shell,
        })
    }

    pub fn router(self: &Arc<Self>, logins: Authentication) -> Router {
        let no_tokens =
            |verb| RemoteException::io(format!("MR AM not authorized to {verb} delegation token"));
        Router::new(logins)
            .route_with(GET_JOB_REPORT, self, Self::job_report)
            .route_with(GET_COUNTERS, self, Self::counters)
            .route_with(GET_TASK_ATTEMPT_COMPLETION_EVENTS, self, Self::completion_events)
            .route_with(GET_TASK_REPORTS, self, Self::task_reports)
            .route_with(GET_TASK_REPORT, self, Self::task_report)
            .route_with(GET_TASK_ATTEMPT_REPORT, self, Self::attempt_report)
            .route_with(GET_DIAGNOSTICS, self, Self::diagnostics)
            .route_with(KILL_JOB, self, Self::kill_job)
            .route_with(KILL_TASK, self, Self::kill_task)
            .route_with(KILL_TASK_ATTEMPT, self, Self::kill_attempt)
            .route_with(FAIL_TASK_ATTEMPT, self, Self::fail_attempt)
            .route(GET_DELEGATION_TOKEN, move |_, _| ready(Err(no_tokens("issue"))))
            .route(RENEW_DELEGATION_TOKEN, move |_, _| ready(Err(no_tokens("renew"))))
            .route(CANCEL_DELEGATION_TOKEN, move |_, _| ready(Err(no_tokens("cancel"))))
    }

    async fn job_report(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetJobReportRequestProto,
    ) -> Answer<GetJobReportResponseProto> {
        let id = JobId::from(&*request.job_id);
        if id != self.shell.setting.container.job() {
            return Ok(GetJobReportResponseProto::new());
        }
        self.admit(&caller, id, Right::View).await?;
        let signals = &self.shell.signals;
        match hold_asked(&request) {
            Some(limit) => {
                let news = signals.announced.run_until_cancelled(signals.completed.notified());
                _ = timeout(limit.min(LONGEST_HOLD), news).await;
            }
            None => {
                let clock = self.shell.setting.clock;
                let (habit, asked) = (self.audience.habit_of(&caller), clock.now());
                _ = timeout(self.unasked_hold(habit.is_following(asked)), signals.announced.cancelled())
                    .await;
                self.audience.note_habit(&caller, habit.after_report(clock.start, asked, clock.now()));
            }
        }
        let report = reports::job(&self.shell, &self.masters);
        if report.job_state() != JobStateProto::J_RUNNING {
            self.audience.note_told(&caller);
        }
        Ok(GetJobReportResponseProto { job_report: Some(report).into(), ..Default::default() })
    }

    fn unasked_hold(&self, is_follower: bool) -> Duration {
        let clock = self.shell.setting.clock;
        let (report, last_wave) = {
            let job = &self.shell.machine().job;
            (job.report(), job.last_wave())
        };
        let progress = match self.shell.setting.reduces {
            0 => report.map_progress,
            _ => report.map_progress.midpoint(report.reduce_progress),
        };
        let standing =
            Standing { started: clock.start, progress, last_wave, has_ended: report.outcome.is_some() };
        self.forecast.lock().hold(standing, is_follower, clock.now())
    }

    async fn counters(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetCountersRequestProto,
    ) -> Answer<GetCountersResponseProto> {
        self.admit(&caller, (&*request.job_id).into(), Right::View).await?;
        let counters = self.shell.machine().job.counters();
        Ok(GetCountersResponseProto { counters: field(&counters), ..Default::default() })
    }

    async fn completion_events(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetTaskAttemptCompletionEventsRequestProto,
    ) -> Answer<GetTaskAttemptCompletionEventsResponseProto> {
        self.admit(&caller, (&*request.job_id).into(), Right::View).await?;
        let [from, max] =
            [request.from_event_id(), request.max_events()].map(|it| it.try_into().unwrap_or(0));
        let events = self.shell.machine().job.completion_events(from, max);
        let completion_events = events.iter().map(Into::into).collect();
        Ok(GetTaskAttemptCompletionEventsResponseProto { completion_events, ..Default::default() })
    }

    async fn task_reports(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetTaskReportsRequestProto,
    ) -> Answer<GetTaskReportsResponseProto> {
        self.admit(&caller, (&*request.job_id).into(), Right::View).await?;
        let tasks = self.shell.clone().task_reports(request.task_type().into());
        Ok(heddle_mr_protocol::task_reports(tasks.map(reports::task)))
    }

    async fn task_report(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetTaskReportRequestProto,
    ) -> Answer<GetTaskReportResponseProto> {
        let task = self.task(&caller, &request.task_id, Right::View).await?;
        Ok(GetTaskReportResponseProto { task_report: Some(reports::task(task)).into(), ..Default::default() })
    }

    async fn attempt_report(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetTaskAttemptReportRequestProto,
    ) -> Answer<GetTaskAttemptReportResponseProto> {
        let report = reports::attempt(self.attempt(&caller, &request.task_attempt_id, Right::View).await?);
        Ok(GetTaskAttemptReportResponseProto {
            task_attempt_report: Some(report).into(),
            ..Default::default()
        })
    }

    async fn diagnostics(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: GetDiagnosticsRequestProto,
    ) -> Answer<GetDiagnosticsResponseProto> {
        self.task(&caller, &request.task_attempt_id.task_id, Right::View).await?;
        // A client may have heard of an attempt from an earlier master. An error would end that client.
        let report = self.shell.machine().job.attempt_report((&*request.task_attempt_id).into());
        let diagnostics = report.map(|report| report.diagnostics).unwrap_or_default();
        Ok(GetDiagnosticsResponseProto { diagnostics, ..Default::default() })
    }

    async fn kill_job(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: KillJobRequestProto,
    ) -> Answer<KillJobResponseProto> {
        let job = JobId::from(&*request.job_id);
        self.admit(&caller, job, Right::Modify).await?;
        self.shell.handle(Event::KillJob(order(&caller, format!("Kill job {job}"))));
        Ok(KillJobResponseProto::new())
    }

    async fn kill_task(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: KillTaskRequestProto,
    ) -> Answer<KillTaskResponseProto> {
        let task = self.task(&caller, &request.task_id, Right::Modify).await?.id;
        self.shell.handle(Event::KillTask { task, message: order(&caller, format!("Kill task {task}")) });
        Ok(KillTaskResponseProto::new())
    }

    async fn kill_attempt(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: KillTaskAttemptRequestProto,
    ) -> Answer<KillTaskAttemptResponseProto> {
        let attempt = self.attempt(&caller, &request.task_attempt_id, Right::Modify).await?.id;
        let message = order(&caller, format!("Kill task attempt {attempt}"));
        self.shell.handle(Event::KillAttempt { attempt, message });
        Ok(KillTaskAttemptResponseProto::new())
    }

    async fn fail_attempt(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: FailTaskAttemptRequestProto,
    ) -> Answer<FailTaskAttemptResponseProto> {
        let attempt = self.attempt(&caller, &request.task_attempt_id, Right::Modify).await?.id;
        let message = order(&caller, format!("Fail task attempt {attempt}"));
        self.shell.handle(Event::FailAttempt { attempt, message });
        Ok(FailTaskAttemptResponseProto::new())
    }

    async fn admit(&self, caller: &Caller, job: JobId, right: Right) -> Answer<()> {
        if job != self.shell.setting.container.job() {
            return Err(RemoteException::io(format!("Unknown Job {job}")));
        }
        if let Some(acls) = &self.acls
            && !acls.admit(&caller.user, caller.real_user.as_deref(), right).await
        {
            // Hadoop's master throws this class's parent, which its client retries for as long as the job runs.
            let (user, operation) = (&caller.user, right.java_name());
            return Err(RemoteException::authorization(format!(
                "User {user} cannot perform operation {operation} on {job}"
            )));
        }
        self.audience.note_call(caller);
        Ok(())
    }

    async fn task(&self, caller: &Caller, id: &TaskIdProto, right: Right) -> Answer<TaskReport> {
        let id = TaskId::from(id);
        self.admit(caller, id.job, right).await?;
        self.shell
            .machine()
            .job
            .task_report(id)
            .ok_or_else(|| RemoteException::io(format!("Unknown Task {id}")))
    }

    async fn attempt(&self, caller: &Caller, id: &TaskAttemptIdProto, right: Right) -> Answer<AttemptReport> {
        let id = TaskAttemptId::from(id);
        self.admit(caller, id.job(), right).await?;
        let report = self.shell.machine().job.attempt_report(id);
        report.ok_or_else(|| RemoteException::io(format!("Unknown TaskAttempt {id}")))
    }
}

/// Logs an order, and gives the diagnostic that says who sent it.
fn order(caller: &Caller, what: String) -> String {
    let message = format!("{what} received from {caller} at {}", caller.peer.ip());
    info!("{message}");
    message
}
