//! Callers who open connections and begin requests, and never finish them.

use super::{private_servers::up_through, site::*};
use crate::support::*;
use futures_util::future::{join_all, select_all};
use std::time::Duration;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

/// Far past any deadline of the server's.
const FOR_EVER: Duration = Duration::from_secs(60);
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn send(url: &str, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(&url["http://".len()..]).await.unwrap();
    stream.write_all(bytes.as_ref()).await.unwrap();
    stream
}

/// All that the server says before it hangs up, which it must do.
async fn last_words(url: &str, bytes: String) -> String {
    let (mut stream, mut said) = (send(url, &bytes).await, Vec::new());
    let ended = timeout(FOR_EVER, stream.read_to_end(&mut said)).await;
    assert!(ended.is_ok(), "still open after {bytes:?}");
    String::from_utf8_lossy(&said).into()
}

fn head(call: &str, key: &str, framing: &str) -> String {
    format!(
        "{call} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nAuthorization: Bearer {key}\r\n{framing}\r\n\r\n"
    )
}

#[tokio::test]
async fn each_route_takes_a_body_of_the_size_that_it_needs() {
    let tenant = Tenant::new(COUNTED).await;
    let (nobody, api) = (&tenant.nobody, &tenant.api);
    for (client, method, path, limit) in [
        (nobody, "POST", "/session", "16 KiB"),
        (nobody, "POST", "/links/inspect", "16 KiB"),
        (nobody, "POST", "/links/accept", "16 KiB"),
        (api, "POST", "/keys", "64 KiB"),
        (api, "POST", "/callers/lookup", "64 KiB"),
        (api, "POST", "/drafts", "4 MiB"),
    ] {
        let announcing = client.with("content-length", "5000000").with("content-type", "application/json");
        let refusal = announcing.call(method, path).await.expect(413);
        assert_eq!(refusal["detail"], format!("The body must be at most {limit}."), "{path}");
    }
    // A body that announces no size is refused as it passes the limit, though it never ends.
    let endless = head("POST /api/v1/session", "", "Transfer-Encoding: chunked") + "400000\r\n" + &" ".repeat(17 << 10);
    let said = last_words(&Installation::shared().url, endless).await;
    assert!(said.starts_with("HTTP/1.1 413"), "{said}");
    let longest_password =
        format!(r#"{{"email": "{}", "password": "{}"}}"#, new_email(), r"\ud83d\ude00".repeat(1_000));
    nobody.with("content-type", "application/json").call("POST", "/session").body(longest_password).await.expect(401);
    api.put("/secrets/longest", json!({"value": "\u{1}".repeat(8_192)})).await.expect(204);
    let rules = (0..1_000).map(|nth| json!({"name": format!("rule-{nth}"), "description": "x".repeat(100), "match": {"paths": [format!("/{nth}")]}, "key": ["ip"], "limit": 1, "window": "1m"}));
    let policy = json!({"rules": Vec::from_iter(rules)});
    api.post("/drafts", json!({"policy": policy})).await.expect(201);
}

#[tokio::test]
async fn no_unfinished_request_keeps_its_connection() {
    let (site, tenant) = (Installation::shared(), Tenant::new(COUNTED).await);
    let under_tenant = |method: &str, path: &str| format!("{method} /api/v1{}{path}", tenant.path);
    tenant.api.put("/lists/feed", json!({"action": "block"})).await.expect(200);
    let (check, report) = (format!("POST /v1{}/check", tenant.path), "POST /public/report/nobody/nothing".to_owned());
    let calls = [
        (&site.url, "POST /api/v1/session".into(), "", 408),
        (&site.url, under_tenant("PUT", "/policy"), OPERATOR_KEY, 408),
        (&site.url, under_tenant("PUT", "/policy"), "unknown", 401),
        (&site.url, "GET /healthz".into(), "", 200),
        (&site.url, report, "", 404),
        (&site.limiter_url, check.clone(), &tenant.check_key, 408),
        (&site.limiter_url, check, "unknown", 401),
    ];
    let framings = [("Content-Length: 100", "{"), ("Transfer-Encoding: chunked", "1\r\n{\r\n")];
    let upload = (&site.url, under_tenant("PUT", "/lists/feed/import"), OPERATOR_KEY, 408);
    let stalls = calls.iter().flat_map(|call| framings.map(|framing| (call, framing))).chain([(&upload, framings[0])]);
    let http = join_all(stalls.map(async |((url, call, key, status), (framing, start))| {
        let said = last_words(url, head(call, key, framing) + start).await;
        assert!(said.starts_with(&format!("HTTP/1.1 {status}")), "{call}, {framing}: {said}");
    }));
    let silent = join_all(["", "PRI * HTTP"].map(|start| last_words(&site.grpc_url, start.into())));
    let call = async {
        let mut stream = send(&site.grpc_url, [PREFACE, &unfinished_call()].concat()).await;
        timeout(FOR_EVER, next_answer(&mut stream)).await.expect("the call is given up");
    };
    tokio::join!(http, silent, call);
}

/// The headers of a call to the rate limit service, in HTTP/2 and with no table of HPACK's.
fn unfinished_call() -> Vec<u8> {
    let path = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
    let fields = [(":method", "POST"), (":scheme", "http"), (":path", path), ("content-type", "application/grpc")];
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let block = fields.map(|(name, value)| [vec![0], text(name), text(value)].concat()).concat();
    [&(block.len() as u32).to_be_bytes()[1..], &[1, 4], &1_u32.to_be_bytes(), &block].concat()
}

/// Reads up to the next frame of headers.
async fn next_answer(stream: &mut TcpStream) {
    loop {
        let (length_and_kind, _flags) = (stream.read_u32().await.unwrap(), stream.read_u8().await.unwrap());
        let _stream = stream.read_u32().await.unwrap();
        stream.read_exact(&mut vec![0; length_and_kind as usize >> 8]).await.unwrap();
        if length_and_kind & 0xff == 1 {
            return;
        }
    }
}

#[tokio::test]
async fn one_tenants_unfinished_policies_take_turns_and_hold_up_no_other_tenant() {
    let (site, tenant) = (Installation::shared(), Tenant::new("").await);
    // Two, since one tenant in 256 shares its turns with this one.
    let others = [Tenant::new("").await, Tenant::new("").await];
    let begun = head(
        &format!("PUT /api/v1{}/policy", tenant.path),
        OPERATOR_KEY,
        "Content-Length: 2000000\r\nConnection: close",
    );
    let mut stalled = join_all((0..20).map(|_| send(&site.url, &begun))).await;
    let large = format!("{COUNTED}\n#{}", "x".repeat(100_000));
    let edits = others.iter().map(|other| other.api.call("PUT", "/policy").body(&large).into_future());
    select_all(edits).await.0.expect(200);

    // Only those whose turn it is are being read, so only they can be found to be late.
    let first = select_all(stalled.iter_mut().map(|stream| Box::pin(stream.read_u8())));
    drop(timeout(FOR_EVER, first).await.expect("one is given up"));
    tokio::time::sleep(Duration::from_secs(1)).await;
    let waiting = stalled.iter().filter(|stream| stream.try_read(&mut [0]).is_err()).count();
    assert!(waiting >= 4, "{waiting} are waiting");
}

#[tokio::test]
async fn idle_connections_keep_nobody_out_whatever_the_limit_on_open_files() {
    let hard_limit_has_room = rlimit::increase_nofile_limit(8_192).unwrap() >= 8_192;
    for limit in ["-Sn 1024", "-n 1024"] {
        let site = Installation::start_in(Scratch::default(), &mut up_through(&["sh"], &format!("ulimit {limit}")));
        for url in [&site.url, &site.limiter_url] {
            let mut idle = Vec::new();
            for _ in 0..1_100 {
                let (mut stream, mut answer) =
                    (send(url, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").await, [0; 1_024]);
                let length = timeout(FOR_EVER, stream.read(&mut answer)).await.expect("it is answered").unwrap();
                // A client would hang up when it is told to.
                if !String::from_utf8_lossy(&answer[..length]).contains("connection: close") {
                    idle.push(stream);
                }
            }
            Client::new(url).get("/readyz").await.expect(200);
            assert!(
                idle.len() == 1_100 || !(limit.starts_with("-S") && hard_limit_has_room),
                "{} were kept",
                idle.len()
            );
        }
    }
}
