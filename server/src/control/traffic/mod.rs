//! What the limits did: storing what limiters report, and answering questions about it.

mod backfill;
mod counts;
mod distil;
pub mod ingest;
pub mod peaks;
mod range;
mod recording;
mod refusals;
pub mod samples;
mod stats;

pub use backfill::{Recorder, backfill};
pub(super) use counts::erase as erase_counts;
pub use counts::roll_up;
pub use distil::{distil, distil_all};
pub use recording::Recording;
pub use stats::Selection;

use super::Control;
use crate::http::Result;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    stats::routes(config);
}

/// Deletes what is past its time.
pub async fn expire(control: &Control) -> Result<()> {
    counts::expire(&control.db).await?;
    refusals::expire(&control.db).await?;
    peaks::expire(&control.db).await?;
    samples::expire(&control.db).await
}
