//! Memory over a long run, with edits and ever new callers. `scripts/drill --soak` runs it.

use super::site::*;
use crate::support::*;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{task::JoinSet, time::interval};

const SAMPLES: u32 = 40;
const CALLERS: u32 = 16;
const REQUESTS_PER_SECOND: u32 = 2_000;
/// Windows are short, so that counters come and go many times over.
const POLICY: &str = "
rules:
  - {name: global, key: [], limit: 100000000, window: 1m}
  - {name: api, key: [ip], limit: 8, window: 10s}
  - {name: log, key: [user], limit: 20, window: 5s, algorithm: sliding_log}
  - {name: bucket, key: [user, path], limit: 5, window: 5s, algorithm: token_bucket}
  - {name: fixed, key: [ip, route], limit: 50, window: 20s, algorithm: fixed_window}";

async fn keep_calling(checks: Vec<Client>, sent: Arc<AtomicU64>) {
    let mut pace = interval(CALLERS * Duration::from_secs(1) / REQUESTS_PER_SECOND);
    loop {
        pace.tick().await;
        // Each caller makes ten requests, two of them too many, and is never seen again.
        let caller = sent.fetch_add(1, Relaxed) / 10;
        let ip = format!("2001:db8:{:x}:{:x}::1", caller >> 16, caller & 0xffff);
        let request =
            json!({"ip": ip, "user": caller.to_string(), "path": format!("/items/{}", rand::random::<u32>())});
        let reply = checks[caller as usize % checks.len()].post("", request).await;
        assert!(matches!(reply.status, 200 | 429), "{reply:?}");
    }
}

async fn keep_editing(api: Client) {
    let mut pace = interval(Duration::from_millis(500));
    for edit in 0_u64.. {
        pace.tick().await;
        let rule = json!({"key": [], "limit": 100_000_000 + edit, "window": "1m"});
        api.put("/rules/global", rule).await.expect(200);
        let grant = json!({"subject": format!("user:vip-{edit}"), "exempt": true, "reason": "A soak"});
        assert!(api.put(&format!("/overrides/{}", edit % 50), grant).await.status < 300);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "takes 20 minutes"]
async fn memory_stays_flat() {
    let minutes: u64 = std::env::var("DRILL_MINUTES").map_or(20, |minutes| minutes.parse().unwrap());
    let redis = flavour().start("");
    let site = Site::new(&flavour().url_of(&redis));
    let ((control, limiter), sent, mut work) = (site.start(), Arc::<AtomicU64>::default(), JoinSet::new());
    let mut checks = Vec::new();
    for _ in 0..3 {
        let tenant = new_tenant(&control, &limiter, POLICY).await;
        checks.push(limiter.check(&tenant));
        work.spawn(keep_editing(tenant.api));
    }
    (0..CALLERS).for_each(|_| drop(work.spawn(keep_calling(checks.clone(), sent.clone()))));

    println!("seconds   requests   limiter   control     Redis  (MiB resident)");
    let (started, mut samples) = (Instant::now(), Vec::new());
    for nth in 1..=SAMPLES {
        tokio::time::sleep_until((started + Duration::from_secs(60 * minutes) * nth / SAMPLES).into()).await;
        assert!(work.try_join_next().is_none(), "a caller or an editor has failed");
        let sizes =
            [&limiter.process, &control.process, &redis.process].map(|own| own.resident_bytes() as f64 / 1_048_576.0);
        let [limiter, control, redis] = sizes;
        println!(
            "{:>7} {:>10} {limiter:>9.1} {control:>9.1} {redis:>9.1}",
            started.elapsed().as_secs(),
            sent.load(Relaxed)
        );
        samples.push(sizes);
    }

    // The first quarter is for warming up. Jobs come in bursts, so medians are compared.
    for (place, name) in ["limiter", "control plane", "Redis"].into_iter().enumerate() {
        let [early, late] = [1, 3].map(|quarter| {
            let mut sizes: Vec<f64> =
                samples.chunks(samples.len() / 4).nth(quarter).unwrap().iter().map(|all| all[place]).collect();
            sizes.sort_by(f64::total_cmp);
            sizes[sizes.len() / 2]
        });
        println!("{name}: {early:.1} MiB in the second quarter, {late:.1} MiB in the last");
        assert!(late <= early * 1.1 + 4.0, "the memory of the {name} grows");
    }
}
