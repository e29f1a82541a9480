//! Calls to whichever of several servers is active, repeated until one answers.

use std::time::Duration;

use futures::future::select_all;
use heddle_conf::addresses::{self, RmService};
use heddle_conf::{ConfError, Configuration, keys};
use protobuf::Message;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::client::CallId;
use crate::{CallError, Client, ClientOptions, Login, Method, RemoteException, class};

/// The pause after a failed call is this share of the time already waited, within these bounds. So a node
/// that starts just before its ResourceManager loses milliseconds, and a long outage sees few calls.
const PAUSE_DIVISOR: u32 = 10;
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
const FIRST_WARNING: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// Clones share their connections.
#[derive(Clone, Debug)]
pub struct Link {
    /// What the servers are, for the log.
    role: &'static str,
    /// One for each server. Never empty.
    clients: Vec<Client>,
    current: usize,
    /// How long to keep trying. For ever, if `None`.
    max_wait: Option<Duration>,
}

/// Which failures are worth another try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    WhileUnavailable,
    /// Also after a Java server's own error, such as one that is changing its role can meet.
    UnlessRefused,
    Always,
}

impl Retry {
    fn covers(self, error: &CallError) -> bool {
        let is_accident =
            |it: &RemoteException| it.is(class::YARN_RUNTIME) || it.class.starts_with("java.lang.");
        match self {
            Self::WhileUnavailable => error.is_unavailable(),
            Self::UnlessRefused => error.is_unavailable() || error.remote().is_some_and(is_accident),
            Self::Always => true,
        }
    }
}

impl Link {
    /// `clients` must not be empty. Keeps trying for `max_wait`, or for ever.
    pub fn new(role: &'static str, clients: Vec<Client>, max_wait: Option<Duration>) -> Self {
        Self { role, clients, current: 0, max_wait }
    }

    /// Keeps trying for `yarn.resourcemanager.connect.max-wait.ms`.
    pub fn to_resource_managers(
        conf: &Configuration,
        service: RmService,
        login: Login,
    ) -> Result<Self, ConfError> {
        let options = ClientOptions::from_conf(conf)?;
        let addresses = addresses::rm_addresses(conf, service)?;
        let clients = addresses.iter().map(|address| Client::new(address, login.clone(), options.clone()));
        Ok(Self::new("ResourceManager", clients.collect(), conf.get(&keys::nodemanager::RM_MAX_WAIT)?))
    }

    pub fn with_max_wait(self, max_wait: Option<Duration>) -> Self {
        Self { max_wait, ..self }
    }

    /// The server that answered last.
    pub fn current(&self) -> &Client {
        &self.clients[self.current]
    }

    /// Repeats the very same call: a ResourceManager or NameNode that has already handled it replays its answer.
    pub async fn call<Request: Message, Response: Message>(
        &mut self,
        method: Method<Request, Response>,
        request: &Request,
        retry: Retry,
    ) -> Result<Response, CallError> {
        // The others are asked once the current one fails or is silent. None then waits for another, because a
        // host that has lost power would hold a call for minutes.
        let (doubt, id) = (CancellationToken::new(), CallId::next());
        let attempts = self.clients.iter().enumerate().map(|(index, client)| {
            let (link, doubt) = (&*self, &doubt);
            Box::pin(async move {
                if index != link.current {
                    _ = timeout(LONGEST_SILENCE, doubt.cancelled()).await;
                }
                link.insist(client, id, method, request, retry, doubt).await
            })
        });
        let (outcome, answerer, others) = select_all(attempts).await;
        drop(others);
        self.current = answerer;
        outcome
    }

    /// Calls one server until it answers, and cancels `doubt` if it is not there at first.
    async fn insist<Request: Message, Response: Message>(
        &self,
        client: &Client,
        id: CallId,
        method: Method<Request, Response>,
        request: &Request,
        retry: Retry,
        doubt: &CancellationToken,
    ) -> Result<Response, CallError> {
        let began = Instant::now();
        let mut next_warning = FIRST_WARNING;
        loop {
            let error = match client.call_as(id, method, request).await {
                Ok(response) => {
                    if next_warning > FIRST_WARNING {
                        info!("reached the {} at {}", self.role, client.address());
                    }
                    return Ok(response);
                }
                Err(error) => error,
            };
            let waited = began.elapsed();
            if !retry.covers(&error) || self.max_wait.is_some_and(|max_wait| waited >= max_wait) {
                return Err(error);
            }
            doubt.cancel();
            if waited >= next_warning {
                warn!("waiting for the {}: {error}", self.role);
                next_warning = waited + WARNING_INTERVAL;
            }
            sleep((waited / PAUSE_DIVISOR).clamp(MIN_PAUSE, MAX_PAUSE)).await;
        }
    }
}
