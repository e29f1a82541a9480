//! Starts and stops masters on their nodes.

use std::sync::Arc;
use std::time::Duration;

use hadoop_protos::yarn::{
    ContainerLaunchContextProto, StartContainerRequestProto, StartContainersRequestProto,
    StartContainersResponseProto, StopContainersRequestProto, StringStringMapProto,
};
use heddle_conf::keys::resourcemanager as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_records::field;
use heddle_rpc::protocols::container_management::{START_CONTAINERS, STOP_CONTAINERS, check_start};
use heddle_rpc::{CallError, Client, ClientOptions, RemoteException};
use heddle_security::{Credentials, CredentialsError};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tracing::debug;

use crate::cluster::{Assignment, MasterOrder};
use crate::owner::Handle;
use crate::tokens::Signer;

/// Bounds the descriptors that a burst of submissions takes.
const CONCURRENT_CALLS: usize = 512;
const FIRST_RETRY: Duration = Duration::from_millis(50);
/// A node confirms system tokens with its second heartbeat, if it is of a release that confirms them at all.
const LONGEST_WAIT_FOR_TOKENS: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// A node that has strayed to a deposed leader is called back by its next heartbeat. One that stops comes back, or
/// gives up its containers, which costs no attempt.
const PASSING_REFUSALS: [&str; 2] = ["allocated by a previous RM", "in the process of shutting down"];

#[derive(Clone)]
pub struct LaunchOptions {
    client: ClientOptions,
    max_wait: Duration,
}

pub struct Launcher {
    owner: Arc<Handle>,
    options: LaunchOptions,
    turns: Semaphore,
}

