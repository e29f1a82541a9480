//! Every application, node and container, and all decisions about them. No I/O, clock or randomness.
//!
//! Work enters through [`Cluster::step`]. Each other file adds the methods for one party or one part of the
//! life cycle:
//!
//! ```text
//! attempt:  Scheduled -> Allocated -> Launched -> Running -> Finishing -> Finished
//!           (an unmanaged master starts at Launched; Failed or Killed can follow any phase before Finishing)
//! node:     Running <-> Unhealthy, either -> Draining -> Running, any -> Departed
//! container: Granted -> Delivered -> Running, any -> Ended, forgotten once its master has seen that
//! ```

mod access;
mod amendments;
mod application;
mod application_reports;
mod application_views;
mod attempt_reports;
mod attempts;
mod audit;
mod containers;
mod delegation;
mod draining;
pub mod figures;
mod filter;
mod heartbeat;
mod lease;
mod leases;
mod log_uploads;
mod masters;
mod membership;
mod node;
mod node_reports;
mod node_set;
mod node_sizes;
mod partitions;
mod placing;
mod preemption;
mod queue_reports;
mod records;
mod recovery;
mod requests;
mod resizing;
mod submission;
mod system_tokens;
mod tally;
#[cfg(test)]
mod tests;
mod timers;
mod views;
mod waiting;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::fast::FixedState;
use hadoop_protos::yarn::{
    ContainerLaunchContextProto, PriorityProto, ResourceTypeInfoProto, ResourceTypesProto, StringLongMapProto,
};
use heddle_conf::{ConfError, Finding};
use heddle_ha::Write;
use heddle_records::{ApplicationId, ContainerId, Millis, NodeId, Resource, field};
use heddle_scheduler::{Scheduler, SchedulerConfig};
use heddle_security::{Acl, Issuer, Ledger};
use protobuf::MessageField;

pub use self::access::Requester;
use self::application::Application;
pub use self::application::Submission;
pub use self::application_views::Changes;
pub use self::audit::{Deed, audit, audit_submission};
#[cfg(test)]
pub use self::containers::Exit;
pub use self::containers::{Assignment, Completion};
pub use self::draining::DRAINING;
pub use self::filter::Outline;
pub use self::heartbeat::{Heartbeat, Sighting};
pub use self::lease::{Errand, Fault, label};
use self::leases::Leases;
pub use self::leases::{Checklist, TokenOrder, Vetting};
pub use self::masters::{Allocation, Welcome};
pub use self::membership::{Removal, turn_away};
use self::node::Node;
pub use self::node::{NodeInfo, Orders};
use self::node_reports::NodeChange;
use self::node_set::Registration;
pub use self::node_sizes::{NodeSize, NodeSizes};
pub use self::placing::Member;
pub use self::recovery::users_to_place;
use self::tally::Tally;
use self::timers::{Timer, Timers};
pub use self::waiting::ADVICE;
use crate::host_lists::HostLists;
use crate::labels::Labels;
use crate::settings::Settings;
use crate::tokens::{Keys, Signer};

/// Iterates in the same order on every run, so that a history can be replayed.
type HashMap<K, V> = std::collections::HashMap<K, V, FixedState>;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// For records and tokens.
    pub wall: Millis,
    /// For timeouts, so that setting the machine's clock expires nothing.
    pub steady: Millis,
}

/// The part of the configuration, beside the queues, that is read again when a ResourceManager becomes active.
#[derive(Clone)]
pub struct Policy {
    pub standing_sizes: NodeSizes,
    pub admins: Acl,
    pub host_lists: HostLists,
}

/// Not `Debug`: launch contexts and records hold secrets.
pub enum Action {
    Store(Box<Write>),
    Master(MasterOrder),
    Token(TokenOrder),
}

/// To start or stop a master on its node.
pub struct MasterOrder {
    pub container: Assignment,
    pub signer: Signer,
    /// `None` stops it. A start is answered with [`Cluster::master_launched`].
    pub start: Option<Box<ContainerLaunchContextProto>>,
    /// Whether to wait until [`Cluster::awaits_system_tokens`] no longer holds.
    pub awaits_tokens: bool,
}

pub struct Cluster {
    settings: Settings,
    scheduler: Scheduler,
    keys: Arc<Keys>,
    ledger: Ledger,
    leases: Leases,
    admins: Acl,
    host_lists: Arc<HostLists>,
    labels: Arc<Labels>,
    /// From `dynamic-resources.xml`.
    standing_sizes: NodeSizes,
    now: Clock,
    timers: Timers,
    actions: Vec<Action>,
    writes: u64,
    tally: Tally,

    /// When this ResourceManager started: part of each id that it issues.
    cluster_timestamp: i64,
    /// Counts activations on this store, so that no container id is issued twice.
    epoch: i64,
    applications_numbered: i32,
    applications: BTreeMap<ApplicationId, Application>,
    /// Those whose stored records cannot be read.
    set_aside: BTreeSet<ApplicationId>,
    /// Oldest first.
    ended_applications: VecDeque<ApplicationId>,
    /// Those whose views are out of date. `None` while nobody keeps views.
    touched: Option<BTreeSet<ApplicationId>>,
    /// When the wait for each ended application's logs is over, which changes its view. Soonest first.
    log_deadlines: VecDeque<(Millis, ApplicationId)>,

    /// Departed nodes too.
    nodes: HashMap<NodeId, Node>,
    /// Each node under its latest registration.
    registrations: HashMap<Registration, NodeId>,
    last_registration: Registration,
    unhealthy_nodes: BTreeSet<NodeId>,
    /// Hosts that were excluded at start and have not registered since.
    absent_hosts: BTreeSet<String>,
    /// Each node under the number of its latest change. Masters read on from where they stopped.
    node_changes: BTreeMap<u64, NodeChange>,
    /// Numbers node changes.
    serial: u64,

