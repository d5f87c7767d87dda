//! Finds the client's address behind trusted proxies and translators.

use super::{Request, Rules, has_private_between};
use crate::parse_address;
use ipnet::IpNet;
use std::net::{IpAddr, Ipv4Addr};

/// Its address is always followed by a port, and never in brackets.
const CLOUDFRONT: &str = "cloudfront-viewer-address";

/// The client's address as it was written, and whether that is still a trusted proxy.
///
/// Each proxy appends the peer that it saw, so the list is read from the right, and only as far
/// as its writers are trusted: whatever stands further left is the client's own word.
pub(super) fn client_address(rules: &Rules, request: &Request) -> (IpAddr, bool) {
    let header = rules.policy.client_ip_header();
    let mut hops =
        request.header_lines(header).rev().flat_map(|line| line.rsplit(',')).filter(|hop| !hop.trim().is_empty());
    let mut address = request.peer.to_canonical();
    while rules.trusts(address) || embedded_ipv4(address).is_some_and(|inner| rules.trusts(inner)) {
        match hops.next().and_then(|hop| hop_address(header, hop)) {
            Some(next) => address = next,
            None => return (address, true),
        }
    }
    (address, false)
}

/// Reads a bare address, or the `for` of an RFC 7239 element.
fn hop_address(header: &str, hop: &str) -> Option<IpAddr> {
    let named = hop
        .split(';')
        .filter_map(|pair| pair.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("for"));
    let text = named.map_or(hop, |(_, value)| value.trim().trim_matches('"')).trim();
    let whole = || parse_address(text);
    let without_port = || {
        text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).and_then(|(own, _)| parse_address(own))
    };
    // `2001:db8::1:443` reads both ways.
    if header == CLOUDFRONT { without_port().or_else(whole) } else { whole().or_else(without_port) }
}

/// What counts as one caller: an IPv4 address, or the network of this prefix around an IPv6 one.
pub fn caller_network(address: IpAddr, ipv6_prefix: u8) -> IpNet {
    if address.is_ipv6() { IpNet::new_assert(address, ipv6_prefix).trunc() } else { address.into() }
}

/// The IPv4 client for whom a translator or tunnel made this IPv6 address.
pub(super) fn embedded_ipv4(address: IpAddr) -> Option<IpAddr> {
    let IpAddr::V6(address) = address else { return None };
    let bits_before = |end: u32| IpAddr::V4(Ipv4Addr::from_bits((address.to_bits() >> (128 - end)) as u32));
    // A tunnel is not the tenant's own, so it cannot speak for the tenant's private network.
    let public = |inner: IpAddr| Some(inner).filter(|_| !has_private_between(inner, inner));
    match address.segments() {
        // NAT64 (RFC 6052 and RFC 8215), and SIIT (RFC 2765).
        [0x64, 0xff9b, 0, 0, 0, 0, ..] | [0x64, 0xff9b, 1, _, 0, 0, ..] | [0, 0, 0, 0, 0xffff, 0, ..] => {
            Some(bits_before(128))
        }
        // 6to4 (RFC 3056), and Teredo (RFC 4380), which inverts the bits.
        [0x2002, ..] => public(bits_before(48)),
        [0x2001, 0, ..] => public(Ipv4Addr::from_bits(!address.to_bits() as u32).into()),
        _ => None,
    }
}
