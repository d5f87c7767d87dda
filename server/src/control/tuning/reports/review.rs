//! From a report's recommendations to a draft, and to a signature.

use super::store;
use crate::{
    control::{Control, change::Change, policies},
    http::{Access, Body, Editor, Error, Id, Result},
};
use actix_web::{
    HttpRequest, HttpResponse, post, put,
    web::{Data, Json},
};
use analysis::recommend::{apply, is_followed, is_outdated};
use api::{Advice, Draft, NewDraft, NewReview, NewSignOff, Report, Ruling};
use policy::{
    Policy,
    review::{count_in_words, merge},
};
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(review_recommendation).service(draft_from_report).service(sign_off_report);
}

/// The report, unless it is signed off.
pub(super) async fn still_open(change: &mut Change<'_>, id: i64) -> Result<Report> {
    let tenant = change.tenant().id;
    let report = store::find(&mut change.tx, tenant, id).await?;
    match &report.about.signed_off_by {
        Some(signer) => Err(Error::conflict(format!("{signer} has signed this report off, so it no longer changes."))),
        None => Ok(report),
    }
}

/// Accept or reject a recommendation
///
/// `number` is its place in the report, from 1. A later review replaces an earlier one, also in the report's draft.
#[utoipa::path(tag = "Reports", request_body = NewReview, responses((status = 200, body = Report)))]
#[put("/tenants/{tenant}/reports/{id}/reviews/{number}")]
async fn review_recommendation(
    control: Data<Control>,
    access: Access<Editor>,
    request: HttpRequest,
    Id(number): Id,
    body: Body,
) -> Result<Json<Report>> {
    let id = request.match_info().query("id").parse().unwrap_or(-1);
    let NewReview { ruling, comment } = body.json().await?;
    let comment = policies::checked_comment(comment.as_deref())?;
    let reviewed = control.change(&access, async |change| {
        let before = still_open(change, id).await?;
        let Report { about, findings, .. } = &before;
        let mut numbered = (1..).zip(&findings.recommendations.items);
        let (_, item) = numbered.find(|(own, _)| *own == number).ok_or(Error::not_found("such recommendation"))?;
        if item.advice == Advice::Keep {
            return Err(Error::conflict("This recommendation is to change nothing, so it needs no review."));
        }
        let (_, live) = policies::live(&mut change.tx, access.tenant.id).await?;
        if let Some(version) =
            about.published_version.filter(|_| ruling == Ruling::Rejected && is_followed(item, &live))
        {
            return Err(Error::conflict(format!(
                "This change is in force since version {version}. Undo it in the policy first."
            )));
        }
        let upsert = sqlx::query(
            "INSERT INTO reviews VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (report_id, number) DO UPDATE SET ruling = $3, comment = $4, reviewer = $5, at = now()",
        );
        upsert
            .bind(id)
            .bind(number)
            .bind(ruling)
            .bind(&comment)
            .bind(&change.actor.name)
            .execute(&mut *change.tx)
            .await?;
        let verb = if ruling == Ruling::Accepted { "Accepted" } else { "Rejected" };
        let summary = format!("{verb} recommendation {number}, for rule {}, in \"{}\"", item.rule, about.title);
        change.record("report.review", &about.title, summary).after(json!({"ruling": ruling, "comment": comment}));
        let after = store::find(&mut change.tx, access.tenant.id, id).await?;
        if let Some(draft) = about.draft {
            let judged =
                policies::of_version(&mut change.tx, access.tenant.id, findings.recommendations.version).await?;
            // Merged, so that what people have edited in the draft stays.
            let revise = |base: &Policy, draft: &Policy| {
                merge(&followed(&before, &judged, base), &followed(&after, &judged, base), draft).policy
            };
            policies::revise_draft(&control, change, draft, revise).await?;
        }
        Ok(after)
    });
    reviewed.await.map(Json)
}

