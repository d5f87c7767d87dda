//! Single sign-on through OpenID Connect: the authorisation code flow, with PKCE.
//!
//! The provider says who someone is, never what they may do: they need an account or an invitation.

mod person;
mod provider;

pub use provider::Provider;

use super::{links::OpenLink, sessions, throttle, users};
use crate::{
    control::Control,
    http::{Actor, Body, Error, Query, Result},
};
use actix_web::{HttpRequest, HttpResponse, cookie::time::Duration, get, http::header, post, web::Data};
use api::{Redirect, SsoFailure, SsoStart};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, TimeDelta, Utc};
use person::Person;
use provider::Proofs;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

const COOKIE: &str = "tidegate_sso";
const MINUTES: i64 = 10;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(start_single_sign_on).service(finish_single_sign_on);
}

/// What the browser carries to the provider and back, sealed in a cookie.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    #[serde(flatten)]
    proofs: Proofs,
    next: String,
    invitation: Option<String>,
    expires_at: DateTime<Utc>,
}

fn callback_url(control: &Control) -> String {
    format!("{}/api/v1/sso/callback", control.settings.public_url)
}

/// Begin single sign-on
///
/// Send the browser to the URL in the answer.
#[utoipa::path(tag = "Signing in", security(()), request_body = SsoStart, responses((status = 200, body = Redirect)))]
#[post("/sso")]
async fn start_single_sign_on(control: Data<Control>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let provider = control.settings.sso.as_ref().ok_or(Error::not_found("provider for single sign-on"))?;
    throttle::admit(&control, &request, "/sso").await?;
    let SsoStart { next, invitation } = body.anonymous_json().await?;
    let (url, state, proofs) = provider.begin(&callback_url(&control)).await.map_err(|error| {
        Error::unavailable("The single sign-on provider cannot be reached.").because(format_args!("{error:#}"))
    })?;

    // Only a path of ours, or the link would be a way to send people anywhere.
    let is_own_path = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.len() < 1_000
            && path.bytes().all(|b| b.is_ascii_graphic() && b != b'\\')
    };
    let attempt = Attempt {
        state,
        proofs,
        next: next.filter(is_own_path).unwrap_or("/".into()),
        invitation: invitation.filter(|token| token.len() < 100),
        expires_at: Utc::now() + TimeDelta::minutes(MINUTES),
    };
    let sealed =
        BASE64_URL_SAFE_NO_PAD.encode(control.keyring.seal(COOKIE.as_bytes(), json!(attempt).to_string().into()));
    Ok(HttpResponse::Ok()
        .cookie(sessions::cookie(&control, COOKIE, sealed, Duration::minutes(MINUTES)))
        .json(Redirect { url: url.into() }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Callback {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

/// Finish single sign-on
///
/// The provider sends the browser here.
#[utoipa::path(tag = "Signing in", security(()), params(Callback), responses((status = 303)))]
#[get("/sso/callback")]
async fn finish_single_sign_on(
    control: Data<Control>,
    request: HttpRequest,
    Query(callback): Query<Callback>,
) -> Result<HttpResponse> {
    let provider = control.settings.sso.as_ref().ok_or(Error::not_found("provider for single sign-on"))?;
    let mut response = HttpResponse::SeeOther();
    response.cookie(sessions::cookie(&control, COOKIE, String::new(), Duration::ZERO));
    let location = match finish(&control, provider, &request, callback).await? {
        Ok((user, next)) => {
            response.cookie(sessions::start(&control, user).await?.1);
            next
        }
        Err(failure) => format!("/sign-in?error={}", json!(failure).as_str().unwrap_or_default()),
    };
    Ok(response.insert_header((header::LOCATION, location)).finish())
}

async fn finish(
    control: &Control,
    provider: &Provider,
    request: &HttpRequest,
    callback: Callback,
) -> Result<Result<(i64, String), SsoFailure>> {
    let sealed = request.cookie(COOKIE).and_then(|cookie| BASE64_URL_SAFE_NO_PAD.decode(cookie.value()).ok());
    let attempt = sealed
        .and_then(|sealed| serde_json::from_slice::<Attempt>(&control.keyring.open(COOKIE.as_bytes(), &sealed)?).ok());
    let Some(attempt) =
        attempt.filter(|attempt| Some(&attempt.state) == callback.state.as_ref() && attempt.expires_at > Utc::now())
    else {
        return Ok(Err(SsoFailure::Expired));
    };
    throttle::admit(control, request, "/sso").await?;
    let Some(code) = callback.code else {
        tracing::warn!(
            error = callback.error,
            reason = callback.error_description,
            "the provider refused a single sign-on"
        );
        return Ok(Err(SsoFailure::Refused));
    };
    match provider.identify(&callback_url(control), code, attempt.proofs).await {
        Ok(person) => {
            Ok(account_of(control, &person, attempt.invitation.as_deref()).await?.map(|user| (user, attempt.next)))
        }
        Err(error) => {
            tracing::warn!(error = format!("{error:#}"), "single sign-on failed");
            Ok(Err(SsoFailure::Refused))
        }
    }
}

#[derive(sqlx::FromRow)]
struct Account {
    id: i64,
    email: String,
    operator: bool,
    disabled: bool,
    unproven: bool,
    sso_identity: Option<String>,
}

async fn account_of(control: &Control, person: &Person, invitation: Option<&str>) -> Result<Result<i64, SsoFailure>> {
    let link = if let Some(token) = invitation { OpenLink::find(control, token).await? } else { None };
    let (mut addresses, invited) = (person.addresses(), link.as_ref().map(|link| link.email.clone()));
    // Whoever holds an operator's link could set the account's password, so they need no word of the provider's.
    let granted = link.as_ref().filter(|link| link.tenant_id.is_none()).map(|link| link.email.clone());
    if addresses.is_empty() {
        addresses.extend(granted.clone());
    }
    let query = sqlx::query_as(
        "SELECT * FROM users WHERE sso_identity = $1 OR email = ANY($2)
         ORDER BY sso_identity IS NOT DISTINCT FROM $1 DESC, array_position($2, email) LIMIT 1",
    );
    let account: Option<Account> = query.bind(&person.identity).bind(&addresses).fetch_optional(&control.db).await?;
    let email = account.as_ref().map(|account| account.email.clone());
    let Some(email) = &email.or(invited.filter(|email| addresses.contains(email))) else {
        return Ok(Err(if addresses.is_empty() { SsoFailure::Unverified } else { SsoFailure::NoAccount }));
    };
    let (link, is_verified) = (link.filter(|link| link.email == *email), person.verified.contains(email));
    let (actor, is_granted) = (Actor::system(email), granted.as_ref() == Some(email));
    let is_of_issuer = |identity: &str| identity.split(' ').next() == person.identity.split(' ').next();

    let user = control.change_as(&actor, async |change| {
        let user = match &account {
            Some(Account { disabled: true, .. }) => return Ok(Err(SsoFailure::NoAccount)),
            Some(Account { id, sso_identity: Some(known), .. }) if *known == person.identity => *id,
            // The provider has given the address to somebody else. One who merely claimed it does not keep its owner out.
            Some(Account { sso_identity: Some(known), unproven: false, .. }) if is_of_issuer(known) && !is_granted => {
                return Ok(Err(SsoFailure::NoAccount));
            }
            Some(_) if !is_verified && !is_granted => return Ok(Err(SsoFailure::Unverified)),
            Some(Account { id, operator, .. }) => {
                // Any tenant's admin can make an account for any address, so its password may be another's.
                if !operator {
                    users::set_password(change, *id, None, None, "Moved to single sign-on").await?;
                }
                *id
            }
            None => users::create(change, email, None, false).await?,
        };
        // An invitation's sender could use it themself, under an address that the provider has not verified.
        sqlx::query("UPDATE users SET sso_identity = $2, unproven = (unproven OR $3) AND NOT $4 WHERE id = $1")
            .bind(user)
            .bind(&person.identity)
            .bind(account.is_none())
            .bind(is_verified)
            .execute(&mut *change.tx)
            .await?;
        match link {
            Some(link) if link.tenant_id.is_some() => link.redeem(change, user).await?,
            _ => _ = sqlx::query("DELETE FROM links WHERE user_id = $1").bind(user).execute(&mut *change.tx).await?,
        }
        Ok(Ok(user))
    });
    user.await
}
