//! How a limiter finds changes without their notices, and what that costs while there are none.

use crate::rig::*;
use testkit::eventually;
use tidegate_limiter::{
    Limiter,
    snapshot::{Head, Presence},
};

/// A new tenant is found by polling alone, since the sweep goes round the known ones.
async fn store(rig: &Rig, slug: &str) -> (String, Head) {
    (slug.into(), rig.store(&Snapshot::new(slug, 1, &per_ip("limit: 1, window: 1m"))).await)
}

async fn list(rig: &Rig, slug: &str) {
    rig.publisher.index().list(&[store(rig, slug).await]).await.unwrap();
}

async fn ready_follower(rig: &Rig) -> Limiter {
    rig.publisher.index().mark_complete().await.unwrap();
    let limiter = rig.follower();
    eventually("it is ready", async || limiter.is_ready()).await;
    limiter
}

async fn expect_loaded(limiter: &Limiter, slug: &str) {
    eventually(&format!("{slug} is loaded"), async || limiter.tenant(slug).is_some()).await;
}

#[tokio::test]
async fn an_idle_limiter_reads_neither_each_tenant_nor_the_list_of_them() {
    const TENANTS: u64 = 500;
    let rig = Rig::new();
    for nth in 0..TENANTS {
        list(&rig, &format!("tenant-{nth}")).await;
    }
    let limiter = ready_follower(&rig).await;
    assert!((0..TENANTS).all(|nth| limiter.tenant(&format!("tenant-{nth}")).is_some()));

    let calls = |command: &str| rig.statistic(&format!("cmdstat_{command}:calls="));
    let commands = || ["hget", "hgetall", "hkeys", "hset", "evalsha", "time"].map(calls).iter().sum::<u64>();
    // A reading of the whole index begins with XREVRANGE, and one of its log is an XRANGE.
    let readings_before = calls("xrevrange");
    eventually("three polls take fewer commands than there are tenants", async || {
        let (before, polls) = (commands(), calls("xrange"));
        eventually("it has polled", async || calls("xrange") >= polls + 3).await;
        commands() - before < TENANTS
    })
    .await;

    list(&rig, "newcomer").await;
    expect_loaded(&limiter, "newcomer").await;
    assert_eq!(calls("xrevrange"), readings_before, "the whole index was read again");
}

#[tokio::test]
async fn a_reader_whose_place_in_the_log_is_lost_reads_the_whole_index() {
    let rig = Rig::new();
    let index = rig.publisher.index();
    list(&rig, "first").await;
    let cursor = index.read(None).await.unwrap().cursor;
    let read = async || {
        let listing = index.read(cursor.as_ref()).await.unwrap();
        (listing.is_whole, listing.stamps.len())
    };
    assert_eq!(read().await, (false, 0));
    list(&rig, "second").await;
    assert_eq!(read().await, (false, 1));

    index.list(&vec![store(&rig, "second").await; 2_000]).await.unwrap();
    assert_eq!(read().await, (true, 2));
    assert!(rig.redis.run::<u64>(("XLEN", "tg:{tg:tenants}:log")) < 1_200);
}

#[tokio::test]
async fn a_control_plane_that_keeps_no_log_is_followed_too() {
    let rig = Rig::new();
    // As release 0.1.0 does it.
    let list = |slug: &str, stamp| rig.redis.run::<()>(("HSET", "tg:tenants", slug, stamp));
    list("", 0);
    list("missing", 1);
    let limiter = rig.follower();
    eventually("it is ready", async || limiter.is_ready()).await;
    assert_eq!(rig.redis.run::<u64>(("HGET", "tg:tenants", "missing")), 0, "it has asked for this one");
    for slug in ["first", "second"] {
        list(slug, store(&rig, slug).await.1.stamp);
        expect_loaded(&limiter, slug).await;
    }
}

#[tokio::test]
async fn a_new_limiter_clears_away_the_reports_of_those_that_are_gone() {
    let rig = Rig::new();
    list(&rig, "shop").await;
    let (gone, _staying) = (ready_follower(&rig).await, ready_follower(&rig).await);
    gone.shut_down().await.unwrap();
    let _new = ready_follower(&rig).await;

    let presence = Presence::new(rig.limiter.config().redis.clone());
    eventually("the live limiters alone have reports", async || {
        let (reports, live) = (presence.loaded("shop").await.unwrap(), presence.limiters().await.unwrap());
        reports.len() == 2 && live.iter().all(|limiter| reports.contains_key(&limiter.id))
    })
    .await;
}
