//! Scores the analysis on simulated traffic, where the right answers are known.
//!
//! Thresholds are tuned on seeds below [`FIRST_UNSEEN_SEED`], and judged on the others.

mod false_positives;
mod recommendations;

pub use false_positives::{Detection, Tally, detection};
pub use recommendations::{Tuning, tuning};

use crate::DAY;
use policy::Micros;

pub const FIRST_UNSEEN_SEED: u64 = 1000;

/// 1 April 2026, a Wednesday.
const START: Micros = 20_544 * DAY;
