//! The way to Redis, be it one server, a Sentinel's primary or a cluster.
//!
//! A call goes to the primary of its first key, and never waits without a limit. It is sent again
//! only if Redis says that it did not run it. The `redis` crate's cluster client is not used, as it
//! also sends again after a broken connection, which could charge twice.

use super::{
    BadUrl, StoreError, Topology,
    directory::{ASK_EVERY, Directory, Layout, address_as_told, slot_of},
    keys,
    location::Location,
    node::{Node, Nodes},
};
use policy::{Micros, SECOND};
use redis::{Arg, Cmd, FromRedisValue, Script, ScriptInvocation, Value, aio::PubSub};
use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

/// For all calls but decisions, which have a deadline of their own.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Before asking again for a slot that is on the move.
const MOVING_PAUSE: Duration = Duration::from_millis(5);

pub struct Link {
    directory: Arc<Directory>,
    nodes: Nodes,
}

/// Where a command is sent.
pub(super) struct Target {
    pub node: Arc<Node>,
    /// The node is taking the slot over, and serves only those who say that they were sent.
    asking: bool,
}

impl Link {
    /// Connects on first use, on the runtime of that call.
    pub fn new(url: &str) -> Result<Self, BadUrl> {
        let directory = Directory::new(Location::parse(url)?);
        Ok(Self { nodes: Nodes::new(&directory.location.servers), directory })
    }

    /// Other connections to the same Redis.
    pub fn fork(&self) -> Self {
        Self { directory: self.directory.clone(), nodes: self.nodes.fork() }
    }

    pub fn topology(&self) -> &Topology {
        &self.directory.location.topology
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        self.command(&redis::cmd("PING")).await
    }

    /// The time of the server that holds the index, which is the installation's time.
    pub(crate) async fn time(&self) -> Result<Micros, StoreError> {
        self.time_near(keys::INDEX).await
    }

    pub(crate) async fn time_near(&self, key: &str) -> Result<Micros, StoreError> {
        let (seconds, micros): (u64, u64) = self.command_near(key, &redis::cmd("TIME")).await?;
        Ok(seconds * SECOND + micros)
    }

    /// Checks that Redis is new enough to have script flags.
    pub async fn probe(&self) -> Result<(), StoreError> {
        static PROBE: LazyLock<Script> = LazyLock::new(|| Script::new("#!lua flags=no-writes\nreturn 1"));
        self.script(&PROBE.key(keys::INDEX)).await
    }

