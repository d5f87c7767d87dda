//! Replays, recommendations and imported logs.

use crate::{
    DraftReplay, Import, ImportQuery, LogQuery, Page, PageQuery, PeriodQuery, Recommendations, ReplayQuery, Suggestion,
};
use policy::Policy;

endpoints! {
    tag "Tuning";

    /// Replay a policy on recent traffic
    ///
    /// Says whom it would have refused or admitted that the live policy would not. Nothing is changed.
    ReplayPolicy(tenant: String) {
        post "/tenants/{tenant}/policy/replay";
        query ReplayQuery;
        body Policy;
        answer 200 DraftReplay;
    }

    /// Replay a draft on recent traffic
    ReplayDraft(tenant: String, id: i64) {
        post "/tenants/{tenant}/drafts/{id}/replay";
        query ReplayQuery;
        answer 200 DraftReplay;
    }

    /// List imported logs, newest first
    ListImports(tenant: String) {
        get "/tenants/{tenant}/imports";
        query PageQuery;
        answer 200 Page<Import>;
    }

    /// Import an access log
    ///
    /// The body is the file, gzipped or not, of at most 256 MiB. Its requests count as allowed; those that the live
    /// policy would have refused count as refused in shadow mode too. What an earlier import of the file had is passed
    /// over unless `redo` is given, and so are minutes for which a limiter has reported. A log that covers some of the
    /// time of another is a 409, unless `overlap` says what to do.
    ImportLog(tenant: String) {
        post "/tenants/{tenant}/imports";
        query LogQuery, ImportQuery;
        body String as "application/octet-stream";
        answer 200 Import;
    }

    /// Delete an imported log
    ///
    /// Its counts, samples and demand go, and the file can be imported again. On a day that is older than the samples,
    /// other imports lose their demand with it until they are redone, and a limiter's demand stays as it is.
    DeleteImportedLog(tenant: String, id: i64) {
        delete "/tenants/{tenant}/imports/{id}";
        answer 204;
    }

    /// Suggest a policy from an access log
    ///
    /// The body is the file, as for an import, and may be of any age. Nothing is stored: to work on the answer's
    /// `policy`, start a draft with it.
    SuggestPolicy(tenant: String) {
        post "/tenants/{tenant}/policy/suggest";
        query LogQuery;
        body String as "application/octet-stream";
        answer 200 Suggestion;
    }

    /// Recommend limits
    ///
    /// One item for each rule of the live policy and each rule to add, with the evidence and the replayed effect.
    GetRecommendations(tenant: String) {
        get "/tenants/{tenant}/recommendations";
        query PeriodQuery;
        answer 200 Recommendations;
    }
}
