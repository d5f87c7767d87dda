//! A first policy from an uploaded log, as `tidegate suggest` gives it.

use super::upload::{Upload, unreadable};
use crate::{
    control::{
        access::{Access, Editor},
        tuning::ANALYSES,
    },
    error::{Error, Result},
    http::{Body, Query},
};
use analysis::{
    logs::{Fingerprint, Log},
    suggest::Suggester,
};
use api::{LogQuery, Suggestion};
use db::versions::Live;
use policy::{Policy, Proxy};
use tokio::task::spawn_blocking;

pub(super) async fn suggest_policy(access: Access<Editor>, reading: Query<LogQuery>, body: Body) -> Result<Suggestion> {
    let upload = Upload::receive(&reading, body).await?;
    let Live { version: base_version, policy: live } = db::versions::live(&access.db, access.tenant.id).await?;
    // The suggester takes proxies by their addresses alone.
    let proxies = live.trusted_proxies.iter().filter(|proxy| matches!(proxy, Proxy::Addresses(_)));
    let (mut suggester, _turn) = (Suggester::new(proxies.cloned().collect()), ANALYSES.enter(access.tenant.id).await);
    let read = spawn_blocking(move || {
        let Upload { source, hints } = upload;
        // Refuses a file that unpacks without end.
        Fingerprint::of(&source, &[])?;
        let summary = Log::open(vec![source], &hints, &Suggester::rules())?.for_each(|sample| suggester.see(sample))?;
        Ok((suggester.finish(), summary))
    });
    let (suggested, summary) = read.await?.map_err(unreadable)?;
    let suggested = suggested.map_err(Error::internal)?;
    let suggested = suggested.ok_or_else(|| Error::field("", "the log holds no requests to suggest a policy from"))?;
    Ok(Suggestion { yaml: suggested.yaml, policy: with_suggested(live, suggested.policy), base_version, summary })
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
