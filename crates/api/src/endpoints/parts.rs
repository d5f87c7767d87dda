//! The policy's rules, tiers and lists, one at a time.

use crate::{Page, PageQuery, PlaceQuery, PublishQuery, Published};
use policy::{List, Rule, Tier};

endpoints! {
    tag "Rules, tiers and lists";

    /// List the rules, in order
    ListRules(tenant: String) {
        get "/tenants/{tenant}/rules";
        query PageQuery;
        answer 200 Page<Rule>;
    }

    /// Get a rule
    GetRule(tenant: String, name: String) {
        get "/tenants/{tenant}/rules/{name}";
        answer 200 Rule;
    }

    /// Create or replace a rule
    ///
    /// Publishes a new version. The body may leave out `name`. `If-Match` takes this part's `ETag`, or the policy's.
    PutRule(tenant: String, name: String) {
        put "/tenants/{tenant}/rules/{name}";
        query PublishQuery, PlaceQuery;
        header "If-Match";
        body Rule as "application/json" or "application/yaml";
        answer 200 Published;
    }

    /// Delete a rule
    DeleteRule(tenant: String, name: String) {
        delete "/tenants/{tenant}/rules/{name}";
        query PublishQuery;
        header "If-Match";
        answer 200 Published;
    }

    /// List the tiers, in order
    ListTiers(tenant: String) {
        get "/tenants/{tenant}/tiers";
        query PageQuery;
        answer 200 Page<Tier>;
    }

    /// Get a tier
    GetTier(tenant: String, name: String) {
        get "/tenants/{tenant}/tiers/{name}";
        answer 200 Tier;
    }

    /// Create or replace a tier
    ///
    /// Publishes a new version. The body may leave out `name`. `If-Match` takes this part's `ETag`, or the policy's.
    PutTier(tenant: String, name: String) {
        put "/tenants/{tenant}/tiers/{name}";
        query PublishQuery;
        header "If-Match";
        body Tier as "application/json" or "application/yaml";
        answer 200 Published;
    }

    /// Delete a tier
    DeleteTier(tenant: String, name: String) {
        delete "/tenants/{tenant}/tiers/{name}";
        query PublishQuery;
        header "If-Match";
        answer 200 Published;
    }

    /// List the lists, in order
    ListLists(tenant: String) {
        get "/tenants/{tenant}/lists";
        query PageQuery;
        answer 200 Page<List>;
    }

    /// Get a list
    GetList(tenant: String, name: String) {
        get "/tenants/{tenant}/lists/{name}";
        answer 200 List;
    }

    /// Create or replace a list
    ///
    /// Publishes a new version. The body may leave out `name`. `If-Match` takes this part's `ETag`, or the policy's.
    PutList(tenant: String, name: String) {
        put "/tenants/{tenant}/lists/{name}";
        query PublishQuery;
        header "If-Match";
        body List as "application/json" or "application/yaml";
        answer 200 Published;
    }

    /// Delete a list
    DeleteList(tenant: String, name: String) {
        delete "/tenants/{tenant}/lists/{name}";
        query PublishQuery;
        header "If-Match";
        answer 200 Published;
    }
}
