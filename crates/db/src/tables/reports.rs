//! Tuning reports, and their reviews. Findings never change, so they name callers through rows that can be erased.

use crate::{
    Change, Db, DraftId, Error, ReportId, Result, Slice, SubjectId, TenantId, TenantRef, subjects, time::Time,
};
use api::{Advice, Findings, Recommendations, Report, ReportSummary, Review, Ruling};
use chrono::NaiveDate;
use sqlx::types::Json;

fn callers(findings: &mut Findings) -> Vec<&mut Option<String>> {
    let attackers = findings.attacks.iter_mut().map(|attack| &mut attack.caller);
    let customers = findings.outgrowing.iter_mut().map(|customer| &mut customer.caller);
    let excepted = findings.stale.iter_mut().map(|exception| &mut exception.caller);
    let Recommendations { abusers, heaviest, .. } = &mut findings.recommendations;
    let noted = abusers.iter_mut().chain(heaviest).map(|noted| &mut noted.caller);
    attackers.chain(customers).chain(excepted).chain(noted).collect()
}

async fn names_to_ids(change: &Change, findings: &mut Findings) -> Result<()> {
    let callers = callers(findings);
    let names: Vec<&str> = callers.iter().filter_map(|caller| caller.as_deref()).collect();
    let ids = subjects::register(change, change.tenant().id, &names).await?;
    callers.into_iter().flatten().for_each(|caller| *caller = ids[caller].to_string());
    Ok(())
}

async fn ids_to_names(db: &Db, tenant: TenantId, findings: &mut Findings) -> Result<()> {
    let id_of = |caller: &Option<String>| caller.as_deref()?.parse().ok().map(SubjectId);
    let callers = callers(findings);
    let ids: Vec<SubjectId> = callers.iter().filter_map(|caller| id_of(caller)).collect();
    let names = subjects::names(db, tenant, &ids).await?;
    for caller in callers {
        *caller = id_of(caller).and_then(|id| names.get(&id).cloned());
    }
    // What an erased caller asked for may name them too.
    let Recommendations { abusers, heaviest, .. } = &mut findings.recommendations;
    abusers.iter_mut().chain(heaviest).filter(|noted| noted.caller.is_none()).for_each(|noted| noted.evidence.clear());
    Ok(())
}

/// Newest first, of one tenant or all.
pub async fn page(db: &Db, tenant: Option<TenantId>, slice: Slice<i64>) -> Result<Vec<ReportSummary>> {
    let query = sqlx::query_as!(
        ReportSummary,
        r#"SELECT reports.id, slug AS tenant, title, quarter, first_day, last_day, created_by, reports.created_at, proposed,
              (SELECT count(*) FROM reviews WHERE report_id = reports.id AND ruling = 'accepted') AS "accepted!",
              (SELECT count(*) FROM reviews WHERE report_id = reports.id AND ruling = 'rejected') AS "rejected!",
              draft, published_version, signed_off_by, signed_off_at, sign_off_comment
           FROM reports JOIN tenants ON tenants.id = tenant_id
           WHERE ($1::bigint IS NULL OR tenant_id = $1) AND reports.id < $2 ORDER BY reports.id DESC LIMIT $3"#,
        tenant.map(i64::from),
        slice.after.unwrap_or(i64::MAX),
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn find(db: &Db, tenant: TenantId, id: ReportId) -> Result<Report> {
    let findings = sqlx::query_scalar!("SELECT findings FROM reports WHERE tenant_id = $1 AND id = $2", tenant.0, id.0);
    let about = page(db, Some(tenant), Slice::at(id.0)).await?.pop();
    let found = about.zip(findings.fetch_optional(db).await?);
    let (about, Json(mut findings)) = found.ok_or_else(|| Error::not_found("such report"))?;
    ids_to_names(db, tenant, &mut findings).await?;
    let reviews = sqlx::query_as!(
        Review,
        "SELECT number, ruling, comment, reviewer, at FROM reviews WHERE report_id = $1 ORDER BY number",
        id.0
    );
    Ok(Report { about, findings, reviews: reviews.fetch_all(db).await? })
}

/// The latest with a change accepted that ended before this day or, failing that, on it.
pub async fn last_accepted(db: &Db, tenant: TenantId, last_day: NaiveDate) -> Result<Option<Report>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM reports WHERE tenant_id = $1 AND last_day <= $2
            AND EXISTS (SELECT FROM reviews WHERE report_id = id AND ruling = 'accepted')
         ORDER BY last_day < $2 DESC, last_day DESC, id DESC LIMIT 1",
        tenant.0,
        last_day
    );
    let Some(id) = query.fetch_optional(db).await? else { return Ok(None) };
    find(db, tenant, id.into()).await.map(Some)
}

