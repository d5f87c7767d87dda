//! Keyed hashes of what end users choose, for one tenant.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

/// Keyed by the tenant's pepper, so that nobody can craft a collision or test a guess, and a new
/// installation secret lifts no lock.
#[derive(Clone, Copy)]
pub(crate) struct Digester([u8; 32]);

impl Digester {
    pub fn new(pepper: &[u8]) -> Self {
        Self(blake3::derive_key("tidegate 1 digests", pepper))
    }

    /// 96 bits, as text that is safe in keys and cookies. The first part should name the purpose.
    pub fn of(&self, parts: &[&str]) -> String {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        BASE64_URL_SAFE_NO_PAD.encode(&hasher.finalize().as_bytes()[..12])
    }
}

/// Compares without showing, by its time, how much was right.
pub(crate) fn same(ours: &str, theirs: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(ours.as_bytes(), theirs.as_bytes()).is_ok()
}
