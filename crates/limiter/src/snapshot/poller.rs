//! Finds the snapshots whose notices were lost, or never sent. While nothing changes, it does the
//! same work for any number of tenants.

use super::{Cursor, Follower, publisher::fetch_head};
use crate::store::StoreError;
use futures_util::{StreamExt, stream};
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(500);
const SWEEP_PAUSE: Duration = Duration::from_millis(100);
const TENANTS_AT_ONCE: usize = 32;

struct Poller {
    follower: Arc<Follower>,
    /// Every change up to here has been looked at.
    cursor: Option<Cursor>,
    /// This limiter was taken for gone, so its reports may have been tidied away.
    must_report_all: bool,
}

pub(crate) async fn keep_polling(follower: Arc<Follower>) {
    let mut poller = Poller { follower: follower.clone(), cursor: None, must_report_all: false };
    let mut failing = false;
    loop {
        let result = poller.poll().await;
        match &result {
            Err(error) if !failing => tracing::warn!(%error, "cannot look for new rules; keeping the last good ones"),
            Ok(()) if failing => tracing::info!("Redis is back"),
            _ => {}
        }
        failing = result.is_err();
        follower.in_touch.store(!failing, Relaxed);
        sleep(if follower.ready.load(Relaxed) { POLL } else { POLL / 10 }).await;
    }
}

impl Poller {
    async fn poll(&mut self) -> Result<(), StoreError> {
        let Self { follower, cursor, must_report_all } = self;
        *must_report_all |= !follower.beat().await?;
        let reports_all = std::mem::take(must_report_all);
        let catch_up = async {
            let known = if reports_all { follower.slots.read().keys().cloned().collect() } else { Vec::new() };
            let loaded = load_changes(follower, cursor).await;
            (loaded, for_each(known, async |slug| follower.report(&slug).await).await)
        };
        // Loading many tenants takes a while, which must not pass for this limiter's end.
        let keep_beating = async {
            loop {
                sleep(POLL).await;
                *must_report_all |= follower.beat().await.is_ok_and(|was_listed| !was_listed);
            }
        };
        let (loaded, reported) = tokio::select! {
            results = catch_up => results,
            never = keep_beating => never,
        };
        *must_report_all |= reported.is_err();
        loaded.and(reported)
    }
}

async fn load_changes(follower: &Arc<Follower>, cursor: &mut Option<Cursor>) -> Result<(), StoreError> {
    let listing = follower.index.read(cursor.as_ref()).await?;
    if listing.is_whole && listing.is_complete {
        let mut forgotten = follower.live_slugs();
        forgotten.retain(|slug| !listing.stamps.contains_key(slug));
        follower.index.ask_for(&forgotten).await?;
    }
    let mut changed = listing.stamps;
    changed.retain(|slug, stamp| follower.tried(slug) != Some(*stamp));
    let mut slugs: Vec<String> = changed.keys().cloned().collect();
    let new: Vec<String> = slugs.iter().filter(|slug| follower.tried(slug).is_none()).cloned().collect();

    for_each(slugs.clone(), async |slug| follower.refresh(&slug).await).await?;
    // Redis lacks what the index promised, and no other entry would bring us back to these.
    slugs.retain(|slug| follower.tried(slug) < Some(changed[slug]));
    follower.index.ask_for(&slugs).await?;
    *cursor = listing.cursor;
    follower.ready.fetch_or(listing.is_complete, Relaxed);
    follower.presence.tidy(&new).await
}

/// A shard that fails does not hold up the other shards' tenants.
async fn for_each<F>(slugs: Vec<String>, work: impl Fn(String) -> F) -> Result<(), StoreError>
where
    F: Future<Output = Result<(), StoreError>>,
{
    let results: Vec<_> = stream::iter(slugs).map(work).buffer_unordered(TENANTS_AT_ONCE).collect().await;
    results.into_iter().collect()
}

/// Goes slowly round the tenants for what no log tells: a snapshot that changed unannounced, or a report that Redis
/// has lost. Polling reports the failures that this would meet.
pub(crate) async fn keep_sweeping(follower: Arc<Follower>) {
    let mut to_check = Vec::new();
    loop {
        sleep(SWEEP_PAUSE).await;
        if to_check.is_empty() {
            to_check = follower.live_slugs();
        }
        if let Some(slug) = to_check.pop() {
            let _ = check(&follower, &slug).await;
        }
    }
}

async fn check(follower: &Arc<Follower>, slug: &str) -> Result<(), StoreError> {
    match fetch_head(&follower.link, slug).await? {
        Some(head) if follower.tried(slug) != Some(head.stamp) => follower.refresh(slug).await,
        _ => follower.report(slug).await,
    }
}
