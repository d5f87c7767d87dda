use crate::{call, rules, samples};
use tidegate_analysis::{
    demand::{Demand, Peak},
    simulate::Call,
};

fn peaks<'a>(policy: &str, calls: impl IntoIterator<Item = Call<'a>>) -> Vec<Peak> {
    let rules = rules(policy);
    let mut demand = Demand::new(&rules);
    samples(&rules, calls).iter().for_each(|sample| demand.see(sample));
    demand.take()
}

#[test]
fn refused_attempts_are_demand() {
    let policy = "{tiers: [{name: pro, multiplier: 2}], rules: [{name: api, key: [client], limit: 2, window: 1m}]}";
    let calls = (0..9).chain(200..203).map(|second| Call { user: Some("ada"), tier: Some("pro"), ..call(second) });
    let caller = Some("user:ada".parse().unwrap());
    let expected = Peak { rule: "api".into(), tier: Some("pro".into()), caller, peak: 9, total: 12, limit: 4 };
    assert_eq!(peaks(policy, calls), [expected]);
}

#[test]
fn a_peak_follows_the_rules_own_window() {
    for (algorithm, peak) in [("fixed_window", 5), ("sliding_log", 10), ("token_bucket", 10)] {
        let policy = format!("rules: [{{name: api, key: [ip], limit: 2, window: 1m, algorithm: {algorithm}}}]");
        assert_eq!(peaks(&policy, (55..65).map(call))[0].peak, peak, "{algorithm}");
    }
}

#[test]
fn a_caller_with_several_counters_has_the_peak_of_the_busiest() {
    let calls = ["/a", "/b", "/b", "/b", "/c"].map(|path| Call { path: path.into(), ..call(0) });
    let found = peaks("rules: [{name: api, key: [ip, path], limit: 9, window: 1m}]", calls);
    assert_eq!(found.iter().map(|peak| peak.peak).collect::<Vec<_>>(), [3]);
}

#[test]
fn a_shared_counter_names_no_caller() {
    let calls = (1..=4).map(|host| Call { address: [192, 0, 2, host].into(), ..call(0) });
    let found = peaks("rules: [{name: global, key: [], limit: 2, window: 1m}]", calls);
    assert_eq!((found.len(), &found[0].caller, found[0].peak), (1, &None, 4));
}

#[test]
fn taking_the_peaks_leaves_windows_open() {
    let rules = rules("rules: [{name: api, key: [ip], limit: 2, window: 1m}]");
    let mut demand = Demand::new(&rules);
    let taken = samples(&rules, [call(0), call(1)]).into_iter().map(|sample| {
        demand.see(&sample);
        let peak = demand.take().remove(0);
        (peak.peak, peak.total)
    });
    assert_eq!(taken.collect::<Vec<_>>(), [(1, 1), (2, 1)]);
}

#[test]
fn what_another_rule_refuses_is_no_demand_on_a_shared_one() {
    let policy = "rules: [{name: global, key: [], limit: 9, window: 1m}, {name: ip, key: [ip], limit: 2, window: 1m}]";
    let mut found: Vec<_> = peaks(policy, (0..30).map(call)).into_iter().map(|peak| (peak.rule, peak.peak)).collect();
    found.sort();
    assert_eq!(found, [("global".into(), 2), ("ip".into(), 30)]);
}

#[test]
fn a_crowd_is_thinned_to_whole_callers_with_their_true_peaks() {
    let rules = rules(
        "rules: [{name: api, key: [ip, path], limit: 9, window: 1h}, {name: all, key: [], limit: 9999, window: 1h}]",
    );
    let round = |(nth, path): (u64, &'static str)| {
        (0..500_u32).map(move |host| Call {
            address: (0x0a00_0000 + host).to_be_bytes().into(),
            path: path.into(),
            ..call(nth)
        })
    };
    let samples = samples(&rules, (0..).zip(["/a", "/b", "/c", "/a", "/a"]).flat_map(round));
    let mut demand = Demand::keeping(&rules, 50);
    samples.iter().for_each(|sample| demand.see(sample));
    let (peaks, level) = demand.take_sampled(0);

    let chosen = samples[..500].iter().filter(|sample| rules.sample_rank(None, sample.address) >= level).count();
    let (callers, shared): (Vec<_>, Vec<_>) = peaks.iter().partition(|peak| peak.caller.is_some());
    assert!((10..50).contains(&chosen), "{chosen}");
    assert_eq!(callers.iter().map(|peak| peak.peak).collect::<Vec<_>>(), vec![3; chosen]);
    assert_eq!(shared[0].peak, 2_500);
    assert_eq!(demand.take_sampled(0), (vec![], 0));
}
