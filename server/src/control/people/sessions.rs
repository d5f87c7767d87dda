//! Signing in and out. The cookie holds a signed token that names a row, so that deleting the row
//! really ends the session.

use super::{browsers, passwords, throttle, users};
use crate::{
    control::{Control, random_token},
    http::{Actor, Body, Error, Result, SESSION_COOKIE, Who},
};
use actix_web::{
    HttpRequest, HttpResponse,
    cookie::{Cookie, SameSite, time::Duration},
    delete, get, post, put,
    web::{Data, Json},
};
use api::{Credentials, PasswordChange, Session, SignInOptions};
use chrono::{DateTime, TimeDelta, Utc};
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

const HOURS: i64 = 12;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .service(get_sign_in_options)
        .service(sign_in)
        .service(get_session)
        .service(sign_out)
        .service(change_password);
}

#[derive(Serialize, Deserialize)]
struct Claims {
    sid: String,
    exp: i64,
}

/// A cookie that scripts cannot read. Without a lifetime it removes itself.
pub(super) fn cookie(control: &Control, name: &str, value: String, lifetime: Duration) -> Cookie<'static> {
    let secure = control.settings.public_url.starts_with("https:");
    Cookie::build(name.to_owned(), value)
        .path("/")
        .http_only(true)
        .secure(secure)
        .same_site(SameSite::Lax)
        .max_age(lifetime)
        .finish()
}

/// Starts a session for a user who has proved who they are.
pub(super) async fn start(control: &Control, user: i64) -> Result<(Actor, Cookie<'static>)> {
    let (id, expires_at) = (random_token(), Utc::now() + TimeDelta::hours(HOURS));
    let insert = sqlx::query(
        "WITH seen AS (UPDATE users SET last_sign_in_at = now() WHERE id = $2) INSERT INTO sessions VALUES ($1, $2, $3)",
    );
    insert.bind(&id).bind(user).bind(expires_at).execute(&control.db).await?;
    let key = EncodingKey::from_secret(&control.keyring.derive("sessions")).map_err(Error::internal)?;
    let token = jsonwebtoken::encode(&Header::default(), &Claims { sid: id, exp: expires_at.timestamp() }, &key)
        .map_err(Error::internal)?;
    let actor = resume(control, &token).await?.ok_or(Error::forbidden("This account is disabled."))?;
    tracing::info!(user = actor.name, "signed in");
    Ok((actor, cookie(control, SESSION_COOKIE, token, Duration::hours(HOURS))))
}

/// [`start`], as the answer to a call. A browser that has given the password is known from then on.
pub(super) async fn respond_signed_in(control: &Control, user: i64, gave_password: bool) -> Result<HttpResponse> {
    let (actor, cookie) = start(control, user).await?;
    let mut response = HttpResponse::Ok();
    if gave_password {
        response.cookie(browsers::mark(control, user).await?);
    }
    Ok(response.cookie(cookie).json(describe(control, actor).await?))
}

pub async fn resume(control: &Control, token: &str) -> Result<Option<Actor>> {
    let verified = control.keyring.derive_all("sessions").find_map(|key| {
        jsonwebtoken::decode::<Claims>(token, &DecodingKey::from_secret(&key).ok()?, &Validation::default()).ok()
    });
    let Some(token) = verified else { return Ok(None) };
    let found: Option<(i64, String, bool, DateTime<Utc>)> = sqlx::query_as(
        "SELECT user_id, email, operator, expires_at FROM sessions JOIN users ON users.id = user_id
         WHERE sessions.id = $1 AND expires_at > now() AND NOT disabled",
    )
    .bind(&token.claims.sid)
    .fetch_optional(&control.db)
    .await?;
    Ok(found.map(|(id, name, operator, end)| Actor {
        name,
        operator,
        who: Who::User { id, session: token.claims.sid },
        expires_at: Some(end),
    }))
}

async fn describe(control: &Control, actor: Actor) -> Result<Session> {
    let user = if let Some(id) = actor.user_id() { Some(users::find(&control.db, id).await?) } else { None };
    let Actor { name, operator, expires_at, .. } = actor;
    Ok(Session {
        name,
        operator,
        user,
        expires_at,
        limiter_url: control.settings.limiter_url.clone(),
        release: env!("CARGO_PKG_VERSION").into(),
    })
}

fn session_of(actor: &Actor) -> Result<(i64, &str)> {
    if let Who::User { id, session } = &actor.who {
        Ok((*id, session))
    } else {
        Err(Error::forbidden("This is for a person who is signed in, not for a key."))
    }
}

/// List the ways to sign in
#[utoipa::path(tag = "Signing in", security(()), responses((status = 200, body = SignInOptions)))]
#[get("/sign-in-options")]
async fn get_sign_in_options(control: Data<Control>) -> Json<SignInOptions> {
    Json(SignInOptions { single_sign_on: control.settings.sso.is_some() })
}

/// Sign in
///
/// Sets the dashboard's cookie, for 12 hours.
#[utoipa::path(tag = "Signing in", security(()), request_body = Credentials, responses((status = 200, body = Session)))]
#[post("/session")]
async fn sign_in(control: Data<Control>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let Credentials { email, password } = body.anonymous_json().await?;
    let user = throttle::try_password(&control, &request, &email, &password).await?;
    respond_signed_in(&control, user.ok_or(Error::unauthorized("The mail address or the password is wrong."))?, true)
        .await
}

/// Say who is calling
#[utoipa::path(tag = "Signing in", responses((status = 200, body = Session)))]
#[get("/session")]
async fn get_session(control: Data<Control>, actor: Actor) -> Result<Json<Session>> {
    describe(&control, actor).await.map(Json)
}

/// Sign out
#[utoipa::path(tag = "Signing in", responses((status = 204)))]
#[delete("/session")]
async fn sign_out(control: Data<Control>, actor: Actor) -> Result<HttpResponse> {
    sqlx::query("DELETE FROM sessions WHERE id = $1").bind(session_of(&actor)?.1).execute(&control.db).await?;
    Ok(HttpResponse::NoContent().cookie(cookie(&control, SESSION_COOKIE, String::new(), Duration::ZERO)).finish())
}

/// Change your password
///
/// Ends your other sessions.
#[utoipa::path(tag = "Signing in", request_body = PasswordChange, responses((status = 204)))]
#[put("/session/password")]
async fn change_password(
    control: Data<Control>,
    actor: Actor,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse> {
    let (user, session) = session_of(&actor)?;
    let PasswordChange { current_password, new_password } = body.json().await?;
    throttle::try_password(&control, &request, &actor.name, &current_password)
        .await?
        .ok_or(Error::field("/current_password", "is wrong"))?;
    let hash = passwords::hash("/new_password", &new_password).await?;
    control
        .change_as(&actor, async |change| {
            users::set_password(change, user, Some(hash), Some(session), "Changed their password").await
        })
        .await?;
    Ok(HttpResponse::NoContent().cookie(browsers::mark(&control, user).await?).finish())
}
