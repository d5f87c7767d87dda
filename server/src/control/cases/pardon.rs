//! Ending the penalty of a caller who was refused wrongly, which a higher limit alone would leave in force.

use crate::{
    control::{callers, rules},
    error::Result,
    http::Effect,
};
use api::FixKind;
use db::{Db, TenantRef, cases::Stored};
use limiter::{Lane, Tenant};
use policy::algorithm::CounterId;
use std::sync::Arc;

pub(super) struct Pardon<'a> {
    lane: &'a Lane,
    tenant: Arc<Tenant>,
    counters: Vec<CounterId>,
}

impl<'a> Pardon<'a> {
    /// `None` if the fix needs none, and so needs no Redis either.
    pub async fn prepare(
        db: &Db,
        lane: &'a Lane,
        tenant: &TenantRef,
        stored: &Stored,
        fix: Option<FixKind>,
    ) -> Result<Option<Self>> {
        let policy = db::versions::live(db, tenant.id).await?.policy;
        let rule = stored.case.rule.as_ref().and_then(|name| policy.rule(name));
        let rule = rule.filter(|rule| rule.penalty.is_some() && rule.is_per_caller());
        let (Some(FixKind::Override | FixKind::Draft), Some(rule), Some(subject)) = (fix, rule, stored.subject())
        else {
            return Ok(None);
        };
        let (id, tenant) = (tenant.id, rules::in_redis(lane, tenant).await?);
        let mut counters = callers::counters_of(db, id, &tenant, &subject, &rule.name).await?;
        counters.extend(stored.shortfall.as_ref().and_then(|shortfall| shortfall.penalized));
        Ok(Some(Self { lane, tenant, counters }))
    }

    /// Pardons before the commit, so that no case closes with its caller shut out. And again after it, since they may
    /// have been refused once more before the limiters had the fix.
    pub async fn around(self, commit: impl Future<Output = Result<()>>) -> Result<()> {
        Effect::Begun.note();
        self.lane.pardon(&self.tenant, &self.counters).await?;
        commit.await?;
        if let Err(error) = self.lane.pardon(&self.tenant, &self.counters).await {
            tracing::warn!(%error, "a penalty could not be ended a second time");
        }
        Ok(())
    }
}
