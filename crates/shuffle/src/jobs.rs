//! The jobs whose outputs may be fetched, and their secrets.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use heddle_fs::is_file_name;
use heddle_records::ApplicationId;
use heddle_security::{KeyMaker, MasterKey, Token};
use parking_lot::RwLock;

use crate::protocol;

#[derive(Debug, thiserror::Error)]
#[error("the mapreduce_shuffle data of {application} is unusable: {reason}")]
pub struct BadServiceData {
    application: ApplicationId,
    reason: String,
}

pub struct Job {
    pub application: ApplicationId,
    /// Where its maps write, below each local folder.
    pub output_folder: PathBuf,
    secret: MasterKey,
}

impl Job {
    pub fn new(
        application: ApplicationId,
        user: &str,
        mut service_data: &[u8],
        keys: &KeyMaker,
    ) -> Result<Self, BadServiceData> {
        let bad = |reason: String| BadServiceData { application, reason };
        if !is_file_name(user) {
            return Err(bad(format!("the user name {user:?} cannot name a folder")));
        }
        let token = Token::read(&mut service_data).map_err(|error| bad(error.to_string()))?;
        if token.password.is_empty() {
            return Err(bad("its token has no secret".into()));
        }
        Ok(Self {
            application,
            output_folder: format!("usercache/{user}/appcache/{application}/output").into(),
            secret: keys.wrap(token.password),
        })
    }

    /// If `url_hash` signs this request, returns the hash by which the reducer knows us in turn.
    pub fn countersign(&self, port: u16, target: &str, url_hash: &[u8]) -> Option<String> {
        let is_signed = protocol::verifies(&self.secret, &protocol::url_message(port, target), url_hash);
        is_signed.then(|| protocol::sign(&self.secret, url_hash))
    }
}

#[derive(Default)]
pub struct Jobs(RwLock<HashMap<String, Arc<Job>>>);

impl Jobs {
    pub fn add(&self, job: Job) {
        self.0.write().insert(job_id(job.application), Arc::new(job));
    }

    pub fn remove(&self, application: ApplicationId) {
        self.0.write().remove(&job_id(application));
    }

    pub fn get(&self, job_id: &str) -> Option<Arc<Job>> {
        self.0.read().get(job_id).cloned()
    }
}

fn job_id(application: ApplicationId) -> String {
    format!("job_{}_{:04}", application.cluster_timestamp, application.id)
}
