//! One tenant, or a stranger, asks far too much.

use super::{DEADLINE, load::Load, measure, site::*, timed};
use crate::support::*;
use futures_util::{StreamExt, stream};
use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    ops::Range,
};

const FOUR_COUNTERS_EACH: &str = "
rules:
  - {name: a, key: [ip], limit: 100, window: 1d}
  - {name: b, key: [ip], limit: 100, window: 2d}
  - {name: c, key: [ip], limit: 100, window: 3d}
  - {name: d, key: [ip], limit: 100, window: 4d}";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_tenant_floods_and_outgrows_its_budget() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let quiet = new_tenant(&control, &limiter, COUNTED).await;
    let noisy = new_tenant(&control, &limiter, FOUR_COUNTERS_EACH).await;
    noisy.api.call("PATCH", "").json(json!({"counter_budget_mib": 1})).await.expect(200);
    noisy.settle().await;
    let (load, check) = (Load::on(&[limiter.check(&quiet)], "/").await, limiter.check(&noisy));

    let ask = async |caller: u32| check.post("", json!({"ip": format!("2001:db8:{caller:x}::1")})).await.status;
    let flood = async |callers: Range<u32>| stream::iter(callers).map(ask).buffered(32).collect::<Vec<_>>().await;
    assert!(flood(0..1_000).await.iter().all(|status| *status == 200));
    flood(1_000..2_000).await;
    let keys = || redis.run::<u64>("DBSIZE");
    let at_the_budget = keys();
    assert!(flood(2_000..3_000).await.iter().all(|status| *status == 503));
    assert!(keys() < at_the_budget + 20, "{at_the_budget} keys, then {}", keys());
    assert_eq!(ask(0).await, 200, "a caller who has counters goes on");

    assert_eq!(site.expect_finding("over_budget", "").await["tenant"], noisy.slug);
    assert_eq!(quiet.api.get("/health").await.expect(200)["findings"], json!([]));
    let answers = load.stop().await;
    assert_eq!(answers.expect(&[200]).forgotten(), 0);
    measure("another tenant's slowest answer", answers.slowest(), DEADLINE);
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
