//! What pages need of a front end: refusals that another origin can read, and WebSockets.

use super::Site;
use crate::support::*;
use std::process::Command;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

/// Each POST needs a preflight, and carries a cookie.
const PAGE: &str = r#"<body><script>
document.cookie = "session=1";
const lines = [1, 2, 3, 4].map((nth) => {
  const call = new XMLHttpRequest();
  call.open("POST", "API/orders?nth=" + nth, false);
  call.withCredentials = true;
  call.setRequestHeader("content-type", "application/json");
  try { call.send("{}"); } catch { return "unreadable"; }
  const shown = (name) => call.getResponseHeader(name);
  const { outcome = "served" } = JSON.parse(call.responseText);
  return [call.status, outcome, shown("x-ratelimit-remaining"), shown("retry-after") > 0, shown("x-own")].join("/");
});
document.body.textContent = lines.join(" ");
</script>"#;

pub async fn a_page_of_another_origin_gets_its_whole_quota_and_reads_the_refusal(site: &Site) {
    let known = ["chromium-browser", "google-chrome"].into_iter().find(|name| which::which(name).is_ok());
    let Some(browser) = known.or_else(|| is_installed("chromium").then_some("chromium")) else { return };
    site.enforce("rules: [{name: pages, key: [ip], limit: 2, window: 1h}]").await;
    let (origin, profile) = (testkit::Web::start().await, Scratch::default());
    let mut chromium = Command::new(browser);
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--dump-dom"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.arg(origin.page("/", &PAGE.replace("API", &site.url)));
    let output = tokio::task::spawn_blocking(move || chromium.output().unwrap()).await.unwrap();

    // Traefik hands an allowed request's headers only to the backend.
    let [first, second] = if site.kind.is_some_and(Kind::is_traefik) { ["", ""] } else { ["1", "0"] };
    let due =
        format!("200/served/{first}/false/yes 200/served/{second}/false/yes 429/limited/0/true/ 429/limited/0/true/");
    assert!(String::from_utf8_lossy(&output.stdout).contains(&due), "{output:?}");
}

pub async fn a_flood_of_preflights_is_bounded_and_spends_no_quota(site: &Site) {
    site.enforce("rules: [{name: flood, match: {methods: [POST]}, key: [ip], limit: 1, window: 1h}]").await;
    let preflight = site.client.with("origin", "https://example.org").with("access-control-request-method", "POST");
    for nth in 1..=64 {
        assert_eq!(preflight.call("OPTIONS", "/").await.status, if nth <= 62 { 200 } else { 429 }, "{nth}");
    }
    site.client.post("/", json!({})).await.expect(200);
}

pub async fn only_a_trusted_site_reads_a_refusal_that_went_with_cookies(site: &Site) {
    site.enforce(
        "trusted_origins: ['https://App.example.org/']\nrules: [{name: shut, key: [ip], limit: 0, window: 1h}]",
    )
    .await;
    for (origin, cookie, credentials) in [
        ("https://example.net", "", "true"),
        ("https://example.net", "a=1", ""),
        ("https://app.example.org", "a=1", "true"),
    ] {
        let page = site.client.with("origin", origin).with("sec-fetch-site", "cross-site");
        let refused = if cookie.is_empty() { page } else { page.with("cookie", cookie) }.get("/").await;
        let allowed = ["origin", "credentials"].map(|what| refused.header(&format!("access-control-allow-{what}")));
        assert_eq!((refused.status, allowed), (429, [origin, credentials]));
    }
}

/// The lines up to the first blank one, in lower case.
async fn head(stream: &mut BufReader<TcpStream>) -> String {
    let mut head = String::new();
    while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
    head.to_lowercase()
}

/// Takes any upgrade, and echoes whatever follows it.
async fn echo(listener: TcpListener) {
    while let Ok((stream, _)) = listener.accept().await {
        let mut stream = BufReader::new(stream);
        let request = head(&mut stream).await;
        let connection = request.lines().find(|line| line.starts_with("connection:"));
        let upgrade = request.lines().find(|line| line.starts_with("upgrade:"));
        if let Some(upgrade) = upgrade.filter(|_| connection.is_some_and(|line| line.contains("upgrade"))) {
            let accepted = format!("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n{upgrade}\r\n\r\n");
            stream.write_all(accepted.as_bytes()).await.unwrap();
            let (mut from, mut to) = tokio::io::split(stream);
            tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
        } else {
            _ = stream
                .write_all(b"HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .await;
        }
    }
}

pub async fn a_websocket_is_counted_and_then_carries_data(site: &Site, wiring: &Wiring) {
    site.enforce("rules: [{name: sockets, match: {paths: [/socket]}, key: [ip], limit: 1, window: 1h}]").await;
    let backend = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let wiring = wiring.with("BACKEND_PORT", backend.local_addr().unwrap().port());
    tokio::spawn(echo(backend));
    let proxy = wiring.start().await;
    let open = async |path: &str, protocol: &str| {
        let mut stream = BufReader::new(TcpStream::connect(&proxy.url["http://".len()..]).await.unwrap());
        let handshake = format!(
            "GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: {protocol}\r\n\
             Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        );
        stream.write_all(handshake.as_bytes()).await.unwrap();
        (head(&mut stream).await, stream)
    };
    let (answer, mut socket) = open("/socket", "websocket").await;
    assert!(answer.starts_with("http/1.1 101"), "{answer}");
    socket.write_u32(7).await.unwrap();
    assert_eq!(socket.read_u32().await.unwrap(), 7);
    assert!(open("/socket", "websocket").await.0.starts_with("http/1.1 429"));

    // Within HTTP/2 any number of requests would pass uncounted. So the backend gets a plain one, which is counted.
    for protocol in ["h2c", "H2C"] {
        let (answer, _) = open("/", protocol).await;
        assert!(answer.starts_with("http/1.1 426"), "{protocol}: {answer}");
    }
    assert!(open("/socket", "h2c").await.0.starts_with("http/1.1 429"));
}
