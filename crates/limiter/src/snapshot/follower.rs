//! Keeps a limiter's tenants up to date: when the listener hears of a change, and by polling in case it did not.

use super::{
    Heartbeat, ImportCache, Loaded, Presence, Tenant,
    format::{HEAD, LoadError},
    publisher::{read_head, read_index},
    tenant::Loader,
};
use crate::{
    Clock, Keyring,
    outbound::Outbound,
    store::{Link, StoreError, keys},
};
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use policy::Micros;
use redis::Script;
use std::{
    collections::BTreeMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

static FETCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("fetch.lua")));
static WITHDRAW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("withdraw.lua")));

const POLL: Duration = Duration::from_millis(500);
const LOADS_AT_ONCE: usize = 16;

/// What is known of a slug.
#[derive(Clone, Default)]
pub(crate) struct Slot {
    /// The last good snapshot, unless the tenant was deleted since.
    pub tenant: Option<Arc<Tenant>>,
    /// The stamp of that snapshot or tombstone. Zero if none could be loaded yet.
    pub stamp: Micros,
    /// The stamp that was last looked at, whatever came of it.
    tried: Micros,
    /// Why that one was not loaded.
    error: Option<String>,
}

pub(crate) struct Follower {
    link: Arc<Link>,
    presence: Presence,
    clock: Clock,
    keyring: Arc<Keyring>,
    outbound: Outbound,
    /// Absent in a process that reads rules but enforces none.
    heartbeat: Mutex<Option<Heartbeat>>,
    pub imports: ImportCache,
    pub slots: RwLock<HashMap<String, Slot>>,
    /// Every tenant has been looked at once, so one without a slot does not exist.
    pub ready: AtomicBool,
    /// The last poll succeeded.
    pub in_touch: AtomicBool,
    /// How many limiters are alive, this one included.
    pub limiters: AtomicU64,
}

impl Follower {
    pub fn new(
        link: Arc<Link>,
        clock: Clock,
        keyring: Arc<Keyring>,
        outbound: Outbound,
        heartbeat: Option<Heartbeat>,
    ) -> Arc<Self> {
        let (presence, heartbeat) = (Presence::new(link.clone()), heartbeat.into());
        Arc::new(Self {
            link,
            presence,
            clock,
            keyring,
            outbound,
            heartbeat,
            imports: ImportCache::default(),
            slots: RwLock::default(),
            ready: false.into(),
            in_touch: false.into(),
            limiters: 1.into(),
        })
    }

    pub async fn keep_polling(self: Arc<Self>) {
        let mut failing = false;
        loop {
            let result = self.poll().await;
            match &result {
                Err(error) if !failing => {
                    tracing::warn!(%error, "cannot look for new rules; keeping the last good ones")
                }
                Ok(()) if failing => tracing::info!("Redis is back"),
                _ => {}
            }
            failing = result.is_err();
            self.in_touch.store(!failing, Relaxed);
            tokio::time::sleep(if self.ready.load(Relaxed) { POLL } else { POLL / 10 }).await;
        }
    }

