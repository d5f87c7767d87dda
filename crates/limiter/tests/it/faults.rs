//! Decisions while Redis stalls, dies or forgets.

use crate::rig::*;
use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use policy::Outcome::*;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};
use testkit::{Flavour, Port, Redis, Signal, eventually};
use tidegate_limiter::{Config, Limiter};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UnixStream},
    task::unconstrained,
};

const THREE_AN_HOUR: &str = "rules: [{name: api, key: [ip], limit: 3, window: 1h}]";

#[tokio::test]
async fn a_lost_script_is_loaded_again() {
    let (rig, tenant) = (Rig::new(), tenant("shop", THREE_AN_HOUR));
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed; 2]);
    rig.redis.run::<()>(&["SCRIPT", "FLUSH"]);
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed, Limited]);
}

#[tokio::test]
async fn a_connection_that_redis_closed_is_replaced_and_the_request_charged_once() {
    let (rig, tenant) = (Rig::new(), tenant("shop", THREE_AN_HOUR));
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed]);
    assert!(rig.redis.run::<u32>(&["CLIENT", "KILL", "TYPE", "normal"]) > 0);
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed, Allowed, Limited]);
}

#[tokio::test]
async fn a_stalled_redis_is_an_outage_and_what_it_runs_late_charges_nothing() {
    let (rig, tenant) = (Rig::in_real_time(), tenant("shop", THREE_AN_HOUR));
    let hasty =
        Limiter::start(Config { decision_timeout: Duration::from_millis(200), ..config(&rig.redis.url) }).lane();
    let charge = policy::plan(&tenant.rules, &request(&hasty)).charge;
    eventually("it is connected", async || hasty.peek(&tenant, &charge).await.is_ok()).await;

    rig.redis.process.signal(Signal::SIGSTOP);
    let answer = decide(&hasty, &tenant).await.respond();
    rig.redis.process.signal(Signal::SIGCONT);
    assert_eq!(answer.status(), 503);
    assert!(!answer.headers().contains_key("x-ratelimit-remaining"));
    eventually("it is connected again", async || hasty.peek(&tenant, &charge).await.is_ok()).await;
    assert_eq!(left(&rig.lane, &tenant).await, 3);
}

#[tokio::test]
async fn once_the_breaker_is_open_nobody_waits_and_it_closes_by_itself() {
    let (rig, tenant) = (Rig::in_real_time(), tenant("shop", THREE_AN_HOUR));
    let hasty =
        Limiter::start(Config { decision_timeout: Duration::from_millis(300), ..config(&rig.redis.url) }).lane();
    rig.redis.process.signal(Signal::SIGSTOP);
    assert_eq!(outcomes(&hasty, &tenant).await, [Unavailable; 2]);
    // Waiting out each of these would take a quarter of an hour.
    let refusals = tokio::time::timeout(Duration::from_secs(60), outcomes(&hasty, &tenant)).await;
    assert_eq!(refusals.unwrap(), [Unavailable; 3_000]);

    rig.redis.process.signal(Signal::SIGCONT);
    eventually("Redis is asked again", async || outcomes(&hasty, &tenant).await == [Allowed]).await;
}

#[tokio::test]
async fn a_demoted_primary_is_left_for_whatever_its_address_leads_to_next() {
    let (rig, tenant) = (Rig::new(), tenant("shop", THREE_AN_HOUR));
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed]);
    let (successor, socket) = (Redis::start(), |redis: &Redis| redis.socket.clone());
    // Nothing listens on port 0, so it only stops taking writes.
    rig.redis.run::<()>(&["REPLICAOF", "127.0.0.1", "0"]);
    std::fs::hard_link(socket(&successor), socket(&rig.redis) + ".next").unwrap();
    std::fs::rename(socket(&rig.redis) + ".next", socket(&rig.redis)).unwrap();
    assert_eq!(outcomes(&rig.lane, &tenant).await, [Allowed]);
    assert!(successor.run::<u32>("DBSIZE") > 0);
}

#[tokio::test]
async fn many_tenants_share_a_call_and_keep_their_own_budgets() {
    let rig = Rig::new();
    let mut tenants: Vec<_> = (0..30).map(|nth| tenant(&format!("shop-{nth}"), THREE_AN_HOUR)).collect();
    let cramped = Snapshot::new("cramped", 1, THREE_AN_HOUR).with(|settings| settings.counter_budget = 0);
    tenants.insert(7, rig.load(&cramped).await);
    decide(&rig.lane, &tenant("warm-up", THREE_AN_HOUR)).await;

    let before = rig.script_calls();
    let decisions = join_all(tenants.iter().map(|tenant| decide(&rig.lane, tenant))).await;
    assert_eq!(rig.script_calls() - before, 2, "the cramped one asks again");
    for (nth, decision) in decisions.iter().enumerate() {
        assert_eq!(decision.verdict.outcome, if nth == 7 { Unavailable } else { Allowed }, "tenant {nth}");
    }
    assert_eq!(rig.redis.run::<Vec<String>>(("KEYS", "tg:{_shop-*}:ledger")).len(), 30);
}

