//! Turns samples into daily peaks and profiles. A day is done again whenever its samples or the policy have
//! changed, for as long as its samples last, so a new rule has two weeks of demand at once.

use super::{
    Recording,
    peaks::{DayOfPeaks, Distiller},
};
use crate::{
    control::rules::Compiler,
    error::{Result, for_each},
};
use analysis::{demand::Peak, report::Period};
use chrono::{NaiveDate, TimeDelta};
use db::{Db, Pool, TenantId, peaks::Stale, time::Time};
use policy::{Limit, Policy, Rules};

/// Read before a day, so that midnight does not cut a window in two.
const LEAD_IN: TimeDelta = TimeDelta::hours(1);

/// Brings the days of one tenant or all up to date, newest first, for as long as a tenant's samples number no
/// more than `budget`. A day that has no peaks yet is done whatever it costs.
pub async fn distil(pool: &Pool, compiler: &Compiler, only: Option<TenantId>, budget: i64, now: Time) -> Result<()> {
    let stale = db::peaks::stale(pool, only, db::samples::first_whole_day(now)).await?;
    let by_tenant = stale.chunk_by(|one, next| one.tenant.id == next.tenant.id);
    for_each(by_tenant, async |days| distil_days(pool, compiler, days, budget).await).await
}

async fn distil_days(pool: &Pool, compiler: &Compiler, days: &[Stale], mut budget: i64) -> Result<()> {
    for stale in days {
        if stale.has_peaks && stale.samples > budget {
            continue;
        }
        budget -= stale.samples;
        let live = compiler.live(pool, &stale.tenant).await?;
        let peaks = peaks_of(pool, stale.tenant.id, &live.rules, stale.day).await?;
        let transaction = pool.begin().await?;
        if db::peaks::begin_anew(&transaction, stale).await? {
            peaks.add(&transaction, stale.tenant.id).await?;
            db::peaks::mark_fresh(&transaction, stale).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}

async fn peaks_of(db: &Db, tenant: TenantId, rules: &Rules, day: NaiveDate) -> Result<DayOfPeaks> {
    let period = Period { first_day: day, last_day: day };
    let lead_in = Recording::of(db, tenant, period.start() - LEAD_IN..period.start()).await?;
    let mut distiller = lead_in.fold(db, Distiller::new(rules), Distiller::see).await?;
    drop(DayOfPeaks::take(day, &mut distiller, rules, 0));

    let recording = Recording::of(db, tenant, period.start()..period.end()).await?;
    let mut distiller = recording.fold(db, distiller, Distiller::see).await?;
    let mut peaks = DayOfPeaks::take(day, &mut distiller, rules, recording.level());
    if recording.level() > 0 {
        peaks.extend(rules.policy(), shared_peaks(db, tenant, rules.policy(), period).await?);
    }
    Ok(peaks)
}

/// The exact counts can speak for a rule with a single counter whose window is whole minutes.
async fn shared_peaks(db: &Db, tenant: TenantId, policy: &Policy, day: Period) -> Result<Vec<Peak>> {
    let mut peaks = Vec::new();
    for rule in policy.rules.iter().filter(|rule| rule.key.is_empty() && rule.tier_limits.is_empty()) {
        let seconds = rule.window.nominal_seconds();
        let (Limit::Count(limit), true) = (rule.limit, seconds.is_multiple_of(60)) else { continue };
        let minutes = db::counts::minutes_of_rule(db, tenant, &rule.name, day.start()..day.end()).await?;
        let total = minutes.iter().map(|(_, asked)| *asked as u64).sum();
        let peak = busiest_window(&minutes, TimeDelta::seconds(seconds.into()));
        peaks.extend(peak.map(|peak| Peak { rule: rule.name.clone(), tier: None, caller: None, peak, total, limit }));
    }
    Ok(peaks)
}

/// Takes minutes in order.
fn busiest_window(minutes: &[(Time, i64)], window: TimeDelta) -> Option<u64> {
    let (mut oldest, mut in_window) = (minutes.iter().peekable(), 0);
    let ending_at = |(at, asked): &(Time, i64)| {
        in_window += asked;
        while let Some((_, gone)) = oldest.next_if(|(then, _)| *then <= *at - window) {
            in_window -= gone;
        }
        in_window as u64
    };
    minutes.iter().map(ending_at).max()
}

#[test]
fn a_window_holds_as_many_minutes_as_it_is_long() {
    let minutes = [(0, 5), (1, 7), (2, 1), (4, 11)].map(|(minute, asked)| (db::time::Grain::Minute.nth(minute), asked));
    let peaks = [1, 2, 3, 5].map(|length| busiest_window(&minutes, TimeDelta::minutes(length)));
    assert_eq!(peaks, [11, 12, 13, 24].map(Some));
}
