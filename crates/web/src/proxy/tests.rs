use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::*;
use crate::{Policy, Server};

const BASE: &str = "/proxy/application_1_0001";

/// A proxy, and the listener of the one application that it knows.
struct Rig {
    proxy: SocketAddr,
    application: TcpListener,
    _stop: DropGuard,
}

fn live(address: SocketAddr) -> Tracking {
    Tracking::Live { url: address.to_string(), node: None, owner: "ann".into() }
}

impl Rig {
    async fn new(settings: &[(&str, &str)], tracking: impl FnOnce(SocketAddr) -> Tracking) -> Self {
        let conf = Configuration::from_pairs(settings.iter().copied());
        let policy = Policy::from_conf(&conf, heddle_conf::Daemon::ResourceManager).unwrap();
        let server = Server::bind(&HostPort::new("127.0.0.1", 0), policy).await.unwrap();
        let (proxy, application) = (server.local_addr(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let tracking = tracking(application.local_addr().unwrap());
        let find = move |id: ApplicationId, _| std::future::ready(Ok((id.id == 1).then(|| tracking.clone())));
        let router = Proxy::from_conf(&conf, HostPort::new("127.0.0.2", proxy.port())).unwrap().router(find);
        let stop = CancellationToken::new();
        tokio::spawn(server.serve(router, stop.clone()));
        Self { proxy, application, _stop: stop.drop_guard() }
    }

    async fn send(&self, line: &str, more: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.proxy).await.unwrap();
        let request = format!("{line} HTTP/1.1\r\nHost: rm:1\r\nConnection: close\r\n{more}\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn get(&self, path: &str, more: &str) -> String {
        rest_of(self.send(&format!("GET {path}"), more).await).await
    }

    /// The next request's connection and head.
    async fn accept(&self) -> (TcpStream, String) {
        let (mut stream, peer) = self.application.accept().await.unwrap();
        assert_eq!(peer.ip().to_string(), "127.0.0.2");
        let head = read_until(&mut stream, "\r\n\r\n").await.unwrap();
        (stream, head)
    }
}

async fn read_until(stream: &mut TcpStream, end: &str) -> io::Result<String> {
    let mut text = String::new();
    while !text.ends_with(end) {
        text.push(stream.read_u8().await?.into());
    }
    Ok(text)
}

async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn both_bodies_stream_and_no_credential_crosses() {
    let rig = Rig::new(&[], live).await;
    let secrets = "Cookie: secret\r\nAuthorization: secret\r\nContent-Length: 4\r\n";
    let mut viewer = rig.send(&format!("PUT {BASE}/a%20b/?user.name=ann&c"), secrets).await;
    viewer.write_all(b"up").await.unwrap();
    let (mut application, head) = rig.accept().await;
    assert!(head.starts_with("PUT /a%20b/?user.name=ann&c HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("Cookie: proxy-user=ann\r\n") && !head.contains("secret"), "{head}");
    read_until(&mut application, "up").await.unwrap();
    viewer.write_all(b"ld").await.unwrap();
    read_until(&mut application, "ld").await.unwrap();

    let start = "HTTP/1.1 201 Created\r\nSet-Cookie: secret\r\nX-Own: kept\r\nContent-Length: 9\r\n\r\nfirst";
    application.write_all(start.as_bytes()).await.unwrap();
    let seen = read_until(&mut viewer, "first").await.unwrap();
    assert!(seen.starts_with("HTTP/1.1 201") && seen.contains("kept") && !seen.contains("secret"), "{seen}");
    application.write_all(b"last").await.unwrap();
    assert_eq!(rest_of(viewer).await, "last");
}

#[tokio::test]
async fn redirects_are_handed_on_and_never_followed() {
    let rig = Rig::new(&[], live).await;
    let own = rig.application.local_addr().unwrap();
    for (given, expected) in [
        (format!("http://{own}/jobs/?a=b#c"), format!("location: {BASE}/jobs/?a=b#c\r")),
        ("/jobs".into(), format!("location: {BASE}/jobs\r")),
        (format!("http://{own}{BASE}/jobs"), format!("location: {BASE}/jobs\r")),
        ("http://elsewhere.invalid/".into(), "location: http://elsewhere.invalid/\r".into()),
        ("http://rm/proxy/redirect/application_1_0001/".into(), "does not take this machine".into()),
    ] {
        let viewer = rig.send("GET /proxy/redirect/application_1_0001", "").await;
        let answer = format!("HTTP/1.1 302 Found\r\nLocation: {given}\r\nContent-Length: 0\r\n\r\n");
        rig.accept().await.0.write_all(answer.as_bytes()).await.unwrap();
        let seen = rest_of(viewer).await;
        assert!(seen.contains(&expected) && seen.matches("location:").count() <= 1, "{seen}");
    }
}

#[tokio::test]
async fn an_application_without_a_server_is_a_redirect_or_an_error() {
    let ended = |url: &str| Tracking::Ended { url: url.into() };
    for (tracking, path, expected) in [
        (ended("history:1/job/j?a=b"), &*format!("{BASE}/x?c"), "location: http://history:1/job/j/x?a=b&c\r"),
        (ended("javascript://x/"), BASE, "location: /cluster/app/application_1_0001\r"),
        (Tracking::None, BASE, "location: /cluster/app/application_1_0001\r"),
        (Tracking::None, "/proxy/application_1_0002/", "could not be found"),
        (Tracking::None, "/proxy/nonsense", "404 Not Found"),
    ] {
        let seen = Rig::new(&[], |_| tracking).await.get(path, "").await;
        assert!(seen.contains(expected), "{seen}");
    }
}

#[tokio::test]
async fn what_must_not_be_passed_on_is_refused() {
    let rig = Rig::new(&[], live).await;
    assert!(rig.get(BASE, "X-Forwarded-For: 192.0.2.1\r\n").await.contains("only the proxy's own machine"));
    assert!(rig.get(BASE, &format!("Via: {VIA}\r\n")).await.starts_with("HTTP/1.1 508"));
    for setting in [(keys::TRUSTED_ORIGINS.name(), "http://rm:1"), (WEB_PROXY_ADDRESS.name(), "127.0.0.1:1")]
    {
        assert!(Rig::new(&[setting], live).await.get(BASE, "").await.contains(setting.0));
    }
}

#[test]
fn only_those_inside_reach_loopback_and_nobody_a_link_local_address() {
    let reach = |address: &str| [false, true].map(|inside| may_reach(address.parse().unwrap(), || inside));
    assert_eq!(reach("192.0.2.1"), [true, true]);
    assert_eq!(["127.0.0.9", "0.0.0.0", "::1", "::ffff:127.0.0.1"].map(reach), [[false, true]; 4]);
    assert_eq!(["169.254.0.1", "fe80::1"].map(reach), [[false, false]; 2]);
}

#[tokio::test]
async fn a_silent_application_times_out() {
    let rig = Rig::new(&[(keys::PROXY_TIMEOUT.name(), "300")], live).await;
    assert!(rig.get(BASE, "").await.starts_with("HTTP/1.1 504"));
}

#[tokio::test]
async fn a_hung_application_holds_few_places_and_gives_them_back() {
    let (rig, mut held) = (Rig::new(&[], live).await, Vec::new());
    for _ in 0..MAX_REQUESTS_EACH {
        held.push((rig.send(&format!("GET {BASE}"), "").await, rig.accept().await));
    }
    assert!(rig.get(BASE, "").await.starts_with("HTTP/1.1 503"));
    let (viewer, application) = held.pop().unwrap();
    drop(application);
    assert!(rest_of(viewer).await.starts_with("HTTP/1.1 502"));
    let _viewer = rig.send(&format!("GET {BASE}"), "").await;
    rig.accept().await;
}

#[tokio::test]
async fn a_get_that_kills_is_judged_as_a_change() {
    let (rig, path) = (Rig::new(&[], live).await, format!("{BASE}/jobs/job/kill/?id=1"));
    let seen = rig.get(&path, "X-Forwarded-For: 192.0.2.1\r\n").await;
    assert!(seen.starts_with("HTTP/1.1 403") && seen.contains(keys::REMOTE_CHANGES.name()), "{seen}");
    let _viewer = rig.send(&format!("GET {path}"), "").await;
    assert!(rig.accept().await.1.starts_with("GET /jobs/job/kill/?id=1 "));
}
