//! RPC over loopback, under both engines: frames and SASL for the real server, and answers for the real client.
//!
//! Each piece of an input becomes a frame, but for the last, which goes as it is.

use std::iter;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hadoop_protos::ipc::rpc_sasl_proto::SaslState;
use hadoop_protos::ipc::*;
use heddle_mr_protocol::umbilical::{self, Failure, Feedback, JvmTask, Umbilical, UmbilicalClient};
use heddle_mr_protocol::{CompletionEvent, JobId, JobToken, JvmId, TaskAttemptId, TaskStatus};
use heddle_rpc::digest::{Account, Answer};
use heddle_rpc::protocols::user_mappings::GET_GROUPS_FOR_USER;
use heddle_rpc::*;
use protobuf::{CodedInputStream, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::writables::status;
use crate::inputs::{APPLICATION, SEPARATOR, pieces};
use crate::{Outcome, Target};

const PREAMBLE_BYTES: usize = 7;
const SASL_PREAMBLE: &[u8] = b"hrpc\x09\x00\xdf";
const SASL_CALL: i32 = -33;
const LEVELS: [Protection; 3] = [Protection::Authentication, Protection::Integrity, Protection::Privacy];
const ACCOUNT: Account = Account { user: "aWQ=", password: "c2VjcmV0", uri: "/default" };

struct Master;

impl TokenVerifier for Master {
    async fn verify(&self, _: &[u8]) -> Result<TokenOwner, RemoteException> {
        Ok(TokenOwner::new("alice", BASE64_STANDARD.decode(ACCOUNT.password).unwrap()))
    }
}

type Reply<T> = Result<T, RemoteException>;

impl Umbilical for Master {
    async fn get_task(&self, _: JvmId) -> Reply<Option<JvmTask>> {
        Ok(Some(JvmTask::Exit))
    }

    async fn status_update(&self, _: TaskAttemptId, _: Option<TaskStatus>) -> Reply<Feedback> {
        Ok(Feedback { task_found: true })
    }

    async fn report_diagnostics(&self, _: TaskAttemptId, message: String) -> Reply<()> {
        Err(RemoteException::io(message))
    }

    async fn commit_pending(&self, _: TaskStatus) -> Reply<()> {
        Ok(())
    }

    async fn can_commit(&self, _: TaskAttemptId) -> Reply<bool> {
        Ok(true)
    }

    async fn done(&self, _: TaskAttemptId) -> Reply<()> {
        Ok(())
    }

    async fn fail(&self, _: TaskAttemptId, _: Failure, _: String) -> Reply<()> {
        Ok(())
    }

    async fn map_events(&self, _: TaskAttemptId, _: u32, _: u32) -> Reply<Vec<CompletionEvent>> {
        Ok(Vec::new())
    }
}

/// What a real client does.
#[derive(Clone, Copy)]
enum Script {
    Protobuf,
    Writable,
    Token,
}

const SCRIPTS: [Script; 3] = [Script::Protobuf, Script::Writable, Script::Token];

impl Script {
    async fn play(self, server: SocketAddr) -> Outcome {
        let login = match self {
            Self::Protobuf => Login::simple("alice"),
            Self::Token => Login::token("alice", "id", "secret"),
            Self::Writable => {
                let (token, attempt) = (JobToken::generate(JobId(APPLICATION)), status().attempt);
                let client = UmbilicalClient::new(server, &token, ClientOptions::default());
                client.status_update(attempt, Some(status())).await.ok()?;
                client.get_task(JvmId { job: attempt.job(), kind: attempt.kind(), id: 2 }).await.ok()?;
                client.map_events(attempt, 0, 10).await.ok()?;
                return client.report_diagnostics(attempt, "🦀".into()).await.err()?.remote().map(drop);
            }
        };
        let request = GetGroupsForUserRequestProto { user: Some("bob".into()), ..Default::default() };
        Client::new(server, login, Default::default())
            .call(GET_GROUPS_FOR_USER, &request)
            .await
            .ok()
            .map(drop)
    }
}

struct Peers {
    simple: SocketAddr,
    by_token: SocketAddr,
    /// Where a client finds an input, or a recording relay, in the place of a server.
    stand_in: TcpListener,
}

pub fn target() -> Target {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let peers = runtime.block_on(Peers::start());
    let [protobuf, writable, token] = SCRIPTS.map(|script| runtime.block_on(peers.record(script)));
    let to_server =
        |sent: &[u8]| [&sent[..PREAMBLE_BYTES], SEPARATOR, &unframed(&sent[PREAMBLE_BYTES..])].concat();
    // What a token's client sends once it has logged in, after two frames.
    let calls = pieces(&to_server(&token.0))[3..].join(SEPARATOR);
    let mut seeds = vec![
        (0, to_server(&protobuf.0)),
        (0, to_server(&writable.0)),
        (1, to_server(&token.0)),
        (3, unframed(&protobuf.1)),
        (3 + 4, unframed(&writable.1)),
        (3 + 8, unframed(&token.1)),
    ];
    for (level, more) in [(0, "nc=00000001"), (1, "maxbuf=99"), (2, "charset=\"utf\\-8\"")] {
        seeds.push((2 + 4 * level, [more.as_bytes(), SEPARATOR, &calls].concat()));
    }
    Target::new(seeds, move |mode, input| runtime.block_on(peers.run(mode, &pieces(input))))
}

impl Peers {
    async fn start() -> Self {
        let serve = async |logins| {
            let options = ServerOptions { protection: LEVELS.into(), ..Default::default() };
            let server = Server::bind("127.0.0.1:0", options).await.unwrap();
            let router =
                umbilical::router(Arc::new(Master), logins).route(GET_GROUPS_FOR_USER, async |caller, _| {
                    Ok(GetGroupsForUserResponseProto {
                        groups: vec![caller.user.clone()],
                        ..Default::default()
                    })
                });
            let address = server.local_addr();
            tokio::spawn(server.serve(router, CancellationToken::new()));
            address
        };
        Self {
            simple: serve(Authentication::simple(Arc::new(NoProxyUsers))).await,
            by_token: serve(Authentication::token(Master)).await,
            stand_in: TcpListener::bind("127.0.0.1:0").await.unwrap(),
        }
    }

    /// All that a real client sends, and all that a real server answers.
    async fn record(&self, script: Script) -> (Vec<u8>, Vec<u8>) {
        let relay = async {
            let server = if matches!(script, Script::Token) { self.by_token } else { self.simple };
            let (mut near, mut far) = (self.accept().await, connect(server).await);
            let ((from_client, to_client), (from_server, to_server)) = (near.split(), far.split());
            tokio::join!(pass_on(from_client, to_server), pass_on(from_server, to_client))
        };
        let (outcome, recording) = tokio::join!(script.play(self.stand_in.local_addr().unwrap()), relay);
        outcome.unwrap();
        recording
    }

    async fn accept(&self) -> TcpStream {
        let (socket, _) = self.stand_in.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }

    async fn run(&self, mode: u8, pieces: &[&[u8]]) -> Outcome {
        let (choice, (first, rest)) = (usize::from(mode / 4) % 3, pieces.split_first()?);
        let (socket, bytes) = match mode % 4 {
            0 => (connect(self.simple).await, [*first, &stream(rest, framed).concat()].concat()),
            1 => (connect(self.by_token).await, [*first, &stream(rest, framed).concat()].concat()),
            2 => self.log_in(LEVELS[choice], first, rest).await?,
            _ => return self.answer(SCRIPTS[choice], pieces).await,
        };
        last_words(socket, &bytes).await
    }

    /// Logs in with `more` added to the right answer, and returns the calls as the agreed protection wraps them.
    async fn log_in(&self, level: Protection, more: &[u8], calls: &[&[u8]]) -> Option<(TcpStream, Vec<u8>)> {
        let mut socket = connect(self.by_token).await;
        let opening = [SASL_PREAMBLE, &sasl_frame(SaslState::NEGOTIATE, Vec::new(), None)].concat();
        let offer = exchange(&mut socket, &opening).await.unwrap().auths.remove(0);
        let answer = Answer::to(offer.challenge(), &ACCOUNT, &[level]).unwrap();
        let message = [answer.message.as_bytes(), b",", more].concat();
        let verdict = exchange(&mut socket, &sasl_frame(SaslState::INITIATE, message, Some(offer))).await?;
        let mut layer = answer.finish(verdict.token()).ok()?;
        let wrap = |call: &[u8]| match &mut layer {
            Some(layer) => sasl_frame(SaslState::WRAP, layer.wrap(&framed(call)), None),
            None => framed(call),
        };
        Some((socket, stream(calls, wrap).concat()))
    }

    /// A server's proof hangs on the client's nonce, so no recorded login by token can succeed.
    async fn answer(&self, script: Script, answers: &[&[u8]]) -> Outcome {
        let answering = async {
            let (mut socket, mut heard) = (self.accept().await, Vec::new());
            for (index, answer) in answers.iter().enumerate() {
                // Waiting for a call could be for ever. These turns are enough for the client to make one.
                for _ in 0..8 {
                    tokio::task::yield_now().await;
                }
                while let Ok(1..) = socket.try_read_buf(&mut heard) {}
                let bytes = if index + 1 == answers.len() {
                    answer.to_vec()
                } else {
                    framed(readdressed(answer, &heard).as_deref().unwrap_or(answer))
                };
                socket.write_all(&bytes).await.ok()?;
            }
            socket.shutdown().await.ok().map(|()| socket)
        };
        let (outcome, _open) = tokio::join!(script.play(self.stand_in.local_addr().unwrap()), answering);
        outcome.or(matches!(script, Script::Token).then_some(()))
    }
}

/// The answer under the id of the client's latest call, which no input can know: ids count up through a process.
fn readdressed(answer: &[u8], heard: &[u8]) -> Option<Vec<u8>> {
    let call = bodies(heard.get(PREAMBLE_BYTES..)?).last()?;
    let call: RpcRequestHeaderProto = CodedInputStream::from_bytes(call).read_message().ok()?;
    let mut input = CodedInputStream::from_bytes(answer);
    let mut header: RpcResponseHeaderProto = input.read_message().ok()?;
    // Negative ids mark frames that answer no call.
    i32::try_from(header.callId()).ok()?;
    header.callId = Some(call.callId().try_into().ok()?);
    Some([&header.write_length_delimited_to_bytes().ok()?, &answer[input.pos() as usize..]].concat())
}

async fn connect(server: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(server).await.unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

async fn pass_on(mut from: impl AsyncReadExt + Unpin, mut to: impl AsyncWriteExt + Unpin) -> Vec<u8> {
    let mut all = Vec::new();
    while let Ok(count @ 1..) = from.read_buf(&mut all).await {
        to.write_all(&all[all.len() - count..]).await.unwrap();
    }
    _ = to.shutdown().await;
    all
}

/// The server must close in turn. Its first answer tells whether it took the input.
async fn last_words(mut socket: TcpStream, bytes: &[u8]) -> Outcome {
    let mut answers = Vec::new();
    socket.write_all(bytes).await.ok()?;
    socket.shutdown().await.ok()?;
    socket.read_to_end(&mut answers).await.ok()?;
    let header: RpcResponseHeaderProto =
        CodedInputStream::from_bytes(answers.get(4..)?).read_message().ok()?;
    header.errorDetail.is_none().then_some(())
}

async fn exchange(socket: &mut TcpStream, bytes: &[u8]) -> Option<RpcSaslProto> {
    socket.write_all(bytes).await.ok()?;
    let mut frame = vec![0; socket.read_u32().await.ok()? as usize];
    socket.read_exact(&mut frame).await.unwrap();
    let mut input = CodedInputStream::from_bytes(&frame);
    input.read_message::<RpcResponseHeaderProto>().unwrap();
    input.read_message().ok()
}

fn sasl_frame(state: SaslState, token: Vec<u8>, choice: Option<rpc_sasl_proto::SaslAuth>) -> Vec<u8> {
    let header =
        RpcRequestHeaderProto { callId: Some(SASL_CALL), clientId: Some("".into()), ..Default::default() };
    let (state, token, auths) = (Some(state.into()), Some(token.into()), Vec::from_iter(choice));
    let mut body = header.write_length_delimited_to_bytes().unwrap();
    body.extend(
        RpcSaslProto { state, token, auths, ..Default::default() }.write_length_delimited_to_bytes().unwrap(),
    );
    framed(&body)
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn stream(pieces: &[&[u8]], mut frame: impl FnMut(&[u8]) -> Vec<u8>) -> Vec<Vec<u8>> {
    let Some((last, frames)) = pieces.split_last() else { return Vec::new() };
    frames.iter().map(|body| frame(body)).chain([last.to_vec()]).collect()
}

fn bodies(mut frames: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let (length, rest) = frames.split_first_chunk()?;
        let body;
        (body, frames) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some(body)
    })
}

/// The input whose pieces give these frames.
fn unframed(frames: &[u8]) -> Vec<u8> {
    bodies(frames).flat_map(|body| [body, SEPARATOR].concat()).collect()
}
