//! The way to Postgres, and the way out when it stops answering.
//!
//! A failover or a lost network can leave a query waiting for ever, and sqlx has neither a read
//! timeout nor TCP keep-alives. A limit on each query would not do, since some rightly take minutes.
//! So a [`Watchdog`] keeps asking on a connection of its own, and work is given up when that fails.
//! It cannot see another connection hang alone, so each piece of work also has a generous limit.
//!
//! Each connection must be a session of its own. sqlx prepares a statement in one exchange and runs it
//! in another, so a pooler that hands out sessions by the transaction would run other statements with its values.

use crate::http::{Error, Result};
use anyhow::Context;
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool, Row,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};
use std::{io::ErrorKind, sync::Arc, time::Duration};
use tokio::{
    sync::{Mutex, Notify},
    time::{sleep, timeout},
};

/// For what takes a healthy Postgres no time.
const PATIENCE: Duration = Duration::from_secs(5);
/// Lets work finish that has a good connection, or that gets on without one as the health report does.
const GRACE: Duration = Duration::from_secs(4);

/// The limit for work that takes a moment, or that goes on where it was stopped.
pub const BRIEF: Duration = Duration::from_secs(60);
/// The limit for work that may rightly take minutes.
pub const LENGTHY: Duration = Duration::from_secs(3_600);

/// Compiling a query costs more than it saves when the query takes milliseconds. The `tcp_` settings
/// have Postgres end, within half a minute, a session that we have lost, and so free its locks.
/// A pooler may hand us a session in which its last user has left statements.
const SESSION: &str =
    "DEALLOCATE ALL; SET jit = off; SET timezone = 'UTC'; SET work_mem = '32MB'; SET tcp_user_timeout = '30s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4";

const POOLED_BY_TRANSACTION: &str = "--database-url leads to a pooler in transaction or statement mode, which would mix up Tidegate's prepared statements. Connect to Postgres itself, or set PgBouncer's `pool_mode = session` for this database";

/// Connects to Postgres, and brings its schema up to date.
pub async fn connect(url: &str) -> anyhow::Result<PgPool> {
    let pool = pool(url)?;
    refuse_shared_sessions(&pool).await?;
    let mut connection = promptly(open(&pool.connect_options())).await.context("cannot connect to Postgres")?;
    sqlx::migrate!("../migrations")
        .run(&mut connection)
        .await
        .context("cannot bring the database's schema up to date")?;
    connection.close().await?;
    Ok(pool)
}

/// Connects on first use.
pub fn pool(url: &str) -> anyhow::Result<PgPool> {
    let options: PgConnectOptions =
        url.parse().ok().context("--database-url must be a URL such as postgres://USER:PASSWORD@HOST/DATABASE")?;
    let pool = PgPoolOptions::new()
        .max_connections(16)
        .acquire_timeout(PATIENCE)
        .after_connect(|connection, _| Box::pin(async { sqlx::raw_sql(SESSION).execute(connection).await.map(drop) }))
        .after_release(|connection, _| {
            // Or each connection would in time hold on to room for the largest row that any job moves.
            connection.shrink_buffers();
            // The pool's own test has no limit, so a connection that hangs would keep its place for ever.
            Box::pin(async { promptly(connection.ping()).await.map(|()| true) })
        });
    // PgBouncer refuses `extra_float_digits`, which does nothing for values that are sent in binary.
    let options = heeding_authority(options, url).application_name("tidegate").extra_float_digits(None);
    Ok(pool.connect_lazy_with(options.disable_statement_logging()))
}

/// Whoever names an authority wants certificates checked, but sqlx ignores it unless the mode says so too.
/// Under `require`, libpq checks the authority and not the host's name.
fn heeding_authority(options: PgConnectOptions, url: &str) -> PgConnectOptions {
    let names_one = url::Url::parse(url).is_ok_and(|url| url.query_pairs().any(|(name, _)| name == "sslrootcert"));
    match options.get_ssl_mode() {
        PgSslMode::Prefer if names_one => options.ssl_mode(PgSslMode::VerifyFull),
        PgSslMode::Require if names_one => options.ssl_mode(PgSslMode::VerifyCa),
        _ => options,
    }
}

