//! Finds the clients behind a log's proxies, and the proxies that a policy must trust to do the same.

use ipnet::IpNet;
use policy::{
    Entry, List, ListAction, Policy, Proxy, Request, Rules, Sample, Subject,
    engine::{Cdn, has_private_between, private_networks},
    parse_address,
};
use std::{collections::BTreeSet, net::IpAddr};

/// More are a CDN's, whose published ranges the user must look up.
const MOST_LISTED: usize = 32;

#[derive(Debug)]
pub(super) struct Forwarding {
    /// They trust the proxies that the user named, the known CDNs and private networks.
    rules: Rules,
    /// Nearly every request was forwarded, so the peers are proxies whoever they are.
    trusts_any_peer: bool,
    /// The requests whose client was taken from the forwarded-for field.
    pub requests: u64,
    cdns: BTreeSet<&'static str>,
    own: BTreeSet<IpNet>,
}

impl Forwarding {
    /// Goes by the log's first samples.
    pub fn new(given: &[Proxy], first: &[Sample]) -> Self {
        let known = Cdn::all().iter().flat_map(|cdn| cdn.entries.clone()).chain(private_networks());
        let trusted_proxies = given.iter().cloned().chain(known.map(Proxy::Addresses)).collect();
        let forwarded = first.iter().filter(|sample| sample.forwarded().is_some()).count();
        Self {
            rules: Rules::new(Policy { trusted_proxies, ..Policy::default() }),
            trusts_any_peer: given.is_empty() && 10 * forwarded >= 9 * first.len(),
            requests: 0,
            cdns: BTreeSet::new(),
            own: BTreeSet::new(),
        }
    }

    /// The client's address, if the sample was forwarded by proxies that can be believed.
    pub fn client_of(&mut self, sample: &Sample) -> Option<IpAddr> {
        let hops = sample.forwarded()?;
        let peer = if self.trusts_any_peer { [127, 0, 0, 1].into() } else { sample.address };
        let headers = [(self.rules.policy().client_ip_header().into(), hops.into())];
        let client = self.rules.client_of(&Request { headers: &headers, ..Request::new("GET", "/", peer, 0) });
        if client == peer || client == sample.address {
            return None;
        }
        self.requests += 1;
        if hops.bytes().any(|byte| byte == b',') {
            let between = hops.rsplit(',').map_while(parse_address).take_while(|hop| *hop != client);
            between.for_each(|proxy| self.note(proxy));
        }
        self.note(sample.address);
        Some(client)
    }

    /// A load balancer's address changes within its private network.
    pub fn note(&mut self, proxy: IpAddr) {
        if let Some(cdn) = Cdn::of(proxy) {
            self.cdns.insert(cdn.name);
        } else if self.own.len() <= MOST_LISTED {
            let spreads = has_private_between(proxy, proxy) && !proxy.is_loopback();
            let prefix = if proxy.is_ipv4() { 24 } else { 64 };
            self.own.insert(if spreads { IpNet::new_assert(proxy, prefix).trunc() } else { proxy.into() });
        }
    }

    /// Some of the proxies are missing from the lists.
    pub fn are_too_many(&self) -> bool {
        self.own.len() > MOST_LISTED
    }

    pub fn lists(&self) -> Vec<List> {
        let list =
            |name: &str, entries| List { name: name.into(), action: ListAction::None, entries, ..List::default() };
        let cdns = Cdn::all().iter().filter(|cdn| self.cdns.contains(cdn.name));
        let mut lists: Vec<List> =
            cdns.map(|cdn| list(&cdn.name.to_lowercase().replace(' ', "-"), cdn.entries.clone())).collect();
        let own: Vec<Entry> = self.own.iter().map(|network| Entry::Subject(Subject::Network(*network))).collect();
        lists.extend((!own.is_empty() && !self.are_too_many()).then(|| list("load-balancers", own)));
        lists
    }
}
