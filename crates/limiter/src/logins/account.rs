//! An account's name, whichever way it was spelled.

use unicode_normalization::UnicodeNormalization;

/// Longer than any mail address. What follows is ignored, so padding makes no new account.
const MAX_CHARS: usize = 256;

/// Without letter case, compatibility forms, invisible characters or spaces at its ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account(String);

impl Account {
    /// `None` for a blank name, which is nobody's.
    pub fn named(name: &str) -> Option<Self> {
        let visible = name.chars().filter(|c| !is_invisible(*c)).nfkc().skip_while(|c| c.is_whitespace());
        let name: String = visible.flat_map(char::to_lowercase).take(MAX_CHARS).collect();
        Some(Self(name.trim_end().into())).filter(|account| !account.0.is_empty())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Also without accents, which many databases ignore. Look-alikes share their failures, so a
    /// spelling buys no guess. They share no success, for they may well be two people.
    pub(super) fn likeness(&self) -> String {
        self.0.to_uppercase().nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).collect()
    }
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
        || matches!(c, '\u{e0000}'..='\u{e0fff}')
}
