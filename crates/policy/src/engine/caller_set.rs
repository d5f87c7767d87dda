//! A list's entries, arranged for look-up.

use crate::{Entry, Subject};
use foldhash::HashSet;
use std::net::IpAddr;

#[derive(Debug, Default)]
pub struct CallerSet {
    v4: Ranges<u32>,
    v6: Ranges<u128>,
    users: HashSet<Box<str>>,
}

impl CallerSet {
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let (mut v4, mut v6, mut users) = (Vec::new(), Vec::new(), HashSet::default());
        for entry in entries {
            match (entry, entry.addresses()) {
                (Entry::Subject(Subject::User(id)), _) => drop(users.insert(id.as_str().into())),
                (_, Some((IpAddr::V4(first), IpAddr::V4(last)))) => v4.push((first.to_bits(), last.to_bits())),
                (_, Some((IpAddr::V6(first), IpAddr::V6(last)))) => v6.push((first.to_bits(), last.to_bits())),
                _ => unreachable!("a range's ends are of one family"),
            }
        }
        Self { v4: Ranges::new(v4), v6: Ranges::new(v6), users }
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        self.has_any_between(address, address)
    }

    pub(crate) fn has_any_between(&self, first: IpAddr, last: IpAddr) -> bool {
        match (first, last) {
            (IpAddr::V4(first), IpAddr::V4(last)) => self.v4.overlaps(first.to_bits(), last.to_bits()),
            (IpAddr::V6(first), IpAddr::V6(last)) => self.v6.overlaps(first.to_bits(), last.to_bits()),
            _ => false,
        }
    }

    pub fn has_user(&self, user: &str) -> bool {
        self.users.contains(user)
    }
}

/// Inclusive ranges, sorted and disjoint.
#[derive(Debug, Default)]
struct Ranges<T>(Vec<(T, T)>);

impl<T: Ord + Copy> Ranges<T> {
    fn new(mut ranges: Vec<(T, T)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Self(ranges)
    }

    fn overlaps(&self, first: T, last: T) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < first)).is_some_and(|range| range.0 <= last)
    }
}
