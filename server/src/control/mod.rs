//! The control plane. Each feature has its routes and queries in one place, and changes anything
//! only through [`Control::change`].

pub mod alerts;
mod audit;
mod callers;
pub mod cases;
mod change;
mod counters;
pub mod demo;
pub mod health;
pub mod housekeeping;
mod keys;
pub mod lists;
pub mod logins;
mod overrides;
pub mod people;
mod policies;
mod postgres;
pub mod reconciler;
pub mod rotation;
mod secrets;
mod server;
mod tenants;
pub mod traffic;
pub mod tuning;

pub use postgres::{BRIEF, LENGTHY, connect, pool, refuse_shared_sessions};
pub use server::{policy_schema, serve, specification};

use crate::http::{Error, Result, TenantRef};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, Utc};
use limiter::{KeyHash, Keyring, Lane, Limiter, Tenant, snapshot::Presence};
use postgres::Watchdog;
use reconciler::Reconciler;
use sqlx::{PgConnection, PgPool, Postgres, Transaction};
use std::{path::PathBuf, sync::Arc};

pub struct Settings {
    pub public_url: String,
    pub limiter_url: String,
    pub operator_key: Option<KeyHash>,
    pub trusted_proxies: Vec<policy::Proxy>,
    pub sso: Option<people::sso::Provider>,
    /// Of `tidegate up`, if that runs a store itself.
    pub data_dir: Option<PathBuf>,
}

pub struct Control {
    pub db: PgPool,
    pub watchdog: Arc<Watchdog>,
    pub settings: Settings,
    pub reconciler: Arc<Reconciler>,
    keyring: Arc<Keyring>,
    presence: Presence,
    vitals: health::Vitals,
    /// For looking at counters, and for throttling Tidegate's own pages.
    lane: Lane,
    sign_in_throttle: Arc<Tenant>,
}

impl Control {
    pub async fn open(db: PgPool, limiter: &Limiter, settings: Settings) -> anyhow::Result<Self> {
        let (redis, keyring) = (&limiter.config().redis, limiter.config().keyring.clone());
        let (vitals, watchdog) = (health::Vitals::new(), Watchdog::of(&db));
        let reconciler = Reconciler::new(db.clone(), watchdog.clone(), redis, keyring.clone());
        reconciler.refuse_anothers_redis().await?;
        rotation::join(&db, &keyring, &vitals).await?;
        // Snapshots carry the address, so a new one is a change to every tenant.
        sqlx::query(
            "WITH changed AS (
                INSERT INTO settings VALUES ('public_url', $1)
                ON CONFLICT (name) DO UPDATE SET value = $1 WHERE settings.value <> $1 RETURNING 1)
             UPDATE tenants SET revision = gen_random_uuid() WHERE EXISTS (SELECT FROM changed)",
        )
        .bind(&settings.public_url)
        .execute(&db)
        .await?;
        Ok(Self {
            reconciler,
            watchdog,
            presence: Presence::new(redis.clone()),
            vitals,
            lane: limiter.lane(),
            sign_in_throttle: people::throttle::rules(&settings.trusted_proxies, &keyring),
            db,
            settings,
            keyring,
        })
    }

    fn limiter(&self) -> &Limiter {
        self.lane.limiter()
    }

    /// For a job, which has no caller to ask for a tenant.
    async fn tenant_ref(&self, id: i64) -> Result<TenantRef> {
        let query = sqlx::query_as("SELECT id, slug, salt FROM tenants WHERE id = $1").bind(id);
        query.fetch_optional(&self.db).await?.ok_or(Error::not_found("such tenant"))
    }

    /// A URL that the guarded client would accept, or why it would not.
    fn checked_url(&self, url: &str) -> Result<url::Url, String> {
        self.limiter().config().outbound.check(url).map_err(|error| error.to_string())
    }

    /// The tenant as limiters have it.
    async fn live_tenant(&self, slug: &str) -> Result<Arc<Tenant>> {
        self.limiter()
            .fresh_tenant(slug)
            .await?
            .ok_or_else(|| Error::unavailable("The tenant's rules are not in Redis yet. Try again in a moment."))
    }
}

/// A transaction in which every query sees the same state.
async fn consistent_read(db: &PgPool) -> Result<Transaction<'static, Postgres>> {
    Ok(db.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
}

/// Waits for every other transaction that has taken a turn at this, in any process.
async fn take_turn(tx: &mut PgConnection, at: &str) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('tidegate ' || $1))").bind(at).execute(tx).await?;
    Ok(())
}

/// Fails while a backup is being restored, when a missing row does not mean that it was deleted.
/// A restore drops triggers before it touches any table, and makes them after the data is in.
async fn ensure_whole(db: &PgPool) -> Result<()> {
    let guard = sqlx::query("SELECT FROM pg_trigger WHERE tgname = 'append_only' AND tgrelid = to_regclass('audit')");
    guard
        .fetch_optional(db)
        .await?
        .map(drop)
        .ok_or_else(|| Error::unavailable("Postgres is being restored from a backup."))
}

/// 256 random bits, safe in URLs.
pub fn random_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

fn micros(time: DateTime<Utc>) -> policy::Micros {
    time.timestamp_micros().max(0) as _
}

fn time(micros: policy::Micros) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(micros as i64).unwrap_or_default()
}
