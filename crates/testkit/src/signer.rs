//! An issuer of JWTs. It signs by hand, so that it shares no code with what verifies them.

use aws_lc_rs::{
    encoding::{AsDer, PublicKeyX509Der},
    hmac,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair},
};
use base64::{Engine, prelude::*};
use serde_json::{Value, json};

pub enum Signer {
    Secret(Vec<u8>),
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
    Ed(Ed25519KeyPair),
    /// `alg: none`.
    Nobody,
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Signer {
    pub fn rsa() -> Self {
        Self::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap())
    }

    pub fn ec() -> Self {
        Self::Ec(EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    pub fn ed() -> Self {
        Self::Ed(Ed25519KeyPair::generate().unwrap())
    }

    pub fn token(&self, key_id: &str, claims: &Value) -> String {
        let algorithm = match self {
            Self::Secret(_) => "HS256",
            Self::Rsa(_) => "RS256",
            Self::Ec(_) => "ES256",
            Self::Ed(_) => "EdDSA",
            Self::Nobody => "none",
        };
        let signed = [&json!({"alg": algorithm, "kid": key_id}), claims].map(|part| encode(part.to_string())).join(".");
        format!("{signed}.{}", self.sign(signed.as_bytes()))
    }

    fn sign(&self, message: &[u8]) -> String {
        match self {
            Self::Secret(secret) => encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), message)),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).unwrap();
                encode(signature)
            }
            Self::Ec(key) => encode(key.sign(&SystemRandom::new(), message).unwrap()),
            Self::Ed(key) => encode(key.sign(message)),
            Self::Nobody => String::new(),
        }
    }

    pub fn public_pem(&self) -> String {
        let der: Result<PublicKeyX509Der, _> = match self {
            Self::Rsa(key) => key.public_key().as_der(),
            Self::Ec(key) => key.public_key().as_der(),
            Self::Ed(key) => key.public_key().as_der(),
            Self::Secret(_) | Self::Nobody => panic!("it has no public key"),
        };
        let body = BASE64_STANDARD.encode(der.unwrap().as_ref());
        format!("-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----")
    }

    /// A JWKS document with this one key.
    pub fn key_set(&self, key_id: &str) -> Value {
        let mut key = match self {
            Self::Secret(secret) => json!({"kty": "oct", "k": encode(secret)}),
            Self::Rsa(key) => {
                let modulus = encode(key.public_key().modulus().big_endian_without_leading_zero());
                json!({"kty": "RSA", "n": modulus, "e": "AQAB"})
            }
            Self::Ec(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)})
            }
            Self::Ed(key) => json!({"kty": "OKP", "crv": "Ed25519", "x": encode(key.public_key())}),
            Self::Nobody => panic!("it has no key"),
        };
        key["kid"] = key_id.into();
        json!({"keys": [key]})
    }
}
