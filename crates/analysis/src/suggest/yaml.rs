//! Writes the suggested policy, each rule under the evidence for it.

use super::{Suggester, endpoint::Proposal};
use crate::{
    recommend::{Fit, LEAST_SPREAD_OF_CALLERS, fence, with_headroom},
    time,
};
use foldhash::HashSet;
use policy::{
    Micros, PathPattern, Proxy,
    review::{count_in_words, number_in_words},
};
use std::cmp::Reverse;

const MAX_ENDPOINT_RULES: usize = 10;
/// One page and its images can take this many, however few a typical crawler asks for.
const LEAST_DEFAULT_LIMIT: u64 = 60;

pub(super) fn write(traffic: &Suggester, (from, to): (Micros, Micros), trusted_proxies: &[Proxy]) -> String {
    let [from, to] = [from, to].map(|at| time(at).naive_utc().format("%Y-%m-%d %H:%M"));
    let (requests, clients) =
        (count_in_words(traffic.requests, "request"), count_in_words(traffic.client_peaks.count(), "client"));
    let mut lines = vec![
        format!("# Suggested from {requests} by {clients}, {from} to {to} UTC."),
        "# See whom it would have refused: tidegate replay --policy THIS_FILE LOG...".into(),
    ];
    if trusted_proxies.is_empty() {
        lines.push(
            "# If the log's addresses are a CDN's or a load balancer's, run this again with --trusted-proxies:".into(),
        );
        lines.push("# otherwise everyone behind one of them shares a limit.".into());
    } else {
        lines.push(format!("trusted_proxies: {}", serde_json::json!(trusted_proxies)));
    }
    lines.push("rules:".into());
    let rules: Vec<_> =
        endpoint_rules(traffic).into_iter().chain([default_rule(traffic), global_rule(traffic)]).collect();
    format!("{}\n{}", lines.join("\n"), rules.join("\n"))
}

fn endpoint_rules(traffic: &Suggester) -> Vec<String> {
    let mut endpoints: Vec<_> = traffic.endpoints.iter().filter(|((_, route), _)| is_plain(route)).collect();
    endpoints.sort_by_key(|(name, endpoint)| (Reverse(endpoint.requests), *name));
    let mut taken = HashSet::from_iter(["default".to_owned(), "global".to_owned()]);
    let rules = endpoints.into_iter().filter_map(|((method, route), endpoint)| {
        let is_method = method.len() <= 16 && method.bytes().all(|b| b.is_ascii_uppercase());
        let Proposal { limit, evidence } =
            endpoint.proposal(method, route).filter(|_| is_method && !method.is_empty())?;
        let name = name_for(route, &mut taken);
        let fields = format!("name: \"{name}\", match: {{methods: [\"{method}\"], paths: [\"{route}\"]}}, key: [ip]");
        Some(rule(&evidence, &fields, limit))
    });
    rules.take(MAX_ENDPOINT_RULES).collect()
}

fn default_rule(traffic: &Suggester) -> String {
    let peaks = traffic.client_peaks.members().copied();
    let fence = fence(peaks.clone(), LEAST_SPREAD_OF_CALLERS);
    let fit = Fit::of(peaks.clone(), fence);
    let limit = fit.limit().max(LEAST_DEFAULT_LIMIT);
    let over = peaks.filter(|peak| *peak > limit).count() as u64 * traffic.client_peaks.weight();
    let [p99, fence, over] = [fit.p99, fence, over].map(number_in_words);
    let evidence = [
        format!("All requests. Leaving out peaks above {fence}, 99% of clients stayed within {p99} a minute."),
        format!(
            "The limit is half as much again, and at least {LEAST_DEFAULT_LIMIT}. Clients who went over it: {over}."
        ),
    ];
    rule(&evidence, "name: default, key: [client]", limit)
}

fn global_rule(traffic: &Suggester) -> String {
    let evidence = [
        format!("A ceiling on all traffic, whose busiest minute had {}.", number_in_words(traffic.global_peak)),
        "A log cannot tell what your servers can take, so it starts in shadow mode and refuses nobody.".into(),
    ];
    rule(
        &evidence,
        "name: global, mode: shadow, key: []",
        with_headroom(2 * traffic.global_peak.max(LEAST_DEFAULT_LIMIT)),
    )
}

fn rule(evidence: &[String], fields: &str, limit: u64) -> String {
    let comments: String = evidence.iter().map(|line| format!("  # {line}\n")).collect();
    format!("{comments}  - {{{fields}, limit: {limit}, window: 1m}}\n")
}

/// Callers choose their paths. One is written into a policy only if it cannot mean anything else there.
fn is_plain(route: &str) -> bool {
    let harmless = |b: u8| b.is_ascii_alphanumeric() || b"/-_.".contains(&b);
    route.replace("/{id}", "/").bytes().all(harmless) && route.parse::<PathPattern>().is_ok()
}

/// The route's last fixed segment without its extension, made unique.
fn name_for(route: &str, taken: &mut HashSet<String>) -> String {
    let stems = route.rsplit('/').filter_map(|segment| segment.split('.').next());
    let stem = stems.filter_map(|stem| policy::checked_name(&stem[..stem.len().min(40)]).ok()).next();
    let stem = stem.unwrap_or_else(|| "home".into());
    let mut names = std::iter::once(stem.clone()).chain((2..).map(|nth| format!("{stem}-{nth}")));
    names.find(|name| taken.insert(name.clone())).expect("the names do not end")
}
