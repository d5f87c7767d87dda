//! One Redis server: a connection that replaces itself, behind a circuit breaker.
//!
//! A call that finds no connection waits for one. If the server refuses, or stays silent past a
//! caller's deadline, the breaker opens: calls then fail at once, while a task of its own goes on
//! connecting. So an outage costs callers no waiting, and its end needs no request to find it.

use super::{
    StoreError,
    dialer::{Dialer, Endpoint},
    memory::Gauge,
};
use crate::Clock;
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::{
    RedisResult,
    aio::{MultiplexedConnection, PubSub},
};
use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout, timeout_at},
};

/// One attempt to connect. Short, since TCP waits ever longer for a host that drops packets.
const ATTEMPT: Duration = Duration::from_millis(1_500);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(50);
/// A caller who gave up sooner than this says nothing of the server.
const SILENCE: Duration = Duration::from_millis(200);
/// Redis closes no idle connection sooner than a second.
const SURELY_OPEN: Duration = Duration::from_millis(900);

pub(crate) struct Node {
    pub address: String,
    /// Each server of a cluster has its own time, and judges deadlines by it.
    pub(super) clock: Clock,
    pub(super) gauge: Arc<Gauge>,
    endpoint: Endpoint,
    state: watch::Sender<State>,
}

#[derive(Clone)]
enum State {
    Idle,
    Connecting(Instant),
    Up(Arc<Connection>),
    /// The breaker is open.
    Down(StoreError),
}

struct Connection {
    multiplexed: MultiplexedConnection,
    heard_at: Mutex<Instant>,
}

impl Node {
    /// Makes one attempt. Giving up does not call back what was sent.
    pub(super) async fn until<T, F>(
        self: &Arc<Self>,
        deadline: Instant,
        call: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let mut used = None;
        let attempt = async {
            let connection = used.insert(self.connection().await?);
            let answer = call(connection.multiplexed.clone()).await?;
            *connection.heard_at.lock() = Instant::now();
            Ok(answer)
        };
        let result = timeout_at(deadline.into(), attempt).await.unwrap_or(Err(StoreError::Timeout));
        if let Err(error) = &result {
            self.note_failure(used.as_ref(), error);
        }
        result
    }

    /// For a call that must not be sent twice: finds out first if Redis has closed an idle connection.
    pub(super) async fn check_if_idle(self: &Arc<Self>, deadline: Instant) {
        let is_idle = matches!(&*self.state.borrow(), State::Up(up) if up.heard_at.lock().elapsed() > SURELY_OPEN);
        if is_idle {
            // A failure drops the connection, which is all that is needed.
            let _ = self.until(deadline, ping).await;
        }
    }

    /// Drops the connection, for an error that came inside a pipeline's answer.
    pub(super) fn disconnect(&self) {
        self.change(|state| matches!(state, State::Up(_)).then_some(State::Idle));
    }

    pub(super) async fn subscriber(&self) -> RedisResult<PubSub> {
        self.endpoint.subscriber().await
    }

    fn note_failure(&self, used: Option<&Arc<Connection>>, error: &StoreError) {
        self.change(|state| match (state, used) {
            (State::Up(current), Some(used)) if Arc::ptr_eq(current, used) && error.ends_connection() => {
                Some(State::Idle)
            }
            (State::Connecting(since), None) if since.elapsed() >= SILENCE => Some(State::Down(error.clone())),
            _ => None,
        });
    }

    async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, StoreError> {
        let mut changes = None;
        loop {
            let state = self.state.borrow().clone();
            match (state, &mut changes) {
                (State::Up(connection), _) => return Ok(connection),
                (State::Down(error), _) => return Err(error),
                (State::Idle, _) => {
                    if self.change(|state| matches!(state, State::Idle).then(|| State::Connecting(Instant::now()))) {
                        tokio::spawn(Connector(Some(Arc::downgrade(self))).run(self.endpoint.clone()));
                    }
                }
                // The state is read once more, in case it changed before we listened.
                (State::Connecting(_), None) => changes = Some(self.state.subscribe()),
                (State::Connecting(_), Some(changes)) => drop(changes.changed().await),
            }
        }
    }

    /// Returns whether there was a next state.
    fn change(&self, next: impl FnOnce(&State) -> Option<State>) -> bool {
        self.state.send_if_modified(|state| next(state).map(|next| *state = next).is_some())
    }
}

async fn ping(mut connection: MultiplexedConnection) -> RedisResult<()> {
    redis::cmd("PING").exec_async(&mut connection).await
}

/// Connects until it succeeds, or nobody needs the node. If its runtime ends first, the next call takes over.
struct Connector(Option<Weak<Node>>);

impl Connector {
    async fn run(mut self, endpoint: Endpoint) {
        loop {
            let attempt = async {
                let multiplexed = endpoint.connect().await?;
                // A server that is frozen or loading still accepts connections.
                ping(multiplexed.clone()).await?;
                RedisResult::Ok(Connection { multiplexed, heard_at: Instant::now().into() })
            };
            let result = timeout(ATTEMPT, attempt).await;
            match (self.node(), result) {
                (None, _) => return,
                (Some(node), Ok(Ok(connection))) => {
                    self.0 = None;
                    return drop(node.state.send_replace(State::Up(connection.into())));
                }
                (Some(node), Ok(Err(error))) => drop(node.state.send_replace(State::Down(error.into()))),
                (Some(_), Err(_)) => {}
            }
            sleep(BETWEEN_ATTEMPTS).await;
        }
    }

    fn node(&self) -> Option<Arc<Node>> {
        self.0.as_ref()?.upgrade()
    }
}

impl Drop for Connector {
    fn drop(&mut self) {
        if let Some(node) = self.node() {
            node.state.send_replace(State::Idle);
        }
    }
}

/// Nodes by their address, each made when it is first needed.
pub(super) struct Nodes {
    dialer: Dialer,
    known: Mutex<HashMap<String, Arc<Node>>>,
    /// Shared with forks.
    gauges: Arc<Mutex<HashMap<String, Weak<Gauge>>>>,
}

impl Nodes {
    pub fn new(dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), known: Mutex::default(), gauges: Arc::default() }
    }

    /// Other connections to the same servers.
    pub fn fork(&self) -> Self {
        Self { gauges: self.gauges.clone(), ..Self::new(&self.dialer) }
    }

    /// A new address means that the layout has changed, so nodes that are no longer `wanted` go.
    pub fn get(&self, address: &str, wanted: impl Fn(&str) -> bool) -> Result<Arc<Node>, StoreError> {
        let mut known = self.known.lock();
        if let Some(node) = known.get(address) {
            return Ok(node.clone());
        }
        let endpoint =
            self.dialer.endpoint(address).map_err(|error| StoreError::NoPrimary(format!("{address}: {error}")))?;
        let (state, gauge) = (watch::Sender::new(State::Idle), self.gauge(address));
        let node = Arc::new(Node { address: address.into(), clock: Clock::default(), gauge, endpoint, state });
        known.retain(|address, _| wanted(address));
        known.insert(address.into(), node.clone());
        Ok(node)
    }

    fn gauge(&self, address: &str) -> Arc<Gauge> {
        let mut gauges = self.gauges.lock();
        gauges.retain(|_, gauge| gauge.strong_count() > 0);
        let gauge = gauges.get(address).and_then(Weak::upgrade).unwrap_or_default();
        gauges.insert(address.into(), Arc::downgrade(&gauge));
        gauge
    }
}
