//! Finds the rules whose patterns match a path, in time that follows the path and not the rules.

use crate::{
    PathPattern, Rule, Segment,
    document::{segments, split_extension},
};
use foldhash::HashMap;
use smallvec::SmallVec;

/// A rule's index, and that of the pattern within the rule. A rule without paths has pattern 0.
pub(crate) type Place = (u16, u16);
pub(crate) type Found = SmallVec<[Place; 16]>;

/// A trie of segments.
#[derive(Debug, Default)]
pub(crate) struct PathIndex {
    literal: HashMap<Box<str>, PathIndex>,
    any: Option<Box<PathIndex>>,
    ending_here: Vec<Place>,
    here_and_below: Vec<Place>,
    /// Patterns that go on from here with a wildcard that a trie cannot follow, by the extension that they ask for.
    to_try: HashMap<Box<str>, Vec<(Place, PathPattern)>>,
}

/// What is looked up, besides its segments.
struct Query<'a, F> {
    ending: &'a str,
    open_ended: bool,
    is_met_by: F,
}

impl PathIndex {
    pub fn new<'a>(rules: impl Iterator<Item = (u16, &'a Rule)>) -> Self {
        let mut root = Self::default();
        for (index, rule) in rules {
            if rule.matches.paths.is_empty() {
                root.here_and_below.push((index, 0));
            }
            (0..).zip(&rule.matches.paths).for_each(|(nth, pattern)| root.insert((index, nth), pattern));
        }
        root
    }

    fn insert(&mut self, place: Place, pattern: &PathPattern) {
        let mut node = self;
        for segment in pattern.segments() {
            node = match (segment, segment.literal()) {
                (_, Some(text)) => node.literal.entry(text.into()).or_default(),
                (Segment::Any, _) => node.any.get_or_insert_default(),
                _ => {
                    let alike = node.to_try.entry(extension(pattern.ending()).into()).or_default();
                    return alike.push((place, pattern.clone()));
                }
            };
        }
        if pattern.is_open_ended() { &mut node.here_and_below } else { &mut node.ending_here }.push(place);
    }

    /// Every pattern that matches one of these paths, in the policy's order.
    pub fn matching<'a>(&self, normal_paths: impl IntoIterator<Item = &'a str>) -> Found {
        let mut found = Found::new();
        for path in normal_paths {
            let is_met_by = |pattern: &PathPattern| pattern.matches(path);
            self.descend(segments(path).map(Some), &Query { ending: path, open_ended: false, is_met_by }, &mut found);
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The rules with a pattern that matches every path that this one does, in the policy's order.
    pub fn covering(&self, pattern: &PathPattern) -> Found {
        let fixed = pattern.segments().iter().take_while(|segment| **segment != Segment::Many);
        let query = Query {
            ending: pattern.ending(),
            open_ended: pattern.is_open_ended() || pattern.segments().contains(&Segment::Many),
            is_met_by: |wide: &PathPattern| wide.covers(pattern),
        };
        let mut found = Found::new();
        self.descend(fixed.map(Segment::literal), &query, &mut found);
        found.sort_unstable();
        found.dedup_by_key(|(rule, _)| *rule);
        found
    }

    fn descend<'a>(
        &self,
        mut path: impl Iterator<Item = Option<&'a str>> + Clone,
        query: &Query<impl Fn(&PathPattern) -> bool>,
        found: &mut Found,
    ) {
        self.here_and_below.iter().for_each(|place| found.push(*place));
        if !self.to_try.is_empty() {
            let extensions = Some(extension(query.ending)).filter(|own| !own.is_empty()).into_iter().chain([""]);
            let patterns = extensions.filter_map(|extension| self.to_try.get(extension)).flatten();
            found.extend(patterns.filter(|(_, pattern)| (query.is_met_by)(pattern)).map(|(place, _)| *place));
        }
        match path.next() {
            None if query.open_ended => {}
            None => self.ending_here.iter().for_each(|place| found.push(*place)),
            Some(segment) => {
                let literal = segment.and_then(|text| self.literal.get(text));
                for child in literal.into_iter().chain(self.any.as_deref()) {
                    child.descend(path.clone(), query, found);
                }
            }
        }
    }
}

fn extension(ending: &str) -> &str {
    split_extension(ending).1
}
