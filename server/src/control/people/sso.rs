//! Single sign-on through OpenID Connect: the authorisation code flow, with PKCE.
//!
//! The provider says who someone is, never what they may do: they need an account or an invitation.

use super::{links::OpenLink, sessions, throttle, users};
use crate::{
    control::Control,
    http::{Actor, Body, Error, Query, Result},
};
use actix_web::{HttpRequest, HttpResponse, cookie::time::Duration, get, http::header, post, web::Data};
use anyhow::Context;
use api::{Redirect, SsoFailure, SsoStart};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, TimeDelta, Utc};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, IssuerUrl,
    Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

const COOKIE: &str = "tidegate_sso";
const MINUTES: i64 = 10;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(start_single_sign_on).service(finish_single_sign_on);
}

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The operator names it, so unlike a tenant's URL it may be on the private network.
pub struct Provider {
    issuer: IssuerUrl,
    id: ClientId,
    secret: Option<ClientSecret>,
    http: reqwest::Client,
}

impl Provider {
    pub fn new(issuer: String, id: String, secret: Option<String>) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(std::time::Duration::from_secs(10))
            .build()?;
        Ok(Self {
            issuer: IssuerUrl::new(issuer).context("--oidc-issuer is not a URL")?,
            id: ClientId::new(id),
            secret: secret.map(ClientSecret::new),
            http,
        })
    }

    /// Discovers the provider anew each time, which is how its keys may rotate.
    async fn client(&self, control: &Control) -> anyhow::Result<Client> {
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &|request| self.send(request)).await?;
        let callback = RedirectUrl::new(format!("{}/api/v1/sso/callback", control.settings.public_url))?;
        Ok(CoreClient::from_provider_metadata(metadata, self.id.clone(), self.secret.clone())
            .set_redirect_uri(callback))
    }

    async fn send(&self, request: openidconnect::HttpRequest) -> reqwest::Result<openidconnect::HttpResponse> {
        let response = self.http.execute(request.try_into()?).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer = openidconnect::HttpResponse::new(response.bytes().await?.into());
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer)
    }

    async fn identify(&self, control: &Control, code: String, attempt: &Attempt) -> anyhow::Result<Person> {
        let client = self.client(control).await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code))?
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone()));
        let tokens = exchange.request_async(&|request| self.send(request)).await?;
        let claims = tokens
            .id_token()
            .context("the provider sent no ID token")?
            .claims(&client.id_token_verifier(), &attempt.nonce)?;
        Ok(Person {
            identity: format!("{} {}", claims.issuer().as_str(), claims.subject().as_str()),
            email: claims.email().map(|email| email.trim().to_lowercase()).unwrap_or_default(),
            verified: claims.email_verified() == Some(true),
        })
    }
}

/// What the browser carries to the provider and back, sealed in a cookie.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    nonce: Nonce,
    verifier: String,
    next: String,
    invitation: Option<String>,
    expires_at: DateTime<Utc>,
}

struct Person {
    identity: String,
    email: String,
    verified: bool,
}

/// Begin single sign-on
///
/// Send the browser to the URL in the answer.
#[utoipa::path(tag = "Signing in", security(()), request_body = SsoStart, responses((status = 200, body = Redirect)))]
#[post("/sso")]
async fn start_single_sign_on(control: Data<Control>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let provider = control.settings.sso.as_ref().ok_or(Error::not_found("provider for single sign-on"))?;
    throttle::admit(&control, &request, "/sso").await?;
    let SsoStart { next, invitation } = body.json().await?;
    let client = provider.client(&control).await;
    let client = client.map_err(|error| {
        Error::unavailable("The single sign-on provider cannot be reached.").because(format_args!("{error:#}"))
    })?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let authorization =
        client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
    let (url, state, nonce) = authorization.add_scope(Scope::new("email".into())).set_pkce_challenge(challenge).url();

    // Only a path of ours, or the link would be a way to send people anywhere.
    let is_own_path = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.len() < 1_000
            && path.bytes().all(|b| b.is_ascii_graphic() && b != b'\\')
    };
    let attempt = Attempt {
        state: state.into_secret(),
        nonce,
        verifier: verifier.into_secret(),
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
    let Some(code) = callback.code else { return Ok(Err(SsoFailure::Refused)) };
    throttle::admit(control, request, "/sso").await?;
    match provider.identify(control, code, &attempt).await {
        Ok(person) => {
            Ok(account_of(control, &person, attempt.invitation.as_deref()).await?.map(|user| (user, attempt.next)))
        }
        Err(error) => {
            tracing::warn!(error = format!("{error:#}"), "single sign-on failed");
            Ok(Err(SsoFailure::Refused))
        }
    }
}

async fn account_of(control: &Control, person: &Person, invitation: Option<&str>) -> Result<Result<i64, SsoFailure>> {
    let query = sqlx::query_as(
        "SELECT id, email, operator, disabled, sso_identity FROM users WHERE sso_identity = $1 OR email = $2
         ORDER BY sso_identity IS NOT DISTINCT FROM $1 DESC LIMIT 1",
    );
    let account: Option<(i64, String, bool, bool, Option<String>)> =
        query.bind(&person.identity).bind(&person.email).fetch_optional(&control.db).await?;
    let email = account.as_ref().map_or(&person.email, |account| &account.1);
    let link = if let Some(token) = invitation { OpenLink::find(control, token).await? } else { None };
    let link = link.filter(|link| link.email == *email);
    let (actor, issuer) = (Actor::system(email), person.identity.split(' ').next());

    let user = control.change_as(&actor, async |change| {
        let user = match &account {
            Some((_, _, _, true, _)) => return Ok(Err(SsoFailure::NoAccount)),
            Some((id, .., Some(known))) if *known == person.identity => *id,
            // The provider has given the address to somebody else.
            Some((.., Some(known))) if known.split(' ').next() == issuer => return Ok(Err(SsoFailure::NoAccount)),
            // An operator's link is as good a proof as the provider's word for the address.
            Some(_) if !person.verified && link.as_ref().is_none_or(|link| link.tenant_id.is_some()) => {
                return Ok(Err(SsoFailure::Unverified));
            }
            Some((id, _, operator, ..)) => {
                // Any tenant's admin can make an account for any address, so its password may be another's.
                if !operator {
                    users::set_password(change, *id, None, None, "Moved to single sign-on").await?;
                }
                *id
            }
            None if link.is_some() => users::create(change, email, None, false).await?,
            None => return Ok(Err(SsoFailure::NoAccount)),
        };
        sqlx::query("UPDATE users SET sso_identity = $2 WHERE id = $1")
            .bind(user)
            .bind(&person.identity)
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