#[derive(Debug, thiserror::Error)]
enum LaunchError {
    #[error("the submitted credentials are unreadable: {0}")]
    Credentials(#[from] CredentialsError),
    #[error(transparent)]
    Call(#[from] CallError),
}

impl LaunchOptions {
    pub fn from_conf(conf: &Configuration) -> Result<Self, ConfError> {
        let max_wait = conf.get(&keys::LAUNCH_MAX_WAIT)?.unwrap_or(Duration::MAX);
        Ok(Self { client: ClientOptions::from_conf(conf)?, max_wait })
    }
}

impl Launcher {
    pub fn new(options: LaunchOptions, owner: Arc<Handle>) -> Self {
        Self { owner, options, turns: Semaphore::new(CONCURRENT_CALLS) }
    }

    /// Acts once `writes` writes are durable: a successor must know of every master that runs.
    pub async fn perform(self: Arc<Self>, order: MasterOrder, writes: u64) {
        if self.owner.confirm(writes).await.is_err() {
            return;
        }
        let MasterOrder { container, signer, start, awaits_tokens } = order;
        if awaits_tokens {
            let id = container.id;
            let confirmation = async {
                while self.owner.call(move |cluster| cluster.awaits_system_tokens(id)).await == Ok(true) {
                    tokio::time::sleep(FIRST_RETRY).await;
                }
            };
            _ = tokio::time::timeout(LONGEST_WAIT_FOR_TOKENS, confirmation).await;
        }
        match start {
            Some(context) => {
                let outcome =
                    self.start(&container, *context, &signer).await.map_err(|error| error.to_string());
                _ = self.owner.call(move |cluster| cluster.master_launched(container.id, outcome)).await;
            }
            None => {
                let request = StopContainersRequestProto {
                    container_id: vec![container.id.into()],
                    ..Default::default()
                };
                let _turn = self.turns.acquire().await;
                // The node's next heartbeat carries the same order, so a failure costs only time.
                if let Err(error) = self.client(&container, &signer).call(STOP_CONTAINERS, &request).await {
                    debug!("cannot stop {}: {error}", container.id);
                }
            }
        }
    }

    async fn start(
        &self,
        container: &Assignment,
        context: ContainerLaunchContextProto,
        signer: &Signer,
    ) -> Result<(), LaunchError> {
        let (mut start, began) = (Start::new(container, context, signer)?, Instant::now());
        loop {
            let turn = self.turns.acquire().await;
            let answer = self.client(container, signer).call(START_CONTAINERS, &start.request).await;
            drop(turn);
            let (error, pause) = match start.judge(answer) {
                Verdict::Started => return Ok(()),
                Verdict::Again(error, pause) if began.elapsed() < self.options.max_wait => (error, pause),
                Verdict::Again(error, _) | Verdict::Refused(error) => return Err(error.into()),
            };
            tokio::time::sleep(pause).await;
            let (id, may_have_started) = (container.id, start.may_have_started);
            if self.owner.call(move |cluster| cluster.keep_launching(id, may_have_started)).await != Ok(true)
            {
                return Err(error.into());
            }
        }
    }

    fn client(&self, container: &Assignment, signer: &Signer) -> Client {
        let login = signer.node_token(&container.node).login(signer.attempt.to_string());
        Client::new(container.node.address, login, self.options.client.clone())
    }
}

/// The tries at starting one master.
pub struct Start {
    pub request: StartContainersRequestProto,
    /// Whether a try has gone unanswered.
    pub may_have_started: bool,
    pause: Duration,
}

pub enum Verdict {
    Started,
    /// Worth another try after this pause, if [`Cluster::keep_launching`](crate::cluster::Cluster::keep_launching).
    Again(CallError, Duration),
    Refused(CallError),
}

impl Start {
    pub fn new(
        container: &Assignment,
        context: ContainerLaunchContextProto,
        signer: &Signer,
    ) -> Result<Self, CredentialsError> {
        let start = StartContainerRequestProto {
            container_launch_context: field(complete_context(context, signer)?),
            container_token: signer.container(container).container_token,
            ..Default::default()
        };
        let request =
            StartContainersRequestProto { start_container_request: vec![start], ..Default::default() };
        Ok(Self { request, may_have_started: false, pause: FIRST_RETRY })
    }

    pub fn judge(&mut self, answer: Result<StartContainersResponseProto, CallError>) -> Verdict {
        let Err(error) = answer.and_then(|response| Ok(check_start(&response)?)) else {
            return Verdict::Started;
        };
        let will_pass =
            |it: &RemoteException| PASSING_REFUSALS.iter().any(|words| it.message.contains(words));
        if !(error.is_unavailable() || error.remote().is_some_and(will_pass)) {
            return Verdict::Refused(error);
        }
        self.may_have_started |= error.may_have_run();
        let pause = self.pause;
        self.pause = (pause * 2).min(LONGEST_RETRY);
        Verdict::Again(error, pause)
    }
}

/// Adds what only the ResourceManager can give a master: its token and two variables.
fn complete_context(
    mut context: ContainerLaunchContextProto,
    signer: &Signer,
) -> Result<ContainerLaunchContextProto, CredentialsError> {
    let mut credentials =
        context.tokens.as_deref().map(Credentials::from_bytes).transpose()?.unwrap_or_default();
    credentials.add(signer.master_token());
    context.tokens = Some(credentials.to_bytes().into());
    for (name, value) in [
        ("APPLICATION_WEB_PROXY_BASE", format!("/proxy/{}", signer.attempt.application)),
        ("APP_SUBMIT_TIME_ENV", signer.submission.time.0.to_string()),
    ] {
        context.environment.retain(|variable| variable.key() != name);
        let variable =
            StringStringMapProto { key: Some(name.into()), value: Some(value), ..Default::default() };
        context.environment.push(variable);
    }
    Ok(context)
}

#[cfg(test)]
mod tests {
    use heddle_rpc::class;

    use super::*;

    /// Whether to try again, and whether the master may run.
    fn after(class: &'static str, message: &str) -> (bool, bool) {
        let mut start = Start { request: Default::default(), may_have_started: false, pause: FIRST_RETRY };
        let verdict = start.judge(Err(RemoteException::new(class, message).into()));
        (matches!(verdict, Verdict::Again(..)), start.may_have_started)
    }

    #[test]
    fn only_a_lasting_refusal_costs_an_attempt() {
        assert_eq!(after(class::NODE_NOT_READY, "not yet registered"), (true, false));
        assert_eq!(
            after(class::YARN, "Container c rejected as it is allocated by a previous RM"),
            (true, false)
        );
        assert_eq!(after(class::YARN, "the NodeManager is in the process of shutting down"), (true, false));
        assert_eq!(after(class::YARN_RUNTIME, "java.lang.InterruptedException"), (true, true));
        assert_eq!(after(class::YARN, "Unauthorized request to start container."), (false, false));
    }
}
