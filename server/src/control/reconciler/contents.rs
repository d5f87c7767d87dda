//! The contents of snapshots, each kind in one query for many tenants.

use super::{Part, intent::Outdated};
use crate::{control::micros, http::Result};
use chrono::{DateTime, Utc};
use limiter::{
    KeyHash,
    snapshot::{self, CheckKey, Content},
};
use policy::{Effect, Micros, Override, Policy, Subject};
use sqlx::{PgConnection, types::Json};
use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

type ByTenant<T> = HashMap<i64, T>;

/// Builds these parts. A policy makes one for its rules, and one for each list.
pub(super) async fn build(db: &mut PgConnection, outdated: &[Outdated<'_>]) -> Result<ByTenant<Vec<snapshot::Part>>> {
    let lacking = |part| Vec::from_iter(outdated.iter().filter(|own| own.part == part).map(|own| own.tenant));
    let mut policies = policies(db, &lacking(Part::Policy)).await?;
    let mut keys = keys(db, &lacking(Part::Keys)).await?;
    let mut secrets = secrets(db, &lacking(Part::Secrets)).await?;
    let mut overrides = overrides(db, outdated).await?;

    let mut built: ByTenant<Vec<_>> = HashMap::new();
    for Outdated { tenant, part, source } in outdated {
        let parts = built.entry(*tenant).or_default();
        let mut add = |content: Content| parts.push(snapshot::Part::new(content, source));
        match *part {
            Part::Settings => {}
            Part::Policy => {
                let Some(Json(mut policy)) = policies.remove(tenant) else { continue };
                for list in &mut policy.lists {
                    add(Content::List(&list.name, &std::mem::take(&mut list.entries)));
                }
                add(Content::Rules(&policy));
            }
            Part::Keys => add(Content::Keys(&keys.remove(tenant).unwrap_or_default())),
            Part::Secrets => add(Content::Secrets(&secrets.remove(tenant).unwrap_or_default())),
            Part::Overrides(shard) => {
                add(Content::Overrides(shard, &overrides.remove(&(*tenant, shard.into())).unwrap_or_default()));
            }
        }
    }
    Ok(built)
}

async fn policies(db: &mut PgConnection, tenants: &[i64]) -> Result<ByTenant<Json<Policy>>> {
    let query = sqlx::query_as(
        "SELECT id, policy FROM tenants JOIN versions ON (tenant_id, versions.version) = (id, tenants.version)
         WHERE id = ANY($1) AND tenant_id = ANY($1)",
    );
    Ok(query.bind(tenants).fetch_all(db).await?.into_iter().collect())
}

async fn keys(db: &mut PgConnection, tenants: &[i64]) -> Result<ByTenant<Vec<CheckKey>>> {
    let query = sqlx::query_as(
        "SELECT tenant_id, id, hash, expires_at FROM keys
         WHERE tenant_id = ANY($1) AND role = 'check' AND is_live(keys) ORDER BY id",
    );
    let rows: Vec<(i64, i64, KeyHash, Option<DateTime<Utc>>)> = query.bind(tenants).fetch_all(db).await?;
    Ok(group(rows, |(tenant, id, hash, end)| (tenant, CheckKey { id, hash, expires_at: end.map(micros) })))
}

async fn secrets(db: &mut PgConnection, tenants: &[i64]) -> Result<ByTenant<BTreeMap<String, Vec<u8>>>> {
    let query = sqlx::query_as("SELECT tenant_id, name, sealed FROM secrets WHERE tenant_id = ANY($1)");
    let rows: Vec<(i64, String, Vec<u8>)> = query.bind(tenants).fetch_all(db).await?;
    Ok(group(rows, |(tenant, name, sealed)| (tenant, (name, sealed))))
}

#[derive(sqlx::FromRow)]
struct OverrideRow {
    tenant_id: i64,
    shard: i16,
    id: String,
    #[sqlx(try_from = "String")]
    subject: Subject,
    rule: Option<String>,
    #[sqlx(json)]
    effect: Effect,
    expires_at: Option<DateTime<Utc>>,
}

/// By tenant and shard: those that have not expired, newest first.
async fn overrides(db: &mut PgConnection, outdated: &[Outdated<'_>]) -> Result<HashMap<(i64, i16), Vec<Override>>> {
    let shard_of = |own: &Outdated| match own.part {
        Part::Overrides(shard) => Some((own.tenant, i16::from(shard))),
        _ => None,
    };
    let (tenants, shards): (Vec<_>, Vec<_>) = outdated.iter().filter_map(shard_of).unzip();
    let query = sqlx::query_as(
        "SELECT tenant_id, shard, id, subject, rule, effect, expires_at
         FROM overrides JOIN unnest($1::bigint[], $2::smallint[]) AS wanted (tenant_id, shard) USING (tenant_id, shard)
         WHERE coalesce(expires_at > now(), true) ORDER BY updated_at DESC, id",
    );
    let rows = query.bind(tenants).bind(shards).fetch_all(db).await?;
    Ok(group(rows, |OverrideRow { tenant_id, shard, id, subject, rule, effect, expires_at }| {
        ((tenant_id, shard), Override { id, subject, rule, effect, expires_at: expires_at.map(micros) })
    }))
}

/// The hash of each list's import.
pub(super) async fn imports(db: &mut PgConnection, tenants: &[i64]) -> Result<ByTenant<BTreeMap<String, String>>> {
    let query =
        sqlx::query_as("SELECT tenant_id, name, hash FROM list_status WHERE tenant_id = ANY($1) AND hash IS NOT NULL");
    let rows: Vec<(i64, String, String)> = query.bind(tenants).fetch_all(db).await?;
    Ok(group(rows, |(tenant, list, hash)| (tenant, (list, hash))))
}

/// Until when each login challenges every unfamiliar address.
pub(super) async fn challenged_logins(
    db: &mut PgConnection,
    tenants: &[i64],
) -> Result<ByTenant<BTreeMap<String, Micros>>> {
    let query = sqlx::query_as(
        "SELECT tenant_id, login, CASE WHEN every(expires_at IS NOT NULL) THEN max(expires_at) END
         FROM login_challenges WHERE tenant_id = ANY($1) GROUP BY tenant_id, login",
    );
    let rows: Vec<(i64, String, Option<DateTime<Utc>>)> = query.bind(tenants).fetch_all(db).await?;
    Ok(group(rows, |(tenant, login, until)| (tenant, (login, until.map_or(Micros::MAX, micros)))))
}

fn group<R, K: Eq + Hash, T, C: Default + Extend<T>>(rows: Vec<R>, split: impl Fn(R) -> (K, T)) -> HashMap<K, C> {
    let mut groups: HashMap<K, C> = HashMap::new();
    for (key, item) in rows.into_iter().map(split) {
        groups.entry(key).or_default().extend([item]);
    }
    groups
}
