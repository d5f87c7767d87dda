//! A session's token is good only while its row is here.

use crate::{Actor, Change, Db, Global, Identity, Result, UserId, time::Time, users};

pub async fn start(db: &Db, id: &str, user: UserId, expires_at: Time) -> Result<()> {
    sqlx::query!("INSERT INTO sessions VALUES ($1, $2, $3)", id, user.0, expires_at).execute(db).await?;
    users::note_sign_in(db, user).await
}

pub async fn resume(db: &Db, id: &str) -> Result<Option<Actor>> {
    let query = sqlx::query!(
        "SELECT user_id, email, operator, expires_at FROM sessions JOIN users ON users.id = user_id
         WHERE sessions.id = $1 AND expires_at > now() AND NOT disabled",
        id
    );
    Ok(query.fetch_optional(db).await?.map(|row| Actor {
        name: row.email,
        operator: row.operator,
        identity: Identity::User { id: row.user_id.into(), session: id.into() },
        expires_at: Some(row.expires_at),
    }))
}

pub async fn end(db: &Db, id: &str) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE id = $1", id).execute(db).await?;
    Ok(())
}

pub async fn end_all(change: &Change<Global>, user: UserId) -> Result<()> {
    end_except(change, user, None).await
}

/// But for the one in which the change is being made.
pub async fn end_others(change: &Change<Global>, user: UserId) -> Result<()> {
    let own = if let Identity::User { session, .. } = &change.actor().identity { Some(&**session) } else { None };
    end_except(change, user, own).await
}

async fn end_except(db: &Db, user: UserId, kept: Option<&str>) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE user_id = $1 AND id IS DISTINCT FROM $2", user.0, kept)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE expires_at < $1", now).execute(db).await?;
    Ok(())
}
