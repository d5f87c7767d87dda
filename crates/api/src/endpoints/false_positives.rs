//! Cases of callers who may have been refused wrongly.

use crate::{
    Case, CaseDetails, CaseQuery, Confirmation, Dismissal, ExplainedDecision, FalsePositiveRates, NewCaseReport, Page,
    PageQuery, StatsQuery,
};

endpoints! {
    tag "False positives";

    /// List cases, newest first
    ListCases(tenant: String) {
        get "/tenants/{tenant}/false-positives";
        query CaseQuery, PageQuery;
        answer 200 Page<Case>;
    }

    /// Report a false positive for someone
    ///
    /// It joins the open case of that caller and rule, or opens one.
    FileReport(tenant: String) {
        post "/tenants/{tenant}/false-positives";
        body NewCaseReport;
        answer 201 CaseDetails;
    }

    /// Export cases as CSV
    ExportCases(tenant: String) {
        get "/tenants/{tenant}/false-positives/export";
        query CaseQuery;
        answer 200 String as "text/csv";
    }

    /// Get a case, with its reports and the fixes on offer
    GetCase(tenant: String, id: i64) {
        get "/tenants/{tenant}/false-positives/{id}";
        answer 200 CaseDetails;
    }

    /// Confirm a case, and fix it
    ///
    /// The caller's traffic is kept, so that later drafts are checked against it. An allowlist entry or a draft needs an editor.
    ConfirmCase(tenant: String, id: i64) {
        post "/tenants/{tenant}/false-positives/{id}/confirm";
        body Confirmation;
        answer 200 CaseDetails;
    }

    /// Dismiss a case
    DismissCase(tenant: String, id: i64) {
        post "/tenants/{tenant}/false-positives/{id}/dismiss";
        body Dismissal;
        answer 200 CaseDetails;
    }

    /// Explain a refusal by its id
    ExplainDecision(tenant: String, decision_id: String) {
        get "/tenants/{tenant}/decisions/{decision_id}";
        answer 200 ExplainedDecision;
    }

    /// Chart the false-positive rate of each rule
    GetFalsePositiveRates(tenant: String) {
        get "/tenants/{tenant}/stats/false-positives";
        query StatsQuery;
        answer 200 FalsePositiveRates;
    }
}
