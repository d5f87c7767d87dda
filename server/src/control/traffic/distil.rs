//! Turns samples into daily peaks and profiles. A day is done again whenever its samples or the policy have
//! changed, for as long as its samples last, so a new rule has two weeks of demand at once.

use super::{
    peaks::{DayOfPeaks, Distiller, first_sampled_day},
    recording::Recording,
};
use crate::{
    control::{Control, take_turn},
    http::{Result, TenantRef},
};
use analysis::{demand::Peak, report::Period};
use chrono::{NaiveDate, TimeDelta};
use policy::{Limit, Policy, Rules};
use sqlx::PgPool;

/// Read before a day, so that midnight does not cut a window in two.
const LEAD_IN: TimeDelta = TimeDelta::hours(1);

/// [`distil`] for every tenant. One that fails does not hold up the others.
pub async fn distil_all(control: &Control, budget: i64) -> Result<()> {
    let tenants: Vec<TenantRef> = sqlx::query_as("SELECT id, slug, salt FROM tenants").fetch_all(&control.db).await?;
    let mut outcome = Ok(());
    for tenant in &tenants {
        outcome = distil(control, tenant, budget).await.and(outcome);
    }
    outcome
}

/// Brings days up to date, newest first, for as long as their samples number no more than `budget`.
/// A day that has no peaks yet is done whatever it costs.
pub async fn distil(control: &Control, tenant: &TenantRef, mut budget: i64) -> Result<()> {
    let stale = sqlx::query_as(
        "SELECT day, sampled.samples, tenants.version, done.day IS NOT NULL FROM tenants, (
            SELECT slot::date AS day, sum(requests) AS samples FROM samples
            WHERE tenant_id = $1 AND slot >= $2::date GROUP BY 1) AS sampled
         LEFT JOIN (SELECT * FROM peak_days WHERE tenant_id = $1) AS done USING (day)
         WHERE id = $1 AND (done.samples, done.version) IS DISTINCT FROM (sampled.samples, tenants.version)
         ORDER BY day DESC",
    );
    let stale: Vec<(NaiveDate, i64, i64, bool)> =
        stale.bind(tenant.id).bind(first_sampled_day()).fetch_all(&control.db).await?;
    for (day, samples, version, was_done) in stale {
        if was_done && samples > budget {
            continue;
        }
        budget -= samples;
        let peaks = peaks_of(&control.db, tenant.id, &control.live_tenant(&tenant.slug).await?.rules, day).await?;
        let mut tx = control.db.begin().await?;
        take_turn(&mut tx, &format!("peaks {}", tenant.id)).await?;
        let clear = "WITH day AS (DELETE FROM peak_days WHERE tenant_id = $1 AND day = $2) DELETE FROM peaks WHERE tenant_id = $1 AND day = $2";
        sqlx::query(clear).bind(tenant.id).bind(day).execute(&mut *tx).await?;
        peaks.add(&mut tx, tenant.id).await?;
        let done = sqlx::query("UPDATE peak_days SET samples = $3, version = $4 WHERE tenant_id = $1 AND day = $2");
        done.bind(tenant.id).bind(day).bind(samples).bind(version).execute(&mut *tx).await?;
        tx.commit().await?;
    }
    Ok(())
}

async fn peaks_of(db: &PgPool, tenant: i64, rules: &Rules, day: NaiveDate) -> Result<DayOfPeaks> {
    let period = Period { first_day: day, last_day: day };
    let lead_in = Recording::of(db, tenant, period.start() - LEAD_IN..period.start()).await?;
    let mut distiller = lead_in.fold(db, rules, Distiller::new(rules), Distiller::see).await?;
    drop(DayOfPeaks::take(day, &mut distiller, rules, 0));

    let recording = Recording::of(db, tenant, period.start()..period.end()).await?;
    let mut distiller = recording.fold(db, rules, distiller, Distiller::see).await?;
    let mut peaks = DayOfPeaks::take(day, &mut distiller, rules, recording.level());
    if recording.level() > 0 {
        peaks.extend(rules.policy(), shared_peaks(db, tenant, rules.policy(), period).await?);
    }
    Ok(peaks)
}

/// The exact counts can speak for a rule with a single counter whose window is whole minutes.
async fn shared_peaks(db: &PgPool, tenant: i64, policy: &Policy, day: Period) -> Result<Vec<Peak>> {
    let mut peaks = Vec::new();
    for rule in policy.rules.iter().filter(|rule| rule.key.is_empty() && rule.tier_limits.is_empty()) {
        let (Limit::Count(limit), seconds) = (rule.limit, rule.window.nominal_seconds()) else { continue };
        let query = sqlx::query_as(
            "SELECT max(in_window)::bigint, sum(asked)::bigint FROM (
                SELECT allowed + limited AS asked, sum(allowed + limited) OVER (ORDER BY at RANGE $5 PRECEDING) AS in_window
                FROM counts WHERE tenant_id = $1 AND grain = 60 AND shape = 1 AND rule = $2 AND at >= $3 AND at < $4) AS minutes
             HAVING count(*) > 0",
        );
        let query = query.bind(tenant).bind(&rule.name).bind(day.start()).bind(day.end());
        let found: Option<(i64, i64)> =
            query.bind(TimeDelta::seconds(i64::from(seconds) - 1)).fetch_optional(db).await?;
        peaks.extend(found.filter(|_| seconds.is_multiple_of(60)).map(|(peak, total)| Peak {
            rule: rule.name.clone(),
            tier: None,
            caller: None,
            peak: peak as u64,
            total: total as u64,
            limit,
        }));
    }
    Ok(peaks)
}
