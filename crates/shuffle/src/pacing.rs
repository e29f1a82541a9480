//! Spares reducers on the node's own host BBR's pacing, which sets a timer for each packet and has no network to protect.
//!
//! A socket that has once used BBR stays paced under any other algorithm. So the listener gives up BBR, and connections
//! from other hosts get it back. Other algorithms are left alone: DCTCP, for one, needs the listener's part in the handshake.

use std::net::IpAddr;

use rustix::net::sockopt::{set_tcp_congestion, tcp_congestion};
use tokio::net::{TcpSocket, TcpStream};

pub struct Pacing {
    /// The kernel's default, if the listener has given it up.
    lifted: Option<String>,
}

impl Pacing {
    pub fn lift_from(listener: &TcpSocket) -> Self {
        let paced = tcp_congestion(listener).ok().filter(|name| name.starts_with("bbr"));
        Self { lifted: paced.filter(|_| set_tcp_congestion(listener, "reno").is_ok()) }
    }

    pub fn restore_if_remote(&self, connection: &TcpStream, peer: IpAddr) {
        if let Some(algorithm) = &self.lifted
            && !connection.local_addr().is_ok_and(|local| is_same_host(local.ip(), peer))
        {
            // A refusal leaves Reno, which only costs time.
            _ = set_tcp_congestion(connection, algorithm);
        }
    }
}

fn is_same_host(local: IpAddr, peer: IpAddr) -> bool {
    peer == local || peer.to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reducer_on_another_host_is_told_apart() {
        let same = |local: &str, peer: &str| is_same_host(local.parse().unwrap(), peer.parse().unwrap());
        assert!(same("192.0.2.1", "192.0.2.1"));
        assert!(same("127.0.1.1", "127.0.0.1"));
        assert!(same("::ffff:127.0.1.1", "::ffff:127.0.0.1"));
        assert!(!same("192.0.2.1", "192.0.2.2"));
    }

    #[tokio::test]
    async fn only_a_reducer_on_this_host_goes_without_the_kernels_pacing() {
        let socket = TcpSocket::new_v4().unwrap();
        let default = tcp_congestion(&socket).unwrap();
        let pacing = Pacing::lift_from(&socket);
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(1).unwrap();
        let _reducer = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (connection, peer) = listener.accept().await.unwrap();
        let assert_unpaced = || assert!(!tcp_congestion(&connection).unwrap().starts_with("bbr"));

        assert_unpaced();
        pacing.restore_if_remote(&connection, peer.ip());
        assert_unpaced();
        pacing.restore_if_remote(&connection, "192.0.2.2".parse().unwrap());
        assert_eq!(tcp_congestion(&connection).unwrap(), default);
    }
}
