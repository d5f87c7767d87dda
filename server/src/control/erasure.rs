//! Erasing what is known of one caller, or all of a tenant's traffic. Either all of it goes, or none.

use super::{
    access::{Access, Admin},
    cases::ALLOWLIST,
    logins, overrides, policies,
    reconciler::{Reconciler, commit},
    traffic::samples,
};
use crate::{
    error::Result,
    http::{Body, Routes},
};
use actix_web::web::Data;
use api::{AppliedFix, Erasure, FixKind, endpoints};
use chrono::Utc;
use db::{Change, Slice, drafts::Content};
use limiter::Lane;
use policy::{Entry, List, Policy, Subject, engine::caller_network};
use std::collections::HashSet;

/// Stands where a caller's name stood.
const ERASED: &str = "(erased)";
/// Of a list's entries, in bytes and with room to spare.
const LONGEST_NAME: usize = 300;

pub fn routes(routes: &mut Routes) {
    routes.on::<endpoints::EraseCaller>().to(erase_caller);
    routes.on::<endpoints::EraseTraffic>().to(erase_traffic);
}

async fn erase_caller(access: Access<Admin>, lane: Data<Lane>, reconciler: Data<Reconciler>, body: Body) -> Result<()> {
    let Erasure { subject } = body.json().await?;
    let mut change = access.bulk_change().await?;
    let subject = &widened(subject, &db::versions::live(&change, access.tenant.id).await?.policy);
    // These read much, so the tenant's edits do not wait for them.
    samples::erase(&change, subject).await?;
    db::peaks::erase_caller(&change, subject).await?;
    db::profiles::erase_caller(&change, subject).await?;
    db::refusals::erase(&change, Some(subject)).await?;

    change.lock_tenant().await?;
    let fixes = erase_cases(&change, subject).await?;
    erase_overrides(&mut change, subject, &fixes).await?;
    erase_list_entries(&mut change, subject).await?;
    db::alerts::erase_floods(&change, Some(subject)).await?;
    db::subjects::erase(&change, Some(subject)).await?;
    logins::erase(&change, &lane, subject).await?;
    change.record("caller.erase", "a caller", "Erased one caller's data");
    reconciler.commit(change).await
}

/// An IPv6 address is on record as the network that counts as one caller.
fn widened(subject: Subject, policy: &Policy) -> Subject {
    match subject {
        Subject::Network(network) if network.addr().is_ipv6() && network.prefix_len() > policy.ipv6_prefix() => {
            Subject::Network(caller_network(network.addr(), policy.ipv6_prefix()))
        }
        other => other,
    }
}

/// Also takes the caller's requests out of others' cases. Gives the fixes of the caller's own.
async fn erase_cases(change: &Change, subject: &Subject) -> Result<Vec<AppliedFix>> {
    let fixes = db::cases::erase_caller(change, subject).await?;
    for case in db::cases::kept_traffic(change, change.tenant().id, i64::MAX).await? {
        if let Some((rest, _)) = samples::without(&case.traffic, subject)? {
            db::cases::keep_traffic(change, case.id, Some(&rest)).await?;
        }
    }
    Ok(fixes)
}

/// Those that a case has made, and those that have expired. One that somebody wrote stays in force: it may be a block.
async fn erase_overrides(change: &mut Change, subject: &Subject, fixes: &[AppliedFix]) -> Result<()> {
    let is_a_fix = |id: &str| fixes.iter().any(|fix| fix.kind == FixKind::Override && fix.target == id);
    let own = db::overrides::within(change, change.tenant().id, subject).await?.into_iter();
    let (expired, in_force): (Vec<_>, Vec<_>) =
        own.partition(|own| own.expires_at.is_some_and(|end| end <= Utc::now()));
    db::overrides::delete(change, &Vec::from_iter(expired.into_iter().map(|own| own.id))).await?;
    overrides::remove(change, in_force.into_iter().filter(|own| is_a_fix(&own.id)).collect()).await
}

