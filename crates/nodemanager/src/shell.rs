//! Feeds events to the state machine, and carries out its actions.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hadoop_protos::yarn::NodeHealthStatusProto;
use heddle_records::{ApplicationId, ContainerId, Millis, NodeId};
use heddle_security::KeyMaker;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tracing::info;

use crate::aggregation::Aggregation;
use crate::cleaner::Cleaner;
use crate::disks::Disks;
use crate::folders::Subfolder;
use crate::health::Health;
use crate::keys::Keys;
use crate::launch::{self, NodeAddresses};
use crate::localization::Localizer;
use crate::monitor::Monitor;
use crate::order::Order;
use crate::recovery::{self, Store};
use crate::runner::{self, Control};
use crate::services::Services;
use crate::settings::Settings;
use crate::state::{Action, Node};
use crate::tokens::TokenDesk;
use crate::web::{Owners, Tally};

/// Where locks nest, `node` is the outer one.
pub struct Shell {
    pub settings: Settings,
    pub addresses: NodeAddresses,
    pub localizer: Localizer,
    pub monitor: Arc<Monitor>,
    pub cleaner: Cleaner,
    /// Present if logs are uploaded.
    pub aggregation: Option<Aggregation>,
    pub store: Store,
    pub class_data: Option<heddle_jvm::Builder>,
    pub health: Health,
    /// Asks for a heartbeat ahead of time.
    pub has_news: Notify,
    pub services: Services,
    pub owners: Owners,
    pub tokens: TokenDesk,
    pub tally: Tally,
    node: Mutex<Node>,
    keys: Mutex<Keys>,
    /// One for each live container.
    controls: watch::Sender<HashMap<ContainerId, Control>>,
    launches: AtomicUsize,
}

impl Shell {
    #[allow(clippy::too_many_arguments)]
    pub fn new(
        addresses: NodeAddresses,
        settings: Settings,
        disks: Disks,
        monitor: Monitor,
        key_maker: KeyMaker,
        localizer: Localizer,
        services: Services,
        store: Store,
    ) -> Self {
        localizer.set_good_folders(disks.local.good());
        services.set_good_folders(&disks.local.good());
        services.set_readable_folders(disks.local.readable());
        Self {
            keys: Mutex::new(Keys::new(addresses.id.clone(), key_maker)),
            addresses,
            owners: Owners::default(),
            tokens: TokenDesk::new(settings.is_secure),
            tally: Tally::default(),
            node: Mutex::new(Node::new(settings.limits)),
            class_data: settings.launch.substitutions.jvm_site.clone().map(heddle_jvm::Builder::new),
            cleaner: Cleaner::new(settings.executor.clone()),
            health: Health::new(&settings.health, disks),
            aggregation: settings.aggregation.clone().map(|it| Aggregation::open(it, &settings.log_dirs)),
            settings,
            localizer,
            monitor: Arc::new(monitor),
            store,
            has_news: Notify::new(),
            services,
            controls: watch::Sender::default(),
            launches: AtomicUsize::new(0),
        }
    }

    pub fn id(&self) -> &NodeId {
        &self.addresses.id
    }

    pub fn health_status(&self) -> NodeHealthStatusProto {
        recovery::add_to_health(self, self.health.status(|report| self.services.add_to_report(report)))
    }

    pub fn keys(&self) -> MutexGuard<'_, Keys> {
        self.keys.lock()
    }

    /// Applies an event, and saves what it changed. The actions that follow only start work, so they run
    /// under the lock, in order.
    pub fn update<T>(&self, event: impl FnOnce(&mut Node, Millis) -> T) -> T {
        let mut node = self.node.lock();
        let result = event(&mut node, Millis::now());
        recovery::records::save(&self.store, &mut node);
        for action in node.take_actions() {
            self.perform(action);
        }
        result
    }

    /// Starts the work for a container. Call it in the update that admits the container.
    pub fn launch(self: &Arc<Self>, order: Order) {
        let (id, user) = (order.request.id, &order.request.user);
        info!("starting {id} for {user} with {} MB", order.memory_mb);
        self.tally.counts().admitted += 1;
        self.monitor.beans.begin(id);
        for (service, data) in &order.service_data {
            self.services.add_application(id.application(), user, service, data);
        }
        self.services.add_container(&order.as_seen_by_services);
        let control = runner::spawn(self.clone(), order, self.launches.fetch_add(1, Ordering::Relaxed));
        self.controls.send_modify(|controls| _ = controls.insert(id, control));
    }

    /// Stops looking after the containers, and leaves them as they are for the next daemon.
    pub fn leave_containers(&self) {
        self.controls.borrow().values().for_each(Control::leave);
    }

    /// Resolves when no container is live.
    pub async fn drained(&self) {
        _ = self.controls.subscribe().wait_for(HashMap::is_empty).await;
    }

    /// Resolves when none of these containers is live, or to `false` if the daemon has left them.
    pub fn have_ended(&self, ids: Vec<ContainerId>) -> impl Future<Output = bool> + use<> {
        let mut controls = self.controls.subscribe();
        async move { controls.wait_for(|live| !ids.iter().any(|id| live.contains_key(id))).await.is_ok() }
    }

    fn perform(&self, action: Action) {
        match action {
            Action::Stop(id) => self.controls.borrow().get(&id).into_iter().for_each(Control::stop),
            Action::Signal(id, command) => {
                self.controls.borrow().get(&id).into_iter().for_each(|control| control.signal(command));
            }
            Action::Resize { id, size } => {
                info!("{id} now has {size}");
                self.monitor.resize(id, size);
            }
            Action::ContainerEnded { id, user, status } => {
                info!("{id} ended with status {status}");
                crate::audit::ended(&user, id, status);
                self.tally.counts().ended(status);
                self.monitor.beans.end(id, status);
                self.services.remove_container(id);
                if let Some(aggregation) = &self.aggregation {
                    aggregation.container_ended(id, status);
                }
                let folders = launch::folders_to_delete(&user, id, &self.settings.local_dirs);
                recovery::delete_once_committed(self, folders);
                self.controls.send_modify(|controls| _ = controls.remove(&id));
                self.has_news.notify_one();
            }
            Action::ApplicationEnded { id, user } => self.release_application(id, user),
        }
    }

    fn release_application(&self, id: ApplicationId, user: Arc<str>) {
        info!("{id} has ended");
        self.keys().forget(id);
        self.services.remove_application(id);
        let Settings { local_dirs, log_dirs, launch, .. } = &self.settings;
        if let Some(aggregation) = &self.aggregation {
            aggregation.application_ended(id);
        } else {
            let logs = Subfolder::application_logs(id, launch.log_dir_mode).below_each(log_dirs);
            self.cleaner.delete(logs, self.settings.log_lifetime());
            recovery::note_log_lifetime(&self.store, id, self.settings.log_lifetime());
        }

        recovery::delete_once_committed(self, Subfolder::application_private(id).below_each(local_dirs));
        let folders = Subfolder::application_cache(&user, id).below_each(local_dirs);
        let localizer = self.localizer.clone();
        let once_downloads_stop = async move {
            localizer.forget_application(&user, id).await;
            folders
        };
        self.cleaner.delete_when(once_downloads_stop, self.settings.delete_delay);
    }
}
