//! ALTCHA's proof of work, in version 2 of its protocol.

use crate::digest::same;
use altcha::{Challenge, ChallengeParameters, CreateChallengeOptions, HmacAlgorithm, Payload, VerifySolutionOptions};
use base64::{Engine, prelude::BASE64_STANDARD};
use policy::{Micros, SECOND};

/// The prefix to find, and the rounds of PBKDF2 in each try. Each level is twice the work of the one
/// before. The rounds stay few, since the limiter pays them for each response, right or wrong.
const LEVELS: [(&str, u32); 5] = [("00", 2_000), ("00", 4_000), ("000", 500), ("000", 1_000), ("000", 2_000)];
/// Failures may mount while a person solves. More leeway would let an attacker stock up on easy ones.
const LEEWAY: usize = 2;

fn level(excess: u64) -> usize {
    (excess as usize).min(LEVELS.len() - 1)
}

/// This derives no key, so that a flood of challenges costs little.
pub(super) fn issue(secret: &str, excess: u64, expires: Micros) -> Challenge {
    let (prefix, cost) = LEVELS[level(excess)];
    let options = CreateChallengeOptions {
        cost,
        key_prefix: prefix.into(),
        expires_at: Some((expires / SECOND) as i64),
        hmac_signature_secret: Some(secret.into()),
        ..CreateChallengeOptions::default()
    };
    altcha::create_challenge(options).expect("the parameters are the crate's own")
}

/// The challenge's nonce and expiry, if the response solves one of ours that is hard enough.
pub(super) fn verify(secret: &str, response: &str, excess: u64, now: Micros) -> Option<(String, Micros)> {
    let Payload { challenge, solution } = serde_json::from_slice(&BASE64_STANDARD.decode(response).ok()?).ok()?;
    let Challenge { parameters, signature } = challenge;
    let sign =
        |mut parameters| altcha::sign_challenge(&HmacAlgorithm::Sha256, &mut parameters, None, secret, None).ok();
    if !same(&sign(parameters.clone())?.signature?, &signature?) {
        return None;
    }
    let expires = parameters.expires_at? as Micros * SECOND;
    let solved_level = LEVELS.iter().position(|level| *level == (&*parameters.key_prefix, parameters.cost))?;
    if now >= expires || solved_level + LEEWAY < level(excess) {
        return None;
    }
    // The crate would judge the expiry by this machine's clock, and only Redis's counts.
    let timeless = sign(ChallengeParameters { expires_at: None, ..parameters })?;
    let result = altcha::verify_solution(VerifySolutionOptions::new(&timeless, &solution, secret)).ok()?;
    result.verified.then_some((timeless.parameters.nonce, expires))
}
