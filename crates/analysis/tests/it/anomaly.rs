use crate::START;
use api::AlertKind::{self, *};
use policy::{Micros, Outcome, Rules};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{collections::BTreeMap, f64::consts::TAU};
use tidegate_analysis::{
    DAY, HOUR, MINUTE,
    anomaly::{self, Level, Past, Reading, TRAFFIC_WINDOW},
    simulate::{self, Scenario, Simulation},
};

const KINDS: [AlertKind; 6] = [LoginFailures, RefusalRate, LayerShare, FalsePositives, VolumeSpike, VolumeDrop];

/// What a tenant counted in one window of ten minutes.
#[derive(Clone, Copy, Default)]
struct Window {
    requests: u64,
    refused: u64,
    by_one_layer: u64,
    wrongly: u64,
    sign_ins: u64,
    failures: u64,
}

impl Window {
    fn reading(&self, kind: AlertKind) -> Reading {
        let (hits, of) = match kind {
            LoginFailures => (self.failures, self.failures + self.sign_ins),
            RefusalRate => (self.refused, self.requests),
            LayerShare => (self.by_one_layer, self.refused),
            FalsePositives => (self.wrongly, self.refused),
            _ => (self.requests, self.requests),
        };
        Reading { hits, of }
    }
}

/// Simulated counts: a daily peak at fifteen times the night, quiet weekends, 3% growth a day,
/// better and worse days, a change of the clocks, and chance.
fn ordinary(seed: u64, days: u64, requests_at_peak: f64) -> Vec<Window> {
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(seed);
    let moods: Vec<f64> = (0..days).map(|_| dice.random_range(0.75..1.3)).collect();
    let window = |nth: u64| {
        let (day, time) = (nth / 144, (nth % 144) as f64 / 144.0);
        let daylight = (1.0 - (TAU * (time + if day > 16 { 1.0 / 24.0 } else { 0.0 })).cos()) / 2.0;
        let week = if (day + seed) % 7 < 2 { 0.4 } else { 1.0 };
        let level = (1.0 + 14.0 * daylight.powi(2)) / 15.0 * week * 1.03_f64.powi(day as i32) * moods[day as usize];
        let mut about = |mean: f64| {
            let chance: f64 = (0..12).map(|_| dice.random_range(-0.5..0.5)).sum();
            (mean * dice.random_range(0.8..1.25) + chance * mean.sqrt()).round() as u64
        };
        let requests = about(requests_at_peak * level);
        let refused = about(requests as f64 * (0.01 + 0.04 * daylight));
        let sign_ins = about(requests as f64 / 50.0);
        Window {
            requests,
            refused,
            by_one_layer: about(refused as f64 * 0.3).min(refused),
            wrongly: about(refused as f64 * 0.005).min(refused),
            sign_ins,
            failures: about(sign_ins as f64 * 0.12),
        }
    };
    (0..days * 144).map(window).collect()
}

/// The level at the end of each window, learning as the control plane does.
fn watch(kind: AlertKind, windows: &[Window]) -> Vec<Level> {
    let (mut hours, mut troubled) = (BTreeMap::<Micros, Reading>::new(), Vec::new());
    let (mut past, mut is_open) = (Past::default(), false);
    let judge = |(nth, window): (usize, &Window)| {
        let (start, reading) = (START + nth as Micros * TRAFFIC_WINDOW, window.reading(kind));
        let (now, hour) = (start + TRAFFIC_WINDOW, hours.entry(start - start % HOUR).or_default());
        *hour = [*hour, reading].into_iter().sum();
        if now % HOUR == 0 {
            let needed = Past::hours_needed(now).into_iter().chain([START]);
            past.hours = match kind {
                FalsePositives => hours.range(..now - DAY).map(|(at, hour)| (*at, *hour)).collect(),
                _ => needed.filter_map(|at| Some((at, *hours.get(&at)?))).collect(),
            };
        }
        past.troubled.clone_from(&troubled);
        let finding = match kind {
            LoginFailures => {
                let readings = [60, 2].map(|parts| Reading { hits: reading.hits / parts, of: reading.of / parts });
                Some(anomaly::login_failures(readings, 5.0, &past, now))
            }
            VolumeSpike | VolumeDrop => anomaly::volume(kind, window.requests, &past, now),
            FalsePositives => {
                anomaly::proportion(kind, hours.range(now - DAY..).map(|(_, hour)| *hour).sum(), &past, now)
            }
            _ => anomaly::proportion(kind, reading, &past, now),
        };
        let level = finding.map_or(Level::Normal, |finding| finding.level);
        match (is_open, level) {
            (false, Level::Anomalous) => troubled.push(now..Micros::MAX),
            (true, Level::Normal) => troubled.last_mut().unwrap().end = now,
            _ => {}
        }
        is_open = troubled.last().is_some_and(|last| last.end == Micros::MAX);
        level
    };
    windows.iter().enumerate().map(judge).collect()
}

