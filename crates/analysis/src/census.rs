//! A map of callers that cannot outgrow memory.

use crate::fixed_hash;
use foldhash::HashMap;
use smallvec::SmallVec;
use std::hash::Hash;

const USUAL_CAPACITY: usize = 200_000;

/// Holds every caller until it is full, and from then on one in 2, 4, 8… chosen by hash. Those
/// that it holds it has held from the start, so shares and scaled counts stay unbiased.
#[derive(Debug)]
pub(crate) struct Census<V, const CAPACITY: usize = USUAL_CAPACITY> {
    members: HashMap<u64, V>,
    halvings: u32,
}

impl<V, const CAPACITY: usize> Default for Census<V, CAPACITY> {
    fn default() -> Self {
        Self { members: HashMap::default(), halvings: 0 }
    }
}

impl<V, const CAPACITY: usize> Census<V, CAPACITY> {
    /// The caller's record, unless it is not among those held.
    pub fn entry(&mut self, caller: impl Hash, new: impl FnOnce() -> V) -> Option<&mut V> {
        self.entry_by_hash(fixed_hash(caller), new)
    }

    fn entry_by_hash(&mut self, hash: u64, new: impl FnOnce() -> V) -> Option<&mut V> {
        if self.members.len() > CAPACITY {
            self.halvings += 1;
            self.members.retain(|hash, _| hash.trailing_zeros() >= self.halvings);
        }
        (hash.trailing_zeros() >= self.halvings).then(|| self.members.entry(hash).or_insert_with(new))
    }

    pub fn members(&self) -> impl Iterator<Item = &V> + Clone {
        self.members.values()
    }

    /// How many callers each member stands for.
    pub fn weight(&self) -> u64 {
        1 << self.halvings
    }

    pub fn count(&self) -> u64 {
        self.members.len() as u64 * self.weight()
    }
}

impl<const CAPACITY: usize> Census<(), CAPACITY> {
    pub fn add(&mut self, caller: impl Hash) {
        self.entry(caller, || ());
    }

    /// With nothing to do between them, the look-ups wait for memory together.
    pub fn add_all(&mut self, callers: impl Iterator<Item = impl Hash>) {
        let hashes: SmallVec<[u64; 32]> = callers.map(fixed_hash).collect();
        hashes.into_iter().for_each(|hash| _ = self.entry_by_hash(hash, || ()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_exactly_until_full_and_closely_afterwards() {
        let mut census: Census<()> = Census::default();
        (0..1000).chain(0..1000).for_each(|caller| census.add(caller));
        assert_eq!(census.count(), 1000);
        (0..500_000).for_each(|caller| census.add(caller));
        assert!(
            census.members.len() <= USUAL_CAPACITY && census.count().abs_diff(500_000) < 5000,
            "{}",
            census.count()
        );
    }
}
