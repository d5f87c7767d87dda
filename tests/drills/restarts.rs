//! Processes are replaced one by one, as for an upgrade or a new secret.

use super::{load::Load, site::*};
use crate::support::*;
use std::process::Command;
use testkit::{Port, Signer, Web};

/// The shipped configuration, with a line for each limiter.
fn start_nginx(site: &Site, limiters: &[Member], tenant: &Tenant, backend: &Web) -> (Process, Port) {
    let port = Port::reserve();
    let servers: Vec<_> = limiters.iter().map(|limiter| limiter.port.address()).collect();
    let mut configuration = include_str!("../../deploy/nginx/tidegate.conf").to_owned();
    for (name, value) in [
        ("${LIMITER_HOST}:${LIMITER_PORT}", &*servers.join(" max_fails=0;\n    server ")),
        ("${BACKEND_HOST}:${BACKEND_PORT}", backend.url.trim_start_matches("http://")),
        ("${PROXY_HOST}:${PROXY_PORT}", &port.address()),
        ("${TENANT}", &tenant.slug),
        ("${CHECK_KEY}", &tenant.check_key),
        ("${CHECK_TIMEOUT}", "60s"),
    ] {
        configuration = configuration.replace(name, value);
    }
    site.scratch.write("tidegate.conf", configuration);
    site.scratch.write("nginx.conf", include_str!("../../deploy/nginx/nginx.conf"));
    let mut nginx = Command::new("nginx");
    nginx.arg("-p").arg(site.scratch.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
    let process = Process::start(&site.scratch, &mut nginx);
    testkit::block_until("nginx listens", || std::net::TcpStream::connect(port.address()).is_ok());
    (process, port)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn limiters_behind_nginx_are_restarted_in_turn() {
    let (redis, backend) = (flavour().start(""), Web::start().await);
    let site = Site::new(&flavour().url_of(&redis));
    let (control, mut limiters) = (site.add("control"), [site.add("limiter"), site.add("limiter")]);
    let tenant = new_tenant(&control, &limiters[0], COUNTED).await;
    backend.serve("/", "{}");
    let (_nginx, port) = start_nginx(&site, &limiters, &tenant, &backend);
    let public = Client::new(&format!("http://{}", port.address()));
    let load = Load::of(move |_| public.get("/")).await;

    for limiter in &mut limiters {
        limiter.stop();
        load.next().await;
        site.restart(limiter);
        eventually("it is ready", async || Client::new(&limiter.url()).get("/readyz").await.status == 200).await;
        load.next().await;
    }
    let requests = load.stop().await.expect(&[200]).all().count();
    println!("{requests:>10}     requests, none failed");
    expect_counted(&tenant, requests).await;
    assert_eq!(tenant.check(json!({"ip": "127.0.0.1", "peek": true})).await.json["remaining"], 1_000_000 - requests);
}

const NEW_SECRET: &str = "the secret to which a drill rotates";
const SIGNING_KEY: &str = "a stored secret that signs end users' tokens";
const BY_TOKEN: &str = "
jwt: [{issuer: auth, secret: signing}]
rules:
  - {name: api, key: [user], limit: 1000000, window: 1d}
  - {name: closed, match: {paths: [/closed]}, key: [ip], limit: 0, window: 1d}";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_secret_is_rotated() {
    let redis = flavour().start("");
    let mut site = Site::new(&flavour().url_of(&redis));
    let (mut control, mut limiter) = site.start();
    let tenant = new_tenant(&control, &limiter, "").await;
    tenant.api.put("/secrets/signing", json!({"value": SIGNING_KEY})).await.expect(204);
    tenant.api.call("PUT", "/policy").body(BY_TOKEN).await.expect(200);
    tenant.settle().await;
    let member = tenant.member("viewer").await.under(&tenant.path);
    let refusal = tenant.check(json!({"path": "/closed"})).await.expect(429);
    let decision = format!("/decisions/{}", refusal["decision_id"].as_str().unwrap());
    let check = limiter.check(&tenant);
    let as_user = move |user: usize| {
        let claims = json!({"iss": "auth", "sub": user.to_string(), "exp": chrono::Utc::now().timestamp() + 3_600});
        let token = Signer::Secret(SIGNING_KEY.into()).token("k", &claims);
        check.post("", json!({"ip": "192.0.2.1", "headers": {"authorization": format!("Bearer {token}")}}))
    };

    // In each step a limiter keeps deciding while the control plane is restarted, and then follows.
    let (mut requests, new) = (0, limiter::Keyring::new(NEW_SECRET).fingerprint());
    for (secret, fallback) in [(SECRET, NEW_SECRET), (NEW_SECRET, SECRET), (NEW_SECRET, "")] {
        let load = Load::of(as_user.clone()).await;
        site.set("TIDEGATE_SECRET", secret).set("TIDEGATE_FALLBACK_SECRET", fallback);
        control.stop();
        site.restart(&mut control);
        tenant.api.put("/tiers/pro", json!({"multiplier": 2 + site.settings.len()})).await.expect(200);
        tenant.settle().await;
        let answers = load.stop().await;
        assert_eq!(answers.expect(&[200]).forgotten(), 0);
        requests += answers.all().count();
        limiter.stop();
        site.restart(&mut limiter);
        tenant.settle().await;

        member.get(&decision).await.expect(if fallback.is_empty() { 401 } else { 200 });
        if fallback == NEW_SECRET {
            let hasty = site.command(&["control", "--secret", NEW_SECRET, "--fallback-secret", ""]).output().unwrap();
            assert!(String::from_utf8_lossy(&hasty.stderr).contains("TIDEGATE_FALLBACK_SECRET"), "{hasty:?}");
        } else if fallback == SECRET {
            site.expect_finding("secret_rotating", &format!("Everything is sealed with secret {new}")).await;
            tenant.settle().await;
        }
    }
    let mut spent = 0;
    for user in 0..4 {
        spent += 999_999 - as_user(user).await.expect(200)["remaining"].as_u64().unwrap();
    }
    assert_eq!(spent, requests as u64, "the stored secret still opens, and counters went on");

    site.set("TIDEGATE_SECRET", SECRET);
    let _straggler = site.add("limiter");
    site.expect_finding("secrets_differ", "lacks a secret").await;
    site.expect_finding("limiter_behind", "TIDEGATE_SECRET").await;
}
