//! Gathers a report's figures: from the exact counts and the daily peaks, which cover the whole
//! period however long ago its samples expired.

use super::store;
use crate::{
    control::{
        Control, overrides, policies,
        traffic::{self, Selection, peaks::Seen},
        tuning::{cases, price, recommendations},
    },
    http::{Result, TenantRef},
};
use analysis::report::{self, DailyRefusals, Exceptions, Period, SETTLING_DAYS};
use api::{Attack, CostAvoided, Dimension, Findings, StatsQuery, TrafficFindings};
use chrono::{DateTime, Days, NaiveDate, Utc};
use sqlx::PgConnection;

/// A report is read by people, so its lists end.
const MAX_ENDPOINTS: usize = 20;
const MAX_ATTACKS: usize = 10;
const MAX_CALLERS: usize = 50;
const MAX_CHANGES: i64 = 200;

pub(super) async fn gather(control: &Control, tenant: &TenantRef, period: Period) -> Result<Findings> {
    traffic::roll_up(&control.db).await?;
    let settled_at = period.end().min(Utc::now()) - Days::new(SETTLING_DAYS);
    let mut db = control.db.acquire().await?;
    let live = policies::live(&mut db, tenant.id).await?;
    let mut exceptions = Exceptions::new(&live.1, overrides::unchanged_since(&mut db, tenant.id, settled_at).await?);
    drop(db);
    let see = |seen: &Seen| match seen {
        Seen::Peak(_, peak) => exceptions.see(peak),
        Seen::Excepted(caller) => exceptions.see_excepted(caller.clone()),
    };
    let mut advised = recommendations::advise(control, tenant, &live, period, see).await?;

    let db = &mut *control.db.acquire().await?;
    let (mut stale, mut exceptions_judged) = (Vec::new(), None);
    if advised.coverage.complete_days >= SETTLING_DAYS {
        let earlier = policies::as_of(db, tenant.id, settled_at).await?;
        (stale, exceptions_judged) = (exceptions.stale(&earlier), Some(exceptions.count(&earlier)));
    } else {
        let note = format!(
            "Overrides and allowlists were not judged: that takes {SETTLING_DAYS} days on which every request was recorded."
        );
        advised.recommendations.notes.push(note);
    }
    let query = span_of(period);
    let selection = Selection::asked(tenant.id, &query)?;
    let (daily, endpoints) =
        (daily_requests(db, tenant.id, period).await?, selection.groups(db, Dimension::Route).await?);
    let traffic = traffic(db, selection, period, &daily).await?;
    let days = daily.iter().filter(|(day, _)| *day >= period.first_day).count();
    let price = price::of(&mut *db, tenant.id).await?;
    let earlier = store::last_accepted(db, tenant.id, period).await?;
    let mut findings = Findings {
        summary: Vec::new(),
        by_rule: selection.groups(db, Dimension::Rule).await?,
        by_layer: selection.groups(db, Dimension::Layer).await?,
        unguarded_endpoints: report::unguarded_endpoints(&live.1, &endpoints),
        by_endpoint: endpoints.into_iter().take(MAX_ENDPOINTS).collect(),
        false_positives: cases::by_rule(db, tenant.id, period).await?,
        attacks: attacks(db, tenant.id, period, days).await?,
        follow_up: earlier.map(|earlier| report::follow_up(&earlier, &advised.recommendations, &live.1)),
        recommendations: advised.recommendations,
        outgrowing: advised.outgrowing,
        stale,
        exceptions_judged,
        changes: changes(db, tenant.id, period).await?,
        cost_avoided: price
            .map(|price| CostAvoided { amount: traffic.total.refused as f64 * price.per_request, price }),
        traffic,
    };
    // The summary counts them all.
    findings.summary = report::summary(&findings);
    findings.attacks.truncate(MAX_ATTACKS);
    findings.outgrowing.truncate(MAX_CALLERS);
    findings.stale.truncate(MAX_CALLERS);
    Ok(findings)
}

