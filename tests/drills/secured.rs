//! TLS and passwords, on Redis and Valkey, in each arrangement.

use super::site::*;
use crate::support::*;
use std::time::Duration;
use testkit::{Certificates, Cluster, Flavour, Postgres, Redis, Sentinels};

const PATIENT: Duration = Duration::from_secs(60);
const ONE_OF_EACH: &str =
    "rules: [{name: api, key: [ip], limit: 1, window: 1h}]\nlogins: [{name: password, lock_after: 1}]";

/// Publishing, deciding, counting and locking all work.
pub async fn expect_to_work(site: &Site, topology: &str, server: &str) -> (Member, Member) {
    let (control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, ONE_OF_EACH).await;
    tenant.check(json!({})).await.expect(200);
    tenant.check(json!({})).await.expect(429);
    expect_counted(&tenant, 2).await;
    let (login, attempt) = (tenant.login("password"), json!({"account": "{alice}", "ip": "192.0.2.1"}));
    login.post("/result", json!({"account": "{alice}", "ip": "192.0.2.1", "success": false})).await.expect(204);
    login.post("/check", attempt).await.expect(423);
    assert_eq!(each(&tenant.api.get("/logins/password/locks").await.json["items"], "account"), ["{alice}"]);
    eventually("the doctor sees all", async || {
        let health = site.health();
        let version = health["redis"][0]["version"].as_str().unwrap_or_default();
        health["topology"] == topology && version.starts_with(server) && health["postgres"].is_object()
    })
    .await;
    let said = control.process.output() + &limiter.process.output() + &site.health().to_string();
    assert!(!said.contains("-hunter2"), "{said}");
    (control, limiter)
}

#[tokio::test]
async fn both_stores_take_tls_and_passwords_and_wrong_ones_are_named() {
    let (tls, other_authority) = (Certificates::default(), Certificates::default());
    let (postgres, flavour) = (Postgres::start(Some(&tls)), Flavour { valkey: false, tls: Some(&tls) });
    let redis = flavour.start("");
    let (redis_url, mut site) = (flavour.url_of(&redis), Site::on(&postgres, ""));
    let database_url = format!("{}?sslmode=verify-full&sslrootcert={}", postgres.url(&site.database), tls.authority);
    site.set("TIDEGATE_REDIS_URL", &redis_url).set("TIDEGATE_DATABASE_URL", &database_url);
    expect_to_work(&site, "single", "").await;

    for (flag, url, store) in [("--redis-url", &redis_url, "Redis"), ("--database-url", &database_url, "Postgres")] {
        let wrong_password = url.replace("-hunter2@", "-hunter2-not@");
        let stopped = site.command(&["control", flag, &wrong_password]).output().unwrap();
        let error = String::from_utf8_lossy(&stopped.stderr);
        assert!(error.contains(store) && error.contains("authentication") && !error.contains("-hunter2"), "{error}");

        let distrustful = url.replace(&tls.authority, &other_authority.authority);
        let report = site.command(&["doctor", flag, &distrustful]).output().unwrap();
        let text = String::from_utf8_lossy(&report.stdout);
        assert!(!report.status.success() && text.contains("invalid peer certificate"), "{text}");
    }
    for mode in ["", "sslmode=require&"] {
        for (authority, is_refused) in [(&tls.authority, false), (&other_authority.authority, true)] {
            let url = format!("{}?{mode}sslrootcert={authority}", postgres.url(&site.database));
            let report = site.command(&["doctor", "--database-url", &url]).output().unwrap();
            let text = String::from_utf8_lossy(&report.stdout);
            assert_eq!(text.contains("invalid peer certificate"), is_refused, "{mode}: {text}");
        }
    }
}

#[tokio::test]
async fn valkey_works_under_sentinel_with_tls() {
    let tls = Certificates::default();
    let fleet = Sentinels::start(Flavour { valkey: true, tls: Some(&tls) }, PATIENT);
    expect_to_work(&Site::new(&fleet.url), "sentinel", "Valkey").await;
}

#[tokio::test]
async fn valkey_works_as_a_cluster_with_tls() {
    let tls = Certificates::default();
    let cluster = Cluster::start(Flavour { valkey: true, tls: Some(&tls) }, PATIENT, "any");
    let site = Site::new(&cluster.url);
    expect_to_work(&site, "cluster", "Valkey").await;
    cluster.primaries[0].run::<()>(("CONFIG", "SET", "cluster-require-full-coverage", "yes"));
    // Not in the least ACL, since it also shows Redis's passwords.
    cluster.primaries[0].run::<()>(("ACL", "SETUSER", Redis::USER, "+config|get"));
    site.expect_finding("full_coverage", "").await;
    site.expect_finding("no_limiter", "").await;
}
