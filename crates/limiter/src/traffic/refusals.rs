//! Adds up who was refused, in bounded memory.

use super::{CHALLENGED, Decided, RefusedCaller, RefusedCallers};
use foldhash::HashMap;
use policy::{Outcome, Rules, Subject};
use smallvec::SmallVec;
use std::{cmp::Reverse, hash::BuildHasher};

const MAX_CALLERS: usize = 4_096;
const MAX_CALLERS_REPORTED: usize = 250;
/// A scanner's further refusals are counted together, so that its total stays whole.
const MAX_ROUTES_A_CALLER: usize = 20;

#[derive(Default)]
pub(super) struct Refusals(HashMap<u64, OfCaller>);

/// Under one rule, in one minute.
struct OfCaller {
    minute: u32,
    subject: String,
    rule: String,
    parts: SmallVec<[Part; 2]>,
}

struct Part {
    tier: u8,
    route: Option<u32>,
    refused: u64,
}

impl Refusals {
    /// `route` is the tally's number for it.
    pub fn record(&mut self, rules: &Rules, decided: &Decided, minute: u32, route: u32) {
        let Decided { caller, plan, verdict, .. } = *decided;
        let rule = verdict.quota.map(|quota| rules.rule(quota.rule));
        let user = caller.user_counted_by(rule);
        let network = Some(caller.network).filter(|_| user.is_none());
        let without_rule = if verdict.outcome == Outcome::Challenge { CHALLENGED } else { "" };
        let name = rule.map_or(without_rule, |rule| &rule.name);
        let id = self.0.hasher().hash_one((minute, name, user, network));
        if self.0.len() >= MAX_CALLERS && !self.0.contains_key(&id) {
            self.keep_heaviest(MAX_CALLERS / 2);
        }
        let first = || {
            let user = user.map(|user| Subject::User(rules.bounded(user).into()));
            let subject = user.unwrap_or(Subject::Network(caller.network)).to_string();
            OfCaller { minute, subject, rule: name.into(), parts: SmallVec::new() }
        };
        self.0.entry(id).or_insert_with(first).add(plan.tier, route);
    }

    fn keep_heaviest(&mut self, most: usize) {
        if self.0.len() > most {
            let refused = |caller: &OfCaller| caller.parts.iter().map(|part| part.refused).sum::<u64>();
            let mut callers: Vec<_> = self.0.drain().collect();
            callers.select_nth_unstable_by_key(most, |(_, caller)| Reverse(refused(caller)));
            self.0.extend(callers.into_iter().take(most));
        }
    }

    pub fn finish<'a>(mut self, rules: &Rules, route_name: impl Fn(u32) -> &'a str) -> RefusedCallers {
        self.keep_heaviest(MAX_CALLERS_REPORTED);
        let parts = self.0.values().flat_map(|caller| caller.parts.iter().map(move |part| (caller, part)));
        let rows = parts.map(|(caller, part)| RefusedCaller {
            minute: caller.minute,
            subject: caller.subject.clone(),
            rule: caller.rule.clone(),
            tier: rules.tier_name(part.tier).into(),
            route: part.route.map(&route_name).unwrap_or_default().into(),
            refused: part.refused,
        });
        RefusedCallers(rows.collect())
    }
}

impl OfCaller {
    fn add(&mut self, tier: u8, route: u32) {
        let has_room = self.parts.len() < MAX_ROUTES_A_CALLER;
        let takes_it = |part: &&mut Part| part.tier == tier && part.route.is_none_or(|own| own == route);
        let found = self.parts.iter_mut().find(takes_it).map(|part| part.refused += 1);
        if found.is_none() {
            self.parts.push(Part { tier, route: has_room.then_some(route), refused: 1 });
        }
    }
}
