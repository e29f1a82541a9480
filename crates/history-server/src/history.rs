//! What every service shares: finding a job, loading it, and deciding who may see it.

use std::sync::Arc;

use heddle_conf::addresses::Scheme;
use heddle_conf::keys::{job, job_master};
use heddle_conf::{Configuration, HostPort};
use heddle_fs::{Files, FsError, Location};
use heddle_history::HistoryError;
use heddle_mr_protocol::JobId;
use heddle_mr_rest::{ConfFileError, Property, read_properties};
use heddle_records::Millis;
use heddle_security::{Acl, Delegation, Gate, Groups, Identity, KeyMaker, ProxyUsers};
use heddle_web::Secrets;
use parking_lot::RwLock;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, Semaphore, watch};
use tokio::task::{JoinError, spawn_blocking};
use tracing::warn;

use crate::Error;
use crate::archive::{Archive, Entry};
use crate::job::Job;
use crate::loaded::Loaded;
use crate::log_retention::LogRetention;
use crate::settings::Settings;
use crate::tokens::Tokens;

const WORKERS: usize = 4;

pub struct History {
    pub conf: Configuration,
    pub settings: Settings,
    pub started: Millis,
    pub archive: Arc<Archive>,
    pub loaded: Loaded,
    /// The daemon's own.
    pub identity: Identity,
    pub gate: Gate,
    pub tokens: Arc<Delegation<Tokens>>,
    pub groups: Arc<Groups>,
    pub proxy_users: Arc<ProxyUsers>,
    pub operators: RwLock<Acl>,
    pub log_retention: watch::Sender<Option<LogRetention>>,
    files: Files,
    secrets: Arc<Secrets>,
    workers: Arc<Semaphore>,
    /// As configured, and by the name that others know it by.
    web_address: (HostPort, OnceCell<HostPort>),
}

/// A job, and where its files are.
#[derive(Clone)]
pub struct Found {
    pub entry: Arc<Entry>,
    pub job: Arc<Job>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error("Could not parse history file {0}: {1}")]
    History(Location, HistoryError),
    #[error("Could not parse history file {0}: it is cut short at byte {1}, before the job's end")]
    CutShort(Location, usize),
    #[error(transparent)]
    Conf(#[from] ConfFileError),
    #[error(transparent)]
    Internal(#[from] JoinError),
}

impl History {
    pub fn new(
        conf: Configuration,
        settings: Settings,
        identity: Identity,
        web_port: u16,
    ) -> Result<Self, Error> {
        let files = Files::new(&conf, &identity, Handle::current())?;
        let groups = Arc::new(heddle_directory::groups(&conf)?);
        let maker = KeyMaker::from_conf(&conf)?;
        let keeper = Tokens::new(&files, maker, &settings)?;
        Ok(Self {
            started: Millis::now(),
            archive: Arc::new(Archive::new(files.clone(), &settings)?),
            loaded: Loaded::new(settings.room),
            tokens: Arc::new(Delegation { keeper, identity: identity.clone(), maker }),
            gate: Gate::new(&conf, &identity, groups.clone())?,
            identity,
            proxy_users: Arc::new(ProxyUsers::from_conf(&conf, groups.clone())?),
            operators: RwLock::new(settings.operators.clone()),
            log_retention: watch::Sender::new(settings.log_retention.clone()),
            secrets: Arc::new(Secrets::from_conf(&conf)?),
            workers: Arc::new(Semaphore::new(WORKERS)),
            web_address: (
                HostPort { port: web_port, ..conf.get(&job_master::HISTORY_ADDRESS)? },
                OnceCell::new(),
            ),
            groups,
            files,
            settings,
            conf,
        })
    }

    pub async fn find(&self, id: JobId) -> Result<Option<Found>, ReadError> {
        let Some(entry) = self.archive.find(id).await? else { return Ok(None) };
        let (files, source, limit) = (self.files.clone(), entry.clone(), self.settings.largest_job);
        let read = async { self.work(move || Job::read(&files, &source, limit)).await? };
        match self.loaded.get(id, read).await {
            Ok(job) => Ok(Some(Found { entry, job })),
            Err(ReadError::Fs(FsError::NotFound(_))) => Ok(None),
            Err(error) => {
                warn!("{error}");
                Err(error)
            }
        }
    }

    pub async fn properties(&self, entry: &Entry) -> Result<Vec<Property>, ReadError> {
        let (files, file, secrets) = (self.files.clone(), entry.conf_file()?, self.secrets.clone());
        Ok(self.work(move || read_properties(&files, &file, &secrets)).await??)
    }

    /// Runs what blocks or takes long, a few at a time.
    pub async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let turn = self.workers.clone().acquire_owned().await;
        spawn_blocking(move || (work(), turn).0).await
    }

    /// A job that ran while ACLs were off has no list, and is open to all.
    pub async fn may_view(&self, job: &Job, user: &str, real_user: Option<&str>) -> bool {
        let (Some(administrators), Some(viewers)) =
            (&self.settings.job_administrators, job.acls.get(job::ACL_VIEW.name()))
        else {
            return true;
        };
        if user == job.user {
            return true;
        }
        let groups = self.groups.of(user).await;
        [administrators, &Acl::parse(viewers)].iter().any(|acl| acl.allows(user, real_user, &groups))
    }

    pub async fn page_of(&self, job: JobId) -> String {
        let (configured, public) = &self.web_address;
        let name = async || {
            let this_machine = HostPort::new("0.0.0.0", 0);
            if !configured.is_wildcard() && !configured.is_loopback() {
                return configured.clone();
            }
            let host = spawn_blocking(move || this_machine.canonical_name().ok()).await.ok().flatten();
            host.map_or_else(|| configured.clone(), |host| HostPort::new(host, configured.port))
        };
        let scheme = Scheme::of(&self.conf, heddle_conf::Daemon::HistoryServer);
        format!("{scheme}://{}/jobhistory/job/{job}", public.get_or_init(name).await)
    }
}
