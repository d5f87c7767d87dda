//! Where imports meet policies: checking one, publishing one, and compiling a draft.

use super::shipping::bytes_of;
use crate::{control::Control, http::Result};
use policy::{
    Policy, Rules,
    engine::{Context, Imports},
};
use serde_json::{Value, json};
use sqlx::PgConnection;

pub async fn shared_names(db: &mut PgConnection) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar("SELECT name FROM lists WHERE tenant_id IS NULL").fetch_all(db).await?)
}

fn outline(policy: &Policy) -> Value {
    let lists = policy.lists.iter();
    lists
        .map(|list| json!({"name": list.name, "action": list.action, "source": list.source, "shared": list.shared}))
        .collect()
}

/// Makes the table of lists say what a new policy says.
///
/// A list that comes back gets its entries back, but not under another action: a forgotten
/// blocklist must not become an allowlist.
pub async fn follow_policy(db: &mut PgConnection, tenant: i64, old: &Policy, new: &Policy) -> Result<()> {
    let lists = outline(new);
    if lists == outline(old) {
        return Ok(());
    }
    let forget = sqlx::query(
        "DELETE FROM lists USING jsonb_to_recordset($2) AS new (name text, action text)
         WHERE tenant_id = $1 AND left_at IS NOT NULL AND lower(lists.name) = lower(new.name) AND lists.action <> new.action",
    );
    forget.bind(tenant).bind(&lists).execute(&mut *db).await?;
    let follow = sqlx::query(
        "WITH new AS (SELECT * FROM jsonb_to_recordset($2) AS new (name text, action text, source text, shared text)),
         gone AS (
            UPDATE lists SET left_at = now(), source = NULL, shared_id = NULL, next_check_at = NULL, error = NULL
            WHERE tenant_id = $1 AND left_at IS NULL AND lower(name) NOT IN (SELECT lower(name) FROM new))
         INSERT INTO lists AS old (tenant_id, name, action, source, shared_id, next_check_at)
         SELECT $1, name, action, source, (SELECT id FROM lists WHERE tenant_id IS NULL AND lower(name) = lower(shared)),
            CASE WHEN source IS NOT NULL THEN now() END FROM new
         ON CONFLICT (coalesce(tenant_id, 0), lower(name)) DO UPDATE SET
            name = excluded.name, action = excluded.action, source = excluded.source, shared_id = excluded.shared_id, left_at = NULL,
            next_check_at = CASE WHEN old.source = excluded.source THEN old.next_check_at ELSE excluded.next_check_at END,
            error = CASE WHEN old.source = excluded.source THEN old.error END",
    );
    follow.bind(tenant).bind(&lists).execute(db).await?;
    Ok(())
}

/// The imports that a policy would have if it were published now.
pub async fn imports_for(control: &Control, db: &mut PgConnection, tenant: i64, policy: &Policy) -> Result<Imports> {
    let query = sqlx::query_as(
        "SELECT new.name, hash FROM jsonb_to_recordset($2) AS new (name text, action text, shared text)
         JOIN lists ON coalesce(tenant_id, 0) = CASE WHEN shared IS NULL THEN $1 ELSE 0 END AND lower(lists.name) = lower(coalesce(shared, new.name))
         WHERE hash IS NOT NULL AND (left_at IS NULL OR lists.action = new.action)",
    );
    let hashes: Vec<(String, String)> = query.bind(tenant).bind(outline(policy)).fetch_all(&mut *db).await?;
    let mut imports = Imports::default();
    for (list, hash) in hashes {
        let members = control.limiter().imports().get(&hash, bytes_of(&mut *db, &hash)).await?;
        imports.extend(members.map(|members| (list, members)));
    }
    Ok(imports)
}

/// A draft, compiled with the tenant's salt, overrides and imports.
pub async fn rules_for(control: &Control, tenant: i64, live: &Rules, draft: Policy) -> Result<Rules> {
    let imports = imports_for(control, &mut *control.db.acquire().await?, tenant, &draft).await?;
    Ok(Rules::in_context(draft, Context { lists: Default::default(), imports, ..live.context().clone() }))
}
