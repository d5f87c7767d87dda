//! While a login has a row here, every attempt from an unfamiliar address is challenged.

use crate::{Change, Db, Result, TenantId, time::Time};
use api::{ChallengeCause, Challenging};

/// Those in force, each with its login, oldest first.
pub async fn of(db: &Db, tenant: TenantId) -> Result<Vec<(String, Challenging)>> {
    let query = sqlx::query!(
        "SELECT login, cause, since, started_by, expires_at FROM login_challenges
         WHERE tenant_id = $1 AND coalesce(expires_at > now(), true) ORDER BY since",
        tenant.0
    );
    let query = query.map(|row| {
        (
            row.login,
            Challenging { cause: row.cause, since: row.since, started_by: row.started_by, expires_at: row.expires_at },
        )
    });
    Ok(query.fetch_all(db).await?)
}

/// `false` if it stands so already.
pub async fn start(change: &Change, login: &str, cause: ChallengeCause, expires_at: Option<Time>) -> Result<bool> {
    let upsert = sqlx::query!(
        "INSERT INTO login_challenges AS old (tenant_id, login, cause, started_by, expires_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (tenant_id, login, cause) DO UPDATE SET since = now(), started_by = $4, expires_at = $5
         WHERE old.expires_at IS DISTINCT FROM $5",
        change.tenant().id.0,
        login,
        cause as ChallengeCause,
        change.actor().name,
        expires_at
    );
    Ok(upsert.execute(change.db()).await?.rows_affected() > 0)
}

/// For one cause, or for all. `false` if there was none.
pub async fn end(change: &Change, login: &str, cause: Option<ChallengeCause>) -> Result<bool> {
    let delete = sqlx::query!(
        "DELETE FROM login_challenges WHERE tenant_id = $1 AND login = $2 AND cause = coalesce($3, cause)",
        change.tenant().id.0,
        login,
        cause as Option<ChallengeCause>
    );
    Ok(delete.execute(change.db()).await?.rows_affected() > 0)
}
