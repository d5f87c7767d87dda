//! The record of every change.

use crate::{AuditEntry, Page, PageQuery, SearchQuery};

endpoints! {
    tag "Audit";

    /// List the tenant's changes, newest first
    ListTenantAudit(tenant: String) {
        get "/tenants/{tenant}/audit";
        query PageQuery, SearchQuery;
        answer 200 Page<AuditEntry>;
    }

    /// List all changes, newest first
    ///
    /// For operators. It includes users and deleted tenants.
    ListAllAudit() {
        get "/audit";
        query PageQuery, SearchQuery;
        answer 200 Page<AuditEntry>;
    }
}
