//! What the false-positive cases have to say about limits.

use crate::{control::traffic::samples, http::Result};
use actix_web::web::block;
use analysis::{recommend::Marks, replay::Replay, report::Period};
use api::{RefusedAgain, RuleFalsePositives};
use policy::{Rules, Subject};
use sqlx::{PgConnection, PgPool};

/// The latest so many confirmed cases are replayed, since a person is waiting.
const MAX_CASES: i64 = 200;

/// The confirmed cases whose kept traffic this draft refuses.
pub(super) async fn refused_again(db: &PgPool, tenant: i64, draft: &Rules, live: &Rules) -> Result<Vec<RefusedAgain>> {
    let query = sqlx::query_as(
        "SELECT cases.id, name, samples FROM cases LEFT JOIN subjects ON subjects.id = subject_id
         WHERE cases.tenant_id = $1 AND state = 'confirmed' AND samples IS NOT NULL ORDER BY cases.id DESC LIMIT $2",
    );
    let cases: Vec<(i64, Option<String>, Vec<u8>)> = query.bind(tenant).bind(MAX_CASES).fetch_all(db).await?;
    let [draft, live] = [draft, live].map(|rules| Rules::in_context(rules.policy().clone(), rules.context().clone()));
    let replay = move |(case, caller, kept): (i64, Option<String>, Vec<u8>)| {
        let mut replay = Replay::new(&draft, Some(&live), 1);
        samples::decode(&kept)?.samples.iter().for_each(|sample| _ = replay.see(sample));
        let result = replay.finish();
        let strictest = result.refused_callers.groups.into_iter().max_by_key(|group| group.requests);
        let live_requests = result.comparison.map_or(0, |comparison| comparison.live_refused);
        Ok(strictest.map(|group| RefusedAgain {
            case,
            caller,
            rule: group.rule,
            requests: result.refused,
            live_requests,
        }))
    };
    block(move || cases.into_iter().map(replay).filter_map(Result::transpose).collect()).await?
}

pub(super) async fn marks(db: &PgPool, tenant: i64) -> Result<Marks> {
    let query = sqlx::query_as(
        "SELECT name, abusive FROM cases JOIN subjects ON subjects.id = subject_id
         WHERE cases.tenant_id = $1 AND (abusive OR state = 'confirmed')",
    );
    let (marked, mut marks): (Vec<(String, bool)>, _) = (query.bind(tenant).fetch_all(db).await?, Marks::default());
    for (name, is_abusive) in marked {
        if is_abusive { &mut marks.abusive } else { &mut marks.innocent }.extend(name.parse::<Subject>());
    }
    Ok(marks)
}

/// Those confirmed, and those whom Tidegate itself suspects. Anyone can file a report, so that is not enough.
pub(super) async fn innocent(db: &mut PgConnection, tenant: i64) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT name FROM cases JOIN subjects ON subjects.id = subject_id
         WHERE cases.tenant_id = $1 AND (state = 'confirmed' OR state = 'open' AND suspicion IS NOT NULL)",
    );
    Ok(query.bind(tenant).fetch_all(db).await?)
}

pub(super) async fn by_rule(db: &mut PgConnection, tenant: i64, period: Period) -> Result<Vec<RuleFalsePositives>> {
    let query = sqlx::query_as(
        "SELECT rule, count(*) FILTER (WHERE state = 'confirmed') AS confirmed,
            count(*) FILTER (WHERE state = 'dismissed') AS dismissed, count(*) FILTER (WHERE state = 'open') AS open
         FROM cases WHERE tenant_id = $1 AND opened_at >= $2 AND opened_at < $3 GROUP BY rule ORDER BY 2 DESC, 4 DESC, 1",
    );
    Ok(query.bind(tenant).bind(period.start()).bind(period.end()).fetch_all(db).await?)
}
