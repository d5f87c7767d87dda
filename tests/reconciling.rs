//! The reconciler's rounds: what they find without being told, and what they cost while nothing changes.

use crate::support::*;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use testkit::Redis;

const POLICY: &str = "rules: [{name: api, key: [ip], limit: 5, window: 1h}]";

struct ManyTenants {
    installation: Installation,
    redis: Redis,
    model: Tenant,
}

impl ManyTenants {
    /// A tenant, and so many copies of it that are written straight to Postgres.
    async fn of(copies: u64) -> Self {
        let redis = Redis::start();
        let installation = Installation::start(&["--redis-url", &redis.url]);
        let many = Self { model: Tenant::of(&installation, POLICY).await, installation, redis };
        let copy = include_str!("../bench/tenants.sql").replace(":copies", &copies.to_string());
        run(&mut many.connect().await, &copy.replace(":'model'", &format!("'{}'", many.model.slug))).await;
        eventually("the copies are published", async || many.snapshots() == copies + 1).await;
        many
    }

    async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.installation.database_url()).await.unwrap()
    }

    fn snapshots(&self) -> u64 {
        self.redis.run::<Vec<String>>(("KEYS", "tg:{*}:snapshot")).len() as u64
    }

    async fn expect_revision(&self, slug: &str, revision: &str) {
        let head = || self.redis.run::<Option<String>>(("HGET", format!("tg:{{{slug}}}:snapshot"), "head"));
        eventually(&format!("{slug} has {revision}"), async || head().is_some_and(|head| head.contains(revision)))
            .await;
    }

    fn calls(&self, command: &str) -> u64 {
        let statistic = self.redis.info(&format!("cmdstat_{command}"));
        statistic.split(['=', ',']).nth(1).map_or(0, |calls| calls.parse().unwrap())
    }

    /// The commands that can be about one tenant.
    fn commands(&self) -> u64 {
        ["hget", "hgetall", "hkeys", "hset", "evalsha", "time"].iter().map(|command| self.calls(command)).sum()
    }

    /// Waits until the control plane and its limiter look for changes six times, with fewer commands than this.
    async fn expect_quiet(&self, most: u64) {
        eventually("Redis is quiet", async || {
            let (commands, looks) = (self.commands(), self.calls("hexists"));
            eventually("they have looked", async || self.calls("hexists") >= looks + 6).await;
            self.commands() - commands < most
        })
        .await;
    }
}

async fn run(db: &mut PgConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(db).await.unwrap();
}

#[tokio::test]
async fn idle_tenants_cost_no_command_and_all_return_after_a_flush() {
    const COPIES: u64 = 1_000;
    let many = ManyTenants::of(COPIES).await;
    many.expect_quiet(COPIES).await;
    eventually("the health report, too, asks little", async || {
        let before = many.commands();
        many.installation.operator().get("/health").await.expect(200);
        many.commands() - before < COPIES
    })
    .await;

    many.redis.run::<()>("FLUSHALL");
    eventually("all are back", async || many.snapshots() == COPIES + 1).await;
    many.model.settle().await;
    many.expect_quiet(COPIES).await;
    let (_process, newcomer) = many.installation.add_limiter(&["--redis-url", &many.redis.url]);
    assert_eq!(many.model.check_at(&newcomer, json!({})).await.expect(200)["limit"], 5);
    let lost = sqlx::query_scalar("SELECT count(DISTINCT subject) FROM incidents WHERE kind = 'emptied'");
    assert_eq!(lost.fetch_one(&mut many.connect().await).await.ok(), Some(COPIES as i64 + 1));
}

#[tokio::test]
async fn the_sweep_mends_what_was_lost_without_a_sign() {
    let many = ManyTenants::of(20).await;
    let key = "tg:{copy-9}:snapshot";
    let head = || many.redis.run::<Option<String>>(("HGET", key, "head"));
    let manifest = || head().unwrap().rsplit(' ').next().unwrap().to_owned();

    many.redis.run::<()>(("DEL", key));
    eventually("the snapshot is back", async || head().is_some()).await;
    let damaged = manifest();
    many.redis.run::<()>(("HSET", key, &damaged, "garbage"));
    eventually("the manifest is replaced", async || manifest() != damaged).await;
    many.redis.run::<()>(("HDEL", "tg:tenants", "copy-9"));
    eventually("it is listed again", async || many.redis.run(("HEXISTS", "tg:tenants", "copy-9"))).await;
}

#[tokio::test]
async fn a_change_is_kept_until_it_is_published_and_holds_up_no_other() {
    let many = ManyTenants::of(3).await;
    let (mut slow, mut db) = (many.connect().await, many.connect().await);
    run(&mut slow, "BEGIN; UPDATE tenants SET revision = 'late' WHERE slug = 'copy-1'").await;
    run(
        &mut db,
        "INSERT INTO versions (tenant_id, version, policy, author, source, changes, change_count)
         SELECT id, 99, '\"unreadable\"', '', 'api', '[]', 0 FROM tenants WHERE slug = 'copy-2';
         UPDATE tenants SET version = 99, part_revisions = '{\"policy\": \"new\"}' WHERE slug = 'copy-2';
         UPDATE tenants SET revision = 'early' WHERE slug IN ('copy-2', 'copy-3')",
    )
    .await;
    many.expect_revision("copy-3", "early").await;
    run(&mut slow, "COMMIT").await;
    many.expect_revision("copy-1", "late").await;
    eventually("only the unreadable one is left", async || {
        let left = sqlx::query_scalar::<_, String>("SELECT DISTINCT slug FROM tenant_changes").fetch_all(&mut db);
        left.await.unwrap() == ["copy-2"]
    })
    .await;

    run(&mut db, "DELETE FROM tenants WHERE slug = 'copy-2'").await;
    many.expect_revision("copy-2", "deleted").await;
}
