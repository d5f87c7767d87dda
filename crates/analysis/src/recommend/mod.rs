//! What each limit should be, from callers' daily [`Peak`]s.

mod advice;
mod credentials;
mod effect;
mod formula;
mod outgrowing;
mod population;

pub(crate) use credentials::takes_credentials;
pub use effect::{apply, attribute, is_outdated};
pub use formula::with_headroom;
pub(crate) use formula::{Fit, LEAST_SPREAD_OF_CALLERS, fence};
pub use population::histogram;

use crate::demand::{Peak, varies_by_tier};
use api::Recommendation;
use foldhash::{HashMap, HashSet};
use policy::{ANONYMOUS, Limit, Micros, Mode, Policy, Rule, Subject};
use population::Population;

/// Give it the peaks of any number of days, oldest first.
#[derive(Debug)]
pub struct Recommender<'p> {
    policy: &'p Policy,
    abusers: HashSet<Subject>,
    /// By rule, then by tier.
    rules: HashMap<&'p str, (&'p Rule, HashMap<Option<String>, Population>)>,
}

impl<'p> Recommender<'p> {
    /// The demand of callers who were marked as abusive counts for nothing.
    pub fn new(policy: &'p Policy, abusers: impl IntoIterator<Item = Subject>) -> Self {
        let rules = policy.rules.iter().map(|rule| (rule.name.as_str(), (rule, HashMap::default()))).collect();
        Self { policy, abusers: abusers.into_iter().collect(), rules }
    }

    /// A peak, and any time on its day. It must have been measured with the rule's present key and window.
    pub fn see(&mut self, day: Micros, peak: Peak) {
        let Some((rule, tiers)) = self.rules.get_mut(peak.rule.as_str()) else { return };
        if !peak.caller.as_ref().is_some_and(|caller| self.abusers.contains(caller)) {
            let tier = peak.tier.clone().filter(|_| varies_by_tier(rule));
            tiers.entry(tier).or_default().add(rule, day, peak);
        }
    }

    /// One for each rule and tier that had demand, in the policy's order. Only exact counts can
    /// tell that a rule is idle, since a sample may have missed its callers.
    pub fn recommendations(&self, is_idle: impl Fn(&Rule) -> bool) -> Vec<Recommendation> {
        let (all_tiers, mut recommendations) = (self.policy.all_tiers(), Vec::new());
        for rule in self.policy.rules.iter().filter(|rule| rule.mode != Mode::Off) {
            let populations = &self.rules[rule.name.as_str()].1;
            if populations.is_empty() && is_idle(rule) {
                recommendations.extend(advice::for_idle(rule));
            }
            let its_tiers = all_tiers.iter().filter(|tier| rule.can_apply_in(tier));
            let by_tier = its_tiers.map(|tier| (rule.limit_for(tier), Some(tier.name.clone())));
            let mut limits: Vec<_> = if varies_by_tier(rule) { by_tier.collect() } else { vec![(rule.limit, None)] };
            limits.sort_by_key(|(limit, _)| *limit);
            recommendations.extend(in_order(rule, limits, populations));
        }
        recommendations
    }
}

/// Advice for each of these tiers, lowest limit first, after which none has less than a lesser one.
fn in_order(
    rule: &Rule,
    limits: Vec<(Limit, Option<String>)>,
    populations: &HashMap<Option<String>, Population>,
) -> Vec<Recommendation> {
    // Of two with one limit the anonymous are the lesser, or signing in would cost quota.
    let rank = |current: u64, tier: &Option<String>| (current, tier.as_deref() != Some(ANONYMOUS));
    let rank_of = |item: &Recommendation| rank(item.current, &item.tier);
    let floor = |advised: &[Recommendation], own| {
        advised.iter().filter(|lesser| rank_of(lesser) < own).map(|lesser| lesser.recommended).max().unwrap_or(0)
    };
    let (mut advised, mut idle) = (Vec::new(), Vec::new());
    for (limit, tier) in limits {
        // Zero is a ban and `unlimited` a promise. Neither is a matter of demand.
        let Limit::Count(current @ 1..) = limit else { continue };
        let least = floor(&advised, rank(current, &tier));
        match populations.get(&tier) {
            Some(population) => advised.push(advice::for_demand(rule, tier, current, least, population)),
            None => idle.push((tier, current, least)),
        }
    }
    for (tier, current, least) in idle {
        let better = advised.iter().filter(|better| rank_of(better) > rank(current, &tier));
        let most = better.map(|better| better.recommended).min().unwrap_or(u64::MAX);
        advised.extend(advice::for_idle_tier(rule, tier, current, current.min(most).max(least)));
    }
    advised.sort_by_key(rank_of);
    advised
}
