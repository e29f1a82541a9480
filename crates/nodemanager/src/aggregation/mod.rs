//! Uploads containers' logs, and deletes them here only afterwards.
//!
//! Each application has a `task`, which decides when to upload. A `job` does one round, as the application's
//! user, with the files that `local` finds. The `record` of what is still owed outlives the daemon, with or
//! without recovery, and `reports` tells the ResourceManager how far each application is.

mod child;
mod job;
mod local;
mod patterns;
mod policy;
mod record;
mod reports;
mod settings;
mod task;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hadoop_protos::yarn::{
    ContainerManagerApplicationProto, ContainerTokenIdentifierProto, ContainerTypeProto,
};
use heddle_records::{ApplicationId, ContainerId, exit_status};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

pub use child::upload_as_user;
use record::{Ledger, Record};
use reports::Reports;
pub use settings::AggregationSettings;

use crate::shell::Shell;

/// One user's uploads, which that user can stall, take at most one in this many turns.
const USERS_AT_A_TIME: usize = 4;
/// How long a daemon that stops waits for uploads: for the last time, and to be restarted.
pub const FINAL_GRACE: Duration = Duration::from_secs(30);
pub const RESTART_GRACE: Duration = Duration::from_secs(2);

/// Where locks nest, `applications` is the outer one.
pub struct Aggregation {
    settings: AggregationSettings,
    applications: Mutex<HashMap<ApplicationId, Arc<Application>>>,
    reports: Mutex<Reports>,
    turns: Semaphore,
    user_turns: Mutex<HashMap<String, Weak<Semaphore>>>,
    tasks: TaskTracker,
    /// Tasks finish what is due, and wait for nothing more.
    stopping: CancellationToken,
    abandoned: CancellationToken,
}

struct Application {
    id: ApplicationId,
    /// Known from an earlier daemon's record, so it may seem to have ended and then start containers again.
    is_inherited: bool,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    record: Record,
    is_saved: bool,
    /// The live containers, and whether each is a master.
    running: BTreeMap<ContainerId, bool>,
    has_ended: bool,
    /// How often it has come back after seeming to end.
    returns: u64,
}

impl Application {
    fn new(id: ApplicationId, record: Record, is_inherited: bool) -> Arc<Self> {
        let state = State {
            record,
            is_saved: is_inherited,
            running: BTreeMap::new(),
            has_ended: is_inherited,
            returns: 0,
        };
        Arc::new(Self { id, is_inherited, state: Mutex::new(state), changed: Notify::new() })
    }
}

impl Aggregation {
    /// Reads what earlier daemons still owed. Blocks.
    pub fn open(settings: AggregationSettings, log_dirs: &[PathBuf]) -> Self {
        let inherited = Ledger::new(log_dirs)
            .load()
            .into_iter()
            .map(|(id, record)| (id, Application::new(id, record, true)));
        Self {
            applications: Mutex::new(inherited.collect()),
            reports: Mutex::new(Reports::new(settings.status_timeout)),
            turns: Semaphore::new(settings.parallel_uploads),
            user_turns: Mutex::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            settings,
        }
    }

    /// Takes up the inherited uploads. Applications that have not been added again by now count as ended.
    pub fn resume(&self, shell: &Arc<Shell>) {
        for application in self.applications.lock().values().filter(|application| application.is_inherited) {
            let has_ended = application.state.lock().has_ended;
            self.reports().set_closing(application.id, has_ended);
            self.spawn(shell, application.clone());
        }
    }

    pub fn has_application(&self, id: ApplicationId) -> bool {
        self.applications.lock().contains_key(&id)
    }

