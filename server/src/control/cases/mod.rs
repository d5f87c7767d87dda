//! False positives, from report to fix. A report or a suspicion only ever opens a case: it takes a
//! person to change a limit.

mod decisions;
mod fixes;
mod rates;
pub(super) mod report_page;
mod store;
mod suspect;

pub(super) use rates::wrongly_refused;
pub use store::keep_late_traffic;
pub(super) use store::{erase, list};
pub use suspect::{suspect, suspect_all};

use super::Control;
use crate::http::{Access, Body, Checks, Error, Id, Paging, Query, Result, Standing, Support, Viewer, csv_download};
use actix_web::{
    HttpResponse, get, post,
    web::{Data, Json},
};
use api::{
    Case, CaseDetails, CaseQuery, CaseState, Confirmation, Dismissal, MAX_REPORT_CHARS, NewCaseReport, Page, PageQuery,
};
use chrono::Utc;
use store::{Closing, Filing, Opening};
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_EXPORTED: i64 = 50_000;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .service(list_cases)
        .service(export_cases)
        .service(file_report)
        .service(get_case)
        .service(confirm_case)
        .service(dismiss_case);
    config.service(decisions::explain_decision).service(rates::get_false_positive_rates);
}

/// List cases, newest first
#[utoipa::path(tag = "False positives", params(CaseQuery, PageQuery), responses((status = 200, body = Page<Case>)))]
#[get("/tenants/{tenant}/false-positives")]
async fn list_cases(
    control: Data<Control>,
    access: Access<Viewer>,
    filters: Query<CaseQuery>,
    paging: Paging,
) -> Result<Json<Page<Case>>> {
    let cases = store::list(&control.db, access.tenant.id, &filters, paging.number()?, paging.rows()).await?;
    Ok(paging.page(cases, |case| case.id))
}

