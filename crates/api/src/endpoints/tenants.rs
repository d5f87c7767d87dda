//! Tenants, their shadow mode and their counters.

use crate::{
    CounterUsage, NewTenant, Page, PageQuery, PruneRequest, PrunedCounters, SearchQuery, ShadowRequest, Template,
    Tenant, TenantChange,
};

endpoints! {
    tag "Tenants";

    /// List the caller's tenants
    ListTenants() {
        get "/tenants";
        query PageQuery, SearchQuery;
        answer 200 Page<Tenant>;
    }

    /// Create a tenant
    ///
    /// For operators. Without a template its policy is empty, and allows all.
    CreateTenant() {
        post "/tenants";
        body NewTenant;
        answer 201 Tenant;
    }

    /// Get a tenant
    GetTenant(tenant: String) {
        get "/tenants/{tenant}";
        answer 200 Tenant;
    }

    /// Delete a tenant
    ///
    /// For operators. Its keys stop working at once, and all its data goes but for the audit log.
    DeleteTenant(tenant: String) {
        delete "/tenants/{tenant}";
        answer 204;
    }

    /// Change a tenant's name or budget
    UpdateTenant(tenant: String) {
        patch "/tenants/{tenant}";
        body TenantChange;
        answer 200 Tenant;
    }

    /// Put the whole tenant in shadow mode
    ///
    /// For incidents. Rules go on counting, and nobody is refused or blocked until it expires.
    StartShadowMode(tenant: String) {
        put "/tenants/{tenant}/shadow-mode";
        body ShadowRequest;
        answer 200 Tenant;
    }

    /// End shadow mode
    EndShadowMode(tenant: String) {
        delete "/tenants/{tenant}/shadow-mode";
        answer 204;
    }

    /// List the policies that a tenant can start from
    ListTemplates() {
        get "/templates";
        query PageQuery;
        answer 200 Page<Template>;
    }

    /// Say how much of Redis the tenant's counters take
    GetCounterUsage(tenant: String) {
        get "/tenants/{tenant}/counters";
        answer 200 CounterUsage;
    }

    /// Delete the counters that were hardly used
    ///
    /// This wins back the room that a flood of made-up keys, paths or addresses has taken. A real caller
    /// whose counter is among them gets back what they had used of it, and no more. Penalties stay, and
    /// so do counters that expire within a minute. Room returns from the call's start.
    PruneCounters(tenant: String) {
        post "/tenants/{tenant}/counters/prune";
        body PruneRequest;
        answer 200 PrunedCounters;
    }
}
