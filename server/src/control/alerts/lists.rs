//! Watches lists. One has an alert for as long as it has an error, and a shared list's goes to each tenant that uses it.

use super::{
    Alerter,
    life::{Observation, Signal},
};
use crate::error::{Result, for_each};
use analysis::anomaly::Level;
use api::AlertKind::ListRefresh;
use db::time::Time;
use std::collections::BTreeMap;

impl Alerter {
    pub async fn watch_lists(&self, now: Time) -> Result<()> {
        let failing = db::lists::failing(&self.db).await?.into_iter();
        let mut errors = BTreeMap::from_iter(failing.map(|list| ((list.tenant_id, list.name), Some(list.error))));
        let open = db::alerts::open_ones(&self.db, None, Some(ListRefresh)).await?;
        for alert in &open {
            let list = (alert.tenant_id, alert.subject.clone());
            if errors.entry(list.clone()).or_default().as_ref() == Some(&alert.summary) {
                errors.remove(&list);
            }
        }
        for_each(errors, async |((tenant, list), error)| {
            let level = if error.is_some() { Level::Anomalous } else { Level::Normal };
            let seen = Observation { level, summary: error.unwrap_or_default(), ..Observation::of(ListRefresh, None) };
            let tenant = &db::tenants::by_id(&self.db, tenant).await?;
            self.observe(Signal { tenant, kind: ListRefresh, subject: &list }, &open, &seen, now).await
        })
        .await
    }
}
