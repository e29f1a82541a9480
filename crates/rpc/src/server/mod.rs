//! The server: one task for each connection, which also runs that connection's calls.

mod activity;
mod auth;
mod budget;
mod connection;
mod handshake;
mod reply;
mod router;
mod sasl;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use activity::{Activity, ActivityReport, Connections};
pub use auth::{
    AuthMethod, Authentication, Caller, CallerContext, KerberosService, NoProxyUsers, ProxyAuthorizer,
    SECURITY_LOG, ServiceAuthorizer, TokenOwner, TokenVerifier, short_name,
};
pub use router::Router;
use tokio::net::{TcpListener, TcpSocket, ToSocketAddrs, lookup_host};
use tokio::runtime::Handle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

use crate::ServerOptions;

/// The pause in a full port, and after a failed accept, which mostly means that descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// A bound port. Connections wait in the kernel's queue until [`serve`](Self::serve).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    options: ServerOptions,
}

/// What a server's connections have in common.
struct Shared {
    router: Router,
    options: ServerOptions,
    budget: budget::Budget,
    connections: TaskTracker,
}

/// Of a name's several addresses IPv4 is preferred, as under Hadoop's scripts.
pub async fn resolve(address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    Ok(lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?)
}

pub async fn listen(address: impl ToSocketAddrs, queue: u32) -> io::Result<TcpListener> {
    let address = resolve(address).await?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this, which ends connections whose host has vanished.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(queue)
}

impl Server {
    pub async fn bind(address: impl ToSocketAddrs, options: ServerOptions) -> io::Result<Self> {
        let listener = listen(address, options.listen_queue).await?;
        Ok(Self { address: listener.local_addr()?, listener, options })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown`, then closes the port and gives running calls a moment to be answered.
    pub async fn serve(self, router: Router, shutdown: CancellationToken) {
        self.serve_on(Handle::current(), router, shutdown).await;
    }

    /// As [`serve`](Self::serve), with the connections and their calls on another runtime.
    pub async fn serve_on(self, runtime: Handle, router: Router, shutdown: CancellationToken) {
        let Self { listener, address, options } = self;
        let budget = budget::Budget::new(options.shared_bytes);
        let shared = Arc::new(Shared { router, options, budget, connections: TaskTracker::new() });
        let mut refusing = false;
        let accept = async || {
            while shared.connections.len() >= shared.options.room {
                sleep(ACCEPT_RETRY).await;
            }
            listener.accept().await
        };
        while let Some(accepted) = shutdown.run_until_cancelled(accept()).await {
            match accepted {
                Ok((stream, peer)) if shared.connections.len() < shared.options.max_connections => {
                    refusing = false;
                    // A token of its own spares each connection the lock of the common one.
                    let serve = connection::run(shared.clone(), stream, peer, shutdown.child_token());
                    shared.connections.spawn_on(serve, &runtime);
                }
                Ok(_) => {
                    shared.router.activity.count_dropped();
                    if !std::mem::replace(&mut refusing, true) {
                        warn!(%address, "refusing connections: ipc.server.max.connections is reached");
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut refusing, true) {
                        warn!(%address, "cannot accept connections for now: {error}");
                    }
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
        drop(listener);
        shared.connections.close();
        shared.connections.wait().await;
    }
}
