//! The time that a log covers.

use analysis::DAY;
use chrono::NaiveDate;
use db::{
    imports::Stretches,
    time::{from_micros, start_of, to_micros},
};
use policy::{Micros, SECOND};
use std::collections::BTreeSet;

/// A log covers its shorter pauses too, which keeps a busy one to a single stretch.
const LONGEST_PAUSE: Micros = 60 * SECOND;

/// The first and last request of each stretch, in order and apart.
#[derive(Clone, Debug, Default)]
pub(super) struct Covered(pub Stretches);

impl Covered {
    /// Takes requests in order of time.
    pub fn add(&mut self, time: Micros) {
        self.join((time, time), LONGEST_PAUSE);
    }

    pub fn union<'a>(logs: impl Iterator<Item = &'a Self>) -> Self {
        let (mut stretches, mut all) = (Vec::from_iter(logs.flat_map(|log| &log.0)), Self::default());
        stretches.sort_unstable();
        stretches.into_iter().for_each(|stretch| all.join(*stretch, 0));
        all
    }

    fn join(&mut self, (first, last): (Micros, Micros), pause: Micros) {
        match self.0.last_mut() {
            Some((_, end)) if first <= *end + pause => *end = last.max(*end),
            _ => self.0.push((first, last)),
        }
    }

    /// The first request and the last.
    pub fn ends(&self) -> Option<(Micros, Micros)> {
        Some((self.0.first()?.0, self.0.last()?.1))
    }

    pub fn contains(&self, time: Micros) -> bool {
        self.first_within((time, time)).is_some()
    }

    /// Those on which it has a request, in UTC.
    pub fn days(&self) -> BTreeSet<NaiveDate> {
        let numbers = self.0.iter().flat_map(|(first, last)| first / DAY..=last / DAY);
        numbers.map(|day| from_micros(day * DAY).date_naive()).collect()
    }

    pub fn has_day(&self, day: NaiveDate) -> bool {
        let start = to_micros(start_of(day));
        self.first_within((start, start + DAY - 1)).is_some()
    }

    /// From the first moment that both cover, until either ends. A log that goes on where the other ends, as after a rotation, shares none.
    pub fn shared_with(&self, other: &Self) -> Option<(Micros, Micros)> {
        let (own, others) = (self.ends()?, other.ends()?);
        let (earlier, later) = (own.min(others), own.max(others));
        let goes_on = earlier.0 < earlier.1 && earlier.1 == later.0 && later.0 < later.1;
        let (first, _) = other.0.iter().find_map(|stretch| self.first_within(*stretch)).filter(|_| !goes_on)?;
        Some((first, own.1.min(others.1)))
    }

    fn first_within(&self, (from, to): (Micros, Micros)) -> Option<(Micros, Micros)> {
        let (first, last) = *self.0.get(self.0.partition_point(|(_, last)| *last < from))?;
        (first <= to).then_some((first.max(from), last.min(to)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(seconds: &[Micros]) -> Covered {
        let mut covered = Covered::default();
        seconds.iter().for_each(|second| covered.add(second * SECOND));
        covered
    }

    #[test]
    fn logs_share_time_unless_one_goes_on_from_the_other_or_lies_in_its_long_pause() {
        let whole = log(&[100, 130, 160, 900]);
        for (other, shared) in [
            (&[110, 120][..], Some((110, 120))),
            (&[150, 170], Some((150, 170))),
            (&[900], Some((900, 900))),
            (&[0, 100, 1_000], Some((100, 900))),
            (&[900, 901], None),
            (&[0, 100], None),
            (&[161, 899], None),
            (&[], None),
        ] {
            let shared = shared.map(|(from, to)| (from * SECOND, to * SECOND));
            assert_eq!([whole.shared_with(&log(other)), log(other).shared_with(&whole)], [shared; 2], "{other:?}");
        }
    }

    #[test]
    fn a_union_covers_just_what_one_of_its_logs_does() {
        let logs = [log(&[50, 55]), log(&[10, 40]), log(&[20, 30]), log(&[55, 60, 200])];
        let union = Covered::union(logs.iter());
        for time in (0..300).map(|second| second * SECOND) {
            assert_eq!(union.contains(time), logs.iter().any(|log| log.contains(time)), "{time}");
        }
    }
}
