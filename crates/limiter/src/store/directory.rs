//! Which server is the primary for each slot.
//!
//! While it is in use, the directory keeps asking the sentinels or the cluster's nodes, in the
//! background. Waiting for an error would not do: a replaced primary may go on taking writes.

use super::{
    StoreError,
    location::{Location, Topology, address},
    node::{Node, Nodes},
};
use parking_lot::Mutex;
use redis::{InfoDict, Value, from_redis_value};
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::watch;

const SLOTS: u16 = 16_384;
pub(super) const ASK_EVERY: Duration = Duration::from_millis(200);
const ASKED_AT_ONCE: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(3);
/// A layout that nobody has confirmed for this long gives way to an older epoch, as after a rebuild.
const UNCONFIRMED: Duration = Duration::from_secs(5);

/// The slot of a key, which is that of its `{hash tag}` if it has one.
pub(super) fn slot_of(key: &[u8]) -> u16 {
    let after_brace = key.iter().position(|byte| *byte == b'{').map(|open| &key[open + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..rest.iter().position(|byte| *byte == b'}')?]));
    crc16::State::<crc16::XMODEM>::calculate(tag.filter(|tag| !tag.is_empty()).unwrap_or(key)) % SLOTS
}

pub(super) struct Layout {
    /// Rises with each failover, so that one peer who lags cannot lead us back.
    epoch: u64,
    told_at: Instant,
    /// The first and last slot of each range, and its primary; in order.
    ranges: Vec<(u16, u16, String)>,
    /// A cluster's nodes, replicas included.
    members: Vec<String>,
}

impl Layout {
    fn of_one(epoch: u64, primary: String) -> Self {
        Self { epoch, told_at: Instant::now(), ranges: vec![(0, SLOTS - 1, primary)], members: Vec::new() }
    }

    pub fn primary(&self, slot: u16) -> Result<&str, StoreError> {
        let range = self.ranges.get(self.ranges.partition_point(|(_, last, _)| *last < slot));
        let primary = range.filter(|(first, ..)| *first <= slot).map(|(.., primary)| primary.as_str());
        primary.ok_or_else(|| StoreError::NoPrimary(format!("no node serves slot {slot}")))
    }

    pub fn has_primary(&self, address: &str) -> bool {
        self.ranges.iter().any(|(.., primary)| primary == address)
    }

    pub fn primaries(&self) -> Vec<&str> {
        let mut primaries: Vec<&str> = self.ranges.iter().map(|(.., primary)| primary.as_str()).collect();
        primaries.sort_unstable();
        primaries.dedup();
        primaries
    }
}

/// The layout; or, until there is one, why each peer has failed.
type Discovery = Result<Arc<Layout>, HashMap<String, StoreError>>;

pub(super) struct Directory {
    pub location: Location,
    peers: Nodes,
    discovery: watch::Sender<Discovery>,
    /// When peers were last asked, and how many have been.
    asked: Mutex<(Option<Instant>, usize)>,
}

impl Directory {
    pub fn new(location: Location) -> Arc<Self> {
        let discovery = match location.topology {
            Topology::Single => Ok(Layout::of_one(0, location.seeds[0].clone()).into()),
            _ => Err(HashMap::new()),
        };
        let (peers, discovery) = (Nodes::new(&location.peers), watch::Sender::new(discovery));
        Arc::new(Self { location, peers, discovery, asked: Mutex::default() })
    }

    /// The latest layout, without waiting for one.
    pub fn known(self: &Arc<Self>) -> Option<Arc<Layout>> {
        let layout = self.discovery.borrow().as_ref().ok().cloned();
        if self.location.topology != Topology::Single {
            self.ask_if_due(layout.as_deref());
        }
        layout
    }

    /// Waits only for the first layout, and only while a peer may yet answer.
    pub async fn layout(self: &Arc<Self>, deadline: Instant) -> Result<Arc<Layout>, StoreError> {
        if let Some(layout) = self.known() {
            return Ok(layout);
        }
        let mut changes = self.discovery.subscribe();
        let is_settled = |discovery: &Discovery| match discovery {
            Ok(_) => true,
            Err(failures) => self.location.seeds.iter().all(|seed| failures.contains_key(seed)),
        };
        let settled = async { changes.wait_for(is_settled).await.expect("the sender is ours").clone() };
        let discovery = tokio::time::timeout_at(deadline.into(), settled).await.map_err(|_| StoreError::Timeout)?;
        discovery.map_err(|failures| {
            let reasons = self.location.seeds.iter().map(|seed| format!("{seed}: {}", failures[seed]));
            StoreError::NoPrimary(reasons.collect::<Vec<_>>().join("; "))
        })
    }

