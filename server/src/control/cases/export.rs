//! Cases as CSV.

use super::matching;
use crate::{
    control::access::{Access, Viewer},
    error::{Error, Result},
    http::{Query, Reply, csv_download},
};
use api::{Case, CaseQuery, CaseState};
use db::{Slice, refusals::BLOCKED};
use policy::review::number_in_words;
use std::iter::once;

const MAX_EXPORTED: usize = 50_000;
const COLUMNS: [&str; 12] = [
    "id",
    "caller",
    "rule",
    "state",
    "opened_at",
    "last_refused_at",
    "suspicion",
    "reports",
    "latest_message",
    "closed_by",
    "comment",
    "fix",
];

pub(super) async fn export_cases(access: Access<Viewer>, filters: Query<CaseQuery>) -> Result<Reply<String>> {
    let cases = matching(&access.db, access.tenant.id, &filters, Slice::first(MAX_EXPORTED as i64 + 1)).await?;
    if cases.len() > MAX_EXPORTED {
        let most = number_in_words(MAX_EXPORTED as u64);
        let detail = format!("An export holds at most {most} cases. Filter them, or read them page by page.");
        return Err(Error::conflict(detail));
    }
    let rows = once(COLUMNS.map(String::from)).chain(cases.into_iter().map(row));
    csv_download(&format!("{}-false-positives.csv", access.tenant.slug), rows)
}

fn row(case: Case) -> [String; COLUMNS.len()] {
    let state = match case.state {
        CaseState::Open => "open",
        CaseState::Confirmed => "confirmed",
        CaseState::Dismissed if case.abusive => "abusive",
        CaseState::Dismissed => "dismissed",
    };
    [
        case.id.to_string(),
        case.subject.unwrap_or("(erased)".into()),
        case.rule.unwrap_or(BLOCKED.into()),
        state.into(),
        case.opened_at.to_rfc3339(),
        case.last_refused_at.to_rfc3339(),
        case.suspicion.map(|suspicion| suspicion.explanation).unwrap_or_default(),
        case.report_count.to_string(),
        case.latest_message.unwrap_or_default(),
        case.closed_by.unwrap_or_default(),
        case.comment.unwrap_or_default(),
        case.fix.map(|fix| fix.summary).unwrap_or_default(),
    ]
}
