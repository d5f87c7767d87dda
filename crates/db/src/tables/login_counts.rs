//! Counts of login attempts, stored at every grain as they arrive.

use crate::{
    Change, Db, Result, TenantId, Transaction,
    time::{Grain, Time},
};
use api::LoginCounts;
use serde::Serialize;
use sqlx::types::Json;
use std::ops::Range;

const GRAINS: [Grain; 4] = [Grain::Second, Grain::Minute, Grain::Hour, Grain::Day];

#[derive(Serialize)]
pub struct Row {
    pub tenant_id: TenantId,
    pub login: String,
    pub at: Time,
    #[serde(flatten)]
    pub counts: LoginCounts,
}

/// Selects [`Row`]s.
macro_rules! select {
    ($condition:literal, $($argument:expr),+) => {
        sqlx::query!("SELECT * FROM login_counts WHERE " + $condition, $($argument),+).map(|row| Row {
            tenant_id: row.tenant_id.into(),
            login: row.login,
            at: row.at,
            counts: LoginCounts {
                attempts: row.attempts,
                challenged: row.challenged,
                solved: row.solved,
                locked: row.locked,
                blocked: row.blocked,
                failures: row.failures,
                successes: row.successes,
            },
        })
    };
}

pub async fn add(transaction: &Transaction, rows: &[Row]) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO login_counts AS old
         SELECT tenant_id, login, span, date_bin(span * interval '1 second', at, 'epoch'),
            sum(attempts), sum(challenged), sum(solved), sum(locked), sum(blocked), sum(failures), sum(successes)
         FROM jsonb_populate_recordset(null::login_counts, $1), unnest($2::integer[]) AS span GROUP BY 1, 2, 3, 4
         ON CONFLICT (tenant_id, grain, login, at) DO UPDATE SET
            attempts = old.attempts + excluded.attempts, challenged = old.challenged + excluded.challenged,
            solved = old.solved + excluded.solved, locked = old.locked + excluded.locked,
            blocked = old.blocked + excluded.blocked, failures = old.failures + excluded.failures,
            successes = old.successes + excluded.successes",
        Json(rows) as _,
        &GRAINS.map(|grain| grain as i32)
    );
    insert.execute(transaction.db()).await?;
    Ok(())
}

/// A login's rows that start in a span. Empty ones are left out.
pub async fn in_span(db: &Db, tenant: TenantId, login: &str, grain: Grain, span: Range<Time>) -> Result<Vec<Row>> {
    let query = select!(
        "tenant_id = $1 AND login = $2 AND grain = $3 AND at >= $4 AND at < $5",
        tenant.0,
        login,
        grain as i32,
        span.start,
        span.end
    );
    Ok(query.fetch_all(db).await?)
}

/// Those of these hours in which a login had attempts, and the first in which it ever had.
pub async fn hours(db: &Db, tenant: TenantId, login: &str, hours: &[Time]) -> Result<Vec<Row>> {
    let query = select!(
        "tenant_id = $1 AND grain = 3600 AND login = $2 AND at = ANY($3::timestamptz[] ||
            (SELECT min(at) FROM login_counts WHERE tenant_id = $1 AND grain = 3600 AND login = $2))",
        tenant.0,
        login,
        hours
    );
    Ok(query.fetch_all(db).await?)
}

/// Of all tenants.
pub async fn since(db: &Db, grain: Grain, since: Time) -> Result<Vec<Row>> {
    Ok(select!("grain = $1 AND at > $2", grain as i32, since).fetch_all(db).await?)
}

/// The start of the last minute that has counts.
pub async fn latest_minute(db: &Db, tenant: TenantId) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!("SELECT max(at) FROM login_counts WHERE tenant_id = $1 AND grain = 60", tenant.0);
    Ok(query.fetch_one(db).await?)
}

pub async fn erase(change: &Change) -> Result<()> {
    sqlx::query!("DELETE FROM login_counts WHERE tenant_id = $1", change.tenant().id.0).execute(change.db()).await?;
    Ok(())
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    for grain in GRAINS {
        let oldest = now - grain.kept() - grain.length();
        sqlx::query!("DELETE FROM login_counts WHERE grain = $1 AND at < $2", grain as i32, oldest).execute(db).await?;
    }
    Ok(())
}
