//! Counts of login attempts. They go by the second, so that an attack shows at once.

use super::Kind;
use policy::{Micros, SECOND};
use serde::{Deserialize, Serialize};

/// Names no account and no address. The order of fields is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoginTraffic {
    pub rows: Vec<LoginRow>,
    /// The ids of the keys that were used.
    pub keys: Vec<i64>,
}

impl Kind for LoginTraffic {
    const NAME: &str = "logins";
    const STREAM_BYTES: u64 = 16 << 20;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoginRow {
    /// Since the epoch.
    pub second: u64,
    pub login: String,
    pub event: LoginEvent,
    pub count: u64,
}

/// What came of a check, or the result that an app reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoginEvent {
    Allowed,
    /// Allowed, because it had solved its challenge.
    Solved,
    Challenged,
    Locked,
    Blocked,
    Unavailable,
    Failure,
    Success,
}

impl LoginTraffic {
    pub fn add(&mut self, login: &str, event: LoginEvent, now: Micros) {
        let second = now / SECOND;
        match self.rows.iter_mut().rfind(|row| (row.second, row.event) == (second, event) && row.login == login) {
            Some(row) => row.count += 1,
            None => self.rows.push(LoginRow { second, login: login.into(), event, count: 1 }),
        }
    }

    pub(super) fn events(&self) -> u64 {
        self.rows.iter().map(|row| row.count).sum()
    }
}
