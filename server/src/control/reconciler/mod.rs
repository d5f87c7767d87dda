//! Makes Redis say what Postgres says. It takes no input but a slug, so running it twice, late, or
//! in several processes at once does no harm.

mod intent;

pub use intent::Part;

use super::{BRIEF, Watchdog, ensure_whole, health::incidents};
use crate::http::{Error, Result};
use futures_util::{StreamExt, stream};
use intent::{Intent, TOMBSTONE};
use limiter::{
    Keyring,
    snapshot::{Head, Presence, Publication, Publisher},
    store::Link,
};
use sqlx::PgPool;
use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};
use tokio::{sync::Mutex, time::timeout};

/// How long an edit's caller is kept waiting for Redis, and then for the limiters.
const WAIT_FOR_REDIS: Duration = Duration::from_secs(2);
const WAIT_FOR_LIMITERS: Duration = Duration::from_millis(500);
const MAX_ATTEMPTS: usize = 10;
const TENANTS_AT_ONCE: usize = 4;

pub struct Reconciler {
    db: PgPool,
    watchdog: Arc<Watchdog>,
    publisher: Publisher,
    presence: Presence,
    keyring: Arc<Keyring>,
    /// Not needed for safety; it saves a burst of edits from building the same snapshot many times.
    turns: ([Mutex<()>; 64], RandomState),
}

impl Reconciler {
    pub(super) fn new(db: PgPool, watchdog: Arc<Watchdog>, redis: &Link, keyring: Arc<Keyring>) -> Arc<Self> {
        let link = Arc::new(redis.fork());
        let turns = (std::array::from_fn(|_| Mutex::default()), RandomState::new());
        Arc::new(Self {
            db,
            watchdog,
            publisher: Publisher::new(link.clone()),
            presence: Presence::new(link),
            keyring,
            turns,
        })
    }

    /// A database that no control plane has run on would take all of Redis's tenants for deleted.
    pub(super) async fn refuse_anothers_redis(&self) -> anyhow::Result<()> {
        let is_new = || sqlx::query_scalar("SELECT NOT EXISTS (SELECT FROM settings)").fetch_one(&self.db);
        if is_new().await?
            && let Ok(published) = self.publisher.survey().await
        {
            let in_use = published.values().flatten().any(|head| head.revision != TOMBSTONE);
            // Asked again, since a control plane that started with this one may have made them.
            anyhow::ensure!(
                !(in_use && is_new().await?),
                "the database is empty, but Redis holds tenants, which would all be deleted. Restore their database, or use an empty Redis"
            );
        }
        Ok(())
    }

    /// Publishes a tenant, and gives the limiters a moment to load it, so that a caller who is told
    /// "done" finds it so. The edit is safe whatever happens here: the next round makes up for it.
    pub(super) async fn roll_out(self: &Arc<Self>, slug: String) {
        let (this, own_slug) = (self.clone(), slug.clone());
        let publishing =
            actix_web::rt::spawn(async move { this.watchdog.guard(BRIEF, this.reconcile(&own_slug)).await? });
        let Ok(Ok(Ok((head, listeners)))) = timeout(WAIT_FOR_REDIS, publishing).await else { return };
        let all_have_it = async {
            while let Ok(loaded) = self.presence.loaded(&slug).await
                && loaded.values().filter(|loaded| loaded.stamp >= head.stamp || loaded.error.is_some()).count()
                    < listeners
            {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        let _ = timeout(WAIT_FOR_LIMITERS, all_have_it).await;
    }

    /// One round over all tenants. One that fails does not hold up the rest.
    pub async fn reconcile_all(&self) -> Result<()> {
        let published = self.publisher.survey().await?;
        let mut wanted: HashMap<String, String> =
            published.keys().map(|slug| (slug.clone(), TOMBSTONE.into())).collect();
        wanted.extend(
            sqlx::query_as::<_, (String, String)>("SELECT slug, revision FROM tenants").fetch_all(&self.db).await?,
        );
        wanted.retain(|slug, revision| {
            published.get(slug).and_then(Option::as_ref).is_none_or(|head| head.revision != *revision)
        });
        if !wanted.is_empty() {
            ensure_whole(&self.db).await?;
        }
        let results: Vec<_> = stream::iter(wanted.keys())
            .map(|slug| self.reconcile(slug))
            .buffer_unordered(TENANTS_AT_ONCE)
            .collect()
            .await;
        results.into_iter().try_for_each(|result| result.map(drop))?;
        Ok(self.publisher.mark_complete().await?)
    }

    /// What Redis holds for the tenant.
    pub(super) async fn head(&self, slug: &str) -> Result<Option<Head>> {
        Ok(self.publisher.standing(slug).await?.published.map(|(head, _)| head))
    }

    /// The head that stands afterwards, and how many limiters were told of it.
    async fn reconcile(&self, slug: &str) -> Result<(Head, usize)> {
        let _turn = self.turns.0[self.turns.1.hash_one(slug) as usize % self.turns.0.len()].lock().await;
        for _ in 0..MAX_ATTEMPTS {
            let standing = self.publisher.standing(slug).await?;
            let held = standing.published.as_ref();
            let intent =
                Intent::read(&self.db, slug, held.map_or(&[], |(_, manifest)| &manifest.parts), &self.keyring).await?;
            let head = match held.filter(|(head, _)| head.revision == intent.revision) {
                Some((head, _)) => Some(head.clone()),
                None => {
                    let Intent { revision, read_at, manifest, built } = &intent;
                    super::lists::ship(&self.db, &self.publisher, &manifest.imports).await?;
                    self.publisher
                        .publish(slug, &standing, Publication { revision, read_at: *read_at, manifest, parts: built })
                        .await?
                }
            };
            if let Some(head) = head {
                let listeners = self.publisher.announce(slug, &head).await;
                if intent.manifest.tenant.is_some() && held.is_none_or(|(_, manifest)| manifest.tenant.is_none()) {
                    incidents::note_fresh_start(&self.db, slug, standing.is_blank()).await?;
                }
                return Ok((head, listeners?));
            }
        }
        Err(Error::internal(format_args!("the snapshot of {slug} keeps changing under us")))
    }
}
