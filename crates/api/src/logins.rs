//! What guards a tenant's logins: counts, locks, and the switch that challenges unfamiliar addresses.

use chrono::{DateTime, Utc};

words! {
    pub enum ChallengeCause {
        /// An alert about failed logins is open.
        Spike,
        Manual,
    }
}

queries! {
    pub struct LoginSeriesQuery {
        /// An hour before `to` unless given.
        pub from: Option<DateTime<Utc>>,
        /// Now unless given.
        pub to: Option<DateTime<Utc>>,
    }

    pub struct LockQuery {
        /// Only this account. Names are stored hashed, so it must be the whole name, in any spelling.
        pub account: Option<String>,
    }
}

types! {
    #[derive(Copy, Default)]
    pub struct LoginCounts {
        /// Checks, whatever their answer.
        pub attempts: i64,
        /// Checks that were answered with a challenge.
        pub challenged: i64,
        /// Checks that went ahead because they had solved one.
        pub solved: i64,
        /// Checks that were refused because the account was locked.
        pub locked: i64,
        /// Checks that were refused by a list or an override.
        pub blocked: i64,
        /// As the app reported them.
        pub failures: i64,
        pub successes: i64,
    }

    /// Why attempts from unfamiliar addresses are being challenged.
    pub struct Challenging {
        pub cause: ChallengeCause,
        pub since: DateTime<Utc>,
        pub started_by: String,
        pub expires_at: Option<DateTime<Utc>>,
    }
}

impl LoginCounts {
    /// Failures, and the attempts that were stopped before they could fail. An attack that is being
    /// challenged stays in this figure; people who solve their challenge do not.
    pub fn hostile(&self) -> i64 {
        self.failures + self.locked + (self.challenged - self.solved).max(0)
    }
}

impl std::ops::AddAssign for LoginCounts {
    fn add_assign(&mut self, more: Self) {
        self.attempts += more.attempts;
        self.challenged += more.challenged;
        self.solved += more.solved;
        self.locked += more.locked;
        self.blocked += more.blocked;
        self.failures += more.failures;
        self.successes += more.successes;
    }
}

types! {
    pub struct LoginStatus {
        pub name: String,
        /// Absent while Redis cannot be asked.
        pub locked_accounts: Option<u64>,
        /// Empty unless every attempt from an unfamiliar address is being challenged.
        pub challenging: Vec<Challenging>,
    }

    pub struct LoginSeries {
        /// The start of the first bucket.
        pub from: DateTime<Utc>,
        pub step_seconds: i64,
        /// One for each bucket, the empty ones included.
        pub buckets: Vec<LoginCounts>,
        pub total: LoginCounts,
    }

    pub struct AccountLock {
        /// In its normal spelling.
        pub account: String,
        /// When the last of its locks ends.
        pub until: DateTime<Utc>,
        /// Whether it is locked for the addresses that have never signed in to it.
        pub for_unfamiliar: bool,
        /// How many addresses that have signed in to it have used up a budget of their own.
        pub familiar_addresses: u32,
    }

    /// Lifts an account's locks and forgets its failures. Its familiar addresses stay so.
    #[serde(deny_unknown_fields)]
    pub struct Unlock {
        pub account: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct ChallengeRequest {
        /// Until it is switched off, unless given.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub expires_at: Option<DateTime<Utc>>,
    }
}
