//! Following recommendations, and what a replay says of having done so.

use api::{Advice, AffectedCallers, JointEffect, Recommendation, ReplayResult, ReplayedEffect, ReplayedRule};
use policy::{Limit, Policy};

/// The policy with these recommendations followed. Those for rules that it no longer has, or has with another window, are passed over.
pub fn apply<'a>(policy: &Policy, recommendations: impl IntoIterator<Item = &'a Recommendation>) -> Policy {
    let mut policy = policy.clone();
    for Recommendation { rule: name, tier, window, advice, recommended, .. } in recommendations {
        let Some(place) = policy.rules.iter().position(|rule| rule.name == *name && rule.window == *window) else {
            continue;
        };
        match (advice, tier) {
            (Advice::Keep, _) => {}
            (Advice::Remove, _) => drop(policy.rules.remove(place)),
            (_, Some(tier)) => drop(policy.rules[place].tier_limits.insert(tier.clone(), Limit::Count(*recommended))),
            (_, None) => policy.rules[place].limit = Limit::Count(*recommended),
        }
    }
    policy
}

/// Whether the rule, as far as the recommendation rests on it, is no longer the one that was judged.
/// Having followed the recommendation already does not count.
pub fn is_outdated(item: &Recommendation, judged: &Policy, live: &Policy) -> bool {
    let (Some(then), Some(now)) = (judged.rule(&item.rule), live.rule(&item.rule)) else { return false };
    let limit = live.limit_in(now, item.tier.as_deref());
    let counts_alike =
        (then.counter_identity(), &then.matches, &then.except) == (now.counter_identity(), &now.matches, &now.except);
    item.advice != Advice::Keep
        && !(counts_alike && [item.current, item.recommended].map(Limit::Count).contains(&limit))
}

/// Gives each change its share of a replay of them all, and returns the whole. `None` if it had no traffic.
pub fn attribute(replay: &ReplayResult, recommendations: &mut [Recommendation]) -> Option<JointEffect> {
    let (comparison, from, to) = (replay.comparison.as_ref()?, replay.from?, replay.to?);
    for item in recommendations.iter_mut().filter(|item| matches!(item.advice, Advice::Raise | Advice::Lower)) {
        let refused = |rules: &[ReplayedRule]| {
            rules.iter().filter(|rule| rule.name == item.rule).map(|rule| rule.refused + rule.shadow_refused).sum()
        };
        let callers = |affected: &AffectedCallers| {
            let of_rule = affected.groups.iter().filter(|group| group.rule == item.rule);
            let of_tier = of_rule.filter(|group| item.tier.as_ref().is_none_or(|tier| *tier == group.tier));
            of_tier.map(|group| group.callers).sum()
        };
        let was_judged = replay.notes.iter().all(|note| note.rule.as_ref() != Some(&item.rule));
        item.replayed = was_judged.then(|| ReplayedEffect {
            refused_before: refused(&comparison.live_rules),
            refused_after: refused(&replay.rules),
            newly_refused: callers(&comparison.newly_refused),
            newly_admitted: callers(&comparison.newly_admitted),
        });
    }
    let effect = ReplayedEffect {
        refused_before: comparison.live_refused,
        refused_after: replay.refused,
        newly_refused: comparison.newly_refused.callers,
        newly_admitted: comparison.newly_admitted.callers,
    };
    Some(JointEffect { from, to, one_in: replay.one_in, requests: replay.requests, callers: replay.callers, effect })
}
