//! Whole clients' requests, kept compressed in slots of ten minutes.

use super::{ingest::Stored, range::at};
use crate::{
    control::take_turn,
    http::{Error, Result},
};
use actix_web::web::block;
use chrono::{DateTime, TimeDelta, Utc};
use limiter::traffic::Samples;
use policy::{SECOND, Sample, Subject};
use sqlx::{PgConnection, PgPool};

pub const SLOT_SECONDS: i64 = 600;
pub const KEPT_DAYS: i32 = 14;
/// The first byte of a row's data.
const FORMAT: u8 = 1;
const ROWS_AT_ONCE: usize = 64;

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
        add(db, reports, None).await
    }
}

/// An import's rows are never merged with others, so that they can be deleted with it.
pub(super) async fn add(db: &mut PgConnection, reports: Vec<(i64, Samples)>, import: Option<i64>) -> Result<()> {
    let mut rows = Vec::new();
    for (tenant, Samples { level, recorded, mut samples }) in together(reports) {
        samples.sort_by_key(|sample| sample.at);
        for some in samples.chunk_by(|a, b| slot_of(a) == slot_of(b)) {
            let data = encode(&Samples { level, recorded: recorded.clone(), samples: some.to_vec() })?;
            rows.push((tenant, at(slot_of(&some[0])), i16::from(level), some.len() as i32, data));
        }
    }
    let (tenants, slots, levels, requests, data): (Vec<_>, Vec<DateTime<Utc>>, Vec<_>, Vec<_>, Vec<_>) =
        rows.into_iter().collect();
    let insert = sqlx::query(
        "INSERT INTO samples (tenant_id, slot, level, requests, data, import_id, merged)
         SELECT *, $6, $6 IS NOT NULL FROM unnest($1::bigint[], $2::timestamptz[], $3::smallint[], $4::integer[], $5::bytea[])",
    );
    insert.bind(tenants).bind(slots).bind(levels).bind(requests).bind(data).bind(import).execute(db).await?;
    Ok(())
}

/// Each thread of each limiter reports a tenant's samples apart. Those that were taken alike share a row.
fn together(mut reports: Vec<(i64, Samples)>) -> Vec<(i64, Samples)> {
    reports.sort_by_key(|(tenant, _)| *tenant);
    reports.dedup_by(|(tenant, later), (kept_tenant, kept)| {
        let is_alike = (*tenant, later.level, &later.recorded) == (*kept_tenant, kept.level, &kept.recorded);
        if is_alike {
            kept.samples.append(&mut later.samples);
        }
        is_alike
    });
    reports
}

/// Joins the many small rows of each slot that has closed into one, which packs better and reads faster.
pub async fn merge(db: &PgPool) -> Result<()> {
    let closed = sqlx::query_as("SELECT DISTINCT tenant_id, slot FROM samples WHERE NOT merged AND slot < now() - $1");
    let closed: Vec<(i64, DateTime<Utc>)> = closed.bind(TimeDelta::seconds(SLOT_SECONDS + 60)).fetch_all(db).await?;
    for (tenant, slot) in closed {
        let mut tx = db.begin().await?;
        take_turns(&mut tx, tenant).await?;
        let take = sqlx::query_scalar(
            "WITH taken AS (DELETE FROM samples WHERE tenant_id = $1 AND slot = $2 AND NOT merged RETURNING id, data)
             SELECT data FROM taken ORDER BY id",
        );
        let rows: Vec<Vec<u8>> = take.bind(tenant).bind(slot).fetch_all(&mut *tx).await?;
        if rows.is_empty() {
            continue;
        }
        let (data, joined) = block(move || join(&rows).and_then(|joined| Ok((encode(&joined)?, joined)))).await??;
        let insert = sqlx::query(
            "INSERT INTO samples (tenant_id, slot, level, requests, merged, data) VALUES ($1, $2, $3, $4, true, $5)",
        );
        insert
            .bind(tenant)
            .bind(slot)
            .bind(i16::from(joined.level))
            .bind(joined.samples.len() as i32)
            .bind(data)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
    }
    Ok(())
}

/// In order of time, and at the level of the thinnest row.
pub(super) fn join(rows: &[Vec<u8>]) -> Result<Samples> {
    let mut joined = Samples::default();
    for row in rows {
        let Samples { level, recorded, mut samples } = decode(row)?;
        (joined.level, joined.recorded) = (joined.level.max(level), recorded);
        joined.samples.append(&mut samples);
    }
    joined.samples.sort_by_key(|sample| sample.at);
    Ok(joined)
}

/// Whether a request came from this user, or from anyone in this network.
pub fn is_from(sample: &Sample, subject: &Subject) -> bool {
    match subject {
        Subject::User(user) => sample.user.as_ref() == Some(user),
        Subject::Network(network) => network.contains(&sample.address),
    }
}

/// Removes a caller's requests, in the caller's transaction. Every row must be unpacked to find them.
pub async fn erase(db: &mut PgConnection, tenant: i64, subject: &Subject) -> Result<()> {
    take_turns(db, tenant).await?;
    let ids: Vec<i64> =
        sqlx::query_scalar("SELECT id FROM samples WHERE tenant_id = $1").bind(tenant).fetch_all(&mut *db).await?;
    for some in ids.chunks(ROWS_AT_ONCE) {
        let rows: Vec<(i64, Vec<u8>)> =
            sqlx::query_as("SELECT id, data FROM samples WHERE id = ANY($1)").bind(some).fetch_all(&mut *db).await?;
        let subject = subject.clone();
        let rewrite = move |(id, data): (i64, Vec<u8>)| {
            let mut row = decode(&data)?;
            let erased = row.samples.extract_if(.., |sample| is_from(sample, &subject)).count();
            (erased > 0).then(|| Ok((id, row.samples.len() as i32, encode(&row)?))).transpose()
        };
        let rewritten: Result<Vec<_>> =
            block(move || rows.into_iter().map(rewrite).filter_map(Result::transpose).collect()).await?;
        for (id, requests, data) in rewritten? {
            let update = sqlx::query("UPDATE samples SET requests = $2, data = $3 WHERE id = $1");
            update.bind(id).bind(requests).bind(data).execute(&mut *db).await?;
        }
    }
    Ok(())
}

/// Or else merging could bring back what is being erased.
async fn take_turns(db: &mut PgConnection, tenant: i64) -> Result<()> {
    take_turn(db, &format!("samples {tenant}")).await
}

pub(super) async fn expire(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM samples WHERE slot < now() - $1 * interval '1 day'").bind(KEPT_DAYS).execute(db).await?;
    Ok(())
}
