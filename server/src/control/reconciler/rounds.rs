//! Finds the tenants that need publishing, with work that follows change and not their number.
//!
//! A round takes those that Postgres has noted as changed, and those that limiters have asked for.
//! It also checks a few in rotation. Only on a sign that a store has lost data does it survey them all.

use super::{Reconciler, intent::TOMBSTONE};
use crate::error::{Error, Result};
use futures_util::{StreamExt, future::join_all, stream};
use limiter::snapshot::Cursor;
use std::collections::{HashMap, HashSet};

const SWEPT_PER_ROUND: i64 = 8;
const TENANTS_PER_BATCH: usize = 100;
/// One is built while the others wait for a store.
const BATCHES_AT_ONCE: usize = 3;

#[derive(Default)]
pub(super) struct Progress {
    /// Absent unless the last round succeeded, so that the next one surveys.
    cursor: Option<Cursor>,
    /// Of Postgres and of Redis.
    generations: (String, String),
    swept_to: String,
}

impl Reconciler {
    /// One round. A tenant that fails does not hold up the rest.
    pub async fn reconcile_all(&self) -> Result<()> {
        let (mut progress, index) = (self.progress.lock().await, self.publisher.index());
        let listing = index.read(progress.cursor.take().as_ref()).await?;
        let generations = (db::tenants::generation(&self.db).await?, self.redis.generation().await?);
        let mut stale = self.sweep(&mut progress.swept_to).await?;

        let must_survey =
            listing.is_whole || !listing.is_complete || generations != progress.generations || !stale.is_empty();
        if must_survey {
            self.db.ensure_whole().await?;
            stale.extend(self.survey().await?);
        }
        stale.extend(listing.wanted().cloned());
        self.publish_changed(stale).await?;
        if must_survey {
            index.mark_complete().await?;
        }
        (progress.cursor, progress.generations) = (listing.cursor, generations);
        Ok(())
    }

    /// Checks the next few tenants. Returns those of which limiters would not find the present revision.
    async fn sweep(&self, swept_to: &mut String) -> Result<Vec<String>> {
        let tenants = db::tenants::revisions_after(&self.db, swept_to, SWEPT_PER_ROUND).await?;
        if let Some((last, _)) = tenants.last() {
            swept_to.clone_from(last);
        }
        let if_stale = async |(slug, revision): (String, String)| {
            let is_current = self.is_current(&slug, &revision).await.unwrap_or(false);
            (!is_current).then_some(slug)
        };
        Ok(join_all(tenants.into_iter().map(if_stale)).await.into_iter().flatten().collect())
    }

    async fn is_current(&self, slug: &str, revision: &str) -> Result<bool> {
        match self.head(slug).await? {
            Some(head) if head.revision == revision => Ok(self.publisher.index().lists(slug, &head).await?),
            _ => Ok(false),
        }
    }

    /// Compares every tenant that either store knows. Returns those on which they differ.
    async fn survey(&self) -> Result<Vec<String>> {
        let published = self.publisher.survey().await?;
        let tenants = db::tenants::revisions(&self.db).await?;
        let mut wanted: HashMap<_, _> = published.keys().map(|slug| (slug.clone(), TOMBSTONE.into())).collect();
        wanted.extend(tenants);
        wanted.retain(|slug, revision| {
            published.get(slug).and_then(Option::as_ref).is_none_or(|head| head.revision != *revision)
        });
        Ok(wanted.into_keys().collect())
    }

    /// Publishes the tenants that Postgres has noted as changed, and these others.
    pub(super) async fn publish_changed(&self, others: Vec<String>) -> Result<()> {
        let mut changes = db::tenant_changes::all(&self.db).await?;
        let slugs: HashSet<String> = changes.iter().map(|change| change.slug.clone()).chain(others).collect();
        if slugs.is_empty() {
            return Ok(());
        }
        self.db.ensure_whole().await?;
        let slugs = Vec::from_iter(slugs);
        let batches = stream::iter(slugs.chunks(TENANTS_PER_BATCH)).map(|batch| self.publish_batch(batch));
        let failures: HashMap<String, Error> =
            batches.buffer_unordered(BATCHES_AT_ONCE).flat_map(stream::iter).collect().await;

        changes.retain(|change| !failures.contains_key(&change.slug));
        db::tenant_changes::clear(&self.db, &changes).await?;
        failures.into_values().next().map_or(Ok(()), Err)
    }

    /// Returns those that failed. If they cannot be published together, each is tried alone.
    async fn publish_batch(&self, slugs: &[String]) -> Vec<(String, Error)> {
        for slug in slugs {
            // An edit may be building this very snapshot.
            drop(self.lock_of(slug).lock().await);
        }
        let publish = async |slugs: &[String]| -> Result<()> {
            let heads = self.publish(slugs.to_vec()).await?;
            Ok(self.publisher.index().list(&heads).await?)
        };
        let mut failures = Vec::new();
        if publish(slugs).await.is_err() {
            for slug in slugs {
                failures.extend(publish(std::slice::from_ref(slug)).await.err().map(|error| (slug.clone(), error)));
            }
        }
        failures
    }
}
