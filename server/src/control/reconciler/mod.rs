//! Makes Redis say what Postgres says. It takes no input but a slug, so running it twice, late, or
//! in several processes at once does no harm.

mod intent;

pub use intent::Part;

use super::{BRIEF, Watchdog, ensure_whole, health::incidents};
use crate::http::{Effect, Error, Result};
use futures_util::{StreamExt, stream};
use intent::{Intent, TOMBSTONE};
use limiter::{
    Keyring,
    snapshot::{Head, Presence, Publication, Publisher},
    store::{Link, StoreError},
};
use sqlx::PgPool;
use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::Mutex, time::timeout};

/// How long an edit's caller is kept waiting for Redis, and then for the limiters. A Redis that
/// is down or frozen fails sooner.
const WAIT_FOR_REDIS: Duration = Duration::from_secs(15);
const WAIT_FOR_LIMITERS: Duration = Duration::from_millis(500);
const MAX_ATTEMPTS: usize = 10;
const TENANTS_AT_ONCE: usize = 4;

/// How many limiters were told of a snapshot.
type Told = Result<usize, StoreError>;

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
    pub(super) async fn roll_out(self: &Arc<Self>, slug: String) -> Effect {
        let (this, own_slug) = (self.clone(), slug.clone());
        let publishing =
            actix_web::rt::spawn(async move { this.watchdog.guard(BRIEF, this.reconcile(&own_slug)).await? });
        let Ok(Ok(Ok((head, listeners)))) = timeout(WAIT_FOR_REDIS, publishing).await else {
            return Effect::Unpublished;
        };
        match timeout(2 * WAIT_FOR_LIMITERS, self.wait_for_limiters(&slug, &head, listeners)).await {
            Ok(Ok((_, 0))) => Effect::Unconfirmed("no limiter is in touch with Redis".into()),
            Ok(Ok((current, all))) if current >= all => Effect::Saved,
            Ok(Ok((current, all))) => Effect::Unconfirmed(format!("only {current} of {all} limiters have it so far")),
            _ => Effect::Unconfirmed("whether the limiters have it is not known".into()),
        }
    }

    /// How many have a snapshot, and how many there are.
    async fn wait_for_limiters(&self, slug: &str, head: &Head, listeners: Told) -> Result<(usize, usize)> {
        let (listeners, started) = (listeners?, Instant::now());
        loop {
            let loaded = self.presence.loaded(slug).await?;
            let current = loaded.values().filter(|loaded| loaded.stamp >= head.stamp).count();
            let failed = loaded.values().filter(|loaded| loaded.stamp < head.stamp && loaded.error.is_some()).count();
            if current + failed >= listeners || started.elapsed() > WAIT_FOR_LIMITERS {
                // One that has lost its subscription is not among the listeners.
                return Ok((current, self.presence.limiters().await?.len().max(listeners)));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// [`Self::roll_out`], for an edit that any number of tenants follow. It waits for no limiter.
    pub(super) async fn roll_out_all(&self) -> Effect {
        match timeout(WAIT_FOR_REDIS, self.reconcile_all()).await {
            Ok(Ok(())) => Effect::Saved,
            _ => Effect::Unpublished,
        }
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
        results.into_iter().try_for_each(|result| result?.1.map(drop).map_err(Error::from))?;
        Ok(self.publisher.mark_complete().await?)
    }

    /// What Redis holds for the tenant.
    pub(super) async fn head(&self, slug: &str) -> Result<Option<Head>> {
        Ok(self.publisher.standing(slug).await?.published.map(|(head, _)| head))
    }

    /// The head that stands afterwards. Telling of it may fail by itself, if a cluster's index is on a shard that is down.
    async fn reconcile(&self, slug: &str) -> Result<(Head, Told)> {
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
                return Ok((head, listeners));
            }
        }
        Err(Error::internal(format_args!("the snapshot of {slug} keeps changing under us")))
    }
}
