//! Finds rules that are stuck on their way from Postgres to a limiter.

use crate::error::Result;
use db::{Db, tenants::State};
use futures_util::{StreamExt, TryStreamExt, stream};
use limiter::{
    snapshot::{Heartbeat, Index, Presence, Publisher},
    store::Link,
};
use policy::Micros;
use std::{collections::HashSet, sync::Arc, time::Duration};

/// Longer than a round of publishing and one of polling.
const GRACE: Duration = Duration::from_millis(1_200);
const TENANTS_AT_ONCE: usize = 32;
/// A limiter that has stopped following lacks the latest changes first.
const LATEST: usize = 50;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Lag {
    pub tenant: String,
    pub place: Place,
    /// Of what is there instead. If this moves, rules are flowing.
    stamp: Micros,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Place {
    Redis,
    Limiter { host: String, error: Option<String> },
}

/// Looks twice, since a change that was just made is always behind somewhere.
pub(super) async fn lasting(
    db: &Db,
    redis: &Arc<Link>,
    limiters: &[Heartbeat],
    tenant: Option<&str>,
) -> Result<Vec<Lag>> {
    let slugs = match tenant {
        Some(slug) => vec![slug.into()],
        None => suspects(db, redis, limiters).await?,
    };
    let first: HashSet<Lag> = look(db, redis, limiters, slugs).await?.into_iter().collect();
    if first.is_empty() {
        return Ok(Vec::new());
    }
    tokio::time::sleep(GRACE).await;
    let behind = first.iter().map(|lag| lag.tenant.clone()).collect();
    Ok(look(db, redis, limiters, behind).await?.into_iter().filter(|lag| first.contains(lag)).collect())
}

/// The tenants that may be behind. Looking at each of the others would take several commands.
async fn suspects(db: &Db, redis: &Arc<Link>, limiters: &[Heartbeat]) -> Result<Vec<String>> {
    let listing = Index::new(redis.clone()).read(None).await?;
    let mut slugs: Vec<String> = db::tenants::revisions(db).await?.into_iter().map(|(slug, _)| slug).collect();
    // Without a log, the control planes may be of a release that notes no changes either.
    if listing.cursor.is_some() {
        slugs.retain(|slug| !listing.stamps.contains_key(slug));
        slugs.extend(db::tenant_changes::all(db).await?.into_iter().map(|change| change.slug));
        slugs.extend(listing.wanted().chain(listing.latest(LATEST)).cloned());
        slugs.extend(limiters.iter().flat_map(|limiter| &limiter.cannot_load).cloned());
    }
    Ok(slugs)
}

async fn look(db: &Db, redis: &Arc<Link>, limiters: &[Heartbeat], slugs: Vec<String>) -> Result<Vec<Lag>> {
    let tenants = db::tenants::states(db, &Vec::from_iter(slugs.iter().map(String::as_str))).await?;
    let (publisher, presence) = (Publisher::new(redis.clone()), Presence::new(redis.clone()));
    let lags_of = async |State { slug, revision, .. }| -> Result<Vec<Lag>> {
        let lag = |place, stamp| Lag { tenant: slug.clone(), place, stamp };
        let head = match publisher.stored(&slug).await?.published {
            Some((head, _)) if head.revision == revision => head,
            other => return Ok(vec![lag(Place::Redis, other.map_or(0, |(head, _)| head.stamp))]),
        };
        let mut reports = presence.loaded(&slug).await?;
        let behind = limiters.iter().filter_map(|limiter| {
            let loaded = reports.remove(&limiter.id).unwrap_or_default();
            let place = Place::Limiter { host: limiter.host.clone(), error: loaded.error };
            (loaded.stamp < head.stamp).then(|| lag(place, loaded.stamp))
        });
        Ok(behind.collect())
    };
    stream::iter(tenants).map(lags_of).buffered(TENANTS_AT_ONCE).try_concat().await
}
