//! The entries that lists get from files and feeds. They are kept outside the policy.

use chrono::{DateTime, Utc};

/// Of a list's file, unpacked.
pub const MAX_LIST_BYTES: usize = 64 << 20;
pub const MAX_LIST_ENTRIES: usize = 2_000_000;

types! {
    pub struct ListStatus {
        pub name: String,
        /// Of a shared list.
        pub description: Option<String>,
        /// The URL that it is refreshed from. Only operators see a shared list's.
        pub source: Option<String>,
        /// The shared list that it takes its entries from. The fields below are then that list's.
        pub shared: Option<String>,
        /// What the file in force held. Absent until there is one.
        pub contents: Option<ListContents>,
        pub imported_at: Option<DateTime<Utc>>,
        pub imported_by: Option<String>,
        /// When the source was last asked.
        pub checked_at: Option<DateTime<Utc>>,
        pub next_check_at: Option<DateTime<Utc>>,
        /// Why the last download was not taken. The entries from before it stay in force.
        pub error: Option<String>,
    }

    pub struct ListContents {
        /// Without repeats.
        pub entries: u64,
        /// How many IPv4 addresses they cover.
        pub ipv4_addresses: u64,
        /// Entries that reach into private, loopback or link-local ranges. Those addresses count only
        /// in a list that allows, or that names trusted proxies.
        pub private: u64,
        /// The first few entries.
        pub examples: Vec<String>,
        /// Lines that held no entry, besides titles, comments and blanks.
        pub skipped: u64,
        /// The first few of those, each with its line and reason.
        pub first_skipped: Vec<String>,
    }

    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct SharedListRequest {
        /// Tells tenants what is on it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
        /// A URL to refresh it from, hourly.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub source: Option<String>,
    }
}

queries! {
    pub struct RefreshQuery {
        /// Take the download even if it has lost more than half of its entries.
        pub force: Option<bool>,
    }
}
