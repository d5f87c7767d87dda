//! The switch that challenges every attempt from an unfamiliar address. A spike and a person each
//! have their own, so that the end of an alert does not undo what an admin decided.

use crate::{
    control::{change::Change, reconciler::Part},
    http::Result,
};
use api::{ChallengeCause, Challenging};
use chrono::{DateTime, Utc};
use sqlx::PgPool;

/// Records and ships nothing if the switch already stands so.
pub async fn set_by_spike(change: &mut Change<'_>, login: &str, on: bool) -> Result<()> {
    if on {
        start(change, login, ChallengeCause::Spike, None).await
    } else {
        end(change, login, Some(ChallengeCause::Spike)).await
    }
}

pub(super) async fn start(
    change: &mut Change<'_>,
    login: &str,
    cause: ChallengeCause,
    expires_at: Option<DateTime<Utc>>,
) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO login_challenges AS old (tenant_id, login, cause, started_by, expires_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (tenant_id, login, cause) DO UPDATE SET since = now(), started_by = $4, expires_at = $5
         WHERE old.expires_at IS DISTINCT FROM $5",
    );
    let insert = insert.bind(change.tenant().id).bind(login).bind(cause).bind(&change.actor.name).bind(expires_at);
    if insert.execute(&mut *change.tx).await?.rows_affected() > 0 {
        let summary = format!("Began challenging unfamiliar addresses at login `{login}`");
        let state = serde_json::json!({"cause": cause, "expires_at": expires_at});
        change.record("login.challenge_on", login, summary).after(state).ships(Part::Settings);
    } else if cause != ChallengeCause::Spike {
        change.repeats();
    }
    Ok(())
}

/// For one cause, or for all.
pub(super) async fn end(change: &mut Change<'_>, login: &str, cause: Option<ChallengeCause>) -> Result<()> {
    let delete =
        sqlx::query("DELETE FROM login_challenges WHERE tenant_id = $1 AND login = $2 AND cause = coalesce($3, cause)");
    if delete.bind(change.tenant().id).bind(login).bind(cause).execute(&mut *change.tx).await?.rows_affected() > 0 {
        let summary = match cause {
            Some(ChallengeCause::Spike) => format!("A spike no longer calls for challenges at login `{login}`"),
            _ => format!("Stopped challenging unfamiliar addresses at login `{login}`"),
        };
        change.record("login.challenge_off", login, summary).ships(Part::Settings);
    } else if cause.is_none() {
        change.repeats();
    }
    Ok(())
}

pub(super) async fn causes(db: &PgPool, tenant: i64, login: &str) -> Result<Vec<Challenging>> {
    let query = sqlx::query_as(
        "SELECT * FROM login_challenges WHERE tenant_id = $1 AND login = $2 AND coalesce(expires_at > now(), true)
         ORDER BY since",
    );
    Ok(query.bind(tenant).bind(login).fetch_all(db).await?)
}