fn span_of(period: Period) -> StatsQuery {
    StatsQuery { from: Some(period.start()), to: Some(period.end()), ..StatsQuery::default() }
}

async fn traffic(
    db: &mut PgConnection,
    selection: Selection<'_>,
    period: Period,
    daily: &[(NaiveDate, i64)],
) -> Result<TrafficFindings> {
    let (start, step_seconds, _) = selection.range.buckets();
    Ok(TrafficFindings {
        total: selection.total(db).await?,
        previous: Selection::asked(selection.tenant, &span_of(period.previous()))?.total(db).await?,
        growth: report::growth(period, daily),
        from: DateTime::from_timestamp(start, 0).unwrap_or_default(),
        step_seconds,
        line: selection.line(db).await?,
    })
}

/// For the period and the one before.
async fn daily_requests(db: &mut PgConnection, tenant: i64, period: Period) -> Result<Vec<(NaiveDate, i64)>> {
    let query = sqlx::query_as(
        "SELECT at::date, allowed + limited + blocked + challenged + unavailable FROM counts
         WHERE tenant_id = $1 AND grain = 86400 AND shape = 0 AND at >= $2 AND at < $3",
    );
    Ok(query.bind(tenant).bind(period.previous().start()).bind(period.end()).fetch_all(db).await?)
}

async fn attacks(db: &mut PgConnection, tenant: i64, period: Period, days: usize) -> Result<Vec<Attack>> {
    let query = sqlx::query_as(
        "SELECT at::date, rule, sum(limited)::bigint FROM counts
         WHERE tenant_id = $1 AND grain = 86400 AND shape = 1 AND at >= $2 AND at < $3 AND limited > 0 GROUP BY 1, 2",
    );
    let daily: Vec<(NaiveDate, String, i64)> =
        query.bind(tenant).bind(period.start()).bind(period.end()).fetch_all(&mut *db).await?;
    let daily: Vec<_> = daily.into_iter().map(|(day, rule, refused)| DailyRefusals { day, rule, refused }).collect();
    let (innocent, mut attacks) = (cases::innocent(db, tenant).await?, Vec::new());
    for (DailyRefusals { day, rule, refused }, usual) in report::spikes(&daily, days) {
        let heaviest = sqlx::query_as(
            "SELECT subject, refused FROM refusals WHERE tenant_id = $1 AND grain = 86400 AND at = $2::date AND rule = $3
             ORDER BY refused DESC LIMIT 1",
        );
        let heaviest: Option<(String, i64)> =
            heaviest.bind(tenant).bind(day).bind(rule).fetch_optional(&mut *db).await?;
        let (caller, caller_refused) = heaviest.map_or((None, 0), |(caller, refused)| (Some(caller), refused));
        if 2 * caller_refused < *refused || caller.as_ref().is_none_or(|caller| !innocent.contains(caller)) {
            attacks.push(Attack { day: *day, rule: rule.clone(), refused: *refused, usual, caller, caller_refused });
        }
    }
    Ok(attacks)
}

async fn changes(db: &mut PgConnection, tenant: i64, period: Period) -> Result<Vec<api::VersionSummary>> {
    let query = sqlx::query_as(
        "SELECT * FROM (
            SELECT version, comment, author, source, created_at, changes, change_count FROM versions
            WHERE tenant_id = $1 AND version > 0 AND created_at >= $2 AND created_at < $3 ORDER BY version DESC LIMIT $4) AS latest
         ORDER BY version",
    );
    let mut versions: Vec<api::VersionSummary> =
        query.bind(tenant).bind(period.start()).bind(period.end()).bind(MAX_CHANGES).fetch_all(db).await?;
    // Entries name callers, and a frozen report could not forget them.
    for change in versions
        .iter_mut()
        .flat_map(|version| &mut version.changes)
        .filter(|change| change.section == policy::review::Section::List)
    {
        change.text = format!("list {}: {}", change.name, change.kind);
    }
    Ok(versions)
}
