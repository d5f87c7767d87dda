//! The keys that derive from the installation's secret, one for each purpose.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use std::fmt;

pub type KeyHash = [u8; 32];

/// API keys and link tokens are long and random, so a fast hash is enough to store them by.
pub fn hash_key(key: &str) -> KeyHash {
    blake3::hash(key.as_bytes()).into()
}

pub struct Keyring {
    root: [u8; 32],
    sealing: LessSafeKey,
}

impl Keyring {
    pub const MIN_SECRET_CHARS: usize = 32;

    pub fn new(secret: &str) -> Self {
        let root = blake3::derive_key("tidegate 1 root", secret.as_bytes());
        // GCM-SIV, because a flood of refusals would soon wear out plain GCM's random nonces.
        let key = UnboundKey::new(&AES_256_GCM_SIV, &blake3::derive_key("tidegate 1 sealing", &root));
        Self { root, sealing: LessSafeKey::new(key.expect("the key has the cipher's length")) }
    }

    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::keyed_hash(&self.root, purpose.as_bytes()).into()
    }

    /// Tells secrets apart without revealing them.
    pub fn fingerprint(&self) -> String {
        blake3::Hash::from(self.derive("fingerprint")).to_hex()[..16].into()
    }

    /// Encrypts and signs. The result opens only in the same context.
    pub fn seal(&self, context: &[u8], mut plain: Vec<u8>) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let sealed =
            self.sealing.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut plain);
        sealed.expect("what is sealed is far below the cipher's size limit");
        plain.extend(nonce);
        plain
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk()?;
        let mut body = body.to_vec();
        Some(
            self.sealing
                .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut body)
                .ok()?
                .to_vec(),
        )
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyring").field(&self.fingerprint()).finish()
    }
}
