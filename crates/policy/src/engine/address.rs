//! Finds the client's address behind trusted proxies.

use super::{Request, Rules};
use crate::parse_address;
use std::net::IpAddr;

/// The client's address, and whether that is still a trusted proxy.
///
/// Each proxy appends the peer that it saw, so the list is read from the right, and only as far
/// as its writers are trusted: whatever stands further left is the client's own word.
pub(super) fn client_address(rules: &Rules, request: &Request) -> (IpAddr, bool) {
    let header = rules.policy.client_ip_header();
    let mut hops =
        request.header_lines(header).rev().flat_map(|line| line.rsplit(',')).filter(|hop| !hop.trim().is_empty());
    let mut address = request.peer.to_canonical();
    while rules.trusts(address) {
        match hops.next().and_then(hop_address) {
            Some(next) => address = next,
            None => return (address, true),
        }
    }
    (address, false)
}

/// Reads a bare address, or the `for` of an RFC 7239 element.
fn hop_address(hop: &str) -> Option<IpAddr> {
    let named = hop
        .split(';')
        .filter_map(|pair| pair.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("for"));
    parse_address(named.map_or(hop, |(_, value)| value.trim().trim_matches('"')))
}
