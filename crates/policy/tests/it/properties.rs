//! What must hold for any traffic and any policy. The seed is fixed, so every run tries the same cases.

use crate::site::*;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use tidegate_policy::{Micros, Outcome::*, Policy, Request, SECOND, read, review};

fn one_rule(limit: u64, algorithm: &str) -> Site {
    Site::new(&format!("rules: [{{name: api, key: [ip], limit: {limit}, window: 10s, algorithm: {algorithm}}}]"))
}

/// Requests that cost from 1 to 3, in the order of their times.
fn traffic() -> impl Strategy<Value = Vec<Request<'static>>> {
    vec((prop_oneof![Just(0), 0..SECOND / 2, 0..4 * SECOND], 1..=3_u64), 1..80).prop_map(|steps| {
        let requests = steps.into_iter().scan(0, |now, (pause, cost)| {
            *now += pause;
            Some(Request { now: *now, cost, ..get("/") })
        });
        requests.collect()
    })
}

/// Names and text that YAML is apt to take for something else.
fn policies() -> impl Strategy<Value = Policy> {
    let names =
        select(&["api", "null", "true", "no", "007", "1e3", "0x1F", "0o7", "1_000", "1.10", "2027-01-01", "NaN"][..]);
    let text = prop_oneof![names.clone().prop_map(String::from), "[ -~é\u{2028}]{1,12}", "[-a:#*&~'\" ]{1,5}"];
    let rule = (names, text, "[a #:\n\t-]{0,12}", 0..3_u64, select(&["1s", "90s", "1h", "7d", "month"][..]));
    let rule = rule.prop_map(|(name, value, notes, limit, window)| {
        let conditions = json!({"paths": ["/{id}/*"], "attributes": {name: value}});
        json!({"name": name, "description": format!("a{notes}"), "match": conditions, "key": ["client"], "limit": limit, "window": window})
    });
    (vec(rule, 0..4), 0.001..100.0).prop_filter_map("valid", |(rules, multiplier): (_, f64)| {
        read::value(&json!({"tiers": [{"name": "pro", "multiplier": multiplier}], "rules": rules})).ok()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_wait_that_is_given_is_enough_and_no_more(limit in 3..12_u64, requests in traffic()) {
        for algorithm in ["sliding_window", "sliding_log", "fixed_window", "token_bucket"] {
            let (mut site, mut waited) = (one_rule(limit, algorithm), 0);
            for request in &requests {
                let after = |delay: Micros, peek| Request { now: request.now + delay, peek, ..*request };
                let verdict = site.verdict(after(waited, false));
                if verdict.outcome == Limited {
                    waited += verdict.quota.unwrap().wait.unwrap();
                    prop_assert_eq!(site.ask(after(waited - 1, true)), Limited, "{}", algorithm);
                    prop_assert_eq!(site.ask(after(waited, false)), Allowed, "{}", algorithm);
                }
            }
        }
    }

    #[test]
    fn a_sliding_window_never_exceeds_its_limit_and_frees_quota_at_most_a_twentieth_late(
        limit in 1..12_u64,
        requests in traffic(),
    ) {
        for (algorithm, lateness) in [("sliding_window", SECOND / 2), ("sliding_log", 0)] {
            let (mut site, mut passed) = (one_rule(limit, algorithm), Vec::<Request>::new());
            for request in &requests {
                let within = |span| passed.iter().filter(|old| old.now + span > request.now).map(|old| old.cost).sum::<u64>();
                if site.ask(*request) == Allowed {
                    prop_assert!(within(10 * SECOND) + request.cost <= limit);
                    passed.push(*request);
                } else {
                    prop_assert!(within(10 * SECOND + lateness) + request.cost > limit);
                }
            }
        }
    }

    #[test]
    fn a_policy_survives_yaml_and_json(policy in policies()) {
        prop_assert_eq!(read::yaml(&policy.to_yaml()), Ok(policy.clone()), "{}", policy.to_yaml());
        prop_assert_eq!(serde_json::from_str::<Policy>(&json!(policy).to_string()).unwrap(), policy);
    }

    #[test]
    fn a_diff_misses_nothing_and_a_merge_keeps_the_only_edit(old in policies(), new in policies()) {
        prop_assert_eq!(review::diff(&old, &new).is_empty(), old == new);
        let only_edit = review::Merged { policy: new.clone(), conflicts: Vec::new(), still_used: Vec::new() };
        prop_assert_eq!(&review::merge(&old, &new, &old), &only_edit);
        prop_assert_eq!(&review::merge(&old, &old, &new), &only_edit);
    }
}
