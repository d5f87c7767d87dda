//! Shows recent samples to the detector, and opens a case for each caller that it suspects.

use super::store::{self, Opening};
use crate::{
    control::{
        Control, micros, time,
        traffic::{Recording, peaks},
    },
    http::{Result, TenantRef},
};
use analysis::suspect::{Detector, RECENT};
use chrono::{DateTime, TimeDelta, Utc};
use policy::Rules;
use serde_json::json;

const LOOK_BACK: TimeDelta = TimeDelta::hours(3);
/// For one tenant in one round, so that an outage's worth of suspicions cannot bury the reports.
const MAX_SUSPICIONS: usize = 100;

/// For every tenant that has refused someone lately. One that fails does not hold up the rest.
pub async fn suspect_all(control: &Control) -> Result<()> {
    let now = Utc::now();
    let query = sqlx::query_as(
        "SELECT id, slug, salt FROM tenants WHERE EXISTS (SELECT FROM refusals WHERE tenant_id = id AND grain = 60 AND at > $1)",
    );
    let tenants: Vec<TenantRef> = query.bind(time(micros(now) - RECENT)).fetch_all(&control.db).await?;
    let mut outcome = Ok(());
    for tenant in tenants {
        let judged = async { suspect(control, tenant.id, &control.live_tenant(&tenant.slug).await?.rules, now).await };
        outcome = judged.await.and(outcome);
    }
    outcome
}

pub async fn suspect(control: &Control, tenant: i64, rules: &Rules, now: DateTime<Utc>) -> Result<()> {
    let recording = Recording::of(&control.db, tenant, now - LOOK_BACK..now).await?;
    let detector = recording.fold(&control.db, rules, Detector::new(rules), Detector::see).await?;
    let history = peaks::history(&control.db, tenant, detector.callers_of_interest(micros(now)), micros(now)).await?;
    for found in detector.suspicions(micros(now), &history).into_iter().take(MAX_SUSPICIONS) {
        let db = &mut *control.db.acquire().await?;
        // Somebody has judged this already: these very refusals, this caller lately, or this caller for good.
        let judged = sqlx::query_scalar(
            "SELECT EXISTS (
                SELECT FROM cases JOIN subjects ON subjects.id = subject_id WHERE subjects.tenant_id = $1 AND name = $2
                AND (abusive OR rule = $3 AND closed_at > $4 - CASE state WHEN 'dismissed' THEN interval '7 days' ELSE interval '1 minute' END))",
        );
        if judged
            .bind(tenant)
            .bind(found.caller.to_string())
            .bind(&found.rule)
            .bind(time(found.last_refused))
            .fetch_one(&mut *db)
            .await?
        {
            continue;
        }
        let analysis::suspect::Suspicion { requests, refused, peak, limit, .. } = found;
        let reason = json!(found.reason).as_str().unwrap_or_default().into();
        let opening = Opening {
            subject: found.caller,
            rule: found.rule,
            tier: None,
            limit: Some(limit),
            suggested_limit: Some(found.suggested_limit),
            suspicion: Some(api::Suspicion { reason, explanation: found.explanation, requests, refused, peak, limit }),
            refused: (time(found.first_refused), time(found.last_refused)),
        };
        store::open(db, tenant, &opening).await?;
    }
    Ok(())
}
