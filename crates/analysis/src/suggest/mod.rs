//! A first policy for traffic that has none: the advice for an empty policy, as commented YAML.

mod forwarding;
mod spool;
mod yaml;

use crate::{
    conduct::Proxies,
    profile::{Day, Profiler},
    recommend::{Evidence, Holdout, Study, apply},
};
use api::Recommendations;
use forwarding::Forwarding;
use policy::{Micros, Mode, Policy, Proxy, Rules, Sample, Tier};
use spool::Spool;
use std::{io, net::IpAddr};

/// So many samples show whether a log's peers are proxies.
const FIRST_SAMPLES: usize = 2_000;
const MOST_TIERS: usize = 10;
/// A log does not rank its tiers, so any other is taken for a better one.
const UNPAID_TIERS: [&str; 5] = ["basic", "free", "guest", "starter", "trial"];
/// Fewer requests than this are not split into some to fit on and some to test on.
const FEWEST_TO_FIT_ON: u64 = 500;

/// Let it `see` samples in order of time, read with [`Suggester::rules`].
#[derive(Debug)]
pub struct Suggester {
    trusted_proxies: Vec<Proxy>,
    /// Those that the log names.
    tiers: Vec<Tier>,
    /// Held back until there are enough to set up the forwarding.
    first: Vec<Sample>,
    forwarding: Option<Forwarding>,
    /// The last sample that needed a correction, whose memory is used again.
    spare: Option<Sample>,
    profiler: Profiler,
    days: Vec<Day>,
    /// The last two. A log's length is known only at its end, so they come at every half as much again.
    checkpoints: Vec<Checkpoint>,
    spool: Spool,
    span: Option<(Micros, Micros)>,
}

/// What was known after so many samples.
#[derive(Debug)]
struct Checkpoint {
    samples: u64,
    whole_days: usize,
    open_day: Day,
}

#[derive(Debug)]
pub struct Suggestion {
    pub policy: Policy,
    pub advice: Recommendations,
    /// The policy, with the evidence in comments.
    pub yaml: String,
}

impl Suggester {
    pub fn new(trusted_proxies: Vec<Proxy>) -> Self {
        let (tiers, first, forwarding, spare, days, checkpoints, span) = Default::default();
        let profiler = Profiler::new(Policy::default().ipv6_prefix());
        Self {
            trusted_proxies,
            tiers,
            first,
            forwarding,
            spare,
            profiler,
            days,
            checkpoints,
            spool: Spool::new(),
            span,
        }
    }

    /// They trust nobody, so that each sample keeps its forwarded-for field.
    pub fn rules() -> Rules {
        Rules::new(Policy::default())
    }

    pub fn see(&mut self, sample: &Sample) {
        let Some(forwarding) = &mut self.forwarding else {
            self.first.push(sample.clone());
            return if self.first.len() == FIRST_SAMPLES {
                self.begin()
            };
        };
        match (forwarding.client_of(sample), sample.unknown_tier().filter(|tier| self.admits(tier))) {
            (None, None) => self.record(sample),
            (client, tier) => {
                let mut corrected = self.spare.take().unwrap_or_else(Sample::blank);
                correct(&mut corrected, sample, client.unwrap_or(sample.address), tier.unwrap_or(&sample.tier));
                self.record(&corrected);
                self.spare = Some(corrected);
            }
        }
    }

    /// Whether the policy will have this tier.
    fn admits(&mut self, name: &str) -> bool {
        let is_known = self.tiers.iter().any(|tier| tier.name == name);
        let is_added = !is_known && self.tiers.len() < MOST_TIERS;
        self.tiers.extend(is_added.then(|| {
            let multiplier = if UNPAID_TIERS.contains(&name) { "1" } else { "2" };
            Tier { name: name.into(), multiplier: multiplier.parse().expect("it is a number") }
        }));
        is_known || is_added
    }

