//! Changing a policy: whole, in parts, by drafts, and back again.

use crate::support::*;
use futures_util::future::join_all;

const AUTH: &str = "rules: [{name: auth, key: [ip], limit: 10, window: 1m}]";

fn rule(limit: u32) -> Value {
    json!({"key": ["ip"], "limit": limit, "window": "1m"})
}

fn auth(limit: u32) -> Value {
    json!({"rules": [{"name": "auth", "key": ["ip"], "limit": limit, "window": "1m"}]})
}

async fn enforced_limit(tenant: &Tenant) -> Value {
    tenant.settle().await;
    tenant.check(json!({"peek": true})).await.json["limit"].take()
}

#[tokio::test]
async fn a_change_is_a_version_that_can_be_rolled_back() {
    let tenant = Tenant::new(AUTH).await;
    let published = tenant.api.put("/policy?comment=Tighter", auth(5)).await.expect(200);
    assert_eq!(each(&published["changes"], "text"), ["auth: 10 → 5 a minute per IP; counters are kept"]);
    assert_eq!(enforced_limit(&tenant).await, 5);
    assert_eq!(
        tenant.api.put("/policy", auth(5)).await.expect(200),
        json!({"version": 2, "changes": [], "warnings": []})
    );

    assert_eq!(tenant.api.post("/versions/1/rollback", json!({})).await.expect(200)["version"], 3);
    assert_eq!(enforced_limit(&tenant).await, 10);
    let history = tenant.api.get("/versions?limit=2").await.expect(200);
    assert_eq!(each(&history["items"], "comment"), ["Roll back to version 1", "Tighter"]);
    let rest = tenant.api.get(&format!("/versions?cursor={}", history["next"].as_str().unwrap())).await.expect(200);
    assert_eq!((each(&rest["items"], "version"), &rest["next"]), (vec![json!(1), json!(0)], &Value::Null));
    assert_eq!(tenant.api.get("/versions/2").await.expect(200)["policy"], auth(5));
    assert_eq!(tenant.api.get("/versions/3/diff?against=1").await.expect(200)["items"], json!([]));
}

#[tokio::test]
async fn a_bad_policy_has_every_fault_named_and_changes_nothing() {
    let tenant = Tenant::new(AUTH).await;
    let audit = tenant.api.get("/audit").await.json;
    let bad = "jwt: [{secret: unknown}]\nrules:\n  - {name: a, key: [ip], limit: many, window: 0}";
    let refused = tenant.api.call("PUT", "/policy").body(bad).await.expect(422);
    assert_eq!(each(&refused["errors"], "pointer"), ["/jwt/0/secret", "/rules/0/limit", "/rules/0/window"]);
    assert_eq!(each(&refused["errors"], "line"), [1, 3, 3]);
    for body in [&b""[..], b"\xff\xfe\xfd", b"[", b"null"] {
        assert!([400, 422].contains(&tenant.api.call("PUT", "/policy").body(body).await.status));
    }
    assert_eq!(tenant.api.get("/policy").await.json, auth(10));
    assert_eq!(tenant.api.get("/audit").await.json, audit);
}

#[tokio::test]
async fn a_short_secret_verifies_no_tokens_whichever_comes_first() {
    let api = Tenant::new("").await.api;
    let store = |bytes| api.put("/secrets/signing", json!({"value": "x".repeat(bytes)}));
    let publish = || api.put("/policy", json!({"jwt": [{"secret": "signing"}]}));
    store(31).await.expect(204);
    assert_eq!(each(&publish().await.expect(422)["errors"], "pointer"), ["/jwt/0/secret"]);
    store(32).await.expect(204);
    publish().await.expect(200);
    assert_eq!(each(&store(31).await.expect(422)["errors"], "pointer"), ["/value"]);

    api.put("/policy", json!({})).await.expect(200);
    store(1).await.expect(204);
    api.post("/versions/1/rollback", json!({})).await.expect(409);
}

