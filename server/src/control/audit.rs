//! Reading the audit log. [`super::change`] writes it.

use super::Control;
use crate::http::{Access, Operator, Paging, Result, Search, Viewer};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{AuditEntry, Page, PageQuery, SearchQuery};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_tenant_audit).service(list_all_audit);
}

/// List the tenant's changes, newest first
#[utoipa::path(tag = "Audit", params(PageQuery, SearchQuery), responses((status = 200, body = Page<AuditEntry>)))]
#[get("/tenants/{tenant}/audit")]
async fn list_tenant_audit(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
    search: Search,
) -> Result<Json<Page<AuditEntry>>> {
    entries(&control, Some(access.tenant.id), paging, search).await
}

/// List all changes, newest first
///
/// For operators. It includes users and deleted tenants.
#[utoipa::path(tag = "Audit", params(PageQuery, SearchQuery), responses((status = 200, body = Page<AuditEntry>)))]
#[get("/audit")]
async fn list_all_audit(
    control: Data<Control>,
    _: Operator,
    paging: Paging,
    search: Search,
) -> Result<Json<Page<AuditEntry>>> {
    entries(&control, None, paging, search).await
}

async fn entries(
    control: &Control,
    tenant: Option<i64>,
    paging: Paging,
    search: Search,
) -> Result<Json<Page<AuditEntry>>> {
    let entries = sqlx::query_as(
        "SELECT audit.*, subjects.name AS subject FROM audit LEFT JOIN subjects ON subjects.id = subject_id
         WHERE ($1::bigint IS NULL OR audit.tenant_id = $1) AND audit.id < $2
            AND ($3::text IS NULL OR concat_ws(' ', tenant, actor, action, target, summary, subjects.name) ILIKE $3)
         ORDER BY audit.id DESC LIMIT $4",
    )
    // Planned anew each time, since a plan for "any tenant" could not use the index.
    .persistent(false);
    let entries = entries
        .bind(tenant)
        .bind(paging.number()?.unwrap_or(i64::MAX))
        .bind(search.0)
        .bind(paging.rows())
        .fetch_all(&control.db)
        .await?;
    Ok(paging.page(entries, |entry: &AuditEntry| entry.id))
}
