//! Moves the rows that are for one route, which are nearly all, from `counts` into `packed_counts`.

use super::{
    ROWS_AT_ONCE, TENANTS_AT_ONCE,
    format::{Labels, Pack, Sums, sums_of},
    lock_free,
};
use crate::{
    Pool, Result, Transaction, column,
    time::{Grain, Time, floor},
};
use chrono::TimeDelta;
use std::collections::BTreeMap;

const SHAPES_WITH_A_ROUTE: [i32; 4] = [2, 3, 6, 7];
/// By this long after its end a bucket has had its counts, so that its packs are written once.
const SETTLED: TimeDelta = TimeDelta::minutes(1);

/// Of a pack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    tenant: i64,
    grain: i32,
    shape: i32,
    at: Time,
}

/// Packs every minute, hour and day that is over, but for tenants whose counts somebody else is moving or deleting.
pub async fn pack_all(pool: &Pool, now: Time) -> Result<()> {
    let ends = Grain::CHARTED.map(|grain| floor(now - SETTLED, grain.length()));
    let starts = Grain::CHARTED.map(|grain| grain.oldest_stored(now));
    let waiting = sqlx::query_scalar!(
        "SELECT DISTINCT id FROM tenants,
            unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS run (run_grain, starts, ends),
            unnest($4::integer[]) AS run_shape, LATERAL (
               SELECT FROM counts WHERE tenant_id = id AND grain = run_grain AND shape = run_shape AND at >= starts AND at < ends
               ORDER BY at LIMIT 1) AS first",
        &Grain::CHARTED.map(|grain| grain as i32),
        &starts,
        &ends,
        &SHAPES_WITH_A_ROUTE
    );
    for tenants in waiting.fetch_all(&**pool).await?.chunks(TENANTS_AT_ONCE) {
        let mut has_more = true;
        while has_more {
            let transaction = pool.begin().await?;
            has_more = pack_some(&transaction, &lock_free(&transaction, tenants).await?, ends, now).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}

/// Of the buckets that start before these times, one for each grain. Says whether more may wait.
pub(super) async fn pack_some(transaction: &Transaction, tenants: &[i64], ends: [Time; 3], now: Time) -> Result<bool> {
    // In the order of the index, so that a batch ends within one pack at most.
    let take = sqlx::query!(
        "DELETE FROM counts WHERE ctid = ANY(ARRAY(
            SELECT found.ctid FROM unnest($1::bigint[]) AS id,
               unnest($2::integer[], $3::timestamptz[], $4::timestamptz[]) AS run (run_grain, starts, ends),
               unnest($5::integer[]) AS run_shape, LATERAL (
                  SELECT ctid FROM counts WHERE tenant_id = id AND grain = run_grain AND shape = run_shape AND at >= starts AND at < ends
                  ORDER BY at LIMIT $6) AS found
            LIMIT $6))
         RETURNING *",
        tenants,
        &Grain::CHARTED.map(|grain| grain as i32),
        &Grain::CHARTED.map(|grain| grain.oldest_stored(now)),
        &ends,
        &SHAPES_WITH_A_ROUTE,
        ROWS_AT_ONCE
    );
    let taken = take.fetch_all(transaction.db()).await?;
    let mut by_pack: BTreeMap<Key, Vec<(Labels, Sums)>> = BTreeMap::new();
    for row in &taken {
        let key = Key { tenant: row.tenant_id, grain: row.grain, shape: row.shape, at: row.at };
        let labels = Labels { rule: &row.rule, layer: &row.layer, tier: &row.tier, route: &row.route };
        by_pack.entry(key).or_default().push((labels, sums_of!(row)));
    }

    let earlier = take_packs(transaction, &Vec::from_iter(by_pack.keys().copied())).await?;
    let mut packs = Vec::new();
    for (key, rows) in by_pack {
        let earlier = earlier.get(&key).map(|stored| Pack::decode(stored)).transpose()?;
        let earlier_rows = earlier.as_ref().map(Pack::rows).transpose()?.into_iter().flatten();
        packs.extend(Pack::encode(earlier_rows.chain(rows)).map(|pack| (key, pack)));
    }
    insert_packs(transaction, &packs).await?;
    Ok(taken.len() as i64 == ROWS_AT_ONCE)
}

async fn take_packs(transaction: &Transaction, keys: &[Key]) -> Result<BTreeMap<Key, Vec<u8>>> {
    let delete = sqlx::query!(
        "DELETE FROM packed_counts WHERE (tenant_id, grain, shape, at) IN (
            SELECT * FROM unnest($1::bigint[], $2::integer[], $3::integer[], $4::timestamptz[]))
         RETURNING *",
        &column(keys, |key| key.tenant),
        &column(keys, |key| key.grain),
        &column(keys, |key| key.shape),
        &column(keys, |key| key.at)
    );
    let delete =
        delete.map(|row| (Key { tenant: row.tenant_id, grain: row.grain, shape: row.shape, at: row.at }, row.pack));
    Ok(delete.fetch_all(transaction.db()).await?.into_iter().collect())
}

async fn insert_packs(transaction: &Transaction, packs: &[(Key, Vec<u8>)]) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO packed_counts
         SELECT * FROM unnest($1::bigint[], $2::integer[], $3::integer[], $4::timestamptz[], $5::bytea[])",
        &column(packs, |(key, _)| key.tenant),
        &column(packs, |(key, _)| key.grain),
        &column(packs, |(key, _)| key.shape),
        &column(packs, |(key, _)| key.at),
        column(packs, |(_, pack)| pack.as_slice()) as _
    );
    insert.execute(transaction.db()).await?;
    Ok(())
}