#[tokio::test]
async fn input_past_the_stated_limits_is_refused() {
    let api = Tenant::new("").await.api;
    let announced = api.with("content-length", "3000000").call("PUT", "/policy").await;
    assert_eq!(announced.expect(413)["detail"], "The body must be at most 2 MiB.");
    let nested = "[".repeat(50_000);
    api.call("PUT", "/policy").body(&nested).await.expect(422);
    api.with("content-type", "application/json").call("PUT", "/policy").body(&nested).await.expect(422);
    api.call("POST", "/drafts").body(&nested).await.expect(400);
    api.put("/policy", json!({"rules": vec![rule(1); 2_001]})).await.expect(422);
    api.post("/keys", json!({"name": "a\0", "role": "check"})).await.expect(422);
    for query in ["limit=0", "limit=1001", "cursor=x", "q=%00"] {
        api.get(&format!("/audit?{query}")).await.expect(400);
    }
}

#[tokio::test]
async fn a_bad_number_or_a_missing_parameter_is_named_in_plain_words() {
    let api = Tenant::new("").await.api;
    let look_up = |cost: Value| api.post("/callers/lookup", json!({"cost": cost}));
    for (call, detail) in [
        (
            api.put("/price", json!({"per_request": "0,002", "currency": "EUR"})),
            "/per_request: must be a number, such as 0.5",
        ),
        (look_up(json!(1.5)), "/cost: must be a whole number"),
        (look_up(json!(-1)), "/cost: is out of range"),
        (api.get("/stats/timeline"), "The query's `subject` is required."),
    ] {
        assert_eq!(call.await.json["detail"], detail);
    }
}

#[tokio::test]
async fn of_editors_who_read_the_same_version_only_one_overwrites_it() {
    let tenant = Tenant::new(AUTH).await;
    for (path, body) in [("/policy", auth as fn(u32) -> Value), ("/rules/auth", |limit| rule(limit + 100))] {
        let editor = tenant.api.with("if-match", tenant.api.get(path).await.header("etag"));
        let replies = join_all((1..=6).map(|limit| editor.put(path, body(limit)).into_future())).await;
        let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412, 412, 412], "{path}");
    }
    tenant.api.with("if-none-match", "*").put("/rules/auth", rule(1)).await.expect(412);
}

#[tokio::test]
async fn edits_of_different_parts_at_once_all_land() {
    let tenant = Tenant::new("").await;
    let parts = [("rules", rule(1)), ("tiers", json!({"multiplier": 2})), ("lists", json!({"action": "block"}))];
    let edits = (0..8).flat_map(|nth| parts.iter().map(move |(kind, body)| (format!("/{kind}/n{nth}"), body.clone())));
    join_all(edits.map(|(path, body)| tenant.api.put(&path, body).into_future())).await;
    let policy = tenant.api.get("/policy").await;
    assert_eq!(parts.map(|(kind, _)| each(&policy.json[kind], "name").len()), [8; 3]);
    assert_eq!(policy.header("etag"), "\"24\"");
}

#[tokio::test]
async fn a_part_is_placed_where_asked_and_kept_while_others_need_it() {
    let api = Tenant::new("{tiers: [{name: pro}], rules: [{name: rest, layer: a, key: [ip], limit: 9, window: 1m}]}")
        .await
        .api;
    let paid = json!({"layer": "a", "match": {"tiers": ["pro"]}, "key": ["user"], "limit": 5, "window": 60});
    assert!(api.put("/rules/paid", paid.clone()).await.text.contains("place it with ?before=RULE"));
    api.put("/rules/paid?before=missing", paid.clone()).await.expect(422);
    api.put("/rules/paid?before=rest", paid).await.expect(200);
    assert_eq!(each(&api.get("/rules").await.json["items"], "name"), ["paid", "rest"]);
    assert_eq!(
        api.put("/rules/paid", json!({"key": [], "limit": 1})).await.expect(422)["errors"][0]["pointer"],
        "/window"
    );

    api.delete("/tiers/pro").await.expect(409);
    api.delete("/rules/paid").await.expect(200);
    api.delete("/tiers/pro").await.expect(200);
    api.get("/tiers/pro").await.expect(404);
}

