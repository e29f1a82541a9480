//! The client: a handle, and a task behind it that owns the connection.

mod connection;
mod handshake;
mod login;
mod principals;
mod sasl;

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use hadoop_protos::ipc::rpc_request_header_proto::OperationProto;
use hadoop_protos::ipc::rpc_response_header_proto::RpcStatusProto as Status;
use hadoop_protos::ipc::{RequestHeaderProto, RpcKindProto, RpcRequestHeaderProto, RpcResponseHeaderProto};
pub use login::{HeldToken, Login};
pub use principals::ServerPrincipals;
use protobuf::Message;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use crate::protocols::{Method, Protocol};
use crate::writable::{self, Arguments, Object};
use crate::{ClientOptions, RemoteException, class, frame};

/// Callers wait once this many calls are queued for the connection.
const QUEUE: usize = 64;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// The server refused the call or the login.
    #[error(transparent)]
    Remote(#[from] RemoteException),
    /// The call was never sent.
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: Arc<str>, cause: Arc<io::Error> },
    /// The call may or may not have run.
    #[error("lost the connection to {address}: {cause}")]
    Lost { address: Arc<str>, cause: Arc<io::Error> },
    /// The call may or may not have run.
    #[error("{address} gave no answer in {after:?}")]
    Timeout { address: Arc<str>, after: Duration },
    /// The server's answer made no sense, or the two sides share no way to log in.
    #[error("cannot talk to {address}: {cause}")]
    Protocol { address: Arc<str>, cause: String },
}

impl CallError {
    pub fn remote(&self) -> Option<&RemoteException> {
        match self {
            Self::Remote(exception) => Some(exception),
            _ => None,
        }
    }

    /// Whether the server could not be reached or fell silent, so that a later call may fare better.
    pub fn is_connection_failure(&self) -> bool {
        matches!(self, Self::Connect { .. } | Self::Lost { .. } | Self::Timeout { .. })
    }

    /// Whether the server is away, on standby or an observer, starting or stopping.
    pub fn is_unavailable(&self) -> bool {
        let is_put_off = |it: &RemoteException| {
            [class::STANDBY, class::OBSERVER, class::RETRIABLE, class::NODE_NOT_READY].contains(&&*it.class)
        };
        self.is_connection_failure() || self.may_have_run() || self.remote().is_some_and(is_put_off)
    }

    /// Whether the call was cut short, at an unknown point.
    pub fn may_have_run(&self) -> bool {
        // A stock daemon that is told to stop gives this answer to the calls that it is handling.
        let is_interrupted = |it: &RemoteException| {
            it.is(class::YARN_RUNTIME) && it.summary().contains("java.lang.InterruptedException")
        };
        matches!(self, Self::Lost { .. } | Self::Timeout { .. }) || self.remote().is_some_and(is_interrupted)
    }
}

/// Calls one server as one user. Clones share a connection, which opens on demand. No call is ever repeated:
/// retrying is for the caller to decide.
///
/// A connection tells the server which protocol it is for, and the server may authorize by that. So use a
/// client for one protocol.
#[derive(Clone, Debug)]
pub struct Client {
    target: Arc<Target>,
    calls: Arc<OnceLock<mpsc::Sender<Call>>>,
}

#[derive(Debug)]
struct Target {
    address: Arc<str>,
    login: Login,
    options: ClientOptions,
    /// Whether the latest connection ended against our will.
    is_broken: watch::Sender<bool>,
}

/// With [`CLIENT_ID`], names a call to all servers. By that a NameNode knows one that it or its peer has already run.
#[derive(Clone, Copy)]
pub(crate) struct CallId(i32);

static CLIENT_ID: LazyLock<[u8; 16]> = LazyLock::new(rand::random);

impl CallId {
    pub(crate) fn next() -> Self {
        static NEXT: AtomicI32 = AtomicI32::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed) & i32::MAX)
    }
}

struct Call {
    id: i32,
    protocol: &'static Protocol,
    frame: Vec<u8>,
    made: Instant,
    /// Takes the response message, still encoded.
    reply: oneshot::Sender<Result<Bytes, CallError>>,
}

impl Client {
    /// `address` is `host:port`. It is resolved anew for each connection.
    pub fn new(address: impl fmt::Display, login: Login, options: ClientOptions) -> Self {
        let address = address.to_string().into();
        let target = Target { address, login, options, is_broken: Default::default() };
        Self { target: Arc::new(target), calls: Arc::default() }
    }

