//! Solves ALTCHA challenges as a browser would, without the crate that sets them.

use aws_lc_rs::pbkdf2;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

/// Takes a refusal's `challenge`, and returns the `challenge_response`.
pub fn solve(challenge: &Value) -> String {
    let parameters = &challenge["parameters"];
    let text = |name: &str| parameters[name].as_str().unwrap_or_else(|| panic!("no {name} in {challenge}"));
    let bytes = |name| u128::from_str_radix(text(name), 16).unwrap().to_be_bytes();
    let (nonce, salt, prefix) = (bytes("nonce"), bytes("salt"), text("keyPrefix"));
    let rounds = (parameters["cost"].as_u64().unwrap() as u32).try_into().unwrap();
    let derive = |counter: u32| {
        let (password, mut key) = ([&nonce[..], &counter.to_be_bytes()].concat(), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, &password, &mut key);
        (counter, key.map(|byte| format!("{byte:02x}")).concat())
    };
    let (counter, key) = (0..).map(derive).find(|(_, key)| key.starts_with(prefix)).unwrap();
    let answer = json!({"challenge": challenge, "solution": {"counter": counter, "derivedKey": key}});
    BASE64_STANDARD.encode(answer.to_string())
}
