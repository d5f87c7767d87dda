//! What limits should be.

use policy::Window;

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
