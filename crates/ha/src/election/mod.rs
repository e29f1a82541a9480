//! Chooses the one active ResourceManager, in an election that Java ResourceManagers can take part in.
//!
//! - `machine` decides, and `eviction` within it judges when a leader counts as dead.
//! - `znodes` is stock's layout in ZooKeeper, and `port` finds out whether a leader's process lives.
//! - `shell` joins them.

mod eviction;
pub mod machine;
mod port;
pub mod protocol;
mod shell;
mod znodes;

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_conf::HostPort;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::timeout;

use self::machine::SEIZE_WITHIN;
use self::protocol::Order;
use self::shell::{Shell, Status};
use crate::{HaConfig, ZkConfig};

/// The longest that a call waits for the outcome of an election.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// What a ResourceManager brings to the election.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The advertised address of a port that this process has bound already, and keeps for life. Its server
    /// should close a connection that the client has closed.
    pub port: HostPort,
    /// Whether the state store fences a deposed leader. Only then do we evict, or offer to be evicted.
    pub may_evict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Standby,
    Leader {
        /// New for each win. A receiver may miss the `Standby` between two terms.
        term: u64,
        /// Until when the session is certainly alive. Serve calls only before then, and hold them otherwise.
        /// `None` while ZooKeeper is away, and while the lead is being handed over.
        lease: Option<Instant>,
    },
}

/// This process's part in the election. Dropping it leaves the election.
pub struct Elector {
    orders: mpsc::UnboundedSender<(Order, oneshot::Sender<()>)>,
    asked: Arc<Notify>,
    role: watch::Receiver<Role>,
    status: watch::Receiver<Status>,
}

impl Elector {
    /// Joins the election, on the current runtime. While ZooKeeper is away it keeps trying.
    pub fn start(config: &HaConfig, zookeeper: ZkConfig, candidate: Candidate) -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        let asked = Arc::new(Notify::new());
        let shell = Shell::new(config, zookeeper, candidate);
        let (role, status) = shell.subscribe();
        tokio::spawn(shell.run(inbox, asked.clone()));
        Self { orders, asked, role, status }
    }

    /// Changes with each renewal of the lease too.
    pub fn role(&self) -> watch::Receiver<Role> {
        self.role.clone()
    }

    /// Whether we lead, once any election that is under way has ended. A standby calls this before it turns a
    /// client away, because a stock client that two ResourceManagers have failed sleeps for 15 s or more.
    pub async fn await_election(&self) -> bool {
        let asked_at = Instant::now();
        self.asked.notify_one();
        self.leads_once(LONGEST_HOLD, |status| !status.contends || status.outvoted_at >= Some(asked_at)).await
    }

    /// Gives up the lead or the candidacy, and rejoins after a pause in which another can win.
    ///
    /// Like [`Self::leave`] and [`Self::stand_aside`], it first withdraws the lease, and shows `Standby` only once
    /// ZooKeeper has let go of our node, or after a second. Calls held until then find the successor ready.
    pub async fn resign(&self) {
        self.withdraw(Order::Resign).await;
    }

    /// Hands over at once and stays out, until [`Self::seize`].
    pub async fn leave(&self) {
        self.withdraw(Order::Leave).await;
    }

    /// For a forced `-transitionToStandby`: a leader hands over, and rejoins only once another has led.
    pub async fn stand_aside(&self) {
        self.withdraw(Order::StandAside).await;
    }

    /// For a forced `-transitionToActive`: takes the lead from whoever has it, and returns whether that worked.
    /// A Java ResourceManager that was forced to standby keeps its node, so no election would follow otherwise.
    pub async fn seize(&self) -> bool {
        self.order(Order::Seize);
        self.leads_once(SEIZE_WITHIN, |_| false).await
    }

    /// Who leads, or why that is unknown, as a clause for logs and exceptions.
    pub fn describe(&self) -> String {
        self.status.borrow().description.clone()
    }

    fn order(&self, order: Order) -> oneshot::Receiver<()> {
        let (taken, receipt) = oneshot::channel();
        // The shell outlives us, unless the runtime is shutting down.
        let _ = self.orders.send((order, taken));
        receipt
    }

    async fn withdraw(&self, order: Order) {
        let _ = self.order(order).await;
        let _ = self.status.clone().wait_for(|status| !status.withdrawing).await;
    }

    async fn leads_once(&self, limit: Duration, is_decided: impl Fn(&Status) -> bool) -> bool {
        let mut status = self.status.clone();
        let _ = timeout(limit, status.wait_for(|status| status.leads || is_decided(status))).await;
        *self.role.borrow() != Role::Standby
    }
}
