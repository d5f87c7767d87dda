//! What Redis says of itself, for the health report.

use super::{Link, StoreError, Topology, keys, memory::used_bytes, node::Node};
use futures_util::future::join_all;
use redis::{Cmd, InfoDict, cmd};
use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};
use tokio::time::timeout;

/// A report on an outage must not wait it out.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Primary {
    pub address: String,
    pub facts: Result<Facts, StoreError>,
}

/// Hosted servers leave out parts of `INFO`, and an ACL may forbid all of it.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub forbids_info: bool,
    pub version: Option<String>,
    /// New at each start.
    pub run_id: Option<String>,
    pub is_replica: bool,
    pub replicas: Option<u64>,
    pub has_append_only_file: bool,
    pub used_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
    pub eviction_policy: Option<String>,
    /// Since it started.
    pub evicted_keys: u64,
    /// How far its clock is from this machine's, at the least.
    pub skew: Duration,
    pub is_moving_slots: bool,
    /// The whole cluster stops while any shard is down. False also where `CONFIG` is forbidden.
    pub requires_full_coverage: bool,
}

impl Link {
    /// Fails only if no primary is known.
    pub async fn inspect(&self) -> Result<Vec<Primary>, StoreError> {
        let in_cluster = *self.topology() == Topology::Cluster;
        let inspect = async |node: Arc<Node>| Primary {
            facts: timeout(TIMEOUT, facts(&node, in_cluster)).await.unwrap_or(Err(StoreError::Timeout)),
            address: node.address.clone(),
        };
        Ok(join_all(self.primaries().await?.into_iter().map(inspect)).await)
    }

    /// Text that stays the same until a primary restarts, is replaced, evicts or stops answering: that
    /// is, for as long as Redis has given no sign of losing data.
    pub async fn generation(&self) -> Result<String, StoreError> {
        let describe = |Primary { address, facts }| {
            let Facts { run_id, evicted_keys, .. } = facts.unwrap_or_default();
            format!("{address} {} {evicted_keys};", run_id.unwrap_or_default())
        };
        Ok(self.inspect().await?.into_iter().map(describe).collect())
    }

    /// How far Postgres had come when a control plane last looked. If it is ever behind that, it was restored.
    pub async fn watermark(&self) -> Result<Option<i64>, StoreError> {
        self.command(&Cmd::get(keys::WATERMARK)).await
    }

    pub async fn set_watermark(&self, mark: i64) -> Result<(), StoreError> {
        self.write_even_if_full("SET", keys::WATERMARK, &[&mark.to_string()]).await
    }
}

async fn facts(node: &Arc<Node>, in_cluster: bool) -> Result<Facts, StoreError> {
    let asked_at = SystemTime::now();
    let (seconds, micros) = Link::command_at(node, &cmd("TIME")).await?;
    let time = UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_micros(micros);
    let (behind, ahead) = (asked_at.duration_since(time), time.duration_since(SystemTime::now()));
    let info: Option<InfoDict> = if_offered(Link::command_at(node, &cmd("INFO")).await)?;
    let (text, number) = (|name| info.as_ref()?.get::<String>(name), |name| info.as_ref()?.get::<u64>(name));
    let version = |name, field| Some(format!("{name} {}", text(field)?));
    let mut facts = Facts {
        forbids_info: info.is_none(),
        version: version("Valkey", "valkey_version").or_else(|| version("Redis", "redis_version")),
        run_id: text("run_id"),
        is_replica: text("role").is_some_and(|role| role != "master"),
        replicas: number("connected_slaves"),
        has_append_only_file: number("aof_enabled") == Some(1),
        used_bytes: info.as_ref().and_then(used_bytes),
        max_bytes: number("maxmemory").filter(|bytes| *bytes > 0),
        eviction_policy: text("maxmemory_policy"),
        evicted_keys: number("evicted_keys").unwrap_or(0),
        skew: behind.or(ahead).unwrap_or_default(),
        ..Facts::default()
    };
    if in_cluster {
        let nodes: Option<String> = if_offered(Link::command_at(node, cmd("CLUSTER").arg("NODES")).await)?;
        facts.is_moving_slots = nodes.is_some_and(|nodes| nodes.contains("->-"));
        let setting: Result<(String, String), _> =
            Link::command_at(node, cmd("CONFIG").arg(("GET", "cluster-require-full-coverage"))).await;
        facts.requires_full_coverage = setting.is_ok_and(|(_, value)| value == "yes");
    }
    Ok(facts)
}

/// `None` if the command is forbidden or unknown.
fn if_offered<T>(answer: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match answer {
        Err(error) if error.is_forbidden() || error.code() == Some("ERR") => Ok(None),
        answer => answer.map(Some),
    }
}
