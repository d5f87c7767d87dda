//! What each caller did each day. These rows are written and deleted with the day's peaks.

use crate::http::{Error, Result};
use analysis::{
    profile::{Caller, Day},
    report::Period,
};
use chrono::NaiveDate;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{PgConnection, PgPool};

/// The first byte of a row's data.
const FORMAT: u8 = 1;
/// All are held in memory while a person waits. That is a quarter of a tenant with few suspects.
const MOST_READ: usize = 300_000;

pub fn day_number(day: NaiveDate) -> u64 {
    day.to_epoch_days() as u64
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_extend(value, vec![FORMAT]).map_err(Error::internal)
}

fn decode<T: DeserializeOwned>(data: &[u8]) -> Result<T> {
    let data = data.strip_prefix(&[FORMAT]).ok_or_else(|| Error::internal("a profile in an unknown format"))?;
    postcard::from_bytes(data).map_err(Error::internal)
}

/// The day must be in `peak_days`.
pub(super) async fn add(db: &mut PgConnection, tenant: i64, date: NaiveDate, day: &Day) -> Result<()> {
    let row = |caller: &Caller| Ok((caller.subject.to_string(), caller.address.to_string(), encode(&caller.profile)?));
    let others = encode(&day.others).map(|data| (String::new(), String::new(), data));
    let (subjects, addresses, data): (Vec<_>, Vec<_>, Vec<_>) =
        day.callers.iter().map(row).chain([others]).collect::<Result<_>>()?;
    let insert = sqlx::query("INSERT INTO profiles SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bytea[])");
    insert.bind(tenant).bind(date).bind(subjects).bind(addresses).bind(data).execute(db).await?;
    Ok(())
}

/// The period's days that have any, in order. The earliest are left out if there are too many.
pub async fn read(db: &PgPool, tenant: i64, period: Period) -> Result<Vec<Day>> {
    let (mut days, mut read) = (Vec::new(), 0);
    let mut dates = std::iter::successors(Some(period.last_day), NaiveDate::pred_opt);
    while let Some(date) = dates.next().filter(|date| *date >= period.first_day && read < MOST_READ) {
        let query = sqlx::query_as("SELECT subject, address, data FROM profiles WHERE tenant_id = $1 AND day = $2");
        let rows: Vec<(String, String, Vec<u8>)> = query.bind(tenant).bind(date).fetch_all(db).await?;
        let mut day = Day { number: day_number(date), ..Day::default() };
        for (subject, address, data) in rows {
            match subject.parse().ok().zip(address.parse().ok()) {
                Some((subject, address)) => day.callers.push(Caller { subject, address, profile: decode(&data)? }),
                None if subject.is_empty() => day.others.absorb(decode(&data)?),
                None => {}
            }
        }
        day.join_logs();
        read += day.callers.len();
        days.extend((!day.callers.is_empty()).then_some(day));
    }
    days.reverse();
    Ok(days)
}
