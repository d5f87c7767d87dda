use crate::{START, rules};
use api::{Advice, Basis, Confidence, Recommendation};
use policy::{Limit, Subject};
use tidegate_analysis::{
    DAY,
    demand::Peak,
    recommend::{Recommender, apply, histogram, with_headroom},
    trial::{self, FIRST_UNSEEN_SEED},
};

fn peak(caller: u64, peak: u64) -> Peak {
    let caller = Some(Subject::User(caller.to_string()));
    Peak { rule: "api".into(), tier: None, caller, peak, total: peak, limit: 0 }
}

/// A hundred callers whose peaks run from 11 to 30.
fn crowd() -> impl Iterator<Item = (u64, Peak)> {
    (0..100).map(|caller| (0, peak(caller, 11 + caller % 20)))
}

/// For the rule `api` with these fields, from peaks and the days on which they fell.
fn recommend(fields: &str, peaks: impl IntoIterator<Item = (u64, Peak)>) -> Recommendation {
    let rules = rules(&format!("rules: [{{name: api, {fields}}}]"));
    let mut recommender = Recommender::new(rules.policy(), ["user:666".parse().unwrap()]);
    peaks.into_iter().for_each(|(day, peak)| recommender.see(START + day * DAY, peak));
    recommender.recommendations(|_| true).remove(0)
}

fn gist(recommendation: &Recommendation) -> (Advice, u64) {
    (recommendation.advice, recommendation.recommended)
}

#[test]
fn a_limit_is_raised_lowered_or_kept_by_the_formula() {
    let at = |limit| recommend(&format!("key: [ip], limit: {limit}, window: 1m"), crowd());
    assert_eq!(
        [25, 50, 500].map(at).each_ref().map(gist),
        [(Advice::Raise, 45), (Advice::Keep, 50), (Advice::Lower, 45)]
    );
    let Recommendation { evidence, reason, confidence, .. } = at(25);
    assert_eq!(reason, "99% of 100 callers stayed within 30 a minute. The limit refuses ordinary use.");
    assert_eq!(evidence.map(|found| (found.over_current, found.over_recommended)), Some((25, 0)));
    assert_eq!(confidence, Confidence::High);
}

#[test]
fn abusers_cannot_raise_a_limit_whether_marked_or_not() {
    let abusers = (200..210).map(|caller| peak(caller, 5000)).chain([peak(666, 90)]).map(|peak| (0, peak));
    let found = recommend("key: [ip], limit: 45, window: 1m", crowd().chain(abusers));
    assert_eq!(gist(&found), (Advice::Keep, 45));
    assert_eq!(found.evidence.map(|evidence| (evidence.observed, evidence.outliers)), Some((110, 10)));
}

#[test]
fn a_sign_in_rule_is_never_loosened_or_removed() {
    let login = "match: {paths: [/users/sign_in]}, key: [ip], limit: 5, window: 1m";
    assert_eq!(gist(&recommend(login, crowd())), (Advice::Keep, 5));
    assert_eq!(recommend(login, []).advice, Advice::Keep);
    assert_eq!(recommend("match: {paths: [/authors]}, key: [ip], limit: 5, window: 1m", []).advice, Advice::Remove);
}

#[test]
fn few_callers_go_by_their_daily_peaks_and_a_daily_abuser_does_not_set_the_norm() {
    let abuser = || (0..90).map(|day| (day, peak(9, 4000)));
    let found = recommend("key: [ip], limit: 10, window: 1m", (0..3).map(|nth| (0, peak(nth, 20))).chain(abuser()));
    assert_eq!((gist(&found), found.confidence), ((Advice::Raise, 30), Confidence::Low));
    assert_eq!(found.evidence.unwrap().basis, Basis::Windows);
    assert_eq!(gist(&recommend("key: [ip], limit: 10, window: 1m", abuser())), (Advice::Keep, 10));
}

#[test]
fn a_shared_rule_goes_by_its_peak_windows_without_the_days_of_attack() {
    let days = (0..90).map(|day| (day, Peak { caller: None, ..peak(0, if day % 30 == 0 { 9000 } else { 900 + day }) }));
    let found = recommend("key: [], limit: 950, window: 1m", days);
    assert_eq!((gist(&found), found.confidence), ((Advice::Raise, 1500), Confidence::Low));
}

#[test]
fn long_windows_add_up_the_daily_totals() {
    // The start is 4 October, so these days fill November and no more.
    let days = || (0..70).flat_map(|day| (0..3).map(move |caller| (day, peak(caller, 10))));
    let p99 = |window| recommend(&format!("key: [ip], limit: 9, window: {window}"), days()).evidence.unwrap().p99;
    assert_eq!(["1d", "7d", "month"].map(p99), [10, 70, 300]);
}

