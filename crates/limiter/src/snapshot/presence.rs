//! Which limiters are alive, and what each has loaded.

use crate::store::{Link, StoreError, keys};
use futures_util::future::try_join_all;
use ipnet::IpNet;
use policy::{Micros, SECOND};
use redis::Cmd;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::HashMap, sync::Arc};

/// A limiter that has been silent for this long is taken to be gone.
const SILENCE: Micros = 5 * SECOND;
/// One is noted each second at most, so this also bounds their number.
pub(crate) const TROUBLE_LASTS: Micros = 30 * SECOND;
const TIDIED_AT_ONCE: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    /// New at each start.
    pub id: String,
    pub host: String,
    pub release: String,
    pub started_at: Micros,
    pub seen_at: Micros,
    /// The fingerprints of its secret, and then of its fallback.
    pub secrets: Vec<String>,
    /// Tenants for which it has lately decided without Redis.
    pub troubles: Vec<Trouble>,
    /// Calls in about the last second that named no known tenant and key.
    pub denied: u64,
    pub crowding: Vec<Crowding>,
    /// Why Redis has lately not taken its traffic data.
    pub cannot_report: Option<String>,
    /// Some of the tenants whose latest snapshot it could not load.
    pub cannot_load: Vec<String>,
}

/// A tenant whose counters have lately been short of room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crowding {
    pub tenant: String,
    /// One that was past its share.
    pub source: Option<IpNet>,
    /// For that reason or, without a source, for want of any room.
    pub refused: u64,
    pub at: Micros,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub tenant: String,
    pub cause: Cause,
    pub at: Micros,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Flood,
    Budget,
    Redis(String),
}

impl Heartbeat {
    pub fn host_name() -> String {
        gethostname::gethostname().to_string_lossy().into()
    }

    /// Notes why a decision went without Redis, if one did, and forgets what is over.
    pub(crate) fn note(&mut self, failure: Option<(String, StoreError)>, now: Micros) {
        self.troubles.retain(|trouble| now.abs_diff(trouble.at) < TROUBLE_LASTS);
        let Some((tenant, error)) = failure else { return };
        let cause = match error {
            StoreError::Overloaded | StoreError::TooCostly => Cause::Flood,
            StoreError::OverBudget => Cause::Budget,
            other => Cause::Redis(other.to_string()),
        };
        self.troubles.retain(|trouble| (&trouble.tenant, &trouble.cause) != (&tenant, &cause));
        self.troubles.push(Trouble { tenant, cause, at: now });
    }
}

/// What one limiter has of one tenant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub stamp: Micros,
    pub version: Option<i64>,
    /// Why it has nothing newer.
    pub error: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Presence(Arc<Link>);

impl Presence {
    pub fn new(link: Arc<Link>) -> Self {
        Self(link)
    }

    /// The live limiters, oldest first. The others are forgotten.
    pub async fn limiters(&self) -> Result<Vec<Heartbeat>, StoreError> {
        let now = self.0.time().await?;
        let all = self.read::<Heartbeat>(keys::LIMITERS).await?.into_values();
        let (mut live, gone): (Vec<_>, Vec<_>) = all.partition(|beat| beat.seen_at + SILENCE > now);
        self.forget(keys::LIMITERS, gone.iter().map(|beat| &beat.id).collect()).await?;
        live.sort_by_key(|beat| beat.started_at);
        Ok(live)
    }

    /// By limiter id. Some may be gone.
    pub async fn loaded(&self, slug: &str) -> Result<HashMap<String, Loaded>, StoreError> {
        self.read(&keys::rollout(slug)).await
    }

    pub(super) async fn beat(&self, heartbeat: &Heartbeat) -> Result<(), StoreError> {
        self.write(keys::LIMITERS, &heartbeat.id, heartbeat).await
    }

    pub(super) async fn leave(&self, id: &String) -> Result<(), StoreError> {
        self.forget(keys::LIMITERS, vec![id]).await
    }

    pub(super) async fn report(&self, slug: &str, id: &str, loaded: &Loaded) -> Result<(), StoreError> {
        self.write(&keys::rollout(slug), id, loaded).await
    }

    /// Drops the reports of limiters that are gone, which every restart would otherwise add to.
    pub(super) async fn tidy(&self, slugs: &[String]) -> Result<(), StoreError> {
        for some in slugs.chunks(TIDIED_AT_ONCE) {
            let keys: Vec<String> = some.iter().map(|slug| keys::rollout(slug)).collect();
            // The reports first: a limiter is listed before it reports, so a new one is not taken for gone.
            let authors = try_join_all(keys.iter().map(|key| self.authors(key))).await?;
            let live = self.limiters().await?;
            let is_gone = |id: &&String| live.iter().all(|beat| beat.id != **id);
            let forget =
                keys.iter().zip(&authors).map(|(key, ids)| self.forget(key, ids.iter().filter(is_gone).collect()));
            try_join_all(forget).await?;
        }
        Ok(())
    }

    async fn authors(&self, key: &str) -> Result<Vec<String>, StoreError> {
        self.0.command(&Cmd::hkeys(key)).await
    }

    async fn write(&self, key: &str, id: &str, value: &impl Serialize) -> Result<(), StoreError> {
        self.0
            .write_even_if_full("HSET", key, &[id, &serde_json::to_string(value).expect("these are plain records")])
            .await
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<HashMap<String, T>, StoreError> {
        let fields: HashMap<String, Vec<u8>> = self.0.command(&Cmd::hgetall(key)).await?;
        Ok(fields.into_iter().filter_map(|(id, json)| Some((id, serde_json::from_slice(&json).ok()?))).collect())
    }

    async fn forget(&self, key: &str, ids: Vec<&String>) -> Result<(), StoreError> {
        if ids.is_empty() { Ok(()) } else { self.0.command(&Cmd::hdel(key, ids)).await }
    }
}
