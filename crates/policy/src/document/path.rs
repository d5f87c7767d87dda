//! Paths, reduced to one spelling, and the patterns that match them.

use percent_encoding::percent_decode_str;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{borrow::Cow, fmt, str::FromStr};

/// Removes everything by which two spellings of a path can differ: origin, query, percent-encoding,
/// letter case, `;parameters`, dot segments, and doubled or final slashes.
///
/// `%`, `?` and `#` stay encoded, so that a normal path is its own normal form. Replays rely on that.
pub fn normalize_path(target: &str) -> Cow<'_, str> {
    let path = without_origin(&target[..target.bytes().position(|b| b == b'?' || b == b'#').unwrap_or(target.len())]);
    if is_normal(path) {
        return path.into();
    }
    let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let decoded = decoded.replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let mut normal = String::with_capacity(decoded.len() + 1);
    for segment in decoded.split('/') {
        match segment.split_once(';').map_or(segment, |(name, _)| name) {
            "" | "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            name => normal.extend(["/", name]),
        }
    }
    if normal.is_empty() { "/".into() } else { normal.into() }
}

/// A request line may hold a whole URL.
fn without_origin(target: &str) -> &str {
    if target.starts_with('/') {
        return target;
    }
    target.split_once("://").map_or(target, |(_, rest)| rest.find('/').map_or("/", |slash| &rest[slash..]))
}

fn is_normal(path: &str) -> bool {
    let bytes = path.as_bytes();
    let odd = |pair: &[u8]| matches!(pair, [b'/', b'/' | b'.'] | [_, b'A'..=b'Z' | b'%' | b';' | 0x80..]);
    bytes.first() == Some(&b'/') && bytes.last() != Some(&b'/') && !bytes.windows(2).any(odd)
}

pub(crate) fn segments(normal_path: &str) -> impl Iterator<Item = &str> + Clone {
    // `str::split` is made for long texts, and takes several times as long on a path.
    let mut start = 0;
    let all = normal_path.as_bytes().split(|byte| *byte == b'/').map(move |bytes| {
        let segment = &normal_path[start..start + bytes.len()];
        start += bytes.len() + 1;
        segment
    });
    all.filter(|segment| !segment.is_empty())
}

/// Replaces the segments of a normal path that look like ids with `{id}`.
pub fn fold_ids(normal_path: &str) -> Cow<'_, str> {
    if !segments(normal_path).any(looks_like_an_id) {
        return normal_path.into();
    }
    let mut folded = String::with_capacity(normal_path.len() + "{id}".len());
    for segment in segments(normal_path) {
        folded.extend(["/", if looks_like_an_id(segment) { "{id}" } else { segment }]);
    }
    folded.into()
}

/// Numbers, hashes, UUIDs, tokens and mail addresses, but not `v2` or `oauth2`.
fn looks_like_an_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    digits == segment.len() || digits >= 4 || could_be_secret(segment)
}

/// Tokens and mail addresses, and the digests that stand in for them.
pub(crate) fn could_be_secret(segment: &str) -> bool {
    let random_looking =
        segment.len() >= 16 && (segment.starts_with('~') || segment.bytes().any(|b| b.is_ascii_digit()));
    (random_looking || segment.len() > 40 || segment.contains('@')) && !segment.starts_with('{')
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Literal(String),
    Any,
}

/// A path in which `{id}` or an inner `*` is any one segment, and a final `/*` is the path so far
/// and everything below it.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct PathPattern {
    text: String,
    segments: Vec<Segment>,
    open_ended: bool,
}

impl PathPattern {
    const MAX_SEGMENTS: usize = 32;

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn is_open_ended(&self) -> bool {
        self.open_ended
    }

    /// The pattern for every path.
    pub fn everything() -> Self {
        Self { text: "/*".into(), segments: Vec::new(), open_ended: true }
    }

    pub fn matches(&self, normal_path: &str) -> bool {
        let mut path = segments(normal_path);
        let start_matches = self.segments.iter().all(|own| match (own, path.next()) {
            (Segment::Literal(literal), Some(segment)) => literal == segment,
            (_, segment) => segment.is_some(),
        });
        start_matches && (self.open_ended || path.next().is_none())
    }

    /// Whether every path that `other` matches is one that this matches.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, others) = (self.segments.len(), other.segments.len());
        let long_enough = if self.open_ended { others >= own } else { others == own && !other.open_ended };
        long_enough && self.segments.iter().zip(&other.segments).all(|(a, b)| *a == Segment::Any || a == b)
    }

    /// Whether some path matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, others) = (self.segments.len(), other.segments.len());
        let lengths_meet = own == others || (own < others && self.open_ended) || (others < own && other.open_ended);
        lengths_meet
            && self
                .segments
                .iter()
                .zip(&other.segments)
                .all(|(a, b)| *a == Segment::Any || *b == Segment::Any || a == b)
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') {
            return Err("must start with a slash, as in /api/login or /api/*".into());
        }
        if text.contains(['?', '#']) {
            return Err("paths match without their query; leave out `?`, `#` and what follows".into());
        }
        if text.contains(",/") || text.contains(" /") {
            return Err("must be one path; give each a line of its own, or in YAML write [/a, /b]".into());
        }
        let normal = normalize_path(text);
        let (fixed, open_ended) = normal.strip_suffix("/*").map_or((&*normal, false), |fixed| (fixed, true));
        let segments = segments(fixed).map(pattern_segment).collect::<Result<Vec<_>, _>>()?;
        if segments.len() > Self::MAX_SEGMENTS {
            return Err(format!("must have at most {} segments", Self::MAX_SEGMENTS));
        }
        Ok(Self { text: text.into(), segments, open_ended })
    }
}

/// Other routers' syntax is refused, because as a literal it would silently match nothing.
fn pattern_segment(segment: &str) -> Result<Segment, String> {
    let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    if segment == "*" || name.is_some_and(|name| !name.contains(['{', '}', '*', ':', '.'])) {
        Ok(Segment::Any)
    } else if segment.contains(['*', '{', '}', '<', '>']) || segment.starts_with(':') {
        Err(format!(
            "`{segment}` is not understood: {{id}} or * is one whole segment, and a final /* is everything below"
        ))
    } else {
        Ok(Segment::Literal(segment.into()))
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
