//! From a refusal, through its report, to the fix; and erasing it all again.

use crate::support::*;

const POLICY: &str = "rules: [{name: api, key: [client], limit: 1, window: 1h}]";

/// Spends the caller's one request, and returns the refusal of the next.
async fn refusal(tenant: &Tenant, request: Value) -> Value {
    tenant.check(request.clone()).await;
    tenant.check(request).await.expect(429)
}

fn page(refusal: &Value) -> Client {
    Client::new(refusal["report_url"].as_str().unwrap())
}

async fn report(refusal: &Value, message: &str) -> Reply {
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("message", message).finish();
    page(refusal).call("POST", "").body(form).await
}

/// Files a report as support staff would, and returns the case's path.
async fn case(tenant: &Tenant, refusal: &Value) -> String {
    let case = tenant
        .api
        .post("/false-positives", json!({"decision_id": refusal["decision_id"], "message": "An import"}))
        .await
        .expect(201);
    format!("/false-positives/{}", case["id"])
}

#[tokio::test]
async fn an_id_explains_its_decision_even_after_the_rule_is_gone_and_only_to_its_tenant() {
    let (tenant, other) = (Tenant::new(POLICY).await, Tenant::new(POLICY).await);
    let id = refusal(&tenant, json!({"user": "42"})).await["decision_id"].as_str().unwrap().to_owned();
    tenant.api.delete("/rules/api").await.expect(200);

    let explained = tenant.api.get(&format!("/decisions/{id}")).await.expect(200);
    assert_eq!(explained["detail"], "The rule api of version 1 refused user:42, at a limit of 1 an hour per client.");
    assert_eq!(json!([explained["address"], explained["limit"], explained["case"]]), json!(["198.51.100.7", 1, null]));
    other.api.get(&format!("/decisions/{id}")).await.expect(404);
    tenant
        .api
        .get(&format!("/decisions/{}{}", if id.starts_with('A') { 'B' } else { 'A' }, &id[1..]))
        .await
        .expect(404);
}

