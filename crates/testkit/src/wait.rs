//! Waiting for something to happen, without assuming how long it takes.

use std::time::{Duration, Instant};

/// Only a failing test waits this long. On a crowded machine, simulating the demo's history takes over a minute.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(20);

/// Asks again until the answer is yes. `what` completes "gave up waiting until".
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(POLL).await;
    }
}

/// [`eventually`], outside a runtime.
pub fn block_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(POLL);
    }
}
