//! One reducer's connection.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::http::{Refusal, Status};
use crate::reply::Reply;
use crate::request::{self, Fetch};
use crate::server::Shared;
use crate::socket::Socket;

/// Closing with a request unread resets the connection, and the reducer may lose the reply.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: usize = 1 << 20;

enum Failure {
    Refused(Refusal),
    Broken(io::Error),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

pub async fn serve(socket: TcpStream, shared: Arc<Shared>) {
    let peer = socket.peer_addr().ok();
    let socket = match Socket::accept(socket, shared.options.tls.as_ref()).await {
        Ok(socket) => Arc::new(socket),
        // Probes of the port end so.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return,
        Err(error) => return tracing::warn!(?peer, %error, "a shuffle connection failed its TLS handshake"),
    };
    match answer_fetches(&socket, &shared).await {
        Ok(()) if socket.is_plain() => {}
        Ok(()) => _ = timeout(LINGER, socket.finish(&[])).await,
        Err(Failure::Broken(error)) => tracing::debug!(?peer, %error, "a shuffle connection ended early"),
        Err(Failure::Refused(refusal)) => {
            if refusal.status == Status::InternalServerError {
                tracing::warn!(?peer, reason = ?refusal.message, "a map output cannot be served");
            } else {
                tracing::debug!(?peer, reason = ?refusal.message, "a fetch was refused");
            }
            refuse(&socket, refusal).await;
        }
    }
}

/// Tells a reducer that there are too many connections.
pub async fn turn_away(socket: TcpStream, shared: Arc<Shared>) {
    if let Ok(socket) = Socket::accept(socket, shared.options.tls.as_ref()).await {
        refuse(&socket, Status::TooManyRequests.because("")).await;
    }
}

async fn refuse(socket: &Socket, refusal: Refusal) {
    let farewell = async {
        socket.finish(refusal.encode().as_bytes()).await?;
        let (mut unread, mut total) = (Vec::new(), 0);
        while total < LINGER_BYTES && socket.read(&mut unread).await? > 0 {
            total += unread.len();
            unread.clear();
        }
        io::Result::Ok(())
    };
    // The connection closes whatever came of it.
    let _ = timeout(LINGER, farewell).await;
}

async fn answer_fetches(socket: &Arc<Socket>, shared: &Arc<Shared>) -> Result<(), Failure> {
    let options = &shared.options;
    let mut input = Vec::new();
    let mut patience = options.request_timeout;
    while let Some(fetch) = timeout(patience, next_fetch(socket, &mut input, shared)).await?? {
        let keep_alive = fetch.keep_alive || options.keep_alive;
        answer(fetch, socket, shared)
            .await
            .inspect_err(|_| _ = shared.traffic.failed.fetch_add(1, Relaxed))?;
        if !keep_alive {
            break;
        }
        if !options.keep_alive_timeout.is_zero() {
            patience = options.keep_alive_timeout;
        }
    }
    Ok(())
}

/// `None` once the reducer has closed its side.
async fn next_fetch(socket: &Socket, input: &mut Vec<u8>, shared: &Shared) -> Result<Option<Fetch>, Failure> {
    loop {
        if let Some((fetch, length)) =
            request::parse(input, shared.port, &shared.jobs).map_err(Failure::Refused)?
        {
            input.drain(..length);
            return Ok(Some(fetch));
        }
        if socket.read(input).await? == 0 {
            return Ok(None);
        }
    }
}

async fn answer(fetch: Fetch, socket: &Arc<Socket>, shared: &Arc<Shared>) -> Result<(), Failure> {
    let mut unfinished = if let Some(reply) = Reply::from_memory(&fetch, &shared.outputs, &shared.options) {
        // A change of threads would cost more than all the rest.
        advance(reply, socket, shared)?
    } else {
        on_disk_thread(socket, shared, move |shared| {
            Reply::prepare(&fetch, &shared.outputs, &shared.options)
                .map_err(|error| Failure::Refused(Status::InternalServerError.because(error.to_string())))
        })
        .await?
    };
    while let Some(reply) = unfinished {
        timeout(shared.options.send_timeout, socket.tcp.writable()).await??;
        unfinished = on_disk_thread(socket, shared, |_| Ok(reply)).await?;
    }
    Ok(())
}

/// Gets a reply and sends what the socket takes, in one change of threads. Returns it unless all is out.
async fn on_disk_thread(
    socket: &Arc<Socket>,
    shared: &Arc<Shared>,
    reply: impl FnOnce(&Shared) -> Result<Reply, Failure> + Send + 'static,
) -> Result<Option<Reply>, Failure> {
    let _turn = shared.disk_turns.take().await;
    let (socket, shared) = (socket.clone(), shared.clone());
    let turn = tokio::task::spawn_blocking(move || advance(reply(&shared)?, &socket, &shared));
    turn.await?
}

/// Returns the reply unless all is out.
fn advance(mut reply: Reply, socket: &Socket, shared: &Shared) -> Result<Option<Reply>, Failure> {
    if !reply.advance(socket, &shared.options, &shared.disk_turns)? {
        return Ok(Some(reply));
    }
    shared.traffic.sent.fetch_add(1, Relaxed);
    shared.traffic.bytes.fetch_add(reply.length, Relaxed);
    Ok(None)
}
