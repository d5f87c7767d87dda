//! Raise, lower, keep or remove, and the reason in words.

use super::{
    credentials::guards_credentials,
    formula::{Fit, LEAST_SPREAD_OF_TOTALS, fence},
    population::{ENOUGH_CALLERS, Population, histogram},
};
use api::{Advice, Basis, Confidence, DemandEvidence, Recommendation};
use policy::{
    Algorithm, Limit, Rule,
    review::{count_in_words, number_in_words},
};
use std::cmp::Ordering;

/// Fewer days of a shared counter do not show what a usual one is.
const FEWEST_DAYS_TO_LOWER: usize = 7;
/// One caller alone could be an abuser, and so could both of two.
const FEWEST_TO_RAISE: usize = 3;

/// `floor` is the most that a lesser tier will get, which this one must get too.
pub(super) fn for_demand(
    rule: &Rule,
    tier: Option<String>,
    current: u64,
    floor: u64,
    population: &Population,
) -> Recommendation {
    let callers = &population.callers;
    let daily = || callers.values().flat_map(|caller| caller.daily.iter().copied()).collect::<Vec<_>>();
    let (basis, peaks, fence) = if !rule.is_per_caller() {
        (Basis::Windows, daily(), fence(daily(), LEAST_SPREAD_OF_TOTALS))
    } else if callers.len() < ENOUGH_CALLERS {
        // The fence goes by callers even so, or one who comes daily would set the norm.
        (Basis::Windows, daily(), population.fence())
    } else {
        (Basis::Callers, callers.values().map(|caller| caller.peak).collect(), population.fence())
    };
    let fit = Fit::of(peaks.iter().copied(), fence);
    let over = |limit: u64| peaks.iter().filter(|peak| (limit + 1..=fence).contains(peak)).count() as u64;
    let outliers = peaks.iter().filter(|peak| **peak > fence).count();
    // Many outliers are more likely a second kind of customer; a typical caller over the limit may be a botnet's.
    let is_sound = basis == Basis::Callers && outliers * 10 <= peaks.len() && fit.median <= current;

    let ceiling = if rule.algorithm == Algorithm::SlidingLog { Rule::MAX_LOG_LIMIT.max(current) } else { Limit::MAX };
    let are_too_few = rule.is_per_caller() && callers.len() < FEWEST_TO_RAISE;
    let fitted = fit.limit().min(if are_too_few { current } else { ceiling }).max(floor);
    let slack = if is_sound { 1.25 } else { 3.0 };
    let is_lavish = fitted as f64 * slack < current as f64;
    let (advice, conclusion) = if is_lavish && !rule.is_per_caller() && peaks.len() < FEWEST_DAYS_TO_LOWER {
        (Advice::Keep, "That is too few days to lower a limit that all callers share.")
    } else if is_lavish {
        (Advice::Lower, "The limit is far above what is needed, and holds abusers back less than it could.")
    } else if floor > current && over(current) == 0 {
        (Advice::Raise, "The limit fits, but a lesser tier would otherwise get more.")
    } else if fit.limit() <= current || over(current) == 0 {
        (Advice::Keep, "The limit fits.")
    } else if guards_credentials(rule) {
        (Advice::Keep, "Demand is above the limit, but a rule that guards sign-in is never loosened automatically.")
    } else if fitted <= current && are_too_few {
        (Advice::Keep, "Demand is above the limit, but too few callers use this rule to tell demand from abuse.")
    } else if fitted <= current {
        (Advice::Keep, "Demand is above the limit, but a sliding log can hold no more. Choose another algorithm.")
    } else {
        (Advice::Raise, "The limit refuses ordinary use.")
    };
    let recommended = if advice == Advice::Keep { current } else { fitted };
    let evidence = DemandEvidence {
        basis,
        observed: peaks.len() as u64,
        outliers: outliers as u64,
        fence,
        median: fit.median,
        p99: fit.p99,
        over_current: over(current),
        over_recommended: over(recommended),
        histogram: histogram(peaks.iter().copied()),
    };
    Recommendation {
        rule: rule.name.clone(),
        tier,
        window: rule.window,
        advice,
        current,
        recommended,
        confidence: if is_sound { Confidence::High } else { Confidence::Low },
        reason: format!("{} {conclusion}", in_words(&evidence, rule)),
        evidence: Some(evidence),
        replayed: None,
    }
}

/// A ban or a guard on sign-in is worth keeping even if nobody has run into it.
pub(super) fn for_idle(rule: &Rule) -> Option<Recommendation> {
    let Limit::Count(current @ 1..) = rule.limit else { return None };
    let (advice, reason) = if guards_credentials(rule) {
        (Advice::Keep, "No request matched this rule. It guards sign-in, so check that its paths are still right.")
    } else {
        (Advice::Remove, "No request matched this rule.")
    };
    Some(without_evidence(rule, advice, current, reason))
}

fn without_evidence(rule: &Rule, advice: Advice, current: u64, reason: &str) -> Recommendation {
    Recommendation {
        rule: rule.name.clone(),
        tier: None,
        window: rule.window,
        advice,
        current,
        recommended: current,
        confidence: Confidence::High,
        reason: reason.into(),
        evidence: None,
        replayed: None,
    }
}

fn in_words(evidence: &DemandEvidence, rule: &Rule) -> String {
    let DemandEvidence { basis, observed, outliers, fence, p99, .. } = *evidence;
    let kept = count_in_words(observed - outliers, if basis == Basis::Callers { "caller" } else { "daily peak" });
    let [p99, fence] = [p99, fence].map(number_in_words);
    let window = rule.window.in_words();
    let left_out = match outliers {
        0 => String::new(),
        _ => format!(", leaving out {} above {fence}", number_in_words(outliers)),
    };
    format!("99% of {kept} stayed within {p99} {window}{left_out}.")
}

/// For a tier without callers, which moves only to keep its place among the others.
pub(super) fn for_idle_tier(
    rule: &Rule,
    tier: Option<String>,
    current: u64,
    recommended: u64,
) -> Option<Recommendation> {
    let (advice, reason) = match recommended.cmp(&current) {
        Ordering::Greater => (Advice::Raise, "This tier had no callers, but must not get less than a lesser tier."),
        Ordering::Less => (Advice::Lower, "This tier had no callers, but must not get more than a better tier."),
        Ordering::Equal => return None,
    };
    Some(Recommendation {
        tier,
        recommended,
        confidence: Confidence::Low,
        ..without_evidence(rule, advice, current, reason)
    })
}
