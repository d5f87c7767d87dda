//! The minutes in which limiters have had traffic. The counts cannot tell: they hold logs' too, and
//! are soon kept only by the hour.

use super::range::{HOUR, MINUTE, at};
use crate::http::Result;
use chrono::{DateTime, NaiveDate, Utc};
use policy::{Micros, SECOND};
use sqlx::PgConnection;
use std::collections::HashMap;

/// By the start of each hour, a bit for each of its minutes.
pub struct LiveMinutes(HashMap<DateTime<Utc>, i64>);

fn hour_and_bit(second: i64) -> (DateTime<Utc>, i64) {
    (at(second - second % HOUR), 1 << (second % HOUR / MINUTE))
}

impl LiveMinutes {
    pub async fn of(db: &mut PgConnection, tenant: i64) -> Result<Self> {
        let query = sqlx::query_as("SELECT hour, minutes FROM live_minutes WHERE tenant_id = $1").bind(tenant);
        Ok(Self(query.fetch_all(db).await?.into_iter().collect()))
    }

    pub fn contains(&self, time: Micros) -> bool {
        let (hour, bit) = hour_and_bit((time / SECOND) as i64);
        self.0.get(&hour).is_some_and(|minutes| minutes & bit != 0)
    }

    pub fn has_day(&self, day: NaiveDate) -> bool {
        (0..24).filter_map(|hour| day.and_hms_opt(hour, 0, 0)).any(|hour| self.0.contains_key(&hour.and_utc()))
    }

    /// Takes tenants' ids, each with a minute since the epoch.
    pub(super) async fn note(db: &mut PgConnection, minutes: Vec<(i64, u32)>) -> Result<()> {
        let rows = minutes.into_iter().map(|(tenant, minute)| (tenant, hour_and_bit(i64::from(minute) * MINUTE)));
        let (tenants, (hours, bits)): (Vec<_>, (Vec<_>, Vec<_>)) = rows.unzip();
        let insert = sqlx::query(
            "INSERT INTO live_minutes AS old
             SELECT tenant_id, hour, bit_or(minute) FROM unnest($1::bigint[], $2::timestamptz[], $3::bigint[]) AS seen (tenant_id, hour, minute)
             GROUP BY 1, 2
             ON CONFLICT (tenant_id, hour) DO UPDATE SET minutes = old.minutes | excluded.minutes
             WHERE old.minutes | excluded.minutes <> old.minutes",
        );
        insert.bind(tenants).bind(hours).bind(bits).execute(db).await?;
        Ok(())
    }
}