/// Those that were made on demand, and are not signed off.
pub async fn count_unsigned(db: &Db, tenant: TenantId) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) AS "n!" FROM reports WHERE tenant_id = $1 AND quarter IS NULL AND signed_off_at IS NULL"#,
        tenant.0
    );
    Ok(query.fetch_one(db).await?)
}

/// The tenants that were made before a quarter ended, and have no report for it.
pub async fn owed(db: &Db, quarter: &str, ended_at: Time) -> Result<Vec<TenantRef>> {
    let query = sqlx::query_as!(
        TenantRef,
        "SELECT id, slug, salt FROM tenants
         WHERE created_at < $2 AND NOT EXISTS (SELECT FROM reports WHERE tenant_id = tenants.id AND quarter = $1)",
        quarter,
        ended_at
    );
    Ok(query.fetch_all(db).await?)
}

pub struct NewReport<'a> {
    pub title: &'a str,
    /// Set on the one that is made when a quarter ends.
    pub quarter: Option<&'a str>,
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
    pub findings: Findings,
}

/// `None` if the quarter has its report already.
pub async fn insert(change: &Change, mut new: NewReport<'_>) -> Result<Option<ReportId>> {
    names_to_ids(change, &mut new.findings).await?;
    let proposed = new.findings.recommendations.items.iter().filter(|item| item.advice != Advice::Keep).count();
    let insert = sqlx::query_scalar!(
        "INSERT INTO reports (tenant_id, title, quarter, first_day, last_day, findings, proposed, created_by)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING id",
        change.tenant().id.0,
        new.title,
        new.quarter,
        new.first_day,
        new.last_day,
        Json(&new.findings) as _,
        proposed as i64,
        change.actor().name
    );
    Ok(insert.fetch_optional(change.db()).await?.map(ReportId))
}

/// Replaces any earlier review of the recommendation with this number.
pub async fn review(change: &Change, id: ReportId, number: i32, ruling: Ruling, comment: Option<&str>) -> Result<()> {
    let upsert = sqlx::query!(
        "INSERT INTO reviews SELECT id, $3, $4, $5, $6 FROM reports WHERE tenant_id = $1 AND id = $2
         ON CONFLICT (report_id, number) DO UPDATE SET ruling = $4, comment = $5, reviewer = $6, at = now()",
        change.tenant().id.0,
        id.0,
        number,
        ruling as Ruling,
        comment,
        change.actor().name
    );
    upsert.execute(change.db()).await?;
    Ok(())
}

pub async fn set_draft(change: &Change, id: ReportId, draft: DraftId) -> Result<()> {
    sqlx::query!("UPDATE reports SET draft = $3 WHERE tenant_id = $1 AND id = $2", change.tenant().id.0, id.0, draft.0)
        .execute(change.db())
        .await?;
    Ok(())
}

/// Does nothing if the draft is no report's.
pub async fn note_published(change: &Change, draft: DraftId, version: i64) -> Result<()> {
    let tenant = change.tenant().id.0;
    sqlx::query!(
        "UPDATE reports SET published_version = $3 WHERE tenant_id = $1 AND draft = $2",
        tenant,
        draft.0,
        version
    )
    .execute(change.db())
    .await?;
    Ok(())
}

pub async fn sign_off(change: &Change, id: ReportId, comment: Option<&str>) -> Result<()> {
    let update = sqlx::query!(
        "UPDATE reports SET signed_off_by = $3, signed_off_at = now(), sign_off_comment = $4 WHERE tenant_id = $1 AND id = $2",
        change.tenant().id.0,
        id.0,
        change.actor().name,
        comment
    );
    update.execute(change.db()).await?;
    Ok(())
}

pub async fn delete(change: &Change, id: ReportId) -> Result<()> {
    sqlx::query!("DELETE FROM reports WHERE tenant_id = $1 AND id = $2", change.tenant().id.0, id.0)
        .execute(change.db())
        .await?;
    Ok(())
}
