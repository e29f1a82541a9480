//! The master's ports: for clients, for tasks and for the web proxy.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;

use heddle_conf::keys::{job_master as keys, web};
use heddle_conf::{ConfError, Configuration, HostPort, Key, addresses};
use heddle_records::ApplicationId;
use heddle_rpc::{Server, ServerOptions};
use heddle_web::Policy;
use tokio::net::TcpListener;

use crate::{MasterError, ranges};

pub struct Listeners {
    pub clients: Server,
    pub tasks: Server,
    /// `None` for a job that wants HTTPS, which Heddle lacks.
    pub web: Option<heddle_web::Server>,
    /// What clients are told to dial.
    pub client_address: HostPort,
    pub task_address: SocketAddr,
}

impl Listeners {
    pub async fn bind(
        conf: &Configuration,
        node_host: &str,
        application: ApplicationId,
    ) -> Result<Self, MasterError> {
        let options = ServerOptions::from_conf(conf)?;
        let is_node_local = HostPort::new(node_host, 0).is_loopback();
        let is_local = is_node_local || addresses::is_loopback_cluster(conf);
        let host = if is_local && !is_node_local { "localhost" } else { node_host };
        let failed = |cause| MasterError::Listen { host: host.into(), cause };

        let ip = heddle_rpc::resolve((host, 0)).await.map_err(failed)?.ip();
        let interface = match ip {
            _ if is_local => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let rpc = |port| Server::bind((interface, port), options.clone());
        let clients = bind_first_free(conf, &keys::PORT_RANGES, rpc).await?.map_err(failed)?;
        let tasks = bind_first_free(conf, &keys::PORT_RANGES, rpc).await?.map_err(failed)?;
        let web = match conf.get(&web::MASTER_HTTPS)? {
            true => None,
            false => {
                let listen = |port| TcpListener::bind((interface, port));
                let listener =
                    bind_first_free(conf, &web::MASTER_PORT_RANGES, listen).await?.map_err(failed)?;
                Some(
                    heddle_web::Server::on(listener, Policy::behind_proxy(conf, application)?)
                        .map_err(failed)?,
                )
            }
        };
        Ok(Self {
            client_address: HostPort::new(host, clients.local_addr().port()),
            task_address: SocketAddr::new(ip, tasks.local_addr().port()),
            clients,
            tasks,
            web,
        })
    }

    pub fn tracking_url(&self) -> Option<String> {
        let port = self.web.as_ref()?.local_addr().port();
        Some(format!("http://{}", HostPort::new(&self.client_address.host, port)))
    }
}

fn port_ranges(conf: &Configuration, key: &Key<Vec<String>>) -> Result<Vec<RangeInclusive<u16>>, ConfError> {
    let ranges = ranges::read(conf, key, 0..=u16::MAX)?;
    Ok(if ranges.is_empty() { vec![0..=0] } else { ranges })
}

async fn bind_first_free<T, Bound: Future<Output = io::Result<T>>>(
    conf: &Configuration,
    key: &Key<Vec<String>>,
    bind: impl Fn(u16) -> Bound,
) -> Result<io::Result<T>, ConfError> {
    for port in port_ranges(conf, key)?.into_iter().flatten() {
        match bind(port).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            outcome => return Ok(outcome),
        }
    }
    Ok(Err(io::Error::other(format!("too few ports of {key} are free"))))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    const ID: ApplicationId = ApplicationId { cluster_timestamp: 1, id: 1 };

    fn with_ports(ports: impl ToString) -> Configuration {
        Configuration::from_pairs([(keys::PORT_RANGES.name(), ports)])
    }

    #[tokio::test]
    async fn a_loopback_cluster_gets_loopback_ports_whatever_its_node_is_called() {
        let listeners = Listeners::bind(&Configuration::defaults(), "node.invalid", ID).await.unwrap();
        assert!(listeners.clients.local_addr().ip().is_loopback() && listeners.client_address.is_loopback());
        assert_eq!(listeners.task_address, listeners.tasks.local_addr());
    }

    #[tokio::test]
    async fn a_taken_port_is_passed_over_and_a_full_range_is_named() {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port();
        let listeners = Listeners::bind(&with_ports(format!("{port},0")), "localhost", ID).await.unwrap();
        assert_ne!(listeners.client_address.port, port);
        let error = Listeners::bind(&with_ports(port), "localhost", ID).await.err().unwrap();
        assert!(error.to_string().contains(keys::PORT_RANGES.name()));
    }

    #[test]
    fn ranges_are_lists_of_ports_and_spans() {
        assert_eq!(
            port_ranges(&with_ports("5 - 7, 9, 11-"), &keys::PORT_RANGES).unwrap(),
            [5..=7, 9..=9, 11..=65535]
        );
        for wrong in ["7-5", "70000", "any"] {
            assert!(port_ranges(&with_ports(wrong), &keys::PORT_RANGES).is_err(), "{wrong}");
        }
    }
}
