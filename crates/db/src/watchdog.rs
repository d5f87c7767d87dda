//! The way out when Postgres stops answering.
//!
//! A failover or a lost network can leave a query waiting for ever, and sqlx has neither a read
//! timeout nor TCP keep-alives. A limit on each query would not do, since some rightly take minutes.
//! So a [`Watchdog`] keeps asking on a connection of its own, and work is given up when that fails.
//! It cannot see another connection hang alone, so each piece of work also has a generous limit.

use crate::{
    Error, Postgres, Result, SetupError,
    connect::{promptly, session_of},
};
use sqlx::PgConnection;
use std::time::Duration;
use tokio::{
    sync::{Mutex, Notify},
    time::sleep,
};

/// Lets work finish that has a good connection, or that gets on without one as the health report does.
const GRACE: Duration = Duration::from_secs(4);

pub struct Watchdog {
    postgres: Postgres,
    /// With its session. Kept open, because after a failover new connections work while the old ones hang.
    connection: Mutex<Option<(PgConnection, i32)>>,
    alarm: Notify,
}

impl Watchdog {
    /// The limit for work that takes a moment, or that goes on where it was stopped.
    pub const BRIEF: Duration = Duration::from_mins(1);
    /// The limit for work that may rightly take minutes.
    pub const LENGTHY: Duration = Duration::from_hours(1);

    pub fn new(postgres: Postgres) -> Self {
        Self { postgres, connection: Mutex::default(), alarm: Notify::new() }
    }

    /// Asks Postgres once, and raises the alarm if it does not answer.
    pub async fn watch(&self) -> Result<()> {
        let mut kept = self.connection.lock().await;
        let ask = async {
            let (mut connection, before) = match kept.take() {
                Some((connection, session)) => (connection, Some(session)),
                None => (self.postgres.connect_alone().await?, None),
            };
            let session = session_of(&mut connection).await?;
            Ok((connection, session, before.is_some_and(|before| before != session)))
        };
        let (connection, session, has_moved) = promptly(ask).await.inspect_err(|_| self.alarm.notify_waiters())?;
        *kept = Some((connection, session));
        // A pooler's mode can be changed under us. What our connections have prepared is then lost for good.
        let pool = &self.postgres.0;
        if has_moved && !pool.is_closed() && self.postgres.shares_sessions().await {
            tracing::error!("{}, and restart this control plane", SetupError::SharedSessions);
            pool.close().await;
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
            () = given_up => Err(Error::Silent),
            () = sleep(limit) => Err(Error::TooSlow(limit)),
        }
    }
}

#[tokio::test]
async fn work_that_hangs_is_given_up_without_an_alarm() {
    let watchdog = Watchdog::new(Postgres(sqlx::PgPool::connect_lazy("postgres://localhost/never-connected").unwrap()));
    let hung = watchdog.guard(Duration::from_millis(1), std::future::pending::<()>()).await;
    assert!(matches!(hung, Err(Error::TooSlow(_))));
}
