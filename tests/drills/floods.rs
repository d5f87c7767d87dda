//! One tenant, or a stranger, asks far too much.

use super::{DEADLINE, RECOVERY, load::Load, measure, site::*, timed};
use crate::support::*;
use futures_util::{StreamExt, stream};
use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpStream},
    ops::Range,
    time::Instant,
};

const PLANS: &str = "
rules:
  - {name: burst, key: ['header:x-api-key'], limit: 20, window: 2s}
  - {name: monthly, key: ['header:x-api-key'], limit: 10000, window: 30d}";
const FLOODER: &str = "203.0.113.9";

/// Eight counters for each address, so that few requests fill much.
fn by_address() -> String {
    let rule = |days| format!("- {{name: r{days}, key: [ip], limit: 100, window: {days}d}}\n");
    format!("rules:\n{}", String::from_iter((1..=8).map(rule)))
}

/// Sends the nth body until a hundred in a row are refused, and returns the last status.
async fn flood(check: &Client, body: impl Fn(u32) -> Value) -> u16 {
    for first in (0..100_000).step_by(100) {
        let calls = stream::iter(first..first + 100).map(async |nth| check.post("", body(nth)).await.status);
        let statuses: Vec<_> = calls.buffered(32).collect().await;
        if !statuses.contains(&200) {
            return statuses[99];
        }
    }
    panic!("the flood was never stopped");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn one_address_floods_a_tenant_with_made_up_keys() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let (quiet, shop) = (new_tenant(&control, &limiter, COUNTED).await, new_tenant(&control, &limiter, PLANS).await);
    shop.api.call("PATCH", "").json(json!({"counter_budget_mib": 1})).await.expect(200);
    shop.settle().await;
    let (load, check) = (Load::on(&[limiter.check(&quiet)], "/").await, limiter.check(&shop));
    let caller = |ip: &str, key: &str| json!({"ip": ip, "headers": {"x-api-key": key}});
    let old = caller("198.51.100.7", "old");
    let standing = async || shop.api.post("/callers/lookup", old.clone()).await.expect(200)["counters"].take();
    for _ in 0..2 {
        check.post("", old.clone()).await.expect(200);
    }
    eventually("the old customer's short window is over", async || standing().await[0]["remaining"] == 20).await;

    let made_up = |round: u8| move |nth| caller(FLOODER, &format!("made-up-{round}-{nth}"));
    let status = flood(&check, made_up(0)).await;
    check.post("", old.clone()).await.expect(200);
    check.post("", caller("203.0.113.10", "new")).await.expect(200);
    assert_eq!(status, 429);
    let finding = site.expect_finding("over_budget", FLOODER).await;
    assert!(finding["tenant"] == shop.slug && finding["remedy"].to_string().contains("/counters/prune"), "{finding}");
    let subjects =
        async || each(&shop.api.get("/alerts?kind=counter_budget&state=open").await.json["items"], "subject");
    eventually("an alert names the source", async || subjects().await.contains(&json!(FLOODER))).await;
    assert_eq!(quiet.api.get("/health").await.expect(200)["findings"], json!([]));

    let (since, keys) = (Instant::now(), redis.run::<u64>("DBSIZE"));
    let pruned = shop.api.post("/counters/prune", json!({})).await.expect(200);
    measure("the room is back", since.elapsed(), RECOVERY);
    assert!(pruned["counters"].as_u64() > Some(2_000) && redis.run::<u64>("DBSIZE") < keys - 2_000, "{pruned}");
    assert!(pruned["usage"]["used_bytes"].as_u64() < Some(1 << 19), "{pruned}");
    check.post("", made_up(1)(0)).await.expect(200);
    assert_eq!(standing().await[1]["remaining"], 10_000 - 3);

    let answers = load.stop().await;
    assert_eq!(answers.expect(&[200]).forgotten(), 0);
    measure("another tenant's slowest answer", answers.slowest(), DEADLINE);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn tenants_flood_a_small_redis_from_everywhere() {
    let redis = flavour().start("maxmemory 5mb");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let quiet = new_tenant(&control, &limiter, COUNTED).await;
    let load = Load::on(&[limiter.check(&quiet)], "/").await;
    let scattered = |nth: u32| json!({"ip": Ipv4Addr::from(nth.wrapping_mul(2_654_435_761))});
    for nth in 0..2 {
        let noisy = new_tenant(&control, &limiter, &by_address()).await;
        assert_eq!(flood(&limiter.check(&noisy), scattered).await, 503);
        quiet.check(json!({"ip": format!("192.0.2.{nth}")})).await.expect(200);
        eventually("the tenant is told", async || {
            let findings = noisy.api.get("/health").await.expect(200)["findings"].take();
            findings[0]["condition"] == "over_budget" && findings[0]["urgency"] == "critical"
        })
        .await;
    }
    assert_eq!(redis.info("errorstat_OOM"), "");
    let answers = load.stop().await;
    assert_eq!(answers.expect(&[200]).forgotten(), 0);
    measure("another tenant's slowest answer", answers.slowest(), DEADLINE);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn requests_meet_hundreds_of_rules() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let rule = |nth: u32, matches| json!({"name": format!("r{nth}"), "match": matches, "key": ["ip"], "limit": 1_000_000, "window": "1h"});
    let tenant = new_tenant(&control, &limiter, COUNTED).await;
    let all_apply = Vec::from_iter((0..500).map(|nth| rule(nth, json!({}))));
    let refusal = tenant.api.put("/policy", json!({"rules": all_apply})).await.expect(422);
    assert!(refusal.to_string().contains("at most 64 may apply at once"), "{refusal}");

    // No request need meet two of these, but one can be made that meets them all.
    let by_attribute =
        Vec::from_iter((0..500).map(|nth| rule(nth, json!({"attributes": {format!("a{}", nth % 25): "*"}}))));
    tenant.api.put("/policy", json!({"rules": by_attribute})).await.expect(200);
    tenant.settle().await;
    let with = |count: u32| json!({"ip": "192.0.2.1", "attributes": Value::from_iter((0..count).map(|nth| (format!("a{nth}"), "yes")))});
    let (check, since, mut passed) = (limiter.check(&tenant), Instant::now(), 0.0);
    for _ in 0..200 {
        passed += f64::from(check.post("", with(25)).await.status == 200);
    }
    let allowed = 20_000.0 * (1.0 + since.elapsed().as_secs_f64()) / (500.0 - 64.0);
    assert!((1.0..=allowed).contains(&passed), "{passed} passed, where {allowed} may");
    check.post("", with(1)).await.expect(200);
}

/// Calls that each name another tenant or key, many to a write.
fn call_as_strangers(limiter: &Member, known_tenant: &str, strangers: Range<usize>) {
    let mut connection = TcpStream::connect(limiter.port.address()).unwrap();
    let mut answers = BufReader::new(connection.try_clone().unwrap()).lines().map(Result::unwrap);
    for some in Vec::from_iter(strangers).chunks(100) {
        let call = |nth: &usize| {
            let tenant = if nth.is_multiple_of(2) { format!("unknown-{nth}") } else { known_tenant.into() };
            format!(
                "POST /v1/tenants/{tenant}/check HTTP/1.1\r\nHost: limiter\r\nX-Tidegate-Key: tg_{nth}\r\nContent-Length: 0\r\n\r\n"
            )
        };
        connection.write_all(some.iter().map(call).collect::<String>().as_bytes()).unwrap();
        let statuses = answers.by_ref().filter(|line| line.contains("HTTP/1.1 ")).take(some.len());
        assert_eq!(statuses.filter(|line| line.ends_with(" 401 Unauthorized")).count(), some.len());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn strangers_name_unknown_tenants_and_keys() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, COUNTED).await;
    let (load, strangers) = (Load::on(&[limiter.check(&tenant)], "/").await, if timed() { 1_000_000 } else { 10_000 });
    eventually("the doctor reports unknown keys", async || {
        call_as_strangers(&limiter, &tenant.slug, 0..2_000);
        each(&control.operator().get("/health").await.json["findings"], "condition").contains(&json!("unknown_keys"))
    })
    .await;

    let (memory, keys) = (limiter.process.resident_bytes(), redis.run::<u64>("DBSIZE"));
    call_as_strangers(&limiter, &tenant.slug, 0..strangers);
    let growth = limiter.process.resident_bytes().saturating_sub(memory);
    println!("{:>10} KiB more in the limiter after {strangers} such calls", growth >> 10);
    assert!(growth < 16 << 20 && redis.run::<u64>("DBSIZE") < keys + 20);
    let answers = load.stop().await;
    assert_eq!(answers.expect(&[200]).forgotten(), 0);
    measure("a tenant's slowest answer", answers.slowest(), DEADLINE);
}
