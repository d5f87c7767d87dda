//! Prints the figures in `docs/tuning.md`. Takes the first seed, for tuning on those below the unseen ones.

use tidegate_analysis::trial::{self, FIRST_UNSEEN_SEED};

const SEEDS: u64 = 50;

fn main() -> Result<(), std::num::ParseIntError> {
    let first = std::env::args().nth(1).map_or(Ok(FIRST_UNSEEN_SEED), |seed| seed.parse())?;
    let seeds = first..first + SEEDS;

    println!("False positives, on simulated traffic from seeds {seeds:?}");
    let detection = trial::detection(seeds);
    for (kind, tally) in &detection.0 {
        println!("  {:<16} {:>5} refused {:>5} suspected", format!("{kind:?}"), tally.refused, tally.suspected);
    }
    println!("  precision {:.1}%, recall {:.1}%", 100.0 * detection.precision(), 100.0 * detection.recall());
    Ok(())
}