#[test]
fn each_tier_gets_a_limit_of_its_own() {
    let rules = rules(
        "
tiers: [{name: pro, multiplier: 2}]
rules: [{name: api, key: [user], limit: 10, window: 1m}, {name: unused, key: [ip], limit: 1, window: 1m}]",
    );
    let mut recommender = Recommender::new(rules.policy(), []);
    crowd().for_each(|(_, peak)| recommender.see(START, Peak { tier: Some("pro".into()), ..peak }));
    let tuned = apply(rules.policy(), &recommender.recommendations(|_| true));
    let limits: Vec<_> = tuned.all_tiers().iter().map(|tier| tuned.rules[0].limit_for(tier)).collect();
    assert_eq!((tuned.rules.len(), limits), (1, [10, 10, 45].map(Limit::Count).to_vec()));
}

#[test]
fn headroom_rounds_up_to_a_friendly_number() {
    let limits = [1, 5, 7, 40, 67, 130, 6_543, u64::MAX].map(with_headroom);
    assert_eq!(limits, [2, 8, 12, 60, 120, 200, 10_000, Limit::MAX]);
}

#[test]
fn a_histogram_rounds_peaks_up_to_two_digits() {
    let bars: Vec<_> = histogram([3, 3, 99, 101, 110, 4321]).iter().map(|bar| (bar.peak, bar.count)).collect();
    assert_eq!(bars, [(3, 2), (99, 1), (110, 2), (4400, 1)]);
}

#[test]
fn on_unseen_simulated_quarters_limits_spare_the_legitimate_and_stop_the_abusers() {
    let tuning = trial::tuning(FIRST_UNSEEN_SEED..FIRST_UNSEEN_SEED + 3, 1000);
    assert!(tuning.share_of_legitimate_callers_refused() < 0.005, "{tuning:?}");
    assert!(tuning.share_of_abusive_requests_refused() > 0.9, "{tuning:?}");
}

#[test]
fn a_customer_who_keeps_going_over_is_shown_the_smallest_tier_that_fits() {
    let rules = rules(
        "
tiers: [{name: pro, multiplier: 2}, {name: business, multiplier: 4}, {name: enterprise, multiplier: 1000}]
rules: [{name: api, key: [user], limit: 30, window: 1m}]",
    );
    let mut recommender = Recommender::new(rules.policy(), []);
    let days = |caller, demand, days| (0..days).map(move |day| (day, peak(caller, demand)));
    for (day, peak) in crowd().chain(days(501, 70, 3)).chain(days(502, 70, 2)).chain(days(503, 9000, 9)) {
        recommender.see(START + day * DAY, Peak { tier: Some("authenticated".into()), limit: 30, ..peak });
    }
    let found: Vec<_> =
        recommender.outgrowing().into_iter().map(|one| (one.caller.unwrap(), one.fitting_tier)).collect();
    assert_eq!(found, [("user:501".into(), "business".into())]);
}

#[test]
fn a_better_tier_never_gets_less_than_a_lesser_one() {
    let rules = rules(
        "
tiers: [{name: pro, multiplier: 2}, {name: enterprise, multiplier: 50}]
rules: [{name: api, key: [user], limit: 20, window: 1m}]",
    );
    let mut recommender = Recommender::new(rules.policy(), []);
    for (_, busy) in crowd() {
        let quiet = |tier: &str| Peak { tier: Some(tier.into()), peak: 2, ..busy.clone() };
        for peak in [quiet("pro"), quiet("enterprise"), Peak { tier: Some("authenticated".into()), ..busy.clone() }] {
            recommender.see(START, peak);
        }
    }
    let found: Vec<_> = recommender.recommendations(|_| false).iter().map(gist).collect();
    assert_eq!(found, [(Advice::Raise, 45), (Advice::Raise, 45), (Advice::Lower, 45)]);
}

#[test]
fn tiers_without_callers_keep_their_place() {
    let rules =
        rules("tiers: [{name: pro, multiplier: 2}]\nrules: [{name: api, key: [client], limit: 100, window: 1m}]");
    let tuned_for = |tier: &str, scale: u64| {
        let mut recommender = Recommender::new(rules.policy(), []);
        for (_, peak) in crowd() {
            recommender.see(START, Peak { tier: Some(tier.into()), peak: peak.peak * scale, ..peak });
        }
        let tuned = apply(rules.policy(), &recommender.recommendations(|_| false));
        Vec::from_iter(tuned.all_tiers().iter().map(|tier| tuned.rules[0].limit_for(tier).count().unwrap()))
    };
    assert_eq!(tuned_for("anonymous", 4), [180, 180, 200]);
    assert_eq!(tuned_for("pro", 1), [45, 45, 45]);
}

#[test]
fn a_shared_limit_is_lowered_only_after_a_week() {
    let after = |days| {
        recommend("key: [], limit: 5000, window: 1m", (0..days).map(|day| (day, Peak { caller: None, ..peak(0, 60) })))
    };
    assert_eq!([6, 7].map(after).each_ref().map(gist), [(Advice::Keep, 5000), (Advice::Lower, 90)]);
}
