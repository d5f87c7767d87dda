//! `tidegate control` and `tidegate limiter`, on servers that they do not run themselves.

use crate::support::*;

const TWO_AN_HOUR: &str = "rules: [{name: api, key: [ip], limit: 2, window: 1h}]";

#[tokio::test]
async fn they_share_sessions_and_rules_and_recover_unaided_when_the_servers_return() {
    let mut first = Installation::start(&[]);
    let mut stranger = Process::start(&first.scratch, &mut first.command(&["control", "--secret", &"x".repeat(32)]));
    assert_eq!(stranger.wait().code(), Some(1));
    assert!(stranger.output().contains("TIDEGATE_SECRET is not the one that this database was set up with"));

    let mut second = first.add_control();
    let site = Client::new(&banner(&mut second, "Dashboard"));
    let ((limiter_process, limiter), tenant) = (first.add_limiter(&[]), Tenant::of(&first, "").await);
    let credentials = json!({"email": "admin@localhost", "password": banner(&mut first.process, "Password")});
    let signed_in = first.nobody().post("/session", credentials).await;
    let api = site.with_session(&signed_in).under("/api/v1").under(&tenant.path);
    api.call("PUT", "/policy").body(TWO_AN_HOUR).await.expect(200);
    tenant.settle().await;
    assert_eq!(tenant.check_at(&limiter, json!({})).await.expect(200)["remaining"], 1);

    first.process.signal(Signal::SIGINT);
    first.process.wait();
    tenant.check_at(&limiter, json!({})).await.expect(503);
    assert!(api.get("/policy").await.expect(503)["detail"].as_str().unwrap().starts_with("Postgres is unavailable"));
    limiter.get("/readyz").await.expect(200);

    let _restarted = Installation::start_in(first.scratch, &mut tidegate(&["up"]));
    eventually("the control plane is back", async || api.get("/policy").await.status == 200).await;
    api.call("PUT", "/policy").body(TWO_AN_HOUR.replace('2', "5")).await.expect(200);
    let remaining = async || tenant.check_at(&limiter, json!({"peek": true})).await.json["remaining"].take();
    eventually("the limiter has the new limit and the old count", async || remaining().await == 4).await;
    drop((second, limiter_process));
}