/// Takes the caller out of the allowlist that cases fill. Then every entry of theirs goes from drafts and past
/// versions, unless the same list still has it, and from the audit log, unless any does.
async fn erase_list_entries(change: &mut Change, subject: &Subject) -> Result<()> {
    let tenant = change.tenant().id;
    let mut live = db::versions::live(change, tenant).await?.policy;
    if leave_allowlist(&mut live, subject) {
        let (comment, source) = (Some("An erasure".into()), change.actor().source());
        policies::publish(change, live.clone(), comment, source).await?;
    }
    let in_force = live.lists.iter().flat_map(|list| list.entries.iter().map(|entry| (&list.name, entry)));
    let in_force: HashSet<_> = in_force.filter(|(_, entry)| is_within(entry, subject)).collect();
    let scrub = |policy: &mut Policy| {
        for List { name, entries, .. } in &mut policy.lists {
            entries.retain(|entry| !is_within(entry, subject) || in_force.contains(&(&*name, entry)));
        }
    };
    for summary in db::drafts::page(change, tenant, Slice::first(i64::MAX)).await? {
        let before = db::drafts::find(change, tenant, summary.id.into()).await?.policy;
        let mut policy = before.clone();
        scrub(&mut policy);
        if policy != before {
            let content = Content { title: &summary.title, policy: &policy, base_version: summary.base_version };
            db::drafts::save(change, summary.id.into(), content).await?;
        }
    }

    let mut own = db::versions::all_list_entries(change, tenant).await?;
    own.retain(|text| text.parse().is_ok_and(|entry| is_within(&entry, subject)));
    let still_named = HashSet::<String>::from_iter(in_force.iter().map(|(_, entry)| entry.to_string()));
    let mut gone = Vec::from_iter(own.iter().filter(|text| !still_named.contains(*text)).cloned());
    gone.sort_unstable();
    if !own.is_empty() {
        db::versions::erase_entries(change, &own, scrub, |text| redact(text, &gone)).await?;
        db::audit::erase_from_publications(change, |text| redact(text, &gone)).await?;
    }
    Ok(())
}

/// Whether the caller was on it.
fn leave_allowlist(policy: &mut Policy, subject: &Subject) -> bool {
    let list = policy.lists.iter_mut().find(|list| list.name.eq_ignore_ascii_case(ALLOWLIST));
    list.is_some_and(|list| list.entries.extract_if(.., |entry| is_within(entry, subject)).count() > 0)
}

fn is_within(entry: &Entry, subject: &Subject) -> bool {
    match (subject, entry.addresses()) {
        (Subject::Network(network), Some((first, last))) => network.contains(&first) && network.contains(&last),
        _ => matches!(entry, Entry::Subject(own) if own == subject),
    }
}

/// Replaces these names, which are sorted, wherever one stands whole in a sentence about a list.
fn redact(text: &str, names: &[String]) -> String {
    let (mut redacted, mut rest) = (String::new(), text);
    while !rest.is_empty() {
        // A user's id may hold a space or a comma, so every place where a name could end is tried.
        let ends = rest.match_indices([' ', ',', ';', '\n']).map(|(at, _)| at).chain([rest.len()]);
        let is_a_name = |end: &usize| names.binary_search_by(|name| name.as_str().cmp(&rest[..*end])).is_ok();
        if let Some(end) = ends.take_while(|end| *end <= LONGEST_NAME).filter(is_a_name).last() {
            (redacted, rest) = (redacted + ERASED, &rest[end..]);
        }
        let word = rest.split_inclusive([' ', '\n']).next().unwrap_or_default();
        (redacted, rest) = (redacted + word, &rest[word.len()..]);
    }
    redacted
}

async fn erase_traffic(access: Access<Admin>) -> Result<()> {
    let mut change = access.bulk_change().await?;
    db::counts::erase(&change).await?;
    db::samples::erase(&change, None).await?;
    db::peaks::erase_days(&change, None).await?;
    db::imports::delete(&change, None).await?;
    // Limiters' batches wait for the rows from here on, so these come late.
    db::refusals::erase(&change, None).await?;
    db::routes::erase(&change).await?;
    db::batches::erase(&change).await?;
    db::live_minutes::erase(&change).await?;
    db::login_counts::erase(&change).await?;

    change.lock_tenant().await?;
    db::cases::erase(&change).await?;
    db::alerts::erase_floods(&change, None).await?;
    db::subjects::erase(&change, None).await?;
    change.record("traffic.erase", &access.tenant.slug, "Erased all traffic data");
    commit(change).await
}

#[test]
fn a_name_is_redacted_only_where_it_stands_whole() {
    let names = ["192.0.2.1", "user:a, b", "user:ada"].map(String::from);
    let text = "list x: added 192.0.2.1, 192.0.2.10 and user:ada; removed user:adam and user:a, b\n192.0.2.1/32";
    let redacted = "list x: added (erased), 192.0.2.10 and (erased); removed user:adam and (erased)\n192.0.2.1/32";
    assert_eq!(redact(text, &names), redacted);
}
