//! The client against servers that are slow, silent or something else entirely.

use hadoop_protos::ipc::RpcRequestHeaderProto;
use heddle_rpc::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::fixture::*;

async fn listen(login: Login, options: ClientOptions) -> (TcpListener, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(listener.local_addr().unwrap(), login, options);
    (listener, client)
}

async fn accept(listener: &TcpListener) -> TcpStream {
    let mut stream = soon(listener.accept()).await.unwrap().0;
    soon(stream.read_exact(&mut [0; PREAMBLE.len()])).await.unwrap();
    stream
}

#[tokio::test]
async fn a_waiting_client_pings_and_notices_a_close() {
    let (listener, client) =
        listen(Login::simple("alice"), ClientOptions { ping_interval: Some(BRIEF), ..Default::default() })
            .await;
    let answer = say_later(&client, "hello");
    let mut stream = accept(&listener).await;
    for expected in [-3..=-3, 0..=i32::MAX, -4..=-4, -4..=-4] {
        let id = read_header::<RpcRequestHeaderProto>(&mut stream).await.callId();
        assert!(expected.contains(&id), "{id} is not in {expected:?}");
    }
    drop(stream);
    assert!(matches!(answer.await.unwrap(), Err(CallError::Lost { .. })));
}

#[tokio::test]
async fn silence_times_out_and_the_next_call_connects_anew() {
    let (listener, client) =
        listen(Login::simple("alice"), ClientOptions { call_timeout: Some(BRIEF), ..Default::default() })
            .await;
    for _ in 0..2 {
        assert!(matches!(soon(say(&client, "hello")).await, Err(CallError::Timeout { .. })));
        read_rest(&mut soon(listener.accept()).await.unwrap().0).await;
    }
}

#[tokio::test]
async fn a_slow_call_on_a_live_connection_times_out_alone() {
    let server = Fixture::plain().await;
    let options = ClientOptions { call_timeout: Some(20 * BRIEF), ..Default::default() };
    let client = Client::new(server.address, Login::simple("alice"), options);
    let held = say_later(&client, "hold");
    server.until_started(1).await;
    let peer = say(&client, "peer").await.unwrap();
    assert!(matches!(held.await.unwrap(), Err(CallError::Timeout { .. })));
    server.state.gate.add_permits(1);
    assert_eq!(say(&client, "peer").await.unwrap(), peer);
}

#[tokio::test]
async fn a_login_that_hangs_fails_every_queued_call() {
    let options = ClientOptions { connect_timeout: BRIEF, ..Default::default() };
    let (_listener, client) = listen(Login::token("alice", "id", "secret"), options).await;
    for answer in [(); 100].map(|()| say_later(&client, "hello")) {
        assert!(matches!(soon(answer).await.unwrap(), Err(CallError::Connect { .. })));
    }
}

#[tokio::test]
async fn a_web_port_is_not_taken_for_a_huge_answer() {
    for login in [Login::simple("alice"), Login::token("alice", "id", "secret")] {
        let (listener, client) = listen(login, Default::default()).await;
        let answer = say_later(&client, "hello");
        let mut stream = accept(&listener).await;
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        let error = answer.await.unwrap().unwrap_err();
        assert!(error.to_string().ends_with("is this an RPC port?"), "{error}");
    }
}

#[tokio::test]
async fn an_unused_connection_is_given_up() {
    let server = Fixture::plain().await;
    let options = ClientOptions { idle_timeout: std::time::Duration::ZERO, ..Default::default() };
    let client = Client::new(server.address, Login::simple("alice"), options);
    let first = say(&client, "peer").await.unwrap();
    soon(async { while say(&client, "peer").await.unwrap() == first {} }).await;
}
