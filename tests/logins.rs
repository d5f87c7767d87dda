//! The login calls and challenges as apps meet them, and what admins see and do about them.

use crate::support::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::collections::BTreeMap;
use testkit::{Web, solve};

const ALICE: &str = "alice@example.com";

fn attempt(account: &str, nth: u8) -> Value {
    json!({"account": account, "ip": format!("198.51.100.{nth}")})
}

fn with(mut body: Value, field: &str, value: impl Into<Value>) -> Value {
    body[field] = value.into();
    body
}

async fn fail(app: &Client, attempt: Value) {
    app.post("/check", attempt.clone()).await.expect(200);
    app.post("/result", with(attempt, "success", false)).await.expect(204);
}

#[tokio::test]
async fn support_sees_a_lock_and_lifts_it() {
    let tenant = Tenant::new("logins: [{name: password, lock_after: 2, lock_for: 1h}]").await;
    let (app, login) = (tenant.login("password"), tenant.api.under("/logins/password"));
    for account in ["<b>bob", "<b>bob", "Alice@example.com", " alice@example.com"] {
        fail(&app, attempt(account, 1)).await;
    }
    let refused = app.post("/check", attempt(ALICE, 2)).await;
    assert_eq!((&refused.expect(423)["outcome"], refused.header("cache-control")), (&json!("locked"), "no-store"));
    assert_eq!(refused.header("retry-after"), refused.json["retry_after"].to_string());

    assert_eq!(tenant.api.get("/logins").await.json["items"][0]["locked_accounts"], 2);
    let first = login.get("/locks?limit=1").await.expect(200);
    let second = login.get(&format!("/locks?limit=1&cursor={}", first["next"].as_str().unwrap())).await.expect(200);
    assert_eq!([each(&first["items"], "account"), each(&second["items"], "account")], [[ALICE], ["<b>bob"]]);
    assert_eq!(second["next"], Value::Null);
    assert_eq!(login.get("/locks?account=ALICE@example.com").await.json["items"], first["items"]);
    for part in ["LICE", "alice@example.com"] {
        assert_eq!(login.get(&format!("/locks?q={part}")).await.json["items"], first["items"]);
    }

    login.post("/unlock", json!({"account": " "})).await.expect(422);
    login.post("/unlock", json!({"account": "ALICE@example.com"})).await.expect(204);
    app.post("/check", attempt(ALICE, 2)).await.expect(200);
    assert_eq!(each(&login.get("/locks").await.json["items"], "account"), ["<b>bob"]);
    tenant.api.get("/logins/pasword/locks").await.expect(404);
}

#[tokio::test]
async fn erasing_a_user_reaches_their_account() {
    let tenant = Tenant::new("logins: [{name: password, lock_after: 1}]").await;
    tenant.api.post("/logins/password/unlock", json!({"account": ALICE})).await.expect(204);
    fail(&tenant.login("password"), attempt(ALICE, 1)).await;
    let traces = async || [tenant.api.get("/audit").await, tenant.api.get("/logins/password/locks").await];
    assert!(traces().await.iter().all(|reply| reply.text.contains(ALICE)));
    tenant.api.post("/callers/erase", json!({"subject": "user:Alice@example.com"})).await.expect(204);
    assert!(traces().await.iter().all(|reply| reply.status == 200 && !reply.text.contains(ALICE)));
}

#[tokio::test]
async fn bad_calls_say_what_is_wrong() {
    let (tenant, stranger) = (Tenant::new("logins: [{name: password}]").await, Tenant::new("").await);
    let app = tenant.login("password");
    for (call, body, pointer) in [
        ("/check", json!({"ip": "198.51.100.1"}), "/account"),
        ("/check", json!({"account": ALICE, "ip": "nowhere"}), "/ip"),
        ("/check", with(attempt(ALICE, 1), "acount", "x"), "/acount"),
        ("/check", with(attempt(ALICE, 1), "success", false), "/success"),
        ("/result", attempt(ALICE, 1), "/success"),
        ("/result", with(attempt(ALICE, 1), "success", "no"), "/success"),
    ] {
        assert_eq!(app.post(call, body).await.expect(400)["errors"][0]["pointer"], pointer);
    }
    app.with_key(&stranger.check_key).post("/check", attempt(ALICE, 1)).await.expect(401);
    tenant.login("pasword").post("/check", attempt(ALICE, 1)).await.expect(404);
    app.get("/check").await.expect(405);
    // Whatever an end user types is a name.
    for name in [json!(42), json!(null), json!("\0{a}"), json!("é".repeat(30_000))] {
        fail(&app, with(attempt("", 1), "account", name)).await;
    }
}

