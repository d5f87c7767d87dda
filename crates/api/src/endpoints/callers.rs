//! One caller's counters and data. These are POSTs, which keeps callers' names out of logs.

use crate::{CallerQuery, CallerReset, CallerStatus, Erasure};

endpoints! {
    tag "Callers";

    /// Look up a caller
    ///
    /// What is left under each rule, and which lists and overrides name the caller.
    LookUpCaller(tenant: String) {
        post "/tenants/{tenant}/callers/lookup";
        body CallerQuery;
        answer 200 CallerStatus;
    }

    /// Reset a caller's counters
    ///
    /// Counters that all callers share are left as they are.
    ResetCaller(tenant: String) {
        post "/tenants/{tenant}/callers/reset";
        body CallerReset;
        answer 200 CallerStatus;
    }

    /// Erase one caller's data
    ///
    /// Their samples, demand, refusals, reports, alerts and expired overrides go, and audit entries, cases and
    /// tuning reports no longer name them. For a user, so do the failures, locks and familiar addresses
    /// of the account of that name. Overrides that are in force, and the policy's lists, stay.
    EraseCaller(tenant: String) {
        post "/tenants/{tenant}/callers/erase";
        body Erasure;
        answer 204;
    }
}
