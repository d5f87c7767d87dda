//! Makes each tenant's report when a quarter has ended: once, and late if no control plane was running.

use super::{findings, store};
use crate::{
    control::{reconciler::commit, rules::Compiler, traffic},
    error::{Result, for_each},
};
use analysis::report::Period;
use chrono::TimeDelta;
use db::{Author, Pool, TenantRef, time::Time};
use std::iter::successors;

/// Time for the quarter's last batches to arrive.
const GRACE: TimeDelta = TimeDelta::minutes(10);
/// Counts go back no further.
const QUARTERS: usize = 8;

/// One that fails does not hold up the others.
pub async fn make_quarterly_reports(pool: &Pool, compiler: &Compiler, now: Time) -> Result<()> {
    let latest = Period::quarter_around((now - GRACE).date_naive()).previous();
    let ended: Vec<Period> = successors(Some(latest), |quarter| Some(quarter.previous())).take(QUARTERS).collect();
    for_each(ended.into_iter().rev(), async |quarter| {
        let owed = db::reports::owed(pool, &quarter.quarter().unwrap_or_default(), quarter.end()).await?;
        for_each(owed, async |tenant| make(pool, compiler, tenant, quarter, now).await).await
    })
    .await
}

async fn make(pool: &Pool, compiler: &Compiler, tenant: TenantRef, quarter: Period, now: Time) -> Result<()> {
    // Nobody is waiting, so the last days are distilled however busy they were.
    traffic::distil(pool, compiler, Some(tenant.id), i64::MAX, now).await?;
    let (findings, name) =
        (findings::gather(pool, compiler, &tenant, quarter, now).await?, quarter.quarter().unwrap_or_default());
    let mut change = pool.change(&Author::tidegate(tenant)).await?;
    store(&mut change, &format!("Tuning report, {name}"), quarter, Some(&name), findings).await?;
    commit(change).await
}
