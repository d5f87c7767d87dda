//! Guarded logins, their locks and their challenge.

use crate::{
    AccountLock, ChallengeRequest, LockQuery, LoginSeries, LoginSeriesQuery, LoginStatus, Page, PageQuery, SearchQuery,
    Unlock,
};

endpoints! {
    tag "Logins";

    /// List logins, and how each stands
    ///
    /// Their settings are in the policy's `logins`.
    ListLogins(tenant: String) {
        get "/tenants/{tenant}/logins";
        query PageQuery;
        answer 200 Page<LoginStatus>;
    }

    /// Get a login's counts over time
    GetLoginSeries(tenant: String, name: String) {
        get "/tenants/{tenant}/logins/{name}/series";
        query LoginSeriesQuery;
        answer 200 LoginSeries;
    }

    /// Challenge every attempt from an unfamiliar address
    ///
    /// An address is familiar to the accounts that it has signed in to in the last 30 days.
    StartChallenging(tenant: String, name: String) {
        put "/tenants/{tenant}/logins/{name}/challenge";
        body ChallengeRequest;
        answer 200 LoginStatus;
    }

    /// Stop challenging every unfamiliar address
    ///
    /// This also ends the challenge that a spike began. The login's own thresholds go on.
    StopChallenging(tenant: String, name: String) {
        delete "/tenants/{tenant}/logins/{name}/challenge";
        answer 200 LoginStatus;
    }

    /// List locked accounts
    ///
    /// The last to end come first. A name here is one that somebody typed: the account need not exist.
    /// `q` finds a part of a name among the first 5,000, and a whole name among all.
    ListLocks(tenant: String, name: String) {
        get "/tenants/{tenant}/logins/{name}/locks";
        query PageQuery, LockQuery, SearchQuery;
        answer 200 Page<AccountLock>;
    }

    /// Unlock an account
    ///
    /// Its locks are lifted and its failures forgotten, at once on every limiter. It need not be locked.
    UnlockAccount(tenant: String, name: String) {
        post "/tenants/{tenant}/logins/{name}/unlock";
        body Unlock;
        answer 204;
    }
}