#[tokio::test]
async fn tenants_go_apart_if_one_address_turns_out_to_be_a_cluster() {
    let (bus, flavour) = (Port::reserve(), Flavour::default());
    let redis = flavour.start(&format!("cluster-enabled yes\ncluster-port {bus}"));
    redis.run::<()>(("CLUSTER", "ADDSLOTSRANGE", 0, 16_383));
    eventually("it serves", async || redis.attempt::<()>(("EXISTS", "any")).is_ok()).await;

    let lane = Limiter::start(config(&flavour.url_of(&redis))).lane();
    let tenants = ["one", "two", "three"].map(|name| tenant(name, THREE_AN_HOUR));
    for due in [Allowed, Allowed, Allowed, Limited] {
        let decisions = join_all(tenants.iter().map(|tenant| decide(&lane, tenant))).await;
        assert_eq!(Vec::from_iter(decisions.iter().map(|decision| decision.verdict.outcome)), [due; 3]);
    }
    assert_eq!(redis.info("errorstat_CROSSSLOT"), "count=1");
}

#[tokio::test]
async fn a_flood_is_shed_at_its_own_queue_and_not_at_another_tenants() {
    let (rig, quiet) = (Rig::new(), tenant("quiet", THREE_AN_HOUR));
    let noisy = tenant("noisy", &per_ip("limit: 1000000, window: 1h"));
    decide(&rig.lane, &quiet).await;
    let mut all = FuturesUnordered::new();
    for tenant in std::iter::repeat_n(&noisy, 21_000).chain([&quiet]) {
        let mut decision = Box::pin(unconstrained(decide(&rig.lane, tenant)));
        // Without yielding, so that all are waiting before any is sent.
        match (&mut decision).now_or_never() {
            Some(shed) => assert_eq!((shed.verdict.outcome, shed.tenant.salt()), (Unavailable, noisy.salt())),
            None => all.push(decision),
        }
    }
    assert_eq!(all.len(), 20_001);
    while all.next().await.unwrap().tenant.salt() != quiet.salt() {}
    assert_eq!(left(&rig.lane, &quiet).await, 1);
}

/// A way to Redis that, when the flag is set, hangs up in place of passing one answer on.
async fn lossy_proxy(redis: &Redis) -> (String, Arc<AtomicBool>) {
    let (listener, lose) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let url = format!("redis://{}:{}@{}", Redis::USER, Flavour::PASSWORD, listener.local_addr().unwrap());
    let result = (url, lose.clone());
    let socket = redis.socket.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut answers, mut to_redis) = UnixStream::connect(&socket).await.unwrap().into_split();
            let ((mut calls, mut to_client), lose) = (client.into_split(), lose.clone());
            tokio::spawn(async move { tokio::io::copy(&mut calls, &mut to_redis).await });
            tokio::spawn(async move {
                let mut buffer = [0; 4_096];
                while let Ok(length @ 1..) = answers.read(&mut buffer).await
                    && !lose.swap(false, SeqCst)
                {
                    let _ = to_client.write_all(&buffer[..length]).await;
                }
            });
        }
    });
    result
}

#[tokio::test]
async fn a_batch_that_is_sent_again_is_applied_once() {
    let (rig, tenants) = (Rig::in_real_time(), ["one", "two"].map(|name| tenant(name, THREE_AN_HOUR)));
    let (url, lose) = lossy_proxy(&rig.redis).await;
    let lane = Limiter::start(config(&url)).lane();
    let decide_both = || join_all(tenants.iter().map(|tenant| decide(&lane, tenant)));
    decide_both().await;

    let before = rig.script_calls();
    lose.store(true, SeqCst);
    assert!(decide_both().await.iter().all(|decision| decision.verdict.quota.unwrap().remaining == 1));
    assert_eq!(rig.script_calls() - before, 2);
    assert_eq!([left(&rig.lane, &tenants[0]).await, left(&rig.lane, &tenants[1]).await], [1, 1]);
}

#[tokio::test]
async fn without_redis_each_policy_does_as_it_says() {
    let mut rig = Rig::new();
    rig.redis.process.signal(Signal::SIGKILL);
    rig.redis.process.wait();
    let blocking = format!("lists: [{{name: bad, action: block, entries: [198.51.100.7]}}]\n{THREE_AN_HOUR}");
    for (policy, due) in [
        (THREE_AN_HOUR.into(), [Unavailable; 2]),
        (per_ip("limit: 1, window: 1m, on_store_failure: allow"), [Allowed; 2]),
        (per_ip("limit: 1, window: 1m, on_store_failure: local"), [Allowed, Limited]),
        (per_ip("limit: 1, window: 1m, mode: shadow"), [Allowed; 2]),
        (per_ip("limit: unlimited, window: 1m"), [Allowed; 2]),
        (per_ip("limit: 0, window: 1m"), [Limited; 2]),
        (blocking, [Blocked; 2]),
    ] {
        assert_eq!(outcomes(&rig.lane, &tenant("shop", &policy)).await, due, "{policy}");
    }
}
