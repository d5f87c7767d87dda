//! Locked accounts. They are in Redis alone, so these calls need it.

use super::{LoginPath, live_policy};
use crate::{
    control::{Control, change::Change, time},
    http::{Access, Body, Effect, Error, Paging, Query, Result, Standing, Support},
};
use actix_web::{
    HttpResponse, get, post,
    web::{Data, Json, Path},
};
use api::{AccountLock, LockQuery, Page, PageQuery, Unlock};
use limiter::logins::{Account, Lock};
use policy::Subject;

/// How the audit log knows an account, so that erasing the user reaches it.
fn subject(account: &Account) -> Subject {
    Subject::User(account.as_str().into())
}

/// List locked accounts
///
/// The last to end come first. A name here is one that somebody typed: the account need not exist.
#[utoipa::path(tag = "Logins", params(PageQuery, LockQuery), responses((status = 200, body = Page<AccountLock>)))]
#[get("/tenants/{tenant}/logins/{name}/locks")]
pub(super) async fn list_locks(
    control: Data<Control>,
    access: Access<Support>,
    login: Path<LoginPath>,
    paging: Paging,
    query: Query<LockQuery>,
) -> Result<Json<Page<AccountLock>>> {
    let (login, tenant) = (login.find(&control, &access).await?, control.live_tenant(&access.tenant.slug).await?);
    let skip = paging.number()?.unwrap_or(0).clamp(0, i32::MAX.into());
    let locks = match query.account.as_deref().and_then(Account::named) {
        Some(account) => Vec::from_iter(control.lane.lock_of(&tenant, login, &account).await?),
        None => control.lane.locks(&tenant, login, skip as isize, paging.rows() as isize).await?,
    };
    let shown = |Lock { account, until, for_unfamiliar, familiar_addresses }| AccountLock {
        account,
        until: time(until),
        for_unfamiliar,
        familiar_addresses,
    };
    Ok(paging.page(locks.into_iter().map(shown).collect(), |_| skip + paging.rows() - 1))
}

/// Unlock an account
///
/// Its locks are lifted and its failures forgotten, at once on every limiter. It need not be locked.
#[utoipa::path(tag = "Logins", request_body = Unlock, responses((status = 204)))]
#[post("/tenants/{tenant}/logins/{name}/unlock")]
pub(super) async fn unlock_account(
    control: Data<Control>,
    access: Access<Support>,
    login: Path<LoginPath>,
    body: Body,
) -> Result<HttpResponse> {
    let (login, Unlock { account }) = (login.find(&control, &access).await?, body.json().await?);
    let account = Account::named(&account).ok_or_else(|| Error::field("/account", "must not be blank"))?;
    let tenant = control.live_tenant(&access.tenant.slug).await?;
    let unlocked = control.change(&access, async |change| {
        Effect::Begun.note();
        control.lane.unlock(&tenant, login, &account).await?;
        change
            .record("login.unlock", login, format!("Unlocked an account at login `{login}`"))
            .about(subject(&account));
        Ok(HttpResponse::NoContent().finish())
    });
    unlocked.await
}

/// If the caller is a user, forgets the account of that name: its failures, locks and familiar addresses.
pub async fn erase(control: &Control, standing: &Standing, change: &mut Change<'_>, caller: &Subject) -> Result<()> {
    let Subject::User(name) = caller else { return Ok(()) };
    let Some(account) = Account::named(name) else { return Ok(()) };
    let delete = sqlx::query("DELETE FROM subjects WHERE tenant_id = $1 AND name = $2");
    delete.bind(standing.tenant.id).bind(subject(&account).to_string()).execute(&mut *change.tx).await?;
    if !live_policy(control, standing).await?.logins.is_empty() {
        control.lane.erase_account(&*control.live_tenant(&standing.tenant.slug).await?, &account).await?;
    }
    Ok(())
}
