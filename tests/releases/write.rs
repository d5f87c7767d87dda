//! Uses every feature that stores something, and keeps the stores. Run it once for each release:
//!
//!     cargo test --test blackbox releases::write -- --ignored

use super::*;
use redis::Commands;
use std::process::Command;
use testkit::Signer;

/// One for each algorithm. 198.51.100.7 has used 3 of 5 under each.
pub const COUNTED: [&str; 4] = ["/fixed", "/window", "/log", "/bucket"];

const TOKEN_SECRET: &str = "a stored secret that signs the tokens of this test";
const POLICY: &str = "
jwt: [{secret: tokens}]
tiers: [{name: pro, multiplier: 10}]
lists:
  - {name: feed, action: block}
  - {name: office, action: allow, entries: [192.0.2.0/28, 'user:monitor']}
rules:
  - {name: fixed, match: {paths: [/fixed]}, key: [client], limit: 5, window: month}
  - {name: window, match: {paths: [/window]}, key: [client], limit: 5, window: 1d}
  - {name: log, match: {paths: [/log]}, key: [client], limit: 5, window: 1d, algorithm: sliding_log}
  - {name: bucket, match: {paths: [/bucket]}, key: [client], limit: 5, window: 1d, algorithm: token_bucket}
  - {name: strict, match: {paths: [/strict]}, key: [ip], limit: 1, window: 1h, penalty: {after: 1, duration: 1d}}
logins: [{name: password, lock_after: 2, lock_for: 1d}]";

/// Returns the paths at which it can all be read back.
async fn use_everything(tenant: &Tenant) -> Vec<String> {
    let api = &tenant.api;
    api.put("/secrets/tokens", json!({"value": TOKEN_SECRET})).await.expect(204);
    api.call("PUT", "/policy?comment=First").body(POLICY).await.expect(200);
    api.call("PUT", "/lists/feed/import").body("203.0.113.0/24\n2001:db8:bad::/48\n").await.expect(200);
    api.put("/overrides/raise", json!({"subject": "user:42", "rule": "fixed", "limit": 77, "reason": "Migration"}))
        .await
        .expect(200);
    api.put("/price", json!({"per_request": 0.01, "currency": "eur"})).await.expect(200);
    // For a kind that cannot open in a test, so that nothing is ever sent.
    api.put("/webhooks/ops", json!({"url": "https://ops.invalid/hook", "kinds": ["list_refresh"]})).await.expect(200);
    let draft = api.post("/drafts", json!({"title": "Later"})).await.expect(201);
    AccessLog::default().with(days_ago(2), "regular", "/window", 9).import(tenant).await;
    tenant.settle().await;

    for path in COUNTED {
        tenant.check(json!({"path": path, "cost": 3})).await.expect(200);
    }
    tenant.check(json!({"path": "/strict"})).await.expect(200);
    let refusal = tenant.check(json!({"path": "/strict"})).await.expect(429);
    let complaint = json!({"decision_id": refusal["decision_id"], "message": "An import"});
    let case = api.post("/false-positives", complaint).await.expect(201);
    // An open case would go on changing.
    api.post(&format!("/false-positives/{}/dismiss", case["id"]), json!({"comment": "Rightly so"})).await.expect(200);
    let attempt = json!({"account": "locked@example.com", "ip": "198.51.100.7", "success": false});
    for _ in 0..2 {
        tenant.login("password").post("/result", attempt.clone()).await.expect(204);
    }
    let summary =
        format!("/stats/summary?from={}T00:00:00Z&to={}T00:00:00Z", days_ago(3), days_ago(0).succ_opt().unwrap());
    eventually("all is counted", async || api.get(&summary).await.json["requests"] == 15).await;
    let report = api.post("/reports", json!({"title": "Review"})).await.expect(201);

    let plain =
        ["/policy", "/versions", "/overrides", "/secrets", "/members", "/audit", "/price", "/webhooks", "/list-status"];
    let by_id = [("drafts", draft), ("false-positives", case), ("reports", report)];
    let by_id = by_id.map(|(kind, made)| format!("/{kind}/{}", made["id"]));
    plain.map(String::from).into_iter().chain(by_id).chain([summary]).collect()
}

#[tokio::test]
#[ignore = "it adds a release's files to the repository"]
async fn this_releases_stores() {
    let installation = Installation::start(&["--secret", SECRET]);
    let (tenant, email) = (Tenant::of(&installation, "").await, new_email());
    let link = tenant.api.post("/invitations", json!({"email": email, "role": "editor"})).await.expect(201);
    tenant.nobody.post("/links/accept", json!({"token": token_of(&link), "password": PASSWORD})).await.expect(200);
    let (viewer_key, mut answers) = (tenant.key("viewer").await, BTreeMap::new());
    for path in use_everything(&tenant).await {
        answers.insert(path.clone(), tenant.api.get(&path).await.expect(200));
    }

    let mut connection = redis::Client::open(installation.redis_url()).unwrap().get_connection().unwrap();
    let mut keys: Vec<Vec<u8>> = connection.keys("*").unwrap();
    // These tell of processes that will be long gone, and of the machine that they ran on.
    keys.retain(|key| {
        !["limiters", "rollout", "receipt"].iter().any(|word| String::from_utf8_lossy(key).contains(word))
    });
    let dump = |key: Vec<u8>| {
        let value: Option<Vec<u8>> = redis::cmd("DUMP").arg(&key).query(&mut connection).unwrap();
        Some((BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(value?)))
    };
    let (redis, at) = (keys.into_iter().filter_map(dump).collect(), chrono::Utc::now());
    let token = Signer::Secret(TOKEN_SECRET.into()).token("any", &json!({"sub": "42"}));
    let kept = Kept { at, slug: tenant.slug, email, check_key: tenant.check_key, viewer_key, token, redis, answers };

    let flags = ["--inserts", "--no-owner", "--exclude-table-data=control_planes", &installation.database_url()];
    let dumped = Command::new("pg_dump").args(flags).output().unwrap();
    assert!(dumped.status.success(), "{dumped:?}");
    // Without comments, psql's own commands, and settings that another Postgres may lack.
    let is_sql =
        |line: &&str| !(line.is_empty() || ["--", "\\", "SET transaction_"].iter().any(|lead| line.starts_with(lead)));
    let sql: String =
        str::from_utf8(&dumped.stdout).unwrap().lines().filter(is_sql).flat_map(|line| [line, "\n"]).collect();

    let folder = repository("tests/releases").join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&folder).expect("a release's files are written once");
    fs::write(folder.join("postgres.sql"), sql.replace(&installation.data(""), "/data/")).unwrap();
    fs::write(folder.join("kept.json"), serde_json::to_string_pretty(&kept).unwrap() + "\n").unwrap();
}
