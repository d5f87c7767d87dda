//! How much memory each primary has, which is what budgets are fitted to.

use super::{Link, StoreError, directory::slot_of, node::Node};
use futures_util::future::join_all;
use redis::{InfoDict, cmd};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

const READ_EVERY: Duration = Duration::from_millis(500);
/// Each refusal is a line in Redis's log of them.
const WHILE_FORBIDDEN: Duration = Duration::from_secs(30);

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub total: u64,
    pub free: u64,
}

impl Memory {
    /// Without `maxmemory`, its machine is its limit. Serverless offers tell neither.
    fn from_info(info: &InfoDict) -> Option<Self> {
        let total = ["maxmemory", "total_system_memory"].into_iter().find_map(|name| info.get(name).filter(|n| *n > 0));
        let (total, used): (u64, u64) = (total?, used_bytes(info)?);
        // One that evicts is full for good, and makes room.
        let evicts = info.get::<String>("maxmemory_policy").is_some_and(|policy| policy != "noeviction");
        Some(Self { total, free: total.saturating_sub(used).max(if evicts { total / 8 } else { 0 }) })
    }

    /// It hovers just below its limit, as keys expire and new ones take their place.
    pub fn is_full(self) -> bool {
        self.free <= self.total / 50
    }
}

/// What counts against `maxmemory`.
pub(super) fn used_bytes(info: &InfoDict) -> Option<u64> {
    Some(info.get::<u64>("used_memory")?.saturating_sub(info.get("mem_not_counted_for_evict").unwrap_or(0)))
}

/// A server's latest [`Memory`], shared by all connections to it.
#[derive(Default)]
pub(super) struct Gauge {
    /// Zero while it is not known.
    total: AtomicU64,
    free: AtomicU64,
    /// What crowded tenants have added since a reading was last hurried.
    unseen: AtomicU64,
}

impl Gauge {
    pub fn get(&self) -> Option<Memory> {
        Some(Memory { total: self.total.load(Relaxed), free: self.free.load(Relaxed) }).filter(|known| known.total > 0)
    }

    fn set(&self, memory: Option<Memory>) {
        self.free.store(memory.map_or(0, |memory| memory.free), Relaxed);
        self.total.store(memory.map_or(0, |memory| memory.total), Relaxed);
    }
}

impl Link {
    /// Of the server that holds this key, if it has said.
    pub(crate) fn memory_near(&self, key: &[u8]) -> Option<Memory> {
        self.known_primary(slot_of(key))?.gauge.get()
    }

    /// Hurries the next reading if a flood is fast beside what is free.
    pub(crate) fn note_growth_near(&self, key: &[u8], bytes: u64) {
        let Some(node) = self.known_primary(slot_of(key)) else { return };
        if node.gauge.get().is_some_and(|memory| node.gauge.unseen.fetch_add(bytes, Relaxed) > memory.free / 16) {
            node.gauge.unseen.store(0, Relaxed);
            tokio::spawn(async move { read_memory(&node).await });
        }
    }

    /// Keeps [`Self::memory_near`] up to date, for this link's forks too. The doctor reports its failures.
    pub(crate) async fn keep_reading_memory(self) {
        loop {
            let primaries = self.primaries().await.unwrap_or_default();
            let results = join_all(primaries.iter().map(read_memory)).await;
            let is_forbidden = results.iter().any(|result| result.as_ref().is_err_and(StoreError::is_forbidden));
            tokio::time::sleep(if is_forbidden { WHILE_FORBIDDEN } else { READ_EVERY }).await;
        }
    }
}

/// A frozen shard must not hold up the others' readings.
async fn read_memory(node: &Arc<Node>) -> Result<(), StoreError> {
    let ask = async { Link::command_at::<InfoDict>(node, cmd("INFO").arg("memory")).await };
    let info = tokio::time::timeout(READ_EVERY, ask).await.map_err(|_| StoreError::Timeout)??;
    node.gauge.set(Memory::from_info(&info));
    Ok(())
}
