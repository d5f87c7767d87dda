//! Reads from Postgres what a tenant's snapshot should be.

use crate::{
    control::{consistent_read, lists, logins, micros, overrides, policies},
    http::Result,
};
use chrono::{DateTime, Utc};
use limiter::{
    KeyHash, Keyring,
    snapshot::{self, CheckKey, Content, Manifest, PartName, PartRef, TenantSettings},
};
use policy::{Micros, engine::Overrides};
use sqlx::{PgConnection, PgPool, types::Json};
use std::{collections::HashMap, fmt};

/// The revision of a tenant that does not exist.
pub(super) const TOMBSTONE: &str = "deleted";

/// What an edit can touch. Only what it did touch is read and built again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Nothing but the manifest, which is always written.
    Settings,
    Policy,
    Keys,
    Secrets,
    Overrides(u8),
}

impl Part {
    fn carrying(name: &PartName) -> Self {
        match name {
            PartName::Rules | PartName::List(_) => Self::Policy,
            PartName::Keys => Self::Keys,
            PartName::Secrets => Self::Secrets,
            PartName::Overrides(shard) => Self::Overrides(*shard),
        }
    }
}

/// Its name in `tenants.part_revisions`.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings => f.write_str("settings"),
            Self::Policy => f.write_str("policy"),
            Self::Keys => f.write_str("keys"),
            Self::Secrets => f.write_str("secrets"),
            Self::Overrides(shard) => write!(f, "overrides:{shard}"),
        }
    }
}

pub(super) struct Intent {
    pub revision: String,
    pub read_at: Micros,
    pub manifest: Manifest,
    /// The parts that Redis does not have from the same source.
    pub built: Vec<snapshot::Part>,
}

#[derive(sqlx::FromRow)]
struct TenantRow {
    id: i64,
    salt: [u8; 16],
    pepper: Vec<u8>,
    version: i64,
    revision: String,
    part_revisions: Json<HashMap<String, String>>,
    counter_budget_mib: i32,
    shadow_until: Option<DateTime<Utc>>,
}

impl Intent {
    pub async fn read(db: &PgPool, slug: &str, held: &[PartRef], keyring: &Keyring) -> Result<Self> {
        let mut tx = consistent_read(db).await?;
        let (now, public_url) =
            sqlx::query_as("SELECT now(), value FROM settings WHERE name = 'public_url'").fetch_one(&mut *tx).await?;
        let mut intent =
            Self { revision: TOMBSTONE.into(), read_at: micros(now), manifest: Manifest::default(), built: Vec::new() };
        let tenant: Option<TenantRow> =
            sqlx::query_as("SELECT * FROM tenants WHERE slug = $1").bind(slug).fetch_optional(&mut *tx).await?;
        let Some(tenant) = tenant else { return Ok(intent) };

        for part in
            [Part::Policy, Part::Keys, Part::Secrets].into_iter().chain((0..Overrides::SHARDS).map(Part::Overrides))
        {
            // A part that was never touched is empty.
            let Some(source) = tenant.part_revisions.get(&part.to_string()) else { continue };
            let unchanged: Vec<_> = held
                .iter()
                .filter(|held| Part::carrying(&held.name) == part && held.source == *source)
                .cloned()
                .collect();
            let built = if unchanged.is_empty() { build(&mut tx, tenant.id, part, source).await? } else { Vec::new() };
            intent.manifest.parts.extend(built.iter().map(|part| part.reference.clone()).chain(unchanged));
            intent.built.extend(built);
        }
        intent.manifest.imports = lists::hashes(&mut tx, tenant.id).await?;
        intent.revision = tenant.revision;
        intent.manifest.tenant = Some(TenantSettings {
            version: tenant.version,
            salt: tenant.salt,
            sealed_pepper: snapshot::seal_pepper(keyring, &tenant.salt, &tenant.pepper),
            counter_budget: (tenant.counter_budget_mib as u64) << 20,
            shadow_until: tenant.shadow_until.map_or(0, micros),
            challenged_logins: logins::switch::in_force(&mut tx, tenant.id).await?,
            public_url,
        });
        Ok(intent)
    }
}

async fn build(db: &mut PgConnection, tenant: i64, part: Part, source: &str) -> Result<Vec<snapshot::Part>> {
    let of = |content: Content| snapshot::Part::new(content, source);
    Ok(match part {
        Part::Settings => Vec::new(),
        Part::Policy => {
            let (_, mut policy) = policies::live(db, tenant).await?;
            let mut parts: Vec<_> = policy
                .lists
                .iter_mut()
                .map(|list| of(Content::List(&list.name, &std::mem::take(&mut list.entries))))
                .collect();
            parts.push(of(Content::Rules(&policy)));
            parts
        }
        Part::Keys => {
            let query = sqlx::query_as(
                "SELECT id, hash, expires_at FROM keys WHERE tenant_id = $1 AND role = 'check' AND is_live(keys) ORDER BY id",
            );
            let keys: Vec<(i64, KeyHash, Option<DateTime<Utc>>)> = query.bind(tenant).fetch_all(db).await?;
            let keys: Vec<_> = keys
                .into_iter()
                .map(|(id, hash, expires_at)| CheckKey { id, hash, expires_at: expires_at.map(micros) })
                .collect();
            vec![of(Content::Keys(&keys))]
        }
        Part::Secrets => {
            let secrets = sqlx::query_as("SELECT name, sealed FROM secrets WHERE tenant_id = $1")
                .bind(tenant)
                .fetch_all(db)
                .await?;
            vec![of(Content::Secrets(&secrets.into_iter().collect()))]
        }
        Part::Overrides(shard) => vec![of(Content::Overrides(shard, &overrides::in_force(db, tenant, shard).await?))],
    })
}
