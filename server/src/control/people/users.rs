//! Accounts, as operators manage them.

use super::{links, passwords};
use crate::{
    control::{Control, change::Change, take_turn},
    http::{Actor, Body, Checks, Error, Id, Operator, Paging, Result, Search, Who},
};
use actix_web::{
    HttpResponse, delete, get, patch, post,
    web::{Data, Json},
};
use api::{Link, NewUser, Page, PageQuery, SearchQuery, User, UserChange};
use serde_json::json;
use sqlx::{PgExecutor, PgPool};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .service(list_users)
        .service(create_user)
        .service(update_user)
        .service(delete_user)
        .service(reset_user_password);
}

pub(super) async fn find(db: impl PgExecutor<'_>, id: i64) -> Result<User> {
    let query = sqlx::query_as("SELECT *, password_hash IS NOT NULL AS has_password FROM users WHERE id = $1").bind(id);
    query.fetch_optional(db).await?.ok_or(Error::not_found("such user"))
}

pub(super) async fn id_of(db: impl PgExecutor<'_>, email: &str) -> Result<Option<i64>> {
    Ok(sqlx::query_scalar("SELECT id FROM users WHERE email = $1")
        .bind(email.trim().to_lowercase())
        .fetch_optional(db)
        .await?)
}

pub(super) async fn create(
    change: &mut Change<'_>,
    email: &str,
    password_hash: Option<String>,
    operator: bool,
) -> Result<i64> {
    let insert = sqlx::query_scalar(
        "INSERT INTO users (email, password_hash, operator, unproven) VALUES ($1, $2, $3, $2 IS NOT NULL AND NOT $3)
         ON CONFLICT DO NOTHING RETURNING id",
    );
    let id = insert.bind(email).bind(password_hash).bind(operator).fetch_optional(&mut *change.tx).await?;
    change
        .record("user.create", email, format!("Created the {} {email}", if operator { "operator" } else { "user" }))
        .after(json!({"operator": operator}));
    id.ok_or_else(|| Error::conflict(format!("There is already a user {email}.")))
}

/// Whoever knew the old password, or held a link to set one, is shut out: but for `keep`, all sessions end.
/// So is whoever made an unproven account by single sign-on.
pub(super) async fn set_password(
    change: &mut Change<'_>,
    user: i64,
    hash: Option<String>,
    keep: Option<&str>,
    summary: &str,
) -> Result<()> {
    let update = sqlx::query_scalar(
        "WITH ended AS (DELETE FROM sessions WHERE user_id = $1 AND id IS DISTINCT FROM $3), voided AS (DELETE FROM links WHERE user_id = $1)
         UPDATE users SET password_hash = $2, unproven = unproven AND $2 IS NOT NULL AND $3 IS NOT NULL,
            sso_identity = CASE WHEN NOT unproven THEN sso_identity END
         WHERE id = $1 RETURNING email",
    );
    let email: String = update
        .bind(user)
        .bind(hash)
        .bind(keep)
        .fetch_optional(&mut *change.tx)
        .await?
        .ok_or(Error::not_found("such user"))?;
    change.record("user.password", email, summary);
    Ok(())
}

/// If there are no users at all, makes an operator and returns the password.
pub async fn create_first_operator(control: &Control, email: &str) -> Result<Option<String>> {
    let mut checks = Checks::default();
    let email = checks.email("--admin-email", email);
    checks.finish()?;
    let actor = Actor::system("Tidegate");
    let created = control.change_as(&actor, async |change| {
        take_turns(change).await?;
        if sqlx::query_scalar("SELECT EXISTS (SELECT FROM users)").fetch_one(&mut *change.tx).await? {
            return Ok(None);
        }
        let password = passwords::generate();
        create(change, &email, Some(passwords::hash("", &password).await?), true).await?;
        Ok(Some(password))
    });
    created.await
}

/// For the command line, which has the database and nothing else. Returns the new password.
pub async fn reset_password(db: &PgPool, email: &str) -> Result<String> {
    let user = id_of(db, email).await?.ok_or_else(|| Error::not_found(format_args!("user {email}")))?;
    let (password, actor) = (passwords::generate(), Actor::system("command line"));
    let mut change = Change::begin(db, &actor).await?;
    set_password(&mut change, user, Some(passwords::hash("", &password).await?), None, "Reset the password").await?;
    change.commit().await.map(|_| password)
}

/// For changes whose checks span all users.
async fn take_turns(change: &mut Change<'_>) -> Result<()> {
    take_turn(&mut change.tx, "users").await
}

async fn keep_an_operator(change: &mut Change<'_>) -> Result<()> {
    let remains: bool = sqlx::query_scalar("SELECT EXISTS (SELECT FROM users WHERE operator AND NOT disabled)")
        .fetch_one(&mut *change.tx)
        .await?;
    remains.then_some(()).ok_or(Error::conflict("That would leave no operator. Make someone else one first."))
}

