//! Stores limiters' exact counts, and their word of who was refused.

use super::Stored;
use crate::error::Result;
use db::{
    ImportId, KeyId, TenantId, Transaction,
    time::{Grain, Time},
};
use limiter::traffic::{CountRow, Counts, OTHER_ROUTE, RefusedCallers};
use std::collections::{BTreeSet, HashMap};

fn minute(number: u32) -> Time {
    Grain::Minute.nth(number.into())
}

/// In a limiter's report, a name that does not apply is empty.
fn named(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}

fn rows_of(reports: &[(TenantId, Counts)]) -> impl Iterator<Item = (TenantId, &CountRow)> {
    reports.iter().flat_map(|(tenant, counts)| counts.rows.iter().map(|row| (*tenant, row)))
}

impl Stored for Counts {
    async fn store(transaction: &Transaction, reports: Vec<(TenantId, Self)>, _: Time) -> Result<()> {
        add(transaction, &reports, None).await?;
        let minutes: BTreeSet<_> = rows_of(&reports).map(|(tenant, row)| (tenant, minute(row.minute))).collect();
        db::live_minutes::note(transaction, &Vec::from_iter(minutes)).await?;
        db::watched_tenants::add(transaction, &Vec::from_iter(reports.iter().map(|(tenant, _)| *tenant))).await?;
        let keys = reports.iter().flat_map(|(_, counts)| &counts.keys).map(|key| KeyId::from(*key));
        Ok(db::keys::note_use(transaction, &Vec::from_iter(keys)).await?)
    }
}

/// Takes a limiter's counts or a log's.
pub(super) async fn add(
    transaction: &Transaction,
    reports: &[(TenantId, Counts)],
    import: Option<ImportId>,
) -> Result<()> {
    let mut made_up = HashMap::new();
    for (tenant, row) in rows_of(reports).filter(|(_, row)| named(&row.rule).is_none() && !row.is_pattern) {
        *made_up.entry((tenant, &*row.route)).or_default() += row.outcomes.requests() as i64;
    }
    let admitted = db::routes::admit(transaction, made_up).await?;
    let rows = rows_of(reports).map(|(tenant, row)| db::counts::Row {
        tenant,
        at: minute(row.minute),
        rule: named(&row.rule),
        layer: named(&row.layer),
        route: if row.is_pattern || admitted.contains(&(tenant, row.route.clone())) { &row.route } else { OTHER_ROUTE },
        tier: &row.tier,
        allowed: row.outcomes.allowed as i64,
        limited: row.outcomes.limited as i64,
        blocked: row.outcomes.blocked as i64,
        challenged: row.outcomes.challenged as i64,
        unavailable: row.outcomes.unavailable as i64,
        shadow_refused: row.outcomes.shadow_refused as i64,
        proxied: row.outcomes.proxied as i64,
    });
    Ok(db::counts::add(transaction, &Vec::from_iter(rows), import).await?)
}

impl Stored for RefusedCallers {
    async fn store(transaction: &Transaction, reports: Vec<(TenantId, Self)>, now: Time) -> Result<()> {
        let callers = reports.iter().flat_map(|(tenant, callers)| callers.0.iter().map(|caller| (*tenant, caller)));
        let rows = callers.map(|(tenant, caller)| db::refusals::Row {
            tenant,
            at: minute(caller.minute),
            subject: &caller.subject,
            rule: named(&caller.rule),
            tier: &caller.tier,
            route: &caller.route,
            refused: caller.refused as i64,
        });
        Ok(db::refusals::add(transaction, &Vec::from_iter(rows), now).await?)
    }
}
