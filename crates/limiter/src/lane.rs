//! The decision, from request to record. Every front end comes through here.

use crate::{
    Decision, Limiter, Refusal, Tenant,
    challenge::Unsolved,
    snapshot::TenantId,
    store::{Batcher, Link, StoreError},
    traffic::{Decided, Tally},
};
use foldhash::HashMap;
use parking_lot::Mutex;
use policy::{
    Micros, OnStoreFailure, Outcome, Plan, Request, SECOND, Verdict,
    algorithm::{Charge, Op, Readings},
    engine::Gate,
    settle,
};
use std::sync::{Arc, atomic::Ordering::Relaxed};

/// How long a refusal is given again without asking Redis.
const REMEMBER_FOR: Micros = SECOND;
/// For each lane and tenant.
const MAX_REMEMBERED: usize = 25_000;
/// Beyond this many local counters, `on_store_failure: local` denies.
pub(crate) const MAX_FALLBACK_COUNTERS: usize = 1_000_000;

/// Makes decisions. It may be shared between threads, but is fastest with one runtime to itself.
#[derive(Clone)]
pub struct Lane {
    limiter: Limiter,
    batcher: Arc<Batcher>,
    desks: Arc<Desks>,
    /// For logins and solutions. It connects only once there are any.
    pub(crate) link: Arc<Link>,
}

impl Lane {
    pub(crate) fn new(limiter: Limiter) -> Self {
        let config = &limiter.0.config;
        let batcher =
            Batcher::new(config.redis.fork(), config.clock.clone(), config.decision_timeout, limiter.0.metrics.clone());
        let desks = Arc::<Desks>::default();
        limiter.0.lanes.lock().push(desks.clone());
        Self { link: Arc::new(config.redis.fork()), limiter, batcher, desks }
    }

    pub fn limiter(&self) -> &Limiter {
        &self.limiter
    }

    /// Decides a request, whose `now` should come from [`Limiter::clock`].
    pub async fn decide(&self, tenant: Arc<Tenant>, request: &Request<'_>) -> Decision {
        let config = &self.limiter.0.config;
        let token = tenant.verifier.identify(request, config.decision_timeout).await.and_then(Result::ok);
        let request = &mut Request { token: token.as_deref(), ..*request };

        let (mut plan, caller, normal_path) = tenant.rules.plan_with_caller(request);
        let mut clearance = Ok(None);
        if matches!(plan.gate, Some(Gate::Challenged(_))) {
            clearance = Box::pin(self.clear(&tenant, request, &caller)).await;
            if clearance.is_ok() {
                request.cleared = true;
                plan = policy::plan(&tenant.rules, request);
            }
        }
        let request = &*request;
        let verdict = match self.readings(&tenant, &plan, request.now).await {
            _ if matches!(clearance, Err(Unsolved::CannotTell)) && !plan.all_shadow => {
                Verdict { outcome: Outcome::Unavailable, ..Verdict::default() }
            }
            Ok(readings) => settle(&plan, Some(&readings)),
            Err(error) => self.without_store(&tenant, &plan, request.now, error),
        };

        let mut id = None;
        // A peek is a question, not traffic.
        if !(request.only_asks() || tenant.is_built_in()) {
            self.record(
                &tenant,
                &Decided { request, caller: &caller, normal_path: &normal_path, plan: &plan, verdict: &verdict },
            );
        }
        if !tenant.is_built_in() {
            id = Refusal::of(&tenant, &caller, &verdict, request.now)
                .map(|refusal| refusal.seal(&config.keyring, &tenant.id()));
        }
        let challenge = (verdict.outcome == Outcome::Challenge).then(|| self.challenge(&tenant, &caller));
        Decision { tenant, verdict, cost: request.cost, id, challenge, clearance: clearance.ok().flatten() }
    }

    /// Reads counters from Redis itself, and spends nothing.
    pub async fn peek(&self, tenant: &Arc<Tenant>, charge: &Charge) -> Result<Readings, StoreError> {
        if charge.ops.is_empty() {
            return Ok(Readings { now: self.limiter.clock().now(), each: Default::default() });
        }
        self.batcher.run(tenant, Charge { ops: charge.ops.clone(), peek: true }).await
    }

    /// Forgets these operations' counters and penalties. Limiters may repeat a refusal for a second more, unless a snapshot follows.
    pub async fn reset(&self, tenant: &Tenant, counters: &[Op]) -> Result<(), StoreError> {
        self.batcher.reset(tenant, counters).await
    }

