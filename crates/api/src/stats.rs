//! Exact counts of decisions. All calls take a [`StatsQuery`], and are open to viewers.
//!
//! | Call | Answer |
//! |---|---|
//! | `GET T/stats/summary` | [`Summary`] |
//! | `GET T/stats/breakdown?by=` | [`Breakdown`] |
//! | `GET T/stats/series?by=` | [`Series`] |

use chrono::{DateTime, Utc};

words! {
    pub enum Dimension {
        Rule,
        Layer,
        /// The endpoint: a rule's pattern, or a path with its ids folded.
        Route,
        Tier,
    }
}

queries! {
    pub struct StatsQuery {
        /// An hour before `to` unless given. Rounded down to the minute or, for old traffic, the hour or day.
        pub from: Option<DateTime<Utc>>,
        /// Now unless given. Rounded up.
        pub to: Option<DateTime<Utc>>,
        /// Only requests that this rule applied to and let through, or refused.
        pub rule: Option<String>,
        pub route: Option<String>,
        pub tier: Option<String>,
    }

    pub struct GroupQuery {
        /// For a breakdown, `rule` unless given. For a series, no groups unless given.
        #[cfg_attr(feature = "openapi", param(inline))]
        pub by: Option<Dimension>,
    }
}

rows! {
    /// A request that passes counts under every rule that applied; a refused one under the rule that it was told of.
    #[derive(Copy, Default)]
    pub struct Counts {
        /// Allowed, refused and unavailable together.
        pub requests: i64,
        pub allowed: i64,
        /// Limited (429) or blocked (403).
        pub refused: i64,
        /// Of the refused, those by a list or an override.
        pub blocked: i64,
        /// Answered 503, because Redis had failed.
        pub unavailable: i64,
        /// Would have been refused but for shadow mode.
        pub shadow_refused: i64,
    }

    pub struct Group {
        pub name: String,
        #[serde(flatten)]
        #[cfg_attr(feature = "sqlx", sqlx(flatten))]
        pub counts: Counts,
    }
}

types! {
    pub struct Summary {
        pub from: DateTime<Utc>,
        pub to: DateTime<Utc>,
        #[serde(flatten)]
        pub counts: Counts,
        /// Decisions whose counts limiters had to drop. They are in no other figure.
        pub dropped: i64,
        /// Most refusals first.
        pub rules: Vec<Group>,
    }

    pub struct Breakdown {
        pub from: DateTime<Utc>,
        pub to: DateTime<Utc>,
        pub by: Dimension,
        /// Most refusals first, then most requests.
        pub groups: Vec<Group>,
    }

    /// Counts over time. Bucket `n` starts `n` steps after `from`.
    pub struct Series {
        pub from: DateTime<Utc>,
        pub to: DateTime<Utc>,
        pub step_seconds: i64,
        /// All requests that the filters leave.
        pub total: Line,
        /// The seven with most refusals, then most requests; the rest are summed as `(other)`.
        pub groups: Vec<Line>,
        /// The versions published in this time.
        pub versions: Vec<VersionMark>,
    }

    #[derive(Default)]
    pub struct Line {
        pub name: String,
        pub allowed: Vec<i64>,
        pub refused: Vec<i64>,
        pub unavailable: Vec<i64>,
        pub shadow_refused: Vec<i64>,
    }
}

rows! {
    pub struct VersionMark {
        pub version: i64,
        pub at: DateTime<Utc>,
        pub comment: Option<String>,
    }
}