async fn open(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let mut connection = options.connect().await?;
    sqlx::raw_sql(SESSION).execute(&mut connection).await?;
    Ok(connection)
}

/// Fails only if they are known to be shared, and leaves a Postgres that is down to whoever needs it.
pub async fn refuse_shared_sessions(pool: &PgPool) -> anyhow::Result<()> {
    anyhow::ensure!(
        !promptly(are_sessions_shared(&pool.connect_options())).await.unwrap_or(false),
        POOLED_BY_TRANSACTION
    );
    Ok(())
}

/// An idle pooler gives two connections the same session, and a busy one gives one connection several.
async fn are_sessions_shared(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut seen = Vec::new();
    for _ in 0..2 {
        let mut connection = options.connect().await?;
        // Some proxies keep a connection to its session once it has set anything.
        sqlx::raw_sql("SET tidegate.probe = on").execute(&mut connection).await?;
        seen.push((session_of(&mut connection).await?, connection));
    }
    let mut are_shared = seen[0].0 == seen[1].0;
    for (session, mut connection) in seen {
        for _ in 0..8 {
            are_shared |= session_of(&mut connection).await? != session;
        }
        connection.close().await?;
    }
    Ok(are_shared)
}

/// The id of its server process. This prepares nothing, so any pooler passes it on rightly.
async fn session_of(connection: &mut PgConnection) -> sqlx::Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(connection).await?.try_get(0)
}

async fn promptly<T>(call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, call).await.unwrap_or_else(|_| Err(std::io::Error::from(ErrorKind::TimedOut).into()))
}

pub struct Watchdog {
    pool: PgPool,
    /// With its session. Kept open, because after a failover new connections work while the old ones hang.
    connection: Mutex<Option<(PgConnection, i32)>>,
    alarm: Notify,
}

impl Watchdog {
    pub(super) fn of(pool: &PgPool) -> Arc<Self> {
        Arc::new(Self { pool: pool.clone(), connection: Mutex::default(), alarm: Notify::new() })
    }

    /// Asks Postgres once, and raises the alarm if it does not answer.
    pub async fn watch(&self) -> Result<()> {
        let mut kept = self.connection.lock().await;
        let ask = async {
            let (mut connection, before) = match kept.take() {
                Some((connection, session)) => (connection, Some(session)),
                None => (open(&self.pool.connect_options()).await?, None),
            };
            let session = session_of(&mut connection).await?;
            Ok((connection, session, before.is_some_and(|before| before != session)))
        };
        let (connection, session, has_moved) = promptly(ask).await.inspect_err(|_| self.alarm.notify_waiters())?;
        *kept = Some((connection, session));
        // A pooler's mode can be changed under us. What our connections have prepared is then lost for good.
        if has_moved && !self.pool.is_closed() && refuse_shared_sessions(&self.pool).await.is_err() {
            tracing::error!("{POOLED_BY_TRANSACTION}, and restart this control plane");
            self.pool.close().await;
        }
        Ok(())
    }

    /// Runs work until it is done, the alarm is raised, or its limit is reached.
    pub async fn guard<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T> {
        let alarm = self.alarm.notified();
        let given_up = async {
            alarm.await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = given_up => Err(Error::without_postgres().because("Postgres has stopped answering")),
            () = sleep(limit) => {
                let error = Error::unavailable("This took too long, and was given up. Try again.");
                Err(error.because(format_args!("given up after {limit:?}; a connection to Postgres may hang")))
            }
        }
    }
}

#[tokio::test]
async fn work_that_hangs_is_given_up_without_an_alarm() {
    let watchdog = Watchdog::of(&pool("postgres://localhost/never-connected").unwrap());
    let hung = watchdog.guard(Duration::from_millis(1), std::future::pending::<()>()).await;
    assert!(hung.unwrap_err().to_string().starts_with("given up after 1ms"));
}
