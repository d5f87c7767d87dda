//! How much of what each rule refuses is refused wrongly.

use crate::{
    control::{
        Control, consistent_read,
        traffic::{
            Selection,
            range::{Range, at},
        },
    },
    http::{Access, Query, Result, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{Dimension, FalsePositiveRate, FalsePositiveRates, StatsQuery};
use sqlx::PgConnection;

const DEFINITION: &str = "Of the requests that a rule refused, the share that came from callers whose case under that rule was \
                          confirmed: from an hour before the case's first refusal to the end of the minute, hour or day in \
                          which it was confirmed. Mistakes that nobody has confirmed are not in it.";
const MAX_RULES: usize = 8;

/// Chart the false-positive rate of each rule
#[utoipa::path(tag = "False positives", params(StatsQuery), responses((status = 200, body = FalsePositiveRates)))]
#[get("/tenants/{tenant}/stats/false-positives")]
pub(super) async fn get_false_positive_rates(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
) -> Result<Json<FalsePositiveRates>> {
    // A case is about a caller, whatever the endpoint or tier.
    let filters = StatsQuery { route: None, tier: None, ..asked.0 };
    let (selection, mut tx) = (Selection::asked(access.tenant.id, &filters)?, consistent_read(&control.db).await?);
    let (start, step_seconds, length) = selection.range.buckets();
    let wrong = wrongly_refused(&mut tx, access.tenant.id, selection.range, start, step_seconds).await?;

    let mut ranked = selection.groups(&mut tx, Dimension::Rule).await?;
    ranked.retain(|group| group.counts.refused > 0);
    ranked.sort_by_key(|group| wrong.iter().all(|(rule, ..)| *rule != group.name));
    let names: Vec<&str> = ranked.iter().take(MAX_RULES).map(|group| group.name.as_str()).collect();
    let rules =
        selection.lines(&mut tx, Some(Dimension::Rule), &names).await?.into_iter().take(names.len()).map(|line| {
            let mut wrongly_refused = vec![0; length];
            for (_, bucket, count) in wrong.iter().filter(|(rule, ..)| *rule == line.name) {
                // Callers and counts arrive apart, so for a moment one may be ahead.
                wrongly_refused[*bucket as usize] = (*count).min(line.refused[*bucket as usize]);
            }
            FalsePositiveRate { rule: line.name, refused: line.refused, wrongly_refused }
        });
    Ok(Json(FalsePositiveRates {
        from: at(start),
        to: at(selection.range.to),
        step_seconds,
        definition: DEFINITION.into(),
        rules: rules.collect(),
    }))
}

/// By rule, and by the number of the step from `start`.
pub async fn wrongly_refused(
    db: &mut PgConnection,
    tenant: i64,
    range: Range,
    start: i64,
    step_seconds: i64,
) -> Result<Vec<(String, i32, i64)>> {
    let runs = range.runs(step_seconds);
    let wrong = sqlx::query_as(
        "SELECT rule, floor((date_part('epoch', at) - $5) / $6)::integer, sum(refused)::bigint FROM (
            SELECT DISTINCT refusals.* FROM cases JOIN subjects ON subjects.id = subject_id
            JOIN refusals ON refusals.tenant_id = $1 AND subject = name COLLATE \"C\" AND refusals.rule = cases.rule
                AND at + grain * interval '1 second' > first_refused_at - interval '1 hour' AND at <= closed_at
            JOIN unnest($2::integer[], $3::timestamptz[], $4::timestamptz[]) AS run (run_grain, starts, ends)
                ON grain = run_grain AND at >= starts AND at < ends
            WHERE cases.tenant_id = $1 AND state = 'confirmed') AS wrong
         GROUP BY 1, 2",
    );
    let wrong = wrong.bind(tenant).bind(runs.grains).bind(runs.starts).bind(runs.ends).bind(start).bind(step_seconds);
    Ok(wrong.fetch_all(db).await?)
}
