//! The keys that derive from the installation's secret, one for each purpose.
//!
//! While the secret is being rotated, a process also has a fallback. It opens and verifies with
//! either, and seals and signs with the current one alone.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use std::fmt;

pub type KeyHash = [u8; 32];

/// API keys and link tokens are long and random, so a fast hash is enough to store them by.
pub fn hash_key(key: &str) -> KeyHash {
    blake3::hash(key.as_bytes()).into()
}

pub struct Keyring {
    current: Secret,
    fallback: Option<Secret>,
}

struct Secret {
    root: [u8; 32],
    sealing: LessSafeKey,
}

impl Keyring {
    pub const MIN_SECRET_CHARS: usize = 32;

    pub fn new(secret: &str) -> Self {
        Self { current: Secret::new(secret), fallback: None }
    }

    pub fn with_fallback(self, secret: Option<&str>) -> Self {
        Self { fallback: secret.map(Secret::new), ..self }
    }

    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        self.current.derive(purpose)
    }

    /// The keys to verify with, the current one first.
    pub fn derive_all(&self, purpose: &str) -> impl Iterator<Item = [u8; 32]> {
        self.secrets().map(move |secret| secret.derive(purpose))
    }

    /// Tells secrets apart without revealing them.
    pub fn fingerprint(&self) -> String {
        self.current.fingerprint()
    }

    /// The current secret's first.
    pub fn fingerprints(&self) -> Vec<String> {
        self.secrets().map(Secret::fingerprint).collect()
    }

    pub fn accepts(&self, fingerprint: &str) -> bool {
        self.secrets().any(|secret| secret.fingerprint() == fingerprint)
    }

    /// Encrypts and signs. The result opens only in the same context.
    pub fn seal(&self, context: &[u8], mut plain: Vec<u8>) -> Vec<u8> {
        let (key, nonce) = (&self.current.sealing, rand::random::<[u8; NONCE_LEN]>());
        let sealed = key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut plain);
        sealed.expect("what is sealed is far below the cipher's size limit");
        plain.extend(nonce);
        plain
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk()?;
        self.secrets().find_map(|secret| {
            let (nonce, mut body) = (Nonce::assume_unique_for_key(*nonce), body.to_vec());
            Some(secret.sealing.open_in_place(nonce, Aad::from(context), &mut body).ok()?.to_vec())
        })
    }

    fn secrets(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.current).chain(&self.fallback)
    }
}

impl Secret {
    fn new(secret: &str) -> Self {
        let root = blake3::derive_key("tidegate 1 root", secret.as_bytes());
        // GCM-SIV, because a flood of refusals would soon wear out plain GCM's random nonces.
        let key = UnboundKey::new(&AES_256_GCM_SIV, &blake3::derive_key("tidegate 1 sealing", &root));
        Self { root, sealing: LessSafeKey::new(key.expect("the key has the cipher's length")) }
    }

    fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::keyed_hash(&self.root, purpose.as_bytes()).into()
    }

    fn fingerprint(&self) -> String {
        blake3::Hash::from(self.derive("fingerprint")).to_hex()[..16].into()
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyring").field(&self.fingerprints()).finish()
    }
}
