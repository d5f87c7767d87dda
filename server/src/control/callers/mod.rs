//! Questions about one request or one caller, answered by the limiter's own planning and counters.

mod query;
mod trial;

use super::{
    access::{Access, Support, Viewer},
    overrides,
    reconciler::Reconciler,
    rules,
};
use crate::{
    error::{Error, Result},
    http::{Body, Effect, Routes},
};
use actix_web::web::Data;
use api::{CallerCounter, CallerQuery, CallerReset, CallerStatus, endpoints};
use db::{Db, Part, TenantId, time::from_micros};
use limiter::{Lane, Tenant};
use policy::{
    algorithm::{Charge, PenaltyState},
    engine,
};
use query::Described;
use serde_json::json;
use std::{collections::BTreeMap, sync::Arc};

const COUNTERS_AT_ONCE: usize = 1_000;

pub fn routes(routes: &mut Routes) {
    routes.on::<endpoints::TryRequest>().to(trial::try_request);
    routes.on::<endpoints::LookUpCaller>().to(look_up_caller);
    routes.on::<endpoints::ResetCaller>().urgent().to(reset_caller);
}

async fn look_up_caller(access: Access<Viewer>, lane: Data<Lane>, body: Body) -> Result<CallerStatus> {
    let query: CallerQuery = body.json().await?;
    let tenant = rules::in_redis(&lane, &access.tenant).await?;
    let described = Described::new(&tenant.verifier, &query, "", lane.limiter().clock().now()).await?;
    status(&access.db, &lane, access.tenant.id, &tenant, &described).await
}

async fn reset_caller(
    access: Access<Support>,
    lane: Data<Lane>,
    reconciler: Data<Reconciler>,
    body: Body,
) -> Result<CallerStatus> {
    let CallerReset { caller: query, rule: only } = body.json().await?;
    let tenant = rules::in_redis(&lane, &access.tenant).await?;
    let described = Described::new(&tenant.verifier, &query, "/caller", lane.limiter().clock().now()).await?;
    let before = status(&access.db, &lane, access.tenant.id, &tenant, &described).await?;

    let (rules, request) = (&tenant.rules, described.request("", ""));
    let is_wanted = |rule: &policy::Rule| rule.is_per_caller() && only.as_ref().is_none_or(|name| *name == rule.name);
    let counters = engine::counters(rules, &request).into_iter().filter(|counter| is_wanted(rules.rule(counter.rule)));
    let ops: Vec<_> = counters.filter_map(|counter| counter.op.ok()).collect();
    if only.is_some() && ops.is_empty() {
        return Err(Error::field("/rule", "must name a rule under which this caller has a counter of its own"));
    }
    let used = before.counters.iter().filter(|counter| counter.refills_at.is_some());
    let used = used.filter(|counter| rules.policy().rule(&counter.rule).is_some_and(is_wanted));
    let remaining: BTreeMap<_, _> = used.map(|counter| (&counter.rule, counter.remaining)).collect();

    let mut change = access.change().await?;
    Effect::Begun.note();
    lane.reset(&tenant, &ops).await?;
    let scope = only.as_deref().unwrap_or("all rules");
    change
        .record("caller.reset", scope, format!("Reset a caller's counters under {scope}"))
        .about(rules.plan_with_caller(&request).1.subject())
        .before(json!({"remaining": remaining}))
        // A new snapshot is what ends the refusals that limiters remember.
        .ships(Part::Settings);
    reconciler.commit(change).await?;
    status(&access.db, &lane, access.tenant.id, &tenant, &described).await
}

async fn status(
    db: &Db,
    lane: &Lane,
    id: TenantId,
    tenant: &Arc<Tenant>,
    described: &Described<'_>,
) -> Result<CallerStatus> {
    let (rules, request) = (&tenant.rules, described.request("", ""));
    let (_, caller, _) = rules.plan_with_caller(&request);
    if described.names_nobody(&caller) {
        return Err(Error::field("", "name the caller by `ip`, `user`, a header or an attribute"));
    }
    let mut counters = Vec::new();
    for some in engine::counters(rules, &request).chunks(COUNTERS_AT_ONCE) {
        let ops = some.iter().filter_map(|counter| counter.op.clone().ok()).collect();
        let readings = lane.peek(tenant, &Charge { ops, peek: true }).await?;
        let mut each = readings.each.iter();
        counters.extend(some.iter().map(|counter| {
            let rule = rules.rule(counter.rule);
            let read = counter.op.as_ref().ok().and_then(|op| Some((op.meter, each.next()?)));
            let used = read.filter(|(meter, reading)| reading.left < meter.capacity());
            CallerCounter {
                rule: rule.name.clone(),
                route: counter.route.clone(),
                window: read.map_or(rule.window, |(meter, _)| meter.granted_in(rule.window)),
                limit: read.map(|(meter, _)| meter.capacity()),
                remaining: read.map(|(_, reading)| reading.left),
                refills_at: used.map(|(_, reading)| from_micros(readings.now + reading.after)),
                shut_out: read.is_some_and(|(_, reading)| reading.penalty == PenaltyState::ShutOut),
                shared: !rule.is_per_caller(),
                note: counter.op.clone().err(),
                override_id: counter.override_id.clone(),
            }
        }));
    }
    let address = described.peer.map(|_| caller.address);
    let naming = db::overrides::naming(db, id, caller.user.as_deref(), address).await?;
    Ok(CallerStatus {
        caller: described.resolved(rules, &caller),
        lists: engine::lists_naming(rules, &request),
        overrides: overrides::shown(db, id, naming).await?,
        counters,
    })
}
