//! Ids, counters and messages that MapReduce clients, masters and tasks share.

mod client;
mod counters;
mod ids;
mod job_conf;
mod launch;
mod resources;
mod split;
mod staging;
mod status;
mod tokens;
pub mod umbilical;
mod wire;

pub use client::{ask_to_hold, hold_asked, task_reports};
pub use counters::{
    Counter, CounterGroup, CounterKey, CounterLimits, Counters, FileSystemCounter, JobCounter, TaskCounter,
    TooManyCounters,
};
pub use ids::{JobId, JvmId, TaskAttemptId, TaskId, TaskKind};
pub use job_conf::load_job_conf;
pub use launch::{CacheEntry, LocalResources, TaskLaunch};
pub use resources::{heap_ratio, java_options, master_resource, task_resource};
pub use split::{FileRange, Split, SplitData, SplitFiles, SplitInfo};
pub use staging::{CommitMarker, JOB_CONF_FILE, LOCAL_SPLITS_FOLDER, SPLIT_INFO_FILE, SPLITS_FILE, Staging};
pub use status::{CompletionEvent, CompletionStatus, Phase, RunState, TaskStatus};
pub use tokens::{JobToken, container_credentials, for_new_job, shuffle_secret};
pub use wire::{Wire, WireError};
