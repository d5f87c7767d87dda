//! What a client gets when something behind the proxy is wrong.

use super::Site;
use crate::support::*;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use tokio::net::{TcpListener, TcpStream};

pub const POLICY: &str = "rules:
  - {name: strict, match: {paths: [/strict]}, key: [ip], limit: 1000, window: 1h}
  - {name: lenient, match: {paths: [/lenient]}, key: [ip], limit: 1000, window: 1h, on_store_failure: allow}
  - {name: closed, match: {paths: [/closed]}, key: [ip], limit: 0, window: 1h}";

const ORIGIN: &str = "https://example.org";

async fn from_a_page(client: &Client, path: &str) -> Reply {
    client.with("origin", ORIGIN).get(path).await
}

#[track_caller]
fn assert_outage(reply: &Reply) {
    assert_eq!(reply.expect(503)["outcome"], "unavailable");
    assert_eq!((reply.header("retry-after"), reply.header("content-type")), ("1", "application/problem+json"));
    assert_eq!(reply.header("access-control-allow-origin"), ORIGIN);
}

pub async fn a_wrong_key_is_an_outage(wiring: &Wiring) {
    let proxy = wiring.with("CHECK_KEY", "not-a-key").start().await;
    assert_outage(&from_a_page(&Client::new(&proxy.url), "/").await);
}

pub async fn a_limiter_that_is_down_is_passed_over(wiring: &Wiring) {
    let closed = Port::reserve();
    let proxy = wiring.also_asking(&closed.address()).start().await;
    let client = Client::new(&proxy.url);
    for _ in 0..10 {
        assert_eq!(client.post("/strict", json!("body")).await.expect(200)["bytes"], 6);
    }
}

pub async fn connections_are_reused(wiring: &Wiring, limiter_url: &str) {
    let (relay, opened) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let wiring = wiring.asking(&relay.local_addr().unwrap().to_string());
    let (limiter, count) = (limiter_url["http://".len()..].to_owned(), opened.clone());
    tokio::spawn(async move {
        while let Ok((mut from, _)) = relay.accept().await {
            count.fetch_add(1, Relaxed);
            let mut to = TcpStream::connect(&limiter).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
        }
    });
    let proxy = wiring.start().await;
    let client = Client::new(&proxy.url);
    for _ in 0..20 {
        client.post("/strict", json!({})).await.expect(200);
        client.post("/closed", json!({})).await.expect(429);
    }
    // Not one, since each of nginx's workers has its own.
    assert!(opened.load(Relaxed) < 10, "{opened:?} connections for 40 requests");
}

pub async fn without_redis_each_rule_does_as_it_says(site: &mut Site) {
    site.installation.process.signal(Signal::SIGINT);
    site.installation.process.wait();
    assert_outage(&from_a_page(&site.client, "/strict").await);
    site.client.get("/lenient").await.expect(200);
    site.client.get("/unlimited").await.expect(200);
}

pub async fn without_a_limiter_it_fails_closed_or_open(site: &Site, wiring: &Wiring, mut limiter: Process) {
    let failing_open = wiring.failing_open().start().await;
    let open = Client::new(&failing_open.url);
    open.get("/closed").await.expect(429);
    let crowd = (0..100).fold(open.clone(), |client, n| client.with(format!("x-header-{n}").leak(), "x"));
    let status = crowd.get("/closed").await.status;
    assert!((400..500).contains(&status), "too many headers for the limiter gave {status}");

    limiter.signal(Signal::SIGSTOP);
    let impatient = wiring.with("CHECK_TIMEOUT", "1s").start().await;
    // Until its health check has failed, Traefik answers 502 or 504.
    let is_traefik = site.kind.is_some_and(Kind::is_traefik);
    let comes_to = async |client: &Client, status| {
        let has_come = async || match client.get("/closed").await.status {
            502 | 504 if is_traefik => false,
            other => {
                assert_eq!(other, status);
                true
            }
        };
        eventually("the proxy has noticed", has_come).await;
    };
    comes_to(&Client::new(&impatient.url), 503).await;

    limiter.signal(Signal::SIGKILL);
    limiter.wait();
    comes_to(&site.client, 503).await;
    // Traefik cannot make up a body.
    if !is_traefik {
        assert_outage(&from_a_page(&site.client, "/unlimited").await);
    }
    comes_to(&open, 200).await;
    assert_eq!(open.post("/closed", json!("body")).await.expect(200)["bytes"], 6);
}