/// The policy with the accepted changes, but for those whose rules are no longer as they were `judged`.
fn followed(report: &Report, judged: &Policy, policy: &Policy) -> Policy {
    apply(policy, report.accepted().filter(|item| !is_outdated(item, judged, policy)))
}

/// Turn the accepted recommendations into a draft
///
/// They are applied to the policy that is live now, and nothing is published. One whose rule has changed is a 409
/// or, once the report is signed off and it can no longer be rejected, left out. A report has one draft at a time,
/// so asking again gives the same one.
#[utoipa::path(tag = "Reports", responses((status = 201, body = Draft)))]
#[post("/tenants/{tenant}/reports/{id}/draft")]
async fn draft_from_report(control: Data<Control>, access: Access<Editor>, Id(id): Id) -> Result<HttpResponse> {
    let draft = control.change(&access, async |change| {
        let report = store::find(&mut change.tx, access.tenant.id, id).await?;
        let Report { about, findings, .. } = &report;
        let (_, live) = policies::live(&mut change.tx, access.tenant.id).await?;
        let judged = policies::of_version(&mut change.tx, access.tenant.id, findings.recommendations.version).await?;
        let outdated: Vec<_> = report.accepted().filter(|item| is_outdated(item, &judged, &live)).collect();
        if let Some(item) = outdated.first().filter(|_| about.signed_off_at.is_none()) {
            return Err(Error::conflict(format!(
                "The rule {} has changed since this report, so its recommendation no longer holds. Reject it, or make a new report.",
                item.rule
            )));
        }
        let tuned = followed(&report, &judged, &live);
        if tuned == live {
            let why = if about.accepted == 0 {
                "Accept a recommendation first."
            } else {
                "The accepted recommendations change nothing in the live policy, or their rules have changed since."
            };
            return Err(Error::conflict(why));
        }
        if let Some(draft) = about.draft {
            return policies::revise_draft(&control, change, draft, |_, draft| draft.clone()).await;
        }
        let title = match outdated.len() as u64 {
            0 => about.title.clone(),
            count => format!("{:.60}, without {}", about.title, count_in_words(count, "outdated change")),
        };
        let new = NewDraft { title: Some(title), policy: Some(json!(tuned)), base_version: None };
        let draft = policies::start_draft(&control, change, new).await?;
        sqlx::query("UPDATE reports SET draft = $2 WHERE id = $1")
            .bind(id)
            .bind(draft.summary.id)
            .execute(&mut *change.tx)
            .await?;
        Ok(draft)
    });
    Ok(HttpResponse::Created().json(draft.await?))
}

/// Sign a report off
///
/// Every recommended change must have been accepted or rejected. Afterwards the reviews are frozen too.
#[utoipa::path(tag = "Reports", request_body = NewSignOff, responses((status = 200, body = Report)))]
#[post("/tenants/{tenant}/reports/{id}/sign-off")]
async fn sign_off_report(
    control: Data<Control>,
    access: Access<Editor>,
    Id(id): Id,
    body: Body,
) -> Result<Json<Report>> {
    let NewSignOff { comment } = body.json().await?;
    let comment = policies::checked_comment(comment.as_deref())?;
    let signed = control.change(&access, async |change| {
        let about = still_open(change, id).await?.about;
        if let waiting @ 1.. = about.proposed - about.accepted - about.rejected {
            return Err(Error::conflict(format!(
                "Accept or reject {} first.",
                count_in_words(waiting as u64, "more recommendation")
            )));
        }
        let sign = sqlx::query(
            "UPDATE reports SET signed_off_by = $2, signed_off_at = now(), sign_off_comment = $3 WHERE id = $1",
        );
        sign.bind(id).bind(&change.actor.name).bind(&comment).execute(&mut *change.tx).await?;
        change
            .record("report.sign_off", &about.title, format!("Signed off \"{}\"", about.title))
            .after(json!({"comment": comment}));
        store::find(&mut change.tx, access.tenant.id, id).await
    });
    signed.await.map(Json)
}