/// Export cases as CSV
#[utoipa::path(tag = "False positives", params(CaseQuery), responses((status = 200, body = String, content_type = "text/csv")))]
#[get("/tenants/{tenant}/false-positives/export")]
async fn export_cases(
    control: Data<Control>,
    access: Access<Viewer>,
    filters: Query<CaseQuery>,
) -> Result<HttpResponse> {
    let header = [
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
    let row = |case: Case| {
        let state = match case.state {
            CaseState::Open => "open",
            CaseState::Confirmed => "confirmed",
            CaseState::Dismissed if case.abusive => "abusive",
            CaseState::Dismissed => "dismissed",
        };
        [
            case.id.to_string(),
            case.subject.unwrap_or("(erased)".into()),
            case.rule.unwrap_or(super::traffic::BLOCKED.into()),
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
    };
    let cases = store::list(&control.db, access.tenant.id, &filters, None, MAX_EXPORTED + 1).await?;
    if cases.len() as i64 > MAX_EXPORTED {
        let most = policy::review::number_in_words(MAX_EXPORTED as u64);
        return Err(Error::conflict(format!(
            "An export holds at most {most} cases. Filter them, or read them page by page."
        )));
    }
    csv_download(
        &format!("{}-false-positives.csv", access.tenant.slug),
        [header.map(String::from)].into_iter().chain(cases.into_iter().map(row)),
    )
}

/// Report a false positive for someone
///
/// It joins the open case of that caller and rule, or opens one.
#[utoipa::path(tag = "False positives", request_body = NewCaseReport, responses((status = 201, body = CaseDetails)))]
#[post("/tenants/{tenant}/false-positives")]
async fn file_report(control: Data<Control>, access: Access<Support>, body: Body) -> Result<HttpResponse> {
    let NewCaseReport { decision_id, subject, rule, message } = body.json().await?;
    let mut checks = Checks::default();
    let message = checks.text("/message", &message, MAX_REPORT_CHARS);
    checks.finish()?;
    let (opening, decision) = match (decision_id, subject, rule) {
        (Some(text), None, None) => {
            let unknown = || Error::field("/decision_id", "is not the id of one of this tenant's refusals");
            let (refusal, decision) = decisions::open(&control, &access.tenant, &text).ok_or_else(unknown)?;
            (Opening::from(&refusal), Some(decision))
        }
        (None, Some(subject), Some(rule)) => {
            let (_, policy) = super::policies::live(&mut *control.db.acquire().await?, access.tenant.id).await?;
            policy.rule(&rule).ok_or_else(|| Error::field("/rule", format!("there is no rule named `{rule}`")))?;
            (
                Opening {
                    subject,
                    rule,
                    tier: None,
                    limit: None,
                    suggested_limit: None,
                    suspicion: None,
                    refused: (Utc::now(), Utc::now()),
                },
                None,
            )
        }
        _ => return Err(Error::field("", "needs either decision_id, or subject and rule")),
    };
    let filed = control.change(&access, async |change| {
        let filing = Filing { decision, filed_by: Some(&access.actor.name), message: &message };
        let id = store::file(&mut change.tx, access.tenant.id, &opening, filing).await?;
        change
            .record("false_positive.report", format!("case {id}"), "Reported a false positive")
            .about(&opening.subject);
        Ok(id)
    });
    let id = filed.await?;
    Ok(HttpResponse::Created().json(details(&control, &access, id).await?))
}

/// Get a case, with its reports and the fixes on offer
#[utoipa::path(tag = "False positives", responses((status = 200, body = CaseDetails)))]
#[get("/tenants/{tenant}/false-positives/{id}")]
async fn get_case(control: Data<Control>, access: Access<Viewer>, Id(id): Id) -> Result<Json<CaseDetails>> {
    details(&control, &access, id).await.map(Json)
}

async fn details(control: &Control, standing: &Standing, id: i64) -> Result<CaseDetails> {
    let db = &mut *control.db.acquire().await?;
    let stored = store::find(db, standing.tenant.id, id).await?;
    let (_, policy) = super::policies::live(db, standing.tenant.id).await?;
    let imports = super::lists::imports_for(control, db, standing.tenant.id, &policy).await?;
    let reports =
        sqlx::query_as("SELECT * FROM case_reports WHERE case_id = $1 ORDER BY id DESC").bind(id).fetch_all(db).await?;
    Ok(CaseDetails {
        offers: fixes::offers(&stored, &policy, &imports),
        requests_kept: stored.requests_kept()?,
        case: stored.case,
        reports,
    })
}

/// Confirm a case, and fix it
///
/// The caller's traffic is kept, so that later drafts are checked against it. An allowlist entry or a draft needs an editor.
#[utoipa::path(tag = "False positives", request_body = Confirmation, responses((status = 200, body = CaseDetails)))]
#[post("/tenants/{tenant}/false-positives/{id}/confirm")]
async fn confirm_case(
    control: Data<Control>,
    access: Access<Support>,
    Id(id): Id,
    body: Body,
) -> Result<Json<CaseDetails>> {
    confirm(&control, &access, id, body.json().await?).await?;
    details(&control, &access, id).await.map(Json)
}

pub(super) async fn confirm(control: &Control, standing: &Standing, id: i64, confirmation: Confirmation) -> Result<()> {
    let comment = super::policies::checked_comment(confirmation.comment.as_deref())?;
    let stored = store::find(&mut *control.db.acquire().await?, standing.tenant.id, id).await?;
    let samples = stored.gather_traffic(control, &standing.tenant).await?;
    let confirmed = control.change(standing, async |change| {
        let stored = store::find_open(change, id).await?;
        let fix = fixes::apply(control, change, standing.role, &stored, &confirmation).await?;
        stored.close(change, Closing { state: CaseState::Confirmed, abusive: false, comment, fix, samples }).await
    });
    confirmed.await
}

/// Dismiss a case
#[utoipa::path(tag = "False positives", request_body = Dismissal, responses((status = 200, body = CaseDetails)))]
#[post("/tenants/{tenant}/false-positives/{id}/dismiss")]
async fn dismiss_case(
    control: Data<Control>,
    access: Access<Support>,
    Id(id): Id,
    body: Body,
) -> Result<Json<CaseDetails>> {
    let Dismissal { abusive, comment } = body.json().await?;
    let closing = Closing {
        state: CaseState::Dismissed,
        abusive,
        comment: super::policies::checked_comment(comment.as_deref())?,
        fix: None,
        samples: None,
    };
    control.change(&access, async |change| store::find_open(change, id).await?.close(change, closing).await).await?;
    details(&control, &access, id).await.map(Json)
}
