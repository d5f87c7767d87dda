//! Customers who need another tier rather than a higher limit for everyone.

use super::Recommender;
use api::Outgrowing;
use foldhash::HashSet;
use policy::{ANONYMOUS, Limit, Mode, Subject};
use std::cmp::Reverse;

/// Going over on fewer days is an accident.
const LEAST_DAYS_OVER: u64 = 3;

impl Recommender<'_> {
    /// Signed-in callers, far outliers aside, who keep going over a limit that some tier would lift
    /// above their peak. Each is named once, and those over it on most days come first.
    pub fn outgrowing(&self) -> Vec<Outgrowing> {
        let (tiers, mut found) = (self.policy.all_tiers(), Vec::new());
        for (rule, populations) in self.rules.values().filter(|(rule, _)| rule.mode == Mode::Enforce) {
            for tier in &tiers {
                let population = populations.get(&Some(tier.name.clone()));
                let (Some(population), Limit::Count(limit)) = (population, rule.limit_for(tier)) else { continue };
                let fence = population.fence();
                found.extend(population.callers.iter().filter_map(|(subject, caller)| {
                    let user = subject.as_ref().filter(|subject| matches!(subject, Subject::User(_)))?;
                    if caller.days_over < LEAST_DAYS_OVER || !(limit + 1..=fence).contains(&caller.peak) {
                        return None;
                    }
                    let fitting = tiers.iter().filter(|tier| rule.limit_for(tier) >= Limit::Count(caller.peak));
                    let fitting =
                        fitting.filter(|tier| tier.name != ANONYMOUS).min_by_key(|tier| rule.limit_for(tier))?;
                    Some(Outgrowing {
                        caller: Some(user.to_string()),
                        rule: rule.name.clone(),
                        tier: tier.name.clone(),
                        days_over: caller.days_over,
                        peak: caller.peak,
                        limit,
                        window: rule.window,
                        fitting_tier: fitting.name.clone(),
                    })
                }));
            }
        }
        found.sort_by_cached_key(|one| (Reverse(one.days_over), one.caller.clone(), one.rule.clone()));
        let mut named = HashSet::default();
        found.retain(|one| named.insert(one.caller.clone()));
        found
    }
}
