//! Who is calling, and what they may do. A handler's signature says whom it admits, and the only
//! way to a tenant's id is through [`Access`], so every query arrives scoped.

use super::{Error, Result};
use crate::control::{Control, people::sessions};
use actix_web::{FromRequest, HttpRequest, dev::Payload, http::header, web::Data};
use api::{Role, Source};
use chrono::{DateTime, Utc};
use futures_util::future::LocalBoxFuture;
use limiter::{hash_key, identity::bearer, snapshot::Salt};
use sqlx::PgConnection;
use std::{marker::PhantomData, ops::Deref};

pub const SESSION_COOKIE: &str = "tidegate_session";

/// An authenticated caller.
#[derive(Clone, Debug)]
pub struct Actor {
    /// For the audit log.
    pub name: String,
    pub operator: bool,
    pub who: Who,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Who {
    User {
        id: i64,
        session: String,
    },
    Key {
        id: i64,
        tenant: i64,
        role: Role,
    },
    /// The operator key, or Tidegate acting by itself.
    System,
}

impl Actor {
    /// One that needs no credentials: a job, a command on the server, or a person signing in.
    pub fn system(name: &str) -> Self {
        Self { name: name.into(), operator: true, who: Who::System, expires_at: None }
    }

    pub fn name_of_key(name: &str, prefix: &str) -> String {
        format!("key {name} ({prefix})")
    }

    pub fn user_id(&self) -> Option<i64> {
        if let Who::User { id, .. } = self.who { Some(id) } else { None }
    }

    pub fn source(&self) -> Source {
        if self.user_id().is_some() { Source::Dashboard } else { Source::Api }
    }

    /// A caller is admitted before their body is read, and could hold that back until they have been shut out.
    pub async fn confirm(&self, db: &mut PgConnection) -> Result<()> {
        let query = match &self.who {
            Who::System => return Ok(()),
            Who::Key { id, .. } => sqlx::query("SELECT FROM keys WHERE id = $1 AND is_live(keys)").bind(id),
            Who::User { session, .. } => sqlx::query(
                "SELECT FROM sessions JOIN users ON users.id = user_id
                 WHERE sessions.id = $1 AND NOT disabled AND operator >= $2",
            )
            .bind(session)
            .bind(self.operator),
        };
        query.fetch_optional(db).await?.map(drop).ok_or_else(lost_standing)
    }

    async fn of(request: &HttpRequest) -> Result<Self> {
        let control = control(request);
        let actor = if let Some(authorization) =
            request.headers().get(header::AUTHORIZATION).and_then(|value| bearer(value.to_str().ok()?))
        {
            Self::of_key(control, authorization)
                .await?
                .ok_or(Error::unauthorized("This key is unknown, revoked or expired."))?
        } else {
            let cookie = request
                .cookie(SESSION_COOKIE)
                .ok_or(Error::unauthorized("Sign in, or send a key as `Authorization: Bearer KEY`."))?;
            let actor = sessions::resume(control, cookie.value())
                .await?
                .ok_or(Error::unauthorized("Your session has ended. Sign in again."))?;
            if !request.method().is_safe() && !request.headers().contains_key(api::CSRF_HEADER) {
                return Err(Error::forbidden(
                    "A change made with the dashboard's cookie must carry an X-Requested-With header. In /docs, give a key under Authorize.",
                ));
            }
            actor
        };
        tracing::Span::current().record("actor", &actor.name);
        Ok(actor)
    }

    async fn of_key(control: &Control, key: &str) -> Result<Option<Self>> {
        let hash = hash_key(key);
        if control.settings.operator_key == Some(hash) {
            return Ok(Some(Self::system("operator key")));
        }
        let found: Option<(i64, i64, Role, String, String, _)> = sqlx::query_as(
            "WITH used AS (
                UPDATE keys SET last_used_at = now()
                WHERE hash = $1 AND is_live(keys) AND coalesce(last_used_at < now() - interval '1 minute', true))
             SELECT id, tenant_id, role, name, prefix, expires_at FROM keys WHERE hash = $1 AND is_live(keys)",
        )
        .bind(hash)
        .fetch_optional(&control.db)
        .await?;
        Ok(found.map(|(id, tenant, role, name, prefix, expires_at)| Self {
            name: Self::name_of_key(&name, &prefix),
            operator: false,
            who: Who::Key { id, tenant, role },
            expires_at,
        }))
    }
}

