//! Who belongs to a tenant, and who has been invited to.

use super::links;
use crate::{
    control::{Control, change::Change},
    http::{Access, Admin, Body, Checks, Error, Id, Paging, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, post, put,
    web::{Data, Json},
};
use api::{Invitation, Link, Member, MemberRole, NewInvitation, Page, PageQuery, Role};
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

const NOT_FOR_PEOPLE: &str = "must be admin, editor, support or viewer; check is for keys";

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_members).service(set_member_role).service(remove_member);
    config.service(list_invitations).service(invite).service(withdraw_invitation);
}

/// [`links::void_links_by`] within the tenant. An invitation to the member goes too.
async fn void_invitations_by(change: &mut Change<'_>, member: &Member) -> Result<()> {
    let delete = sqlx::query("DELETE FROM links WHERE tenant_id = $1 AND $2 IN (created_by, email)")
        .bind(change.tenant().id)
        .bind(&member.email);
    delete.execute(&mut *change.tx).await?;
    Ok(())
}

async fn find(change: &mut Change<'_>, user: i64) -> Result<Member> {
    let query = sqlx::query_as(
        "SELECT id, email, role, joined_at FROM members JOIN users ON id = user_id WHERE tenant_id = $1 AND id = $2",
    );
    query
        .bind(change.tenant().id)
        .bind(user)
        .fetch_optional(&mut *change.tx)
        .await?
        .ok_or(Error::not_found("such member"))
}

/// List members
#[utoipa::path(tag = "Members", params(PageQuery), responses((status = 200, body = Page<Member>)))]
#[get("/tenants/{tenant}/members")]
async fn list_members(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Member>>> {
    let query = sqlx::query_as(
        "SELECT id, email, role, joined_at FROM members JOIN users ON id = user_id
         WHERE tenant_id = $1 AND email > coalesce($2, '') ORDER BY email LIMIT $3",
    );
    let members = query.bind(access.tenant.id).bind(&paging.cursor).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(members, |member: &Member| member.email.clone()))
}

/// Change a member's role
#[utoipa::path(tag = "Members", request_body = MemberRole, responses((status = 200, body = Member)))]
#[put("/tenants/{tenant}/members/{id}")]
async fn set_member_role(
    control: Data<Control>,
    access: Access<Admin>,
    Id(id): Id,
    body: Body,
) -> Result<Json<Member>> {
    let MemberRole { role } = body.json().await?;
    if role == Role::Check {
        return Err(Error::field("/role", NOT_FOR_PEOPLE));
    }
    let updated = control.change(&access, async |change| {
        let old = find(change, id).await?;
        if old.role != role {
            let update = sqlx::query("UPDATE members SET role = $3 WHERE tenant_id = $1 AND user_id = $2");
            update.bind(access.tenant.id).bind(id).bind(role).execute(&mut *change.tx).await?;
            void_invitations_by(change, &old).await?;
            let summary = format!("{}: {} → {}", old.email, old.role.as_str(), role.as_str());
            change
                .record("member.update", &old.email, summary)
                .before(json!({"role": old.role}))
                .after(json!({"role": role}));
        }
        Ok(Member { role, ..old })
    });
    updated.await.map(Json)
}

/// Remove a member
///
/// Their open invitations are withdrawn. Keys that they made keep working.
#[utoipa::path(tag = "Members", responses((status = 204)))]
#[delete("/tenants/{tenant}/members/{id}")]
async fn remove_member(control: Data<Control>, access: Access<Admin>, Id(id): Id) -> Result<HttpResponse> {
    let removed = control.change(&access, async |change| {
        let old = find(change, id).await?;
        sqlx::query("DELETE FROM members WHERE tenant_id = $1 AND user_id = $2")
            .bind(access.tenant.id)
            .bind(id)
            .execute(&mut *change.tx)
            .await?;
        change.record("member.remove", &old.email, format!("Removed {}", old.email)).before(json!({"role": old.role}));
        void_invitations_by(change, &old).await
    });
    removed.await.map(|()| HttpResponse::NoContent().finish())
}

/// List open invitations
#[utoipa::path(tag = "Members", params(PageQuery), responses((status = 200, body = Page<Invitation>)))]
#[get("/tenants/{tenant}/invitations")]
async fn list_invitations(
    control: Data<Control>,
    access: Access<Admin>,
    paging: Paging,
) -> Result<Json<Page<Invitation>>> {
    let query = sqlx::query_as(
        "SELECT * FROM links WHERE tenant_id = $1 AND expires_at > now() AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let invitations =
        query.bind(access.tenant.id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(invitations, |invitation: &Invitation| invitation.id))
}

/// Invite someone
///
/// The answer is a one-time link to pass on. It lasts seven days, and replaces any earlier one for that address.
#[utoipa::path(tag = "Members", request_body = NewInvitation, responses((status = 201, body = Link)))]
#[post("/tenants/{tenant}/invitations")]
async fn invite(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<HttpResponse> {
    let NewInvitation { email, role } = body.json().await?;
    let mut checks = Checks::default();
    let email = checks.email("/email", &email);
    checks.that(role != Role::Check, "/role", NOT_FOR_PEOPLE);
    checks.finish()?;
    let link = control.change(&access, async |change| {
        let belongs = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM members JOIN users ON id = user_id WHERE tenant_id = $1 AND email = $2)",
        );
        if belongs.bind(access.tenant.id).bind(&email).fetch_one(&mut *change.tx).await? {
            return Err(Error::conflict(format!("{email} is a member already.")));
        }
        change
            .record("invitation.create", &email, format!("Invited {email} as {}", role.as_str()))
            .after(json!({"role": role}));
        links::issue(&control, change, &email, links::Purpose::Invitation { tenant: access.tenant.id, role }).await
    });
    Ok(HttpResponse::Created().json(link.await?))
}

/// Withdraw an invitation
#[utoipa::path(tag = "Members", responses((status = 204)))]
#[delete("/tenants/{tenant}/invitations/{id}")]
async fn withdraw_invitation(control: Data<Control>, access: Access<Admin>, Id(id): Id) -> Result<HttpResponse> {
    let withdrawn = control.change(&access, async |change| {
        let delete = sqlx::query_as("DELETE FROM links WHERE tenant_id = $1 AND id = $2 RETURNING *")
            .bind(access.tenant.id)
            .bind(id);
        let old: Invitation =
            delete.fetch_optional(&mut *change.tx).await?.ok_or(Error::not_found("such invitation"))?;
        change
            .record("invitation.delete", &old.email, format!("Withdrew the invitation of {}", old.email))
            .before(&old);
        Ok(HttpResponse::NoContent().finish())
    });
    withdrawn.await
}
