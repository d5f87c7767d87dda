//! Who belongs to a tenant.

use crate::{Change, Db, Error, Result, Slice, TenantId, UserId};
use api::{Member, Role};

pub(crate) async fn role(db: &Db, tenant: TenantId, user: UserId) -> Result<Option<Role>> {
    let query = sqlx::query_scalar!("SELECT role FROM members WHERE tenant_id = $1 AND user_id = $2", tenant.0, user.0);
    Ok(query.fetch_optional(db).await?)
}

pub async fn find(db: &Db, tenant: TenantId, user: UserId) -> Result<Member> {
    let query = sqlx::query_as!(
        Member,
        "SELECT id, email, role, joined_at FROM members JOIN users ON id = user_id WHERE tenant_id = $1 AND id = $2",
        tenant.0,
        user.0
    );
    query.fetch_optional(db).await?.ok_or_else(|| Error::not_found("such member"))
}

pub async fn includes(db: &Db, tenant: TenantId, email: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT 1 FROM members JOIN users ON id = user_id WHERE tenant_id = $1 AND email = $2",
        tenant.0,
        email
    );
    Ok(query.fetch_optional(db).await?.is_some())
}

pub async fn page(db: &Db, tenant: TenantId, slice: Slice<&str>) -> Result<Vec<Member>> {
    let query = sqlx::query_as!(
        Member,
        "SELECT id, email, role, joined_at FROM members JOIN users ON id = user_id
         WHERE tenant_id = $1 AND email > coalesce($2, '') ORDER BY email LIMIT $3",
        tenant.0,
        slice.after,
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

/// One who is a member already keeps their role.
pub async fn add(change: &Change, user: UserId, role: Role) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO members (tenant_id, user_id, role) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        change.tenant().id.0,
        user.0,
        role as Role
    );
    insert.execute(change.db()).await?;
    Ok(())
}

pub async fn set_role(change: &Change, user: UserId, role: Role) -> Result<()> {
    let tenant = change.tenant().id.0;
    sqlx::query!("UPDATE members SET role = $3 WHERE tenant_id = $1 AND user_id = $2", tenant, user.0, role as Role)
        .execute(change.db())
        .await?;
    Ok(())
}

pub async fn remove(change: &Change, user: UserId) -> Result<()> {
    sqlx::query!("DELETE FROM members WHERE tenant_id = $1 AND user_id = $2", change.tenant().id.0, user.0)
        .execute(change.db())
        .await?;
    Ok(())
}
