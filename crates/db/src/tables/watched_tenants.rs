//! The tenants whose traffic is being watched for alerts, and when each was last judged. One that has
//! gone quiet has no row in `alert_rounds`, and so costs nothing.

use crate::{Db, Result, TenantId, TenantRef, column, time::Time};
use chrono::DateTime;

pub async fn add(db: &Db, tenants: &[TenantId]) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO alert_rounds SELECT id, $2 FROM unnest($1::bigint[]) AS id
         WHERE NOT EXISTS (SELECT FROM alert_rounds WHERE tenant_id = id) ORDER BY id ON CONFLICT DO NOTHING",
        &column(tenants, |tenant| tenant.0),
        DateTime::UNIX_EPOCH
    );
    insert.execute(db).await?;
    Ok(())
}

/// Those that were last judged by then. No other control plane gets them in this round.
pub async fn claim(db: &Db, judged_by: Time, now: Time) -> Result<Vec<TenantRef>> {
    let claim = sqlx::query_as!(
        TenantRef,
        "UPDATE alert_rounds SET at = $2 FROM tenants WHERE id = tenant_id
            AND tenant_id = ANY(ARRAY(SELECT tenant_id FROM alert_rounds WHERE at <= $1 FOR NO KEY UPDATE SKIP LOCKED))
         RETURNING id, slug, salt",
        judged_by,
        now
    );
    Ok(claim.fetch_all(db).await?)
}

/// Unless counts have just arrived.
pub async fn remove(db: &Db, tenant: TenantId) -> Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM alert_rounds WHERE tenant_id = $1 AND NOT EXISTS (SELECT FROM new_counts WHERE tenant_id = $1)",
        tenant.0
    );
    delete.execute(db).await?;
    Ok(())
}
