//! The web proxy: `/proxy/APP_ID/` leads to the pages of an application.

mod changing_reads;
mod relay;
mod site;
mod warning;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{self, LOCATION};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures::future::BoxFuture;
use heddle_conf::addresses::Scheme;
use heddle_conf::keys::resourcemanager::WEB_PROXY_ADDRESS;
use heddle_conf::keys::web as keys;
use heddle_conf::{ConfError, Configuration, Daemon, HostPort};
use heddle_records::ApplicationId;
use heddle_rpc::AuthMethod;
use heddle_tls::Connector;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::relay::Relay;
use self::site::Site;
use crate::policy::{is_from_browser, is_local, trusted_origins};
use crate::{Call, Exception};

/// Marks each request that the proxy passes on.
pub(crate) const VIA: &str = "1.1 heddle";
/// Applications that hang must leave most of the server's connections to others.
const MAX_REQUESTS: usize = 192;
const MAX_REQUESTS_EACH: usize = 48;

/// Where an application's pages are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tracking {
    /// It runs, and has registered this URL. An unmanaged master has no node.
    Live { url: String, node: Option<IpAddr>, owner: String },
    /// It has ended, and has left this URL.
    Ended { url: String },
    /// It has no pages of its own.
    None,
}

/// Finds an application, or gives the answer to send instead, as a standby does.
type Finder =
    dyn Fn(ApplicationId, Call) -> BoxFuture<'static, Result<Option<Tracking>, Response>> + Send + Sync;

pub struct Proxy {
    conf: Configuration,
    /// Its own, and that of a registered URL which names none.
    scheme: Scheme,
    /// Made for the first application that speaks HTTPS, since most sites have no trust store.
    tls: OnceCell<Connector>,
    /// As applications expect their callers.
    address: HostPort,
    /// A server that does this work instead.
    separate: Option<HostPort>,
    patience: Duration,
    trusted_origins: Vec<String>,
    requests: Arc<Mutex<HashMap<ApplicationId, usize>>>,
}

/// One of an application's requests in flight.
struct Place {
    requests: Arc<Mutex<HashMap<ApplicationId, usize>>>,
    application: ApplicationId,
}

impl Proxy {
    /// `own` is this server's address as applications know it. May block on DNS.
    pub fn from_conf(conf: &Configuration, own: HostPort) -> Result<Self, ConfError> {
        let is_own = |named: &HostPort| {
            *named == own
                || (named.port == own.port && named.resolve().is_ok_and(|it| is_this_machine(it.ip())))
        };
        let (address, separate) = match conf.get(&WEB_PROXY_ADDRESS)? {
            Some(named) if is_own(&named) => (named, None),
            separate => (own, separate),
        };
        let limit = Some(conf.get(&keys::PROXY_TIMEOUT)?).filter(|limit| !limit.is_zero());
        let limit = if conf.get(&keys::PROXY_TIMES_OUT)? { limit } else { None };
        Ok(Self {
            conf: conf.clone(),
            scheme: Scheme::of(conf, Daemon::ResourceManager),
            tls: OnceCell::new(),
            address,
            separate,
            patience: limit.unwrap_or(Duration::MAX),
            trusted_origins: trusted_origins(conf)?,
            requests: Arc::default(),
        })
    }

    pub fn router<Found>(self, find: impl Fn(ApplicationId, Call) -> Found + Send + Sync + 'static) -> Router
    where
        Found: Future<Output = Result<Option<Tracking>, Response>> + Send + 'static,
    {
        let (proxy, find): (_, Arc<Finder>) =
            (Arc::new(self), Arc::new(move |id, call| Box::pin(find(id, call))));
        let answer =
            move |call: Call, request: Request| async move { proxy.answer(&*find, call, request).await };
        Router::new().route("/proxy/{*rest}", any(answer))
    }

    async fn answer(&self, find: &Finder, call: Call, request: Request) -> Result<Response, Response> {
        let (application, rest) =
            self.check(&call, request.headers()).map_err(IntoResponse::into_response)?;
        let unknown = || {
            Exception::not_found(format!(
                "Application {application} could not be found in RM or history server"
            ))
        };
        let own_page = || found(&format!("/cluster/app/{application}"));
        Ok(match find(application, call.clone()).await? {
            None => unknown().into_response(),
            Some(Tracking::None) => own_page(),
            Some(Tracking::Ended { url }) => Site::parse(&url, self.scheme)
                .map_or_else(own_page, |site| found(&site.url(&without_token(rest)))),
            Some(Tracking::Live { url, node, owner }) => {
                let headers = request.headers();
                let is_at_risk =
                    call.method != AuthMethod::Simple && is_from_browser(request.method(), headers);
                if is_at_risk
                    && call.user != owner
                    && let Some(warning) = warning::answer(application, &owner, &call, headers)
                {
                    return Ok(warning);
                }
                self.pass_on(application, &url, node, rest, &call, request).await.into_response()
            }
        })
    }

    /// The application that a request is for, and what follows its id.
    fn check<'a>(&self, call: &'a Call, headers: &HeaderMap) -> Result<(ApplicationId, &'a str), Exception> {
        if let Some(separate) = &self.separate {
            return Err(Exception::not_found(format!(
                "the web proxy is at {separate}, as {WEB_PROXY_ADDRESS} says"
            )));
        }
        if has_passed(headers) {
            let message = "the application's tracking URL leads back to the web proxy";
            return Err(Exception::general(StatusCode::LOOP_DETECTED, message));
        }
        // An application's scripts would share the trust.
        let host = call.origin.split_once("://").unwrap_or_default().1.to_ascii_lowercase();
        if self.trusted_origins.iter().any(|origin| origin.split_once("://").is_some_and(|it| it.1 == host)) {
            let (key, address, target) = (&keys::TRUSTED_ORIGINS, &self.address, &call.target);
            let message = format!(
                "applications' pages are not served under a name that {key} lists; use another name of this host, \
                 as in {}://{address}{target}",
                self.scheme
            );
            return Err(Exception::general(StatusCode::FORBIDDEN, message));
        }
        let path = call.target.strip_prefix("/proxy/").unwrap_or_default();
        // This is how applications send their direct callers here.
        let path = path.strip_prefix("redirect/").unwrap_or(path);
        let (id, rest) = path.split_at(path.find(['/', '?']).unwrap_or(path.len()));
        let malformed = |_| Exception::not_found(format!("{id} appears to be formatted incorrectly."));
        Ok((id.parse().map_err(malformed)?, rest))
    }

