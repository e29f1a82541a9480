//! The listener, and the handle through which the NodeManager tells it about applications.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use heddle_records::ApplicationId;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use crate::jobs::{BadServiceData, Job, Jobs};
use crate::outputs::Outputs;
use crate::pacing::Pacing;
use crate::turns::Turns;
use crate::{ShuffleOptions, Traffic, connection};

/// Connections past the limit that are told so at a time. Any more are just closed.
const MAX_REFUSALS: usize = 128;
/// Lets descriptors come free after `accept` has failed.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long outputs stay open for other reducers, at most.
const OPEN_TIME: Duration = Duration::from_secs(2);
/// Leaves most of the runtime's blocking threads to the rest of the daemon.
const MAX_THREADS: usize = 256;

pub(crate) struct Shared {
    pub port: u16,
    pub options: ShuffleOptions,
    pub jobs: Jobs,
    pub outputs: Outputs,
    pub disk_turns: Turns,
    pub traffic: Traffic<AtomicU64>,
}

pub struct ShuffleServer {
    listener: TcpListener,
    pacing: Pacing,
    shared: Arc<Shared>,
}

#[derive(Clone)]
pub struct ShuffleHandle(Arc<Shared>);

impl ShuffleServer {
    /// Listens, within a Tokio runtime. `local_folders` are all of `yarn.nodemanager.local-dirs`, good or bad.
    pub fn bind(
        address: SocketAddr,
        options: ShuffleOptions,
        local_folders: Vec<PathBuf>,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit these two.
        socket.set_keepalive(true)?;
        socket.set_nodelay(true)?;
        let pacing = Pacing::lift_from(&socket);
        socket.bind(address)?;
        let listener = socket.listen(options.listen_queue_size)?;

        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = options.max_threads.unwrap_or(2 * (processors + local_folders.len()));
        let shared = Shared {
            port: listener.local_addr()?.port(),
            jobs: Jobs::default(),
            outputs: Outputs::new(local_folders, options.index_cache_bytes, options.max_open_files),
            disk_turns: Turns::new(threads.min(MAX_THREADS)),
            traffic: Traffic::default(),
            options,
        };
        Ok(Self { listener, pacing, shared: Arc::new(shared) })
    }

    pub fn handle(&self) -> ShuffleHandle {
        ShuffleHandle(self.shared.clone())
    }

    /// Serves until `shutdown` completes, then closes every connection.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown);
        let (mut connections, mut refusals) = (JoinSet::new(), JoinSet::new());
        let mut closing = tokio::time::interval(OPEN_TIME);
        loop {
            self.shared.traffic.connections.store(connections.len() as u64, Ordering::Relaxed);
            // Ended connections are counted out before the next is counted in.
            tokio::select! {
                biased;
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => {}
                Some(_) = refusals.join_next() => {}
                _ = closing.tick() => {
                    let files = self.shared.outputs.take_open_files();
                    if !files.is_empty() {
                        tokio::task::spawn_blocking(move || drop(files));
                    }
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, peer)) if connections.len() < self.shared.options.max_connections => {
                        self.pacing.restore_if_remote(&socket, peer.ip());
                        connections.spawn(connection::serve(socket, self.shared.clone()));
                    }
                    Ok((socket, _)) if refusals.len() < MAX_REFUSALS => {
                        refusals.spawn(connection::turn_away(socket, self.shared.clone()));
                    }
                    Ok(_) => {}
                    Err(error) => {
                        tracing::warn!(%error, "the shuffle cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
        connections.shutdown().await;
    }
}

impl ShuffleHandle {
    pub fn port(&self) -> u16 {
        self.0.port
    }

    pub fn traffic(&self) -> Traffic {
        self.0.traffic.read()
    }

    /// What a start reply carries under [`SERVICE_NAME`](crate::SERVICE_NAME): the port, as a Java int.
    pub fn service_metadata(&self) -> Bytes {
        Bytes::copy_from_slice(&u32::from(self.0.port).to_be_bytes())
    }

    /// Serves the application's outputs to whoever knows the secret in `service_data`, a serialized token.
    /// Call it for every container that brings such data: the latest secret holds.
    pub fn add_application(
        &self,
        application: ApplicationId,
        user: &str,
        service_data: &[u8],
    ) -> Result<(), BadServiceData> {
        Job::new(application, user, service_data, &self.0.options.keys).map(|job| self.0.jobs.add(job))
    }

    /// Outputs are looked for only in these local folders from now on.
    pub fn set_readable_folders(&self, folders: Vec<PathBuf>) {
        self.0.outputs.set_folders(folders);
    }

    pub fn remove_application(&self, application: ApplicationId) {
        self.0.jobs.remove(application);
        self.0.outputs.forget(application);
    }
}