#[tokio::test]
async fn the_public_page_takes_one_report_a_decision_keeps_its_words_text_and_lifts_nothing() {
    let installation = Installation::start(&[]);
    let tenant = Tenant::of(&installation, POLICY).await;
    tenant.api.call("PATCH", "").json(json!({"name": "<b>Shop</b>"})).await.expect(200);
    let first = refusal(&tenant, json!({"user": "u-4711"})).await;
    let form = page(&first).get("").await;
    assert!(
        form.text.contains("&lt;b&gt;Shop") && !form.text.contains("u-4711") && !form.text.contains("198.51"),
        "{}",
        form.text
    );

    let words = "=HYPERLINK(\"x\") <script>alert(1)</script>";
    assert_eq!(report(&first, " ").await.status, 422);
    assert!(!report(&first, &format!("</textarea>{}", "x".repeat(2_000))).await.text.contains("></textarea>x"));
    assert_eq!(report(&first, "First").await.status, 200);
    assert_eq!(report(&first, "Again").await.status, 409);
    assert!(page(&first).get("").await.text.contains("Already reported"));
    assert_eq!(report(&tenant.check(json!({"user": "u-4711"})).await.expect(429), words).await.status, 200);

    let cases = tenant.api.get("/false-positives").await.expect(200)["items"].take();
    assert_eq!(
        json!([cases[0]["subject"], cases[0]["report_count"], cases[0]["latest_message"], cases[1]]),
        json!(["user:u-4711", 2, words, null])
    );
    assert!(tenant.api.get("/false-positives/export").await.text.contains(r#","'=HYPERLINK(""x"") <script>"#));

    let (one_visitor, mut statuses) = (page(&first), Vec::new());
    for _ in 0..22 {
        statuses.push(one_visitor.call("POST", "").body("message=More").await.status);
    }
    assert_eq!(statuses, [[409].repeat(20), [429].repeat(2)].concat());
}

#[tokio::test]
async fn a_link_expires_after_a_week() {
    let tenant = Tenant::new(POLICY).await;
    let fresh = refusal(&tenant, json!({})).await;
    let installation = Installation::shared();
    let keyring = limiter::Keyring::new(&installation.secret());
    let mut db = <sqlx::PgConnection as sqlx::Connection>::connect(&installation.database_url()).await.unwrap();
    let salt = sqlx::query_scalar("SELECT salt FROM tenants WHERE slug = $1")
        .bind(&tenant.slug)
        .fetch_one(&mut db)
        .await
        .unwrap();
    let opened = limiter::Refusal::open(fresh["decision_id"].as_str().unwrap(), &keyring, &salt).unwrap();
    for (hours, status) in [(167, 200), (169, 410)] {
        let id = limiter::Refusal { at: opened.at - hours * 3_600_000_000, ..opened.clone() }.seal(&keyring, &salt);
        assert_eq!(
            Client::new(&installation.url).get(&format!("/public/report/{}/{id}", tenant.slug)).await.status,
            status
        );
        tenant.api.get(&format!("/decisions/{id}")).await.expect(200);
    }
}

#[tokio::test]
async fn support_confirms_with_an_expiring_override_and_the_rate_shows_it() {
    let tenant = Tenant::new(POLICY).await;
    let case = case(&tenant, &refusal(&tenant, json!({"user": "42"})).await).await;
    refusal(&tenant, json!({"user": "43"})).await;
    tenant.until_refusal_is_stored("user:42", 2).await;
    let support = tenant.nobody.with_key(&tenant.key("support").await).under(&tenant.path);
    support.post(&format!("{case}/confirm"), json!({"fix": "allowlist"})).await.expect(403);

    let confirmed = support.post(&format!("{case}/confirm"), json!({"fix": "override"})).await.expect(200);
    assert_eq!(
        json!([confirmed["state"], confirmed["requests_kept"], confirmed["offers"]]),
        json!(["confirmed", 2, []])
    );
    let granted =
        tenant.api.get(&format!("/overrides/{}", confirmed["fix"]["target"].as_str().unwrap())).await.expect(200);
    assert!(granted["expires_at"].is_string() && granted["limit"] == 2, "{granted}");
    tenant.settle().await;
    tenant.check(json!({"user": "42"})).await.expect(200);
    support.post(&format!("{case}/dismiss"), json!({})).await.expect(409);

    let sums = async || {
        let rule = tenant.api.get("/stats/false-positives").await.expect(200)["rules"][0].clone();
        ["wrongly_refused", "refused"]
            .map(|line| rule[line].as_array().into_iter().flatten().filter_map(Value::as_i64).sum::<i64>())
    };
    eventually("one of two refusals is shown as wrong", async || sums().await == [1, 2]).await;
}

#[tokio::test]
async fn a_case_keeps_the_samples_that_arrive_just_after_it_is_confirmed() {
    let installation = Installation::start(&[]);
    let tenant = Tenant::of(&installation, POLICY).await;
    let case = case(&tenant, &refusal(&tenant, json!({"user": "42"})).await).await;
    tenant.api.post(&format!("{case}/confirm"), json!({})).await.expect(200);
    tenant.check(json!({"user": "42"})).await.expect(429);
    tenant.until_refusal_is_stored("user:42", 3).await;
    // A new control plane runs every job at once.
    let _second = installation.add_control();
    eventually("the case has all three", async || tenant.api.get(&case).await.json["requests_kept"] == 3).await;
}

#[tokio::test]
async fn an_allowlist_entry_is_published_and_a_draft_is_not() {
    let tenant = Tenant::new(POLICY).await;
    let (by_address, by_user) = (json!({"ip": "2001:db8::1"}), json!({"user": "42"}));
    let (first, second) = (
        case(&tenant, &refusal(&tenant, by_address.clone()).await).await,
        case(&tenant, &refusal(&tenant, by_user.clone()).await).await,
    );

    tenant.api.post(&format!("{first}/confirm"), json!({"fix": "allowlist"})).await.expect(200);
    assert_eq!(tenant.api.get("/lists/false-positives").await.expect(200)["entries"], json!(["2001:db8::/64"]));
    let fix =
        tenant.api.post(&format!("{second}/confirm"), json!({"fix": "draft", "limit": 5})).await.expect(200)["fix"]
            .take();
    let draft = tenant.api.get(&format!("/drafts/{}", fix["target"].as_str().unwrap())).await.expect(200);
    assert_eq!(draft["changes"][0]["text"], "api: 1 → 5 an hour per client; counters are kept");
    tenant.settle().await;
    tenant.check(by_address).await.expect(200);
    tenant.check(by_user).await.expect(429);
}

#[tokio::test]
async fn erasing_a_caller_leaves_no_trace_of_them_and_all_of_the_others() {
    let tenant = Tenant::new(POLICY).await;
    let erased = case(&tenant, &refusal(&tenant, json!({"user": "erased-one"})).await).await;
    let kept = case(&tenant, &refusal(&tenant, json!({"user": "kept-one"})).await).await;
    for user in ["user:erased-one", "user:kept-one"] {
        tenant.until_refusal_is_stored(user, 2).await;
    }
    tenant.api.post(&format!("{erased}/confirm"), json!({"comment": "Spoke to erased-one"})).await.expect(200);
    tenant.api.post(&format!("{kept}/dismiss"), json!({"abusive": true})).await.expect(200);

    let pages = ["/audit", "/false-positives", "/stats/callers", "/stats/timeline?subject=198.51.100.7"];
    let naming = async |user: &str| {
        let mut found = 0;
        for page in pages {
            found += usize::from(tenant.api.get(page).await.expect(200).to_string().contains(user));
        }
        found
    };
    assert_eq!(naming("erased-one").await, pages.len());
    tenant.api.post("/callers/erase", json!({"subject": "user:erased-one"})).await.expect(204);
    assert_eq!((naming("erased-one").await, naming("kept-one").await), (0, pages.len()));
    let shell = tenant.api.get(&erased).await.expect(200);
    assert_eq!(
        json!([shell["state"], shell["subject"], shell["reports"], shell["requests_kept"]]),
        json!(["confirmed", null, [], 0])
    );

    eventually("all is counted", async || tenant.api.get("/stats/summary").await.json["requests"] == 4).await;
    tenant.api.delete("/traffic").await.expect(204);
    assert_eq!((naming("kept-one").await, &tenant.api.get("/stats/summary").await.json["requests"]), (0, &json!(0)));
}

#[tokio::test]
async fn a_fix_for_an_address_cuts_no_paying_user_behind_it() {
    let tenant = Tenant::new(&format!("{POLICY}\ntiers: [{{name: pro, multiplier: 100}}]")).await;
    let case = case(&tenant, &refusal(&tenant, json!({})).await).await;
    tenant.api.post(&format!("{case}/confirm"), json!({"fix": "override"})).await.expect(200);
    tenant.settle().await;
    assert_eq!(tenant.check(json!({})).await.expect(200)["limit"], 2);
    assert_eq!(tenant.check(json!({"user": "42", "tier": "pro"})).await.expect(200)["limit"], 100);
}

#[tokio::test]
async fn a_fix_that_could_not_work_is_not_made() {
    let tenant = Tenant::new(POLICY).await;
    tenant.api.put("/overrides/ban", json!({"subject": "user:42", "block": true, "reason": "Fraud"})).await.expect(200);
    tenant.settle().await;
    let blocked = case(&tenant, &tenant.check(json!({"user": "42"})).await.expect(403)).await;
    assert!(
        tenant.api.post(&format!("{blocked}/confirm"), json!({"fix": "allowlist"})).await.expect(409)["detail"]
            .as_str()
            .unwrap()
            .contains("`ban`")
    );

    for (bytes, offers) in [(256, 3), (257, 1)] {
        let case = case(&tenant, &refusal(&tenant, json!({"user": "u".repeat(bytes)})).await).await;
        assert_eq!(tenant.api.get(&case).await.expect(200)["offers"].as_array().unwrap().len(), offers);
    }
}