/// A caller who manages tenants and users.
pub struct Operator(pub Actor);

impl Operator {
    async fn of(request: &HttpRequest) -> Result<Self> {
        Some(Actor::of(request).await?)
            .filter(|actor| actor.operator)
            .map(Self)
            .ok_or(Error::forbidden("Only an operator may do this."))
    }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct TenantRef {
    pub id: i64,
    pub slug: String,
    pub salt: Salt,
}

/// A caller's standing in the tenant that the path names.
pub struct Standing {
    pub actor: Actor,
    pub tenant: TenantRef,
    pub role: Role,
}

/// A caller who has at least the role `R` in the tenant that the path names.
pub struct Access<R>(Standing, PhantomData<R>);

pub trait LeastRole: 'static {
    const ROLE: Role;
}

macro_rules! least_roles {
    ($($role:ident),+) => {$(
        pub struct $role;

        impl LeastRole for $role {
            const ROLE: Role = Role::$role;
        }
    )+};
}

least_roles!(Viewer, Support, Editor, Admin);

impl<R> Deref for Access<R> {
    type Target = Standing;

    fn deref(&self) -> &Standing {
        &self.0
    }
}

impl<R: LeastRole> Access<R> {
    async fn of(request: &HttpRequest) -> Result<Self> {
        let standing = Standing::of(request).await?;
        if standing.role < R::ROLE {
            return Err(Error::forbidden(format!(
                "This needs the {} role, and yours is {}.",
                R::ROLE.as_str(),
                standing.role.as_str()
            )));
        }
        Ok(Self(standing, PhantomData))
    }
}

impl Standing {
    /// [`Actor::confirm`], and that the role still holds.
    pub async fn confirm(&self, db: &mut PgConnection) -> Result<()> {
        self.actor.confirm(db).await?;
        let Some(user) = self.actor.user_id().filter(|_| !self.actor.operator) else { return Ok(()) };
        let query = sqlx::query_scalar("SELECT role FROM members WHERE tenant_id = $1 AND user_id = $2");
        let role: Option<Role> = query.bind(self.tenant.id).bind(user).fetch_optional(db).await?;
        role.filter(|role| *role >= self.role).map(drop).ok_or_else(lost_standing)
    }

    /// Another's tenant is answered just as one that does not exist.
    async fn of(request: &HttpRequest) -> Result<Self> {
        let actor = Actor::of(request).await?;
        let slug = request.match_info().query("tenant").replace('\0', "?");
        let found: Option<(i64, Salt, Option<Role>)> =
            sqlx::query_as("SELECT id, salt, (SELECT role FROM members WHERE tenant_id = id AND user_id = $2) FROM tenants WHERE slug = $1")
                .bind(&slug)
                .bind(actor.user_id())
                .fetch_optional(&control(request).db)
                .await?;
        let standing = found.and_then(|(id, salt, membership)| {
            let role = match actor.who {
                _ if actor.operator => Role::Admin,
                Who::Key { tenant, role, .. } if tenant == id => role,
                _ => membership?,
            };
            tracing::Span::current().record("tenant", &slug);
            Some(Self { actor, tenant: TenantRef { id, slug: slug.clone(), salt }, role })
        });
        standing.ok_or_else(|| Error::not_found(format_args!("tenant `{slug}`")))
    }
}

fn lost_standing() -> Error {
    Error::forbidden("Your access has changed since this call began, so nothing was done.")
}

fn control(request: &HttpRequest) -> &Control {
    request.app_data::<Data<Control>>().expect("the control plane's app holds it")
}

macro_rules! extractors {
    ($($extractor:ty $(where $role:ident)?),+) => {$(
        impl$(<$role: LeastRole>)? FromRequest for $extractor {
            type Error = Error;
            type Future = LocalBoxFuture<'static, Result<Self>>;

            fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
                let request = request.clone();
                Box::pin(async move { Self::of(&request).await })
            }
        }
    )+};
}

extractors!(Actor, Operator, Access<R> where R);
