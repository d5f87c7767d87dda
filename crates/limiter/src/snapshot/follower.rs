//! Keeps a limiter's tenants up to date: at once when told, and by polling in case it was not.

use super::{
    Heartbeat, Loaded, Presence, Tenant,
    format::{HEAD, LoadError},
    publisher::{read_head, read_index},
    tenant::Loader,
};
use crate::{
    Clock, Keyring,
    outbound::Outbound,
    store::{Link, StoreError, keys},
};
use arc_swap::ArcSwap;
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use policy::Micros;
use redis::{Cmd, Script};
use std::{
    collections::BTreeMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

static FETCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("fetch.lua")));

const POLL: Duration = Duration::from_millis(500);
/// A subscription that has been quiet for this long is checked for life.
const QUIET: Duration = Duration::from_secs(5);
const LOADS_AT_ONCE: usize = 16;

/// What is known of a slug.
#[derive(Clone, Default)]
pub(crate) struct Slot {
    /// The last good snapshot, unless the tenant was deleted since.
    pub tenant: Option<Arc<Tenant>>,
    /// The stamp of that snapshot or tombstone. Zero if none could be loaded yet.
    pub stamp: Micros,
    /// The newest stamp that was looked at, whatever came of it.
    tried: Micros,
}

pub(crate) struct Follower {
    link: Arc<Link>,
    presence: Presence,
    clock: Clock,
    keyring: Arc<Keyring>,
    outbound: Outbound,
    /// Absent in a process that reads rules but enforces none.
    heartbeat: Mutex<Option<Heartbeat>>,
    pub slots: ArcSwap<HashMap<String, Slot>>,
    /// Every tenant has been looked at once, so one without a slot does not exist.
    pub ready: AtomicBool,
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
            slots: ArcSwap::default(),
            ready: false.into(),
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
            tokio::time::sleep(if self.ready.load(Relaxed) { POLL } else { POLL / 10 }).await;
        }
    }

    /// Failures here are not logged: polling covers for them, and reports its own.
    pub async fn keep_listening(self: Arc<Self>) {
        loop {
            let _ = self.listen().await;
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn leave(&self) -> Result<(), StoreError> {
        let Some(heartbeat) = self.heartbeat.lock().take() else { return Ok(()) };
        self.presence.leave(&heartbeat.id).await
    }

    async fn listen(self: &Arc<Self>) -> Result<(), StoreError> {
        let (mut sink, mut messages) = self.link.subscribe(&keys::changes(self.link.database())).await?.split();
        loop {
            match tokio::time::timeout(QUIET, messages.next()).await {
                Ok(Some(message)) => self.refresh(&message.get_payload::<String>()?).await?,
                Ok(None) => return Ok(()),
                Err(_) => tokio::time::timeout(QUIET, sink.ping::<()>()).await.map_err(|_| StoreError::Timeout)??,
            }
        }
    }

    async fn poll(self: &Arc<Self>) -> Result<(), StoreError> {
        let now = self.link.time().await?;
        self.clock.learn(now);
        let was_listed = self.beat(now).await?;

        let mut index = read_index(&self.link).await?;
        let complete = index.remove(keys::INDEX_COMPLETE).is_some();
        let slots = self.slots.load_full();
        // Naming a tenant that Redis has forgotten gets us its snapshot, or its tombstone.
        for (slug, _) in
            slots.iter().filter(|(slug, slot)| complete && slot.tenant.is_some() && !index.contains_key(*slug))
        {
            self.link.insist("HSETNX", keys::INDEX, &[slug, "0"]).await?;
        }
        // After a silence our reports may have been tidied away, so all are made again.
        index.retain(|slug, stamp| !was_listed || slots.get(slug).is_none_or(|slot| slot.tried < *stamp));
        stream::iter(index)
            .map(Ok)
            .try_for_each_concurrent(LOADS_AT_ONCE, |(slug, _)| async move { self.refresh(&slug).await })
            .await?;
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
        let before = self.slots.load().get(slug).cloned().unwrap_or_default();
        let held = before.tenant.as_deref().map(Tenant::part_hashes).unwrap_or_default();
        let fields: BTreeMap<String, Vec<u8>> = self.link.script(FETCH.key(keys::snapshot(slug)).arg(held)).await?;
        let head = fields.get(HEAD).and_then(|bytes| read_head(bytes));
        let tried = head.as_ref().map_or(0, |head| head.stamp);

        let mut loaded = Ok(None);
        if let Some(head) = head.filter(|head| head.stamp > before.stamp) {
            let (this, slug, previous) = (self.clone(), slug.to_owned(), before.tenant.clone());
            let load = move || {
                Loader { keyring: &this.keyring, outbound: &this.outbound, previous: previous.as_deref() }
                    .load(&slug, &head, &fields)
            };
            let tenant = tokio::task::spawn_blocking(load).await.unwrap_or(Err(LoadError::Damaged));
            loaded = tenant.map(|tenant| Some(tenant.map(Arc::new)));
        }
        if let Ok(Some(Some(tenant))) = &loaded {
            tenant.verifier.fetch_keys();
        }
        self.slots.rcu(|slots| {
            let mut slots = HashMap::clone(slots);
            let slot = slots.entry(slug.into()).or_default();
            slot.tried = slot.tried.max(tried);
            if let (Ok(Some(tenant)), true) = (&loaded, tried > slot.stamp) {
                (slot.tenant, slot.stamp) = (tenant.clone(), tried);
            }
            slots
        });

        if let Err(error) = &loaded {
            tracing::error!(tenant = slug, %error, "cannot load new rules; keeping the last good ones");
        }
        if let Err(LoadError::Damaged) = loaded {
            // The control plane publishes a snapshot without a head again, whole.
            self.link.command::<()>(&Cmd::hdel(keys::snapshot(slug), HEAD)).await?;
        }
        self.report(slug, loaded.err(), before.tried == 0).await
    }

    async fn report(&self, slug: &str, error: Option<LoadError>, is_first: bool) -> Result<(), StoreError> {
        let Some(id) = self.heartbeat.lock().as_ref().map(|heartbeat| heartbeat.id.clone()) else { return Ok(()) };
        if is_first {
            self.presence.tidy(slug).await?;
        }
        let slot = self.slots.load().get(slug).cloned().unwrap_or_default();
        let version = slot.tenant.map(|tenant| tenant.version);
        self.presence
            .report(slug, &id, &Loaded { stamp: slot.stamp, version, error: error.map(|error| error.to_string()) })
            .await
    }
}