    /// Says again what is loaded, tenant by tenant, in case Redis has evicted or lost a report.
    pub async fn keep_reminding(self: Arc<Self>) {
        loop {
            for slug in self.live_slugs() {
                let _ = self.report(&slug, false).await;
                tokio::time::sleep(POLL / 5).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn leave(&self) -> Result<(), StoreError> {
        let Some(heartbeat) = self.heartbeat.lock().take() else { return Ok(()) };
        self.presence.leave(&heartbeat.id).await
    }

    /// Changes what the next heartbeats say.
    pub fn amend_heartbeat(&self, amend: impl FnOnce(&mut Heartbeat)) {
        self.heartbeat.lock().as_mut().map(amend);
    }

    pub fn live_slugs(&self) -> Vec<String> {
        self.slots.read().iter().filter(|(_, slot)| slot.tenant.is_some()).map(|(slug, _)| slug.clone()).collect()
    }

    fn slot(&self, slug: &str) -> Slot {
        self.slots.read().get(slug).cloned().unwrap_or_default()
    }

    pub(super) fn has_tried(&self, slug: &str, stamp: Micros) -> bool {
        self.slots.read().get(slug).is_some_and(|slot| slot.tried == stamp)
    }

    async fn poll(self: &Arc<Self>) -> Result<(), StoreError> {
        let now = self.link.time().await?;
        self.clock.learn(now);
        let was_listed = self.beat(now).await?;

        let mut index = read_index(&self.link).await?;
        let complete = index.remove(keys::INDEX_COMPLETE).is_some();
        // Naming a tenant that Redis has forgotten gets us its snapshot, or its tombstone.
        for slug in self.live_slugs().iter().filter(|slug| complete && !index.contains_key(*slug)) {
            self.link.write_even_if_full("HSETNX", keys::INDEX, &[slug, "0"]).await?;
        }
        // After a silence our reports may have been tidied away, so all are made again.
        index.retain(|slug, stamp| !was_listed || !self.has_tried(slug, *stamp));
        // A shard that fails must not hold up the other shards' tenants.
        let loads = stream::iter(index).map(|(slug, _)| async move { self.refresh(&slug).await });
        loads.buffer_unordered(LOADS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect::<Result<(), _>>()?;
        self.ready.fetch_or(complete, Relaxed);
        Ok(())
    }

    /// Returns whether this limiter was still listed as alive.
    async fn beat(&self, now: Micros) -> Result<bool, StoreError> {
        let Some(heartbeat) = self.heartbeat.lock().clone() else { return Ok(true) };
        let live = self.presence.limiters().await?;
        let listed = live.iter().any(|other| other.id == heartbeat.id);
        self.limiters.store(live.len() as u64 + u64::from(!listed), Relaxed);
        self.presence.beat(&Heartbeat { seen_at: now, ..heartbeat }).await?;
        Ok(listed)
    }

    /// Loads a tenant's snapshot if it is newer than ours, and reports what we then have.
    pub async fn refresh(self: &Arc<Self>, slug: &str) -> Result<(), StoreError> {
        let before = self.slot(slug);
        let held = before.tenant.as_deref().map(Tenant::part_hashes).unwrap_or_default();
        let fields: BTreeMap<String, Vec<u8>> = self.link.script(FETCH.key(keys::snapshot(slug)).arg(held)).await?;
        let head = fields.get(HEAD).and_then(|bytes| read_head(bytes));
        let tried = head.as_ref().map_or(0, |head| head.stamp);

        let mut loaded = Ok(None);
        if let Some(head) = head.filter(|head| head.stamp > before.stamp) {
            let imports = self.imports.of_snapshot(&self.link, &head, &fields).await?;
            let (this, slug, previous) = (self.clone(), slug.to_owned(), before.tenant.clone());
            let load = move || {
                Loader { keyring: &this.keyring, outbound: &this.outbound, previous: previous.as_deref() }
                    .load(&slug, &head, &fields, imports)
            };
            let tenant = tokio::task::spawn_blocking(load).await.unwrap_or(Err(LoadError::Damaged));
            loaded = tenant.map(|tenant| Some(tenant.map(Arc::new)));
        }
        if let Ok(Some(Some(tenant))) = &loaded {
            tenant.verifier.fetch_keys();
        }
        // `before` still holds the old tenant, so its lists are not freed under the lock.
        {
            let mut slots = self.slots.write();
            let slot = slots.entry(slug.into()).or_default();
            (slot.tried, slot.error) = (tried, loaded.as_ref().err().map(LoadError::to_string));
            if let (Ok(Some(tenant)), true) = (&loaded, tried > slot.stamp) {
                (slot.tenant, slot.stamp) = (tenant.clone(), tried);
            }
        }

        if let Err(error) = &loaded {
            tracing::error!(tenant = slug, %error, "cannot load new rules; keeping the last good ones");
        }
        let is_damaged = matches!(loaded, Err(LoadError::Damaged));
        // An older one, as a lagging replica has, would give new limiters keys that were revoked since.
        if is_damaged || (1..before.stamp).contains(&tried) {
            let lowest_good = before.stamp.max(tried.saturating_add(1));
            self.link.script::<()>(WITHDRAW.key(keys::snapshot(slug)).arg(lowest_good)).await?;
        }
        self.report(slug, before.tried == 0).await
    }

    async fn report(&self, slug: &str, is_first: bool) -> Result<(), StoreError> {
        let Some(id) = self.heartbeat.lock().as_ref().map(|heartbeat| heartbeat.id.clone()) else { return Ok(()) };
        if is_first {
            self.presence.tidy(slug).await?;
        }
        let slot = self.slot(slug);
        let version = slot.tenant.map(|tenant| tenant.version);
        self.presence.report(slug, &id, &Loaded { stamp: slot.stamp, version, error: slot.error }).await
    }
}
