//! Watches for tenants whose counters are short of room, and for the sources that flood them.

use super::life::{Sighting, Signal, open_alerts};
use crate::{control::Control, http::Result};
use analysis::anomaly::Level;
use api::AlertKind::CounterBudget;
use chrono::Utc;
use limiter::snapshot::Heartbeat;
use policy::{Subject, review::count_in_words};
use std::collections::BTreeMap;

/// What all limiters say of one source, or of one tenant as a whole.
pub(in crate::control) struct Crowded<'a> {
    pub tenant: &'a str,
    /// Empty for the tenant as a whole.
    pub source: String,
    pub refused: u64,
}

impl<'a> Crowded<'a> {
    pub fn among(limiters: &'a [Heartbeat]) -> Vec<Self> {
        let mut sums = BTreeMap::<_, u64>::new();
        for report in limiters.iter().flat_map(|limiter| &limiter.crowding) {
            let source = report.source.map(|network| Subject::Network(network).to_string()).unwrap_or_default();
            *sums.entry((&*report.tenant, source)).or_default() += report.refused;
        }
        sums.into_iter().map(|((tenant, source), refused)| Self { tenant, source, refused }).collect()
    }

    pub fn summary(&self) -> String {
        let refused = count_in_words(self.refused, "request");
        match (&*self.source, self.refused) {
            ("", 0) => "The counters are close to their budget, so each source has only a share of the rest.".into(),
            ("", _) => format!("The counters have used up their budget: {refused} that needed room got a 503."),
            (source, _) => format!(
                "{source} has used up its share of the room for new keys, paths, addresses or accounts, and had {refused} refused."
            ),
        }
    }
}

/// One that fails does not hold up the rest.
pub async fn watch_crowding(control: &Control) -> Result<()> {
    let (limiters, now) = (control.presence.limiters().await?, Utc::now());
    let open = open_alerts(&control.db, None, Some(CounterBudget)).await?;
    let calm = || Sighting::of(CounterBudget, None);
    let mut seen: BTreeMap<_, _> =
        open.iter().map(|alert| ((alert.tenant_id, alert.subject.clone()), calm())).collect();
    for crowded in Crowded::among(&limiters) {
        let id = sqlx::query_scalar("SELECT id FROM tenants WHERE slug = $1").bind(crowded.tenant);
        if let Some(tenant) = id.fetch_optional(&control.db).await? {
            let sighting = Sighting { level: Level::Anomalous, summary: crowded.summary(), ..calm() };
            seen.insert((tenant, crowded.source), sighting);
        }
    }

    let mut outcome = Ok(());
    for ((tenant, source), sighting) in seen {
        let observed = async {
            let signal = Signal { tenant: &control.tenant_ref(tenant).await?, kind: CounterBudget, subject: &source };
            signal.observe(control, signal.among(&open), &sighting, now).await
        };
        outcome = observed.await.and(outcome);
    }
    outcome
}
