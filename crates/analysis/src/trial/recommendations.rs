//! Whom recommended limits would refuse, when nobody has told the abusers apart.

use super::START;
use crate::{
    DAY, MINUTE,
    demand::Demand,
    recommend::{self, Recommender},
    share,
    simulate::{Call, Dice, Kind},
};
use foldhash::HashSet;
use policy::{MemoryStore, Micros, Outcome, Rules};
use std::net::Ipv4Addr;

const QUARTER_DAYS: u64 = 91;
const MEDIAN_PEAK: f64 = 5.0;
/// One caller in so many is an abuser.
const ABUSER_EVERY: u32 = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    pub legitimate_callers: u64,
    pub legitimate_refused: u64,
    pub abusive_requests: u64,
    pub abusive_refused: u64,
}

impl Tuning {
    pub fn share_of_legitimate_callers_refused(&self) -> f64 {
        share(self.legitimate_refused, self.legitimate_callers)
    }

    pub fn share_of_abusive_requests_refused(&self) -> f64 {
        share(self.abusive_refused, self.abusive_requests)
    }
}

/// For each seed, recommends from one quarter, under a limit that may be far too tight or far too loose, and
/// enforces the result on the next quarter, whose callers are all new.
pub fn tuning(seeds: impl IntoIterator<Item = u64>, callers: u32) -> Tuning {
    let mut tuning = Tuning::default();
    for seed in seeds {
        tune(seed, callers, &mut tuning);
    }
    tuning
}

fn tune(seed: u64, callers: u32, tuning: &mut Tuning) {
    let mut dice = Dice::new(seed, 0);
    let limit = dice.pick(&[10, 30, 300, 5000]);
    let yaml = format!("rules: [{{name: api, key: [ip], limit: {limit}, window: 1m}}]");
    let policy = policy::read::yaml(&yaml).expect("the trial's policy is tested");
    let (rules, mut store) = (Rules::new(policy.clone()), MemoryStore::default());

    let (mut demand, mut recommender) = (Demand::new(&rules), Recommender::new(&policy, []));
    for day in quarter(&mut dice, callers).chunk_by(|a, b| a.at / DAY == b.at / DAY) {
        day.iter().for_each(|call| demand.see(&call.decide(&rules, &mut store).sample));
        demand.take().into_iter().for_each(|peak| recommender.see(day[0].at, peak));
    }
    let tuned = Rules::new(recommend::apply(&policy, &recommender.recommendations(|_| false)));

    let (mut store, mut refused) = (MemoryStore::default(), HashSet::default());
    for call in quarter(&mut dice, callers) {
        let is_refused = store.decide(&tuned, &call.request()).1.outcome != Outcome::Allowed;
        if call.kind.is_legitimate() {
            refused.extend(is_refused.then_some(call.address));
        } else {
            tuning.abusive_requests += 1;
            tuning.abusive_refused += u64::from(is_refused);
        }
    }
    tuning.legitimate_callers += u64::from(callers - callers.div_ceil(ABUSER_EVERY));
    tuning.legitimate_refused += refused.len() as u64;
}

/// Legitimate callers reach their log-normal peak (σ = 1) once and come back for less. Abusers
/// keep up 200 to 300 times the median peak for two minutes.
fn quarter(dice: &mut Dice, callers: u32) -> Vec<Call<'static>> {
    let mut calls = Vec::new();
    for nth in 0..callers {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + nth).into();
        let (kind, visits) = if nth % ABUSER_EVERY == 0 {
            (Kind::Scraper, vec![(2.0 * MEDIAN_PEAK * dice.between(200.0..300.0), 2 * MINUTE)])
        } else {
            let peak = dice.log_normal(MEDIAN_PEAK, 1.0);
            (Kind::Ordinary, vec![(peak, MINUTE), (peak * dice.between(0.0..1.0), MINUTE)])
        };
        for (count, length) in visits {
            let (start, count) = (START + dice.whole(0..QUARTER_DAYS * DAY), (count.round() as Micros).max(1));
            let call = |at| Call { at, kind, method: "GET", path: "/api/feed".into(), address, user: None, tier: None };
            calls.extend((0..count).map(|nth| call(start + nth * length / count)));
        }
    }
    calls.sort_by_key(|call| call.at);
    calls
}
