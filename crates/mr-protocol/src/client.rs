//! This crate's types in the protocol between clients and a master. Its methods are
//! [`heddle_rpc::protocols::job_client`]. A missing field reads as zero, as it does in Hadoop.

use std::time::Duration;

use hadoop_protos::mapreduce::{
    CounterGroupProto, CounterProto, CountersProto, GetJobReportRequestProto, GetTaskReportsResponseProto,
    JobIdProto, PhaseProto, StringCounterGroupMapProto, StringCounterMapProto,
    TaskAttemptCompletionEventProto, TaskAttemptCompletionEventStatusProto as StatusProto,
    TaskAttemptIdProto, TaskIdProto, TaskReportProto, TaskTypeProto,
};
use heddle_records::{ApplicationId, field};
use protobuf::{Message, UnknownValueRef};

use crate::{
    CompletionEvent, CompletionStatus, Counter, CounterGroup, Counters, JobId, Phase, TaskAttemptId, TaskId,
    TaskKind,
};

/// Heddle's own field of a request for a job's report, in milliseconds. A Java master ignores it.
const HOLD_FIELD: u32 = 1000;
/// The number of `GetTaskReportsResponseProto.task_reports`.
const TASK_REPORTS_FIELD: u32 = 1;

/// Each report is encoded at once and carried as an unknown field, which is the same on the wire. As messages
/// they would take eight times the memory.
pub fn task_reports(reports: impl Iterator<Item = TaskReportProto>) -> GetTaskReportsResponseProto {
    let mut response = GetTaskReportsResponseProto::default();
    for report in reports {
        let bytes = report.write_to_bytes().expect("a report has no required field");
        response.mut_unknown_fields().add_length_delimited(TASK_REPORTS_FIELD, bytes);
    }
    response
}

/// Lets the master keep its answer until there is news of the job, or for `longest`.
pub fn ask_to_hold(request: &mut GetJobReportRequestProto, longest: Duration) {
    request.mut_unknown_fields().add_varint(HOLD_FIELD, longest.as_millis() as u64);
}

pub fn hold_asked(request: &GetJobReportRequestProto) -> Option<Duration> {
    match request.unknown_fields().get(HOLD_FIELD)? {
        UnknownValueRef::Varint(millis) => Some(Duration::from_millis(millis)),
        _ => None,
    }
}

macro_rules! same_enum {
    ($ours:ident = $proto:ident { $($variant:ident = $value:ident,)* }) => {
        impl From<$ours> for $proto {
            fn from(ours: $ours) -> Self {
                match ours {
                    $($ours::$variant => Self::$value,)*
                }
            }
        }

        impl From<$proto> for $ours {
            fn from(proto: $proto) -> Self {
                match proto {
                    $($proto::$value => Self::$variant,)*
                }
            }
        }
    };
}

same_enum!(TaskKind = TaskTypeProto { Map = MAP, Reduce = REDUCE, });
same_enum!(Phase = PhaseProto {
    Starting = P_STARTING,
    Map = P_MAP,
    Shuffle = P_SHUFFLE,
    Sort = P_SORT,
    Reduce = P_REDUCE,
    Cleanup = P_CLEANUP,
});
same_enum!(CompletionStatus = StatusProto {
    Failed = TACE_FAILED,
    Killed = TACE_KILLED,
    Succeeded = TACE_SUCCEEDED,
    Obsolete = TACE_OBSOLETE,
    TaskFailed = TACE_TIPFAILED,
});

impl From<JobId> for JobIdProto {
    fn from(JobId(application): JobId) -> Self {
        Self { app_id: field(application), id: Some(application.id), ..Default::default() }
    }
}

impl From<&JobIdProto> for JobId {
    fn from(proto: &JobIdProto) -> Self {
        Self(ApplicationId { cluster_timestamp: proto.app_id.cluster_timestamp(), id: proto.id() })
    }
}

impl From<TaskId> for TaskIdProto {
    fn from(id: TaskId) -> Self {
        let task_type = Some(TaskTypeProto::from(id.kind).into());
        Self { job_id: field(id.job), task_type, id: Some(id.index.cast_signed()), ..Default::default() }
    }
}

impl From<&TaskIdProto> for TaskId {
    fn from(proto: &TaskIdProto) -> Self {
        JobId::from(&*proto.job_id).task(proto.task_type().into(), proto.id().cast_unsigned())
    }
}

impl From<TaskAttemptId> for TaskAttemptIdProto {
    fn from(id: TaskAttemptId) -> Self {
        Self { task_id: field(id.task), id: Some(id.number.cast_signed()), ..Default::default() }
    }
}

impl From<&TaskAttemptIdProto> for TaskAttemptId {
    fn from(proto: &TaskAttemptIdProto) -> Self {
        TaskId::from(&*proto.task_id).attempt(proto.id().cast_unsigned())
    }
}

impl From<&CompletionEvent> for TaskAttemptCompletionEventProto {
    fn from(event: &CompletionEvent) -> Self {
        Self {
            attempt_id: field(event.attempt),
            status: Some(StatusProto::from(event.status).into()),
            map_output_server_address: Some(event.address.clone()),
            attempt_run_time: Some(event.run_time_millis),
            event_id: Some(event.id.cast_signed()),
            ..Default::default()
        }
    }
}

impl From<&TaskAttemptCompletionEventProto> for CompletionEvent {
    fn from(proto: &TaskAttemptCompletionEventProto) -> Self {
        Self {
            id: proto.event_id().cast_unsigned(),
            attempt: (&*proto.attempt_id).into(),
            status: proto.status().into(),
            address: proto.map_output_server_address().into(),
            run_time_millis: proto.attempt_run_time(),
        }
    }
}

impl From<&Counters> for CountersProto {
    fn from(counters: &Counters) -> Self {
        Self {
            counter_groups: counters.groups().into_iter().map(group_entry).collect(),
            ..Default::default()
        }
    }
}

fn group_entry(CounterGroup { name, display_name, counters }: CounterGroup) -> StringCounterGroupMapProto {
    let (name, display_name) = (Some(name), Some(display_name));
    let counters = counters.into_iter().map(counter_entry).collect();
    let group = CounterGroupProto { name: name.clone(), display_name, counters, ..Default::default() };
    StringCounterGroupMapProto { key: name, value: field(group), ..Default::default() }
}

fn counter_entry(Counter { name, display_name, value }: Counter) -> StringCounterMapProto {
    let (name, display_name, value) = (Some(name), Some(display_name), Some(value));
    let counter = CounterProto { name: name.clone(), display_name, value, ..Default::default() };
    StringCounterMapProto { key: name, value: field(counter), ..Default::default() }
}

impl From<&CountersProto> for Counters {
    fn from(proto: &CountersProto) -> Self {
        let counter = |entry: &StringCounterMapProto| Counter {
            name: entry.value.name().into(),
            display_name: entry.value.display_name().into(),
            value: entry.value.value(),
        };
        let group = |entry: &StringCounterGroupMapProto| CounterGroup {
            name: entry.value.name().into(),
            display_name: entry.value.display_name().into(),
            counters: entry.value.counters.iter().map(counter).collect(),
        };
        proto.counter_groups.iter().map(group).collect()
    }
}
