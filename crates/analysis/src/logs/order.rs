//! Puts lines back in order of time: servers write a line when a request ends, not when it began.

use crate::{MINUTE, batch::Batch};
use policy::{Micros, SECOND, Sample};
use std::collections::BTreeMap;

/// A line is held until the log has got this much further.
const HORIZON: Micros = 15 * MINUTE;
/// A log of up to this many lines may be in any order at all, such as newest first.
const MIN_HELD: usize = 100_000;
/// A very busy log gets a shorter horizon rather than all the memory.
const MAX_HELD: usize = 500_000;

#[derive(Debug, Default)]
pub(super) struct Reordering {
    by_second: BTreeMap<u64, Batch>,
    held: usize,
    released_until: Micros,
}

impl Reordering {
    pub fn push(&mut self, sample: &Sample) -> Result<(), String> {
        if sample.at < self.released_until {
            return Err("it is too far out of order; sort the log by time, oldest first".into());
        }
        self.by_second.entry(sample.at / SECOND).or_default().push(sample);
        self.held += 1;
        Ok(())
    }

    /// About so many of the samples that are due, given the time that every unfinished source has reached.
    /// Those with equal times keep their order.
    pub fn release(&mut self, reached: Option<Micros>, wanted: usize) -> Vec<Batch> {
        let (mut batches, held_before) = (Vec::new(), self.held);
        while held_before - self.held < wanted
            && let Some(oldest) = self.by_second.first_entry()
        {
            let passed = |reached| oldest.key() * SECOND + HORIZON < reached && self.held > MIN_HELD;
            if self.held <= MAX_HELD && !reached.is_none_or(passed) {
                break;
            }
            let mut batch = oldest.remove();
            batch.sort_by_time();
            self.held -= batch.len();
            self.released_until = batch.last_time().unwrap_or(self.released_until);
            batches.push(batch);
        }
        batches
    }
}
