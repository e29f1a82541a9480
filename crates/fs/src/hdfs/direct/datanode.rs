//! Connections to DataNodes, and the framing of their protocol. Everything here blocks, but [`visible_length`].

use std::io;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use hadoop_protos::hdfs::*;
use heddle_conf::HostPort;
use heddle_rpc::{CallError, Client, Login, Method, Protocol};
use parking_lot::Mutex;
use protobuf::{Message, MessageField};

use super::channel::Channel;
use super::handshake::UnknownKey;
use super::{NameService, Options, Route};

const VERSION: [u8; 2] = 28u16.to_be_bytes();
const MAX_MESSAGE: usize = 1 << 20;
/// A DataNode closes a connection after four idle seconds.
const MAX_IDLE_TIME: Duration = Duration::from_secs(3);
const MAX_IDLE_CONNECTIONS: usize = 16;

const PROTOCOL: Protocol = Protocol {
    name: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
    version: 1,
    token_kind: Some("HDFS_BLOCK_TOKEN"),
};
const VISIBLE_LENGTH: Method<GetReplicaVisibleLengthRequestProto, GetReplicaVisibleLengthResponseProto> =
    Method::new(&PROTOCOL, "getReplicaVisibleLength");

#[derive(Clone, Copy)]
pub enum Operation {
    Write = 80,
    Read = 81,
    Transfer = 86,
}

pub struct Connection {
    pub channel: Channel,
}

/// Connections on which a read has ended cleanly, by the DataNode's id.
#[derive(Default)]
pub struct IdleConnections(Mutex<Vec<(String, Instant, Connection)>>);

impl Options {
    fn address(&self, node: &DatanodeIDProto, port: u32) -> HostPort {
        HostPort::new(if self.uses_host_names { node.hostName() } else { node.ipAddr() }, port as u16)
    }
}

/// `address:port`, as DataNodes name each other.
pub fn name(node: &DatanodeInfoProto) -> String {
    format!("{}:{}", node.id.ipAddr(), node.id.xferPort())
}

pub fn header(block: &LocatedBlockProto, client: &str) -> MessageField<ClientOperationHeaderProto> {
    let base =
        BaseHeaderProto { block: block.b.clone(), token: block.blockToken.clone(), ..Default::default() };
    MessageField::some(ClientOperationHeaderProto {
        baseHeader: MessageField::some(base),
        clientName: Some(client.into()),
        ..Default::default()
    })
}

pub fn refusal(response: &BlockOpResponseProto) -> io::Error {
    io::Error::other(format!("{:?} {}", response.status(), response.message()).trim_end())
}

/// How much of a block that is being written every DataNode in its pipeline has acknowledged.
pub async fn visible_length(
    service: &NameService,
    block: &LocatedBlockProto,
    node: &DatanodeIDProto,
) -> Result<u64, CallError> {
    let login = match (&block.blockToken.identifier, &block.blockToken.password) {
        (Some(id), Some(password)) if !id.is_empty() => {
            Login::token(&service.user, id.clone(), password.clone())
        }
        _ => Login::simple(&service.user),
    };
    let client =
        Client::new(service.options.address(node, node.ipcPort()), login, service.options.rpc.clone());
    let request = GetReplicaVisibleLengthRequestProto { block: block.b.clone(), ..Default::default() };
    Ok(client.call(VISIBLE_LENGTH, &request).await?.length())
}

impl Connection {
    /// `allowance` is added to the timeout, so that a DataNode further down a pipeline is given up on first.
    pub fn open(
        route: &Route,
        node: &DatanodeIDProto,
        block: &LocatedBlockProto,
        allowance: Duration,
    ) -> io::Result<Self> {
        let attempt = || {
            let pass = route.pass(node, &block.blockToken)?;
            let mut connection = Self::dial(node, route.options(), allowance)?;
            pass.map(|pass| connection.log_in(pass)).transpose().map(|_| connection)
        };
        match attempt() {
            Err(error) if error.get_ref().is_some_and(|cause| cause.is::<UnknownKey>()) => {
                route.forget_data_key();
                attempt()
            }
            outcome => outcome,
        }
    }

    fn dial(node: &DatanodeIDProto, options: &Options, allowance: Duration) -> io::Result<Self> {
        let address = options.address(node, node.xferPort()).resolve()?;
        let socket = match options.socket_timeout {
            Some(timeout) => TcpStream::connect_timeout(&address, timeout)?,
            None => TcpStream::connect(address)?,
        };
        let timeout = options.socket_timeout.map(|timeout| timeout + allowance);
        socket.set_nodelay(true)?;
        socket.set_read_timeout(timeout)?;
        socket.set_write_timeout(timeout)?;
        Ok(Self { channel: Channel::new(socket) })
    }

    pub fn socket(&self) -> &TcpStream {
        self.channel.socket()
    }

    pub fn request(
        &mut self,
        operation: Operation,
        request: &impl Message,
    ) -> io::Result<BlockOpResponseProto> {
        let mut bytes = [&VERSION[..], &[operation as u8]].concat();
        request.write_length_delimited_to_vec(&mut bytes)?;
        self.channel.write(&bytes, &[])?;
        self.receive()
    }

    pub fn send(&mut self, message: &impl Message) -> io::Result<()> {
        self.channel.write(&message.write_length_delimited_to_bytes()?, &[])
    }

    /// A message behind its length.
    pub fn receive<M: Message>(&mut self) -> io::Result<M> {
        let mut length = 0;
        for shift in [0, 7, 14] {
            let [byte] = self.array()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 && length <= MAX_MESSAGE {
                return self.message(length);
            }
        }
        Err(io::Error::other("its answer is too long"))
    }

    pub fn message<M: Message>(&mut self, length: usize) -> io::Result<M> {
        let mut bytes = vec![0; length];
        self.fill(&mut bytes)?;
        Ok(M::parse_from_bytes(&bytes)?)
    }

    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    pub fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.channel.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it closed the connection"),
            io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
            _ => error,
        })
    }
}

impl IdleConnections {
    pub fn take(&self, node: &str) -> Option<Connection> {
        let mut idle = self.0.lock();
        idle.retain(|(_, since, _)| since.elapsed() < MAX_IDLE_TIME);
        let index = idle.iter().rposition(|(id, ..)| id == node)?;
        Some(idle.remove(index).2)
    }

    pub fn put(&self, node: &str, connection: Connection) {
        let mut idle = self.0.lock();
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.remove(0);
        }
        idle.push((node.into(), Instant::now(), connection));
    }
}