#[tokio::test]
async fn a_draft_is_published_only_as_it_was_reviewed() {
    let tenant = Tenant::new(AUTH).await;
    let created = tenant.api.post("/drafts", json!({"title": "Tighter"})).await.expect(201);
    let draft = tenant.api.under(&format!("/drafts/{}", created["id"]));
    let saved = draft.put("", json!({"revision": created["revision"], "policy": auth(5)})).await.expect(200);
    assert_eq!(enforced_limit(&tenant).await, 10);
    draft.put("", json!({"revision": created["revision"], "policy": auth(7)})).await.expect(409);
    draft.post("/publish", json!({"revision": created["revision"]})).await.expect(409);

    tenant.api.put("/tiers/pro", json!({"multiplier": 2})).await.expect(200);
    draft.post("/publish", json!({"revision": saved["revision"]})).await.expect(409);
    assert_eq!(each(&draft.get("").await.json["changes_since_base"], "text"), ["tier pro: added, ×2"]);
    let rebased = draft.post("/rebase", json!({"revision": saved["revision"]})).await.expect(200);
    draft.post("/publish", json!({"revision": rebased["revision"], "comment": "Reviewed"})).await.expect(200);
    assert_eq!(enforced_limit(&tenant).await, 5);
    tenant.api.get("/tiers/pro").await.expect(200);
    draft.get("").await.expect(404);
}

#[tokio::test]
async fn a_conflict_is_named_until_its_editor_picks_a_side() {
    let api = Tenant::new(AUTH).await.api;
    api.put("/policy", auth(20)).await.expect(200);
    for (side, limit) in [("draft", 5), ("live", 20)] {
        let draft = api.post("/drafts", json!({"policy": auth(5), "base_version": 1})).await.expect(201);
        let (rebase, revision) = (format!("/drafts/{}/rebase", draft["id"]), &draft["revision"]);
        let conflict = api.post(&rebase, json!({"revision": revision})).await.expect(409);
        assert_eq!(each(&conflict["errors"], "detail"), ["rule auth"]);
        assert_eq!(
            api.post(&rebase, json!({"revision": revision, "prefer": side})).await.expect(200)["policy"],
            auth(limit)
        );
    }
}

#[tokio::test]
async fn trying_a_request_explains_it_and_spends_nothing() {
    let tenant = Tenant::new(&format!("trusted_proxies: [192.0.2.10]\n{AUTH}")).await;
    tenant.check(json!({})).await.expect(200);
    let request =
        json!({"ip": "192.0.2.10", "path": "/A//b", "user": "u1", "headers": {"X-Forwarded-For": "198.51.100.7"}});
    for _ in 0..2 {
        let trial = tenant.api.post("/policy/try", json!({"request": request})).await.expect(200);
        assert_eq!(
            [&trial["path"], &trial["caller"]["address"], &trial["caller"]["tier"]],
            ["/a/b", "198.51.100.7", "authenticated"]
        );
        assert_eq!(trial["rules"][0]["remaining"], 9);
    }
    let draft = json!({"request": {"ip": "198.51.100.7"}, "policy": auth(1)});
    assert_eq!(tenant.api.post("/policy/try", draft).await.expect(200)["outcome"], "limited");
}

#[tokio::test]
async fn the_shadow_switch_refuses_nobody_and_must_end() {
    let tenant = Tenant::new("rules: [{name: api, key: [ip], limit: 0, window: 1m}]").await;
    let switch =
        |seconds| tenant.api.put("/shadow-mode", json!({"reason": "An incident", "expires_at": from_now(seconds)}));
    switch(73 * 3_600).await.expect(422);
    assert_eq!(switch(3_600).await.expect(200)["shadow_reason"], "An incident");
    tenant.settle().await;
    tenant.check(json!({})).await.expect(200);
    tenant.api.delete("/shadow-mode").await.expect(204);
    tenant.settle().await;
    tenant.check(json!({})).await.expect(429);
    assert_eq!(
        each(&tenant.api.get("/audit?q=shadow").await.json["items"], "action"),
        ["shadow_mode.end", "shadow_mode.start"]
    );
}