    awaited_nodes: AwaitedNodes,
    /// The masters of recovered attempts, under the nodes that are yet to report them.
    awaited_masters: HashMap<NodeId, Vec<ContainerId>>,
}

/// The nodes that are yet to report their containers after a recovery. While there may be any, nothing is placed.
#[derive(PartialEq)]
enum AwaitedNodes {
    None,
    These(BTreeSet<NodeId>),
    /// The predecessor left no list.
    Unknown,
}

impl Cluster {
    /// The steady clock starts at zero.
    pub fn new(
        settings: Settings,
        queues: SchedulerConfig,
        policy: Policy,
        keys: Keys,
        started: Millis,
    ) -> Self {
        let Policy { standing_sizes, admins, host_lists } = policy;
        let now = Clock { wall: started, steady: Millis(0) };
        Self {
            ledger: Ledger::new(Issuer::ResourceManager, keys.maker, settings.tokens.lifetimes),
            leases: Leases::default(),
            settings,
            scheduler: Scheduler::new(queues, now.steady),
            keys: Arc::new(keys),
            admins,
            absent_hosts: host_lists.excluded.keys().cloned().collect(),
            host_lists: Arc::new(host_lists),
            labels: Arc::default(),
            standing_sizes,
            now,
            timers: Timers::default(),
            actions: Vec::new(),
            writes: 0,
            tally: Tally::default(),
            cluster_timestamp: started.0,
            epoch: 0,
            applications_numbered: 0,
            applications: BTreeMap::new(),
            set_aside: BTreeSet::new(),
            ended_applications: VecDeque::new(),
            touched: None,
            log_deadlines: VecDeque::new(),
            nodes: HashMap::default(),
            registrations: HashMap::default(),
            last_registration: Registration::default(),
            unhealthy_nodes: BTreeSet::new(),
            node_changes: BTreeMap::new(),
            serial: 0,
            awaited_nodes: AwaitedNodes::None,
            awaited_masters: HashMap::default(),
        }
    }

    /// Moves to `now`, does `work`, and places whatever containers have become possible.
    pub fn step<T>(&mut self, now: Clock, work: impl FnOnce(&mut Self) -> T) -> T {
        self.now = now;
        while let Some(timer) = self.timers.pop_due(now.steady) {
            match timer {
                Timer::Node(id) => self.check_node(&id),
                Timer::Drain(id) => self.end_drain_if_late(&id),
                Timer::Master(id) => self.check_master(id),
                Timer::Lifetime(id) => self.end_lifetime(id),
                Timer::Overcommit(id) => self.end_overcommit(&id),
                Timer::NodesAwaited => self.stop_awaiting_nodes(),
                Timer::NodeList => self.store_live_nodes(),
                Timer::Sweep => self.sweep_ledger(),
                Timer::Renewal(token) => self.order_renewal(&token),
                Timer::SystemTokens(id) => self.order_system_tokens(id),
                Timer::Release(id) => self.release_tokens(id),
            }
        }
        let result = work(self);
        self.place_containers();
        result
    }

    /// When a step is due, on the steady clock, even if no work comes.
    pub fn next_deadline(&self) -> Option<Millis> {
        let placement = self.scheduler.next_wakeup().filter(|_| self.awaited_nodes == AwaitedNodes::None);
        self.timers.next_alarm().into_iter().chain(placement).min()
    }

    pub fn take_actions(&mut self) -> impl Iterator<Item = Action> {
        self.actions.drain(..)
    }

    /// Refuses the change whole, or makes it and returns what to warn of. Containers stay, even beyond a new limit.
    pub fn reconfigure(&mut self, queues: SchedulerConfig) -> Result<Vec<Finding>, ConfError> {
        self.scheduler.reconfigure(queues).map(|()| self.scheduler.config().remarks.clone())
    }

    /// Whether [`Self::reconfigure`] would take the change.
    pub fn check_queues(&self, queues: SchedulerConfig) -> Result<(), ConfError> {
        self.scheduler.successor(queues).map(drop)
    }

    pub fn keys(&self) -> Arc<Keys> {
        self.keys.clone()
    }

    /// For the application's current attempt.
    fn signer(&self, id: ApplicationId) -> Signer {
        let application = &self.applications[&id];
        Signer {
            keys: self.keys(),
            attempt: application.attempt().id,
            submission: application.submission.clone(),
            cluster_timestamp: self.cluster_timestamp,
        }
    }

    fn application_mut(&mut self, id: ApplicationId) -> &mut Application {
        self.applications.get_mut(&id).expect("the caller found this application")
    }

    fn node_mut(&mut self, id: &NodeId) -> &mut Node {
        self.nodes.get_mut(id).expect("the caller found this node")
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

/// Response ids wrap to zero.
fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}

/// A count as the wire holds it.
fn wire_count(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

fn amounts_by_name(amount: Resource) -> Vec<StringLongMapProto> {
    let entry = |(name, _, value): (&str, _, _)| StringLongMapProto {
        key: Some(name.into()),
        value: Some(value),
        ..Default::default()
    };
    amount.by_type().map(entry).collect()
}

pub fn priority_field(priority: i32) -> MessageField<PriorityProto> {
    field(PriorityProto { priority: Some(priority), ..Default::default() })
}

pub fn resource_types() -> Vec<ResourceTypeInfoProto> {
    let describe = |(name, unit): (&str, &str)| ResourceTypeInfoProto {
        name: Some(name.into()),
        units: Some(unit.into()),
        type_: Some(ResourceTypesProto::COUNTABLE.into()),
        ..Default::default()
    };
    heddle_records::resource_types::declared().map(describe).collect()
}
