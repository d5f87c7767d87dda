//! A connection to Redis that replaces itself, and never waits without a limit.

use parking_lot::Mutex;
use policy::{Micros, SECOND};
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, Pipeline, RedisError, RedisResult, Script, ScriptInvocation,
    aio::{MultiplexedConnection, PubSub},
};
use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

/// For all calls but decisions, which have a deadline of their own.
const PATIENCE: Duration = Duration::from_secs(5);
/// After a failed attempt to connect, calls fail at once for this long.
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Redis did not answer in time")]
    Timeout,
    #[error("Redis: {0}")]
    Redis(#[from] RedisError),
    #[error("Redis's answer could not be read")]
    Garbled,
    #[error("too many decisions are waiting for Redis")]
    Overloaded,
    #[error("the tenant's counters have used up their memory budget")]
    OverBudget,
}

impl StoreError {
    /// Whether this connection is no good, though a new one may be. A demoted primary is such a case.
    pub(super) fn ends_connection(&self) -> bool {
        match self {
            Self::Redis(error) => {
                error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY")
            }
            other => matches!(other, Self::Timeout),
        }
    }
}

#[derive(Debug)]
pub struct Link {
    client: Client,
    state: Mutex<State>,
    connecting: tokio::sync::Mutex<()>,
}

#[derive(Debug)]
enum State {
    Closed,
    Open(Arc<MultiplexedConnection>),
    Refused(Instant, RedisError),
}

impl Link {
    /// Connects on first use, on the runtime of that call.
    pub fn new(url: &str) -> RedisResult<Self> {
        Client::open(url).map(Self::of)
    }

    fn of(client: Client) -> Self {
        Self { client, state: State::Closed.into(), connecting: Default::default() }
    }

    /// Another connection to the same Redis.
    pub fn fork(&self) -> Self {
        Self::of(self.client.clone())
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        self.command(&redis::cmd("PING")).await
    }

    pub(crate) async fn time(&self) -> Result<Micros, StoreError> {
        let (seconds, micros): (u64, u64) = self.command(&redis::cmd("TIME")).await?;
        Ok(seconds * SECOND + micros)
    }

    /// Checks that Redis is new enough to have script flags.
    pub async fn probe(&self) -> Result<(), StoreError> {
        static PROBE: LazyLock<Script> = LazyLock::new(|| Script::new("#!lua flags=no-writes\nreturn 1"));
        self.script(&PROBE.prepare_invoke()).await
    }

    pub(crate) async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        self.until(
            Instant::now() + PATIENCE,
            |mut connection| async move { command.query_async(&mut connection).await },
        )
        .await
    }

    pub(crate) async fn pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T, StoreError> {
        self.until(
            Instant::now() + PATIENCE,
            |mut connection| async move { pipeline.query_async(&mut connection).await },
        )
        .await
    }

    pub(crate) async fn script<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        self.script_until(Instant::now() + PATIENCE, call).await
    }

    pub(crate) async fn script_until<T: FromRedisValue>(
        &self,
        deadline: Instant,
        call: &ScriptInvocation<'_>,
    ) -> Result<T, StoreError> {
        self.until(deadline, |mut connection| async move { call.invoke_async(&mut connection).await }).await
    }

    /// Runs a small write even while Redis is full, since that is when operators need to see and act.
    pub(crate) async fn insist(&self, command: &str, key: &str, args: &[&str]) -> Result<(), StoreError> {
        static INSIST: LazyLock<Script> =
            LazyLock::new(|| Script::new("#!lua flags=allow-oom\nredis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"));
        self.script(INSIST.key(key).arg(command).arg(args)).await
    }

    pub(crate) fn database(&self) -> i64 {
        self.client.get_connection_info().redis_settings().db()
    }

    pub(crate) async fn subscribe(&self, channel: &str) -> Result<PubSub, StoreError> {
        let subscribe = async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(channel).await?;
            Ok(subscription)
        };
        tokio::time::timeout(PATIENCE, subscribe).await.map_err(|_| StoreError::Timeout)?
    }

    /// Makes one attempt. Giving up does not call back what was sent.
    pub(super) async fn until<T, F>(
        &self,
        deadline: Instant,
        call: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let mut used = None;
        let attempt = async {
            let connection = self.connection().await?;
            Ok(call(MultiplexedConnection::clone(used.insert(connection))).await?)
        };
        let result = tokio::time::timeout_at(deadline.into(), attempt).await.unwrap_or(Err(StoreError::Timeout));
        if let (Err(error), Some(used)) = (&result, used)
            && error.ends_connection()
        {
            let mut state = self.state.lock();
            if matches!(&*state, State::Open(current) if Arc::ptr_eq(current, &used)) {
                *state = State::Closed;
            }
        }
        result
    }

    async fn connection(&self) -> RedisResult<Arc<MultiplexedConnection>> {
        if let Some(known) = self.known() {
            return known;
        }
        let _alone = self.connecting.lock().await;
        if let Some(known) = self.known() {
            return known;
        }
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connected = self.client.get_multiplexed_async_connection_with_config(&config).await.map(Arc::new);
        *self.state.lock() = connected.clone().map_or_else(|error| State::Refused(Instant::now(), error), State::Open);
        connected
    }

    fn known(&self) -> Option<RedisResult<Arc<MultiplexedConnection>>> {
        match &*self.state.lock() {
            State::Open(connection) => Some(Ok(connection.clone())),
            State::Refused(when, error) if when.elapsed() < RECONNECT_PAUSE => Some(Err(error.clone())),
            _ => None,
        }
    }
}