/// List users
#[utoipa::path(tag = "Users", params(PageQuery, SearchQuery), responses((status = 200, body = Page<User>)))]
#[get("/users")]
async fn list_users(control: Data<Control>, _: Operator, paging: Paging, search: Search) -> Result<Json<Page<User>>> {
    let query = sqlx::query_as(
        "SELECT *, password_hash IS NOT NULL AS has_password FROM users
         WHERE email > coalesce($1, '') AND coalesce(email ILIKE $2, true) ORDER BY email LIMIT $3",
    );
    let users = query.bind(&paging.cursor).bind(search.0).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(users, |user: &User| user.email.clone()))
}

/// Create a user
///
/// The answer is a one-time link by which they set their password.
#[utoipa::path(tag = "Users", request_body = NewUser, responses((status = 201, body = Link)))]
#[post("/users")]
async fn create_user(control: Data<Control>, operator: Operator, body: Body) -> Result<HttpResponse> {
    let new: NewUser = body.json().await?;
    let mut checks = Checks::default();
    let email = checks.email("/email", &new.email);
    checks.finish()?;
    let link = control.change_as(&operator.0, async |change| {
        let user = create(change, &email, None, new.operator).await?;
        links::issue(&control, change, &email, links::Purpose::Password { user }).await
    });
    Ok(HttpResponse::Created().json(link.await?))
}

/// Make or unmake an operator, or disable a user
///
/// Whoever loses standing also loses the one-time links that they made.
#[utoipa::path(tag = "Users", request_body = UserChange, responses((status = 200, body = User)))]
#[patch("/users/{id}")]
async fn update_user(control: Data<Control>, operator: Operator, Id(id): Id, body: Body) -> Result<Json<User>> {
    let wanted: UserChange = body.json().await?;
    let updated = control.change_as(&operator.0, async |change| {
        take_turns(change).await?;
        let old = find(&mut *change.tx, id).await?;
        let new = User { operator: wanted.operator.unwrap_or(old.operator), disabled: wanted.disabled.unwrap_or(old.disabled), ..old.clone() };
        let unproven = sqlx::query_scalar("SELECT unproven FROM users WHERE id = $1").bind(id);
        if new.operator && !old.operator && unproven.fetch_one(&mut *change.tx).await? {
            return Err(Error::conflict(
                "This account was made through a tenant's invitation, so whoever sent that may be able to sign in to it. \
                 Reset the password and pass the link on yourself; then make them an operator.",
            ));
        }
        if new != old {
            let update = sqlx::query("WITH ended AS (DELETE FROM sessions WHERE user_id = $1 AND $3) UPDATE users SET operator = $2, disabled = $3 WHERE id = $1");
            update.bind(id).bind(new.operator).bind(new.disabled).execute(&mut *change.tx).await?;
            keep_an_operator(change).await?;
            if new.disabled || (old.operator && !new.operator) {
                links::void_links_by(change, &new.email).await?;
            }
            let state = |user: &User| json!({"operator": user.operator, "disabled": user.disabled});
            let now = if new.disabled { "disabled" } else if new.operator { "an operator" } else { "an ordinary user" };
            change.record("user.update", &new.email, format!("{} is now {now}", new.email)).before(state(&old)).after(state(&new));
        }
        Ok(new)
    });
    updated.await.map(Json)
}

/// Delete a user
#[utoipa::path(tag = "Users", responses((status = 204)))]
#[delete("/users/{id}")]
async fn delete_user(control: Data<Control>, operator: Operator, Id(id): Id) -> Result<HttpResponse> {
    let deleted = control.change_as(&operator.0, async |change| {
        take_turns(change).await?;
        let user = find(&mut *change.tx, id).await?;
        // An open invitation would let them make the account again.
        let delete = sqlx::query(
            "WITH voided AS (DELETE FROM links WHERE email = $2 AND user_id IS NULL) DELETE FROM users WHERE id = $1",
        );
        delete.bind(id).bind(&user.email).execute(&mut *change.tx).await?;
        links::void_links_by(change, &user.email).await?;
        change.record("user.delete", &user.email, format!("Deleted the user {}", user.email)).before(&user);
        keep_an_operator(change).await
    });
    deleted.await.map(|()| HttpResponse::NoContent().finish())
}

/// Reset a user's password
///
/// The old password and all sessions stop working at once. The answer is a one-time link to set a new one.
#[utoipa::path(tag = "Users", responses((status = 201, body = Link)))]
#[post("/users/{id}/password-reset")]
async fn reset_user_password(control: Data<Control>, operator: Operator, Id(user): Id) -> Result<HttpResponse> {
    let link = control.change_as(&operator.0, async |change| {
        // One's own session stays, or the link could not be shown.
        let keep = if let Who::User { session, .. } = &operator.0.who { Some(session.as_str()) } else { None };
        set_password(change, user, None, keep, "Reset the password").await?;
        let email = find(&mut *change.tx, user).await?.email;
        links::issue(&control, change, &email, links::Purpose::Password { user }).await
    });
    Ok(HttpResponse::Created().json(link.await?))
}
