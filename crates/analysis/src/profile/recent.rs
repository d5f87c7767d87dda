//! A caller's demand in the last minute and hour, in a few bytes and with no look-up.
//!
//! It keeps coarser slices than a limiter does, so it may be high by the requests of a tenth of a window.

use super::Usage;
use crate::{HOUR, MINUTE};
use policy::{Limit, Micros};

const SLICES: u64 = 10;
/// The oldest slice lies partly outside the window.
const KEPT: usize = SLICES as usize + 1;

#[derive(Clone, Debug, Default)]
pub(super) struct Recent {
    pub last: Micros,
    minute: [u32; KEPT],
    hour: [u32; KEPT],
}

impl Recent {
    /// Counts a request, and raises the day's usage by it.
    pub fn count(&mut self, at: Micros, cost: u64, usage: &mut Usage) {
        let (last, at) = (self.last, at.max(self.last));
        let add = |slices: &mut [u32; KEPT], window: Micros| {
            let [last, present] = [last, at].map(|time| (time / (window / SLICES)) as usize);
            (last + 1..=present).take(KEPT).for_each(|slice| slices[slice % KEPT] = 0);
            slices[present % KEPT] = slices[present % KEPT].saturating_add(cost.try_into().unwrap_or(u32::MAX));
            slices.iter().copied().map(u64::from).sum()
        };
        let day = usage.day.saturating_add(cost).min(Limit::MAX);
        *usage =
            usage.join(Usage { minute: add(&mut self.minute, MINUTE), hour: add(&mut self.hour, HOUR), day }, u64::max);
        self.last = at;
    }
}

#[test]
fn it_is_never_below_the_true_demand_nor_a_tenth_of_a_window_above() {
    let mut dice = crate::simulate::Dice::new(1, 0);
    let (mut recent, mut times) = (Recent::default(), vec![crate::DAY]);
    for _ in 0..2_000 {
        let (at, mut usage) = (times[times.len() - 1] + dice.log_normal(2e6, 2.5) as Micros, Usage::default());
        times.push(at);
        recent.count(at, 1, &mut usage);
        let within = |span: Micros| times[1..].iter().filter(|earlier| at - **earlier < span).count() as u64;
        for (found, window) in [(usage.minute, MINUTE), (usage.hour, HOUR)] {
            assert!((within(window)..=within(window + window / SLICES)).contains(&found));
        }
    }
}
