//! Makes each tenant's report when a quarter has ended: once, and late if no control plane was running.

use super::{findings, store};
use crate::{
    control::{Control, traffic},
    http::{Actor, Result, TenantRef},
};
use analysis::report::Period;
use chrono::{TimeDelta, Utc};
use std::iter::successors;

/// Time for the quarter's last batches to arrive.
const GRACE: TimeDelta = TimeDelta::minutes(10);
/// Counts go back no further.
const QUARTERS: usize = 8;

/// One that fails does not hold up the others.
pub async fn make_quarterly_reports(control: &Control) -> Result<()> {
    let latest = Period::quarter_around((Utc::now() - GRACE).date_naive()).previous();
    let ended: Vec<Period> = successors(Some(latest), |quarter| Some(quarter.previous())).take(QUARTERS).collect();
    let mut outcome = Ok(());
    for quarter in ended.into_iter().rev() {
        for tenant in owed(&control.db, quarter, None).await? {
            outcome = make(control, &tenant, quarter).await.and(outcome);
        }
    }
    outcome
}

/// The tenants, or the one, that existed in this quarter and have no report for it.
async fn owed(db: impl sqlx::PgExecutor<'_>, quarter: Period, tenant: Option<i64>) -> Result<Vec<TenantRef>> {
    let query = sqlx::query_as(
        "SELECT id, slug, salt FROM tenants WHERE created_at < $1 AND coalesce(id = $3, true)
            AND NOT EXISTS (SELECT FROM reports WHERE tenant_id = tenants.id AND quarter = $2)",
    );
    Ok(query.bind(quarter.end()).bind(quarter.quarter()).bind(tenant).fetch_all(db).await?)
}

async fn make(control: &Control, tenant: &TenantRef, quarter: Period) -> Result<()> {
    // Nobody is waiting, so the last days are distilled however busy they were.
    traffic::distil(control, tenant, i64::MAX).await?;
    let (findings, name) = (findings::gather(control, tenant, quarter).await?, quarter.quarter().unwrap_or_default());
    let actor = Actor::system("Tidegate");
    let stored = control.change_as(&actor, async |change| {
        change.enter(tenant).await?;
        // Another control plane may have been quicker.
        if !owed(&mut *change.tx, quarter, Some(tenant.id)).await?.is_empty() {
            store::insert(change, &format!("Tuning report, {name}"), quarter, Some(&name), findings).await?;
        }
        Ok(())
    });
    stored.await
}
