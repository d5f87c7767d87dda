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
    /// Counters that all callers share are left as they are. Under a rule that `needs` more of the caller in the answer,
    /// only the counters that their recorded requests name were reset.
    ResetCaller(tenant: String) {
        post "/tenants/{tenant}/callers/reset";
        body CallerReset;
        answer 200 CallerStatus;
    }

    /// Erase one caller's data
    ///
    /// Their samples, demand, refusals, reports, alerts, login records and expired overrides go, and so do the
    /// overrides and list entries that cases made for them. History, audit entries, cases and tuning reports no longer
    /// name them. Overrides in force and entries of the live policy that your staff wrote stay.
    EraseCaller(tenant: String) {
        post "/tenants/{tenant}/callers/erase";
        body Erasure;
        answer 204;
    }
}
