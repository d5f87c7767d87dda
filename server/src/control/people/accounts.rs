//! Making accounts, and changing how they are signed in to.
//!
//! Any tenant's admin can make an account for any address, by using an invitation themself. Such an
//! account is unproven, until somebody shows that the address is theirs.

use super::passwords;
use crate::{
    checks::Checks,
    control::reconciler::commit,
    error::{Error, Result},
};
use db::{
    Actor, Change, Global, Pool, UserId,
    users::{Credentials, Key},
};
use serde_json::json;

pub(super) enum PasswordChange {
    /// By whoever is signed in and knew the old one, which proves nothing new.
    ByOwner(String),
    /// By a link from an operator.
    ByLink(String),
    /// By an operator, for a new password or for none. Nothing that let anyone in before does so after it.
    Reset(Option<String>),
    /// The provider has vouched for the address, and signs the person in from now on.
    ToSingleSignOn,
}

pub(super) async fn create(
    change: &mut Change<Global>,
    email: &str,
    operator: bool,
    with: Credentials,
) -> Result<UserId> {
    let id = db::users::insert(change, email, operator, &with).await?;
    let kind = if operator { "operator" } else { "user" };
    change.record("user.create", email, format!("Created the {kind} {email}")).after(json!({"operator": operator}));
    id.ok_or_else(|| Error::conflict(format!("There is already a user {email}.")))
}

/// Whoever knew the old password, or held a link to set one, is shut out: all sessions end but the
/// actor's own. So is whoever made an unproven account by single sign-on.
pub(super) async fn set_password(change: &mut Change<Global>, user: UserId, how: PasswordChange) -> Result<()> {
    let account = db::users::account_of(change, user).await?;
    let Credentials { sso_identity, unproven, .. } = account.credentials;
    let proven_identity = sso_identity.filter(|_| !unproven);
    let (password_hash, sso_identity, unproven, summary) = match how {
        PasswordChange::ByOwner(hash) => (Some(hash), proven_identity, unproven, "Changed their password"),
        PasswordChange::ByLink(hash) => (Some(hash), proven_identity, false, "Set a password by a link"),
        PasswordChange::Reset(hash) => (hash, None, false, "Reset the password"),
        PasswordChange::ToSingleSignOn => (None, None, false, "Moved to single sign-on"),
    };
    db::users::set_credentials(change, user, &Credentials { password_hash, sso_identity, unproven }).await?;
    db::sessions::end_others(change, user).await?;
    db::links::void_password_links(change, user).await?;
    change.record("user.password", account.email, summary);
    Ok(())
}

/// If there are no users at all, makes an operator and returns the password.
pub async fn create_first_operator(pool: &Pool, email: &str) -> Result<Option<String>> {
    let mut checks = Checks::default();
    let email = checks.email("--admin-email", email);
    checks.finish()?;
    let mut change = pool.global_change(&Actor::tidegate()).await?;
    if db::users::any(&change).await? {
        return Ok(None);
    }
    let password = passwords::generate();
    let password_hash = Some(passwords::hash("", &password).await?);
    create(&mut change, &email, true, Credentials { password_hash, ..Credentials::default() }).await?;
    commit(change).await.map(|()| Some(password))
}

/// For the command line, which has the database and nothing else. Returns the new password.
pub async fn reset_password(pool: &Pool, email: &str) -> Result<String> {
    let account = db::users::account(pool, Key::Email(&email.trim().to_lowercase())).await?;
    let user = account.ok_or_else(|| Error::not_found(format_args!("user {email}")))?.id;
    let password = passwords::generate();
    let hash = passwords::hash("", &password).await?;
    let mut change = pool.global_change(&Actor::system("command line")).await?;
    set_password(&mut change, user, PasswordChange::Reset(Some(hash))).await?;
    commit(change).await.map(|()| password)
}
