//! Every Redis key and channel.
//!
//! A tenant's keys share the hash tag `{slug}`, so that one script can touch them all in a
//! cluster. Slugs hold no braces, and nothing that a caller chooses is in a key unhashed.

use policy::algorithm::CounterId;

/// A hash of each tenant's slug to the stamp of its snapshot.
pub const INDEX: &str = "tg:tenants";
/// The index has this field once it lists every tenant.
pub const INDEX_COMPLETE: &str = "";
/// A hash of every tenant's imported lists, each under the hash of its content.
pub const IMPORTS: &str = "tg:imports";
/// A hash of each limiter's id to its last heartbeat.
pub const LIMITERS: &str = "tg:limiters";
/// The newest audit entry that a control plane has seen in Postgres.
pub const WATERMARK: &str = "tg:watermark";

/// Carries the slug and stamp of each new snapshot. Channels span databases, so it names its own.
pub fn changes(database: i64) -> String {
    format!("tg:changes:{database}")
}

/// 96 bits: among a billion live counters, two collide about once in 10¹¹ such sets.
const COUNTER_ID_BYTES: usize = 12;

fn of_tenant(slug: &str, name: &str) -> String {
    format!("tg:{{{slug}}}:{name}")
}

/// A hash of the snapshot's head and parts. One key, so that eviction takes all of it or none.
pub fn snapshot(slug: &str) -> String {
    of_tenant(slug, "snapshot")
}

/// A hash of each limiter's id to what it has loaded.
pub fn rollout(slug: &str) -> String {
    of_tenant(slug, "rollout")
}

/// The memory that the tenant's counters take, by when they expire.
pub fn ledger(slug: &str) -> String {
    of_tenant(slug, "ledger")
}

/// The last batch that one batcher has had applied.
pub fn receipt(slug: &str, batcher: u64) -> String {
    of_tenant(slug, &format!("receipt:{batcher:x}"))
}

/// A record of login attempts or of a used solution, under its hashed name, or a ledger of these.
pub fn login(slug: &str, name: &str) -> String {
    of_tenant(slug, &format!("login:{name}"))
}

/// A capped stream of one kind of traffic data.
pub fn traffic(kind: &str) -> String {
    format!("tg:traffic:{kind}")
}

/// Spells the keys of one tenant's counters, in one buffer.
pub struct Counters(Vec<u8>);

impl Counters {
    pub fn of(slug: &str) -> Self {
        let mut key = of_tenant(slug, "").into_bytes();
        key.extend([0; COUNTER_ID_BYTES]);
        Self(key)
    }

    pub fn key(&mut self, id: CounterId) -> &[u8] {
        let start = self.0.len() - COUNTER_ID_BYTES;
        self.0[start..].copy_from_slice(&id.to_le_bytes()[..COUNTER_ID_BYTES]);
        &self.0
    }
}
