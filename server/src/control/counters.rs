//! The room that a tenant's counters take in Redis, and winning it back after a flood.

use super::Control;
use crate::http::{Access, Admin, Body, Effect, Error, Result, Viewer};
use actix_web::{
    get, post,
    web::{Data, Json},
};
use api::{CounterUsage, MAX_PRUNED_USE, PruneRequest, PrunedCounters};
use limiter::{
    Tenant,
    store::{Pruning, Usage},
};
use policy::review::count_in_words;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_counter_usage).service(prune_counters);
}

async fn usage(control: &Control, tenant: &Tenant) -> Result<CounterUsage> {
    let Usage { used, crowded_from, budget } = control.lane.usage(tenant).await?;
    Ok(CounterUsage { used_bytes: used, crowded_from_bytes: crowded_from, budget_bytes: budget })
}

/// Say how much of Redis the tenant's counters take
#[utoipa::path(tag = "Tenants", responses((status = 200, body = CounterUsage)))]
#[get("/tenants/{tenant}/counters")]
async fn get_counter_usage(control: Data<Control>, access: Access<Viewer>) -> Result<Json<CounterUsage>> {
    usage(&control, &*control.live_tenant(&access.tenant.slug).await?).await.map(Json)
}

/// Delete the counters that were hardly used
///
/// This wins back the room that a flood of made-up keys, paths or addresses has taken. A real caller
/// whose counter is among them gets back what they had used of it, and no more. Penalties stay, and
/// so do counters that expire within a minute. Room returns from the call's start.
#[utoipa::path(tag = "Tenants", request_body = PruneRequest, responses((status = 200, body = PrunedCounters)))]
#[post("/tenants/{tenant}/counters/prune")]
async fn prune_counters(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<Json<PrunedCounters>> {
    let PruneRequest { used_at_most, dry_run } = body.json().await?;
    let used_at_most = used_at_most.unwrap_or(1);
    if !(1..=MAX_PRUNED_USE).contains(&used_at_most) {
        return Err(Error::field("/used_at_most", format!("must be from 1 to {MAX_PRUNED_USE}")));
    }
    let tenant = control.live_tenant(&access.tenant.slug).await?;
    if !dry_run {
        // Recorded first, since what is deleted stays so if the call is broken off.
        let recorded = control.change(&access, async |change| {
            let uses = count_in_words(used_at_most.into(), "request");
            change.record(
                "counters.prune",
                &tenant.slug,
                format!("Began deleting the counters that hold at most {uses}"),
            );
            Ok(())
        });
        recorded.await?;
        Effect::Begun.note();
    }
    let (mut counters, mut bytes, mut cursor) = (0, 0, Some(0));
    while let Some(at) = cursor {
        let step = control.lane.prune(&tenant, Pruning { used_at_most, dry_run }, at).await?;
        (counters, bytes, cursor) = (counters + step.counters, bytes + step.bytes, step.next);
    }
    Ok(Json(PrunedCounters { counters, bytes, usage: usage(&control, &tenant).await? }))
}
