//! Making, hashing and checking passwords.

use crate::error::{Error, Result};
use api::MIN_PASSWORD_CHARS;
use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use rand::seq::IndexedRandom;
use tokio::{sync::Semaphore, task::spawn_blocking};

const MAX_CHARS: usize = 1_000;

/// Each hash takes 19 MiB, so a rush of attempts must queue.
static HASHING: Semaphore = Semaphore::const_new(4);

/// About 100 bits, in characters that cannot be mistaken for each other.
pub(super) fn generate() -> String {
    let group = |_| {
        b"abcdefghjkmnpqrstuvwxyz23456789"
            .choose_iter(&mut rand::rng())
            .into_iter()
            .flatten()
            .take(5)
            .map(|b| char::from(*b))
            .collect()
    };
    [(); 4].map::<_, String>(group).join("-")
}

/// Checks and hashes a new password, which stood at this pointer in the body.
pub(super) async fn hash(pointer: &str, password: &str) -> Result<String> {
    if !(MIN_PASSWORD_CHARS..=MAX_CHARS).contains(&password.chars().count()) {
        return Err(Error::field(pointer, format!("must be {MIN_PASSWORD_CHARS} to {MAX_CHARS} characters long")));
    }
    let (_permit, password) = (HASHING.acquire().await, password.to_owned());
    spawn_blocking(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string()))
        .await?
        .map_err(Error::internal)
}

/// Takes as long without a hash as with one, so that the time does not tell which accounts exist.
pub(super) async fn verify(password: &str, hash: Option<String>) -> Result<bool> {
    let (_permit, password) = (HASHING.acquire().await, password.to_owned());
    let verify = move || match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
            false
        }
    };
    Ok(spawn_blocking(verify).await?)
}
