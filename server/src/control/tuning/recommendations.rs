//! What the live policy's limits should be, from a period's peaks, and what that would have done.

use super::{cases, checked_period, in_place_of, replay, turn};
use crate::{
    control::{
        Control, micros, policies,
        traffic::{
            self, Recording, Selection,
            peaks::{self, Coverage, Seen},
        },
    },
    http::{Access, Query, Result, TenantRef, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use analysis::{
    recommend::{self, Recommender},
    report::Period,
};
use api::{
    Advice, Dimension, Group, JointEffect, Outgrowing, PeriodQuery, Recommendation, Recommendations, StatsQuery,
};
use chrono::{Days, TimeDelta, Utc};
use policy::{Policy, Rule, review::count_in_words};
use utoipa_actix_web::service_config::ServiceConfig;

/// So many samples are distilled while the caller waits. A busier tenant's peaks are up to 15 minutes old.
const FRESH_SAMPLES: i64 = 400_000;
/// A rule that has been idle for fewer days may be one for the weekend.
const DAYS_TO_BE_IDLE: u64 = 7;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_recommendations);
}

/// Recommend limits
///
/// For each rule and tier of the live policy, with the evidence and the replayed effect.
#[utoipa::path(tag = "Tuning", params(PeriodQuery), responses((status = 200, body = Recommendations)))]
#[get("/tenants/{tenant}/recommendations")]
async fn get_recommendations(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<PeriodQuery>,
) -> Result<Json<Recommendations>> {
    let (period, _turn) = (checked_period(asked.first_day, asked.last_day)?, turn().await);
    let live = policies::live(&mut *control.db.acquire().await?, access.tenant.id).await?;
    Ok(Json(study(&control, &access.tenant, &live, period, |_| ()).await?.recommendations))
}

/// What a period's demand shows.
pub(super) struct Study {
    pub recommendations: Recommendations,
    pub outgrowing: Vec<Outgrowing>,
    pub coverage: Coverage,
}

/// `also` gets to see the peaks as they are read.
pub(super) async fn study(
    control: &Control,
    tenant: &TenantRef,
    (version, policy): &(i64, Policy),
    period: Period,
    mut also: impl FnMut(&Seen),
) -> Result<Study> {
    traffic::distil(control, tenant, FRESH_SAMPLES).await?;
    let mut recommender = Recommender::new(policy, cases::abusers(&control.db, tenant.id).await?);
    let see = |seen| {
        also(&seen);
        if let Seen::Peak(day, peak) = seen {
            recommender.see(micros(Period { first_day: day, last_day: day }.start()), peak);
        }
    };
    let coverage = peaks::read(&control.db, tenant.id, period, policy, see).await?;

    let unfiltered = StatsQuery { from: Some(period.start()), to: Some(period.end()), ..StatsQuery::default() };
    let db = &mut *control.db.acquire().await?;
    let used: Vec<Group> = Selection::asked(tenant.id, &unfiltered)?.groups(db, Dimension::Rule).await?;
    let settled = policies::as_of(db, tenant.id, period.end().min(Utc::now()) - Days::new(DAYS_TO_BE_IDLE)).await?;
    let is_idle = |rule: &Rule| {
        let had_its_chance = settled.rule(&rule.name).is_some_and(|earlier| earlier.matches == rule.matches);
        had_its_chance && coverage.days >= DAYS_TO_BE_IDLE && used.iter().all(|used| used.name != rule.name)
    };
    let mut items = recommender.recommendations(is_idle);
    let replayed = replay_together(control, tenant, policy, period, &mut items).await?;
    let recommendations = Recommendations { version: *version, items, replayed, notes: notes(period, coverage) };
    Ok(Study { recommendations, outgrowing: recommender.outgrowing(), coverage })
}

/// One replay serves for all, since rules bear on each other and a replay for each would take too long.
async fn replay_together(
    control: &Control,
    tenant: &TenantRef,
    policy: &Policy,
    period: Period,
    items: &mut [Recommendation],
) -> Result<Option<JointEffect>> {
    if items.iter().all(|item| item.advice == Advice::Keep) {
        return Ok(None);
    }
    let end = Recording::end_before(&control.db, tenant.id, period.end()).await?;
    let start = period.start().max(end - TimeDelta::days(1)).min(end);
    let mut recording = replay::recording(&control.db, tenant.id, Some(start), Some(end)).await?;
    if recording.requests() == 0 {
        // The period's own samples have expired, so later traffic stands in.
        recording = replay::recording(&control.db, tenant.id, None, None).await?;
    }
    let live = control.live_tenant(&tenant.slug).await?;
    let tuned = in_place_of(&live.rules, recommend::apply(policy, &*items));
    Ok(recommend::attribute(&replay::compare(&control.db, &recording, &tuned, &live.rules).await?, items))
}

fn notes(period: Period, coverage: Coverage) -> Vec<String> {
    let days =
        format!("Demand was recorded on {} of the period's {}.", coverage.days, count_in_words(period.days(), "day"));
    let sampled = format!("It comes from a sample, at its thinnest of one caller in {}.", coverage.one_in);
    std::iter::once(days).chain((coverage.one_in > 1).then_some(sampled)).collect()
}
