//! Prints the figures in `docs/tuning.md`. Takes the first seed, for tuning on those below the unseen ones.

use tidegate_analysis::trial::{self, FIRST_UNSEEN_SEED, Tuning};

const SEEDS: u64 = 50;

fn main() -> Result<(), std::num::ParseIntError> {
    let first = std::env::args().nth(1).map_or(Ok(FIRST_UNSEEN_SEED), |seed| seed.parse())?;
    let seeds = first..first + SEEDS;

    println!("False positives, on simulated traffic from seeds {seeds:?}");
    let detection = trial::detection(seeds.clone());
    for (kind, tally) in &detection.0 {
        println!("  {:<16} {:>5} refused {:>5} suspected", format!("{kind:?}"), tally.refused, tally.suspected);
    }
    println!("  precision {:.1}%, recall {:.1}%", 100.0 * detection.precision(), 100.0 * detection.recall());

    for callers in [500, 5000] {
        println!("Recommendations, on simulated quarters of {callers} callers from seeds {seeds:?}");
        let tunings: Vec<_> = seeds.clone().map(|seed| trial::tuning([seed], callers)).collect();
        summarise("legitimate callers refused", tunings.iter().map(Tuning::share_of_legitimate_callers_refused));
        summarise("abusive requests refused", tunings.iter().map(Tuning::share_of_abusive_requests_refused));
        let met = |tuning: &&Tuning| {
            tuning.share_of_legitimate_callers_refused() < 0.005 && tuning.share_of_abusive_requests_refused() > 0.9
        };
        println!("  under 0.5% and over 90% in {} of {SEEDS} quarters", tunings.iter().filter(met).count());
    }
    Ok(())
}

fn summarise(what: &str, shares: impl Iterator<Item = f64>) {
    let mut percents: Vec<f64> = shares.map(|share| 100.0 * share).collect();
    percents.sort_by(f64::total_cmp);
    let mean = percents.iter().sum::<f64>() / percents.len() as f64;
    println!("  {what}: mean {mean:.2}%, from {:.2}% to {:.2}%", percents[0], percents[percents.len() - 1]);
}