    /// Call it before the application's containers start. Only the first `description` counts.
    pub fn add_application(&self, shell: &Arc<Shell>, description: &ContainerManagerApplicationProto) {
        let id = ApplicationId::from(&*description.id);
        let log_dirs = shell.health.disks().log.readable();
        let mut applications = self.applications.lock();
        let Some(application) = applications.get(&id) else {
            let tokens = shell.tokens.read(description.credentials());
            let mut record = Record::new(id, description, tokens, shell.id(), &self.settings);
            record.log_dirs.extend(log_dirs);
            let application = applications.entry(id).or_insert(Application::new(id, record, false));
            return self.spawn(shell, application.clone());
        };
        let mut state = application.state.lock();
        if state.add_log_dirs(&log_dirs) {
            application.changed.notify_one();
        }
        if state.has_ended {
            (state.has_ended, state.returns) = (false, state.returns + 1);
            self.reports().set_closing(id, false);
            application.changed.notify_one();
        }
    }

    pub fn container_started(&self, grant: &ContainerTokenIdentifierProto) {
        let id = ContainerId::from(&*grant.containerId);
        let is_master = grant.containerType == Some(ContainerTypeProto::APPLICATION_MASTER.into());
        self.change(id.application(), |state| _ = state.running.insert(id, is_master));
    }

    pub fn container_ended(&self, id: ContainerId, status: i32) {
        self.change(id.application(), |State { record, running, is_saved, .. }| {
            let Some(is_master) = running.remove(&id) else { return };
            if !record.policy.wants(id, is_master, status) {
                record.unwanted.insert(id.to_string());
                *is_saved = false;
            } else if record.patterns.rolls() && self.settings.roll_interval.is_some() {
                record.ended.insert(id.to_string());
                *is_saved = false;
            }
        });
    }

    pub fn application_ended(&self, id: ApplicationId) {
        self.change(id, |state| {
            if !std::mem::replace(&mut state.has_ended, true) {
                self.reports().set_closing(id, true);
            }
        });
    }

    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.reports.lock()
    }

    /// Gives the uploads of ended applications `grace` to finish. The next daemon takes up the rest.
    pub async fn finish(&self, grace: Duration) {
        self.stopping.cancel();
        self.tasks.close();
        if timeout(grace, self.tasks.wait()).await.is_err() {
            warn!("the logs of {} application(s) are left for the next start to upload", self.tasks.len());
            self.abandoned.cancel();
        }
    }

    fn change(&self, id: ApplicationId, change: impl FnOnce(&mut State)) {
        let Some(application) = self.applications.lock().get(&id).cloned() else { return };
        let mut state = application.state.lock();
        change(&mut state);
        if state.has_ended || !state.is_saved {
            application.changed.notify_one();
        }
    }

    fn spawn(&self, shell: &Arc<Shell>, application: Arc<Application>) {
        self.tasks
            .spawn(self.abandoned.clone().run_until_cancelled_owned(task::run(shell.clone(), application)));
    }

    /// Runs `upload` once there is room for another, and for another of this user's.
    async fn in_turn<T>(&self, user: &str, upload: impl Future<Output = T>) -> T {
        let own_turns = {
            let mut users = self.user_turns.lock();
            users.retain(|_, turns| turns.strong_count() > 0);
            let turns = users.get(user).and_then(Weak::upgrade);
            let share = self.settings.parallel_uploads.div_ceil(USERS_AT_A_TIME);
            let turns = turns.unwrap_or_else(|| Arc::new(Semaphore::new(share)));
            users.insert(user.into(), Arc::downgrade(&turns));
            turns
        };
        let _turn = (own_turns.acquire().await, self.turns.acquire().await);
        upload.await
    }
}

impl State {
    /// Returns whether one is new.
    fn add_log_dirs(&mut self, log_dirs: &[PathBuf]) -> bool {
        let count = self.record.log_dirs.len();
        self.record.log_dirs.extend(log_dirs.iter().cloned());
        let has_grown = self.record.log_dirs.len() > count;
        self.is_saved &= !has_grown;
        has_grown
    }

    /// The live containers that the policy wants, as far as it can tell before their ends.
    fn wanted_running(&self) -> impl Iterator<Item = String> {
        let is_wanted = |id, is_master| self.record.policy.wants(id, is_master, exit_status::SUCCESS);
        self.running
            .iter()
            .filter(move |&(&id, &is_master)| is_wanted(id, is_master))
            .map(|(id, _)| id.to_string())
    }
}
