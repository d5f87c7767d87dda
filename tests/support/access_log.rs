//! Access logs of traffic that is some days old.

use super::{Tenant, Value};
use chrono::{Days, NaiveDate, Utc};

pub fn days_ago(days: u64) -> NaiveDate {
    Utc::now().date_naive() - Days::new(days)
}

/// A CSV log.
#[derive(Clone)]
pub struct AccessLog(pub String);

impl Default for AccessLog {
    fn default() -> Self {
        Self("time,ip,method,path,user\n".into())
    }
}

impl AccessLog {
    /// Adds so many requests by a user, all at noon.
    pub fn with(mut self, day: NaiveDate, user: &str, path: &str, requests: usize) -> Self {
        self.0 += &format!("{day}T12:00:00Z,198.51.100.7,GET,{path},{user}\n").repeat(requests);
        self
    }

    pub async fn import(&self, tenant: &Tenant) -> Value {
        tenant.api.call("POST", "/imports?name=access.csv").body(&self.0).await.expect(200)
    }
}
