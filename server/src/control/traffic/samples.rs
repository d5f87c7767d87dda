//! Whole clients' requests, kept compressed in slots of ten minutes.

use super::{ingest::Stored, range::at};
use crate::http::{Error, Result};
use chrono::{DateTime, Utc};
use limiter::traffic::Samples;
use policy::{SECOND, Sample};
use sqlx::{PgConnection, PgPool};

pub const SLOT_SECONDS: i64 = 600;
pub const KEPT_DAYS: i32 = 14;
/// The first byte of a row's data.
const FORMAT: u8 = 1;

fn slot_of(sample: &Sample) -> i64 {
    (sample.at / SECOND) as i64 / SLOT_SECONDS * SLOT_SECONDS
}

pub fn encode(samples: &Samples) -> Result<Vec<u8>> {
    let plain = postcard::to_stdvec(samples).map_err(Error::internal)?;
    Ok([vec![FORMAT], zstd::bulk::compress(&plain, 3).map_err(Error::internal)?].concat())
}

pub fn decode(data: &[u8]) -> Result<Samples> {
    let Some((&FORMAT, compressed)) = data.split_first() else {
        return Err(Error::internal("samples in an unknown format"));
    };
    postcard::from_bytes(&zstd::decode_all(compressed).map_err(Error::internal)?).map_err(Error::internal)
}

impl Stored for Samples {
    async fn store(db: &mut PgConnection, reports: Vec<(i64, Self)>) -> Result<()> {
        let mut rows = Vec::new();
        for (tenant, Self { level, recorded, mut samples }) in reports {
            samples.sort_by_key(|sample| sample.at);
            for some in samples.chunk_by(|a, b| slot_of(a) == slot_of(b)) {
                let data = encode(&Self { level, recorded: recorded.clone(), samples: some.to_vec() })?;
                rows.push((tenant, at(slot_of(&some[0])), i16::from(level), some.len() as i32, data));
            }
        }
        let (tenants, slots, levels, requests, data): (Vec<_>, Vec<DateTime<Utc>>, Vec<_>, Vec<_>, Vec<_>) =
            rows.into_iter().collect();
        let insert = sqlx::query(
            "INSERT INTO samples (tenant_id, slot, level, requests, data)
             SELECT * FROM unnest($1::bigint[], $2::timestamptz[], $3::smallint[], $4::integer[], $5::bytea[])",
        );
        insert.bind(tenants).bind(slots).bind(levels).bind(requests).bind(data).execute(db).await?;
        Ok(())
    }
}

pub(super) async fn expire(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM samples WHERE slot < now() - $1 * interval '1 day'").bind(KEPT_DAYS).execute(db).await?;
    Ok(())
}
