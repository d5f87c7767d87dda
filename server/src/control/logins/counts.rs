//! Counts of login attempts, stored at every grain as they arrive.

use crate::{
    control::{
        keys,
        traffic::{
            ingest::Stored,
            range::{self, GRAINS, HOUR, KEPT},
        },
    },
    http::Result,
};
use api::LoginCounts;
use chrono::{DateTime, Utc};
use limiter::traffic::{LoginEvent, LoginTraffic};
use serde::Serialize;
use sqlx::{PgConnection, PgExecutor, PgPool, types::Json};

/// Each grain in seconds, and for how long it is kept. Single seconds serve only to notice an attack.
fn grains() -> (Vec<i64>, Vec<i64>) {
    [(1, 2 * HOUR)].into_iter().chain(GRAINS.into_iter().zip(KEPT)).unzip()
}

#[derive(Serialize, sqlx::FromRow)]
pub(super) struct Row {
    tenant_id: i64,
    login: String,
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub counts: LoginCounts,
}

fn counts_of(event: LoginEvent, count: i64) -> LoginCounts {
    let attempts = LoginCounts { attempts: count, ..LoginCounts::default() };
    match event {
        LoginEvent::Allowed | LoginEvent::Unavailable => attempts,
        LoginEvent::Solved => LoginCounts { solved: count, ..attempts },
        LoginEvent::Challenged => LoginCounts { challenged: count, ..attempts },
        LoginEvent::Locked => LoginCounts { locked: count, ..attempts },
        LoginEvent::Blocked => LoginCounts { blocked: count, ..attempts },
        LoginEvent::Failure => LoginCounts { failures: count, ..LoginCounts::default() },
        LoginEvent::Success => LoginCounts { successes: count, ..LoginCounts::default() },
    }
}

impl Stored for LoginTraffic {
    async fn store(db: &mut PgConnection, reports: Vec<(i64, Self)>) -> Result<()> {
        let rows = reports.iter().flat_map(|(tenant, traffic)| {
            traffic.rows.iter().map(|row| Row {
                tenant_id: *tenant,
                login: row.login.clone(),
                at: range::at(row.second as i64),
                counts: counts_of(row.event, row.count as i64),
            })
        });
        sqlx::query(
            "INSERT INTO login_counts AS old
             SELECT tenant_id, login, span, date_bin(span * interval '1 second', at, 'epoch'),
                sum(attempts), sum(challenged), sum(solved), sum(locked), sum(blocked), sum(failures), sum(successes)
             FROM jsonb_populate_recordset(null::login_counts, $1), unnest($2) span GROUP BY 1, 2, 3, 4
             ON CONFLICT (tenant_id, grain, login, at) DO UPDATE SET
                attempts = old.attempts + excluded.attempts, challenged = old.challenged + excluded.challenged,
                solved = old.solved + excluded.solved, locked = old.locked + excluded.locked,
                blocked = old.blocked + excluded.blocked, failures = old.failures + excluded.failures,
                successes = old.successes + excluded.successes",
        )
        .bind(Json(rows.collect::<Vec<_>>()))
        .bind(grains().0)
        .execute(&mut *db)
        .await?;
        keys::mark_used(db, reports.iter().flat_map(|(_, traffic)| traffic.keys.iter().copied()).collect()).await
    }
}

/// A login's buckets of one grain that start in a span. Empty ones have no row.
pub(super) async fn read(
    db: impl PgExecutor<'_>,
    tenant: i64,
    login: &str,
    grain: i64,
    from: DateTime<Utc>,
    to: DateTime<Utc>,
) -> Result<Vec<Row>> {
    let query = sqlx::query_as(
        "SELECT * FROM login_counts WHERE tenant_id = $1 AND login = $2 AND grain = $3 AND at >= $4 AND at < $5",
    );
    Ok(query.bind(tenant).bind(login).bind(grain).bind(from).bind(to).fetch_all(db).await?)
}

pub async fn expire(db: &PgPool) -> Result<()> {
    let (grains, kept) = grains();
    let delete = sqlx::query(
        "DELETE FROM login_counts USING unnest($1, $2) AS keep (span, kept)
         WHERE grain = span AND at < now() - (kept + span) * interval '1 second'",
    );
    delete.bind(grains).bind(kept).execute(db).await?;
    Ok(())
}
