//! The example apps that call the check API.

use crate::support::*;
use std::process::Command;

const POLICY: &str = "trusted_proxies: [127.0.0.1]
logins: [{name: password, lock_after: 2}]
rules: [{name: home, match: {paths: [/]}, key: [ip], limit: 1, window: 1h}]";

struct App {
    client: Client,
    _process: Process,
    _port: Port,
}

impl App {
    fn start(scratch: &Scratch, folder: &str, words: &[&str], settings: [&str; 3]) -> Self {
        let (mut command, port) = (Command::new(words[0]), Port::reserve());
        command.args(&words[1..]).current_dir(repository(folder));
        command.envs(["LIMITER_URL", "TENANT", "CHECK_KEY"].into_iter().zip(settings));
        command.envs(["PORT", "FLASK_RUN_PORT"].map(|name| (name, port.to_string()))).env("TIMEOUT_SECONDS", "60");
        let process = Process::start(scratch, command.envs([("PYTHONDONTWRITEBYTECODE", "1"), ("no_proxy", "*")]));
        wait_for_port(&port);
        Self { client: Client::new(&format!("http://127.0.0.1:{port}")), _process: process, _port: port }
    }
}

async fn relays_refusals_and_reports_logins(folder: &str, words: &[&str]) {
    if !is_installed(words[0]) {
        return;
    }
    let (tenant, scratch, limiter) =
        (Tenant::new(POLICY).await, Scratch::default(), &Installation::shared().limiter_url);
    let app = App::start(&scratch, folder, words, [limiter, &tenant.slug, &tenant.check_key]);
    let allowed = app.client.get("/").await;
    assert_eq!((&allowed.expect(200)["hello"], allowed.header("x-ratelimit-remaining")), (&json!("world"), "0"));
    let refused = app.client.with("origin", "https://example.org").get("/?again").await;
    assert_eq!(refused.header("access-control-allow-origin"), "https://example.org");
    assert_eq!(refused.expect(429)["retry_after"].to_string(), refused.header("retry-after"));
    assert_eq!(refused.header("content-type"), "application/problem+json");
    app.client.with("x-forwarded-for", "198.51.100.9").get("/").await.expect(200);

    let form = app.client.with("content-type", "application/x-www-form-urlencoded");
    // Only a reported success keeps these from counting as failures.
    let attempts = [("demo", 200), ("demo", 200), ("demo", 200), ("guess", 401), ("guess", 401), ("demo", 423)];
    for (password, status) in attempts {
        form.call("POST", "/login").body(format!("account=demo&password={password}")).await.expect(status);
    }

    let forgetful = testkit::Web::start().await;
    for call in ["check", "logins/password/check"] {
        forgetful.serve(&format!("/v1/tenants/shop/{call}"), "{}");
    }
    let app = App::start(&scratch, folder, words, [&forgetful.url, "shop", "a-key"]);
    let form = app.client.with("content-type", "application/x-www-form-urlencoded");
    form.call("POST", "/login").body("account=demo&password=demo").await.expect(503);
    assert_eq!(forgetful.requests("/v1/tenants/shop/logins/password/result").len(), 1, "its result was not counted");

    let closed = Port::reserve();
    let nowhere = format!("http://{}", closed.address());
    for settings in [[limiter, &tenant.slug, "not-a-key"], [&nowhere, &tenant.slug, &tenant.check_key]] {
        App::start(&scratch, folder, words, settings).client.get("/").await.expect(503);
    }
}

#[tokio::test]
async fn flask() {
    relays_refusals_and_reports_logins("examples/flask", &["flask", "run"]).await;
}

#[tokio::test]
async fn express() {
    relays_refusals_and_reports_logins("examples/express", &["node", "app.js"]).await;
}
