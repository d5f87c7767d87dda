//! Which version each limiter enforces.

use crate::{
    control::{
        access::{Access, Viewer},
        reconciler::Reconciler,
    },
    error::Result,
    http::Routes,
};
use actix_web::web::Data;
use api::{LimiterState, Rollout, endpoints};
use db::{tenants::State, time::from_micros};

pub(super) fn routes(routes: &mut Routes) {
    routes.on::<endpoints::GetRollout>().to(get_rollout);
}

async fn get_rollout(access: Access<Viewer>, reconciler: Data<Reconciler>) -> Result<Rollout> {
    let State { version, revision, .. } = db::tenants::state(&access.db, &access.tenant.slug).await?;
    let latest = reconciler.head(&access.tenant.slug).await?.filter(|head| head.revision == revision);
    let mut loaded = reconciler.presence.loaded(&access.tenant.slug).await?;
    let limiters = reconciler.presence.limiters().await?.into_iter().map(|beat| {
        let loaded = loaded.remove(&beat.id).unwrap_or_default();
        LimiterState {
            id: beat.id,
            host: beat.host,
            release: beat.release,
            started_at: from_micros(beat.started_at),
            seen_at: from_micros(beat.seen_at),
            version: loaded.version,
            current: latest.as_ref().is_some_and(|head| loaded.stamp >= head.stamp),
            error: loaded.error,
        }
    });
    Ok(Rollout { version, published: latest.is_some(), limiters: limiters.collect() })
}
