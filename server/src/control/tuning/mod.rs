//! Changing limits without fear: replays, imported logs, recommendations and reports.

mod cases;
mod imports;
mod price;
mod recommendations;
mod replay;
mod reports;

pub use reports::make_quarterly_reports;

use crate::http::{Checks, Result};
use analysis::report::Period;
use chrono::{Days, NaiveDate, Utc};
use policy::{Policy, Rules, engine::Context};
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa_actix_web::service_config::ServiceConfig;

const DEFAULT_DAYS: u64 = 90;
const MAX_DAYS: u64 = 366;
/// As far back as counts go.
const MAX_AGE_DAYS: u64 = 731;

pub(super) fn routes(config: &mut ServiceConfig) {
    for part in [replay::routes, imports::routes, recommendations::routes, reports::routes, price::routes] {
        part(config);
    }
}

/// Each analysis takes a core or two for a second or so. Beyond a few at once, they wait.
async fn turn() -> SemaphorePermit<'static> {
    static TURNS: Semaphore = Semaphore::const_new(3);
    TURNS.acquire().await.expect("it is never closed")
}

/// Another policy with the same lists, and the tenant's salt, overrides and imports.
fn in_place_of(live: &Rules, policy: Policy) -> Rules {
    Rules::in_context(policy, Context { lists: Default::default(), ..live.context().clone() })
}

fn checked_period(first_day: Option<NaiveDate>, last_day: Option<NaiveDate>) -> Result<Period> {
    let (today, mut checks) = (Utc::now().date_naive(), Checks::default());
    // The rest of the present quarter may be included, so that it can be asked for by its dates.
    let known = today - Days::new(MAX_AGE_DAYS)..=Period::quarter_around(today).last_day;
    for (pointer, day) in [("/first_day", first_day), ("/last_day", last_day)] {
        let bounds = format!("must be from {} to {}", known.start(), known.end());
        checks.that(day.is_none_or(|day| known.contains(&day)), pointer, bounds);
    }
    checks.finish()?;
    let last_day = last_day.unwrap_or(today);
    let period = Period { first_day: first_day.unwrap_or(last_day - Days::new(DEFAULT_DAYS - 1)), last_day };
    let mut checks = Checks::default();
    checks.that(period.first_day <= last_day, "/first_day", format!("must not be after the last day, {last_day}"));
    checks.that(period.days() <= MAX_DAYS, "/first_day", format!("must leave a period of at most {MAX_DAYS} days"));
    checks.finish().map(|()| period)
}
