//! Redis as hosted services offer it, imitated by a real server's settings.

use super::{secured::expect_to_work, site::*};
use crate::support::*;
use std::time::Duration;
use testkit::{Certificates, Cluster, Flavour, Redis};

const TEN_AN_HOUR: &str = "rules: [{name: api, key: [ip], limit: 10, window: 1h}]";

/// Its user may do anything, but for what these ACL rules take away.
fn start_with(settings: &str, rules: &[&str]) -> (Redis, Site) {
    let redis = flavour().start(settings);
    redis.run::<()>((("ACL", "SETUSER", Redis::USER, "+@all"), rules));
    let site = Site::new(&flavour().url_of(&redis));
    (redis, site)
}

async fn expect_fifty_to_be_recorded(tenant: &Tenant, limiter: &Member) {
    for nth in 0..50 {
        limiter.check(tenant).post("", json!({"ip": "192.0.2.1"})).await.expect(if nth < 10 { 200 } else { 429 });
        // Over more than one batch.
        if nth == 4 {
            expect_counted(tenant, 5).await;
        }
    }
    expect_counted(tenant, 50).await;
    assert_eq!(tenant.api.get("/stats/summary").await.json["refused"], 40);
}

#[tokio::test]
async fn a_redis_that_lacks_the_commands_of_an_administrator_records_all() {
    let missing = ["MEMORY", "CONFIG", "KEYS", "OBJECT", "CLIENT"].map(|name| format!("rename-command {name} \"\"\n"));
    let (_redis, site) = start_with(&missing.concat(), &[]);
    let (control, limiter) = site.start();
    expect_fifty_to_be_recorded(&new_tenant(&control, &limiter, TEN_AN_HOUR).await, &limiter).await;
    eventually("all is well", async || site.health()["findings"] == json!([])).await;
}

#[tokio::test]
async fn without_dangerous_commands_redis_is_up_and_the_doctor_asks_for_info() {
    let (_redis, site) = start_with("", &["-@dangerous"]);
    let (control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, TEN_AN_HOUR).await;
    expect_fifty_to_be_recorded(&tenant, &limiter).await;
    assert_eq!(tenant.nobody.get("/status").await.json["redis"], true);
    assert_eq!(site.expect_finding("redis_forbids", "INFO").await["urgency"], "warning");
    eventually("nothing else is found", async || each(&site.health()["findings"], "condition") == ["redis_forbids"])
        .await;
    let report = String::from_utf8(site.doctor().output().unwrap().stdout).unwrap();
    assert!(!report.contains("down"), "{report}");
}

#[tokio::test]
async fn counts_that_redis_does_not_take_are_reported_and_arrive_later() {
    let (redis, site) = start_with("", &["-xadd"]);
    let (control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, TEN_AN_HOUR).await;
    tenant.check(json!({})).await.expect(200);
    site.expect_finding("counts_unsent", "can't run this command").await;
    assert!(limiter.process.output().contains("cannot report traffic"));

    redis.run::<()>(("ACL", "SETUSER", Redis::USER, "+xadd", "-xrange"));
    assert_eq!(site.expect_finding("redis_forbids", "xrange").await["urgency"], "critical");
    assert!(!each(&site.health()["findings"], "condition").contains(&json!("redis_down")));
    redis.run::<()>(("ACL", "SETUSER", Redis::USER, "+xrange"));
    expect_counted(&tenant, 1).await;
    eventually("all is well", async || site.health()["findings"] == json!([])).await;
}

#[tokio::test]
async fn a_cluster_announces_addresses_under_a_certificate_for_its_name() {
    let tls = Certificates::covering("DNS:localhost");
    let cluster = Cluster::start(Flavour { tls: Some(&tls), ..flavour() }, Duration::from_secs(60), "any");
    let site = Site::new(&cluster.url.replace("127.0.0.1", "localhost"));
    let _members = expect_to_work(&site, "cluster", "").await;
    let is_listened_to = |node: &Redis| node.info("pubsub_channels") == "1";
    eventually("the limiter listens at each shard", async || cluster.primaries.iter().all(is_listened_to)).await;

    // The name counts only if the URL gives it.
    let report = site.command(&["doctor", "--redis-url", &cluster.url]).output().unwrap();
    let text = String::from_utf8_lossy(&report.stdout);
    assert!(!report.status.success() && text.contains("invalid peer certificate"), "{text}");
}
