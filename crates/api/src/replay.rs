//! What a policy would have done to recorded traffic, and logs as a source of that traffic.
//!
//! | Call | Least role | Body | Answer |
//! |---|---|---|---|
//! | `POST T/policy/replay` | viewer | [`policy::Policy`], with a [`ReplayQuery`] | [`DraftReplay`] |
//! | `POST T/drafts/{id}/replay` | viewer | a [`ReplayQuery`] | [`DraftReplay`] |
//! | `POST T/imports` | editor | the log as it is on disk, with an [`ImportQuery`] | [`Import`]; 422 for an unknown format, 409 for an [`Overlap`] |
//! | `GET T/imports` | viewer | | page of [`Import`], newest first |
//! | `DELETE T/imports/{id}` | editor | | 204 |

use crate::DemandBar;
use chrono::{DateTime, Utc};
use policy::Mode;

/// The largest log that can be uploaded, as sent. Gzip fits about ten times as much.
pub const MAX_LOG_BYTES: usize = 256 << 20;

words! {
    /// What to do with a log that covers some of the time of an earlier import.
    pub enum Overlap {
        /// Count its requests too: they are others, as in another server's log.
        Add,
        /// Leave out that time: its requests are the same, as in an excerpt.
        Skip,
    }
}

queries! {
    pub struct ReplayQuery {
        /// A day before `to` unless given.
        pub from: Option<DateTime<Utc>>,
        /// The time of the latest recorded traffic unless given.
        pub to: Option<DateTime<Utc>>,
    }

    pub struct ImportQuery {
        /// The file's name, for the list of imports.
        pub name: Option<String>,
        /// What a JSON or CSV log calls its fields, as in `ip=client.address,time=when`.
        pub fields: Option<String>,
        /// Without it, a log that covers some of the time of an earlier import is refused.
        #[cfg_attr(feature = "openapi", param(inline))]
        pub overlap: Option<Overlap>,
        /// Deletes the earlier imports of this file first, so that all of it is read again.
        pub redo: Option<bool>,
        /// Answers as the import would, with the id 0, and stores nothing.
        pub dry_run: Option<bool>,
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

    #[derive(Default)]
    pub struct Import {
        pub id: i64,
        pub name: String,
        pub created_by: String,
        pub created_at: DateTime<Utc>,
        /// The times of the first and last request that it added.
        pub from: Option<DateTime<Utc>>,
        pub to: Option<DateTime<Utc>>,
        /// The lines at its start that an earlier import had, and that were not counted again.
        pub known_lines: u64,
        /// Of its requests, those too old to be kept, or in the future.
        pub out_of_range: u64,
        /// Of its requests, those left out because a limiter has reported for their minute.
        pub seen_by_limiters: u64,
        /// Of its requests, those left out on request, because an earlier import covers their time.
        pub overlapping: u64,
        /// The names of the earlier imports of this file that were deleted to redo it.
        #[serde(default)]
        pub replaced: Vec<String>,
        /// What it is good for today, in plain words.
        #[serde(default)]
        pub gives: Vec<String>,
        /// What it is not good for, and why.
        #[serde(default)]
        pub lacks: Vec<String>,
        #[serde(flatten)]
        pub summary: LogSummary,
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

    /// How much of a log could be read.
    #[derive(Default)]
    pub struct LogSummary {
        pub requests: u64,
        /// Lines that held no readable request.
        pub skipped: u64,
        pub first_skipped: Vec<SkippedLine>,
        /// Requests whose forwarded-for field was not believed, because their peer is no trusted proxy.
        pub forwarded_untrusted: u64,
    }

    pub struct SkippedLine {
        pub file: String,
        pub line: u64,
        pub reason: String,
        /// Its beginning. Empty in the list of imports, since it may name people and is not stored.
        pub text: String,
    }
}

impl Import {
    /// The requests that were not left out.
    pub fn added(&self) -> u64 {
        self.summary.requests - self.out_of_range - self.seen_by_limiters - self.overlapping
    }
}
