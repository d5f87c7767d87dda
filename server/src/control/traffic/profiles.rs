//! What each caller did each day: packing it, and reading it back.

use crate::error::{Error, Result};
use analysis::{
    profile::{Caller, Day},
    report::Period,
};
use chrono::NaiveDate;
use db::{Db, TenantId, profiles::Row};
use serde::{Serialize, de::DeserializeOwned};
use tokio::task::spawn_blocking;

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

pub(super) fn pack(day: &Day) -> Result<Vec<Row>> {
    let row = |Caller { subject, address, profile }: &Caller| {
        Ok(Row { subject: subject.to_string(), address: address.to_string(), data: encode(profile)? })
    };
    let others = encode(&day.others).map(|data| Row { subject: String::new(), address: String::new(), data });
    day.callers.iter().map(row).chain([others]).collect()
}

fn unpack(date: NaiveDate, rows: Vec<Row>) -> Result<Day> {
    let mut day = Day { number: day_number(date), ..Day::default() };
    for Row { subject, address, data } in rows {
        match subject.parse().ok().zip(address.parse().ok()) {
            Some((subject, address)) => day.callers.push(Caller { subject, address, profile: decode(&data)? }),
            None if subject.is_empty() => day.others.absorb(decode(&data)?),
            None => {}
        }
    }
    day.join_logs();
    Ok(day)
}

/// The period's days that have any, in order. The earliest are left out if there are too many.
pub async fn read(db: &Db, tenant: TenantId, period: Period) -> Result<Vec<Day>> {
    let (mut days, mut read) = (Vec::new(), 0);
    let mut stored = db::peaks::days(db, tenant, period.first_day..=period.last_day).await?;
    while let Some(date) = stored.pop().map(|day| day.date).filter(|_| read < MOST_READ) {
        let rows = db::profiles::of_day(db, tenant, date).await?;
        let day = spawn_blocking(move || unpack(date, rows)).await??;
        read += day.callers.len();
        days.extend((!day.callers.is_empty()).then_some(day));
    }
    days.reverse();
    Ok(days)
}
