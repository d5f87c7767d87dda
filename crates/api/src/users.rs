//! People: signing in, one-time links, and the operators' list of users.

use crate::Role;
use chrono::{DateTime, Utc};

pub const MIN_PASSWORD_CHARS: usize = 12;

words! {
    /// Why single sign-on did not end in a session.
    pub enum SsoFailure {
        /// The provider refused, or its answer did not verify.
        Refused,
        /// The attempt was begun too long ago, or in another browser.
        Expired,
        /// The provider does not vouch for the mail address.
        Unverified,
        /// Nobody has invited this person, or the account is disabled.
        NoAccount,
        /// The invitation is for another mail address than this person's.
        OtherAddress,
    }
}

queries! {
    /// What the identity provider sends the browser back with.
    pub struct SsoCallback {
        pub code: Option<String>,
        pub state: Option<String>,
        pub error: Option<String>,
        pub error_description: Option<String>,
    }
}

types! {
    pub struct User {
        pub id: i64,
        pub email: String,
        /// Manages tenants and users, and is an admin of every tenant.
        pub operator: bool,
        pub disabled: bool,
        pub has_password: bool,
        pub created_at: DateTime<Utc>,
        pub last_sign_in_at: Option<DateTime<Utc>>,
    }

    pub struct SignInOptions {
        pub single_sign_on: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct Credentials {
        pub email: String,
        pub password: String,
    }

    /// Who is calling, and what they are calling.
    pub struct Session {
        /// A mail address, or a key's name.
        pub name: String,
        pub operator: bool,
        /// Absent for a key.
        pub user: Option<User>,
        /// When the session or the key ends.
        pub expires_at: Option<DateTime<Utc>>,
        /// Where apps reach the check API.
        pub limiter_url: String,
        /// Where Envoy reaches the limiters by gRPC, if the control plane knows.
        pub grpc_port: Option<u16>,
        /// Tidegate's version.
        pub release: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct PasswordChange {
        pub current_password: String,
        pub new_password: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct SsoStart {
        /// The dashboard path to return to.
        pub next: Option<String>,
        /// The token of an invitation to accept on the way.
        pub invitation: Option<String>,
    }

    pub struct Redirect {
        pub url: String,
    }

    /// A one-time link to pass on: the dashboard's `/join`, with the token as its fragment.
    pub struct Link {
        pub url: String,
        pub expires_at: DateTime<Utc>,
    }

    #[serde(deny_unknown_fields)]
    pub struct LinkToken {
        pub token: String,
    }

    pub struct LinkDetails {
        pub email: String,
        /// Absent if the link only sets a password.
        pub invitation: Option<InvitedTo>,
        /// The link asks for a new password. Otherwise it needs the account's own, or its session.
        pub sets_password: bool,
        /// The account exists and has a password. Without one, only its session or single sign-on will do.
        pub has_password: bool,
    }

    pub struct InvitedTo {
        pub tenant: String,
        pub tenant_name: String,
        pub role: Role,
    }

    #[serde(deny_unknown_fields)]
    pub struct LinkAcceptance {
        pub token: String,
        pub password: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct NewUser {
        pub email: String,
        #[serde(default)]
        pub operator: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct UserChange {
        pub operator: Option<bool>,
        pub disabled: Option<bool>,
    }
}
