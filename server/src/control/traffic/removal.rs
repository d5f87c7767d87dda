//! Takes out of the stored traffic what an imported log has put in.

use super::{counts::ROLLING_UP, roll_up};
use crate::{control::take_turn, http::Result};
use chrono::NaiveDate;
use sqlx::{AssertSqlSafe, PgConnection, PgPool};

/// The tables that hold a day's demand, by `tenant_id` and `day`.
const DAILY: [&str; 2] = ["peaks", "peak_days"];

/// Queues the opposite of the import's counts, and says whether it had any on record. Its routes give up
/// their places, which those that are still in use take again.
pub async fn subtract_counts(db: &mut PgConnection, import: i64) -> Result<bool> {
    let insert = sqlx::query(
        "WITH freed AS (DELETE FROM routes WHERE (tenant_id, route) IN (SELECT tenant_id, route FROM import_counts WHERE import_id = $1))
         INSERT INTO new_counts
         SELECT tenant_id, at, rule, layer, route, tier, -allowed, -limited, -blocked, -challenged, -unavailable, -shadow_refused, -proxied
         FROM import_counts WHERE import_id = $1",
    );
    Ok(insert.bind(import).execute(db).await?.rows_affected() > 0)
}

/// Rolls up, and drops the sums that [`subtract_counts`] has emptied, which charts would still list.
pub async fn settle_counts(db: &PgPool, tenant: i64) -> Result<()> {
    roll_up(db).await?;
    let mut tx = db.begin().await?;
    take_turn(&mut tx, ROLLING_UP).await?;
    let delete = sqlx::query(
        "DELETE FROM counts WHERE tenant_id = $1
         AND (allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied) = (0, 0, 0, 0, 0, 0, 0)",
    );
    delete.bind(tenant).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// Deletes these days' counts and samples, wherever they came from.
pub async fn clear_days(db: &mut PgConnection, tenant: i64, days: &[NaiveDate]) -> Result<()> {
    take_turn(db, ROLLING_UP).await?;
    take_turn(db, &format!("samples {tenant}")).await?;
    let delete = sqlx::query(
        "WITH new AS (DELETE FROM new_counts WHERE tenant_id = $1 AND at::date = ANY($2)),
         sums AS (DELETE FROM counts WHERE tenant_id = $1 AND at::date = ANY($2))
         DELETE FROM samples WHERE tenant_id = $1 AND slot::date = ANY($2)",
    );
    delete.bind(tenant).bind(days).execute(db).await?;
    Ok(())
}

/// Deletes these days' demand. Those that still have samples get distilled again.
pub async fn forget_demand(db: &mut PgConnection, tenant: i64, days: &[NaiveDate]) -> Result<()> {
    take_turn(db, &format!("peaks {tenant}")).await?;
    for table in DAILY {
        let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1 AND day = ANY($2)")));
        delete.bind(tenant).bind(days).execute(&mut *db).await?;
    }
    Ok(())
}
