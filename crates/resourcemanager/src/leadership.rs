//! When this ResourceManager is active: always, by election, or by an operator's order.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_ha::{Elector, Role, StoreConfig, StoreError};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use crate::Error;
use crate::cluster::Cluster;
use crate::gate::Mode;
use crate::owner::{Authority, Handle};
use crate::term::Terms;

const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(1);
/// An ordered activation that has not succeeded in this many leases is given up, or it could depose a peer much later.
const LEASES_TO_ACTIVATE: u32 = 3;

pub enum Mandate {
    Always,
    Election(Arc<Elector>),
    Orders {
        orders: mpsc::Receiver<Order>,
        /// With a fenced store, how long a write there shows that no peer has been made active.
        lease: Option<Duration>,
    },
}

/// From `yarn rmadmin`. `done` is dropped if the order cannot be carried out.
pub struct Order {
    pub active: bool,
    pub done: oneshot::Sender<()>,
}

pub struct Leadership {
    pub terms: Terms,
    pub mode: watch::Sender<Mode>,
    pub mandate: Mandate,
}

impl Leadership {
    /// Returns only with a reason to stop the daemon.
    pub async fn run(&mut self) -> Error {
        let Self { terms, mode, mandate } = self;
        loop {
            let outcome = match mandate {
                Mandate::Always => serve_alone(terms, mode).await,
                Mandate::Election(elector) => serve_if_elected(terms, mode, elector).await,
                Mandate::Orders { orders, lease } => serve_if_ordered(terms, mode, orders, *lease).await,
            };
            if let Err(error) = outcome {
                return error;
            }
        }
    }

    /// Lets a standby take over at once. Calls are held until it can.
    pub async fn hand_over(self) {
        self.mode.send_replace(Mode::Changing);
        if let Mandate::Election(elector) = &self.mandate {
            elector.leave().await;
        }
        self.mode.send_replace(Mode::Standby);
    }
}

/// A store that fails for a while costs a recovery and not the daemon. At the start, that holds only for HDFS.
async fn serve_alone(terms: &mut Terms, mode: &watch::Sender<Mode>) -> Result<(), Error> {
    let authority = watch::Sender::new(Authority::Unlimited);
    let Err(error) = terms.serve(mode, authority.subscribe()).await;
    mode.send_replace(Mode::Changing);
    let may_mend = terms.has_served() || terms.store.as_ref().is_some_and(StoreConfig::is_in_hdfs);
    match error {
        Error::Store(error @ StoreError::Failed(_)) if may_mend => {
            error!("{error}; calls wait until the state can be loaded again");
            sleep(PAUSE_AFTER_STORE_FAILURE).await;
            Ok(())
        }
        error => Err(error),
    }
}

async fn serve_if_elected(
    terms: &mut Terms,
    mode: &watch::Sender<Mode>,
    elector: &Elector,
) -> Result<(), Error> {
    let mut roles = elector.role();
    let win = stand_by(&terms.store, mode, next_win(&mut roles)).await?;
    let authority = watch::Sender::new(Authority::Paused);
    let failure = tokio::select! {
        biased;
        () = follow_lease(&mut roles, win, &authority) => None,
        Err(error) = terms.serve(mode, authority.subscribe()) => Some(error),
    };
    mode.send_replace(Mode::Changing);
    authority.send_replace(Authority::Paused);
    match failure {
        Some(error) => {
            step_down_or_stop(error)?;
            elector.resign().await;
        }
        None => warn!("stepping down: {}", elector.describe()),
    }
    Ok(())
}

