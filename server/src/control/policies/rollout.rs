//! Which version each limiter enforces.

use crate::{
    control::{Control, time},
    http::{Access, Result, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{LimiterState, Rollout};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_rollout);
}

/// List the live limiters, and the version that each enforces
#[utoipa::path(tag = "History", responses((status = 200, body = Rollout)))]
#[get("/tenants/{tenant}/rollout")]
async fn get_rollout(control: Data<Control>, access: Access<Viewer>) -> Result<Json<Rollout>> {
    let query = sqlx::query_as("SELECT version, revision FROM tenants WHERE id = $1").bind(access.tenant.id);
    let (version, revision): (i64, String) = query.fetch_one(&control.db).await?;
    let latest = control.reconciler.head(&access.tenant.slug).await?.filter(|head| head.revision == revision);
    let mut loaded = control.presence.loaded(&access.tenant.slug).await?;
    let limiters = control.presence.limiters().await?.into_iter().map(|beat| {
        let loaded = loaded.remove(&beat.id).unwrap_or_default();
        LimiterState {
            id: beat.id,
            host: beat.host,
            release: beat.release,
            started_at: time(beat.started_at),
            seen_at: time(beat.seen_at),
            version: loaded.version,
            current: latest.as_ref().is_some_and(|head| loaded.stamp >= head.stamp),
            error: loaded.error,
        }
    });
    Ok(Json(Rollout { version, published: latest.is_some(), limiters: limiters.collect() }))
}
