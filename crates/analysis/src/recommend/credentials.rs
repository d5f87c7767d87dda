//! Tells where secrets can be guessed. There, heavy demand is a reason for a limit and not against it.

use policy::Rule;

const WORDS: &str = "2fa auth mfa oauth oauth2 otp password recover register reset session sessions totp verify xmlrpc";

/// These tell even inside a word, as in `userLogin` or `tokens`.
const STEMS: [&str; 8] = ["authenticat", "authoriz", "login", "logon", "passw", "signin", "signup", "token"];

/// Whether a path or name holds one of the stems or words, or two that make one, as `sign-in` does.
pub(crate) fn takes_credentials(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let is_known = |word: &str| WORDS.split(' ').chain(STEMS).any(|known| known == word);
    // A stem must not arise inside a pair, as `login` does in `blog/index`.
    words.iter().any(|word| is_known(word) || STEMS.iter().any(|stem| word.contains(stem)))
        || words.windows(2).any(|pair| is_known(&pair.concat()))
}

pub(super) fn guards_credentials(rule: &Rule) -> bool {
    takes_credentials(&rule.name) || rule.matches.paths.iter().any(|pattern| takes_credentials(pattern.as_str()))
}

#[test]
fn sign_in_is_recognised_however_it_is_spelled() {
    assert!(
        ["/authentication", "logins", "/v1/userLogin", "/v1/tokens", "/sign-in", "/auth"]
            .into_iter()
            .all(takes_credentials)
    );
    assert!(!["/authors", "/catalog/items", "/presets", "/blog/index"].into_iter().any(takes_credentials));
}
