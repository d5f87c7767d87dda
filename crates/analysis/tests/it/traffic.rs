//! Traffic to be advised on, written as runs of requests.

use crate::{START, rules};
use api::Recommendations;
use policy::{Request, Rules, SECOND, Sample};
use std::net::{IpAddr, Ipv4Addr};
use tidegate_analysis::{
    DAY, HOUR,
    recommend::Evidence,
    suggest::{Suggester, Suggestion},
    trial,
};

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub address: IpAddr,
    pub start: u64,
    /// A `#` in it stands for the request's number.
    request: &'static str,
    requests: u64,
    gap_seconds: u64,
    status: u16,
    user: Option<u64>,
    tier: Option<&'static str>,
    agent: Option<&'static str>,
    pub forwarded_for: Option<IpAddr>,
}

/// From 203.0.113.`host`, at the first midnight.
pub fn run(host: u8, request: &'static str, requests: u64, gap_seconds: u64) -> Run {
    let address = [203, 0, 113, host].into();
    Run {
        address,
        start: START,
        request,
        requests,
        gap_seconds,
        status: 200,
        user: None,
        tier: None,
        agent: None,
        forwarded_for: None,
    }
}

impl Run {
    pub fn on(self, day: u64) -> Self {
        Self { start: self.start + day * DAY, ..self }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn user(self, user: u64) -> Self {
        Self { user: Some(user), ..self }
    }

    pub fn tier(self, tier: &'static str) -> Self {
        Self { tier: Some(tier), ..self }
    }

    pub fn agent(self, agent: &'static str) -> Self {
        Self { agent: Some(agent), ..self }
    }

    pub fn at(self, address: [u8; 4]) -> Self {
        Self { address: address.into(), ..self }
    }

    /// From the nth of many addresses, at an hour of its own.
    pub fn by(self, nth: u64) -> Self {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + nth as u32).into();
        Self { address, start: self.start + nth % 24 * HOUR, ..self }
    }
}

#[derive(Default)]
pub struct Traffic(pub Vec<Run>);

impl Traffic {
    /// Each day 240 new ones read from 1 to 12 articles, and load 3 pictures for each.
    pub fn of_readers(days: u64) -> Self {
        let visit = |nth: u64| {
            let pages = 1 + nth / 24 % 10 + nth % 3;
            [run(0, "GET /articles/#", pages, 2), run(0, "GET /#.png", 3 * pages, 0)]
                .map(|run| run.by(nth).on(nth / 240))
        };
        Self((0..240 * days).flat_map(visit).collect())
    }

    pub fn add(&mut self, run: Run) {
        self.0.push(run);
    }

    pub fn extend(&mut self, runs: impl IntoIterator<Item = Run>) {
        self.0.extend(runs);
    }

    pub fn samples(&self, rules: &Rules) -> Vec<Sample> {
        let sample = |run: &Run, nth: u64| {
            let (method, path) = run.request.split_once(' ').unwrap();
            let (path, user) = (path.replace('#', &nth.to_string()), run.user.map(|user| user.to_string()));
            let headers = [
                ("user-agent", run.agent.map(String::from)),
                ("x-forwarded-for", run.forwarded_for.map(|hop| hop.to_string())),
            ];
            let headers =
                Vec::from_iter(headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
            let request = Request::new(method, &path, run.address, run.start + nth * run.gap_seconds * SECOND);
            let mut sample = rules.sample_undecided(&Request {
                user: user.as_deref(),
                tier: run.tier,
                headers: &headers,
                ..request
            });
            sample.set_status(run.status);
            sample
        };
        let mut samples = Vec::from_iter(self.0.iter().flat_map(|run| (0..run.requests).map(|nth| sample(run, nth))));
        samples.sort_by_key(|sample| sample.at);
        samples
    }

    pub fn advice(&self, policy: &str) -> Recommendations {
        self.advice_knowing(policy, Evidence::default())
    }

    pub fn advice_knowing(&self, policy: &str, known: Evidence) -> Recommendations {
        let rules = rules(policy);
        trial::advise(&rules, &self.samples(&rules), known)
    }

    /// Whatever the traffic, the YAML must be the policy that was replayed, and draw no warning.
    pub fn suggestion(&self) -> Suggestion {
        let mut suggester = Suggester::new(Vec::new());
        self.samples(&Suggester::rules()).iter().for_each(|sample| suggester.see(sample));
        let suggestion = suggester.finish().unwrap().unwrap();
        assert_eq!(rules(&suggestion.yaml).policy(), &suggestion.policy, "{}", suggestion.yaml);
        assert_eq!(policy::review::lint(&suggestion.policy), [], "{}", suggestion.yaml);
        suggestion
    }
}
