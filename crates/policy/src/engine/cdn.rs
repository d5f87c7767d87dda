//! The published addresses of proxies that stand in front of many sites.

use super::CallerSet;
use crate::Entry;
use std::{net::IpAddr, sync::LazyLock};

/// They only lead to warnings and suggestions, so they need not be current.
const RANGES: [(&str, &str); 2] = [
    (
        "Cloudflare",
        "173.245.48.0/20 103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 141.101.64.0/18 108.162.192.0/18 \
         190.93.240.0/20 188.114.96.0/20 197.234.240.0/22 198.41.128.0/17 162.158.0.0/15 104.16.0.0/13 \
         104.24.0.0/14 172.64.0.0/13 131.0.72.0/22 2400:cb00::/32 2606:4700::/32 2803:f800::/32 \
         2405:b500::/32 2405:8100::/32 2a06:98c0::/29 2c0f:f248::/32",
    ),
    ("Google Cloud Load Balancing", "35.191.0.0/16 130.211.0.0/22"),
];

#[derive(Debug)]
pub struct Cdn {
    pub name: &'static str,
    pub entries: Vec<Entry>,
    addresses: CallerSet,
}

impl Cdn {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<[Cdn; RANGES.len()]> = LazyLock::new(|| {
            RANGES.map(|(name, ranges)| {
                let entry = |range: &str| range.parse().expect("the ranges are written correctly");
                let entries: Vec<Entry> = ranges.split_whitespace().map(entry).collect();
                Cdn { name, addresses: CallerSet::new(&entries), entries }
            })
        });
        &*ALL
    }

    pub fn of(address: IpAddr) -> Option<&'static Self> {
        Self::all().iter().find(|cdn| cdn.addresses.has_address(address))
    }
}
