//! The append-only record of every change.

use chrono::{DateTime, Utc};
use serde_json::Value;

types! {
    pub struct AuditEntry {
        pub id: i64,
        pub at: DateTime<Utc>,
        pub tenant: Option<String>,
        /// A mail address, a key's name, or Tidegate itself.
        pub actor: String,
        /// Such as `policy.publish` or `key.revoke`.
        pub action: String,
        /// What was changed: a version, a key's name, an override's id.
        pub target: String,
        /// What happened, in plain words, one change a line.
        pub summary: String,
        /// The end user or network that it concerns, unless their data has been erased.
        pub subject: Option<String>,
        pub before: Option<Value>,
        pub after: Option<Value>,
        pub request_id: Option<String>,
    }
}
