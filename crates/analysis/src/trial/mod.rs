//! Scores the analysis on simulated traffic, where the right answers are known.
//!
//! Thresholds are tuned on seeds below [`FIRST_UNSEEN_SEED`], and judged on the others.

mod advice;
mod false_positives;
mod world;
mod worlds;

pub use advice::{Trial, advise};
pub use false_positives::{Detection, Tally, detection};
pub use world::{Actor, Hit, World};
pub use worlds::WORLDS;

use crate::DAY;
use policy::Micros;

pub const FIRST_UNSEEN_SEED: u64 = 3000;

/// 1 April 2026, a Wednesday.
const START: Micros = 20_544 * DAY;