    async fn pass_on(
        &self,
        application: ApplicationId,
        url: &str,
        node: Option<IpAddr>,
        rest: &str,
        call: &Call,
        request: Request,
    ) -> Result<Response, Exception> {
        let fault = |status, what: &str| {
            Exception::general(status, format!("{application} has registered the URL {url:?}, {what}"))
        };
        let site = Site::parse(url, self.scheme)
            .ok_or_else(|| fault(StatusCode::BAD_GATEWAY, "which is no HTTP URL"))?;
        let untrusting =
            |error| fault(StatusCode::BAD_GATEWAY, &format!("and the proxy cannot use TLS: {error}"));
        let tls = if site.is_https { Some(self.connector().await.map_err(untrusting)?) } else { None };
        let rest = &*without_token(rest);
        if changing_reads::is_change(&site.target(rest)) {
            call.may_change()?;
        }
        let place = self.take_place(application)?;
        let look_up = async |address: &HostPort| {
            timeout(self.patience, heddle_rpc::resolve((&*address.host, address.port))).await.ok()?.ok()
        };
        let (to, from) = tokio::join!(look_up(&site.address), look_up(&self.address));
        let to = to.ok_or_else(|| fault(StatusCode::BAD_GATEWAY, "whose host is unknown"))?;
        let is_inside = || is_local(call.peer, request.headers()) || node.is_some_and(is_this_machine);
        if !may_reach(to.ip(), is_inside) {
            return Err(fault(StatusCode::FORBIDDEN, "whose address only the proxy's own machine may reach"));
        }
        let from = from.map(|address| address.ip());
        let relay = Relay { application, site, to, from, tls, patience: self.patience, place };
        relay
            .exchange(request, rest, &call.user)
            .await
            .map_err(|failure| fault(failure.status(), &failure.to_string()))
    }

    async fn connector(&self) -> io::Result<Connector> {
        let conf = self.conf.clone();
        let make =
            async || spawn_blocking(move || Connector::from_conf(&conf)).await?.map_err(io::Error::other);
        self.tls.get_or_try_init(make).await.cloned()
    }

    fn take_place(&self, application: ApplicationId) -> Result<Place, Exception> {
        let mut requests = self.requests.lock();
        if requests.values().sum::<usize>() >= MAX_REQUESTS
            || requests.get(&application) >= Some(&MAX_REQUESTS_EACH)
        {
            let message = format!(
                "the web proxy takes {MAX_REQUESTS} requests at a time, and {MAX_REQUESTS_EACH} for one application"
            );
            return Err(Exception::general(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        *requests.entry(application).or_default() += 1;
        Ok(Place { requests: self.requests.clone(), application })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut requests = self.requests.lock();
        if let Some(count @ 2..) = requests.remove(&self.application) {
            requests.insert(self.application, count - 1);
        }
    }
}

/// A path and query, less the viewer's delegation token.
fn without_token(target: &str) -> String {
    let Some((path, query)) = target.split_once('?') else { return target.into() };
    let is_token = |pair: &str| form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name == "delegation");
    format!("{path}?{}", Vec::from_iter(query.split('&').filter(|pair| !is_token(pair))).join("&"))
}

/// Services on loopback trust their callers, so only those who are `inside` this machine anyway get there.
/// Link-local addresses, where clouds keep a machine's credentials, are no application's.
fn may_reach(address: IpAddr, is_inside: impl FnOnce() -> bool) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) if address.is_link_local() => false,
        IpAddr::V6(address) if address.is_unicast_link_local() => false,
        address => !(address.is_loopback() || address.is_unspecified()) || is_inside(),
    }
}

fn is_this_machine(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

/// Whether the request has come through a Heddle proxy.
pub(crate) fn has_passed(headers: &HeaderMap) -> bool {
    headers.get_all(header::VIA).iter().any(|value| value == VIA)
}

/// A redirect, with the status that Hadoop's have.
pub(crate) fn found(url: &str) -> Response {
    (StatusCode::FOUND, [(LOCATION, url)]).into_response()
}

#[cfg(test)]
mod tests;