    pub fn address(&self) -> &str {
        &self.target.address
    }

    /// Waits until the connection is lost, even between calls. Closing an idle one does not count.
    pub async fn broken(&self) {
        _ = self.target.is_broken.subscribe().wait_for(|&is_broken| is_broken).await;
    }

    /// Safe to cancel, though the server may still run the call.
    pub async fn call<Request: Message, Response: Message>(
        &self,
        method: Method<Request, Response>,
        request: &Request,
    ) -> Result<Response, CallError> {
        self.call_as(CallId::next(), method, request).await
    }

    pub(crate) async fn call_as<Request: Message, Response: Message>(
        &self,
        CallId(id): CallId,
        method: Method<Request, Response>,
        request: &Request,
    ) -> Result<Response, CallError> {
        let method_header = RequestHeaderProto {
            methodName: Some(method.name.into()),
            declaringClassProtocolName: Some(method.protocol.name.into()),
            clientProtocolVersion: Some(method.protocol.version),
            ..Default::default()
        };
        let frame = frame::encode(&[&self.target.header(id), &method_header, request]);
        let response = self.exchange(id, method.protocol, frame).await?;
        frame::decode(&mut &response[..]).map_err(|error| self.target.confused(error))
    }

    /// As [`call`](Self::call), for a method of the Writable engine.
    pub async fn call_writable<Request: Arguments, Response: Object>(
        &self,
        method: Method<Request, Response>,
        arguments: Request,
    ) -> Result<Response, CallError> {
        let CallId(id) = CallId::next();
        let header = RpcRequestHeaderProto {
            rpcKind: Some(RpcKindProto::RPC_WRITABLE.into()),
            ..self.target.header(id)
        };
        let frame = frame::encode(&[&header, &frame::Raw(writable::write_invocation(method, &arguments))]);
        let response = self.exchange(id, method.protocol, frame).await?;
        Response::read_object(&mut &response[..]).map_err(|error| self.target.confused(error))
    }

    async fn exchange(
        &self,
        id: i32,
        protocol: &'static Protocol,
        frame: Vec<u8>,
    ) -> Result<Bytes, CallError> {
        let (reply, answer) = oneshot::channel();
        let calls = self.calls.get_or_init(|| {
            let (sender, receiver) = mpsc::channel(QUEUE);
            tokio::spawn(connection::run(self.target.clone(), receiver));
            sender
        });
        // If the task is gone, the call is dropped with its `reply`, which the next line reports.
        let _ = calls.send(Call { id, protocol, frame, made: Instant::now(), reply }).await;
        answer.await.map_err(|_| self.target.lost(io::Error::other("the runtime is stopping")))?
    }
}

impl Target {
    fn header(&self, call_id: i32) -> RpcRequestHeaderProto {
        RpcRequestHeaderProto {
            rpcKind: Some(RpcKindProto::RPC_PROTOCOL_BUFFER.into()),
            rpcOp: Some(OperationProto::RPC_FINAL_PACKET.into()),
            callId: Some(call_id),
            clientId: Some(Bytes::from_static(&*CLIENT_ID)),
            retryCount: Some(if call_id < 0 { -1 } else { 0 }),
            ..Default::default()
        }
    }

    /// Splits a frame into a call id and that call's outcome. An error here ends the connection.
    fn read_response(&self, frame: &Bytes) -> Result<(i32, Result<Bytes, RemoteException>), CallError> {
        let mut rest = &frame[..];
        let header: RpcResponseHeaderProto =
            frame::decode(&mut rest).map_err(|error| self.confused(error))?;
        let exception = || RemoteException::new(header.exceptionClassName().to_owned(), header.errorMsg());
        let outcome = match header.status.map(|status| status.enum_value()) {
            Some(Ok(Status::SUCCESS)) => Ok(frame.slice_ref(rest)),
            Some(Ok(Status::ERROR)) => Err(exception()),
            _ => return Err(exception().into()),
        };
        Ok((header.callId().cast_signed(), outcome))
    }

    fn unreachable(&self, cause: io::Error) -> CallError {
        CallError::Connect { address: self.address.clone(), cause: cause.into() }
    }

    fn lost(&self, cause: io::Error) -> CallError {
        CallError::Lost { address: self.address.clone(), cause: cause.into() }
    }

    fn confused(&self, cause: impl fmt::Display) -> CallError {
        CallError::Protocol { address: self.address.clone(), cause: cause.to_string() }
    }
}
