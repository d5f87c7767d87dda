//! Postgres fails over, and no connection to the old server is ever told.

use super::{load::Load, measure, site::*};
use crate::support::*;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, sink},
    net::{TcpListener, TcpStream},
};

/// For the watchdog's next question, its patience, and the grace that work then gets.
const NOTICING: Duration = Duration::from_secs(1 + 5 + 4 + 1);
/// All that a driver sends to test a connection.
const PING: &[u8] = b"S\0\0\0\x04";

/// Even while a server is up, and odd between one server and the next.
type Era = Arc<AtomicU64>;

async fn relay(listener: TcpListener, postgres: String, era: Era) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(carry(client, postgres.clone(), era.clone()));
    }
}

/// Once its era is over, a connection falls silent in the middle of a query, which is the worst moment.
async fn carry(mut client: TcpStream, postgres: String, era: Era) -> std::io::Result<u64> {
    let (own, mut server) = (era.load(Relaxed), TcpStream::connect(postgres).await?);
    let ((mut questions, mut to_client), (mut answers, mut to_server)) = (client.split(), server.split());
    let ask = async {
        let mut bytes = vec![0; 1 << 16];
        loop {
            let length = questions.read(&mut bytes).await?;
            if length == 0 || !own.is_multiple_of(2) || (era.load(Relaxed) != own && &bytes[..length] != PING) {
                return Ok(0);
            }
            to_server.write_all(&bytes[..length]).await?;
        }
    };
    tokio::select! {
        ended = ask => ended,
        ended = copy(&mut answers, &mut to_client) => ended,
    }?;
    drop(server);
    copy(&mut client, &mut sink()).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_postgres_failover_leaves_connections_hanging() {
    let redis = flavour().start("");
    let (mut site, era) = (Site::new(&flavour().url_of(&redis)), Era::default());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut url = url::Url::parse(&POSTGRES.url(&site.database)).unwrap();
    let postgres = format!("127.0.0.1:{}", url.port().unwrap());
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(relay(listener, postgres, era.clone()));
    let (control, limiter) = site.set("TIDEGATE_DATABASE_URL", url).start();
    let tenant = new_tenant(&control, &limiter, COUNTED).await;
    let load = Load::on(&[limiter.check(&tenant)], "/").await;
    let edit = || tenant.api.put("/rules/api", json!({"key": ["ip"], "limit": 2_000_000, "window": "1d"}));

    era.store(1, Relaxed);
    let lost_at = Instant::now();
    let (edited, read, status) = tokio::join!(
        edit().into_future(),
        tenant.api.get("/policy").into_future(),
        tenant.nobody.get("/status").into_future()
    );
    measure("calls fail", lost_at.elapsed(), NOTICING);
    for reply in [edited, read] {
        assert!(reply.expect(503)["detail"].as_str().unwrap().starts_with("Postgres is unavailable"));
    }
    assert_eq!(status.expect(200)["postgres"], false);

    era.store(2, Relaxed);
    let promoted_at = Instant::now();
    eventually("an edit is taken", async || edit().await.status == 200).await;
    measure("edits are taken again", promoted_at.elapsed(), 2 * NOTICING);
    // Only the job that publishes can make up for this, and only the one that stores counts for the rest.
    let answers = load.stop().await;
    expect_counted(&tenant, answers.expect(&[200]).all().count()).await;
    redis.run::<()>("FLUSHALL");
    let newcomer = site.add("limiter");
    eventually("the rules are published again", async || limit_at(&newcomer, &tenant).await == 2_000_000).await;
}
