use std::net::SocketAddr;
use std::sync::Arc;

use futures::future::join_all;
use heddle_rpc::Protection::{Integrity, Privacy};
use heddle_rpc::*;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::fixture::*;
use crate::logins::Tokens;

async fn start(options: ServerOptions) -> Fixture {
    Fixture::start("127.0.0.1:0".parse().unwrap(), options, Authentication::token(Tokens)).await
}

async fn start_at(level: Protection) -> Fixture {
    start(ServerOptions { protection: vec![level], ..Default::default() }).await
}

fn client(address: SocketAddr, level: Protection) -> Client {
    let options = ClientOptions { protection: vec![level], ..Default::default() };
    Client::new(address, Login::token("alice", "good", "secret"), options)
}

/// Relays one connection. The client's third frame, its first after the login, is replaced by what `change` makes
/// of it.
async fn relay(server: SocketAddr, change: impl FnOnce(Vec<u8>) -> Vec<u8> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut near, _) = listener.accept().await.unwrap();
        let mut far = TcpStream::connect(server).await.unwrap();
        let mut preamble = [0; 7];
        near.read_exact(&mut preamble).await.unwrap();
        far.write_all(&preamble).await.unwrap();
        let framed = |body: Vec<u8>| [&(body.len() as u32).to_be_bytes()[..], &body].concat();
        for _ in 0..2 {
            far.write_all(&framed(read_frame(&mut near).await)).await.unwrap();
            near.write_all(&framed(read_frame(&mut far).await)).await.unwrap();
        }
        let third = change(framed(read_frame(&mut near).await));
        far.write_all(&third).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
    });
    address
}

#[tokio::test]
async fn short_and_long_calls_share_a_protected_connection() {
    let server = start_at(Integrity).await;
    let client = client(server.address, Integrity);
    let words: Vec<_> =
        (0..40).map(|index| "w".repeat(if index % 10 == 5 { 200_000 } else { index })).collect();
    let answers = soon(join_all(words.iter().map(|word| say(&client, word)))).await;
    assert!(answers.into_iter().map(Result::unwrap).eq(words));
}

#[tokio::test]
async fn only_privacy_hides_a_call() {
    for level in [Integrity, Privacy] {
        let (server, seen) = (start_at(level).await, Arc::new(Mutex::new(Vec::new())));
        let notes = seen.clone();
        let address = relay(server.address, move |frame| {
            notes.lock().clone_from(&frame);
            frame
        });
        assert_eq!(say(&client(address.await, level), "confidential").await.unwrap(), "confidential");
        assert_eq!(String::from_utf8_lossy(&seen.lock()).contains("confidential"), level == Integrity);
    }
}

#[tokio::test]
async fn an_altered_or_unwrapped_call_never_runs() {
    let altered = |mut frame: Vec<u8>| {
        let at = frame.len() - 30;
        frame[at] ^= 1;
        frame
    };
    let changes: [fn(Vec<u8>) -> Vec<u8>; 3] =
        [altered, |_| [context(), call(0, "who")].concat(), |_| u32::MAX.to_be_bytes().into()];
    for level in [Integrity, Privacy] {
        let server = start_at(level).await;
        for change in changes {
            assert!(soon(say(&client(relay(server.address, change).await, level), "who")).await.is_err());
        }
        assert_eq!(server.started(), 0);
    }
}

#[tokio::test]
async fn a_request_over_the_limit_is_told_so_in_private() {
    let server =
        start(ServerOptions { protection: vec![Privacy], max_request: 500, ..Default::default() }).await;
    let why = refusal(&client(server.address, Privacy), &"w".repeat(600)).await;
    assert!(why.message.contains("ipc.maximum.data.length"), "{why}");
}

#[tokio::test]
async fn ends_without_a_common_level_do_not_talk() {
    let error = say(&client(start_at(Integrity).await.address, Privacy), "who").await.unwrap_err();
    assert!(error.to_string().contains("hadoop.rpc.protection"), "{error}");
}

#[tokio::test]
async fn a_port_with_less_protection_than_the_site_asks_for_is_closed() {
    for (options, key) in [
        (ServerOptions { is_secure: true, ..Default::default() }, "hadoop.security.authentication"),
        (ServerOptions { needs_policy: true, ..Default::default() }, "hadoop.security.authorization"),
    ] {
        assert!(refusal(&Fixture::with(options).await.client(), "who").await.message.contains(key));
    }
}
