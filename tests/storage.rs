//! What Postgres and Redis hold, and what happens when they lose it or stall.

use crate::support::*;
use redis::Commands;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

const TWO_AN_HOUR: &str = "rules: [{name: api, key: [ip], limit: 2, window: 1h}]";

async fn postgres(installation: &Installation) -> PgConnection {
    PgConnection::connect(&installation.database_url()).await.unwrap()
}

fn redis(installation: &Installation) -> redis::Connection {
    redis::Client::open(installation.redis_url()).unwrap().get_connection().unwrap()
}

/// Lets Redis go on when dropped, or a failing test could not stop it.
struct Paused<'a>(&'a Installation);

impl<'a> Paused<'a> {
    fn redis(installation: &'a Installation) -> Self {
        installation.signal_redis(Signal::SIGSTOP);
        Self(installation)
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.signal_redis(Signal::SIGCONT);
    }
}

/// All of both stores as text, and the log.
async fn everything_kept(installation: &Installation) -> String {
    let (mut db, mut redis, mut kept) =
        (postgres(installation).await, redis(installation), installation.process.output());
    let tables = sqlx::query_scalar("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'");
    for table in tables.fetch_all(&mut db).await.unwrap() as Vec<String> {
        let rows = sqlx::query_scalar(AssertSqlSafe(format!("SELECT t::text FROM {table} t")));
        kept.extend(rows.fetch_all(&mut db).await.unwrap() as Vec<String>);
    }
    for snapshot in redis.keys::<_, Vec<String>>("*:snapshot").unwrap() {
        for part in redis.hvals::<_, Vec<Vec<u8>>>(snapshot).unwrap() {
            kept += &String::from_utf8_lossy(&zstd::decode_all(&*part).unwrap_or(part));
        }
    }
    kept
}

#[tokio::test]
async fn no_credential_is_stored_logged_or_shown_again() {
    let (installation, tenant) = (Installation::shared(), Tenant::new(TWO_AN_HOUR).await);
    let (secret, token) = ("a stored secret that must stay one", "an-end-users-token");
    tenant.api.put("/secrets/signing", json!({"value": secret})).await.expect(204);
    tenant.member("viewer").await;
    let link = tenant.api.post("/invitations", json!({"email": new_email(), "role": "viewer"})).await.expect(201);
    tenant.check(json!({"path": format!("/?t={token}"), "headers": {"authorization": token}})).await.expect(200);
    eventually("it is counted", async || tenant.api.get("/stats/summary").await.json["allowed"] == 1).await;

    let mut kept = everything_kept(installation).await;
    for path in ["/secrets", "/keys", "/invitations", "/members", "/audit"] {
        kept += &tenant.api.get(path).await.text;
    }
    assert!(kept.contains(&tenant.slug) && kept.contains("$argon2id$"));
    let own_secret = installation.secret();
    for credential in [secret, token, PASSWORD, &tenant.check_key, token_of(&link), &own_secret] {
        // Postgres shows bytes in hex, and JSON as a list of numbers.
        let hex: String = credential.bytes().map(|byte| format!("{byte:02x}")).collect();
        for spelling in [credential, &hex, json!(credential.as_bytes()).to_string().trim_matches(['[', ']'])] {
            assert!(!kept.contains(spelling), "{credential}");
        }
    }
}

#[tokio::test]
async fn history_cannot_be_rewritten_even_in_the_database() {
    let mut db = postgres(Installation::shared()).await;
    for statement in [
        "UPDATE audit SET actor = '' WHERE false",
        "DELETE FROM audit WHERE false",
        "UPDATE versions SET author = '' WHERE false",
    ] {
        let refusal = sqlx::query(statement).execute(&mut db).await.unwrap_err();
        assert!(refusal.to_string().contains("never change"), "{refusal}");
    }
}

#[tokio::test]
async fn a_change_that_cannot_be_audited_is_not_made() {
    let (tenant, mut db) = (Tenant::new("").await, postgres(Installation::shared()).await);
    let fault = "ALTER TABLE audit ADD CHECK (summary NOT LIKE 'Unrecordable%') NOT VALID";
    sqlx::query(fault).execute(&mut db).await.unwrap();
    let failed = tenant.api.call("PUT", "/policy?comment=Unrecordable").body(TWO_AN_HOUR).await;
    assert!(failed.status == 500 && !failed.text.contains("constraint"), "{failed:?}");
    assert_eq!(tenant.api.get("").await.json["version"], 0);
}

#[tokio::test]
async fn keys_sessions_and_links_end_when_they_expire() {
    let (tenant, mut db) = (Tenant::new("").await, postgres(Installation::shared()).await);
    let (key, session) = (tenant.api.with_key(&tenant.key("viewer").await), tenant.member("viewer").await);
    let link = tenant.api.post("/invitations", json!({"email": new_email(), "role": "viewer"})).await.expect(201);
    let age = "WITH own AS (SELECT id FROM tenants WHERE slug = $1),
        keys AS (UPDATE keys SET expires_at = now() WHERE tenant_id IN (TABLE own)),
        links AS (UPDATE links SET expires_at = now() WHERE tenant_id IN (TABLE own))
        UPDATE sessions SET expires_at = now() WHERE user_id IN (SELECT user_id FROM members WHERE tenant_id IN (TABLE own))";
    sqlx::query(age).bind(&tenant.slug).execute(&mut db).await.unwrap();
    key.get("/policy").await.expect(401);
    session.get("/session").await.expect(401);
    tenant.nobody.post("/links/inspect", json!({"token": token_of(&link)})).await.expect(404);
}

