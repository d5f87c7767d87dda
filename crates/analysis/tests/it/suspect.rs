use crate::{call, rules, samples};
use policy::Subject;
use tidegate_analysis::{
    HOUR, MINUTE,
    simulate::Call,
    suspect::{Detector, History, MAX_WATCHED, Reason, Suspicion},
    trial::{self, FIRST_UNSEEN_SEED},
};

const POLICY: &str = "
rules:
  - {name: per-ip, key: [ip], limit: 10, window: 1m}
  - {name: per-user, key: [user], limit: 100, window: 1m}
";
const ADDRESS: &str = "198.51.100.7";
const STAFF: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// A month on record, in which these callers were seen on so many days.
fn history(callers: &[&str], days: u32) -> History {
    let subject = |name: &&str| name.parse().unwrap_or_else(|_| Subject::User((*name).into()));
    History { days_on_record: 30, days_seen: callers.iter().map(|name| (subject(name), days)).collect() }
}

/// Judged so long after the last call.
fn suspicions<'a>(calls: impl IntoIterator<Item = Call<'a>>, history: &History, after: u64) -> Vec<Suspicion> {
    let rules = rules(POLICY);
    let (samples, mut detector) = (samples(&rules, calls), Detector::new(&rules));
    samples.iter().for_each(|sample| detector.see(sample));
    detector.suspicions(samples.last().unwrap().at + after, history)
}

fn reason<'a>(calls: impl IntoIterator<Item = Call<'a>>, history: &History) -> Option<Reason> {
    suspicions(calls, history, 3 * MINUTE).first().map(|suspicion| suspicion.reason)
}

fn rush() -> impl Iterator<Item = Call<'static>> {
    (0..18).map(|second| Call { user: Some(STAFF[second as usize % 6]), ..call(second) })
}

fn every_four_seconds() -> impl Iterator<Item = Call<'static>> {
    (0..150).map(|nth| call(4 * nth))
}

#[test]
fn an_office_is_explained_with_its_evidence() {
    let found = suspicions(rush(), &history(&STAFF[..4], 2), 0).remove(0);
    assert_eq!(
        (found.rule.as_str(), found.caller.to_string().as_str(), found.suggested_limit),
        ("per-ip", ADDRESS, 30)
    );
    assert_eq!(
        found.explanation,
        "Looks like an office: 6 signed-in users share this address, 4 of them seen on earlier days, and the busiest \
         made 17% of its requests. Demand peaked at 18 a minute against a limit of 10; 8 of 18 requests were refused."
    );
}

#[test]
fn new_accounts_are_a_farm_unless_the_tenant_is_new_too() {
    assert_eq!(reason(rush(), &history(&[ADDRESS], 20)), None);
    assert_eq!(reason(rush(), &History::default()), Some(Reason::Office));
}

#[test]
fn a_timer_is_a_monitor_only_if_it_reads_the_same_page() {
    let strangers = history(&[], 0);
    assert_eq!(reason(every_four_seconds(), &strangers), Some(Reason::Monitor));
    assert_eq!(reason(every_four_seconds().map(|call| Call { method: "POST", ..call }), &strangers), None);
    let crawl = every_four_seconds().zip(1..).map(|(call, id)| Call { path: format!("/items/{id}").into(), ..call });
    assert_eq!(reason(crawl, &history(&[ADDRESS], 20)), None);
}

#[test]
fn a_familiar_caller_is_excused_only_just_over_the_limit() {
    let volleys = |size: usize| (0..5).flat_map(move |nth| std::iter::repeat_n(call(200 * nth), size));
    assert_eq!(reason(volleys(13), &history(&[ADDRESS], 20)), Some(Reason::LongStanding));
    assert_eq!(reason(volleys(13), &history(&[ADDRESS], 2)), None);
    assert_eq!(reason(volleys(30), &history(&[ADDRESS], 20)), None);
}

#[test]
fn a_burst_is_judged_once_it_has_stopped_and_while_it_is_recent() {
    let found = |after| suspicions((0..30).map(call), &history(&[ADDRESS], 1), after).pop().map(|found| found.reason);
    assert_eq!([0, 3 * MINUTE, HOUR].map(found), [None, Some(Reason::Reconnect), None]);
}

#[test]
fn on_unseen_simulated_traffic_nine_in_ten_suspects_are_innocent_and_eight_in_ten_innocents_are_found() {
    let detection = trial::detection(FIRST_UNSEEN_SEED..FIRST_UNSEEN_SEED + 3);
    assert!(detection.precision() >= 0.9 && detection.recall() >= 0.8, "{detection:#?}");
}

#[test]
fn a_crowd_of_passers_by_hides_no_office_and_a_refused_crowd_is_bounded() {
    let crowd = || {
        (0..2 * MAX_WATCHED as u32).map(|host| Call { address: (0x0a00_0000 + host).to_be_bytes().into(), ..call(20) })
    };
    assert_eq!(reason(rush().chain(crowd()), &history(&STAFF, 2)), Some(Reason::Office));

    let rules = rules("rules: [{name: per-ip, key: [ip], limit: 1, window: 1m}]");
    let mut detector = Detector::new(&rules);
    let twice = crowd().zip(crowd()).flat_map(<[Call; 2]>::from);
    samples(&rules, twice).iter().for_each(|sample| detector.see(sample));
    assert!((1..=MAX_WATCHED).contains(&detector.callers_of_interest(0).len()));
}
