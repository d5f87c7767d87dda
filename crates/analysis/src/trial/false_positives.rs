//! How often suspected callers are innocent, and how many of the innocent get suspected.

use super::START;
use crate::{
    DAY, HOUR, MINUTE, share,
    simulate::{self, Kind, Scenario, Simulation},
    subject_under,
    suspect::Detector,
};
use foldhash::{HashMap, HashSet};
use policy::Rules;
use std::collections::BTreeMap;

/// Callers of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub refused: u64,
    pub suspected: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Detection(pub BTreeMap<Kind, Tally>);

impl Detection {
    /// The share of suspected callers who are legitimate.
    pub fn precision(&self) -> f64 {
        share(self.legitimate().map(|tally| tally.suspected).sum(), self.0.values().map(|tally| tally.suspected).sum())
    }

    /// The share of legitimate refused callers who are suspected.
    pub fn recall(&self) -> f64 {
        share(self.legitimate().map(|tally| tally.suspected).sum(), self.legitimate().map(|tally| tally.refused).sum())
    }

    fn legitimate(&self) -> impl Iterator<Item = &Tally> {
        self.0.iter().filter(|(kind, _)| kind.is_legitimate()).map(|(_, tally)| tally)
    }
}

/// For each seed, runs the detector every five minutes through four busy hours, as the server
/// does. A caller who is suspected in any run counts as suspected.
pub fn detection(seeds: impl IntoIterator<Item = u64>) -> Detection {
    let mut detection = Detection::default();
    for seed in seeds {
        detect(seed, &mut detection);
    }
    detection
}

fn detect(seed: u64, detection: &mut Detection) {
    let today = START + 42 * DAY;
    let scenario = Scenario { seed, growth: START..today, ordinary: 600, of_each_kind: 10, eventful: true };
    let (simulation, rules) = (Simulation::new(&scenario), Rules::new(simulate::policy()));
    let history = simulation.history(today);
    let hours = today + 11 * HOUR..today + 15 * HOUR;

    let mut decisions = simulation.decisions(hours.clone(), &rules).peekable();
    let mut detector = Detector::new(&rules);
    let (mut refused, mut suspected) = (HashMap::default(), HashSet::default());
    // The last run comes after the traffic, so that the last callers get their turn too.
    for now in (hours.start..=hours.end + 5 * MINUTE).step_by(5 * MINUTE as usize) {
        while let Some(decision) = decisions.next_if(|decision| decision.sample.at < now) {
            detector.see(&decision.sample);
            if let Some(rule) = decision.sample.refused_by.as_ref().and_then(|name| rules.policy().rule(name)) {
                let (_, caller, _) = rules.plan_with_caller(&decision.sample.request());
                refused.insert(subject_under(rule, &caller), decision.kind);
            }
        }
        suspected.extend(detector.suspicions(now, &history).into_iter().map(|suspicion| suspicion.caller));
    }
    for (caller, kind) in refused {
        let tally = detection.0.entry(kind).or_default();
        tally.refused += 1;
        tally.suspected += u64::from(suspected.contains(&caller));
    }
}