#[tokio::test]
async fn an_admin_switches_challenges_on_and_off_and_sees_the_counts() {
    let tenant = Tenant::new("logins: [{name: password}]\nrules: [{name: all, key: [], limit: 0, window: 1m}]").await;
    let (app, login) = (tenant.login("password"), tenant.api.under("/logins/password"));
    app.post("/result", with(attempt(ALICE, 1), "success", true)).await.expect(204);
    login.put("/challenge", json!({"expires_at": from_now(-5)})).await.expect(422);
    assert_eq!(each(&login.put("/challenge", json!({})).await.expect(200)["challenging"], "cause"), ["manual"]);
    tenant.settle().await;

    fail(&app, attempt(ALICE, 1)).await;
    let refusal = app.post("/check", attempt(ALICE, 2)).await.expect(403);
    assert_eq!((&refusal["outcome"], &refusal["challenge"]["provider"]), (&json!("challenge"), &json!("altcha")));
    // The makers' own solver takes the challenge as it is.
    let challenge: altcha::Challenge = serde_json::from_value(refusal["challenge"].clone()).unwrap();
    let solved: Value = serde_json::from_slice(&BASE64_STANDARD.decode(solve(&refusal["challenge"])).unwrap()).unwrap();
    let counter_start = solved["solution"]["counter"].as_u64().unwrap().saturating_sub(3) as u32;
    let options = altcha::SolveChallengeOptions { counter_start, ..altcha::SolveChallengeOptions::new(&challenge) };
    let payload = json!({"solution": altcha::solve_challenge(options).unwrap(), "challenge": challenge});
    fail(&app, with(attempt(ALICE, 2), "challenge_response", BASE64_STANDARD.encode(payload.to_string()))).await;

    assert_eq!(login.delete("/challenge").await.expect(200)["challenging"], json!([]));
    tenant.settle().await;
    app.post("/check", attempt(ALICE, 3)).await.expect(200);
    let audit = each(&tenant.api.get("/audit?limit=2").await.json["items"], "action");
    assert_eq!(audit, ["login.challenge_off", "login.challenge_on"]);

    let due =
        json!({"attempts": 4, "challenged": 1, "solved": 1, "locked": 0, "blocked": 0, "failures": 2, "successes": 1});
    eventually("the counts are stored", async || login.get("/series").await.json["total"] == due).await;
    for from in ["2020-01-01T00:00:00Z", from_now(-5 * 86_400).as_str().unwrap()] {
        let series = login.get(&format!("/series?from={from}")).await.expect(200);
        assert_eq!(each(&series["buckets"], "attempts").iter().filter_map(Value::as_u64).sum::<u64>(), 4);
    }
    assert!(tenant.api.get("/keys").await.json["items"][0]["last_used_at"].is_string());
    let metrics = tenant.limiter.with_key(OPERATOR_KEY).get("/metrics").await.text;
    assert!(metrics.contains(&format!(r#"logins_total{{tenant="{}",event="failure"}} 2"#, tenant.slug)), "{metrics}");
}

#[tokio::test]
async fn a_listed_caller_passes_by_a_solution_or_by_the_public_page() {
    let policy = "trusted_proxies: [127.0.0.1]\nlists: [{name: tor, action: challenge, entries: [198.51.100.7]}]";
    let tenant = Tenant::new(policy).await;
    let solution = solve(&tenant.check(json!({})).await.expect(403)["challenge"]);
    tenant.check(json!({"challenge_response": solution, "peek": true})).await.expect(403);
    tenant.check(json!({"challenge_response": solution})).await.expect(200);
    let challenge = tenant.check(json!({"challenge_response": solution})).await.expect(403)["challenge"].take();

    let query = serde_urlencoded::to_string([("return", "/cart"), ("response", &solve(&challenge))]).unwrap();
    let page = format!("/public/challenge/{}?{query}", tenant.slug);
    assert!(tenant.limiter.get(&page).await.text.contains("<h1>Checking your browser</h1>"));
    let cleared = tenant.limiter.with("x-forwarded-for", "198.51.100.7").get(&page).await;
    assert_eq!((cleared.status, cleared.header("location")), (303, "/cart"));
    tenant.check(json!({"headers": {"cookie": cleared.cookie("tidegate_clearance")}})).await.expect(200);
    tenant.limiter.get("/public/challenge/nobody").await.expect(404);
}

#[tokio::test(flavor = "multi_thread")]
async fn providers_verify_their_tokens_by_siteverify() {
    let web = Web::start().await;
    let url = web.serve("/siteverify", "");
    let installation = Installation::start(&["--siteverify-url", &url, "--allow-outbound", "127.0.0.1/32"]);
    for provider in ["turnstile", "hcaptcha", "recaptcha"] {
        let tenant = Tenant::of(&installation, "").await;
        tenant.api.put("/secrets/captcha", json!({"value": "s3cret&x=1"})).await.expect(204);
        let challenge = json!({"provider": provider, "site_key": "public", "secret": "captcha"});
        let logins = json!([{"name": "password", "challenge_after": 0}]);
        tenant.api.put("/policy", json!({"logins": logins, "challenge": challenge})).await.expect(200);
        tenant.settle().await;
        let app = tenant.login("password");
        let refusal = app.post("/check", attempt(ALICE, 1)).await.expect(403);
        assert_eq!(refusal["challenge"], json!({"provider": provider, "site_key": "public"}));

        let failed = |code: &str| json!({"success": false, "error-codes": [code]});
        for (token, reply, status) in [
            ("wrong", failed("invalid-input-response"), 403),
            ("any", failed("invalid-input-secret"), 503),
            ("any", json!("<html>"), 503),
            ("bot", json!({"success": true, "score": 0.1}), if provider == "recaptcha" { 403 } else { 200 }),
            ("a&b=c", json!({"success": true}), 200),
            // Even if the provider would take it again.
            ("a&b=c", json!({"success": true}), 403),
        ] {
            web.serve("/siteverify", reply);
            app.post("/check", with(attempt(ALICE, 1), "challenge_response", token)).await.expect(status);
        }
        let sent: BTreeMap<String, String> =
            serde_urlencoded::from_str(web.requests("/siteverify").last().unwrap()).unwrap();
        let due = json!({"remoteip": "198.51.100.1", "response": "a&b=c", "secret": "s3cret&x=1"});
        assert_eq!(json!(sent), if provider == "hcaptcha" { with(due, "sitekey", "public") } else { due });

        // A response that is not needed is not looked at.
        let asked = web.requests("/siteverify").len();
        app.post("/result", with(attempt(ALICE, 2), "success", true)).await.expect(204);
        app.post("/check", with(attempt(ALICE, 2), "challenge_response", "unasked")).await.expect(200);
        assert_eq!(web.requests("/siteverify").len(), asked);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_captcha_that_is_set_up_wrongly_is_not_the_visitors_fault_and_the_log_says_why() {
    let web = Web::start().await;
    let url = web.serve("/siteverify", "");
    let installation = Installation::start(&["--siteverify-url", &url, "--allow-outbound", "127.0.0.1/32"]);
    let tenant = Tenant::of(&installation, "").await;
    tenant.api.put("/secrets/captcha", json!({"value": "s3cret"})).await.expect(204);
    let challenge = json!({"provider": "hcaptcha", "site_key": "public", "secret": "captcha"});
    let logins = json!([{"name": "password", "challenge_after": 0}]);
    tenant.api.put("/policy", json!({"logins": logins, "challenge": challenge})).await.expect(200);
    tenant.settle().await;
    let answer = || tenant.login("password").post("/check", with(attempt(ALICE, 1), "challenge_response", "token"));

    for (status, code, due) in [
        ("400 Bad Request", "invalid-input-secret", 503),
        ("200 OK", "invalid-sitekey", 503),
        ("200 OK", "invalid-keys", 503),
        ("200 OK", "sitekey-secret-mismatch", 503),
        ("200 OK", "not-using-dummy-passcode", 503),
        ("200 OK", "timeout-or-duplicate", 403),
        ("400 Bad Request", "invalid-input-response", 403),
    ] {
        web.refuse("/siteverify", status, json!({"success": false, "error-codes": [code]}));
        assert_eq!([answer().await.status, answer().await.status], [due; 2], "{code}");
        assert_eq!(installation.process.output().matches(code).count(), 1, "{code} is logged once");
    }
    web.refuse("/siteverify", "500 Internal Server Error", json!({"success": true}));
    answer().await.expect(503);

    tenant.api.put("/secrets/captcha", json!({"value": "public"})).await.expect(204);
    tenant.settle().await;
    web.serve("/siteverify", json!({"success": false, "error-codes": ["invalid-input-response"]}));
    answer().await.expect(503);
    let log = installation.process.output();
    assert!(log.contains("the stored secret is the site key") && !log.contains("s3cret"), "{log}");
}
