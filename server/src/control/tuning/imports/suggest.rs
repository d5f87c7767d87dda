//! A first policy from an uploaded log, as `tidegate suggest` gives it.

use super::upload::{Upload, unreadable};
use crate::{
    control::{Control, policies, tuning::turn},
    http::{Access, Body, Editor, Error, Query, Result},
};
use actix_web::{
    post,
    web::{Data, Json, block},
};
use analysis::{
    logs::{Fingerprint, Log},
    suggest::Suggester,
};
use api::{LogQuery, Suggestion};
use policy::{Policy, Proxy};

/// Suggest a policy from an access log
///
/// The body is the file, as for an import, and may be of any age. Nothing is stored: to work on the answer's
/// `policy`, start a draft with it.
#[utoipa::path(
    tag = "Tuning",
    params(LogQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Suggestion)),
)]
#[post("/tenants/{tenant}/policy/suggest")]
pub(super) async fn suggest_policy(
    control: Data<Control>,
    access: Access<Editor>,
    reading: Query<LogQuery>,
    body: Body,
) -> Result<Json<Suggestion>> {
    let (upload, _place) = Upload::receive(access.tenant.id, &reading, body).await?;
    let (base_version, live) = policies::live(&mut *control.db.acquire().await?, access.tenant.id).await?;
    // The suggester takes proxies by their addresses alone.
    let proxies = live.trusted_proxies.iter().filter(|proxy| matches!(proxy, Proxy::Addresses(_)));
    let (mut suggester, _turn) = (Suggester::new(proxies.cloned().collect()), turn().await);
    let read = block(move || {
        let Upload { source, hints } = upload;
        // Refuses a file that unpacks without end.
        Fingerprint::of(&source, &[])?;
        let summary = Log::open(vec![source], &hints, &Suggester::rules())?.for_each(|sample| suggester.see(sample))?;
        Ok((suggester.finish(), summary))
    });
    let (suggested, summary) = read.await?.map_err(unreadable)?;
    let suggested = suggested.map_err(Error::internal)?;
    let suggested = suggested.ok_or_else(|| Error::field("", "the log holds no requests to suggest a policy from"))?;
    Ok(Json(Suggestion { yaml: suggested.yaml, policy: with_suggested(live, suggested.policy), base_version, summary }))
}

/// Rules replace those of their name. Of the tiers, lists and proxies that they need, the tenant's own stay.
fn with_suggested(mut live: Policy, mut new: Policy) -> Policy {
    live.rules.retain(|own| new.rules.iter().all(|rule| !rule.name.eq_ignore_ascii_case(&own.name)));
    new.tiers.retain(|tier| live.tiers.iter().all(|own| !own.name.eq_ignore_ascii_case(&tier.name)));
    new.lists.retain(|list| live.lists.iter().all(|own| !own.name.eq_ignore_ascii_case(&list.name)));
    new.trusted_proxies.retain(|proxy| !live.trusted_proxies.contains(proxy));
    live.rules.extend(new.rules);
    live.tiers.extend(new.tiers);
    live.lists.extend(new.lists);
    live.trusted_proxies.extend(new.trusted_proxies);
    live
}
