//! Reads from Postgres what tenants' snapshots should be, in a few queries for any number of them.

use super::contents;
use crate::{
    control::{consistent_read, micros},
    http::Result,
};
use chrono::{DateTime, Utc};
use limiter::{
    Keyring,
    snapshot::{self, Manifest, PartName, PartRef, Publication, Salt, Stored, TenantSettings},
};
use policy::{Micros, engine::Overrides};
use sqlx::{PgPool, types::Json};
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
    fn with_content() -> impl Iterator<Item = Self> {
        [Self::Policy, Self::Keys, Self::Secrets].into_iter().chain((0..Overrides::SHARDS).map(Self::Overrides))
    }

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
    slug: String,
    salt: Salt,
    pepper: Vec<u8>,
    version: i64,
    revision: String,
    part_revisions: Json<HashMap<String, String>>,
    counter_budget_mib: i32,
    shadow_until: Option<DateTime<Utc>>,
}

/// A part that Redis does not have from its present source.
pub(super) struct Outdated<'a> {
    pub tenant: i64,
    pub part: Part,
    pub source: &'a str,
}

impl Intent {
    /// One for each of these, in their order.
    pub async fn read(db: &PgPool, stored: &[Stored], keyring: &Keyring) -> Result<Vec<Self>> {
        let mut tx = consistent_read(db).await?;
        let (now, public_url): (_, String) =
            sqlx::query_as("SELECT now(), value FROM settings WHERE name = 'public_url'").fetch_one(&mut *tx).await?;
        let slugs: Vec<&str> = stored.iter().map(|stored| stored.slug.as_str()).collect();
        let query = sqlx::query_as(
            "SELECT id, slug, salt, pepper, version, revision, part_revisions, counter_budget_mib, shadow_until
             FROM tenants WHERE slug = ANY($1)",
        );
        let rows: Vec<TenantRow> = query.bind(&slugs).fetch_all(&mut *tx).await?;
        let tenants: HashMap<&str, &TenantRow> = rows.iter().map(|row| (row.slug.as_str(), row)).collect();

        let (mut kept, mut outdated) = (HashMap::new(), Vec::new());
        for stored in stored {
            if let Some(tenant) = tenants.get(stored.slug.as_str()) {
                kept.insert(tenant.id, tenant.sort_parts(stored, &mut outdated));
            }
        }
        let ids: Vec<i64> = rows.iter().map(|row| row.id).collect();
        let mut built = contents::build(&mut tx, &outdated).await?;
        let mut imports = contents::imports(&mut tx, &ids).await?;
        let mut challenged_logins = contents::challenged_logins(&mut tx, &ids).await?;

        let intent = |slug: &str| {
            let read_at = micros(now);
            let Some(tenant) = tenants.get(slug) else {
                return Self { revision: TOMBSTONE.into(), read_at, manifest: Manifest::default(), built: Vec::new() };
            };
            let built = built.remove(&tenant.id).unwrap_or_default();
            let mut parts = kept.remove(&tenant.id).unwrap_or_default();
            parts.extend(built.iter().map(|part| part.reference.clone()));
            let settings = TenantSettings {
                version: tenant.version,
                salt: tenant.salt,
                sealed_pepper: snapshot::seal_pepper(keyring, &tenant.salt, &tenant.pepper),
                counter_budget: (tenant.counter_budget_mib as u64) << 20,
                shadow_until: tenant.shadow_until.map_or(0, micros),
                challenged_logins: challenged_logins.remove(&tenant.id).unwrap_or_default(),
                public_url: public_url.clone(),
            };
            let imports = imports.remove(&tenant.id).unwrap_or_default();
            let manifest = Manifest { tenant: Some(settings), parts, imports };
            Self { revision: tenant.revision.clone(), read_at, manifest, built }
        };
        Ok(slugs.into_iter().map(intent).collect())
    }

    pub fn publication(&self) -> Publication<'_> {
        Publication { revision: &self.revision, read_at: self.read_at, manifest: &self.manifest, parts: &self.built }
    }
}

impl TenantRow {
    /// Returns the stored parts that are still good, and adds the others to `outdated`.
    fn sort_parts<'a>(&'a self, stored: &Stored, outdated: &mut Vec<Outdated<'a>>) -> Vec<PartRef> {
        let held = stored.manifest().map_or(&[][..], |manifest| &manifest.parts);
        let mut kept = Vec::new();
        for part in Part::with_content() {
            // A part that was never touched is empty.
            let Some(source) = self.part_revisions.get(&part.to_string()) else { continue };
            let before = kept.len();
            kept.extend(
                held.iter().filter(|held| Part::carrying(&held.name) == part && held.source == *source).cloned(),
            );
            if kept.len() == before {
                outdated.push(Outdated { tenant: self.id, part, source });
            }
        }
        kept
    }
}
