//! Recognises a log that was read before, even if it has since been gzipped or has grown.

use super::{LogError, Source};
use foldhash::HashSet;
use std::{
    io::{BufRead, Read},
    sync::Arc,
};

/// Keeps a small gzip file from unpacking without end.
pub(super) const MAX_TEXT_BYTES: u64 = 4 << 30;
/// A longer line is hashed in pieces.
const PIECE_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    /// Up to the last that is not blank.
    pub lines: u64,
    pub hash: [u8; 32],
}

impl Fingerprint {
    /// The source's own, and the known logs that it begins with, shortest first. A log
    /// that stops in the middle of a line, as a live one may, is also known by the lines before that.
    pub fn of(source: &Source, known: &[Self]) -> Result<(Vec<Self>, Vec<Self>), LogError> {
        let unreadable = |cause| LogError::Unreadable { name: source.name(), cause };
        let mut text = source.text(Arc::default()).map_err(unreadable)?.take(MAX_TEXT_BYTES + 1);
        let known_lengths: HashSet<u64> = known.iter().map(|known| known.lines).collect();
        let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
        let (mut line, mut lines, mut beginnings) = (1, 0, Vec::new());
        let mut own = Vec::new();
        while text.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut piece).map_err(unreadable)? > 0 {
            if !piece.trim_ascii().is_empty() {
                if !piece.ends_with(b"\n") && lines < line {
                    own = vec![Self { lines, hash: hasher.finalize().into() }];
                }
                hasher.update(piece.trim_ascii()).update(b"\n");
                lines = line;
                if known_lengths.contains(&lines) {
                    let so_far = Self { lines, hash: hasher.finalize().into() };
                    beginnings.extend(Some(so_far).filter(|so_far| known.contains(so_far)));
                }
            }
            line += u64::from(piece.ends_with(b"\n"));
            piece.clear();
        }
        if text.limit() == 0 {
            return Err(LogError::TooLarge { name: source.name() });
        }
        own.push(Self { lines, hash: hasher.finalize().into() });
        Ok((own, beginnings))
    }
}
