//! The imports that a tenant has, and how one is deleted.
//!
//! Counts and samples are on record by import, and go exactly. Demand is summed by the day. Where a day's samples
//! have expired it cannot be made again, so it goes whole unless it is a limiter's, and an import that shared the day
//! has lost it until it is redone.

use super::covered::Covered;
use crate::{
    control::{
        take_turn, time,
        traffic::{LiveMinutes, peaks::first_sampled_day, removal},
    },
    http::{Error, Result},
};
use analysis::logs::Fingerprint;
use chrono::NaiveDate;
use sqlx::PgConnection;

#[derive(sqlx::FromRow)]
pub(super) struct Earlier {
    pub id: i64,
    pub name: String,
    lines: Vec<i64>,
    hashes: Vec<[u8; 32]>,
    #[sqlx(json)]
    pub covers: Covered,
    lost_days: Vec<NaiveDate>,
}

impl Earlier {
    /// Waits for the tenant's other imports, so that two uploads of one file cannot both find it new.
    pub async fn all(db: &mut PgConnection, tenant: i64) -> Result<Vec<Self>> {
        // Before any other lock, as an erasure of all traffic takes it.
        sqlx::query("SELECT FROM tenants WHERE id = $1 FOR KEY SHARE").bind(tenant).execute(&mut *db).await?;
        take_turn(db, &format!("imports {tenant}")).await?;
        let query =
            sqlx::query_as("SELECT outcome ->> 'name' AS name, * FROM imports WHERE tenant_id = $1 ORDER BY id");
        Ok(query.bind(tenant).fetch_all(db).await?)
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.lines.iter().zip(&self.hashes).map(|(lines, hash)| Fingerprint { lines: *lines as u64, hash: *hash })
    }

    pub fn refuse_overlap(&self, new: &Covered) -> Result<()> {
        let Some((from, to)) = new.shared_with(&self.covers) else { return Ok(()) };
        let [from, to] = [from, to].map(|end| time(end).format("%Y-%m-%d %H:%M:%S"));
        Err(Error::conflict(format!(
            "Nothing was imported, because {} already covers some of {from} to {to} UTC. If this log holds other requests, \
             as another server's does, choose the overlap `add`. If it repeats them, choose `skip`. The command line has `--overlap`.",
            self.name
        )))
    }

    /// `others` are the imports that stay. Call [`removal::settle_counts`] after the commit.
    pub async fn delete(&self, db: &mut PgConnection, tenant: i64, others: &[Self]) -> Result<()> {
        let (live, days) = (LiveMinutes::of(db, tenant).await?, Vec::from_iter(self.covers.days()));
        if !removal::subtract_counts(db, self.id).await? && !days.is_empty() {
            self.refuse_if_mixed(&live, others)?;
            removal::clear_days(db, tenant, &days).await?;
        }
        let (mut old, sampled): (Vec<_>, Vec<_>) = days.into_iter().partition(|day| *day < first_sampled_day());
        old.retain(|day| !live.has_day(*day) && !self.lost_days.contains(day));
        for other in others {
            let lost = Vec::from_iter(old.iter().copied().filter(|day| other.covers.has_day(*day)));
            if !lost.is_empty() {
                let update = sqlx::query(
                    "UPDATE imports SET lost_days = ARRAY(SELECT DISTINCT unnest(lost_days || $2)) WHERE id = $1",
                );
                update.bind(other.id).bind(lost).execute(&mut *db).await?;
            }
        }
        removal::forget_demand(db, tenant, &[old, sampled].concat()).await?;
        sqlx::query("DELETE FROM imports WHERE id = $1").bind(self.id).execute(db).await?;
        Ok(())
    }

    /// Release 0.1.0 kept no record of an import's share, so such an import can go only by whole days.
    fn refuse_if_mixed(&self, live: &LiveMinutes, others: &[Self]) -> Result<()> {
        let is_shared = |day: &NaiveDate| live.has_day(*day) || others.iter().any(|other| other.covers.has_day(*day));
        let Some(day) = self.covers.days().into_iter().find(is_shared) else { return Ok(()) };
        Err(Error::conflict(format!(
            "{} was imported by release 0.1.0, which did not keep it apart from the other traffic of {day}. \
             To be rid of it, erase the tenant's traffic data in its settings.",
            self.name
        )))
    }
}
