//! Postgres and the control planes fail.

use super::{load::Load, recover, site::*, timed};
use crate::support::*;
use futures_util::{StreamExt, future::join_all, stream};
use std::{cell::Cell, ops::Range, time::Instant};
use testkit::{Postgres, run};

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn postgres_and_then_every_control_plane_go_down() {
    let (mut postgres, redis) = (Postgres::start(None), flavour().start(""));
    let site = Site::on(&postgres, &flavour().url_of(&redis));
    let (mut control, limiter) = site.start();
    let (tenant, tight) = (new_tenant(&control, &limiter, COUNTED).await, new_tenant(&control, &limiter, "").await);
    set_limit(&tight, 1).await;
    tight.settle().await;
    let load = Load::on(&[limiter.check(&tenant)], "/").await;

    postgres.crash();
    let (status, health) =
        tokio::join!(tenant.nobody.get("/status").into_future(), control.operator().get("/health").into_future());
    assert_eq!((&status.expect(200)["postgres"], &status.json["redis"]), (&json!(false), &json!(true)));
    assert!(status.json["notices"][0].as_str().unwrap().starts_with("Postgres is unavailable"));
    assert_eq!(health.expect(200)["findings"][0]["condition"], "postgres_down");
    control.kill();
    let newcomer = site.add("limiter");
    tight.check(json!({})).await.expect(200);
    tight.check_at(&Client::new(&newcomer.url()), json!({})).await.expect(429);

    postgres.restart();
    site.expect_finding("no_control_plane", "").await;
    let answers = load.stop().await;
    assert_eq!(answers.expect(&[200]).forgotten(), 0);
    site.restart(&mut control);
    expect_counted(&tenant, answers.all().count()).await;
}

/// Blocks each of these users, until the control plane is gone. Returns those whose edit was acknowledged.
async fn block(api: &Client, users: Range<usize>, acknowledged: &Cell<usize>) -> Vec<usize> {
    let edit = async |user| {
        let body = json!({"subject": format!("user:{user}"), "block": true, "reason": "A drill"});
        let reply = api.put(&format!("/overrides/{user}"), body).attempt().await.ok()?;
        assert!(matches!(reply.status, 200 | 201), "{reply:?}");
        acknowledged.update(|count| count + 1);
        Some(user)
    };
    stream::iter(users).map(edit).buffer_unordered(8).filter_map(async |user| user).collect().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_control_plane_is_killed_amid_edits() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let ((survivor, limiter), mut victim) = (site.start(), site.add("control"));
    let tenant = new_tenant(&survivor, &limiter, COUNTED).await;
    let (load, edits) = (Load::on(&[limiter.check(&tenant)], "/").await, if timed() { 1_000 } else { 200 });

    let (count, victims_api) = (Cell::new(0), victim.operator().under(&tenant.path));
    let kill = async {
        eventually("edits are under way", async || count.get() >= edits / 4).await;
        victim.kill();
        Instant::now()
    };
    let (mut acknowledged, killed_at) = tokio::join!(block(&victims_api, 0..edits, &count), kill);
    // No edit follows yet, which would publish the earlier ones along with itself.
    tenant.settle().await;
    super::measure("the last edits reach the limiter", killed_at.elapsed(), super::RECOVERY);
    let expect_blocked = async |users: &[usize]| {
        for some in users.chunks(50) {
            let checks = some.iter().map(|user| tenant.check(json!({"user": user.to_string()})));
            join_all(checks).await.iter().for_each(|reply| drop(reply.expect(403)));
        }
    };
    expect_blocked(&acknowledged).await;

    let rest = acknowledged.iter().max().unwrap() + 1..edits;
    assert!(!rest.is_empty(), "the kill came too late");
    acknowledged.extend(block(&tenant.api, rest, &count).await);
    tenant.settle().await;
    expect_blocked(&acknowledged).await;
    let kept = each(&tenant.api.get("/overrides?limit=1000").await.json["items"], "id");
    assert!(acknowledged.iter().all(|user| kept.contains(&json!(user.to_string()))));
    assert_eq!(load.stop().await.expect(&[200]).forgotten(), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn postgres_is_restored_from_an_older_backup() {
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let ((control, limiter), live) = (site.start(), &site.database);
    let tenant = new_tenant(&control, &limiter, COUNTED).await;
    let load = Load::on(&[limiter.check(&tenant)], "/").await;
    let backup = site.scratch.write("backup", "");
    run(POSTGRES.client("pg_dump").args(["--format=custom", "--file", &backup, live]));

    set_limit(&tenant, 2_000_000).await;
    let later_key = limiter.check(&tenant).with_key(&tenant.key("check").await);
    let later_tenant = new_tenant(&control, &limiter, COUNTED).await;
    let status = async |check: &Client| check.post("", json!({"ip": "192.0.2.1"})).await.status;
    eventually("the later key works", async || status(&later_key).await == 200).await;
    let mark = || redis.run::<Option<i64>>(("GET", "tg:watermark"));
    let newest = control.operator().get("/audit").await.json["items"][0]["id"].as_i64();
    eventually("the later changes have been seen", async || mark() == newest).await;

    let restore = |parts: &[&[&str]]| {
        let restored = format!("{live}_restored");
        POSTGRES.run(&[&format!("CREATE DATABASE {restored}")]);
        parts
            .iter()
            .for_each(|part| drop(run(POSTGRES.client("pg_restore").args(*part).args(["-d", &restored, &backup]))));
        POSTGRES
            .run(&[&format!("DROP DATABASE {live} (FORCE)"), &format!("ALTER DATABASE {restored} RENAME TO {live}")]);
    };
    // A restore that is half done has no tenants yet, which must not be taken for their deletion.
    restore(&[&["--section=pre-data"], &["--data-only", "--table=settings"]]);
    eventually("it is connected", async || control.operator().get("/tenants").await.json["items"] == json!([])).await;
    let metrics = Client::new(&control.url()).with_key(OPERATOR_KEY);
    let failed_rounds = async || {
        let text = metrics.get("/metrics").await.text;
        text.split_once("{job=\"publishing\"} ").map_or(0, |(_, rest)| rest.lines().next().unwrap().parse().unwrap())
    };
    let before: u64 = failed_rounds().await;
    eventually("publishing is held back", async || failed_rounds().await >= before + 2).await;

    restore(&[&[]]);
    recover("limiters follow the restored database", Instant::now(), async || {
        let (old_limit, gone) = (limit_at(&limiter, &tenant).await == 1_000_000, limiter.check(&later_tenant));
        old_limit && status(&later_key).await == 401 && status(&gone).await == 401
    })
    .await;
    site.expect_finding("postgres_restored", "").await;
    load.stop().await.expect(&[200]);
}
