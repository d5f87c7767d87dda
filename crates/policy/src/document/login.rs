//! Guarding logins, and challenging doubtful callers.

use super::{Multiplier, Window, is_default, keyword::keywords};
use serde::{Deserialize, Serialize};

/// One secret that people try, such as a password or a one-time code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// After this many failures of an address, account or fingerprint, attempts are challenged. Never, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge_after: Option<u32>,
    /// This many failures lock the account.
    pub lock_after: u32,
    /// How long a failure counts.
    pub window: Window,
    pub lock_for: Window,
    /// Attempts from these lists are always challenged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub challenge_lists: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub spike: Spike,
}

impl Login {
    /// NIST SP 800-63B allows no more failures in a row.
    pub const MAX_FAILURES: u32 = 100;
}

impl Default for Login {
    fn default() -> Self {
        let quarter_hour = Window::Seconds(15 * 60);
        Self {
            name: String::new(),
            description: None,
            challenge_after: None,
            lock_after: 10,
            window: quarter_hour,
            lock_for: quarter_hour,
            challenge_lists: Vec::new(),
            spike: Spike::default(),
        }
    }
}

/// What happens when failures over all addresses reach `factor` times their baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Spike {
    pub factor: Multiplier,
    pub action: SpikeAction,
}

impl Default for Spike {
    fn default() -> Self {
        Self { factor: Multiplier::whole(5), action: SpikeAction::default() }
    }
}

keywords! {
    /// `challenge` raises the alert too, and challenges unfamiliar addresses until it ends.
    pub enum SpikeAction { #[default] Alert = "alert", Challenge = "challenge" }
}

/// How callers prove that they are not a cheap script.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Challenge {
    pub provider: ChallengeProvider,
    /// The widget's public key, for every provider but `altcha`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site_key: Option<String>,
    /// The name of a stored secret, never its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

keywords! {
    pub enum ChallengeProvider {
        #[default] Altcha = "altcha",
        Turnstile = "turnstile",
        Hcaptcha = "hcaptcha",
        Recaptcha = "recaptcha",
    }
}
