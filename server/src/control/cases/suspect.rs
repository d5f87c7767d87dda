//! Shows recent samples to the detector, and opens a case for each caller that it suspects.

use super::filing;
use crate::{
    control::{
        reconciler::commit,
        rules::Compiler,
        traffic::{Recording, peaks},
    },
    error::{Result, for_each},
};
use analysis::suspect::{Detector, RECENT, Suspicion};
use api::{Case, CaseState};
use chrono::TimeDelta;
use db::{
    Author, Pool, Slice, TenantRef,
    cases::{Filters, Opening},
    time::{Time, from_micros, span_of, to_micros},
};
use serde_json::json;

const LOOK_BACK: TimeDelta = TimeDelta::hours(3);
/// For one tenant in one round, so that an outage's worth of suspicions cannot bury the reports.
const MAX_SUSPICIONS: usize = 100;

/// For every tenant that has refused someone lately.
pub async fn suspect_all(pool: &Pool, compiler: &Compiler, now: Time) -> Result<()> {
    let tenants = db::refusals::tenants_since(pool, now - span_of(RECENT)).await?;
    for_each(tenants, async |tenant| suspect(pool, compiler, &tenant, now).await).await
}

pub async fn suspect(pool: &Pool, compiler: &Compiler, tenant: &TenantRef, now: Time) -> Result<()> {
    let (live, recording) =
        (compiler.live(pool, tenant).await?, Recording::of(pool, tenant.id, now - LOOK_BACK..now).await?);
    let detector = recording.fold(pool, Detector::new(&live.rules), Detector::see).await?;
    let history =
        peaks::history(pool, tenant.id, detector.callers_of_interest(to_micros(now)), now.date_naive()).await?;
    let suspicions = detector.suspicions(to_micros(now), &history);
    if suspicions.is_empty() {
        return Ok(());
    }
    let change = pool.change(&Author::tidegate(tenant.clone())).await?;
    for found in suspicions.into_iter().take(MAX_SUSPICIONS) {
        let of_caller = Filters { subject: Some(&found.caller), ..Filters::default() };
        let cases = db::cases::page(&change, tenant.id, &of_caller, Slice::first(i64::MAX)).await?;
        if !cases.iter().any(|case| has_judged(case, &found)) {
            filing::open(&change, &opening(found)).await?;
        }
    }
    commit(change).await
}

/// Whether somebody has judged this already: these very refusals, this caller lately, or this caller for good.
fn has_judged(case: &Case, found: &Suspicion) -> bool {
    let holds_for = if case.state == CaseState::Dismissed { TimeDelta::days(7) } else { TimeDelta::minutes(1) };
    let is_recent = case.closed_at > Some(from_micros(found.last_refused) - holds_for);
    case.abusive || (case.rule.as_ref() == Some(&found.rule) && is_recent)
}

fn opening(found: Suspicion) -> Opening {
    let Suspicion { requests, refused, peak, limit, explanation, .. } = found;
    let reason = json!(found.reason).as_str().unwrap_or_default().into();
    Opening {
        subject: found.caller,
        rule: Some(found.rule),
        tier: None,
        limit: Some(limit),
        suggested_limit: Some(found.suggested_limit),
        shortfall: None,
        suspicion: Some(api::Suspicion { reason, explanation, requests, refused, peak, limit }),
        first_refused_at: from_micros(found.first_refused),
        last_refused_at: from_micros(found.last_refused),
    }
}
