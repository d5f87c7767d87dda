//! Tells a new name from a removal and an addition, so that what is kept beside the policy can follow it.
//!
//! Items have no ids, and a policy may come as a file. So an item counts as renamed when one name goes, another
//! comes, and the two are alike in a way that no other that goes or comes is.

use super::diff::{Item, Section};
use crate::{Effect, Override, Policy};
use foldhash::HashSet;

#[derive(Clone, Debug, PartialEq)]
pub struct Rename {
    pub section: Section,
    pub from: String,
    pub to: String,
}

impl Rename {
    /// Gives an override the new name of its rule or tier.
    pub fn carry(&self, entry: &mut Override) {
        let name = match (self.section, &mut entry.rule, &mut entry.effect) {
            (Section::Rule, Some(name), _) | (Section::Tier, _, Effect::Tier(name)) => name,
            _ => return,
        };
        if *name == self.from {
            name.clone_from(&self.to);
        }
    }
}

/// Of rules, tiers and lists.
pub fn renames(old: &Policy, new: &Policy) -> Vec<Rename> {
    [among(&old.rules, &new.rules), among(&old.tiers, &new.tiers), among(&old.lists, &new.lists)].concat()
}

fn among<T: Item>(old: &[T], new: &[T]) -> Vec<Rename> {
    let rename = |(from, to): (&T, &T)| Rename { section: T::SECTION, from: from.name().into(), to: to.name().into() };
    renamed(old, new).into_iter().map(rename).collect()
}

/// Each renamed item, before and after.
pub(super) fn renamed<'a, T: Item>(old: &'a [T], new: &'a [T]) -> Vec<(&'a T, &'a T)> {
    let (gone, come) = (only_in(old, new), only_in(new, old));
    let pair = |before: &&'a T| {
        let after = only_one_like(*before, &come)?;
        only_one_like(after, &gone).map(|before| (before, after))
    };
    gone.iter().filter_map(pair).collect()
}

fn only_in<'a, T: Item>(these: &'a [T], those: &[T]) -> Vec<&'a T> {
    let names: HashSet<&str> = those.iter().map(T::name).collect();
    these.iter().filter(|item| !names.contains(item.name())).collect()
}

fn only_one_like<'a, T: Item>(item: &T, others: &[&'a T]) -> Option<&'a T> {
    let mut alike = others.iter().copied().filter(|other| other.is_like(item));
    alike.next().filter(|_| alike.next().is_none())
}
