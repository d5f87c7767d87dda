//! The way to Postgres, and the way out when it stops answering.
//!
//! A failover or a lost network can leave a query waiting for ever, and sqlx has neither a read
//! timeout nor TCP keep-alives. A limit on each query would not do, since some rightly take minutes.
//! So a [`Watchdog`] keeps asking on a connection of its own, and work is given up when that fails.
//! It cannot see another connection hang alone, so each piece of work also has a generous limit.

use crate::http::{Error, Result};
use anyhow::Context;
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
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
const SESSION: &str = "SET jit = off; SET timezone = 'UTC'; SET work_mem = '32MB'; SET tcp_user_timeout = '30s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4";

/// Connects to Postgres, and brings its schema up to date.
pub async fn connect(url: &str) -> anyhow::Result<PgPool> {
    let pool = pool(url)?;
    let mut connection = promptly(pool.connect_options().connect()).await.context("cannot connect to Postgres")?;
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
    Ok(pool.connect_lazy_with(options.application_name("tidegate").disable_statement_logging()))
}

async fn promptly<T>(call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, call).await.unwrap_or_else(|_| Err(std::io::Error::from(ErrorKind::TimedOut).into()))
}

pub struct Watchdog {
    options: Arc<PgConnectOptions>,
    /// Kept open, because after a failover new connections work while the old ones hang.
    connection: Mutex<Option<PgConnection>>,
    alarm: Notify,
}

impl Watchdog {
    pub(super) fn of(pool: &PgPool) -> Arc<Self> {
        Arc::new(Self { options: pool.connect_options(), connection: Mutex::default(), alarm: Notify::new() })
    }

    /// Asks Postgres once, and raises the alarm if it does not answer.
    pub async fn watch(&self) -> Result<()> {
        let mut kept = self.connection.lock().await;
        let ask = async {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => self.options.connect().await?,
            };
            sqlx::query("SELECT 1").execute(&mut connection).await.map(|_| connection)
        };
        *kept = Some(promptly(ask).await.inspect_err(|_| self.alarm.notify_waiters())?);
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
