//! Tuning reports: made, read and deleted here, and reviewed in [`review`].

mod csv;
mod findings;
mod quarterly;
mod review;
mod store;

pub use quarterly::make_quarterly_reports;

use super::{checked_period, turn};
use crate::{
    control::Control,
    http::{Access, Body, Checks, Editor, Error, Id, Operator, Paging, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, post,
    web::{Data, Json},
};
use api::{NewReport, Page, PageQuery, Report, ReportSummary};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_reports).service(list_all_reports).service(create_report).service(get_report);
    config.service(csv::export_report).service(delete_report);
    review::routes(config);
}

/// List the tenant's reports, newest first
#[utoipa::path(tag = "Reports", params(PageQuery), responses((status = 200, body = Page<ReportSummary>)))]
#[get("/tenants/{tenant}/reports")]
async fn list_reports(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
) -> Result<Json<Page<ReportSummary>>> {
    page(&control, Some(access.tenant.id), paging).await
}

/// List all tenants' reports, newest first
///
/// For operators, to see which have been signed off.
#[utoipa::path(tag = "Reports", params(PageQuery), responses((status = 200, body = Page<ReportSummary>)))]
#[get("/reports")]
async fn list_all_reports(control: Data<Control>, _: Operator, paging: Paging) -> Result<Json<Page<ReportSummary>>> {
    page(&control, None, paging).await
}

async fn page(control: &Control, tenant: Option<i64>, paging: Paging) -> Result<Json<Page<ReportSummary>>> {
    let ids = 0..paging.number()?.unwrap_or(i64::MAX);
    Ok(paging.page(store::summaries(&control.db, tenant, ids, paging.rows()).await?, |report| report.id))
}

/// Make a report for any period
///
/// What it finds is frozen. Its recommendations are for the policy that is live now.
#[utoipa::path(tag = "Reports", request_body = NewReport, responses((status = 201, body = Report)))]
#[post("/tenants/{tenant}/reports")]
async fn create_report(control: Data<Control>, access: Access<Editor>, body: Body) -> Result<HttpResponse> {
    let NewReport { title, first_day, last_day } = body.json().await?;
    let (period, mut checks) = (checked_period(first_day, last_day)?, Checks::default());
    let title = title.filter(|title| !title.trim().is_empty());
    let title = checks.name(
        "/title",
        &title.unwrap_or_else(|| format!("Tuning report, {} to {}", period.first_day, period.last_day)),
    );
    checks.finish()?;
    let _turn = turn().await;
    let findings = findings::gather(&control, &access.tenant, period).await?;
    let report = control.change(&access, async |change| {
        let id = store::insert(change, &title, period, None, findings).await?;
        store::find(&mut change.tx, access.tenant.id, id).await
    });
    Ok(HttpResponse::Created().json(report.await?))
}

/// Get a report
#[utoipa::path(tag = "Reports", responses((status = 200, body = Report)))]
#[get("/tenants/{tenant}/reports/{id}")]
async fn get_report(control: Data<Control>, access: Access<Viewer>, Id(id): Id) -> Result<Json<Report>> {
    store::find(&mut *control.db.acquire().await?, access.tenant.id, id).await.map(Json)
}

/// Delete a report that was made on demand and is not signed off
#[utoipa::path(tag = "Reports", responses((status = 204)))]
#[delete("/tenants/{tenant}/reports/{id}")]
async fn delete_report(control: Data<Control>, access: Access<Editor>, Id(id): Id) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let about = review::still_open(change, id).await?.about;
        if about.quarter.is_some() {
            return Err(Error::conflict("A quarter's own report is kept."));
        }
        sqlx::query("DELETE FROM reports WHERE id = $1").bind(id).execute(&mut *change.tx).await?;
        change.record("report.delete", &about.title, format!("Deleted the report \"{}\"", about.title)).before(&about);
        Ok(())
    });
    deleted.await.map(|()| HttpResponse::NoContent().finish())
}
