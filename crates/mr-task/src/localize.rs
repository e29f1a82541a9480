//! The settings that describe a container and an attempt to the job's code.

use std::fs;
use std::path::Path;

use heddle_conf::keys::{job, job_task};
use heddle_conf::{ConfError, Configuration};
use heddle_mr_protocol::{CacheEntry, Split, SplitData, TaskAttemptId, TaskKind};

use crate::JobError;

/// The folder that all tasks of a job on one node share, within one of the application's.
const SHARED_FOLDER: &str = "work";

pub fn name_attempt(conf: &mut Configuration, attempt: TaskAttemptId) {
    conf.set(job::ID.name(), attempt.job())
        .set(job::TASK_ID.name(), attempt.task)
        .set(job::TASK_ATTEMPT_ID.name(), attempt)
        .set(job::TASK_IS_MAP.name(), attempt.kind() == TaskKind::Map)
        .set(job::TASK_PARTITION.name(), attempt.task.index);
}

pub(crate) fn for_attempt(
    conf: &mut Configuration,
    attempt: TaskAttemptId,
    folder: &Path,
) -> Result<(), JobError> {
    name_attempt(conf, attempt);
    name_cache_files(conf, folder)?;
    let shared: Vec<_> = conf.get(&job::LOCAL_DIRS)?.iter().map(|local| local.join(SHARED_FOLDER)).collect();
    let existing = shared.iter().find(|path| path.is_dir());
    if let Some(path) = existing.or_else(|| shared.iter().find(|path| fs::create_dir_all(path).is_ok())) {
        conf.set(job::JOB_LOCAL_DIR.name(), path.display());
    }
    Ok(())
}

fn name_cache_files(conf: &mut Configuration, folder: &Path) -> Result<(), ConfError> {
    let lists =
        [(&job::CACHE_FILES, &job::LOCAL_CACHE_FILES), (&job::CACHE_ARCHIVES, &job::LOCAL_CACHE_ARCHIVES)];
    for (uris, local) in lists {
        let path = |uri: &String| {
            let entry = CacheEntry::parse(uri).map_err(|reason| conf.invalid(uris, reason))?;
            Ok(folder.join(entry.link).display().to_string())
        };
        let paths = conf.get(uris)?.iter().map(path).collect::<Result<Vec<_>, ConfError>>()?;
        if !paths.is_empty() {
            conf.set(local.name(), paths.join(","));
        }
    }
    Ok(())
}

pub fn name_split(conf: &mut Configuration, split: &Split) {
    if let SplitData::File(range) = &split.data {
        conf.set(job_task::INPUT_FILE.name(), &range.path)
            .set(job_task::INPUT_START.name(), range.start)
            .set(job_task::INPUT_LENGTH.name(), range.length);
    }
}
