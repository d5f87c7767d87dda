//! Addresses that are a CDN's or a load balancer's, and so not clients.

use super::{Caller, Kind, gather, signs::polls};
use crate::{profile::Day, share};
use policy::{
    Rules, Subject,
    engine::{Cdn, has_private_between},
    review::count_in_words,
};
use std::{cmp::Reverse, collections::BTreeMap, net::IpAddr};

/// More private addresses than this are more likely an intranet's clients than its load balancers.
const MOST_BALANCERS: usize = 16;
/// With this share of the requests, what is left says little about clients.
const HIDING_SHARE: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Proxies {
    /// Of all requests, those whose client is hidden behind one.
    pub share: f64,
    /// The busiest first.
    pub addresses: Vec<IpAddr>,
}

impl Proxies {
    pub fn find(days: &[&Day], rules: &Rules) -> Self {
        Self::among(&mut gather(days, rules).0, days, rules)
    }

    /// Finds them, and gives them their kind.
    pub(super) fn among(callers: &mut [Caller], days: &[&Day], rules: &Rules) -> Self {
        let total: u64 = days.iter().map(|day| day.requests()).sum();
        let requests = |caller: &Caller| -> u64 {
            caller.visits.iter().map(|visit| visit.profile.requests() + visit.profile.assets).sum()
        };
        let address = |caller: &Caller| matches!(caller.subject, Subject::Network(_)).then(|| caller.visits[0].address);
        let private = |caller: &&Caller| address(caller).is_some_and(is_own);
        let (private_count, private_requests) =
            callers.iter().filter(private).fold((0, 0), |(count, sum), caller| (count + 1, sum + requests(caller)));
        // A balancer in front of everything leaves few other addresses.
        let public_count = callers.iter().filter_map(address).count() - private_count;
        let carry_most = share(private_requests, total) >= 0.5 && public_count <= 10 * MOST_BALANCERS;

        let mut found = Vec::new();
        for caller in callers {
            let Some(address) = address(caller) else { continue };
            let is_own_server = private_count <= MOST_BALANCERS && is_own(address);
            let checks_health = is_own_server && !carry_most && caller.visits.iter().all(|visit| polls(visit.profile));
            if checks_health {
                caller.kind = Kind::Declared;
            } else if (is_own_server && carry_most)
                || address.is_loopback()
                || rules.trusts(address)
                || Cdn::of(address).is_some()
            {
                caller.kind = Kind::Proxy;
                found.push((Reverse(requests(caller)), address));
            }
        }
        found.sort_unstable();
        let hidden = found.iter().map(|(Reverse(requests), _)| requests).sum();
        let profiled = total - days.iter().map(|day| day.others.requests).sum::<u64>();
        Self { share: share(hidden, profiled), addresses: found.into_iter().map(|(_, address)| address).collect() }
    }

    pub fn hide_clients(&self) -> bool {
        self.share >= HIDING_SHARE
    }

    /// "71% of the requests come from 540 addresses of Cloudflare and from ::1", if that matters.
    pub fn in_words(&self) -> Option<String> {
        let (mut of_cdns, mut own) = (BTreeMap::<_, u64>::new(), Vec::new());
        for address in &self.addresses {
            match Cdn::of(*address) {
                Some(cdn) => *of_cdns.entry(cdn.name).or_default() += 1,
                None => own.push(address.to_string()),
            }
        }
        let more = if own.len() > 3 { format!(" and {} more", own.len() - 3) } else { String::new() };
        own.truncate(3);
        let own = (!own.is_empty()).then(|| format!("a load balancer or the server itself ({}{more})", own.join(", ")));
        let of_cdns = of_cdns.into_iter().map(|(name, count)| format!("{name} ({})", count_in_words(count, "address")));
        let whose = of_cdns.chain(own).collect::<Vec<_>>().join(" and from ");
        self.hide_clients().then(|| format!("{:.0}% of the requests come from {whose}", 100.0 * self.share))
    }
}

/// Private, and not from 100.64.0.0/10, where carriers have their customers.
fn is_own(address: IpAddr) -> bool {
    has_private_between(address, address) && !matches!(address, IpAddr::V4(address) if address.octets()[0] == 100)
}