    /// The command's first argument, if it has any, must be its key.
    pub(crate) async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        self.run(slot_of_argument(command, 1), command, None, default_deadline()).await
    }

    /// Runs a command that has no key on the server that holds this one.
    pub(crate) async fn command_near<T: FromRedisValue>(&self, key: &str, command: &Cmd) -> Result<T, StoreError> {
        self.run(slot_of(key.as_bytes()), command, None, default_deadline()).await
    }

    pub(crate) async fn script<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        self.script_until(default_deadline(), call).await
    }

    pub(crate) async fn script_until<T: FromRedisValue>(
        &self,
        deadline: Instant,
        call: &ScriptInvocation<'_>,
    ) -> Result<T, StoreError> {
        let command = Cmd::invoke_script(call);
        self.run(slot_of_argument(&command, 3), &command, Some(call), deadline).await
    }

    /// Runs a small write even while Redis is full, since that is when operators need to see and act.
    pub(crate) async fn write_even_if_full(&self, command: &str, key: &str, args: &[&str]) -> Result<(), StoreError> {
        static WRITE: LazyLock<Script> =
            LazyLock::new(|| Script::new("#!lua flags=allow-oom\nredis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"));
        self.script(WRITE.key(key).arg(command).arg(args)).await
    }

    pub(crate) fn database(&self) -> i64 {
        self.directory.location.database
    }

    /// One for each shard.
    pub(crate) async fn primaries(&self) -> Result<Vec<Arc<Node>>, StoreError> {
        let layout = self.directory.layout(default_deadline()).await?;
        layout.primaries().into_iter().map(|address| self.node(&layout, address)).collect()
    }

    /// Runs a command on this very server.
    pub(crate) async fn command_at<T: FromRedisValue>(node: &Arc<Node>, command: &Cmd) -> Result<T, StoreError> {
        let deadline = default_deadline();
        node.check_if_idle(deadline).await;
        Target::at(node.clone()).send(command, deadline).await
    }

    pub(crate) async fn subscribe(node: &Node, channel: &str) -> Result<PubSub, StoreError> {
        let subscribe = async {
            let mut subscription = node.subscriber().await?;
            subscription.subscribe(channel).await?;
            Ok(subscription)
        };
        tokio::time::timeout(TIMEOUT, subscribe).await.map_err(|_| StoreError::Timeout)?
    }

    /// The slot's primary, if that is known without asking.
    pub(super) fn known_primary(&self, slot: u16) -> Option<Arc<Node>> {
        let layout = self.directory.known()?;
        self.node(&layout, layout.primary(slot).ok()?).ok()
    }

    pub(super) async fn first_target(&self, slot: u16, deadline: Instant) -> Result<Target, StoreError> {
        let layout = self.directory.layout(deadline).await?;
        self.node(&layout, layout.primary(slot)?).map(Target::at)
    }

    /// Does what a redirection asks for. Any other error is given back.
    pub(super) async fn redirect(
        &self,
        target: Target,
        error: StoreError,
        script: Option<&ScriptInvocation<'_>>,
        deadline: Instant,
    ) -> Result<Target, StoreError> {
        let StoreError::Redis(refusal) = &error else { return Err(error) };
        match (refusal.code(), refusal.redirect_node(), script) {
            _ if Instant::now() >= deadline => Err(error),
            (Some("NOSCRIPT"), _, Some(script)) => {
                let load = |mut connection| async move { script.load_async(&mut connection).await };
                target.node.until(deadline, load).await.map(|_| target)
            }
            // Some of the keys have moved, and some not yet.
            (Some("TRYAGAIN"), ..) => {
                tokio::time::sleep(MOVING_PAUSE).await;
                Ok(target)
            }
            (code, Some((address, _)), _) => {
                let (host, port) = address.rsplit_once(':').ok_or(StoreError::Garbled)?;
                let layout = self.directory.layout(deadline).await?;
                let node = self.node(&layout, &address_as_told(&target.node, host, port))?;
                Ok(Target { node, asking: code == Some("ASK") })
            }
            _ => Err(error),
        }
    }

    async fn run<T: FromRedisValue>(
        &self,
        slot: u16,
        command: &Cmd,
        script: Option<&ScriptInvocation<'_>>,
        deadline: Instant,
    ) -> Result<T, StoreError> {
        let mut target = self.first_target(slot, deadline).await?;
        loop {
            let send = async {
                target.node.check_if_idle(deadline).await;
                target.send(command, deadline).await
            };
            let error = tokio::select! {
                biased;
                answer = send => match answer {
                    Err(error) => error,
                    answer => return answer,
                },
                () = self.replaced(&target.node), if *self.topology() != Topology::Single => StoreError::Timeout,
            };
            target = self.redirect(target, error, script, deadline).await?;
        }
    }

    /// Returns once a primary has ceased to be one, so that a frozen one is not waited for any longer.
    async fn replaced(&self, node: &Node) {
        let mut was_primary = false;
        loop {
            let is_primary = self.directory.known().is_some_and(|layout| layout.has_primary(&node.address));
            if was_primary && !is_primary {
                return;
            }
            was_primary = is_primary;
            tokio::time::sleep(ASK_EVERY).await;
        }
    }

    fn node(&self, layout: &Layout, address: &str) -> Result<Arc<Node>, StoreError> {
        self.nodes.get(address, |other| layout.has_primary(other))
    }
}

impl Target {
    pub fn at(node: Arc<Node>) -> Self {
        Self { node, asking: false }
    }

    pub async fn send<T: FromRedisValue>(&self, command: &Cmd, deadline: Instant) -> Result<T, StoreError> {
        let answer = self.node.until(deadline, |mut connection| async move {
            let answer = if self.asking {
                let mut both = redis::pipe();
                both.cmd("ASKING").add_command(command.clone());
                connection.send_packed_commands(&both, 1, 1).await?.pop().unwrap_or(Value::Nil)
            } else {
                connection.send_packed_command(command).await?
            };
            answer.extract_error()
        });
        T::from_redis_value(answer.await?).map_err(|_| StoreError::Garbled)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Link").field(self.topology()).field(&self.directory.location.seeds).finish()
    }
}

fn default_deadline() -> Instant {
    Instant::now() + TIMEOUT
}

/// A command without a key goes where the index is.
fn slot_of_argument(command: &Cmd, place: usize) -> u16 {
    slot_of(if let Some(Arg::Simple(key)) = command.args_iter().nth(place) { key } else { keys::INDEX.as_bytes() })
}
