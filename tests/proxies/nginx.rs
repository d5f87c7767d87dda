//! nginx's own traps.

use crate::support::*;
use std::process::Command;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn internal_redirects_are_charged_once_and_its_own_answers_stay_its_own() {
    if !Kind::Nginx.is_installed() {
        return;
    }
    let tenant = Tenant::new("rules: [{name: api, match: {paths: [/app/*]}, key: [ip], limit: 4, window: 1h}]").await;
    let backend = Backend::start();
    let locations = "location /app/first { try_files /no-such-file /app/second; }
        location /app/second { try_files /no-such-file /index; }
        location /app/upload { client_max_body_size 4m; proxy_pass http://tidegate_backend; }
        location /private { deny all; }
        location / {";
    let wiring = Wiring::new(Kind::Nginx, &tenant, &Installation::shared().limiter_url, &backend.url);
    let proxy = wiring.editing("location / {", locations).start().await;
    let client = Client::new(&proxy.url);

    for left in ["3", "2", "1"] {
        let reply = client.get("/app/first").await;
        assert_eq!((reply.status, reply.header("x-ratelimit-remaining")), (200, left), "{reply:?}");
    }
    assert_eq!(client.call("PUT", "/app/upload").body(vec![0; 2 << 20]).await.expect(200)["bytes"], 2 << 20);
    client.get("/app/first").await.expect(429);
    assert_eq!(client.get("/app/data.html").await.header("content-type"), "application/problem+json");

    let private = client.get("/private").await;
    assert_eq!((private.status, private.header("content-type")), (403, "text/html"));
    client.get("/_tidegate").await.expect(404);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_manuals_first_steps_lead_to_a_429() {
    if !(Kind::Nginx.is_installed() && is_installed("curl")) {
        return;
    }
    let manual = std::fs::read_to_string(repository("docs/integrations.md")).unwrap();
    let mut blocks = manual.split("```sh").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let tenant = Tenant::new(include_str!("../../crates/policy/templates/per-endpoint.yaml")).await;
    let (backend, scratch, port) = (Backend::start(), Scratch::default(), Port::reserve());
    std::os::unix::fs::symlink(repository("deploy"), scratch.path().join("deploy")).unwrap();
    let wiring = Wiring::new(Kind::Nginx, &tenant, &Installation::shared().limiter_url, &backend.url);
    let shell = |script: String| {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &script]).current_dir(scratch.path());
        bash.envs(wiring.with("PROXY_PORT", &port).with("no_proxy", "*").values);
        bash
    };

    // So that stopping the shell stops nginx.
    let _nginx = Process::start(&scratch, &mut shell(blocks.next().unwrap().replace("nginx -p", "exec nginx -p")));
    wait_for_port(&port);
    let output = shell(blocks.next().unwrap().replace(":8000", &format!(":{port}"))).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "200\n".repeat(10) + "429\n");
}
