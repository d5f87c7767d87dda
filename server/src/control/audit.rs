//! Reading the audit log. Each change writes its own entries.

use super::access::{Access, Operator, Viewer};
use crate::{
    error::Result,
    http::{Paging, Routes, Search},
};
use api::{AuditEntry, Page, endpoints};
use db::{Pool, TenantId};

pub fn routes(routes: &mut Routes) {
    routes.on::<endpoints::ListTenantAudit>().to(list_tenant_audit);
    routes.on::<endpoints::ListAllAudit>().to(list_all_audit);
}

async fn list_tenant_audit(access: Access<Viewer>, paging: Paging, search: Search) -> Result<Page<AuditEntry>> {
    entries(&access.db, Some(access.tenant.id), paging, search).await
}

async fn list_all_audit(operator: Operator, paging: Paging, search: Search) -> Result<Page<AuditEntry>> {
    entries(&operator.db, None, paging, search).await
}

async fn entries(pool: &Pool, tenant: Option<TenantId>, paging: Paging, search: Search) -> Result<Page<AuditEntry>> {
    let snapshot = pool.snapshot().await?;
    let entries = db::audit::page(&snapshot, tenant, search.text(), paging.by_number()?).await?;
    Ok(paging.page(entries, |entry| entry.id))
}