#[tokio::test]
async fn every_limiter_follows_changes_through_a_flush_and_outlives_the_control_plane() {
    let installation = Installation::start(&[]);
    let (tenant, (mut second, _)) = (Tenant::of(&installation, TWO_AN_HOUR).await, installation.add_limiter(&[]));
    let expect_rollout = async |versions: &[i64]| {
        let rollout = async || each(&tenant.api.get("/rollout").await.json["limiters"], "version");
        eventually(&format!("limiters have versions {versions:?}"), async || rollout().await == versions).await;
    };
    expect_rollout(&[1, 1]).await;
    tenant.api.put("/tiers/pro", json!({})).await.expect(200);
    expect_rollout(&[2, 2]).await;
    second.signal(Signal::SIGTERM);
    assert!(second.wait().success());
    expect_rollout(&[2]).await;

    redis(&installation).flushall::<()>().unwrap();
    assert_eq!(tenant.check(json!({})).await.expect(200)["remaining"], 1);
    let (_third, limiter) = installation.add_limiter(&[]);
    expect_rollout(&[2, 2]).await;

    installation.process.signal(Signal::SIGSTOP);
    tenant.check_at(&limiter, json!({})).await.expect(200);
    tenant.check_at(&limiter, json!({})).await.expect(429);
    installation.process.signal(Signal::SIGCONT);
}

#[tokio::test]
async fn while_redis_stalls_checks_fail_closed_and_edits_are_kept_for_later() {
    let installation = Installation::start(&["--decision-timeout", "250ms"]);
    let tenant = Tenant::of(&installation, TWO_AN_HOUR).await;
    let paused = Paused::redis(&installation);
    let outage = tenant.check(json!({})).await;
    assert_eq!((&outage.expect(503)["outcome"], outage.header("retry-after")), (&json!("unavailable"), "1"));
    tenant.api.call("PUT", "/policy").body(TWO_AN_HOUR.replace('2', "7")).await.expect(202);
    drop(paused);

    tenant.settle().await;
    eventually("all 7 are left", async || tenant.check(json!({"peek": true})).await.json["remaining"] == 7).await;
    eventually("the outage is counted", async || tenant.api.get("/stats/summary").await.json["unavailable"] == 1).await;
}

#[tokio::test]
async fn a_call_that_is_given_up_for_want_of_postgres_has_its_id_and_is_counted() {
    let installation = Installation::start(&[]);
    let (tenant, mut db) = (Tenant::of(&installation, "").await, postgres(&installation).await);
    sqlx::raw_sql("BEGIN; LOCK TABLE prices").execute(&mut db).await.unwrap();
    let mut stuck = std::pin::pin!(tenant.api.get("/price").into_future());
    // The watchdog raises its alarm when it loses its connection.
    let cut = "SELECT pg_stat_clear_snapshot(); SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'SELECT 1'";
    let reply = loop {
        match tokio::time::timeout(std::time::Duration::from_secs(1), &mut stuck).await {
            Ok(reply) => break reply,
            Err(_) => _ = sqlx::raw_sql(cut).execute(&mut db).await.unwrap(),
        }
    };
    assert_eq!(reply.expect(503)["request_id"], reply.header("x-request-id"));
    let metrics = Client::new(&installation.url).with_key(OPERATOR_KEY).get("/metrics").await.text;
    assert!(metrics.contains(r#"/price",status="5xx"} 1"#), "{metrics}");
}

#[tokio::test]
async fn a_control_plane_does_not_start_on_an_empty_database_and_a_redis_that_is_in_use() {
    let installation = Installation::start(&[]);
    let tenant = Tenant::of(&installation, TWO_AN_HOUR).await;
    sqlx::query("CREATE DATABASE empty").execute(&mut postgres(&installation).await).await.unwrap();
    let empty = installation.database_url().replace("/postgres?", "/empty?");
    for _ in 0..2 {
        let mut stray =
            Process::start(&installation.scratch, &mut installation.command(&["control", "--database-url", &empty]));
        stray.wait_for("Redis holds tenants");
        assert_eq!(stray.wait().code(), Some(1));
    }
    tenant.check(json!({})).await.expect(200);
}

#[tokio::test]
async fn limiters_follow_postgres_back_to_an_older_state() {
    use sqlx::{Connection, PgConnection};
    let tenant = Tenant::new("rules: [{name: api, key: [ip], limit: 5, window: 1h}]").await;
    let mut db = PgConnection::connect(&Installation::shared().database_url()).await.unwrap();
    let backup = sqlx::query("CREATE TEMPORARY TABLE backup AS SELECT * FROM tenants");
    backup.execute(&mut db).await.unwrap();
    tenant.api.put("/rules/api", json!({"key": ["ip"], "limit": 0, "window": "1h"})).await.expect(200);
    tenant.settle().await;
    tenant.check(json!({})).await.expect(429);

    let restore = sqlx::query(
        "UPDATE tenants SET (version, revision, part_revisions) = (backup.version, backup.revision, backup.part_revisions)
         FROM backup WHERE backup.slug = $1 AND tenants.slug = $1",
    );
    restore.bind(&tenant.slug).execute(&mut db).await.unwrap();
    eventually("the older limit holds", async || tenant.check(json!({"peek": true})).await.json["limit"] == 5).await;
}
