//! A browser's preflight spends no quota, and is bounded all the same.

use crate::site::*;
use tidegate_policy::{Outcome::*, Request};

const ASKING: &str = "origin: https://example.org\naccess-control-request-method: POST";

fn limits(policy: &str, headers: &str) -> String {
    let (site, headers) = (Site::new(policy), fields(headers));
    let request = Request { method: "OPTIONS", headers: &headers, ..get("/") };
    assert_eq!(site.limits(site.rules.sample_undecided(&request).request()), site.limits(request), "in a replay");
    site.limits(request)
}

#[test]
fn its_bound_leaves_room_for_whoever_may_have_sent_it() {
    for (rules, due) in [
        ("{name: a, key: [client], limit: 10, window: 1m}", "a=260"),
        ("{name: a, key: [ip], limit: 10, window: 1m, tier_limits: {anonymous: 0}}", "a=80"),
        (
            "{name: a, layer: l, key: [user], limit: 1, window: 1s}, {name: b, layer: l, key: [ip], limit: 5, window: 1m}",
            "b=1260",
        ),
        ("{name: a, match: {methods: [POST]}, key: [ip], limit: 10, window: 1m}", "a=80"),
        ("{name: a, match: {methods: [PUT]}, key: [ip], limit: 10, window: 1m}", ""),
        ("{name: a, match: {methods: [OPTIONS]}, key: [ip], limit: 10, window: 1m}", "a=10"),
        ("{name: a, except: [{methods: [OPTIONS]}], key: [ip], limit: 10, window: 1m}", ""),
        ("{name: a, key: [ip], limit: 0, window: 1m}", "a=0"),
    ] {
        assert_eq!(
            limits(&format!("tiers: [{{name: pro, multiplier: 10}}]\nrules: [{rules}]"), ASKING),
            due,
            "{rules}"
        );
    }
}

#[test]
fn a_request_that_no_browser_would_send_is_an_ordinary_one() {
    let policy = "rules: [{name: a, key: [ip], limit: 10, window: 1m}]";
    for more in ["cookie: a=1", "authorization: Bearer k", "content-type: text/xml", "content-length: 9"] {
        assert_eq!(limits(policy, &format!("{ASKING}\n{more}")), "a=10", "{more}");
    }
    assert_eq!(limits(policy, "origin: https://example.org"), "a=10");
}

#[test]
fn a_key_or_a_user_gets_no_second_quota_by_posing_as_a_preflight() {
    let policy = "identity_headers: {user: x-user}
rules: [{name: a, key: ['header:x-api-key', 'header:x-real-ip'], limit: 10, window: 1m}]";
    for (more, due) in [
        ("x-api-key: k", "a=10"),
        ("x-user: u1", "a=10"),
        // Proxies add such headers to true preflights.
        ("x-real-ip: 198.51.100.7", "a=80"),
        ("x-tidegate-key: k", "a=80"),
    ] {
        assert_eq!(limits(policy, &format!("{ASKING}\n{more}")), due, "{more}");
    }
}

#[test]
fn it_passes_a_spent_quota_a_penalty_and_a_challenge() {
    let mut site = Site::new(
        "lists: [{name: doubtful, action: challenge, entries: [198.51.100.7]}]
rules: [{name: a, key: [ip], limit: 1, window: 1m, penalty: {after: 1, duration: 1h}}]",
    );
    let headers = fields(ASKING);
    assert_eq!(site.ask(get("/")), Challenge);
    assert_eq!(site.passing(Request { cleared: true, ..get("/") }, 3), 1);
    let verdict = site.verdict(Request { method: "OPTIONS", headers: &headers, ..get("/") });
    assert_eq!((verdict.outcome, verdict.quota), (Allowed, None));
}
