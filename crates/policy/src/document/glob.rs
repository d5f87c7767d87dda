//! Text in which a star stands for any characters.

/// What stands before, between and after the stars. Without a star, that is one piece.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(Vec<String>);

impl Glob {
    /// `\*` is a star itself.
    pub(super) fn new(text: &str) -> Self {
        let mut pieces: Vec<String> = Vec::new();
        for piece in text.split('*') {
            match pieces.last_mut().filter(|last| last.ends_with('\\')) {
                Some(last) => last.replace_range(last.len() - 1.., &format!("*{piece}")),
                None => pieces.push(piece.into()),
            }
        }
        Self(pieces)
    }

    /// The one text that it matches, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<&str> {
        if let [only] = &self.0[..] { Some(only) } else { None }
    }

    /// What every match ends with, if that is all that it asks.
    pub(crate) fn only_ending(&self) -> Option<&str> {
        matches!(&self.0[..], [first, _] if first.is_empty()).then(|| self.ending())
    }

    /// What every match ends with.
    pub(super) fn ending(&self) -> &str {
        &self.0[self.0.len() - 1]
    }

    /// Takes time linear in the text, since each piece may as well stand at its first place.
    pub(crate) fn matches(&self, text: &str) -> bool {
        let [first, inner @ .., last] = &self.0[..] else { return self.0[0] == text };
        let middle = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        let after = |rest, piece: &String| str::split_once(rest, piece.as_str()).map(|(_, rest)| rest);
        middle.and_then(|middle| inner.iter().try_fold(middle, after)).is_some()
    }

    /// Whether it matches every text that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        // Only a star can match a control character, which no policy holds.
        self.matches(&other.0.join("\0"))
    }

    /// Whether some text matches both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self.literal(), other.literal()) {
            (Some(text), _) => other.matches(text),
            (_, Some(text)) => self.matches(text),
            (None, None) => {
                let (start, other_start, end, other_end) = (&self.0[0], &other.0[0], self.ending(), other.ending());
                (start.starts_with(other_start) || other_start.starts_with(start))
                    && (end.ends_with(other_end) || other_end.ends_with(end))
            }
        }
    }
}
