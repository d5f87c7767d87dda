//! One-time links: an invitation to a tenant, or leave to set a password.
//!
//! A tenant's admin sees the links that they make, so an invitation never opens an account that
//! exists: for that, its owner must prove who they are.

use super::{
    Sessions,
    accounts::{self, PasswordChange},
    passwords,
};
use crate::{
    control::{access::Authenticated, reconciler::commit, settings::Settings},
    error::{Error, Result},
    http::{Body, Reply, Routes},
    random_token,
};
use actix_web::{HttpRequest, web::Data};
use api::{InvitedTo, LinkAcceptance, LinkDetails, LinkToken, Role, Session, endpoints};
use chrono::{TimeDelta, Utc};
use db::{
    Actor, Change, Db, Global, UserId,
    links::{Link, NewLink},
    users::Credentials,
};
use limiter::hash_key;
use serde_json::json;

const INVITATION_LASTS: TimeDelta = TimeDelta::days(7);
const PASSWORD_LINK_LASTS: TimeDelta = TimeDelta::days(2);

pub(super) fn routes(routes: &mut Routes) {
    routes.on::<endpoints::InspectLink>().to(inspect_link);
    routes.on::<endpoints::AcceptLink>().to(accept_link);
}

/// What is stored of a new link, and what is handed out.
fn mint<'a>(settings: &Settings, email: &'a str, lasts: TimeDelta) -> (NewLink<'a>, api::Link) {
    let (token, expires_at) = (random_token(), Utc::now() + lasts);
    // As the fragment, the token reaches no server's log.
    let url = format!("{}/join#{token}", settings.public_url);
    (NewLink { token_hash: hash_key(&token), email, expires_at }, api::Link { url, expires_at })
}

pub(super) async fn invite(change: &Change, settings: &Settings, email: &str, role: Role) -> Result<api::Link> {
    let (stored, link) = mint(settings, email, INVITATION_LASTS);
    db::links::invite(change, &stored, role).await?;
    Ok(link)
}

pub(super) async fn offer_password(change: &Change<Global>, settings: &Settings, user: UserId) -> Result<api::Link> {
    let email = db::users::account_of(change, user).await?.email;
    let (stored, link) = mint(settings, &email, PASSWORD_LINK_LASTS);
    db::links::offer_password(change, &stored, user).await?;
    Ok(link)
}

pub(super) async fn find(db: &Db, token: &str) -> Result<Option<Link>> {
    Ok(db::links::find(db, hash_key(token.trim())).await?)
}

fn sets_password(link: &Link) -> bool {
    link.invitation.is_none() || link.account.is_none()
}

async fn has_password(db: &Db, link: &Link) -> Result<bool> {
    let Some(user) = link.account else { return Ok(false) };
    Ok(db::users::find(db, user).await?.has_password)
}

/// Uses an invitation up, makes the user a member, and commits.
pub(super) async fn join(change: Change<Global>, link: &Link, role: Role, user: UserId) -> Result<()> {
    let mut change = db::links::accept(change, link).await?;
    db::members::add(&change, user, role).await?;
    let summary = format!("{} joined as {}", link.email, role.as_str());
    change.record("member.join", &link.email, summary).after(json!({"role": role}));
    commit(change).await
}

async fn inspect_link(sessions: Data<Sessions>, request: HttpRequest, body: Body) -> Result<LinkDetails> {
    sessions.throttle.admit(&request, "/link").await?;
    let LinkToken { token } = body.anonymous_json().await?;
    let link = find(&sessions.db, &token).await?.ok_or_else(db::links::spent)?;
    let mut invitation = None;
    if let Some((id, role)) = link.invitation {
        let tenant = db::tenants::find(&sessions.db, &db::tenants::by_id(&sessions.db, id).await?, role).await?;
        invitation = Some(InvitedTo { tenant: tenant.slug, tenant_name: tenant.name, role });
    }
    let has_password = has_password(&sessions.db, &link).await?;
    Ok(LinkDetails { sets_password: sets_password(&link), has_password, email: link.email, invitation })
}

async fn accept_link(
    sessions: Data<Sessions>,
    request: HttpRequest,
    signed_in: Option<Authenticated>,
    body: Body,
) -> Result<Reply<Session>> {
    sessions.throttle.admit(&request, "/link").await?;
    let LinkAcceptance { token, password } = body.anonymous_json().await?;
    let link = find(&sessions.db, &token).await?.ok_or_else(db::links::spent)?;
    let password = password.unwrap_or_default();
    let owner = signed_in.map(|caller| caller.actor);
    let owner = owner.filter(|actor| !sets_password(&link) && actor.user_id() == link.account);
    let mut password_hash = None;
    if sets_password(&link) {
        password_hash = Some(passwords::hash("/password", &password).await?);
    } else if owner.is_none() && sessions.try_password(&request, &link.email, &password).await?.is_none() {
        let detail = format!("must be the password of {}, which has an account already", link.email);
        return Err(Error::field("/password", detail));
    }

    let gave_password = owner.is_none();
    let mut change = sessions.db.global_change(&owner.unwrap_or(Actor::system(&link.email))).await?;
    let user = match (link.account, password_hash) {
        (Some(user), None) => user,
        (Some(user), Some(hash)) => {
            db::links::use_up(&change, &link).await?;
            accounts::set_password(&mut change, user, PasswordChange::ByLink(hash)).await?;
            user
        }
        (None, password_hash) => {
            let credentials = Credentials { password_hash, sso_identity: None, unproven: true };
            accounts::create(&mut change, &link.email, false, credentials).await?
        }
    };
    match link.invitation {
        Some((_, role)) => join(change, &link, role, user).await?,
        None => commit(change).await?,
    }
    sessions.sign_in(user, gave_password).await
}
