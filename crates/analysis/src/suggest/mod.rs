//! A first policy for traffic that has none: a limit for each client, and tighter ones for the
//! endpoints where passwords can be guessed or that a few addresses hammer.

mod endpoint;
mod yaml;

use crate::{census::Census, gauge::Gauge};
use endpoint::Endpoint;
use foldhash::HashMap;
use policy::{Micros, Proxy, Rules, Sample, fold_ids, normalize_method};

/// Not limits, but the counters whose demand is measured.
const PROBES: &str = "
rules:
  - {name: global, key: [], limit: 1, window: 1m}
  - {name: client, key: [client], limit: 1, window: 1m}
  - {name: endpoint, key: [ip, method, route], limit: 1, window: 1m}
";
/// Scanners ask for paths without end. Beyond this many, the less busy half is forgotten.
const MAX_ENDPOINTS: usize = 4096;

#[derive(Debug)]
pub struct Suggester {
    probes: Rules,
    gauge: Gauge,
    requests: u64,
    span: Option<(Micros, Micros)>,
    global_peak: u64,
    client_peaks: Census<u64>,
    /// By method and route.
    endpoints: HashMap<(String, String), Endpoint>,
}

impl Default for Suggester {
    fn default() -> Self {
        Self {
            probes: Rules::new(policy::read::yaml(PROBES).expect("the probes are tested")),
            gauge: Gauge::default(),
            requests: 0,
            span: None,
            global_peak: 0,
            client_peaks: Census::default(),
            endpoints: HashMap::default(),
        }
    }
}

impl Suggester {
    pub fn see(&mut self, sample: &Sample) {
        self.requests += 1;
        self.span = Some((self.span.map_or(sample.at, |(from, _)| from), sample.at));
        let plan = policy::plan(&self.probes, &sample.request());
        let mut levels = self.gauge.count(&plan, sample.at);
        let (Some(global), Some(client), Some(endpoint)) = (levels.next(), levels.next(), levels.next()) else {
            return;
        };
        self.global_peak = self.global_peak.max(global.demand);
        if let Some(peak) = self.client_peaks.entry(client.counter, || 0) {
            *peak = client.demand.max(*peak);
        }
        self.endpoints
            .entry((normalize_method(&sample.method), fold_ids(&sample.path).into()))
            .or_default()
            .add(endpoint);
        if self.endpoints.len() > MAX_ENDPOINTS {
            let mut requests: Vec<u64> = self.endpoints.values().map(|endpoint| endpoint.requests).collect();
            let median = *requests.select_nth_unstable(MAX_ENDPOINTS / 2).1;
            self.endpoints.retain(|_, endpoint| endpoint.requests > median);
        }
    }

    /// The policy as YAML, with the evidence in comments. `None` if there was no traffic.
    pub fn finish(&self, trusted_proxies: &[Proxy]) -> Option<String> {
        self.span.map(|span| yaml::write(self, span, trusted_proxies))
    }
}
