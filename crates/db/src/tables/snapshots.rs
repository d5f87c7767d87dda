//! What limiters' snapshots are made from, each kind in one query for many tenants. It writes no table.

use crate::{
    Db, Hash, KeyId, Result, TenantId, column,
    time::{Time, to_micros},
};
use policy::{Override, Policy, Subject};
use sqlx::types::{Json, Text};
use std::collections::{BTreeMap, HashMap};

pub type ByTenant<T> = HashMap<TenantId, T>;

fn ids(tenants: &[TenantId]) -> Vec<i64> {
    column(tenants, |tenant| tenant.0)
}

fn group<K: Eq + std::hash::Hash, T, C: Default + Extend<T>>(rows: Vec<(K, T)>) -> HashMap<K, C> {
    let mut groups: HashMap<K, C> = HashMap::new();
    for (key, item) in rows {
        groups.entry(key).or_default().extend([item]);
    }
    groups
}

pub async fn policies(db: &Db, tenants: &[TenantId]) -> Result<ByTenant<Policy>> {
    let query = sqlx::query!(
        "SELECT id, policy FROM tenants JOIN versions ON (tenant_id, versions.version) = (id, tenants.version)
         WHERE id = ANY($1) AND tenant_id = ANY($1)",
        &ids(tenants)
    );
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (row.id.into(), row.policy.0)).collect())
}

pub struct CheckKey {
    pub id: KeyId,
    pub hash: Hash,
    pub expires_at: Option<Time>,
}

/// The working keys that limiters take.
pub async fn check_keys(db: &Db, tenants: &[TenantId]) -> Result<ByTenant<Vec<CheckKey>>> {
    let query = sqlx::query!(
        r#"SELECT tenant_id, id, hash, expires_at FROM keys
           WHERE tenant_id = ANY($1) AND role = 'check' AND is_live(keys) ORDER BY id"#,
        &ids(tenants)
    );
    let query = query
        .map(|row| (row.tenant_id.into(), CheckKey { id: row.id.into(), hash: row.hash, expires_at: row.expires_at }));
    Ok(group(query.fetch_all(db).await?))
}

/// Sealed, by name.
pub async fn secrets(db: &Db, tenants: &[TenantId]) -> Result<ByTenant<BTreeMap<String, Vec<u8>>>> {
    let query = sqlx::query!("SELECT tenant_id, name, sealed FROM secrets WHERE tenant_id = ANY($1)", &ids(tenants));
    Ok(group(query.map(|row| (row.tenant_id.into(), (row.name, row.sealed))).fetch_all(db).await?))
}

/// By tenant and shard: those that have not expired, newest first.
pub async fn overrides(db: &Db, shards: &[(TenantId, u8)]) -> Result<HashMap<(TenantId, u8), Vec<Override>>> {
    let query = sqlx::query!(
        r#"SELECT overrides.tenant_id, overrides.shard, id, subject AS "subject: Text<Subject>", rule, effect, expires_at
           FROM overrides JOIN unnest($1::bigint[], $2::smallint[]) AS wanted (tenant_id, shard) USING (tenant_id, shard)
           WHERE coalesce(expires_at > now(), true) ORDER BY updated_at DESC, id"#,
        &column(shards, |(tenant, _)| tenant.0),
        &column(shards, |(_, shard)| i16::from(*shard))
    );
    let query = query.map(|row| {
        let (subject, effect, expires_at) = (row.subject.0, row.effect.0, row.expires_at.map(to_micros));
        ((row.tenant_id.into(), row.shard as u8), Override { id: row.id, subject, rule: row.rule, effect, expires_at })
    });
    Ok(group(query.fetch_all(db).await?))
}

/// The hash of each list's import.
pub async fn imports(db: &Db, tenants: &[TenantId]) -> Result<ByTenant<BTreeMap<String, String>>> {
    let query = sqlx::query!(
        r#"SELECT tenant_id AS "tenant_id!", name AS "name!", hash AS "hash!" FROM list_status
           WHERE tenant_id = ANY($1) AND hash IS NOT NULL"#,
        &ids(tenants)
    );
    Ok(group(query.map(|row| (row.tenant_id.into(), (row.name, row.hash))).fetch_all(db).await?))
}

/// The logins that challenge every unfamiliar address, each with the end of that if it has one.
pub async fn challenged_logins(db: &Db, tenants: &[TenantId]) -> Result<ByTenant<Vec<(String, Option<Time>)>>> {
    let query = sqlx::query!(
        "SELECT tenant_id, login, CASE WHEN every(expires_at IS NOT NULL) THEN max(expires_at) END AS until
         FROM login_challenges WHERE tenant_id = ANY($1) GROUP BY tenant_id, login",
        &ids(tenants)
    );
    Ok(group(query.map(|row| (row.tenant_id.into(), (row.login, row.until))).fetch_all(db).await?))
}
