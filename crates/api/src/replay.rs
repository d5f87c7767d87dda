//! What a policy would have done to recorded traffic.

use crate::DemandBar;
use chrono::{DateTime, Utc};
use policy::Mode;

queries! {
    pub struct ReplayQuery {
        /// A day before `to` unless given.
        pub from: Option<DateTime<Utc>>,
        /// The time of the latest recorded traffic unless given.
        pub to: Option<DateTime<Utc>>,
    }
}

types! {
    /// A draft beside the live policy, on the tenant's recent traffic.
    pub struct DraftReplay {
        /// The live version.
        pub version: i64,
        #[serde(flatten)]
        pub result: ReplayResult,
        /// For each of the draft's rules that counts callers apart, and each tier that it had callers in.
        pub demand: Vec<RuleDemand>,
        /// Confirmed false positives whose kept traffic the draft would refuse, overrides and all.
        pub refused_again: Vec<RefusedAgain>,
    }

    /// Callers' peaks within the rule's window. A limit refuses those of the bars above it.
    pub struct RuleDemand {
        pub rule: String,
        /// Absent if the rule treats all tiers alike. Otherwise the limit to compare is `Rule::limit_for`.
        pub tier: Option<String>,
        pub histogram: Vec<DemandBar>,
    }

    pub struct RefusedAgain {
        /// The id of the confirmed case.
        pub case: i64,
        pub caller: Option<String>,
        /// The draft's rule that refuses most of it.
        pub rule: String,
        pub requests: u64,
        /// How many of its requests the live policy refuses.
        pub live_requests: u64,
    }

    pub struct ReplayResult {
        /// The times of the first and last request, if there was any.
        pub from: Option<DateTime<Utc>>,
        pub to: Option<DateTime<Utc>>,
        /// Above 1, the traffic was a sample: at its thinnest, of one caller in so many. Counts are not scaled up.
        pub one_in: u64,
        pub requests: u64,
        pub allowed: u64,
        pub refused: u64,
        /// Of the refused, those by a list or an override.
        pub blocked: u64,
        /// Users and, where no user is known, addresses.
        pub callers: u64,
        pub rules: Vec<ReplayedRule>,
        pub refused_callers: AffectedCallers,
        /// How that differs from the live policy, if one was replayed beside it.
        pub comparison: Option<Comparison>,
        /// What the replay could not know.
        pub notes: Vec<ReplayNote>,
    }

    pub struct ReplayedRule {
        pub name: String,
        pub mode: Mode,
        /// Those that it applied to.
        pub requests: u64,
        /// A request that breaks several rules counts under the one with the longest wait.
        pub refused: u64,
        pub shadow_refused: u64,
        /// The distinct keys that it refused, or would have but for shadow mode.
        pub clients: u64,
    }

    pub struct Comparison {
        pub live_refused: u64,
        pub live_rules: Vec<ReplayedRule>,
        /// Refused by the draft, and never by the live policy.
        pub newly_refused: AffectedCallers,
        /// Refused by the live policy, and never by the draft.
        pub newly_admitted: AffectedCallers,
    }

    pub struct AffectedCallers {
        pub callers: u64,
        /// Of all callers, from 0 to 1.
        pub share: f64,
        /// By tier, and by the rule that first refused them.
        pub groups: Vec<AffectedGroup>,
        /// Up to 100, most refused first.
        pub heaviest: Vec<AffectedCaller>,
    }

    pub struct AffectedGroup {
        pub rule: String,
        pub tier: String,
        pub callers: u64,
        /// Refused ones.
        pub requests: u64,
    }

    pub struct AffectedCaller {
        pub caller: String,
        pub tier: String,
        pub rule: String,
        /// Refused ones.
        pub requests: u64,
    }

    pub struct ReplayNote {
        pub rule: Option<String>,
        pub detail: String,
    }
}
