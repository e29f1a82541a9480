//! Where a job's client and masters keep its files while it runs: `STAGING-DIR/USER/.staging/JOB`.

use heddle_conf::keys::{job, job_master};
use heddle_conf::{ConfError, Configuration};
use heddle_fs::{Files, Location, is_file_name};

use crate::JobId;

/// The job's configuration, in the staging folder and in each container's folder.
pub const JOB_CONF_FILE: &str = "job.xml";
/// The folder, within a master's, where its node puts the two files below.
pub const LOCAL_SPLITS_FOLDER: &str = "jobSubmitDir";
pub const SPLITS_FILE: &str = "job.split";
pub const SPLIT_INFO_FILE: &str = "job.splitmetainfo";

/// An empty file that tells later masters how far the job's commit came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMarker {
    Started,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Staging {
    folder: Location,
    job: JobId,
}

impl Staging {
    pub const FOLDER_PERMISSIONS: u32 = 0o700;
    pub const FILE_PERMISSIONS: u32 = 0o644;

    /// The folder that holds all of a user's running jobs.
    pub fn user_area(conf: &Configuration, files: &Files, user: &str) -> Result<Location, ConfError> {
        if !is_file_name(user) {
            return Err(conf.invalid(&job::USER, format!("the user name {user:?} cannot name a folder")));
        }
        let root = files.resolve(&conf.get(&job::STAGING_ROOT)?);
        let area = root.and_then(|root| root.join(&format!("{user}/.staging")));
        area.map_err(|error| conf.invalid(&job::STAGING_ROOT, error))
    }

    pub fn new(conf: &Configuration, files: &Files, user: &str, job: JobId) -> Result<Self, ConfError> {
        Ok(Self { folder: child(&Self::user_area(conf, files, user)?, &job.to_string()), job })
    }

    pub fn folder(&self) -> &Location {
        &self.folder
    }

    /// Whether the job asks for the folder to outlast it.
    pub fn is_kept(&self, conf: &Configuration) -> Result<bool, ConfError> {
        let key = &job_master::KEEP_STAGING_PATTERN;
        let pattern = conf.get(key)?.as_deref().map(heddle_java_regex::compile).transpose();
        let pattern = pattern.map_err(|error| conf.invalid(key, error))?;
        let is_named = pattern.is_some_and(|it| it.is_match(&self.job.to_string()).unwrap_or(false));
        Ok(is_named || conf.get(&job_master::KEEP_STAGING)?)
    }

    pub fn job_conf(&self) -> Location {
        child(&self.folder, JOB_CONF_FILE)
    }

    pub fn splits(&self) -> Location {
        child(&self.folder, SPLITS_FILE)
    }

    pub fn split_info(&self) -> Location {
        child(&self.folder, SPLIT_INFO_FILE)
    }

    pub fn marker(&self, marker: CommitMarker) -> Location {
        let name = match marker {
            CommitMarker::Started => "COMMIT_STARTED",
            CommitMarker::Succeeded => "COMMIT_SUCCESS",
            CommitMarker::Failed => "COMMIT_FAIL",
        };
        child(&self.folder, name)
    }

    /// The history that one attempt of the master writes, and the next recovers from.
    pub fn history(&self, master_attempt: i32) -> Location {
        child(&self.folder, &format!("{}_{master_attempt}.jhist", self.job))
    }
}

fn child(folder: &Location, name: &str) -> Location {
    folder.join(name).expect("the name is a plain one")
}
