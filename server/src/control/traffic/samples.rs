//! Whole clients' requests: packing them by slot, merging them, and erasing a caller's.

use super::Stored;
use crate::error::{Error, Result};
use chrono::TimeDelta;
use db::{
    Change, Pool, SampleId, TenantId, Transaction,
    samples::{Origin, Row, SLOT},
    time::{Time, floor, from_micros},
};
use limiter::traffic::Samples;
use policy::{Sample, Subject};
use tokio::task::spawn_blocking;

/// The first byte of a row's data.
const FORMAT: u8 = 1;
const ROWS_AT_ONCE: usize = 64;
/// After a slot's end, for its last batches to arrive.
const GRACE: TimeDelta = TimeDelta::minutes(1);

pub(super) fn slot_of(sample: &Sample) -> Time {
    floor(from_micros(sample.at), SLOT)
}

pub fn encode(samples: &Samples) -> Result<Vec<u8>> {
    let plain = postcard::to_stdvec(samples).map_err(Error::internal)?;
    Ok([vec![FORMAT], zstd::bulk::compress(&plain, 3).map_err(Error::internal)?].concat())
}

pub fn decode(data: &[u8]) -> Result<Samples> {
    let compressed = data.strip_prefix(&[FORMAT]).ok_or_else(|| Error::internal("samples in an unknown format"))?;
    postcard::from_bytes(&zstd::decode_all(compressed).map_err(Error::internal)?).map_err(Error::internal)
}

impl Stored for Samples {
    async fn store(transaction: &Transaction, reports: Vec<(TenantId, Self)>, _: Time) -> Result<()> {
        add(transaction, reports, Origin::Limiter).await
    }
}

pub(super) async fn add(transaction: &Transaction, reports: Vec<(TenantId, Samples)>, origin: Origin) -> Result<()> {
    let rows = spawn_blocking(|| pack(reports)).await??;
    Ok(db::samples::add(transaction, &rows, origin).await?)
}

fn pack(reports: Vec<(TenantId, Samples)>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (tenant, Samples { level, recorded, mut samples }) in together(reports) {
        samples.sort_by_key(|sample| sample.at);
        for some in samples.chunk_by(|a, b| a.at == b.at || slot_of(a) == slot_of(b)) {
            let data = encode(&Samples { level, recorded: recorded.clone(), samples: some.to_vec() })?;
            rows.push(Row { tenant, slot: slot_of(&some[0]), level, requests: some.len(), data });
        }
    }
    Ok(rows)
}

/// Each thread of each limiter reports a tenant's samples apart. Those that were taken alike share a row.
fn together(mut reports: Vec<(TenantId, Samples)>) -> Vec<(TenantId, Samples)> {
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
pub async fn merge(pool: &Pool, now: Time) -> Result<()> {
    for (tenant, slot) in db::samples::unmerged(pool, now - SLOT - GRACE).await? {
        let transaction = pool.begin().await?;
        let rows = db::samples::take_unmerged(&transaction, tenant, slot).await?;
        let joined = spawn_blocking(move || join(&rows)).await??;
        add(&transaction, vec![(tenant, joined)], Origin::Whole).await?;
        transaction.commit().await?;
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

/// Packed samples without a caller's, and how many are left. `None` if they have none of the caller's.
pub fn without(data: &[u8], subject: &Subject) -> Result<Option<(Vec<u8>, usize)>> {
    let mut rest = decode(data)?;
    let erased = rest.samples.extract_if(.., |sample| is_from(sample, subject)).count();
    (erased > 0).then(|| Ok((encode(&rest)?, rest.samples.len()))).transpose()
}

/// Every row must be unpacked to find the caller's requests.
pub async fn erase(change: &Change, subject: &Subject) -> Result<()> {
    for ids in db::samples::lock_all(change).await?.chunks(ROWS_AT_ONCE) {
        let (rows, subject) = (db::samples::data_of(change, change.tenant().id, ids).await?, subject.clone());
        let rewrite = move |(id, data): (SampleId, Vec<u8>)| Ok(without(&data, &subject)?.map(|rest| (id, rest)));
        let rewritten: Result<Vec<_>> = spawn_blocking(|| rows.into_iter().map(rewrite).collect()).await?;
        for (id, (data, requests)) in rewritten?.into_iter().flatten() {
            db::samples::rewrite(change, id, requests, &data).await?;
        }
    }
    Ok(())
}
