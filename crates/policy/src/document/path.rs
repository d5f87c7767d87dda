//! Paths, reduced to one spelling.

use percent_encoding::percent_decode_str;
use std::borrow::Cow;

/// A longer segment may be a token, whatever it is made of.
const LONGEST_WORD: usize = 40;

/// Removes everything by which two spellings of a path can differ: origin, query, percent-encoding,
/// letter case, `;parameters`, dot segments, and doubled or final slashes.
///
/// `%`, `?` and `#` stay encoded, so that a normal path is its own normal form. Replays rely on that.
pub fn normalize_path(target: &str) -> Cow<'_, str> {
    if let Some(path) = normal_start(target) {
        return path.into();
    }
    let path = without_origin(&target[..target.bytes().position(|b| b == b'?' || b == b'#').unwrap_or(target.len())]);
    if let Some(path) = normal_start(path) {
        return path.into();
    }
    let mut decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    if path.contains('%') {
        decoded = decoded.replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    }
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

/// The normal path, if the target begins with it and has no more than a final slash and a query after it.
fn normal_start(target: &str) -> Option<&str> {
    let (mut previous, mut length) = (0, 0);
    for byte in target.bytes() {
        match byte {
            b'a'..=b'z' => {}
            b'?' | b'#' => break,
            b'/' | b'.' if previous == b'/' => return None,
            b'A'..=b'Z' | b'%' | b';' | 0x80.. => return None,
            _ => {}
        }
        (previous, length) = (byte, length + 1);
    }
    target.starts_with('/').then(|| &target[..length - usize::from(previous == b'/' && length > 1)])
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
    if has_only_words(normal_path) || !segments(normal_path).any(looks_like_an_id) {
        return normal_path.into();
    }
    let mut folded = String::with_capacity(normal_path.len() + "{id}".len());
    for segment in segments(normal_path) {
        folded.extend(["/", if looks_like_an_id(segment) { "{id}" } else { segment }]);
    }
    folded.into()
}

/// A quick way to tell that no segment is an id or a secret.
pub(crate) fn has_only_words(path: &str) -> bool {
    path.len() <= LONGEST_WORD && !path.bytes().any(|byte| matches!(byte, b'0'..=b'9' | b'@' | b'~'))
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
    (random_looking || segment.len() > LONGEST_WORD || segment.bytes().any(|b| b == b'@')) && !segment.starts_with('{')
}

/// Cuts a short file extension, with its dot, off the end of a path or segment.
pub(crate) fn split_extension(text: &str) -> (&str, &str) {
    const LONGEST: usize = 5;
    let length = text.bytes().rev().take(LONGEST).take_while(u8::is_ascii_alphanumeric).count();
    let stem = text[..text.len() - length].strip_suffix('.').filter(|_| length > 0);
    text.split_at(stem.unwrap_or(text).len())
}
