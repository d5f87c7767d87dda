//! One Redis forgets, stops, fills up, or garbles what it has.

use super::{DEADLINE, load::Load, measure, recover, site::*};
use crate::support::*;
use std::time::Instant;
use testkit::Redis;

fn configure(redis: &Redis, name: &str, value: &str) {
    redis.run::<()>(("CONFIG", "SET", name, value));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_flushed_restarted_empty_and_evicts() {
    let mut redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (control, limiter) = site.start();
    let (tenant, other) = (new_tenant(&control, &limiter, COUNTED).await, new_tenant(&control, &limiter, "").await);
    let key = tenant.api.post("/keys", json!({"name": "leaked", "role": "check"})).await.expect(201);
    tenant.api.delete(&format!("/keys/{}", key["id"])).await.expect(204);
    tenant.settle().await;
    let revoked = |limiter: &Member| limiter.check(&tenant).with_key(key["key"].as_str().unwrap());
    let (load, intruder) = (Load::on(&[limiter.check(&tenant)], "/").await, Load::on(&[revoked(&limiter)], "/").await);
    let rules_return = async |what: &str| {
        let since = Instant::now();
        tenant.settle().await;
        measure(what, since.elapsed(), super::RECOVERY);
        load.recover("decisions are normal", since).await;
    };

    redis.run::<()>("FLUSHALL");
    rules_return("rules are back after a flush").await;
    site.expect_finding("counters_lost", "Redis lost the data of").await;
    eventually("the tenant is told of its own loss alone", async || {
        let own = tenant.api.get("/health").await.expect(200)["findings"].to_string();
        assert!(!own.contains(&format!("{}.", other.slug)), "{own}");
        own.contains(&format!("lost the data of {}.", tenant.slug))
    })
    .await;

    redis.kill();
    redis.restart();
    rules_return("rules are back after an empty restart").await;
    site.expect_finding("counters_lost", "replaced or restarted").await;

    configure(&redis, "maxmemory-policy", "allkeys-lru");
    configure(&redis, "maxmemory", "1");
    eventually("the rules are evicted", async || redis.info("evicted_keys").parse::<u64>().unwrap() > 5).await;
    load.next().await;
    configure(&redis, "maxmemory", "100mb");
    rules_return("rules are back after eviction").await;
    site.expect_finding("counters_lost", "evicted").await;
    site.expect_finding("redis_evicts", "allkeys-lru").await;

    let newcomer = site.add("limiter");
    eventually("a new limiter has the rules", async || limit_at(&newcomer, &tenant).await == 1_000_000).await;
    revoked(&newcomer).post("", json!({"ip": "192.0.2.1"})).await.expect(401);
    intruder.stop().await.expect(&[401]);
    assert!(load.stop().await.expect(&[200, 503]).forgotten() > 0);
}

const ONE_OF_EACH: &str = "
rules:
  - {name: deny, match: {paths: [/deny]}, key: [ip], limit: 1000000, window: 1d}
  - {name: allow, match: {paths: [/allow]}, key: [ip], limit: 1000000, window: 1d, on_store_failure: allow}
  - {name: local, match: {paths: [/local]}, key: [ip], limit: 2, window: 1d, on_store_failure: local}";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_full_frozen_and_killed() {
    let mut redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis)).impatient();
    let (control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, ONE_OF_EACH).await;
    let checks = [limiter.check(&tenant)];
    let (denied, allowed) = (Load::on(&checks, "/deny").await, Load::on(&checks, "/allow").await);
    let each_rule_does_as_it_says = async |ip: &str, condition: &str| {
        denied.next().await.expect(&[503]);
        allowed.next().await.expect(&[200]);
        for status in [200, 200, 429] {
            tenant.check(json!({"ip": ip, "path": "/local"})).await.expect(status);
        }
        assert_eq!(site.expect_finding(condition, "").await["urgency"], "critical");
    };

    configure(&redis, "maxmemory", "1");
    each_rule_does_as_it_says("192.0.2.1", "redis_full").await;
    configure(&redis, "maxmemory", "0");
    denied.recover("normal after Redis was full", Instant::now()).await;

    redis.process.signal(Signal::SIGSTOP);
    each_rule_does_as_it_says("192.0.2.2", "redis_down").await;
    redis.process.signal(Signal::SIGCONT);
    denied.recover("normal after Redis was frozen", Instant::now()).await;
    site.expect_finding("decisions_failing", "").await;

    redis.kill();
    each_rule_does_as_it_says("192.0.2.3", "redis_down").await;
    assert_eq!(tenant.nobody.get("/status").await.json["redis"], false);
    redis.restart();
    denied.recover("normal after Redis was killed", Instant::now()).await;

    let (denied, allowed) = (denied.stop().await, allowed.stop().await);
    denied.expect(&[200, 503]).forgotten();
    measure("the slowest answer", denied.slowest().max(allowed.expect(&[200]).slowest()), DEADLINE);
}

/// Makes a snapshot look new, and overwrites its manifest.
const CORRUPT: &str = "
local stamp, revision, manifest = string.match(redis.call('HGET', KEYS[1], 'head'), '(%d+) (%S+) (%S+)')
stamp = string.format('%d', stamp + 1)
redis.call('HSET', KEYS[1], 'head', stamp .. ' ' .. revision .. ' ' .. manifest, manifest, 'garbage')
redis.call('HSET', 'tg:tenants', ARGV[1], stamp)";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn notices_are_lost_and_a_snapshot_is_corrupted() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let (mut control, limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, COUNTED).await;
    let load = Load::on(&[limiter.check(&tenant)], "/").await;
    let converge = async |what: &str, limit: u64| {
        let since = Instant::now();
        set_limit(&tenant, limit).await;
        recover(what, since, async || limit_at(&limiter, &tenant).await == limit).await;
    };

    redis.run::<()>(("ACL", "SETUSER", Redis::USER, "-subscribe"));
    redis.run::<()>(("CLIENT", "KILL", "TYPE", "pubsub"));
    converge("an edit arrives without its notice", 2_000_000).await;
    assert_eq!(redis.info("pubsub_channels"), "0");

    control.kill();
    redis.run::<()>(("EVAL", CORRUPT, 1, format!("tg:{{{}}}:snapshot", tenant.slug), &tenant.slug));
    assert_eq!(site.expect_finding("rules_unpublished", "").await["tenant"], tenant.slug);
    assert!(load.next().await.all().all(|answer| answer.limit == Some(2_000_000)));
    site.restart(&mut control);
    let since = Instant::now();
    tenant.settle().await;
    measure("a corrupt snapshot is replaced", since.elapsed(), super::RECOVERY);
    converge("the next edit arrives", 3_000_000).await;
    load.stop().await.expect(&[200]).forgotten();
}
