//! The health report, which `tidegate doctor` and the operator's page both show.
//!
//! [`signs`] gathers what the stores and processes say now, [`incidents`] remembers what has been
//! lost, and [`findings`] puts both into words, each with one of the [`remedies`].

pub mod disk;
mod findings;
pub mod incidents;
mod lag;
mod remedies;
mod signs;

pub use signs::Examiner;

use super::Control;
use crate::http::{Access, Operator, Result, Viewer};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{Health, StoreStatus, TenantHealth};
use limiter::{Keyring, snapshot::Heartbeat};
use sqlx::PgExecutor;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use utoipa_actix_web::service_config::ServiceConfig;

/// Anybody may ask for the status, so asking must not load the stores.
const STATUS_LASTS: Duration = Duration::from_secs(1);

/// This control plane, as one of several.
pub(super) struct Vitals {
    id: String,
    status: Mutex<Option<(Instant, StoreStatus)>>,
}

impl Vitals {
    pub fn new() -> Self {
        Self { id: format!("{:016x}", rand::random::<u64>()), status: Mutex::default() }
    }

    /// Says that this control plane is alive, and with which secret it seals.
    pub async fn beat(&self, db: impl PgExecutor<'_>, keyring: &Keyring) -> Result<(), sqlx::Error> {
        let beat = sqlx::query(
            "WITH sealing AS (INSERT INTO sealing_secrets VALUES ($4[1]) ON CONFLICT DO NOTHING)
             INSERT INTO control_planes VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET seen_at = now()",
        );
        let beat = beat.bind(&self.id).bind(Heartbeat::host_name()).bind(env!("CARGO_PKG_VERSION"));
        beat.bind(keyring.fingerprints()).execute(db).await.map(drop)
    }
}

pub async fn beat(control: &Control) -> Result<()> {
    super::ensure_whole(&control.db).await?;
    Ok(control.vitals.beat(&control.db, &control.keyring).await?)
}

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_status).service(get_health).service(get_tenant_health);
}

fn examiner(control: &Control) -> Examiner<'_> {
    Examiner { db: &control.db, redis: &control.limiter().config().redis, keyring: Some(&control.keyring) }
}

/// Say whether Postgres and Redis answer
#[utoipa::path(tag = "Health", security(()), responses((status = 200, body = StoreStatus)))]
#[get("/status")]
async fn get_status(control: Data<Control>) -> Json<StoreStatus> {
    let mut last = control.vitals.status.lock().await;
    let fresh = match last.take().filter(|(at, _)| at.elapsed() < STATUS_LASTS) {
        Some(fresh) => fresh,
        None => {
            let status = examiner(&control).status().await;
            (Instant::now(), status)
        }
    };
    Json(last.insert(fresh).1.clone())
}

/// Report what is wrong, with the remedy
///
/// The operator key works while Postgres is down.
#[utoipa::path(tag = "Health", responses((status = 200, body = Health)))]
#[get("/health")]
async fn get_health(control: Data<Control>, _: Operator) -> Json<Health> {
    Json(disk::explain(examiner(&control).report(None).await, control.settings.data_dir.as_deref()))
}

/// Report what is wrong for one tenant
#[utoipa::path(tag = "Health", responses((status = 200, body = TenantHealth)))]
#[get("/tenants/{tenant}/health")]
async fn get_tenant_health(control: Data<Control>, access: Access<Viewer>) -> Json<TenantHealth> {
    let mut findings = examiner(&control).report(Some(&access.tenant.slug)).await.findings;
    findings.retain(|finding| finding.tenant.as_ref() == Some(&access.tenant.slug));
    Json(TenantHealth { findings })
}
