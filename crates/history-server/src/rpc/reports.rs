//! A finished job's reports, as wire messages.

use hadoop_protos::mapreduce::*;
use heddle_fs::FsError;
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, Counters, TaskAttemptId};
use heddle_records::field;
use protobuf::Enum;

use crate::history::Found;
use crate::job::{Attempt, Ending, Tally, Task};

pub fn job(Found { entry, job }: &Found, page: String) -> Result<JobReportProto, FsError> {
    let outline = JobReportProto {
        job_id: field(entry.name.id),
        job_state: JobStateProto::from_str(&format!("J_{}", job.state)).map(Into::into),
        submit_time: Some(job.submit_time),
        start_time: Some(job.start_time),
        finish_time: Some(job.finish_time),
        user: Some(job.user.clone()),
        jobName: Some(job.name.clone()),
        jobFile: Some(entry.conf_file()?.to_string()),
        historyFile: Some(entry.history_file()?.to_string()),
        ..Default::default()
    };
    if job.is_outline {
        return Ok(outline);
    }
    let progress = |Tally { total, ended }| Some(if total == 0 { 1.0 } else { ended as f32 / total as f32 });
    Ok(JobReportProto {
        map_progress: progress(job.maps),
        reduce_progress: progress(job.reduces),
        trackingUrl: Some(page),
        diagnostics: Some(job.diagnostics.clone()),
        am_infos: job.masters.iter().map(Into::into).collect(),
        is_uber: Some(job.is_uber),
        ..outline
    })
}

pub fn tasks(tasks: &[Task]) -> GetTaskReportsResponseProto {
    heddle_mr_protocol::task_reports(tasks.iter().map(task))
}

pub fn task(task: &Task) -> TaskReportProto {
    let state = match task.ending {
        Ending::Succeeded => TaskStateProto::TS_SUCCEEDED,
        Ending::Failed => TaskStateProto::TS_FAILED,
        Ending::Killed | Ending::Unrecorded => TaskStateProto::TS_KILLED,
    };
    TaskReportProto {
        task_id: field(task.id),
        task_state: Some(state.into()),
        progress: Some(1.0),
        start_time: Some(task.start_time()),
        finish_time: Some(task.finish_time),
        counters: field(&Counters::from(task.counters.clone())),
        // Hadoop names every attempt here.
        running_attempts: task
            .attempts
            .iter()
            .map(|attempt| task.id.attempt(attempt.number).into())
            .collect(),
        successful_attempt: task.successful_attempt().map(Into::into).into(),
        diagnostics: task.attempts.iter().flat_map(Attempt::diagnostics).collect(),
        ..Default::default()
    }
}

pub fn attempt(id: TaskAttemptId, attempt: &Attempt) -> TaskAttemptReportProto {
    let state = match attempt.ending {
        Ending::Succeeded => TaskAttemptStateProto::TA_SUCCEEDED,
        Ending::Failed => TaskAttemptStateProto::TA_FAILED,
        Ending::Killed | Ending::Unrecorded => TaskAttemptStateProto::TA_KILLED,
    };
    let counters = (attempt.ending != Ending::Unrecorded).then(|| Counters::from(attempt.counters.clone()));
    TaskAttemptReportProto {
        task_attempt_id: field(id),
        task_attempt_state: Some(state.into()),
        progress: Some(1.0),
        start_time: Some(attempt.start_time),
        finish_time: Some(attempt.finish_time),
        shuffle_finish_time: Some(attempt.shuffle_finish_time),
        sort_finish_time: Some(attempt.sort_finish_time),
        counters: counters.as_ref().map(Into::into).into(),
        diagnostic_info: Some(attempt.diagnostic_info()),
        state_string: Some(attempt.status.to_string()),
        node_manager_host: Some(attempt.host.to_string()),
        node_manager_port: Some(attempt.port),
        node_manager_http_port: Some(attempt.http_port),
        container_id: field(attempt.container),
        ..Default::default()
    }
}

pub fn completion(id: u32, task: &Task, attempt: &Attempt) -> TaskAttemptCompletionEventProto {
    let status = match attempt.ending {
        Ending::Succeeded => CompletionStatus::Succeeded,
        Ending::Failed => CompletionStatus::Failed,
        Ending::Killed | Ending::Unrecorded => CompletionStatus::Killed,
    };
    let Attempt { start_time, finish_time, .. } = *attempt;
    let is_timed = start_time != 0 && finish_time != 0;
    let event = CompletionEvent {
        id,
        attempt: task.id.attempt(attempt.number),
        status,
        address: format!("{}:{}", attempt.host, attempt.port),
        run_time_millis: if is_timed { finish_time.wrapping_sub(start_time) as i32 } else { -1 },
    };
    (&event).into()
}
