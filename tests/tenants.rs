//! Tenants, their keys, and their audit log.

use crate::support::*;

const ONE_AN_HOUR: &str = "rules: [{name: api, key: [ip], limit: 1, window: 1h}]";

#[tokio::test]
async fn a_tenant_needs_a_free_and_plain_slug_and_may_start_from_a_template() {
    let (operator, slug) = (Installation::shared().operator(), format!("shop-{}", unique()));
    let refused =
        operator.post("/tenants", json!({"slug": "{Shop}", "name": " ", "template": "none"})).await.expect(422);
    assert_eq!(each(&refused["errors"], "pointer"), ["/slug", "/name", "/template"]);
    let new = json!({"slug": slug, "name": "Shop", "template": "layered"});
    assert_eq!(operator.post("/tenants", new.clone()).await.expect(201)["version"], 1);
    operator.post("/tenants", new).await.expect(409);
    assert_eq!(operator.get(&format!("/tenants/{slug}/rules/global")).await.expect(200)["limit"], 10_000);
}

#[tokio::test]
async fn a_deleted_tenant_leaves_nothing_to_the_next_of_its_name() {
    let (mut tenant, operator) = (Tenant::new(ONE_AN_HOUR).await, Installation::shared().operator());
    let member = tenant.member("admin").await;
    tenant.check(json!({})).await.expect(200);
    tenant.api.delete("").await.expect(204);
    eventually("its key is refused", async || tenant.check(json!({})).await.status == 401).await;

    operator.post("/tenants", json!({"slug": tenant.slug, "name": "Next"})).await.expect(201);
    assert_eq!(each(&tenant.api.get("/audit").await.json["items"], "action"), ["tenant.create"]);
    member.get(&tenant.path).await.expect(404);
    tenant.check(json!({})).await.expect(401);
    tenant.api.call("PUT", "/policy").body(ONE_AN_HOUR).await.expect(200);
    tenant.check_key = tenant.key("check").await;
    tenant.settle().await;
    tenant.check(json!({})).await.expect(200);
}

#[tokio::test]
async fn only_an_operator_raises_a_counter_budget() {
    let tenant = Tenant::new("").await;
    let (admin, raise) = (tenant.api.with_key(&tenant.key("admin").await), json!({"counter_budget_mib": 9_000}));
    admin.call("PATCH", "").json(raise.clone()).await.expect(403);
    assert_eq!(tenant.api.call("PATCH", "").json(raise).await.expect(200)["counter_budget_mib"], 9_000);
}

#[tokio::test]
async fn a_keys_use_is_recorded_and_revoking_it_stops_it_everywhere() {
    let tenant = Tenant::new("").await;
    let viewer = tenant.api.with_key(&tenant.key("viewer").await);
    let keys = async |field| each(&tenant.api.get("/keys").await.json["items"], field);
    assert_eq!(keys("last_used_at").await, [Value::Null, Value::Null]);
    viewer.get("/policy").await.expect(200);
    tenant.check(json!({})).await.expect(200);
    eventually("both uses are recorded", async || keys("last_used_at").await.iter().all(Value::is_string)).await;

    for id in keys("id").await {
        tenant.api.delete(&format!("/keys/{id}")).await.expect(204);
    }
    viewer.get("/policy").await.expect(401);
    tenant.settle().await;
    tenant.check(json!({})).await.expect(401);
}

#[tokio::test]
async fn a_key_that_will_expire_is_warned_of() {
    let tenant = Tenant::new("").await;
    let create = |days: i64| {
        tenant.api.post("/keys", json!({"name": "ci", "role": "viewer", "expires_at": from_now(days * 86_400)}))
    };
    create(-1).await.expect(422);
    assert_eq!(create(15).await.expect(201)["expires_soon"], false);
    let key = create(13).await.expect(201);
    assert_eq!((&key["expires_soon"], &tenant.api.get("").await.json["keys_expiring"]), (&json!(true), &json!(1)));
    let mut get = tidegate(&["policy", "diff", "-", "--url", &Installation::shared().url, "--tenant", &tenant.slug]);
    let folder = Scratch::default();
    get.env("TIDEGATE_KEY", key["key"].as_str().unwrap())
        .stdin(std::fs::File::open(folder.write("empty", "{}")).unwrap());
    assert!(get.output().unwrap().stderr.starts_with(b"warning: this key expires at"));
}

#[tokio::test]
async fn the_audit_log_says_who_changed_what_from_what() {
    let tenant = Tenant::new(ONE_AN_HOUR).await;
    let editor = tenant.member("editor").await;
    let changed = editor
        .under(&tenant.path)
        .put("/rules/api?comment=More", json!({"key": "ip", "limit": 5, "window": "1h"}))
        .await;
    let log = tenant.api.get("/audit").await.expect(200)["items"].take();
    assert_eq!(
        each(&log, "action"),
        [
            "policy.publish",
            "member.join",
            "user.create",
            "invitation.create",
            "policy.publish",
            "key.create",
            "tenant.create"
        ]
    );
    assert_eq!(log[0]["actor"], editor.get("/session").await.json["name"]);
    assert_eq!(log[0]["summary"], "More\napi: 1 → 5 an hour per IP; counters are kept");
    assert_eq!([&log[0]["before"]["rule api"]["limit"], &log[0]["after"]["rule api"]["limit"]], [1, 5]);
    assert_eq!(log[0]["request_id"], changed.header("x-request-id"));
}
