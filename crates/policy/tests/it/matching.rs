//! Which requests a rule applies to, and which of them share a counter.

use crate::site::*;
use tidegate_policy::{Outcome::*, Request};

fn rule(fields: &str) -> Site {
    Site::new(&format!("rules: [{{name: api, limit: 1, window: 1m, {fields}}}]"))
}

fn applies(conditions: &str, request: Request) -> bool {
    !rule(&format!("key: [ip], {conditions}")).limits(request).is_empty()
}

fn share_a_counter(fields: &str, first: Request, second: Request) -> bool {
    let mut site = rule(fields);
    assert_eq!(site.ask(first), Allowed);
    site.ask(second) == Limited
}

#[test]
fn another_spelling_of_a_path_is_the_same_path() {
    let spellings = "/api/login/ /API/login //api/login /api/login?x=1 /api/login#x /api/./login /x/../api/login \
        /../api/login /api/login;v=1 /api/%6Cogin /api/%2e/login api/login https://example.com/api/login";
    let login = "match: {paths: [/api/login]}, key: [ip, path]";
    for path in spellings.split_whitespace() {
        assert!(share_a_counter(login, get("/api/login"), get(path)), "{path}");
    }
    for path in ["/api/login-help", "/api/login/x", "/api", "/x?/api/login", "", "*", "/%ff%"] {
        assert!(!share_a_counter(login, get("/api/login"), get(path)), "{path}");
    }
}

#[test]
fn an_encoded_slash_slips_past_no_pattern_whichever_way_the_backend_reads_it() {
    let policy = "rules:
      - {name: lock, layer: endpoint, match: {paths: ['/items/{id}/lock']}, key: [ip], limit: 1, window: 1m}
      - {name: files, layer: endpoint, match: {paths: [/files/*]}, key: [ip], limit: 100, window: 1m}";
    for path in ["/items/1%2Fx/lock", "/items%2f1%2flock", "/files/..%2Fitems/1/lock", "/items/..%2Ffiles%2Fx/lock"] {
        let mut site = Site::new(policy);
        assert_eq!([site.ask(get("/items/1/lock")), site.ask(get(path))], [Allowed, Limited], "{path}");
    }
}

#[test]
fn a_wildcard_is_one_segment_unless_it_is_last() {
    for (pattern, matched, missed) in [
        ("/items/{id}", "/items/1 /items/x/", "/items /items/1/lock"),
        ("/items/*/lock", "/items/1/lock", "/items/lock /items/1/2/lock"),
        ("/items/*", "/items /items/1 /items/1/lock", "/items-old /"),
        ("/", "/ /?x=1", "/x"),
        ("/Café", "/caf%C3%A9 /CAF%C3%89", "/cafe"),
    ] {
        let conditions = format!("match: {{paths: ['{pattern}']}}");
        matched.split(' ').for_each(|path| assert!(applies(&conditions, get(path)), "{pattern} {path}"));
        missed.split(' ').for_each(|path| assert!(!applies(&conditions, get(path)), "{pattern} {path}"));
    }
}

#[test]
fn a_path_parameter_makes_no_counter_of_its_own() {
    for (key, passing) in [("ip", 1), ("ip, route", 1), ("ip, path", 3)] {
        let mut site = rule(&format!("match: {{paths: ['/items/{{id}}/lock']}}, key: [{key}]"));
        assert_eq!(
            (1..=3).map(|id| site.passing(get(&format!("/items/{id}/lock")), 1)).sum::<usize>(),
            passing,
            "{key}"
        );
    }
    assert!(share_a_counter("key: [route]", get("/items/1"), get("/items/2")));
    assert!(!share_a_counter("key: [route]", get("/v1/items"), get("/v2/items")));
}

#[test]
fn get_covers_head() {
    let with = |method| Request { method, ..get("/") };
    assert_eq!(
        ["GET", "head", "POST"].map(|method| applies("match: {methods: [get]}", with(method))),
        [true, true, false]
    );
    assert!(share_a_counter("key: [method]", with("GET"), with("head")));
}

#[test]
fn hosts_match_without_case_port_or_final_dot() {
    let on = |host| applies("match: {hosts: [example.com, '*.example.org']}", Request { host, ..get("/") });
    assert_eq!(
        ["EXAMPLE.com.:443", "example.com:x", "example.com:1:2", "a.b.example.org"].map(Some).map(on),
        [true; 4]
    );
    assert_eq!([Some("www.example.com"), Some("example.org"), Some("notexample.org"), None].map(on), [false; 4]);
}

#[test]
fn every_field_must_hold_and_any_exception_excludes() {
    let conditions = "match: {headers: {X-App: [ios, web]}, attributes: {org: ['*']}}, \
        except: [{paths: [/health]}, {methods: [OPTIONS]}]";
    let (app, other_app, org) = (fields("x-app: web"), fields("x-app: tv"), fields("org: 7"));
    let request = Request { headers: &app, attributes: &org, ..get("/") };
    assert!(applies(conditions, request));
    assert!(!applies(conditions, Request { headers: &other_app, ..request }));
    assert!(!applies(conditions, Request { attributes: &[], ..request }));
    assert!(!applies(conditions, Request { path: "/health", ..request }));
    assert!(!applies(conditions, Request { method: "OPTIONS", ..request }));
}

#[test]
fn nobody_shares_an_empty_key() {
    let blank = fields("org:  ");
    assert_eq!(rule("key: [user]").limits(by(" ")), "");
    assert_eq!(rule("key: ['attr:org']").limits(Request { attributes: &blank, ..get("/") }), "");
    for key in ["key: ['header:org']", "key: [client]", "key: [host]"] {
        assert!(share_a_counter(key, Request { headers: &blank, ..by("") }, get("/")), "{key}");
        assert!(!share_a_counter(key, from("198.51.100.1"), from("198.51.100.2")), "{key}");
    }
}

#[test]
fn a_rule_counts_by_address_wherever_the_address_stands_in() {
    let (named, blank) = (fields("host: example.com\norg: 7"), Request { host: Some(" "), ..by("") });
    let known = Request { headers: &named, ..by("u1") };
    for (fields, expected) in [
        ("key: [ip]", [true, true]),
        ("key: [client]", [true, false]),
        ("key: [host]", [true, false]),
        ("key: [path, 'header:org']", [true, false]),
        ("key: [ip, user]", [false, true]),
        ("key: [ip], tier_limits: {anonymous: unlimited}", [false, true]),
        ("key: [ip], mode: shadow", [false, false]),
        ("key: []", [false, false]),
    ] {
        let rules = rule(fields).rules;
        assert_eq!([blank, known].map(|request| rules.counting_by_address(&request).is_some()), expected, "{fields}");
    }
}

#[test]
fn key_parts_never_run_together() {
    let (first, second) = (fields("a:x\nb:yz"), fields("a:xy\nb:z"));
    let with = |attributes| Request { attributes, ..get("/") };
    assert!(!share_a_counter("key: ['attr:a', 'attr:b']", with(&first[..]), with(&second[..])));
    assert!(!share_a_counter("key: [client]", by("198.51.100.7"), from("198.51.100.7")));
}

#[test]
fn a_recorded_path_replays_as_it_was_decided() {
    let site = Site::new("rules: [{name: login, match: {paths: [/login]}, key: [path], limit: 1, window: 1m}]");
    for path in ["/login%3Fx", "/login%23", "/%256cogin", "/login%", "/%6cogin"] {
        let sample = site.rules.sample_undecided(&get(path));
        assert_eq!(site.limits(sample.request()), site.limits(get(path)), "{path}");
    }
}
