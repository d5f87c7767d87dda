//! What a draft would have done to recent traffic, beside the live policy.

use super::{cases, turn};
use crate::{
    control::{Control, lists, policies, traffic::Recording},
    http::{Access, Body, Error, Id, Query, Result, TenantRef, Viewer},
};
use actix_web::{
    post,
    web::{Data, Json},
};
use analysis::{demand::Demand, recommend::histogram, replay::Replay};
use api::{DraftReplay, ReplayQuery, ReplayResult, RuleDemand};
use chrono::{DateTime, TimeDelta, Utc};
use policy::{Policy, Rules};
use sqlx::PgPool;
use std::collections::BTreeMap;
use utoipa_actix_web::service_config::ServiceConfig;

/// A person is waiting. More traffic than this is replayed for a sample of its callers.
const MAX_REQUESTS: i64 = 400_000;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(replay_policy).service(replay_draft);
}

/// Replay a policy on recent traffic
///
/// Says whom it would have refused or admitted that the live policy would not. Nothing is changed.
#[utoipa::path(tag = "Tuning", params(ReplayQuery), request_body = Policy, responses((status = 200, body = DraftReplay)))]
#[post("/tenants/{tenant}/policy/replay")]
async fn replay_policy(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<ReplayQuery>,
    body: Body,
) -> Result<Json<DraftReplay>> {
    let document = body.document().await?;
    let checked =
        policies::check(&control, &mut *control.db.acquire().await?, access.tenant.id, &document.value).await?;
    let draft = checked.map_err(|problems| document.invalid(problems))?;
    answer(&control, &access.tenant, draft, &asked).await.map(Json)
}

/// Replay a draft on recent traffic
#[utoipa::path(tag = "Tuning", params(ReplayQuery), responses((status = 200, body = DraftReplay)))]
#[post("/tenants/{tenant}/drafts/{id}/replay")]
async fn replay_draft(
    control: Data<Control>,
    access: Access<Viewer>,
    Id(id): Id,
    asked: Query<ReplayQuery>,
) -> Result<Json<DraftReplay>> {
    let draft = policies::of_draft(&mut *control.db.acquire().await?, access.tenant.id, id).await?;
    answer(&control, &access.tenant, draft, &asked).await.map(Json)
}

async fn answer(control: &Control, tenant: &TenantRef, draft: Policy, asked: &ReplayQuery) -> Result<DraftReplay> {
    let (_turn, db) = (turn().await, &control.db);
    let recording = recording(db, tenant.id, asked.from, asked.to).await?;
    let live = control.live_tenant(&tenant.slug).await?;
    let draft = lists::rules_for(control, tenant.id, &live.rules, draft).await?;
    let (result, demand, refused_again) = tokio::try_join!(
        compare(db, &recording, &draft, &live.rules),
        demand(db, &recording, &draft),
        cases::refused_again(db, tenant.id, &draft, &live.rules),
    )?;
    Ok(DraftReplay { version: live.version, result, demand, refused_again })
}

/// The last day that has samples, unless the span is given.
pub(super) async fn recording(
    db: &PgPool,
    tenant: i64,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
) -> Result<Recording> {
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        return Err(Error::bad_request("The query's `from` must not be after `to`."));
    }
    // A little ahead, in case a limiter's clock is.
    let latest = Utc::now() + TimeDelta::minutes(1);
    let bounded = |time: DateTime<Utc>| time.clamp(DateTime::UNIX_EPOCH, latest);
    let to = match to {
        Some(to) => bounded(to),
        None => Recording::end_before(db, tenant, latest).await?,
    };
    Ok(Recording::of(db, tenant, from.map_or(to - TimeDelta::days(1), bounded)..to).await?.thinned_to(MAX_REQUESTS))
}

async fn compare(db: &PgPool, recording: &Recording, draft: &Rules, live: &Rules) -> Result<ReplayResult> {
    let replay = Replay::new(draft, Some(live), 1 << recording.level());
    Ok(recording.fold(db, live, replay, |replay, sample| _ = replay.see(sample)).await?.finish())
}

async fn demand(db: &PgPool, recording: &Recording, draft: &Rules) -> Result<Vec<RuleDemand>> {
    let mut peaks: BTreeMap<_, Vec<u64>> = BTreeMap::new();
    for peak in recording.fold(db, draft, Demand::new(draft), Demand::see).await?.take() {
        if peak.caller.is_some() {
            peaks.entry((peak.rule, peak.tier)).or_default().push(peak.peak);
        }
    }
    Ok(peaks.into_iter().map(|((rule, tier), peaks)| RuleDemand { rule, tier, histogram: histogram(peaks) }).collect())
}
