//! Tuning reports, and the price of a request.

use crate::{Draft, NewReport, NewReview, NewSignOff, Page, PageQuery, Price, Report, ReportSummary};

endpoints! {
    tag "Reports";

    /// List the tenant's reports, newest first
    ListReports(tenant: String) {
        get "/tenants/{tenant}/reports";
        query PageQuery;
        answer 200 Page<ReportSummary>;
    }

    /// Make a report for any period
    ///
    /// What it finds is frozen. Its recommendations are for the policy that is live now.
    CreateReport(tenant: String) {
        post "/tenants/{tenant}/reports";
        body NewReport;
        answer 201 Report;
    }

    /// List all tenants' reports, newest first
    ///
    /// For operators, to see which have been signed off.
    ListAllReports() {
        get "/reports";
        query PageQuery;
        answer 200 Page<ReportSummary>;
    }

    /// Get a report
    GetReport(tenant: String, id: i64) {
        get "/tenants/{tenant}/reports/{id}";
        answer 200 Report;
    }

    /// Delete a report that was made on demand and is not signed off
    DeleteReport(tenant: String, id: i64) {
        delete "/tenants/{tenant}/reports/{id}";
        answer 204;
    }

    /// Export a report as CSV
    ExportReport(tenant: String, id: i64) {
        get "/tenants/{tenant}/reports/{id}/csv";
        answer 200 String as "text/csv";
    }

    /// Accept or reject a recommendation
    ///
    /// `number` is its place in the report, from 1. A later review replaces an earlier one, also in the report's draft.
    ReviewRecommendation(tenant: String, id: i64, number: i64) {
        put "/tenants/{tenant}/reports/{id}/reviews/{number}";
        body NewReview;
        answer 200 Report;
    }

    /// Turn the accepted recommendations into a draft
    ///
    /// They are applied to the policy that is live now, and nothing is published. One whose rule has changed is a 409
    /// or, once the report is signed off and it can no longer be rejected, left out. A report has one draft at a time,
    /// so asking again gives the same one.
    DraftFromReport(tenant: String, id: i64) {
        post "/tenants/{tenant}/reports/{id}/draft";
        answer 201 Draft;
    }

    /// Sign a report off
    ///
    /// Every recommended change must have been accepted or rejected. Afterwards the reviews are frozen too.
    SignOffReport(tenant: String, id: i64) {
        post "/tenants/{tenant}/reports/{id}/sign-off";
        body NewSignOff;
        answer 200 Report;
    }

    /// Get the price of a request
    ///
    /// It is null until one is set.
    GetPrice(tenant: String) {
        get "/tenants/{tenant}/price";
        answer 200 Option<Price>;
    }

    /// Set the price of a request
    ///
    /// Reports that are made from now on say what the refused requests would have cost.
    SetPrice(tenant: String) {
        put "/tenants/{tenant}/price";
        body Price;
        answer 200 Price;
    }

    /// Remove the price of a request
    DeletePrice(tenant: String) {
        delete "/tenants/{tenant}/price";
        answer 204;
    }
}
