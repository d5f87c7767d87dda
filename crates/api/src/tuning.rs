//! What limits should be.
//!
//! | Call | Least role | Body | Answer |
//! |---|---|---|---|
//! | `GET T/recommendations` | viewer | a [`PeriodQuery`] | [`Recommendations`] |

use chrono::{DateTime, NaiveDate, Utc};
use policy::Window;

queries! {
    /// Whole days in UTC, both included.
    pub struct PeriodQuery {
        /// 89 days before `last_day` unless given.
        pub first_day: Option<NaiveDate>,
        /// Today unless given.
        pub last_day: Option<NaiveDate>,
    }
}

words! {
    pub enum Advice {
        Raise,
        Lower,
        Keep,
        Remove,
    }

    pub enum Confidence {
        High,
        Low,
    }

    /// What was observed: each caller's peak or, where callers are few or share a counter, each day's.
    pub enum Basis {
        Callers,
        Windows,
    }
}

types! {
    pub struct Recommendations {
        /// The version of the policy that they are for.
        pub version: i64,
        /// In the policy's order.
        pub items: Vec<Recommendation>,
        /// All of them together, on the last day of recorded traffic. Absent if they change nothing, or no samples are left.
        pub replayed: Option<JointEffect>,
        /// What they rest on: how many days, and whether a sample.
        pub notes: Vec<String>,
    }

    pub struct JointEffect {
        pub from: DateTime<Utc>,
        pub to: DateTime<Utc>,
        pub one_in: u64,
        pub requests: u64,
        pub callers: u64,
        #[serde(flatten)]
        pub effect: ReplayedEffect,
    }

    #[derive(Copy)]
    pub struct ReplayedEffect {
        /// Requests. For one recommendation, those that its rule refused in any tier.
        pub refused_before: u64,
        pub refused_after: u64,
        /// Callers.
        pub newly_refused: u64,
        pub newly_admitted: u64,
    }

    pub struct Recommendation {
        pub rule: String,
        /// Absent if the rule treats all tiers alike.
        pub tier: Option<String>,
        pub window: Window,
        pub advice: Advice,
        pub current: u64,
        pub recommended: u64,
        pub confidence: Confidence,
        /// In plain words.
        pub reason: String,
        /// Absent if the rule had no traffic.
        pub evidence: Option<DemandEvidence>,
        /// Its share of the joint replay.
        pub replayed: Option<ReplayedEffect>,
    }

    /// Peak demand within the rule's window, refused attempts included.
    pub struct DemandEvidence {
        pub basis: Basis,
        pub observed: u64,
        /// Those of the observed that lie above the `fence`. No figure below counts them, but for the histogram.
        pub outliers: u64,
        pub fence: u64,
        pub median: u64,
        pub p99: u64,
        /// How many would be refused at the current limit, and at the recommended one.
        pub over_current: u64,
        pub over_recommended: u64,
        pub histogram: Vec<DemandBar>,
    }

    /// So many had a peak of at most this, and above that of the bar before.
    pub struct DemandBar {
        pub peak: u64,
        pub count: u64,
    }
}
