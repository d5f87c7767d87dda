//! A TCP port on loopback for a server that must be told its port, or come back on the same one.

use std::{
    fmt,
    net::{Ipv4Addr, UdpSocket},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use tokio::net::TcpSocket;

/// Below the ports that systems give to outgoing connections, which could take it meanwhile.
const FIRST: u32 = 10_000;
const COUNT: u32 = 20_000;

/// Holding the UDP port of the same number keeps other tests off it, in any process.
pub struct Port(UdpSocket);

impl Port {
    pub fn reserve() -> Self {
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let next = || (FIRST + (std::process::id() % COUNT * 97 + TRIED.fetch_add(1, Relaxed)) % COUNT) as u16;
        let claim = |port| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            // It must not listen: a child that another test is just starting would hold it open, and keep the server out.
            let probe = TcpSocket::new_v4().unwrap();
            probe.set_reuseaddr(true).unwrap();
            probe.bind((Ipv4Addr::LOCALHOST, port).into()).ok().map(|()| Self(claim))
        };
        (0..COUNT).find_map(|_| claim(next())).expect("a free port")
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{self}")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
