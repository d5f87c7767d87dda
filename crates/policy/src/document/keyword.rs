//! Closed sets of words, and help for those who misspell one.

/// Declares an enum that is written as one of a few words, read in any letter case.
// The words are `tt`s: utoipa cannot see into a `literal`, and would list the variants' names.
macro_rules! keywords {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$attr:meta])* $variant:ident = $word:tt),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {
            $($(#[$attr])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.to_ascii_lowercase().replace(['-', ' '], "_").as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::document::keyword::not_one_of(text, &[$($word),+])),
                }
            }
        }
    };
}
pub(crate) use keywords;

pub(crate) fn not_one_of(text: &str, words: &[&str]) -> String {
    format!("must be one of {}{}", words.join(", "), suggestion(text, words.iter().copied()))
}

/// "; did you mean `x`?" if one of the words is close to the text, and otherwise nothing.
pub(crate) fn suggestion<'a>(text: &str, words: impl Iterator<Item = &'a str>) -> String {
    let text: String = text.chars().take(64).flat_map(char::to_lowercase).collect();
    words
        .map(|word| (strsim::jaro_winkler(&text, &word.to_lowercase()), word))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| format!("; did you mean `{word}`?"))
        .unwrap_or_default()
}
