//! The minutes in which limiters have had traffic. The counts cannot tell: they hold logs' too, and
//! are soon kept only by the hour.

use crate::{
    Change, Db, Result, TenantId, Transaction, column,
    time::{Grain, Time, floor},
};
use chrono::{NaiveDate, Timelike};
use std::collections::HashMap;

/// By the start of each hour, a bit for each of its minutes.
pub struct LiveMinutes(HashMap<Time, i64>);

fn hour_and_bit(time: Time) -> (Time, i64) {
    (floor(time, Grain::Hour.length()), 1 << time.minute())
}

impl LiveMinutes {
    pub fn contains(&self, time: Time) -> bool {
        let (hour, bit) = hour_and_bit(time);
        self.0.get(&hour).is_some_and(|minutes| minutes & bit != 0)
    }

    pub fn has_day(&self, day: NaiveDate) -> bool {
        (0..24).filter_map(|hour| day.and_hms_opt(hour, 0, 0)).any(|hour| self.0.contains_key(&hour.and_utc()))
    }
}

pub async fn of(db: &Db, tenant: TenantId) -> Result<LiveMinutes> {
    let query = sqlx::query!("SELECT hour, minutes FROM live_minutes WHERE tenant_id = $1", tenant.0);
    Ok(LiveMinutes(query.fetch_all(db).await?.into_iter().map(|row| (row.hour, row.minutes)).collect()))
}

pub async fn note(transaction: &Transaction, minutes: &[(TenantId, Time)]) -> Result<()> {
    let (hours, bits): (Vec<_>, Vec<_>) = minutes.iter().map(|(_, minute)| hour_and_bit(*minute)).unzip();
    let insert = sqlx::query!(
        "INSERT INTO live_minutes AS old SELECT tenant_id, hour, bit_or(minute)
         FROM unnest($1::bigint[], $2::timestamptz[], $3::bigint[]) AS seen (tenant_id, hour, minute) GROUP BY 1, 2
         ON CONFLICT (tenant_id, hour) DO UPDATE SET minutes = old.minutes | excluded.minutes
         WHERE old.minutes | excluded.minutes <> old.minutes",
        &column(minutes, |(tenant, _)| tenant.0),
        &hours,
        &bits
    );
    insert.execute(transaction.db()).await?;
    Ok(())
}

pub async fn erase(change: &Change) -> Result<()> {
    sqlx::query!("DELETE FROM live_minutes WHERE tenant_id = $1", change.tenant().id.0).execute(change.db()).await?;
    Ok(())
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM live_minutes WHERE hour < $1", Grain::Day.oldest_stored(now)).execute(db).await?;
    Ok(())
}