    fn ask_if_due(self: &Arc<Self>, layout: Option<&Layout>) {
        let (asked_at, asked_count) = &mut *self.asked.lock();
        if asked_at.is_some_and(|at| at.elapsed() < ASK_EVERY) {
            return;
        }
        *asked_at = Some(Instant::now());
        let mut all: Vec<&String> =
            self.location.seeds.iter().chain(layout.iter().flat_map(|known| &known.members)).collect();
        all.sort_unstable();
        all.dedup();
        // Each is asked by a task of its own, so that a frozen one holds up no other.
        for _ in 0..layout.map_or(all.len(), |_| all.len().min(ASKED_AT_ONCE)) {
            *asked_count += 1;
            let (this, address) = (self.clone(), all[*asked_count % all.len()].clone());
            let peer = self.peers.get(&address, |other| all.iter().any(|own| *own == other));
            tokio::spawn(async move {
                let answer = async { this.ask(&peer?).await }.await;
                this.learn(address, answer);
            });
        }
    }

    async fn ask(&self, peer: &Arc<Node>) -> Result<Layout, StoreError> {
        match &self.location.topology {
            Topology::Sentinel(name) => ask_sentinel(peer, name).await,
            _ => ask_cluster(peer).await,
        }
    }

    fn learn(&self, peer: String, answer: Result<Layout, StoreError>) {
        self.discovery.send_modify(|discovery| match (answer, &mut *discovery) {
            (Ok(layout), Ok(held)) if layout.epoch < held.epoch && held.told_at.elapsed() < UNCONFIRMED => {}
            (Ok(layout), held) => {
                if held.as_ref().is_ok_and(|held| held.primaries() != layout.primaries()) {
                    tracing::info!(primaries = layout.primaries().join(","), "Redis has another primary");
                }
                *held = Ok(layout.into());
            }
            (Err(error), Err(failures)) => drop(failures.insert(peer, error)),
            (Err(_), Ok(_)) => {}
        });
    }
}

async fn query<T: redis::FromRedisValue>(peer: &Arc<Node>, questions: &redis::Pipeline) -> Result<T, StoreError> {
    let ask = |mut connection| async move { questions.query_async(&mut connection).await };
    peer.until(Instant::now() + TIMEOUT, ask).await
}

async fn ask_sentinel(sentinel: &Arc<Node>, name: &str) -> Result<Layout, StoreError> {
    let mut questions = redis::pipe();
    // Only the second names the new primary as soon as it is promoted.
    questions.cmd("SENTINEL").arg(("MASTER", name)).cmd("SENTINEL").arg(("GET-MASTER-ADDR-BY-NAME", name));
    let (state, (host, port)): (HashMap<String, String>, (String, u16)) = query(sentinel, &questions).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).ok_or(StoreError::Garbled)?;
    Ok(Layout::of_one(epoch, address(&host, port)))
}

async fn ask_cluster(peer: &Arc<Node>) -> Result<Layout, StoreError> {
    let mut questions = redis::pipe();
    questions.cmd("CLUSTER").arg("INFO").cmd("CLUSTER").arg("SLOTS");
    let (info, slots): (InfoDict, Vec<Vec<Value>>) = query(peer, &questions).await?;
    let epoch = info.get("cluster_current_epoch").ok_or(StoreError::Garbled)?;
    let mut layout = Layout { epoch, told_at: Instant::now(), ranges: Vec::new(), members: Vec::new() };
    for range in slots {
        let (first, last, members) = read_range(range, peer).ok_or(StoreError::Garbled)?;
        layout.ranges.push((first, last, members.first().ok_or(StoreError::Garbled)?.clone()));
        layout.members.extend(members);
    }
    layout.ranges.sort_unstable();
    // As a node says that has not joined yet.
    if layout.ranges.is_empty() { Err(StoreError::NoPrimary("it knows of no slots".into())) } else { Ok(layout) }
}

/// The first slot, the last, and the primary followed by its replicas.
fn read_range(range: Vec<Value>, peer: &Node) -> Option<(u16, u16, Vec<String>)> {
    let member = |member: Value| {
        let mut fields = member.into_sequence().ok()?.into_iter();
        let host: Option<String> = from_redis_value(fields.next()?).ok()?;
        Some(address_as_told(peer, &host.unwrap_or_default(), from_redis_value::<u16>(fields.next()?).ok()?))
    };
    let mut fields = range.into_iter();
    let (first, last) = (from_redis_value(fields.next()?).ok()?, from_redis_value(fields.next()?).ok()?);
    Some((first, last, fields.map(member).collect::<Option<_>>()?))
}

/// A node that names no host means its own.
pub(super) fn address_as_told(teller: &Node, host: &str, port: impl std::fmt::Display) -> String {
    let own = teller.address.rsplit_once(':').unwrap_or_default().0;
    address(if host.is_empty() { own } else { host }, port)
}

#[test]
fn slots_are_those_that_redis_computes() {
    // As CLUSTER KEYSLOT gives them.
    assert_eq!([b"123456789".as_slice(), b"foo", b"a{foo}{b}"].map(slot_of), [12_739, 12_182, 12_182]);
    assert_ne!(slot_of(b"a{}{foo}"), 12_182);
}
