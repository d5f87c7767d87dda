//! Several Redis servers that fail over: under Sentinel, or as a cluster.

use crate::{Flavour, Port, Redis, block_until};
use std::time::Duration;

pub struct Sentinels {
    pub url: String,
    pub sentinels: [Redis; 3],
    /// The primary, and then two replicas.
    pub servers: [Redis; 3],
}

impl Sentinels {
    pub const NAME: &str = "main";

    /// A primary that is silent for `patience` is replaced.
    pub fn start(flavour: Flavour, patience: Duration) -> Self {
        let (name, password, primary) = (Self::NAME, Flavour::PASSWORD, flavour.start(""));
        let port = primary.port().number();
        let [second, third] = [(); 2].map(|()| flavour.start(&format!("replicaof 127.0.0.1 {port}")));
        second.wait_until_in_sync();
        third.wait_until_in_sync();
        let settings = format!(
            "sentinel monitor {name} 127.0.0.1 {port} 2\nsentinel auth-pass {name} {password}
             sentinel down-after-milliseconds {name} {}\nsentinel failover-timeout {name} {}",
            patience.as_millis(),
            4 * patience.as_millis(),
        );
        let sentinels = [(); 3].map(|()| flavour.start_as(&settings, &["--sentinel"]));
        // A sentinel that is held up for two seconds, as by a busy disk, would do nothing for the next thirty.
        sentinels.iter().for_each(|sentinel| sentinel.run::<()>(("SENTINEL", "DEBUG", "TILT-TRIGGER", 600_000)));
        let knows_all = |sentinel: &Redis| sentinel.info("master0").ends_with("slaves=2,sentinels=3");
        block_until("the sentinels know all servers", || sentinels.iter().all(knows_all));
        let url = flavour.url(
            "+sentinel",
            &sentinels,
            &format!("/{name}?sentinel_username={}&sentinel_password={password}&", Redis::USER),
        );
        Self { url, sentinels, servers: [primary, second, third] }
    }
}

pub struct Cluster {
    pub url: String,
    pub primaries: [Redis; 3],
    /// Of the first primary.
    pub replica: Redis,
    _buses: [Port; 4],
}

impl Cluster {
    /// The first primary has the slot of `key`, and is replaced if it is silent for `patience`.
    pub fn start(flavour: Flavour, patience: Duration, key: &str) -> Self {
        let buses = [(); 4].map(|()| Port::reserve());
        let nodes = buses.each_ref().map(|bus| {
            flavour.start(&format!(
                "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout {}\ncluster-require-full-coverage no",
                patience.as_millis()
            ))
        });
        let (slot, mut ranges) = (Self::slot_at(&nodes[0], key), [(0, 5_460), (5_461, 10_922), (10_923, 16_383)]);
        ranges.sort_by_key(|(first, last)| !(first..=last).contains(&&slot));
        for (nth, node) in nodes.iter().enumerate() {
            node.run::<()>(("CLUSTER", "SET-CONFIG-EPOCH", nth + 1));
            ranges.get(nth).inspect(|range| node.run::<()>(("CLUSTER", "ADDSLOTSRANGE", range)));
        }
        for (nth, node) in nodes.iter().enumerate() {
            for (other, bus) in nodes.iter().zip(&buses).take(nth) {
                node.run::<()>(("CLUSTER", "MEET", "127.0.0.1", other.port().number(), bus.number()));
            }
        }
        let [first, second, third, replica] = nodes;
        block_until("the replica follows", || replica.attempt::<()>(("CLUSTER", "REPLICATE", id(&first))).is_ok());
        replica.wait_until_in_sync();
        let is_ready = |node: &Redis| {
            let says = |question, text| node.run::<String>(("CLUSTER", question)).contains(text);
            says("INFO", "cluster_state:ok") && says("INFO", "cluster_slots_ok:16384") && says("NODES", "slave")
        };
        block_until("the cluster has formed", || [&first, &second, &third, &replica].into_iter().all(is_ready));
        // Only some, since a client must find the others by itself.
        let url = flavour.url("+cluster", [&first, &second], "?");
        Self { url, primaries: [first, second, third], replica, _buses: buses }
    }

    /// Whether this server is the primary for a key.
    pub fn serves(node: &Redis, key: &str) -> bool {
        node.attempt::<()>(("EXISTS", key)).is_ok()
    }

    /// Moves the slot of a key as `redis-cli --cluster reshard` does, and calls back when one key has gone.
    pub async fn move_slot(key: &str, from: &Redis, to: &Redis, midway: impl Future<Output = ()>) {
        let slot = Self::slot_at(from, key);
        to.run::<()>(("CLUSTER", "SETSLOT", slot, "IMPORTING", id(from)));
        from.run::<()>(("CLUSTER", "SETSLOT", slot, "MIGRATING", id(to)));
        let move_some = |count: usize| {
            let keys: Vec<Vec<u8>> = from.run(("CLUSTER", "GETKEYSINSLOT", slot, count));
            let migrate =
                ("MIGRATE", "127.0.0.1", to.port().number(), "", 0, 60_000, "AUTH", Flavour::PASSWORD, "KEYS");
            !keys.is_empty() && from.run::<Option<String>>((migrate, keys)).is_some()
        };
        move_some(1);
        midway.await;
        while move_some(10) {}
        for node in [to, from] {
            node.run::<()>(("CLUSTER", "SETSLOT", slot, "NODE", id(to)));
        }
    }

    fn slot_at(node: &Redis, key: &str) -> u16 {
        node.run(("CLUSTER", "KEYSLOT", key))
    }
}

fn id(node: &Redis) -> String {
    node.run(("CLUSTER", "MYID"))
}
