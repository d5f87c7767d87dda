//! An issuer's published keys, fetched again as they age and when a token names a new one.

use crate::outbound::Outbound;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::Mutex;
use serde::Deserialize;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::watch;

const MAX_BYTES: usize = 256 << 10;
const MAX_KEYS: usize = 64;
const MAX_AGE: Duration = Duration::from_secs(300);
/// Between fetches that a failure or an unknown key id causes, since anybody can make up a key id.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct KeySet {
    /// Rises whenever the keys change.
    pub generation: u64,
    keys: Vec<(Jwk, DecodingKey)>,
}

impl KeySet {
    /// Without an id, every key is a candidate.
    pub fn named(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.keys.iter().filter(move |(jwk, _)| id.is_none() || jwk.common.key_id.as_deref() == id).map(|(_, key)| key)
    }
}

pub(super) struct Jwks {
    url: String,
    outbound: Outbound,
    /// Sent after every fetch, whatever came of it.
    set: watch::Sender<Arc<KeySet>>,
    schedule: Mutex<Schedule>,
}

struct Schedule {
    fetching: bool,
    due: Instant,
    next_for_unknown_key: Instant,
}

impl Jwks {
    pub fn new(url: &str, outbound: &Outbound) -> Arc<Self> {
        let schedule = Schedule { fetching: false, due: Instant::now(), next_for_unknown_key: Instant::now() };
        Arc::new(Self {
            url: url.into(),
            outbound: outbound.clone(),
            set: watch::Sender::default(),
            schedule: schedule.into(),
        })
    }

    /// The keys as they are. If they are old, new ones are fetched meanwhile.
    pub fn keep_fresh(self: &Arc<Self>) -> Arc<KeySet> {
        let mut schedule = self.schedule.lock();
        if !schedule.fetching && schedule.due <= Instant::now() {
            schedule.fetching = true;
            tokio::spawn(self.clone().fetch());
        }
        self.set.borrow().clone()
    }

    /// The keys, after a fetch if they lack this one and a fetch may be made.
    pub async fn with_key(self: &Arc<Self>, id: Option<&str>, patience: Duration) -> Arc<KeySet> {
        let mut fetched = self.set.subscribe();
        if self.keep_fresh().named(id).next().is_none() && self.ask_early() {
            self.keep_fresh();
            let _ = tokio::time::timeout(patience, fetched.changed()).await;
        }
        self.keep_fresh()
    }

    /// Whether there is a fetch to wait for.
    fn ask_early(&self) -> bool {
        let (mut schedule, now) = (self.schedule.lock(), Instant::now());
        if !schedule.fetching && schedule.next_for_unknown_key <= now {
            (schedule.due, schedule.next_for_unknown_key) = (now, now + PAUSE);
        }
        schedule.fetching || schedule.due <= now
    }

    async fn fetch(self: Arc<Self>) {
        let fetched = self
            .outbound
            .get(&self.url, MAX_BYTES)
            .await
            .map_err(|error| error.to_string())
            .and_then(|body| read(&body));
        if let Err(error) = &fetched {
            // Any other part of the URL may hold a credential.
            let origin = url::Url::parse(&self.url).ok().map(|url| url.origin().ascii_serialization());
            tracing::warn!(origin, error, "cannot fetch a key set; keeping the last good one");
        }
        let mut schedule = self.schedule.lock();
        (schedule.fetching, schedule.due) = (false, Instant::now() + if fetched.is_ok() { MAX_AGE } else { PAUSE });
        self.set.send_modify(|set| {
            let changed =
                |keys: &Vec<(Jwk, DecodingKey)>| !keys.iter().map(|key| &key.0).eq(set.keys.iter().map(|key| &key.0));
            if let Some(keys) = fetched.ok().filter(changed) {
                *set = Arc::new(KeySet { generation: set.generation + 1, keys });
            }
        });
    }
}

/// Keys that cannot sign, or that we cannot read, are passed over. So are shared secrets, which are public here.
fn read(body: &[u8]) -> Result<Vec<(Jwk, DecodingKey)>, String> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<serde_json::Value>,
    }
    let document: Document = serde_json::from_slice(body).map_err(|_| "it is not a JWKS document")?;
    let usable = document.keys.into_iter().filter_map(|key| {
        let jwk: Jwk = serde_json::from_value(key).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        (key.family() != AlgorithmFamily::Hmac && jwk.common.public_key_use != Some(PublicKeyUse::Encryption))
            .then_some((jwk, key))
    });
    Some(usable.take(MAX_KEYS).collect::<Vec<_>>())
        .filter(|keys| !keys.is_empty())
        .ok_or("it holds no usable key".into())
}
