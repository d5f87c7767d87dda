//! Each caller's peak demand: the lowest limit that would have refused them nothing.

use crate::{for_samples, gauge::Gauge, subject_under};
use foldhash::{HashMap, HashSet};
use policy::{Rule, Rules, Sample, Subject, algorithm::CounterId, engine::Gate};

/// The most that one caller asked of one rule within its window, refused attempts included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peak {
    pub rule: String,
    /// `None` if the rule treats all tiers alike.
    pub tier: Option<String>,
    /// `None` if callers share the rule's counter. A sample of callers understates such a peak.
    pub caller: Option<Subject>,
    pub peak: u64,
    /// All that they asked of it. Daily totals add up to the demand in windows that outlast the samples.
    pub total: u64,
    /// Theirs at the peak, after tiers and overrides.
    pub limit: u64,
}

/// Distils samples into [`Peak`]s. Callers whom a rule does not limit make no demand on it.
#[derive(Debug)]
pub struct Demand {
    rules: Rules,
    gauge: Gauge,
    peaks: HashMap<(CounterId, Option<u8>), Peak>,
    excepted: HashSet<Subject>,
}

impl Demand {
    pub fn new(rules: &Rules) -> Self {
        Self {
            rules: for_samples(rules),
            gauge: Gauge::default(),
            peaks: HashMap::default(),
            excepted: HashSet::default(),
        }
    }

    pub fn see(&mut self, sample: &Sample) {
        let (mut plan, caller, _) = self.rules.plan_with_caller(&sample.request());
        let is_excepted = matches!(plan.gate, Some(Gate::Allowlisted(_)))
            || !self.rules.context().overrides.of(caller.user, caller.address, sample.at).is_empty();
        if is_excepted {
            self.excepted.extend([Subject::Network(caller.address.into()), caller.subject()]);
        }
        // What another rule refuses spends nothing, so abuse that is held off cannot inflate a shared limit.
        for step in plan.steps.iter().filter(|_| sample.refused_by.is_some()) {
            let rule = self.rules.rule(step.rule);
            if let Some(op) =
                step.op.filter(|_| !rule.is_per_caller() && sample.refused_by.as_ref() != Some(&rule.name))
            {
                plan.charge.ops[usize::from(op)].cost = 0;
            }
        }
        for level in self.gauge.count(&plan, sample.at).filter(|level| level.cost > 0) {
            let rule = self.rules.rule(level.rule);
            let tier = varies_by_tier(rule).then_some(plan.tier);
            let peak = self.peaks.entry((level.counter, tier)).or_insert_with(|| Peak {
                rule: rule.name.clone(),
                tier: tier.map(|tier| self.rules.tier_name(tier).into()),
                caller: rule.is_per_caller().then(|| subject_under(rule, &caller)),
                peak: 0,
                total: 0,
                limit: 0,
            });
            peak.total = peak.total.saturating_add(level.cost);
            if level.demand > peak.peak {
                (peak.peak, peak.limit) = (level.demand, level.limit);
            }
        }
    }

    /// The peaks since the last call, one for each rule, tier and caller, in no order. Open windows
    /// stay open, so taking at each midnight gives daily peaks without cutting one in two.
    pub fn take(&mut self) -> Vec<Peak> {
        // A key such as `[user, route]` gives a caller several counters, and the busiest one matters.
        let mut busiest: HashMap<_, Peak> = HashMap::default();
        for peak in std::mem::take(&mut self.peaks).into_values() {
            let key = (peak.rule.clone(), peak.tier.clone(), peak.caller.clone());
            if busiest.get(&key).is_none_or(|kept| (kept.peak, kept.total) < (peak.peak, peak.total)) {
                busiest.insert(key, peak);
            }
        }
        busiest.into_values().collect()
    }

    /// The users and addresses that came with an override or on an allowlist since the last call.
    /// They may have made no demand, yet they show that the exception is in use.
    pub fn take_excepted(&mut self) -> Vec<Subject> {
        self.excepted.drain().collect()
    }
}

pub(crate) fn varies_by_tier(rule: &Rule) -> bool {
    rule.scales_by_tier() || !rule.tier_limits.is_empty()
}
