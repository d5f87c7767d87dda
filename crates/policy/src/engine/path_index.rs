//! Finds the rules whose patterns match a path, in time that follows the path and not the rules.

use crate::{PathPattern, Rule, Segment, document::segments};
use foldhash::HashMap;
use smallvec::SmallVec;

/// A rule's index, and that of the pattern within the rule.
pub(crate) type Found = SmallVec<[(u16, u16); 16]>;

/// A trie of segments.
#[derive(Debug, Default)]
pub(crate) struct PathIndex {
    literal: HashMap<Box<str>, PathIndex>,
    any: Option<Box<PathIndex>>,
    ending_here: Vec<(u16, u16)>,
    here_and_below: Vec<(u16, u16)>,
}

impl PathIndex {
    pub fn new<'a>(rules: impl Iterator<Item = (u16, &'a Rule)>) -> Self {
        let mut root = Self::default();
        for (index, rule) in rules {
            if rule.matches.paths.is_empty() {
                root.here_and_below.push((index, 0));
            }
            for (nth, pattern) in (0..).zip(&rule.matches.paths) {
                let node = pattern.segments().iter().fold(&mut root, |node, segment| match segment {
                    Segment::Literal(text) => node.literal.entry(text.as_str().into()).or_default(),
                    Segment::Any => node.any.get_or_insert_default(),
                });
                if pattern.is_open_ended() { &mut node.here_and_below } else { &mut node.ending_here }
                    .push((index, nth));
            }
        }
        root
    }

    /// In the rules' order, each with the first of its patterns that matches.
    pub fn matching(&self, normal_path: &str) -> Found {
        self.find(segments(normal_path).map(Some), false)
    }

    /// The rules with a pattern that matches every path that this one does.
    pub fn covering(&self, pattern: &PathPattern) -> Found {
        let literals = pattern.segments().iter().map(|segment| match segment {
            Segment::Literal(text) => Some(text.as_str()),
            Segment::Any => None,
        });
        self.find(literals, pattern.is_open_ended())
    }

    fn find<'a>(&self, path: impl Iterator<Item = Option<&'a str>> + Clone, open_ended: bool) -> Found {
        let mut found = Found::new();
        self.descend(path, open_ended, &mut found);
        found.sort_unstable();
        found.dedup_by_key(|(rule, _)| *rule);
        found
    }

    fn descend<'a>(
        &self,
        mut path: impl Iterator<Item = Option<&'a str>> + Clone,
        open_ended: bool,
        found: &mut Found,
    ) {
        found.extend_from_slice(&self.here_and_below);
        match path.next() {
            None if open_ended => {}
            None => found.extend_from_slice(&self.ending_here),
            Some(segment) => {
                let literal = segment.and_then(|text| self.literal.get(text));
                for child in literal.into_iter().chain(self.any.as_deref()) {
                    child.descend(path.clone(), open_ended, found);
                }
            }
        }
    }
}
