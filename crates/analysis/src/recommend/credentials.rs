//! Tells where secrets can be guessed. There, heavy demand is a reason for a limit and not against it.

use policy::Rule;

const WORDS: &str = "2fa auth authenticate authorize login logon mfa oauth oauth2 otp passwd password recover register \
                     reset session sessions signin signup token totp verify xmlrpc";

/// Whether a path or name holds one of the words, or two that make one, as `sign-in` does.
pub(crate) fn takes_credentials(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let pairs = words.windows(2).map(<[&str]>::concat);
    words.iter().map(|word| word.to_string()).chain(pairs).any(|word| WORDS.split(' ').any(|known| known == word))
}

pub(super) fn guards_credentials(rule: &Rule) -> bool {
    takes_credentials(&rule.name) || rule.matches.paths.iter().any(|pattern| takes_credentials(pattern.as_str()))
}
