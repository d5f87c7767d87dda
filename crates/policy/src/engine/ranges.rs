//! Sets of numbers as sorted ranges.

use std::ops::{Add, Sub};

/// A look-up finds its block in an index that stays in the processor's cache, and then touches
/// only a few lines of memory, however long the list is.
const BLOCK: usize = 32;

/// Inclusive ranges, sorted and disjoint.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Ranges<T> {
    ranges: Vec<(T, T)>,
    /// Where each full block ends.
    index: Vec<T>,
}

impl<T: Ord + Copy + Default + Add<Output = T> + Sub<Output = T>> Ranges<T> {
    pub fn new(mut ranges: Vec<(T, T)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Self::of_sorted(ranges)
    }

    fn of_sorted(ranges: Vec<(T, T)>) -> Self {
        Self { index: ranges.iter().skip(BLOCK - 1).step_by(BLOCK).map(|range| range.1).collect(), ranges }
    }

    pub fn overlaps(&self, first: T, last: T) -> bool {
        let from_block = &self.ranges[BLOCK * self.index.partition_point(|end| *end < first)..];
        from_block.iter().find(|range| range.1 >= first).is_some_and(|range| range.0 <= last)
    }

    /// Each range as its distance from the one before, and its length less one. These are small numbers.
    pub fn steps(&self) -> impl Iterator<Item = (T, T)> {
        let mut reached = T::default();
        self.ranges.iter().map(move |&(first, last)| (first - std::mem::replace(&mut reached, last), last - first))
    }

    pub fn of_steps(mut steps: Vec<(T, T)>) -> Self {
        let mut reached = T::default();
        for step in &mut steps {
            let first = reached + step.0;
            reached = first + step.1;
            *step = (first, reached);
        }
        Self::of_sorted(steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_look_up_agrees_with_a_scan(spans in prop::collection::vec((0..2_000_u32, 0..4_u32), 0..300)) {
            let given: Vec<_> = spans.iter().map(|(first, length)| (*first, first + length)).collect();
            let ranges = Ranges::of_steps(Ranges::new(given.clone()).steps().collect());
            let edges = given.iter().flat_map(|(first, last)| [*first, *last, last + 1]);
            for number in (0..2_010).step_by(7).chain(edges) {
                let is_listed = given.iter().any(|(first, last)| (*first..=*last).contains(&number));
                prop_assert_eq!(ranges.overlaps(number, number), is_listed);
            }
        }
    }
}