    fn begin(&mut self) {
        let first = std::mem::take(&mut self.first);
        self.forwarding.get_or_insert_with(|| Forwarding::new(&self.trusted_proxies, &first));
        first.iter().for_each(|sample| self.see(sample));
    }

    fn record(&mut self, sample: &Sample) {
        if self.spool.len() >= self.checkpoints.last().map_or(FEWEST_TO_FIT_ON, |last| last.samples * 3 / 2) {
            self.checkpoints.drain(..self.checkpoints.len().saturating_sub(1));
            self.checkpoints.push(Checkpoint {
                samples: self.spool.len(),
                whole_days: self.days.len(),
                open_day: self.profiler.so_far(),
            });
        }
        self.span = Some((self.span.map_or(sample.at, |(from, _)| from), sample.at));
        self.days.extend(self.profiler.see(sample));
        self.spool.push(sample);
    }

    /// `None` if there was no traffic. It fails only if the temporary file did.
    pub fn finish(mut self) -> io::Result<Option<Suggestion>> {
        self.begin();
        let (Some(span), Some(mut forwarding)) = (self.span, self.forwarding) else { return Ok(None) };
        self.days.push(self.profiler.take());
        let (days, requests): (Vec<&Day>, _) = (self.days.iter().collect(), self.spool.len());

        let mut base = Policy { trusted_proxies: self.trusted_proxies, tiers: self.tiers, ..Policy::default() };
        let proxies = Proxies::find(&days, &Rules::new(base.clone()));
        proxies.addresses.iter().filter(|_| proxies.hide_clients()).for_each(|proxy| forwarding.note(*proxy));
        base.lists = forwarding.lists();
        base.trusted_proxies.extend(base.lists.iter().map(|list| Proxy::List(list.name.clone())));

        // A fifth of the log, at the least, is left to test on.
        let checkpoint = self.checkpoints.iter().rev().find(|checkpoint| 5 * checkpoint.samples <= 4 * requests);
        let earlier = |checkpoint| Holdout::Within { earlier: Checkpoint::days(checkpoint, &days) };
        let evidence = Evidence {
            holdout: checkpoint.map_or(Holdout::None, earlier),
            days: days.clone(),
            is_first_policy: true,
            ..Evidence::default()
        };
        let mut study = Study::new(&Rules::new(base.clone()), evidence, 1);
        self.spool.read_from(checkpoint.map_or(0, |checkpoint| checkpoint.samples), |sample| study.see(sample))?;

        let (advice, _) = study.finish();
        let mut policy = apply(&base, &advice.items);
        let is_blind =
            forwarding.are_too_many() && policy.trusted_proxies.iter().all(|proxy| matches!(proxy, Proxy::List(_)));
        policy.rules.iter_mut().filter(|_| is_blind).for_each(|rule| rule.mode = Mode::Shadow);
        let log = yaml::Log { requests, span, forwarded: forwarding.requests, proxies: &proxies, is_blind };
        Ok(Some(Suggestion { yaml: yaml::write(&policy, &advice, &log), policy, advice }))
    }
}

/// Overwrites a sample with a logged one that has this address and tier.
fn correct(sample: &mut Sample, logged: &Sample, address: IpAddr, tier: &str) {
    (sample.at, sample.address, sample.cost) = (logged.at, address, logged.cost);
    tier.clone_into(&mut sample.tier);
    sample.method.clone_from(&logged.method);
    sample.path.clone_from(&logged.path);
    sample.host.clone_from(&logged.host);
    sample.user.clone_from(&logged.user);
    for (fields, logged) in [(&mut sample.headers, &logged.headers), (&mut sample.attributes, &logged.attributes)] {
        fields.resize(logged.len(), Default::default());
        for ((name, value), logged) in fields.iter_mut().zip(logged) {
            name.clone_from(&logged.0);
            value.clone_from(&logged.1);
        }
    }
}

impl Checkpoint {
    fn days<'d>(&'d self, all: &[&'d Day]) -> Vec<&'d Day> {
        all[..self.whole_days].iter().copied().chain([&self.open_day]).collect()
    }
}
