//! What guards a tenant's logins: counts, locks, and the switch that challenges unfamiliar addresses.

pub mod counts;
mod locks;
pub mod switch;

pub(super) use locks::erase;

use super::{
    Control, policies,
    traffic::range::{self, GRAINS, Range},
};
use crate::http::{Access, Body, Checks, Editor, Error, Paging, Query, Result, Standing, Viewer};
use actix_web::{
    delete, get, put,
    web::{Data, Json, Path},
};
use api::{ChallengeCause, ChallengeRequest, LoginCounts, LoginSeries, LoginSeriesQuery, LoginStatus, Page, PageQuery};
use policy::Policy;
use serde::Deserialize;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_logins).service(get_login_series).service(start_challenging).service(stop_challenging);
    config.service(locks::list_locks).service(locks::unlock_account);
}

#[derive(Deserialize)]
struct LoginPath {
    name: String,
}

impl LoginPath {
    /// The name, if the live policy has such a login.
    async fn find(&self, control: &Control, standing: &Standing) -> Result<&str> {
        let found = live_policy(control, standing).await?.login(&self.name).is_some();
        found.then_some(&*self.name).ok_or_else(|| Error::not_found(format_args!("login `{}`", self.name)))
    }
}

async fn live_policy(control: &Control, standing: &Standing) -> Result<Policy> {
    Ok(policies::live(&mut *control.db.acquire().await?, standing.tenant.id).await?.1)
}

/// Without Redis it still tells what Postgres knows.
async fn statuses(control: &Control, standing: &Standing, names: &[&str]) -> Result<Vec<LoginStatus>> {
    let (mut tenant, mut statuses) = (control.live_tenant(&standing.tenant.slug).await.ok(), Vec::new());
    for name in names {
        let locked_accounts = match &tenant {
            Some(tenant) => control.lane.count_locks(tenant, name).await.ok(),
            None => None,
        };
        tenant = tenant.filter(|_| locked_accounts.is_some());
        let challenging = switch::causes(&control.db, standing.tenant.id, name).await?;
        statuses.push(LoginStatus { name: name.to_string(), locked_accounts, challenging });
    }
    Ok(statuses)
}

/// List logins, and how each stands
///
/// Their settings are in the policy's `logins`.
#[utoipa::path(tag = "Logins", params(PageQuery), responses((status = 200, body = Page<LoginStatus>)))]
#[get("/tenants/{tenant}/logins")]
async fn list_logins(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
) -> Result<Json<Page<LoginStatus>>> {
    let policy = live_policy(&control, &access).await?;
    let Page { items, next } = paging.slice(policy.logins.iter().map(|login| &*login.name))?.0;
    Ok(Json(Page { items: statuses(&control, &access, &items).await?, next }))
}

/// Get a login's counts over time
#[utoipa::path(tag = "Logins", params(LoginSeriesQuery), responses((status = 200, body = LoginSeries)))]
#[get("/tenants/{tenant}/logins/{name}/series")]
async fn get_login_series(
    control: Data<Control>,
    access: Access<Viewer>,
    login: Path<LoginPath>,
    query: Query<LoginSeriesQuery>,
) -> Result<Json<LoginSeries>> {
    let (login, span) = (login.find(&control, &access).await?, Range::asked(query.from, query.to)?);
    let (start, step, length) = span.buckets();
    let grain = GRAINS.into_iter().rfind(|grain| step % grain == 0).unwrap_or(range::MINUTE);
    let (from, to) = (range::at(start), range::at(span.to));
    let (mut buckets, mut total) = (vec![LoginCounts::default(); length], LoginCounts::default());
    for row in counts::read(&control.db, access.tenant.id, login, grain, from, to).await? {
        buckets[((row.at.timestamp() - start) / step) as usize] += row.counts;
        total += row.counts;
    }
    Ok(Json(LoginSeries { from, step_seconds: step, buckets, total }))
}

/// Challenge every attempt from an unfamiliar address
///
/// An address is familiar to the accounts that it has signed in to in the last 30 days.
#[utoipa::path(tag = "Logins", request_body = ChallengeRequest, responses((status = 200, body = LoginStatus)))]
#[put("/tenants/{tenant}/logins/{name}/challenge")]
async fn start_challenging(
    control: Data<Control>,
    access: Access<Editor>,
    login: Path<LoginPath>,
    body: Body,
) -> Result<Json<LoginStatus>> {
    let (login, ChallengeRequest { expires_at }) = (login.find(&control, &access).await?, body.json().await?);
    let mut checks = Checks::default();
    checks.future("/expires_at", expires_at);
    checks.finish()?;
    control
        .change(&access, async |change| switch::start(change, login, ChallengeCause::Manual, expires_at).await)
        .await?;
    Ok(Json(statuses(&control, &access, &[login]).await?.remove(0)))
}

/// Stop challenging every unfamiliar address
///
/// This also ends the challenge that a spike began. The login's own thresholds go on.
#[utoipa::path(tag = "Logins", responses((status = 200, body = LoginStatus)))]
#[delete("/tenants/{tenant}/logins/{name}/challenge")]
async fn stop_challenging(
    control: Data<Control>,
    access: Access<Editor>,
    login: Path<LoginPath>,
) -> Result<Json<LoginStatus>> {
    let login = login.find(&control, &access).await?;
    control.change(&access, async |change| switch::end(change, login, None).await).await?;
    Ok(Json(statuses(&control, &access, &[login]).await?.remove(0)))
}