fn first_alert(kind: AlertKind, windows: &[Window]) -> Option<usize> {
    watch(kind, windows).iter().position(|level| *level == Level::Anomalous)
}

#[test]
fn a_month_of_ordinary_traffic_raises_no_alert() {
    for (seed, requests_at_peak) in (0..8).zip([30.0, 3e3, 1e5, 1e7].into_iter().cycle()) {
        let month = ordinary(seed, 31, requests_at_peak);
        for kind in KINDS {
            assert_eq!(first_alert(kind, &month), None, "{kind:?} with seed {seed}");
        }
    }
}

#[test]
fn nor_does_a_month_of_the_simulators_ordinary_callers() {
    let month = START..START + 31 * DAY;
    let scenario = Scenario { seed: 3, growth: month.clone(), ordinary: 300, of_each_kind: 0, eventful: false };
    let mut windows = vec![Window::default(); 31 * 144];
    for decision in Simulation::new(&scenario).decisions(month, &Rules::new(simulate::policy())) {
        let window = &mut windows[((decision.sample.at - START) / TRAFFIC_WINDOW) as usize];
        window.requests += 1;
        window.refused += u64::from(decision.verdict.outcome == Outcome::Limited);
    }
    for kind in [RefusalRate, VolumeSpike, VolumeDrop] {
        assert_eq!(first_alert(kind, &windows), None, "{kind:?}");
    }
}

/// Makes a window as the anomaly would leave it.
fn strike(kind: AlertKind, window: &mut Window) {
    match kind {
        LoginFailures => window.failures *= 12,
        RefusalRate => window.refused = window.requests / 2,
        LayerShare => window.by_one_layer = window.refused * 9 / 10,
        FalsePositives => window.wrongly = window.refused / 2,
        VolumeSpike => window.requests *= 12,
        _ => window.requests /= 40,
    }
}

#[test]
fn each_kind_of_anomaly_is_found_and_ends() {
    for (seed, kind) in (0..3).flat_map(|seed| KINDS.map(|kind| (seed, kind))) {
        // At noon of a working day.
        let (mut windows, onset) = (ordinary(seed, 20, 1e5), 17 * 144 + 72);
        windows[onset..onset + 18].iter_mut().for_each(|window| strike(kind, window));
        let delay = first_alert(kind, &windows).and_then(|found| found.checked_sub(onset));
        let longest = if kind == FalsePositives { 17 } else { 0 };
        assert!(delay.is_some_and(|delay| delay <= longest), "{kind:?} with seed {seed}: {delay:?}");
        assert_eq!(watch(kind, &windows).last(), Some(&Level::Normal), "{kind:?} with seed {seed}");
    }
}

#[test]
fn what_is_usual_at_noon_is_an_attack_at_night() {
    let (mut windows, night) = (ordinary(1, 11, 1e6), 10 * 144 + 2);
    windows[night].failures = windows[night - 72].failures;
    assert_eq!(first_alert(LoginFailures, &windows), Some(night));
}

#[test]
fn a_long_attack_does_not_become_the_baseline() {
    let (mut windows, onset) = (ordinary(2, 22, 1e6), 10 * 144);
    windows[onset..].iter_mut().for_each(|window| window.failures = 30_000);
    assert!(watch(LoginFailures, &windows)[onset..].iter().all(|level| *level == Level::Anomalous));
}

#[test]
fn a_new_login_has_a_floor_and_goes_by_its_successes() {
    let level = |hits, successes, past: &Past| {
        anomaly::login_failures([Reading { hits, of: hits + successes }; 2], 5.0, past, START + MINUTE).level
    };
    let new = Past::default();
    assert_eq!([30, 99, 100].map(|hits| level(hits, 0, &new)), [Level::Normal, Level::Raised, Level::Anomalous]);
    assert_eq!([1_000, 5_000].map(|hits| level(hits, 8_000, &new)), [Level::Normal, Level::Anomalous]);
    assert_eq!(level(1_000, 0, &Past { accepted: Some(6_000.0), ..new }), Level::Normal);
}
