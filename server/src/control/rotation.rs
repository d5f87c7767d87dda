//! Changing the installation's secret while it runs.
//!
//! Postgres lists the secrets with which anything in it may be sealed, and a control plane starts
//! only if it has them all. Once every control plane seals with the same one, what is stored is
//! sealed anew with that, and the other is struck from the list.

use super::{Control, alerts, health::Vitals, reconciler::Part, secrets};
use crate::http::{Actor, Result};
use anyhow::ensure;
use limiter::Keyring;
use sqlx::{PgConnection, PgPool};

/// Enters this control plane among the others, if it can open what they have sealed.
pub(super) async fn join(db: &PgPool, keyring: &Keyring, vitals: &Vitals) -> anyhow::Result<()> {
    let mut tx = db.begin().await?;
    ensure!(
        lock_secrets(&mut tx).await?.iter().all(|fingerprint| keyring.accepts(fingerprint)),
        "TIDEGATE_SECRET is not the one that this database was set up with. During a rotation, give the other as TIDEGATE_FALLBACK_SECRET"
    );
    vitals.beat(&mut *tx, keyring).await?;
    Ok(tx.commit().await?)
}

pub async fn reseal(control: &Control) -> Result<()> {
    let (keyring, own) = (&control.keyring, control.keyring.fingerprint());
    if keyring.fingerprints().len() == 1 {
        return Ok(());
    }
    let actor = Actor::system("Tidegate");
    let resealed = control.change_as(&actor, async |change| {
        let in_use = lock_secrets(&mut change.tx).await?;
        let all_agree =
            sqlx::query_scalar("SELECT NOT EXISTS (SELECT FROM live_control_planes WHERE secrets[1] <> $1)");
        let is_due = in_use.iter().any(|other| *other != own) && in_use.iter().all(|other| keyring.accepts(other));
        if !(is_due && all_agree.bind(&own).fetch_one(&mut *change.tx).await?) {
            return Ok(());
        }
        // Every snapshot names the secret. This comes first, as edits too lock their tenant first.
        sqlx::query(
            "UPDATE tenants SET revision = gen_random_uuid(),
                                part_revisions = part_revisions || jsonb_build_object($1::text, gen_random_uuid())",
        )
        .bind(Part::Secrets.to_string())
        .execute(&mut *change.tx)
        .await?;
        secrets::reseal(&mut change.tx, keyring).await?;
        alerts::reseal(&mut change.tx, keyring).await?;
        sqlx::query("DELETE FROM sealing_secrets WHERE fingerprint <> $1").bind(&own).execute(&mut *change.tx).await?;
        change.record("installation.reseal", &own, format!("Sealed all stored secrets anew, with secret {own}"));
        Ok(())
    });
    resealed.await
}

async fn lock_secrets(db: &mut PgConnection) -> Result<Vec<String>, sqlx::Error> {
    sqlx::query("LOCK TABLE sealing_secrets IN EXCLUSIVE MODE").execute(&mut *db).await?;
    sqlx::query_scalar("SELECT fingerprint FROM sealing_secrets").fetch_all(db).await
}
