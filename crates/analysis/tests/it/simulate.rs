use crate::START;
use policy::{Entry, engine::CallerSet};
use std::collections::BTreeSet;
use tidegate_analysis::{
    DAY, HOUR, MINUTE,
    simulate::{self, Kind, Scenario, Simulation},
};

fn demo() -> Simulation {
    Simulation::new(&Scenario::demo(START..START + 182 * DAY))
}

#[test]
fn its_policy_draws_no_warning() {
    assert_eq!(policy::review::lint(&simulate::policy()), []);
}

#[test]
fn any_span_holds_the_same_calls_however_it_is_cut() {
    let (simulation, noon) = (demo(), START + 180 * DAY + 12 * HOUR);
    let cut = noon + 7 * MINUTE;
    let whole: Vec<_> = simulation.calls(noon..noon + DAY).collect();
    let again = demo();
    assert_eq!(whole, again.calls(noon..cut).chain(again.calls(cut..noon + DAY)).collect::<Vec<_>>());
    assert!(whole.len() > 1000 && whole.is_sorted_by_key(|call| call.at));
}

#[test]
fn traffic_grows_and_has_a_daily_rhythm() {
    let simulation = demo();
    let ordinary = |span| simulation.calls(span).filter(|call| call.kind == Kind::Ordinary).count();
    let late = START + 181 * DAY;
    assert!(ordinary(late..late + DAY) > ordinary(late - 175 * DAY..late - 174 * DAY) * 3 / 2);
    assert!(ordinary(late + 11 * HOUR..late + 15 * HOUR) > 5 * ordinary(late..late + 4 * HOUR));
}

#[test]
fn every_kind_gets_refused_and_uses_addresses_that_belong_to_nobody() {
    let scenario = Scenario { ordinary: 300, eventful: true, ..Scenario::demo(START..START) };
    let reserved: [Entry; 2] = ["198.18.0.0/15", "2001:db8::/32"].map(|network| network.parse().unwrap());
    let (reserved, rules) = (CallerSet::new(&reserved), policy::Rules::new(simulate::policy()));
    let mut refused = BTreeSet::new();
    for decision in Simulation::new(&scenario).decisions(START..START + DAY, &rules) {
        assert!(reserved.has_address(decision.sample.address), "{}", decision.sample.address);
        refused.extend(decision.sample.refused_by.map(|_| decision.kind));
    }
    assert_eq!(refused.len(), 11, "{refused:?}");
}
