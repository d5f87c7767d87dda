//! People's accounts.

use crate::{Change, Db, Error, Global, Result, Slice, UserId, containing};
use api::User;

/// With what no answer shows.
pub struct Account {
    pub id: UserId,
    pub email: String,
    pub operator: bool,
    pub disabled: bool,
    pub credentials: Credentials,
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub password_hash: Option<String>,
    /// The single sign-on provider, and its name for the person.
    pub sso_identity: Option<String>,
    /// They were set through a tenant's invitation, so they may be the inviter's.
    pub unproven: bool,
}

pub enum Key<'a> {
    Id(UserId),
    Email(&'a str),
    SsoIdentity(&'a str),
}

pub async fn account(db: &Db, key: Key<'_>) -> Result<Option<Account>> {
    let (id, email, identity) = match key {
        Key::Id(id) => (Some(id.0), None, None),
        Key::Email(email) => (None, Some(email), None),
        Key::SsoIdentity(identity) => (None, None, Some(identity)),
    };
    let query = sqlx::query!(
        "SELECT id, email, operator, disabled, password_hash, sso_identity, unproven FROM users
         WHERE id = $1 OR email = $2 OR sso_identity = $3",
        id,
        email,
        identity
    );
    Ok(query.fetch_optional(db).await?.map(|row| Account {
        id: row.id.into(),
        email: row.email,
        operator: row.operator,
        disabled: row.disabled,
        credentials: Credentials {
            password_hash: row.password_hash,
            sso_identity: row.sso_identity,
            unproven: row.unproven,
        },
    }))
}

pub async fn account_of(db: &Db, id: UserId) -> Result<Account> {
    account(db, Key::Id(id)).await?.ok_or_else(|| Error::not_found("such user"))
}

pub async fn find(db: &Db, id: UserId) -> Result<User> {
    let query = sqlx::query_as!(
        User,
        r#"SELECT id, email, operator, disabled, password_hash IS NOT NULL AS "has_password!", created_at, last_sign_in_at
           FROM users WHERE id = $1"#,
        id.0
    );
    query.fetch_optional(db).await?.ok_or_else(|| Error::not_found("such user"))
}

pub async fn page(db: &Db, search: Option<&str>, slice: Slice<&str>) -> Result<Vec<User>> {
    let query = sqlx::query_as!(
        User,
        r#"SELECT id, email, operator, disabled, password_hash IS NOT NULL AS "has_password!", created_at, last_sign_in_at
           FROM users WHERE email > coalesce($1, '') AND coalesce(email ILIKE $2, true) ORDER BY email LIMIT $3"#,
        slice.after,
        containing(search),
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn any(db: &Db) -> Result<bool> {
    Ok(sqlx::query_scalar!("SELECT 1 FROM users LIMIT 1").fetch_optional(db).await?.is_some())
}

pub async fn any_operator(db: &Db) -> Result<bool> {
    let query = sqlx::query_scalar!("SELECT 1 FROM users WHERE operator AND NOT disabled LIMIT 1");
    Ok(query.fetch_optional(db).await?.is_some())
}

/// `None` if the address is taken.
pub async fn insert(
    change: &Change<Global>,
    email: &str,
    operator: bool,
    with: &Credentials,
) -> Result<Option<UserId>> {
    let insert = sqlx::query_scalar!(
        "INSERT INTO users (email, operator, password_hash, sso_identity, unproven) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT DO NOTHING RETURNING id",
        email,
        operator,
        with.password_hash,
        with.sso_identity,
        with.unproven
    );
    Ok(insert.fetch_optional(change.db()).await?.map(UserId))
}

pub async fn set_credentials(change: &Change<Global>, id: UserId, credentials: &Credentials) -> Result<()> {
    let update = sqlx::query!(
        "UPDATE users SET password_hash = $2, sso_identity = $3, unproven = $4 WHERE id = $1",
        id.0,
        credentials.password_hash,
        credentials.sso_identity,
        credentials.unproven
    );
    update.execute(change.db()).await?;
    Ok(())
}

pub async fn update(change: &Change<Global>, user: &User) -> Result<()> {
    sqlx::query!("UPDATE users SET operator = $2, disabled = $3 WHERE id = $1", user.id, user.operator, user.disabled)
        .execute(change.db())
        .await?;
    Ok(())
}

pub(crate) async fn note_sign_in(db: &Db, id: UserId) -> Result<()> {
    sqlx::query!("UPDATE users SET last_sign_in_at = now() WHERE id = $1", id.0).execute(db).await?;
    Ok(())
}

/// With their sessions, their memberships, and the links that they made.
pub async fn delete(change: &Change<Global>, id: UserId) -> Result<()> {
    sqlx::query!("DELETE FROM users WHERE id = $1", id.0).execute(change.db()).await?;
    Ok(())
}
