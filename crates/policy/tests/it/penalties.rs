//! Shutting out callers whom a rule keeps refusing.

use crate::site::*;
use tidegate_policy::{Outcome::*, Request, SECOND, read};

fn site(fields: &str) -> Site {
    let penalty = "penalty: {after: 3, duration: 10m, max: 30m}";
    Site::new(&format!(
        "trusted_proxies: [192.0.2.10]\nrules: [{{name: api, limit: 1, window: 1m, {penalty}, {fields}}}]"
    ))
}

fn at(second: u64, request: Request) -> Request {
    Request { now: second * SECOND, ..request }
}

/// Goes over the limit in three minutes running, and returns the last wait in seconds.
fn offend(site: &mut Site, request: Request, start: u64) -> u64 {
    for minute in 0..3 {
        assert_eq!(site.passing(at(start + 60 * minute, request), 20), 1);
    }
    site.verdict(at(start + 120, request)).quota.unwrap().wait.unwrap() / SECOND
}

#[test]
fn the_shut_out_doubles_up_to_the_maximum_and_is_forgotten_after_as_long() {
    for algorithm in ["sliding_window", "sliding_log", "fixed_window", "token_bucket"] {
        let (mut site, mut now) = (site(&format!("key: [ip], algorithm: {algorithm}")), 0);
        for (pause, expected) in [(0, 600), (0, 1200), (0, 1800), (0, 1800), (1800, 600)] {
            let wait = offend(&mut site, get("/"), now + pause);
            assert_eq!(wait, expected, "{algorithm}");
            now += pause + 120 + wait;
        }
    }
}

#[test]
fn attempts_do_not_prolong_it_and_others_are_not_touched() {
    let mut site = site("key: [ip]");
    offend(&mut site, get("/"), 0);
    for second in (130..720).step_by(10) {
        let quota = site.verdict(at(second, get("/"))).quota.unwrap();
        assert_eq!((quota.shut_out, quota.wait), (true, Some((720 - second) * SECOND)));
    }
    assert_eq!(site.ask(at(719, from("203.0.113.9"))), Allowed);
    assert_eq!(site.ask(at(720, get("/"))), Allowed);
}

#[test]
fn refusals_that_are_far_apart_or_only_asked_about_do_not_add_up() {
    let mut site = site("key: [ip]");
    for hour in 0..10 {
        assert_eq!(site.passing(at(3600 * hour, get("/")), 2), 1);
    }
    for minute in 600..610 {
        assert_eq!(site.ask(at(60 * minute, get("/"))), Allowed);
        assert_eq!(site.ask(Request { peek: true, ..at(60 * minute, get("/")) }), Limited);
    }
}

#[test]
fn a_proxy_is_never_shut_out_but_a_user_behind_it_is() {
    let (mut site, proxy) = (site("key: [client]"), from("192.0.2.10"));
    assert_eq!(offend(&mut site, proxy, 0), 60);
    assert_eq!(offend(&mut site, Request { user: Some("42"), ..proxy }, 0), 600);
}

#[test]
fn in_shadow_mode_it_only_says_that_it_would_refuse() {
    let mut site = site("key: [ip], mode: shadow");
    for minute in 0..3 {
        assert_eq!(site.passing(at(60 * minute, get("/")), 2), 2);
    }
    let verdict = site.verdict(at(400, get("/")));
    assert_eq!((verdict.outcome, &verdict.would_refuse[..]), (Allowed, &[0][..]));
}

#[test]
fn a_penalty_that_makes_no_sense_is_refused() {
    for (key, penalty, pointer) in [
        ("", "{after: 3, duration: 10m}", "/rules/0/penalty"),
        ("ip", "{after: 0, duration: 10m}", "/rules/0/penalty/after"),
        ("ip", "{after: 3}", "/rules/0/penalty/duration"),
        ("ip", "{after: 3, duration: month}", "/rules/0/penalty/duration"),
        ("ip", "{after: 3, duration: 10m, max: 1m}", "/rules/0/penalty/max"),
    ] {
        let text = format!("rules: [{{name: api, key: [{key}], limit: 1, window: 1m, penalty: {penalty}}}]");
        let pointers: Vec<_> = read::yaml(&text).unwrap_err().into_iter().map(|problem| problem.pointer).collect();
        assert_eq!(pointers, [pointer]);
    }
}