async fn serve_if_ordered(
    terms: &mut Terms,
    mode: &watch::Sender<Mode>,
    orders: &mut mpsc::Receiver<Order>,
    lease: Option<Duration>,
) -> Result<(), Error> {
    let start = stand_by(&terms.store, mode, next_order_while_standby(orders)).await?;
    let (authority, mut modes) = (watch::Sender::new(Authority::Unlimited), mode.subscribe());
    let activate = async {
        let limit = lease.map_or(Duration::MAX, |lease| lease.saturating_mul(LEASES_TO_ACTIVATE));
        let active = timeout(limit, modes.wait_for(|mode| matches!(mode, Mode::Active(_)))).await;
        let Some(Mode::Active(handle)) = active.ok().and_then(|mode| mode.ok().as_deref().cloned()) else {
            return error!("staying standby: the state store has not opened in {limit:?}");
        };
        _ = start.done.send(());
        match lease {
            Some(lease) => renew_through_store(&handle, lease, &authority).await,
            None => pending().await,
        }
    };
    let outcome = tokio::select! {
        () = activate => Ok(None),
        stop = next_order_while_active(orders, mode.subscribe()) => Ok(Some(stop)),
        Err(error) = terms.serve(mode, authority.subscribe()) => Err(error),
    };
    authority.send_replace(Authority::Paused);
    mode.send_replace(Mode::Standby);
    match outcome {
        Ok(Some(stop)) => _ = stop.done.send(()),
        Ok(None) => {}
        Err(error) => step_down_or_stop(error)?,
    }
    Ok(())
}

/// Without an election, only a write that passes the fence shows that this ResourceManager still leads.
async fn renew_through_store(handle: &Handle, lease: Duration, authority: &watch::Sender<Authority>) {
    let mut proven_at = Instant::now();
    loop {
        authority.send_replace(Authority::Until(proven_at + lease));
        sleep((proven_at + lease / 4).saturating_duration_since(Instant::now())).await;
        proven_at = Instant::now();
        let written = async { handle.stored(handle.run(Cluster::store_master_keys).await?.1).await };
        if written.await.is_err() {
            // The term reports why.
            return pending().await;
        }
    }
}

/// The next order to stand by. One to become active is done only if the activation is.
async fn next_order_while_active(orders: &mut mpsc::Receiver<Order>, mode: watch::Receiver<Mode>) -> Order {
    while let Some(order) = orders.recv().await {
        if !order.active {
            return order;
        } else if matches!(&*mode.borrow(), Mode::Active(handle) if handle.has_authority()) {
            _ = order.done.send(());
        }
    }
    pending().await
}

/// Waits for `call`. A standby that could never take over says so now, not at the failover.
async fn stand_by<T>(
    store: &Option<StoreConfig>,
    mode: &watch::Sender<Mode>,
    call: impl Future<Output = T>,
) -> Result<T, Error> {
    mode.send_replace(Mode::Standby);
    info!("ResourceManager is standby");
    let watch_store = async {
        let Some(store) = store else { return pending().await };
        match store.verify().await {
            Err(error) if error.is_fatal() => error,
            _ => match store.warm().await {},
        }
    };
    let called = tokio::select! {
        called = call => called,
        error = watch_store => return Err(error.into()),
    };
    mode.send_replace(Mode::Changing);
    Ok(called)
}

/// A peer may do better with a store that fails for now, or has fenced this ResourceManager.
fn step_down_or_stop(error: Error) -> Result<(), Error> {
    match error {
        Error::Store(error) if !error.is_fatal() => {
            error!("stepping down: {error}");
            Ok(())
        }
        error => Err(error),
    }
}

async fn next_win(roles: &mut watch::Receiver<Role>) -> u64 {
    let role = roles.wait_for(|role| *role != Role::Standby).await.map(|role| *role);
    match role {
        Ok(Role::Leader { term, .. }) => term,
        _ => pending().await,
    }
}

/// Keeps `authority` in step with the election, until `win` is lost.
async fn follow_lease(roles: &mut watch::Receiver<Role>, win: u64, authority: &watch::Sender<Authority>) {
    loop {
        let role = *roles.borrow_and_update();
        match role {
            Role::Leader { term, lease } if term == win => {
                authority.send_replace(lease.map_or(Authority::Paused, Authority::Until));
            }
            _ => return,
        }
        if roles.changed().await.is_err() {
            return;
        }
    }
}

/// The next order to become active. One to stand by needs nothing done.
async fn next_order_while_standby(orders: &mut mpsc::Receiver<Order>) -> Order {
    while let Some(order) = orders.recv().await {
        if order.active {
            return order;
        }
        _ = order.done.send(());
    }
    pending().await
}
