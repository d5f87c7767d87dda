//! What the limits did: storing what limiters report, and answering questions about it.

mod backfill;
mod baseline;
mod callers;
mod closeness;
mod counts;
mod distil;
mod erase;
mod export;
pub mod ingest;
mod live_minutes;
mod overview;
pub mod peaks;
pub mod profiles;
pub mod range;
mod recording;
mod refusals;
pub mod removal;
pub mod samples;
mod stats;

pub use backfill::{Recorder, backfill};
pub(super) use counts::erase as erase_counts;
pub use counts::roll_up;
pub use distil::{distil, distil_all};
pub use live_minutes::LiveMinutes;
pub use recording::Recording;
pub use stats::Selection;

use super::Control;
use crate::http::{Error, Result};
use policy::Subject;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .configure(stats::routes)
        .configure(callers::routes)
        .service(closeness::get_closeness)
        .service(export::export_traffic);
    config.service(overview::get_overview).service(erase::erase_caller).service(erase::erase_traffic);
}

/// Stands where a rule's name would, for a refusal by a list or an override.
pub const BLOCKED: &str = "(blocked)";

/// The caller that a query string names.
pub fn subject_of(text: &str) -> Result<Subject> {
    text.parse().map_err(|detail| Error::bad_request(format!("The query's `subject` {detail}.")))
}

/// Deletes what is past its time.
pub async fn expire(control: &Control) -> Result<()> {
    counts::expire(&control.db).await?;
    super::logins::counts::expire(&control.db).await?;
    refusals::expire(&control.db).await?;
    peaks::expire(&control.db).await?;
    samples::expire(&control.db).await
}
