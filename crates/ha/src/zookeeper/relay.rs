//! Adds TLS and SASL to the client library's connections.
//!
//! The library's own GSSAPI links MIT's library into the program and cannot use a keytab, and its TLS rejects
//! certificates that Java takes. It has no hook for either. So it dials a loopback port for each server, and this
//! relay carries the connection on. Only the library may use that port: its first login is a random pass, which the
//! relay checks before it dials, and answers itself.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use heddle_conf::HostPort;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use zookeeper_client::{Client, Connector, Error};

use super::frames;
use super::sasl::{self, Sasl};

const PASS_SCHEME: &str = "heddle";
/// How long a connection may take to show the pass.
const PASS_TIME: Duration = Duration::from_secs(10);
/// Lets descriptors come free after `accept` has failed.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 64 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Relay {
    tls: Option<heddle_tls::Connector>,
    sasl: Option<Sasl>,
    pass: [u8; 32],
    /// Why the last attempt on each server failed. The library sees only a closed connection.
    failures: Mutex<HashMap<String, String>>,
}

impl Relay {
    /// `None` where there is nothing to add.
    pub fn new(tls: Option<heddle_tls::Connector>, sasl: Option<Sasl>) -> Option<Arc<Self>> {
        let is_needed = tls.is_some() || sasl.is_some();
        is_needed.then(|| Arc::new(Self { tls, sasl, pass: rand::random(), failures: Mutex::default() }))
    }

    /// The library's settings, before any login of the site's is added.
    pub fn connector(&self) -> Connector {
        Client::connector().with_auth(PASS_SCHEME, &self.pass)
    }

    /// Opens a session, and relays for as long as it lasts.
    pub async fn connect(
        self: &Arc<Self>,
        connector: Connector,
        servers: &[HostPort],
        chroot: &str,
    ) -> Result<Client, Error> {
        let (mut listeners, mut ports) = (JoinSet::new(), Vec::new());
        for server in servers {
            let unbound = |error| Error::UnexpectedError(format!("cannot listen on loopback: {error}"));
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unbound)?;
            ports.push(listener.local_addr().map_err(unbound)?.to_string());
            listeners.spawn(self.clone().listen(listener, server.clone()));
        }
        let client =
            connector.connect(&(ports.join(",") + chroot)).await.map_err(|error| self.explain(error))?;
        let mut states = client.state_watcher();
        tokio::spawn(async move {
            // While the library may dial these ports, no other program must get them.
            let _listeners = listeners;
            while !states.state().is_terminated() {
                states.changed().await;
            }
        });
        Ok(client)
    }

    fn explain(&self, error: Error) -> Error {
        let failures = self.failures.lock();
        let failures: Vec<_> = failures.iter().map(|(server, cause)| format!("{server}: {cause}")).collect();
        match error {
            Error::NoHosts | Error::Timeout if !failures.is_empty() => {
                Error::UnexpectedError(failures.join("; "))
            }
            other => other,
        }
    }

    async fn listen(self: Arc<Self>, listener: TcpListener, server: HostPort) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((library, _)) => _ = connections.spawn(self.clone().carry(library, server.clone())),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
            }
        }
    }

    /// Whatever ends it, both connections close, and the library tries again.
    async fn carry(self: Arc<Self>, mut library: TcpStream, server: HostPort) -> io::Result<()> {
        library.set_nodelay(true)?;
        let greeting =
            async { io::Result::Ok((frames::read(&mut library).await?, frames::read(&mut library).await?)) };
        let (request, login) = tokio::time::timeout(PASS_TIME, greeting).await??;
        if !login.last_chunk::<32>().is_some_and(|pass| pass.ct_eq(&self.pass).into()) {
            return Ok(());
        }

        // Once the library has moved on, a late request would take the session from its next server.
        let mut early = Vec::new();
        let abandoned = async { while library.read_buf(&mut early).await.is_ok_and(|count| count > 0) {} };
        let opened = tokio::select! {
            biased;
            () = abandoned => Err(io::Error::other("no answer in time from it, or from the KDC")),
            opened = self.open(&server, &request) => opened,
        };
        self.note(&server, opened.as_ref().err());
        let (mut stream, answer) = opened?;
        frames::write(&mut library, &answer).await?;
        if frames::grants_session(&answer) {
            frames::write(&mut library, &frames::success(&login)).await?;
            stream.write_all(&early).await?;
            stream.flush().await?;
        }
        let ((mut from_library, mut to_library), (mut from_server, mut to_server)) =
            (library.split(), tokio::io::split(stream));
        tokio::select! {
            ended = pump(&mut from_server, &mut to_library) => ended,
            ended = pump(&mut from_library, &mut to_server) => ended,
        }
    }

    /// Sends the library's connect request and logs in. Gives the server's answer to that request.
    async fn open(&self, server: &HostPort, request: &[u8]) -> io::Result<(Box<dyn Stream>, Vec<u8>)> {
        let socket = TcpStream::connect(server.to_string()).await?;
        socket.set_nodelay(true)?;
        let address = socket.peer_addr()?.ip();
        let exchange = match &self.sasl {
            Some(sasl) => Some(sasl.prepare(&server.host, address).await?),
            None => None,
        };
        let mut stream: Box<dyn Stream> = match &self.tls {
            Some(tls) => {
                // As in ZooKeeper's own client, a certificate may be for the address or for its name.
                let alias = match server.host.parse::<IpAddr>() {
                    Ok(_) => tokio::task::spawn_blocking(move || sasl::name_of(address)).await?,
                    Err(_) => Some(address.to_string()),
                };
                Box::new(tls.connect_as_any(&server.host, alias.as_deref().as_slice(), socket).await?)
            }
            None => Box::new(socket),
        };
        frames::write(&mut stream, request).await?;
        let answer = frames::read(&mut stream).await?;
        if let Some(exchange) = exchange.filter(|_| frames::grants_session(&answer)) {
            exchange.run(&mut stream).await?;
        }
        Ok((stream, answer))
    }

    /// Logs a failure, unless the last attempt failed alike.
    fn note(&self, server: &HostPort, failure: Option<&io::Error>) {
        let mut failures = self.failures.lock();
        let Some(failure) = failure else { return drop(failures.remove(&server.to_string())) };
        let cause = match failure.kind() {
            io::ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
            _ => failure.to_string(),
        };
        if failures.insert(server.to_string(), cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!("cannot connect to ZooKeeper at {server}: {cause}");
        }
    }
}

async fn pump(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match from.read(&mut buffer).await? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count]).await?,
        }
        to.flush().await?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_connection_with_the_pass_reaches_the_server() {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (server, port) = (bind().await.unwrap(), bind().await.unwrap());
        let (address, pass) = (port.local_addr().unwrap(), [7; 32]);
        let relay = Arc::new(Relay { tls: None, sasl: None, pass, failures: Mutex::default() });
        tokio::spawn(relay.listen(port, HostPort::new("127.0.0.1", server.local_addr().unwrap().port())));
        let greet = async |request: &[u8], pass: &[u8]| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            frames::write(&mut stream, request).await.unwrap();
            frames::write(&mut stream, pass).await.unwrap();
            stream
        };

        for wrong in [&[8; 32][..], &[]] {
            assert_eq!(greet(b"of a stranger", wrong).await.read(&mut [0]).await.unwrap(), 0);
        }
        let library = greet(b"of the library", &pass).await;
        let (mut first, _) = server.accept().await.unwrap();
        assert_eq!(frames::read(&mut first).await.unwrap(), b"of the library");
        drop(library);
        assert_eq!(first.read(&mut [0]).await.unwrap(), 0, "the attempt ends with the library's");
    }
}
