//! Locked accounts, and what else the login guard keeps. They are in Redis alone, so these calls need it.

use super::checked_login;
use crate::{
    control::{
        access::{Access, Support},
        reconciler::commit,
        rules,
    },
    error::{Error, Result},
    http::{Body, Effect, Name, Paging, Query, Search},
};
use actix_web::web::Data;
use api::{AccountLock, LockQuery, Page, Unlock};
use db::{Change, Slice, time::from_micros};
use limiter::{
    Lane, Tenant,
    logins::{Account, Lock},
};
use policy::Subject;

/// Names are sealed, so a search opens them one by one: so many at a time, and so many in all.
const OPENED_AT_ONCE: isize = 500;
const MOST_SEARCHED: isize = 5_000;

/// How the audit log knows an account, so that erasing the user reaches it.
fn subject(account: &Account) -> Subject {
    Subject::User(account.as_str().into())
}

pub(super) async fn list_locks(
    access: Access<Support>,
    lane: Data<Lane>,
    Name(login): Name,
    paging: Paging,
    query: Query<LockQuery>,
    search: Search,
) -> Result<Page<AccountLock>> {
    checked_login(&access.db, access.tenant.id, &login).await?;
    let (tenant, Slice { after, rows }) = (rules::in_redis(&lane, &access.tenant).await?, paging.by_number()?);
    let skip = after.unwrap_or(0).clamp(0, i32::MAX.into());
    let locks = match (query.account.as_deref().and_then(Account::named), search.text().and_then(Account::named)) {
        (Some(account), _) => Vec::from_iter(lane.lock_of(&tenant, &login, &account).await?),
        (None, Some(part)) => {
            let found = search_locks(&lane, &tenant, &login, &part).await?;
            found.into_iter().skip(skip as usize).take(rows as usize).collect()
        }
        (None, None) => lane.locks(&tenant, &login, skip as isize, rows as isize).await?,
    };
    let shown = |Lock { account, until, for_unfamiliar, familiar_addresses }| AccountLock {
        account,
        until: from_micros(until),
        for_unfamiliar,
        familiar_addresses,
    };
    Ok(paging.page(locks.into_iter().map(shown).collect(), |_| skip + rows - 1))
}

/// The lock of the account with that very name, and then those whose names hold it.
async fn search_locks(lane: &Lane, tenant: &Tenant, login: &str, part: &Account) -> Result<Vec<Lock>> {
    let mut found = Vec::from_iter(lane.lock_of(tenant, login, part).await?);
    let exact = found.first().map(|lock| lock.account.clone());
    for skip in (0..MOST_SEARCHED).step_by(OPENED_AT_ONCE as usize) {
        let locks = lane.locks(tenant, login, skip, OPENED_AT_ONCE).await?;
        if locks.is_empty() {
            break;
        }
        let holds_it = |lock: &Lock| lock.account.contains(part.as_str()) && Some(&lock.account) != exact.as_ref();
        found.extend(locks.into_iter().filter(holds_it));
    }
    Ok(found)
}

pub(super) async fn unlock_account(
    access: Access<Support>,
    lane: Data<Lane>,
    Name(login): Name,
    body: Body,
) -> Result<()> {
    checked_login(&access.db, access.tenant.id, &login).await?;
    let Unlock { account } = body.json().await?;
    let account = Account::named(&account).ok_or_else(|| Error::field("/account", "must not be blank"))?;
    let tenant = rules::in_redis(&lane, &access.tenant).await?;
    let mut change = access.change().await?;
    Effect::Begun.note();
    lane.unlock(&tenant, &login, &account).await?;
    change.record("login.unlock", &login, format!("Unlocked an account at login `{login}`")).about(subject(&account));
    commit(change).await
}

/// Forgets the failures, locks and familiar addresses of the account that a user is, or those of a network.
/// Redis cannot take that back, so it comes last in its change.
pub async fn erase(change: &Change, lane: &Lane, caller: &Subject) -> Result<()> {
    let account = if let Subject::User(name) = caller { Account::named(name) } else { None };
    if let Some(account) = &account {
        db::subjects::erase(change, Some(&subject(account))).await?;
    }
    if db::versions::live(change, change.tenant().id).await?.policy.logins.is_empty() {
        return Ok(());
    }
    let tenant = rules::in_redis(lane, change.tenant()).await?;
    Effect::Begun.note();
    match (caller, account) {
        (Subject::Network(network), _) => lane.erase_address(&tenant, *network).await?,
        (_, Some(account)) => lane.erase_account(&tenant, &account).await?,
        _ => {}
    }
    Ok(())
}
