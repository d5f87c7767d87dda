//! Who acts, and the check that they still may.

use crate::{Db, Error, KeyId, Result, TenantId, TenantRef, UserId, keys, members, sessions};
use api::{Role, Source};
use chrono::{DateTime, Utc};

/// An authenticated caller, or Tidegate itself.
#[derive(Clone, Debug)]
pub struct Actor {
    /// For the audit log. Two actors may have the same.
    pub name: String,
    pub operator: bool,
    pub identity: Identity,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Identity {
    User {
        id: UserId,
        session: String,
    },
    Key {
        id: KeyId,
        tenant: TenantId,
        role: Role,
    },
    /// The operator key, or Tidegate acting by itself.
    System,
}

/// An actor in one tenant, with the role that they were found to have there.
#[derive(Clone, Debug)]
pub struct Author {
    pub actor: Actor,
    pub tenant: TenantRef,
    pub role: Role,
}

impl Actor {
    /// One that needs no credentials: a job, a command on the server, or a person signing in.
    pub fn system(name: &str) -> Self {
        Self { name: name.into(), operator: true, identity: Identity::System, expires_at: None }
    }

    /// A job.
    pub fn tidegate() -> Self {
        Self::system("Tidegate")
    }

    pub fn user_id(&self) -> Option<UserId> {
        if let Identity::User { id, .. } = self.identity { Some(id) } else { None }
    }

    pub fn key_id(&self) -> Option<KeyId> {
        if let Identity::Key { id, .. } = self.identity { Some(id) } else { None }
    }

    pub fn source(&self) -> Source {
        if self.user_id().is_some() { Source::Dashboard } else { Source::Api }
    }

    /// Takes their role as a member of the tenant, if they are one.
    pub(crate) fn role_in(&self, tenant: TenantId, as_member: Option<Role>) -> Option<Role> {
        match self.identity {
            _ if self.operator => Some(Role::Admin),
            Identity::Key { tenant: own, role, .. } => (own == tenant).then_some(role),
            _ => as_member,
        }
    }

    /// A caller is admitted before their body is read, and could hold that back until they have been shut out.
    pub(crate) async fn confirm(&self, db: &Db) -> Result<()> {
        let still_holds = match &self.identity {
            Identity::System => true,
            Identity::Key { id, .. } => keys::is_live(db, *id).await?,
            Identity::User { session, .. } => {
                sessions::resume(db, session).await?.is_some_and(|now| now.operator >= self.operator)
            }
        };
        still_holds.then_some(()).ok_or(Error::AccessChanged)
    }
}

impl Author {
    /// A job, at work in this tenant.
    pub fn tidegate(tenant: TenantRef) -> Self {
        Self { actor: Actor::tidegate(), tenant, role: Role::Admin }
    }

    /// [`Actor::confirm`], and that the role still holds.
    pub(crate) async fn confirm(&self, db: &Db) -> Result<()> {
        self.actor.confirm(db).await?;
        let mut as_member = None;
        if let Some(user) = self.actor.user_id() {
            as_member = members::role(db, self.tenant.id, user).await?;
        }
        let role = self.actor.role_in(self.tenant.id, as_member);
        (role >= Some(self.role)).then_some(()).ok_or(Error::AccessChanged)
    }
}
