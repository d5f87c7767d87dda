//! What is wrong with the installation.

use crate::{Health, StoreStatus, TenantHealth};

endpoints! {
    tag "Health";

    /// Say whether Postgres and Redis answer
    GetStatus() {
        get "/status";
        security ();
        answer 200 StoreStatus;
    }

    /// Report what is wrong, with the remedy
    ///
    /// The operator key works while Postgres is down.
    GetHealth() {
        get "/health";
        answer 200 Health;
    }

    /// Report what is wrong for one tenant
    GetTenantHealth(tenant: String) {
        get "/tenants/{tenant}/health";
        answer 200 TenantHealth;
    }
}
