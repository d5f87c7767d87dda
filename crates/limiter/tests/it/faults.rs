//! Decisions while Redis stalls, dies or forgets.

use crate::rig::*;
use policy::Outcome::*;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};
use testkit::{Redis, Signal, eventually};
use tidegate_limiter::{Config, Limiter};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UnixStream},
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

/// A way to Redis that, when the flag is set, hangs up in place of passing one answer on.
async fn lossy_proxy(redis: &Redis) -> (String, Arc<AtomicBool>) {
    let (listener, lose) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let result = (format!("redis://{}", listener.local_addr().unwrap()), lose.clone());
    let socket = redis.url.trim_start_matches("redis+unix://").to_owned();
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
    let (rig, tenant) = (Rig::in_real_time(), tenant("shop", THREE_AN_HOUR));
    let (url, lose) = lossy_proxy(&rig.redis).await;
    let lane = Limiter::start(config(&url)).lane();
    decide(&lane, &tenant).await;

    let before = rig.script_calls();
    lose.store(true, SeqCst);
    assert_eq!(decide(&lane, &tenant).await.verdict.quota.unwrap().remaining, 1);
    assert_eq!(rig.script_calls() - before, 2);
    assert_eq!(left(&rig.lane, &tenant).await, 1);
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
