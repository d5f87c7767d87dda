//! Explains a refusal from its id alone.

use super::store;
use crate::{
    control::{Control, policies, time},
    http::{Access, Error, Name, Result, TenantRef, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::ExplainedDecision;
use limiter::{KeyHash, Refusal, hash_key};
use policy::{
    Limit, Outcome,
    review::{key_in_words, rate_in_words},
};

/// Takes an id, or a report link that ends in one. The hash is what a report is filed under.
pub(super) fn open(control: &Control, tenant: &TenantRef, text: &str) -> Option<(Refusal, KeyHash)> {
    let id = text.trim().trim_matches('"').rsplit('/').next()?;
    Some((Refusal::open(id, &control.keyring, &tenant.salt)?, hash_key(id)))
}

/// Explain a refusal by its id
#[utoipa::path(tag = "False positives", responses((status = 200, body = ExplainedDecision)))]
#[get("/tenants/{tenant}/decisions/{decision_id}")]
pub(super) async fn explain_decision(
    control: Data<Control>,
    access: Access<Viewer>,
    Name(id): Name,
) -> Result<Json<ExplainedDecision>> {
    let (refusal, hash) = open(&control, &access.tenant, &id)
        .ok_or(Error::not_found("refusal with this id in this tenant; check that it was copied whole"))?;
    let policy = policies::of_version(&mut *control.db.acquire().await?, access.tenant.id, refusal.version).await?;
    let (name, limit) = refusal.limited_by.clone().unzip();
    let (rule, subject, version) =
        (name.as_ref().and_then(|name| policy.rule(name)), refusal.subject().to_string(), refusal.version);
    let detail = match rule.zip(limit) {
        Some((rule, limit)) => {
            let rate = rate_in_words(Limit::Count(limit), rule.window);
            format!(
                "The rule {} of version {version} refused {subject}, at a limit of {rate} {}.",
                rule.name,
                key_in_words(&rule.key)
            )
        }
        None => format!("A list of version {version}, or an override, blocked {subject}."),
    };
    Ok(Json(ExplainedDecision {
        at: time(refusal.at),
        outcome: if name.is_some() { Outcome::Limited } else { Outcome::Blocked },
        detail,
        version,
        rule: rule.cloned(),
        limit,
        subject,
        address: refusal.address.to_string(),
        user: refusal.user,
        tier: refusal.tier,
        case: store::case_of(&control.db, hash).await?,
    }))
}
