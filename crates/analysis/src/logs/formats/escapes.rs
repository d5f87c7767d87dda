//! How servers write the bytes that would break a line apart.

use memchr::{memchr, memchr2};
use std::borrow::Cow;

/// The place of the first quote that is not escaped.
pub(super) fn closing_quote(text: &str) -> Option<usize> {
    let (bytes, mut from) = (text.as_bytes(), 0);
    loop {
        let found = from + memchr2(b'"', b'\\', bytes.get(from..)?)?;
        if bytes[found] == b'"' {
            return Some(found);
        }
        from = found + 2;
    }
}

/// Undoes nginx's and Apache's `\xC3\xA9`, `\"` and `\\`, or with the marker `#` HAProxy's `#C3#A9`.
pub(super) fn unescaped(value: &str, marker: u8) -> Cow<'_, str> {
    rewritten(value, marker, |escape, bytes| {
        let (byte, length) = match (marker, escape) {
            (b'#', [high, low, ..]) => (hex(*high, *low)?, 2),
            (b'\\', [b'x', high, low, ..]) => (hex(*high, *low)?, 3),
            (b'\\', [b'u', b'0', b'0', high @ b'0'..=b'7', low, ..]) => (hex(*high, *low)?, 5),
            (b'\\', [same @ (b'"' | b'\\'), ..]) => (*same, 1),
            _ => return None,
        };
        bytes.push(byte);
        Some(length)
    })
}

/// With JSON's escapes in place of nginx's.
pub(super) fn as_json(line: &str) -> Cow<'_, str> {
    rewritten(line, b'\\', |escape, bytes| match *escape {
        [b'x', high, low, ..] => {
            match hex(high, low)? {
                byte @ 0x80.. => bytes.push(byte),
                _ => bytes.extend([b'\\', b'u', b'0', b'0', high, low]),
            }
            Some(3)
        }
        [b'\\', ..] => {
            bytes.extend(b"\\\\");
            Some(1)
        }
        _ => None,
    })
}

/// `rewrite` gets what follows each marker. It writes what that stands for, and says how much of it was the escape.
fn rewritten(text: &str, marker: u8, rewrite: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>) -> Cow<'_, str> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let Some(at) = memchr(marker, rest) {
        bytes.extend(&rest[..at]);
        let length = rewrite(&rest[at + 1..], &mut bytes);
        bytes.extend(length.is_none().then_some(marker));
        rest = &rest[at + 1 + length.unwrap_or(0)..];
    }
    if bytes.is_empty() {
        return text.into();
    }
    bytes.extend(rest);
    String::from_utf8_lossy(&bytes).into_owned().into()
}

fn hex(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}
