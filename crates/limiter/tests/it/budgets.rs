//! Who gets room when a tenant's counters are short of it.

use crate::rig::*;
use futures_util::future::join_all;
use policy::{
    MemoryStore, Outcome,
    Outcome::*,
    Policy, Request,
    read::{self, MAX_RULES_AT_ONCE},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::{net::IpAddr, sync::Arc};
use testkit::eventually;
use tidegate_limiter::{Decision, Tenant, store::Pruning};

const BUDGET: u64 = 256 << 10;
const PLANS: &str = "
rules:
  - {name: burst, key: ['header:x-api-key'], limit: 20, window: 2s}
  - {name: monthly, key: ['header:x-api-key'], limit: 10000, window: month}";
const FLOODER: [u8; 4] = [203, 0, 113, 9];
const HOME: [u8; 4] = [198, 51, 100, 7];

struct Shop {
    rig: Rig,
    tenant: Arc<Tenant>,
}

impl Shop {
    async fn with(policy: &str) -> Self {
        let rig = Rig::new();
        let tenant = rig.load(&Snapshot::new("shop", 1, policy).with(|own| own.counter_budget = BUDGET)).await;
        Self { rig, tenant }
    }

    /// The key is also the request's path.
    async fn decide(&self, address: impl Into<IpAddr>, key: &str) -> Decision {
        let (headers, path) = ([("x-api-key".into(), key.into())], format!("/{key}"));
        let request = Request { peer: address.into(), path: &path, headers: &headers, ..request(&self.rig.lane) };
        self.rig.lane.decide(self.tenant.clone(), &request).await
    }

    async fn ask(&self, address: impl Into<IpAddr>, key: &str) -> Outcome {
        self.decide(address, key).await.verdict.outcome
    }

    /// Made-up keys, many at once, and far more than fit. Returns the last outcome.
    async fn flood(&self, mut address: impl FnMut(u16) -> IpAddr) -> Outcome {
        let mut last = Allowed;
        for some in Vec::from_iter((0..3_000).map(|nth| (address(nth), format!("made-up-{nth}")))).chunks(100) {
            last = join_all(some.iter().map(|(address, key)| self.ask(*address, key))).await[99];
        }
        last
    }

    /// Under an injected clock keys outstay their time, so this deletes the one that would be gone.
    async fn expire_burst(&self, key: &str) {
        let headers = [("x-api-key".into(), key.into())];
        let plan = policy::plan(&self.tenant.rules, &Request { headers: &headers, ..request(&self.rig.lane) });
        self.rig.lane.reset(&self.tenant, &plan.charge.ops[..1]).await.unwrap();
    }

    async fn used(&self) -> u64 {
        self.rig.lane.usage(&self.tenant).await.unwrap().used
    }

    async fn prune(&self, used_at_most: u16, dry_run: bool) -> u64 {
        let (mut counters, mut cursor) = (0, Some(0));
        while let Some(at) = cursor {
            let step = self.rig.lane.prune(&self.tenant, Pruning { used_at_most, dry_run }, at).await.unwrap();
            (counters, cursor) = (counters + step.counters, step.next);
        }
        counters
    }
}

#[tokio::test]
async fn a_flood_of_keys_shuts_out_only_its_own_new_keys() {
    for mode in ["deny", "allow", "local"] {
        let shop = Shop::with(&format!("on_store_failure: {mode}{PLANS}")).await;
        assert_eq!([shop.ask(HOME, "old").await, shop.ask(FLOODER, "old-neighbour").await], [Allowed; 2]);
        shop.expire_burst("old").await;
        shop.expire_burst("old-neighbour").await;
        assert_eq!(shop.flood(|_| FLOODER.into()).await, Limited, "{mode}");

        let refusal = shop.decide(FLOODER, "one-more").await;
        assert!(refusal.body().problem.unwrap().detail.contains("from your network") && refusal.id.is_some());
        assert_eq!([shop.ask(HOME, "old").await, shop.ask(FLOODER, "old-neighbour").await], [Allowed; 2]);
        assert_eq!(shop.ask([203, 0, 113, 10], "next-door").await, Allowed);
        let at_once = join_all((0..50).map(|_| shop.ask(HOME, "new"))).await;
        assert_eq!(at_once.iter().filter(|outcome| **outcome == Allowed).count(), 20);
        assert!(shop.used().await < BUDGET / 16 * 13);
    }
}

#[tokio::test]
async fn a_flood_of_paths_or_of_a_networks_addresses_leaves_room_for_others() {
    type NthAddress = fn(u16) -> IpAddr;
    let addresses: [(&str, NthAddress); 5] = [
        ("ip, path", |_| FLOODER.into()),
        ("ip", |nth| [10, 0, (nth >> 8) as u8, nth as u8].into()),
        ("ip", |nth| [10, nth as u8, (nth >> 8) as u8, 1].into()),
        ("ip", |nth| [0x2001, 0xdb8, 1, nth, 0, 0, 0, 1].into()),
        ("ip", nth_caller),
    ];
    for ((key, address), algorithm) in addresses.into_iter().zip(ALGORITHMS.iter().cycle()) {
        let rule = format!("{{name: api, key: [{key}], limit: 5, window: 1d, algorithm: {algorithm}}}");
        let shop = Shop::with(&format!("rules: [{rule}]")).await;
        assert_eq!(shop.flood(address).await, Limited, "{rule}");
        assert_eq!(shop.ask(HOME, "new").await, Allowed, "{rule}");
        assert_eq!(shop.ask([0x3fff, 0, 0, 0, 0, 0, 0, 1], "new").await, Allowed, "{rule}");
    }
}

#[tokio::test]
async fn a_proxy_that_names_no_client_has_a_wide_share_and_no_more() {
    let rules = "rules: [{name: api, key: [path], limit: 5, window: 1d}]";
    let shop = Shop::with(&format!("trusted_proxies: [198.51.100.7]\n{rules}")).await;
    assert_eq!(shop.flood(|_| FLOODER.into()).await, Limited);
    let mut served = 0;
    while shop.ask(HOME, &format!("customer-{served}")).await == Allowed {
        served += 1;
    }
    assert_eq!(served, BUDGET / 16 * 3 / 2 / 160 + 1);
    assert_eq!(shop.ask([198, 51, 100, 8], "next-door").await, Allowed);
}

#[tokio::test]
async fn a_share_refills_when_its_fixed_windows_end() {
    let shop = Shop::with(
        "rules:
          - {name: lasting, match: {paths: ['/made-up-*']}, key: [path], limit: 5, window: 30d}
          - {name: hourly, match: {paths: ['/customer-*']}, key: [path], limit: 5, window: 1h, algorithm: fixed_window}",
    )
    .await;
    assert_eq!(shop.flood(|_| FLOODER.into()).await, Limited);
    for second in [3_599.0, 3_600.0] {
        shop.rig.at(second);
        let mut served = 0;
        while shop.ask(HOME, &format!("customer-{second}-{served}")).await == Allowed {
            served += 1;
        }
        assert_eq!(served, BUDGET / 16 * 3 / 32 / 160 + 1, "at {second}");
    }
}

#[tokio::test]
async fn a_source_cannot_fill_the_budget_by_making_its_logs_grow() {
    let shop = Shop::with("rules: [{name: api, key: [path], limit: 1000, window: 1d, algorithm: sliding_log}]").await;
    shop.ask(HOME, "old").await;
    for round in 0..8 {
        shop.rig.at(round.into());
        shop.flood(|_| FLOODER.into()).await;
    }
    assert!(shop.used().await < BUDGET / 16 * 14);
    assert_eq!([shop.ask(HOME, "old").await, shop.ask(HOME, "new").await], [Allowed; 2]);
}

#[tokio::test]
async fn a_flood_from_everywhere_spares_known_callers_and_is_pruned_away() {
    let (shop, mut dice) = (Shop::with(&format!("on_store_failure: allow{PLANS}")).await, StdRng::seed_from_u64(1));
    assert_eq!([shop.ask(HOME, "old").await, shop.ask(HOME, "old").await], [Allowed; 2]);
    shop.expire_burst("old").await;
    assert_eq!(shop.flood(|_| dice.random::<[u8; 4]>().into()).await, Unavailable);
    assert_eq!([shop.ask(HOME, "old").await, shop.ask(HOME, "new").await], [Allowed, Unavailable]);

    let (before, found) = (shop.used().await, shop.prune(1, true).await);
    assert!(before <= BUDGET && found > 500 && shop.used().await == before);
    assert_eq!(shop.prune(1, false).await, found);
    shop.rig.at(10.0);
    assert!(shop.used().await < 200, "only the old caller's month is left");
    assert_eq!([shop.ask(HOME, "new").await, shop.ask(FLOODER, "newer").await], [Allowed; 2]);
    let headers = [("x-api-key".into(), "old".into())];
    let plan = policy::plan(&shop.tenant.rules, &Request { headers: &headers, ..request(&shop.rig.lane) });
    assert_eq!(shop.rig.lane.peek(&shop.tenant, &plan.charge).await.unwrap().each[1].left, 10_000 - 3);
}

#[tokio::test]
async fn pruning_goes_by_use_under_each_algorithm_and_spares_penalties_and_logins() {
    for algorithm in ALGORITHMS {
        let fields = format!("limit: 3, window: 1d, algorithm: {algorithm}, penalty: {{after: 1, duration: 1h}}");
        let shop = Shop::with(&per_ip(&fields)).await;
        shop.rig.redis.run::<()>(("SET", "tg:{shop}:login:ledger", "1", "EX", 100_000));
        for (host, second) in [1, 2, 2, 3, 3, 3, 3].into_iter().zip(0..) {
            shop.rig.at(second.into());
            shop.ask([192, 0, 2, host], "").await;
        }
        assert_eq!([shop.prune(1, false).await, shop.prune(2, false).await, shop.prune(1_000, false).await], [1; 3]);
        assert!(shop.decide([192, 0, 2, 3], "").await.verdict.quota.unwrap().shut_out, "{algorithm}");
        assert_eq!(shop.used().await, 120 + 22 + 29, "{algorithm}: the penalty's record");
    }
}

/// A store with endless room, shown only what was let through, must let all of that through too.
#[tokio::test]
async fn however_short_room_is_no_limit_is_exceeded_and_no_refusal_spends() {
    for (seed, algorithm) in (0..).zip(ALGORITHMS) {
        let policy = format!(
            "on_store_failure: allow\nrules:
              - {{name: short, key: [path], limit: 2, window: 5s, algorithm: {algorithm}}}
              - {{name: long, key: [path], limit: 4, window: 1m, algorithm: {algorithm}}}"
        );
        let (rig, mut dice, mut endless) = (Rig::new(), StdRng::seed_from_u64(seed), MemoryStore::default());
        let tenant = rig.load(&Snapshot::new("shop", 1, &policy).with(|own| own.counter_budget = 8_000)).await;
        let mut short_of_room = 0;
        for step in 0..1_000 {
            rig.at(f64::from(step) / 8.0);
            let path = format!("/{}", if dice.random() { dice.random_range(0..10) } else { dice.random::<u16>() });
            let peer = [dice.random_range(0..4), 0, 0, dice.random_range(0..3)].into();
            let request = Request { path: &path, peer, ..request(&rig.lane) };
            let decision = rig.lane.decide(tenant.clone(), &request).await;
            if decision.no_room {
                assert_ne!(decision.verdict.outcome, Allowed);
                short_of_room += 1;
            } else {
                assert_eq!(decision.verdict.outcome, endless.decide(&tenant.rules, &request).1.outcome, "seed {seed}");
            }
        }
        assert!((100..600).contains(&short_of_room), "{algorithm}: {short_of_room}");
    }
}

#[tokio::test]
async fn budgets_are_fitted_to_redis_however_many_tenants_flood() {
    let (rig, mut dice) = (Rig::new(), StdRng::seed_from_u64(1));
    let limit = rig.statistic("used_memory:") + (3 << 20);
    rig.redis.run::<()>(("CONFIG", "SET", "maxmemory", limit));
    let rules = Vec::from_iter((1..=8).map(|days| format!("{{name: r{days}, key: [ip], limit: 5, window: {days}d}}")));
    let policy = format!("rules: [{}]", rules.join(", "));
    let tenants = join_all(["a", "b", "c", "quiet"].map(async |slug| rig.load(&Snapshot::new(slug, 1, &policy)).await));
    let tenants = tenants.await;
    for tenant in &tenants[..3] {
        // Two, so that one began after the flood before this.
        let readings = rig.statistic("cmdstat_info:calls=");
        let mut own = 0;
        eventually("the limiter has read Redis's memory", async || {
            own += 1;
            rig.statistic("cmdstat_info:calls=") >= readings + own + 2
        })
        .await;
        let mut last = Allowed;
        while last == Allowed {
            let requests = [(); 20].map(|()| Request { peer: dice.random::<[u8; 4]>().into(), ..request(&rig.lane) });
            let decisions = join_all(requests.iter().map(|request| rig.lane.decide(tenant.clone(), request))).await;
            last = decisions[19].verdict.outcome;
            assert!(last == Allowed || decisions[19].no_room);
        }
    }
    assert_eq!(outcomes(&rig.lane, &tenants[3]).await, [Allowed]);
    assert_eq!(rig.statistic("errorstat_OOM:count="), 0);
}

fn rules(count: usize, fields: impl Fn(usize) -> String) -> String {
    let rule = |nth| format!("- {{name: r{nth}, key: [ip], window: 1h, {}}}\n", fields(nth));
    format!("rules:\n{}", String::from_iter((0..count).map(rule)))
}

#[test]
fn a_policy_that_brings_too_many_rules_to_one_request_is_refused() {
    let problem =
        |count, fields: fn(usize) -> String| read::yaml(&rules(count, fields)).err().map(|all| all[0].to_string());
    assert_eq!(problem(MAX_RULES_AT_ONCE, |_| "limit: 5".into()), None);
    assert!(problem(2_000, |_| "limit: 5".into()).unwrap().contains("under 2000 rules, and at most 64"));
    assert!(problem(65, |_| "limit: 5, mode: shadow, layer: one".into()).is_some());
    assert!(problem(6, |_| "limit: 10000, algorithm: sliding_log".into()).is_some());
    assert_eq!(problem(500, |nth| format!("limit: 5, match: {{paths: [/{nth}]}}")), None);
    assert_eq!(problem(500, |nth| format!("limit: 5, match: {{hosts: [h{nth}.example.com]}}")), None);
    let nested = |nth: usize| format!("limit: 5, layer: one, match: {{paths: ['{}/**']}}", "/a".repeat(70 - nth));
    assert_eq!(problem(70, nested).filter(|problem| problem.contains("at once")), None);
}

#[tokio::test]
async fn a_stored_policy_with_too_many_rules_is_enforced_at_a_rate_that_redis_can_spare() {
    let (rig, one) =
        (Rig::new(), read::yaml(&format!("on_store_failure: allow\n{}", rules(1, |_| "limit: 15".into()))));
    let one = one.unwrap();
    let rules = (0..2_000).map(|nth| policy::Rule { name: format!("r{nth}"), ..one.rules[0].clone() }).collect();
    let tenant = Tenant::built_in("shop", Policy { rules, ..one }, &keyring());
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed; 10]);
    let before = rig.script_calls();
    assert_eq!((outcomes(&rig.lane, &tenant).await, rig.script_calls()), ([Unavailable; 3], before));
    rig.at(1.0);
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed, Allowed, Allowed, Allowed, Allowed, Limited]);
}
