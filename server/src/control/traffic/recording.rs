//! A tenant's samples of some span of time, read back in order.

use super::samples::{self, SLOT_SECONDS};
use crate::{control::micros, http::Result};
use actix_web::web::block;
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use policy::{Policy, Rules, Sample, engine::Context};
use sqlx::PgPool;
use std::{ops::Range, sync::Arc};

const SLOT: TimeDelta = TimeDelta::seconds(SLOT_SECONDS);
/// Slots that are fetched and unpacked while an earlier one is being looked at.
const READ_AHEAD: usize = 3;

pub struct Recording {
    tenant: i64,
    span: Range<DateTime<Utc>>,
    slots: Vec<Slot>,
    least_rank: u8,
}

#[derive(sqlx::FromRow)]
struct Slot {
    slot: DateTime<Utc>,
    level: i16,
    requests: i64,
}

impl Recording {
    pub async fn of(db: &PgPool, tenant: i64, span: Range<DateTime<Utc>>) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT slot, max(level) AS level, sum(requests) AS requests FROM samples
             WHERE tenant_id = $1 AND slot > $2::timestamptz - $4::interval AND slot < $3 GROUP BY slot ORDER BY slot",
        );
        let slots = query.bind(tenant).bind(span.start).bind(span.end).bind(SLOT).fetch_all(db).await?;
        Ok(Self { tenant, span, slots, least_rank: 0 })
    }

    /// When the latest samples before this time end. That is this time itself if there are none.
    pub async fn end_before(db: &PgPool, tenant: i64, time: DateTime<Utc>) -> Result<DateTime<Utc>> {
        let query = sqlx::query_scalar("SELECT max(slot) FROM samples WHERE tenant_id = $1 AND slot < $2");
        let latest: Option<DateTime<Utc>> = query.bind(tenant).bind(time).fetch_one(db).await?;
        Ok(latest.map_or(time, |slot| time.min(slot + SLOT)))
    }

    /// Leaves out whole clients until about so many requests are left. All slots then have the same
    /// clients, or those who come at busy times would weigh less than the others.
    pub fn thinned_to(mut self, requests: i64) -> Self {
        while self.requests() > requests {
            self.least_rank += 1;
        }
        self.least_rank = self.level();
        self
    }

    pub fn requests(&self) -> i64 {
        self.slots.iter().map(|slot| slot.requests >> self.least_rank.saturating_sub(slot.level as u8)).sum()
    }

    /// At its thinnest, it holds one client in 2^level.
    pub fn level(&self) -> u8 {
        self.slots.iter().map(|slot| slot.level as u8).fold(self.least_rank, u8::max)
    }

    /// Shows `state` every sample in order of time, off the threads that answer requests.
    pub async fn fold<S: Send + 'static>(
        &self,
        db: &PgPool,
        rules: &Rules,
        state: S,
        see: fn(&mut S, &Sample),
    ) -> Result<S> {
        let ranking = Arc::new(Rules::in_context(
            Policy { ipv6_prefix: rules.policy().ipv6_prefix, ..Policy::default() },
            Context { salt: rules.context().salt, ..Context::default() },
        ));
        let slots = stream::iter(&self.slots).map(|slot| self.read(db, slot, ranking.clone())).buffered(READ_AHEAD);
        let step = async |mut state, samples: Vec<Sample>| {
            let seen = block(move || {
                samples.iter().for_each(|sample| see(&mut state, sample));
                state
            });
            Ok(seen.await?)
        };
        slots.try_fold(state, |state, samples| step(state, samples)).await
    }

    async fn read(&self, db: &PgPool, slot: &Slot, ranking: Arc<Rules>) -> Result<Vec<Sample>> {
        let query = sqlx::query_scalar("SELECT data FROM samples WHERE tenant_id = $1 AND slot = $2 ORDER BY id");
        let rows: Vec<Vec<u8>> = query.bind(self.tenant).bind(slot.slot).fetch_all(db).await?;
        let (span, least_rank) = (micros(self.span.start)..micros(self.span.end), self.least_rank);
        let is_wanted = move |sample: &Sample| {
            span.contains(&sample.at)
                && (least_rank == 0 || ranking.sample_rank(sample.user.as_deref(), sample.address) >= least_rank)
        };
        block(move || Ok(samples::join(&rows)?.samples.into_iter().filter(is_wanted).collect())).await?
    }
}
