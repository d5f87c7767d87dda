//! Reports in Postgres. Findings never change, so they name callers through rows that can be erased.

use crate::{
    control::change::Change,
    http::{Error, Result},
};
use analysis::report::Period;
use api::{Advice, Findings, Recommendations, Report, ReportSummary};
use sqlx::{PgConnection, PgExecutor, types::Json};
use std::{collections::HashMap, ops::Range};

const MAX_ON_DEMAND: i64 = 200;

fn callers(findings: &mut Findings) -> impl Iterator<Item = &mut Option<String>> {
    let attackers = findings.attacks.iter_mut().map(|attack| &mut attack.caller);
    let customers = findings.outgrowing.iter_mut().map(|customer| &mut customer.caller);
    let Recommendations { abusers, heaviest, .. } = &mut findings.recommendations;
    let noted = abusers.iter_mut().chain(heaviest).map(|noted| &mut noted.caller);
    attackers.chain(customers).chain(noted).chain(findings.stale.iter_mut().map(|exception| &mut exception.caller))
}

/// Replaces each caller by what `query` pairs it with, or by nothing.
async fn translate(db: &mut PgConnection, tenant: i64, findings: &mut Findings, query: &'static str) -> Result<()> {
    let from: Vec<String> = callers(findings).filter_map(|caller| caller.clone()).collect();
    let pairs = sqlx::query_as(query).bind(tenant).bind(from).fetch_all(db).await?;
    let pairs: HashMap<String, String> = pairs.into_iter().collect();
    callers(findings).for_each(|caller| *caller = caller.as_ref().and_then(|from| pairs.get(from)).cloned());
    Ok(())
}

pub(super) async fn insert(
    change: &mut Change<'_>,
    title: &str,
    period: Period,
    quarter: Option<&str>,
    mut findings: Findings,
) -> Result<i64> {
    let tenant = change.tenant().id;
    let to_ids = "INSERT INTO subjects (tenant_id, name) SELECT DISTINCT $1, unnest($2::text[])
                  ON CONFLICT (tenant_id, name) DO UPDATE SET name = excluded.name RETURNING name, id::text";
    translate(&mut change.tx, tenant, &mut findings, to_ids).await?;
    let proposed = findings.recommendations.items.iter().filter(|item| item.advice != Advice::Keep).count();
    let insert = sqlx::query_scalar(
        "INSERT INTO reports (tenant_id, title, quarter, first_day, last_day, findings, proposed, created_by)
         SELECT $1, $2, $3, $4, $5, $6, $7, $8
         WHERE $3 IS NOT NULL OR (SELECT count(*) FROM reports WHERE tenant_id = $1 AND quarter IS NULL AND signed_off_at IS NULL) < $9
         RETURNING id",
    );
    let insert = insert.bind(tenant).bind(title).bind(quarter).bind(period.first_day).bind(period.last_day);
    let insert = insert.bind(Json(findings)).bind(proposed as i64).bind(&change.actor.name).bind(MAX_ON_DEMAND);
    let too_many = || {
        Error::conflict(format!("A tenant may have {MAX_ON_DEMAND} reports that are not signed off. Delete one first."))
    };
    let id = insert.fetch_optional(&mut *change.tx).await?.ok_or_else(too_many)?;
    change.record("report.create", title, format!("Made the report \"{title}\""));
    Ok(id)
}

/// Newest first; of all tenants unless one is given.
pub(super) async fn summaries(
    db: impl PgExecutor<'_>,
    tenant: Option<i64>,
    ids: Range<i64>,
    most: i64,
) -> Result<Vec<ReportSummary>> {
    let query = sqlx::query_as(
        "SELECT reports.id, slug AS tenant, title, quarter, first_day, last_day, created_by, reports.created_at, proposed,
            accepted, rejected, draft, published_version, signed_off_by, signed_off_at, sign_off_comment
         FROM reports JOIN tenants ON tenants.id = tenant_id, LATERAL (
            SELECT count(*) FILTER (WHERE ruling = 'accepted') AS accepted, count(*) FILTER (WHERE ruling = 'rejected') AS rejected
            FROM reviews WHERE report_id = reports.id) AS rulings
         WHERE coalesce(tenant_id = $1, true) AND reports.id >= $2 AND reports.id < $3 ORDER BY reports.id DESC LIMIT $4",
    );
    Ok(query.bind(tenant).bind(ids.start).bind(ids.end).bind(most).fetch_all(db).await?)
}

pub(super) async fn find(db: &mut PgConnection, tenant: i64, id: i64) -> Result<Report> {
    let about = summaries(&mut *db, Some(tenant), id..id.saturating_add(1), 1).await?.pop();
    let findings =
        sqlx::query_scalar("SELECT findings FROM reports WHERE tenant_id = $1 AND id = $2").bind(tenant).bind(id);
    let (about, Json(mut findings)) =
        about.zip(findings.fetch_optional(&mut *db).await?).ok_or(Error::not_found("such report"))?;
    let to_names = "SELECT id::text, name FROM subjects WHERE tenant_id = $1 AND id = ANY($2::text[]::bigint[])";
    translate(db, tenant, &mut findings, to_names).await?;
    // What an erased caller asked for may name them too.
    let Recommendations { abusers, heaviest, .. } = &mut findings.recommendations;
    abusers.iter_mut().chain(heaviest).filter(|noted| noted.caller.is_none()).for_each(|noted| noted.evidence.clear());
    let reviews =
        sqlx::query_as("SELECT * FROM reviews WHERE report_id = $1 ORDER BY number").bind(id).fetch_all(db).await?;
    Ok(Report { about, findings, reviews })
}

/// The latest with a change accepted that ended before this period did or, failing that, with it.
pub(super) async fn last_accepted(db: &mut PgConnection, tenant: i64, period: Period) -> Result<Option<Report>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM reports WHERE tenant_id = $1 AND last_day <= $2
            AND EXISTS (SELECT FROM reviews WHERE report_id = id AND ruling = 'accepted')
         ORDER BY last_day < $2 DESC, last_day DESC, id DESC LIMIT 1",
    );
    let Some(id) = query.bind(tenant).bind(period.last_day).fetch_optional(&mut *db).await? else { return Ok(None) };
    find(db, tenant, id).await.map(Some)
}
