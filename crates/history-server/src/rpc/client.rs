//! What users ask about finished jobs.

use std::sync::Arc;

use hadoop_protos::mapreduce::*;
use heddle_mr_protocol::{JobId, TaskAttemptId, TaskId};
use heddle_records::field;
use heddle_rpc::protocols::HISTORY_CLIENT;
use heddle_rpc::protocols::job_client::*;
use heddle_rpc::{Caller, Method, RemoteException, Router};
use protobuf::Message;

use super::{Answer, reports};
use crate::history::{Found, History};
use crate::job::{Attempt, Job, Task};

/// One call.
struct Session {
    history: Arc<History>,
    caller: Arc<Caller>,
}

struct Calls<'a>(Router, &'a Arc<History>);

impl Calls<'_> {
    fn on<Request: Message, Response: Message, Reply: Future<Output = Answer<Response>> + Send + 'static>(
        self,
        method: Method<Request, Response>,
        handler: fn(Session, Request) -> Reply,
    ) -> Self {
        let call = move |history, caller, request| handler(Session { history, caller }, request);
        Self(self.0.route_with(method.on(&HISTORY_CLIENT), self.1, call), self.1)
    }

    fn refuse<Request: Message, Response: Message>(self, method: Method<Request, Response>) -> Self {
        self.on(method, |_, _| async { Err(RemoteException::io("Invalid operation on completed job")) })
    }
}

pub fn router(history: &Arc<History>) -> Router {
    let authentication = history.gate.users(history.proxy_users.clone()).or_token(history.tokens.clone());
    Calls(Router::new(authentication), history)
        .on(GET_JOB_REPORT, Session::job_report)
        .on(GET_COUNTERS, Session::counters)
        .on(GET_TASK_REPORT, Session::task_report)
        .on(GET_TASK_REPORTS, Session::task_reports)
        .on(GET_TASK_ATTEMPT_REPORT, Session::attempt_report)
        .on(GET_TASK_ATTEMPT_COMPLETION_EVENTS, Session::completions)
        .on(GET_DIAGNOSTICS, Session::diagnostics)
        .refuse(KILL_JOB)
        .refuse(KILL_TASK)
        .refuse(KILL_TASK_ATTEMPT)
        .refuse(FAIL_TASK_ATTEMPT)
        .on(GET_DELEGATION_TOKEN, |Session { history, caller }, request| async move {
            history.tokens.answer_get(&caller, request).await
        })
        .on(RENEW_DELEGATION_TOKEN, |Session { history, caller }, request| async move {
            history.tokens.answer_renew(&caller, request).await
        })
        .on(CANCEL_DELEGATION_TOKEN, |Session { history, caller }, request| async move {
            history.tokens.answer_cancel(&caller, request).await
        })
        .0
}

impl Session {
    async fn find(&self, id: JobId) -> Answer<Option<Found>> {
        let Some(found) = self.history.find(id).await.map_err(RemoteException::yarn_runtime)? else {
            return Ok(None);
        };
        let Caller { user, real_user, .. } = &*self.caller;
        if !self.history.may_view(&found.job, user, real_user.as_deref()).await {
            return Err(RemoteException::io(format!(
                "java.security.AccessControlException: User {user} cannot perform operation VIEW_JOB on {id}"
            )));
        }
        Ok(Some(found))
    }

    async fn job(&self, id: JobId) -> Answer<Arc<Job>> {
        Ok(self.find(id).await?.ok_or_else(|| RemoteException::io(format!("Unknown Job {id}")))?.job)
    }

    /// An unknown job has an empty answer.
    async fn job_report(self, request: GetJobReportRequestProto) -> Answer<GetJobReportResponseProto> {
        let id = JobId::from(&*request.job_id);
        let Some(found) = self.find(id).await? else { return Ok(Default::default()) };
        let report = reports::job(&found, self.history.page_of(id).await).map_err(RemoteException::io)?;
        Ok(GetJobReportResponseProto { job_report: field(report), ..Default::default() })
    }

    async fn counters(self, request: GetCountersRequestProto) -> Answer<GetCountersResponseProto> {
        let job = self.job((&*request.job_id).into()).await?;
        Ok(GetCountersResponseProto {
            counters: job.counters.as_ref().map(Into::into).into(),
            ..Default::default()
        })
    }

    async fn task_report(self, request: GetTaskReportRequestProto) -> Answer<GetTaskReportResponseProto> {
        let id = TaskId::from(&*request.task_id);
        let report = reports::task(task(&*self.job(id.job).await?, id)?);
        Ok(GetTaskReportResponseProto { task_report: field(report), ..Default::default() })
    }

    async fn task_reports(self, request: GetTaskReportsRequestProto) -> Answer<GetTaskReportsResponseProto> {
        let job = self.job((&*request.job_id).into()).await?;
        let all = self.history.work(move || reports::tasks(job.tasks_of(request.task_type().into())));
        all.await.map_err(RemoteException::yarn_runtime)
    }

    async fn attempt_report(
        self,
        request: GetTaskAttemptReportRequestProto,
    ) -> Answer<GetTaskAttemptReportResponseProto> {
        let id = TaskAttemptId::from(&*request.task_attempt_id);
        let report = reports::attempt(id, attempt(&*self.job(id.job()).await?, id)?);
        Ok(GetTaskAttemptReportResponseProto { task_attempt_report: field(report), ..Default::default() })
    }

    async fn completions(
        self,
        request: GetTaskAttemptCompletionEventsRequestProto,
    ) -> Answer<GetTaskAttemptCompletionEventsResponseProto> {
        let job = self.job((&*request.job_id).into()).await?;
        let [first, count] =
            [request.from_event_id(), request.max_events()].map(|number| number.max(0) as u32);
        let wanted = (first..).zip(job.completions(first as usize)).take(count as usize);
        let completion_events =
            wanted.map(|(id, (task, attempt))| reports::completion(id, task, attempt)).collect();
        Ok(GetTaskAttemptCompletionEventsResponseProto { completion_events, ..Default::default() })
    }

    async fn diagnostics(self, request: GetDiagnosticsRequestProto) -> Answer<GetDiagnosticsResponseProto> {
        let id = TaskAttemptId::from(&*request.task_attempt_id);
        let job = self.job(id.job()).await?;
        // A client may have heard of an attempt from a master that has died since. An error would end that client.
        let diagnostics =
            task(&job, id.task)?.attempt(id).into_iter().flat_map(Attempt::diagnostics).collect();
        Ok(GetDiagnosticsResponseProto { diagnostics, ..Default::default() })
    }
}

fn task(job: &Job, id: TaskId) -> Answer<&Task> {
    job.task(id).ok_or_else(|| RemoteException::io(format!("Unknown Task {id}")))
}

fn attempt(job: &Job, id: TaskAttemptId) -> Answer<&Attempt> {
    task(job, id.task)?.attempt(id).ok_or_else(|| RemoteException::io(format!("Unknown TaskAttempt {id}")))
}