    async fn readings(&self, tenant: &Arc<Tenant>, plan: &Plan, now: Micros) -> Result<Readings, StoreError> {
        if let Some(readings) = plan.foregone(now).or_else(|| self.desks.recall(tenant, &plan.charge, now)) {
            return Ok(readings);
        }
        let readings = self.batcher.run(tenant, plan.charge.clone()).await?;
        if let Some(span) = plan.refused_for(&readings).filter(|span| *span > 0) {
            self.desks.remember(tenant, &plan.charge, &readings, span.min(REMEMBER_FOR));
        }
        Ok(readings)
    }

    /// Notes that the store has failed, and passes that on if the policy as a whole says to deny.
    pub(crate) fn tolerate(&self, tenant: &Tenant, error: StoreError) -> Result<(), StoreError> {
        self.limiter.0.failure.lock().get_or_insert_with(|| (tenant.slug.clone(), error.clone()));
        if tenant.rules.policy().on_store_failure == OnStoreFailure::Deny { Err(error) } else { Ok(()) }
    }

    fn without_store(&self, tenant: &Tenant, plan: &Plan, now: Micros, error: StoreError) -> Verdict {
        let shared = &self.limiter.0;
        shared.failure.lock().get_or_insert_with(|| (tenant.slug.clone(), error));
        let mut store = shared.fallback.lock();
        match plan.without_store(shared.follower.limiters.load(Relaxed)) {
            Some(local) if local.charge.ops.is_empty() || store.counters() < MAX_FALLBACK_COUNTERS => {
                settle(&local, Some(&store.run(&local.charge, now)))
            }
            _ => settle(plan, None),
        }
    }

    fn record(&self, tenant: &Arc<Tenant>, decided: &Decided) {
        let mut desks = self.desks.0.lock();
        let tallies = &mut desks.entry(tenant.id()).or_default().tallies;
        // A tally names rules by their index, so each snapshot has its own.
        let place = tallies.iter().rposition(|(own, _)| own.stamp == tenant.stamp).unwrap_or_else(|| {
            tallies.push((tenant.clone(), self.limiter.0.shipper.new_tally(tenant)));
            tallies.len() - 1
        });
        tallies[place].1.record(&tenant.rules, decided);
    }
}

/// What one lane keeps for each tenant that has had traffic lately.
#[derive(Default)]
pub(crate) struct Desks(Mutex<HashMap<TenantId, Desk>>);

#[derive(Default)]
struct Desk {
    tallies: Vec<(Arc<Tenant>, Tally)>,
    /// By the whole charge, so a change of limit, tier or cost is another question.
    refusals: HashMap<Charge, Remembered>,
}

struct Remembered {
    readings: Readings,
    span: Micros,
    /// A refusal does not outlive its snapshot, which is how a reset reaches every limiter.
    stamp: Micros,
}

impl Remembered {
    /// Either way round, so that a jump in the clock ends it too.
    fn holds_at(&self, now: Micros) -> bool {
        now.abs_diff(self.readings.now) < self.span
    }
}

impl Desks {
    fn recall(&self, tenant: &Tenant, charge: &Charge, now: Micros) -> Option<Readings> {
        let desks = self.0.lock();
        let remembered = desks
            .get(&tenant.id())?
            .refusals
            .get(charge)
            .filter(|known| known.stamp == tenant.stamp && known.holds_at(now))?;
        let (mut readings, passed) = (remembered.readings.clone(), now.saturating_sub(remembered.readings.now));
        readings.now += passed;
        readings.each.iter_mut().for_each(|reading| reading.after = reading.after.saturating_sub(passed));
        Some(readings)
    }

    fn remember(&self, tenant: &Tenant, charge: &Charge, readings: &Readings, span: Micros) {
        let mut desks = self.0.lock();
        let refusals = &mut desks.entry(tenant.id()).or_default().refusals;
        if refusals.len() < MAX_REMEMBERED || refusals.contains_key(charge) {
            refusals.insert(charge.clone(), Remembered { readings: readings.clone(), span, stamp: tenant.stamp });
        }
    }

    /// Hands over the tallies, and drops what has lapsed.
    pub fn clear(&self, now: Micros, tallies: &mut Vec<(Arc<Tenant>, Tally)>) {
        self.0.lock().retain(|_, desk| {
            tallies.append(&mut desk.tallies);
            desk.refusals.retain(|_, known| known.holds_at(now));
            !desk.refusals.is_empty()
        });
    }
}
