//! One-time links: an invitation to a tenant, or leave to set a password.
//!
//! A tenant's admin sees the links that they make, so an invitation never opens an account that
//! exists: for that, its owner must prove who they are.

use super::{passwords, sessions, throttle, users};
use crate::{
    control::{Control, change::Change, random_token},
    http::{Actor, Body, Error, Result, TenantRef},
};
use actix_web::{
    HttpRequest, HttpResponse, post,
    web::{Data, Json},
};
use api::{InvitedTo, Link, LinkAcceptance, LinkDetails, LinkToken, Role, Session};
use chrono::{TimeDelta, Utc};
use limiter::hash_key;
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(inspect_link).service(accept_link);
}

pub(super) enum Purpose {
    Invitation { tenant: i64, role: Role },
    Password { user: i64 },
}

pub(super) async fn issue(control: &Control, change: &mut Change<'_>, email: &str, purpose: Purpose) -> Result<Link> {
    let (tenant, role, user, days) = match purpose {
        Purpose::Invitation { tenant, role } => (Some(tenant), Some(role), None, 7),
        Purpose::Password { user } => (None, None, Some(user), 2),
    };
    let (token, expires_at) = (random_token(), Utc::now() + TimeDelta::days(days));
    let insert = sqlx::query(
        "WITH replaced AS (DELETE FROM links WHERE email = $2 AND tenant_id = $3)
         INSERT INTO links (token_hash, email, tenant_id, role, user_id, created_by, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)",
    );
    insert
        .bind(hash_key(&token))
        .bind(email)
        .bind(tenant)
        .bind(role)
        .bind(user)
        .bind(&change.actor.name)
        .bind(expires_at)
        .execute(&mut *change.tx)
        .await?;
    // As the fragment, the token reaches no server's log.
    Ok(Link { url: format!("{}/join#{token}", control.settings.public_url), expires_at })
}

/// A link is only as good as its author's standing, or whoever is shut out could let themself back in.
pub async fn void_links_by(change: &mut Change<'_>, author: &str) -> Result<()> {
    sqlx::query("DELETE FROM links WHERE created_by = $1").bind(author).execute(&mut *change.tx).await?;
    Ok(())
}

/// A link that can still be used.
#[derive(sqlx::FromRow)]
pub(super) struct OpenLink {
    id: i64,
    pub email: String,
    pub tenant_id: Option<i64>,
    role: Option<Role>,
    /// The account with that address, if there is one.
    account: Option<i64>,
}

fn spent() -> Error {
    Error::not_found("such link. It may have been used, withdrawn or have expired; ask for a new one")
}

impl OpenLink {
    pub async fn find(control: &Control, token: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as(
            "SELECT links.*, users.id AS account FROM links LEFT JOIN users USING (email) WHERE token_hash = $1 AND expires_at > now()",
        );
        Ok(query.bind(hash_key(token.trim())).fetch_optional(&control.db).await?)
    }

    fn sets_password(&self) -> bool {
        self.tenant_id.is_none() || self.account.is_none()
    }

    /// Uses the link up and, if it is an invitation, makes the user a member.
    pub async fn redeem(&self, change: &mut Change<'_>, user: i64) -> Result<()> {
        sqlx::query("DELETE FROM links WHERE id = $1 RETURNING 1")
            .bind(self.id)
            .fetch_optional(&mut *change.tx)
            .await?
            .ok_or_else(spent)?;
        let (Some(tenant), Some(role)) = (self.tenant_id, self.role) else { return Ok(()) };
        let tenant: TenantRef = sqlx::query_as("SELECT id, slug, salt FROM tenants WHERE id = $1")
            .bind(tenant)
            .fetch_one(&mut *change.tx)
            .await?;
        change.enter(&tenant).await?;
        let insert =
            sqlx::query("INSERT INTO members (tenant_id, user_id, role) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert.bind(tenant.id).bind(user).bind(role).execute(&mut *change.tx).await?;
        change
            .record("member.join", &self.email, format!("{} joined as {}", self.email, role.as_str()))
            .after(json!({"role": role}));
        Ok(())
    }
}

/// See what a one-time link is for
#[utoipa::path(tag = "Signing in", security(()), request_body = LinkToken, responses((status = 200, body = LinkDetails)))]
#[post("/links/inspect")]
async fn inspect_link(control: Data<Control>, request: HttpRequest, body: Body) -> Result<Json<LinkDetails>> {
    throttle::admit(&control, &request, "/link").await?;
    let link = OpenLink::find(&control, &body.anonymous_json::<LinkToken>().await?.token).await?.ok_or_else(spent)?;
    let tenant = sqlx::query_as("SELECT slug, name FROM tenants WHERE id = $1")
        .bind(link.tenant_id)
        .fetch_optional(&control.db)
        .await?;
    let invitation = tenant.zip(link.role).map(|((tenant, tenant_name), role)| InvitedTo { tenant, tenant_name, role });
    Ok(Json(LinkDetails { sets_password: link.sets_password(), email: link.email, invitation }))
}

/// Use a one-time link, and sign in
#[utoipa::path(tag = "Signing in", security(()), request_body = LinkAcceptance, responses((status = 200, body = Session)))]
#[post("/links/accept")]
async fn accept_link(
    control: Data<Control>,
    request: HttpRequest,
    signed_in: Option<Actor>,
    body: Body,
) -> Result<HttpResponse> {
    throttle::admit(&control, &request, "/link").await?;
    let LinkAcceptance { token, password } = body.anonymous_json().await?;
    let link = OpenLink::find(&control, &token).await?.ok_or_else(spent)?;
    let password = password.unwrap_or_default();
    let (mut hash, mut gave_password) = (None, true);
    if link.sets_password() {
        hash = Some(passwords::hash("/password", &password).await?);
    } else if signed_in.and_then(|actor| actor.user_id()) == link.account {
        gave_password = false;
    } else {
        let wrong =
            Error::field("/password", format!("must be the password of {}, which has an account already", link.email));
        throttle::try_password(&control, &request, &link.email, &password).await?.ok_or(wrong)?;
    }
    let actor = Actor::system(&link.email);
    let user = control.change_as(&actor, async |change| {
        let user = if let Some(account) = link.account {
            account
        } else {
            users::create(change, &link.email, hash.take(), false).await?
        };
        link.redeem(change, user).await?;
        if hash.is_some() {
            users::set_password(change, user, hash, None, "Set a password by a link").await?;
        }
        Ok(user)
    });
    sessions::respond_signed_in(&control, user.await?, gave_password).await
}
