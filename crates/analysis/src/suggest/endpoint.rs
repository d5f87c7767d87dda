//! Whether an endpoint needs a rule of its own, and why.

use crate::{
    census::Census,
    gauge::Level,
    recommend::{Fit, LEAST_SPREAD_OF_CALLERS, fence, takes_credentials},
    share,
};
use policy::review::{count_in_words, number_in_words};

/// A person who mistypes a password needs a few tries a minute, and nobody needs more than this.
const SIGN_IN_LIMITS: (u64, u64) = (5, 10);
const LEAST_LIMIT: u64 = 10;
/// Fewer requests than this are no pattern.
const LEAST_SIGN_INS: u64 = 10;
const LEAST_HAMMERING: u64 = 100;

#[derive(Debug, Default)]
pub(super) struct Endpoint {
    pub requests: u64,
    addresses: Census<Address>,
}

#[derive(Debug, Default)]
struct Address {
    requests: u64,
    peak: u64,
}

pub(super) struct Proposal {
    pub limit: u64,
    pub evidence: Vec<String>,
}

impl Endpoint {
    pub fn add(&mut self, level: Level) {
        self.requests += 1;
        if let Some(address) = self.addresses.entry(level.counter, Address::default) {
            address.requests += 1;
            address.peak = address.peak.max(level.demand);
        }
    }

    pub fn proposal(&self, method: &str, route: &str) -> Option<Proposal> {
        let peaks = self.addresses.members().map(|address| address.peak);
        let fence = fence(peaks.clone(), LEAST_SPREAD_OF_CALLERS);
        let fit = Fit::of(peaks.clone(), fence);
        let signs_in = method == "POST" && takes_credentials(route) && self.requests >= LEAST_SIGN_INS;
        let limit =
            if signs_in { fit.limit().clamp(SIGN_IN_LIMITS.0, SIGN_IN_LIMITS.1) } else { fit.limit().max(LEAST_LIMIT) };

        // Where guessers are the only callers they are also the norm, so go by the limit there.
        let bound = if signs_in { fence.min(2 * limit) } else { fence };
        let heavy = self.addresses.members().filter(|address| address.peak > bound);
        let heavy_requests = heavy.clone().map(|address| address.requests).sum::<u64>() * self.addresses.weight();
        let heavy_share = share(heavy_requests, self.requests).min(1.0);
        let is_hammered = heavy_requests >= LEAST_HAMMERING && heavy_share >= 0.5;
        if !signs_in && !is_hammered {
            return None;
        }
        let (requests, addresses) = (number_in_words(self.requests), count_in_words(self.addresses.count(), "address"));
        let mut evidence = vec![format!(
            "{method} {route}: {requests} requests from {addresses}, with a median peak of {} a minute.",
            number_in_words(fit.median)
        )];
        if is_hammered {
            evidence.push(format!(
                "This looks like {}: {} of the addresses made {:.0}% of the requests, at up to {} a minute.",
                if signs_in { "a password-guessing attack" } else { "abuse" },
                number_in_words(heavy.count() as u64 * self.addresses.weight()),
                100.0 * heavy_share,
                number_in_words(peaks.max().unwrap_or(0)),
            ));
        } else {
            evidence.push("Passwords or codes can be guessed here, so its limit is tight.".into());
        }
        Some(Proposal { limit, evidence })
    }
}
