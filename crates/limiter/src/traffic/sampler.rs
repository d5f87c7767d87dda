//! Chooses how many of a tenant's clients to keep, so that its samples stay within a budget.

/// Samples a second, for each tenant, shared among the limiters.
const BUDGET: f64 = 1_000.0 / 60.0;
/// Saved-up budget, so that a short burst is still kept whole.
const SAVINGS: f64 = 20_000.0;
const REVIEW_SECONDS: u32 = 60;
const MAX_LEVEL: u8 = 24;

#[derive(Debug)]
pub(super) struct Sampler {
    /// One client in 2ⁿ is kept.
    pub level: u8,
    credit: f64,
    seconds: u32,
    requests: u64,
}

impl Default for Sampler {
    fn default() -> Self {
        Self { level: 0, credit: SAVINGS, seconds: 0, requests: 0 }
    }
}

impl Sampler {
    /// Whether a new one would do as well.
    pub fn is_at_rest(&self) -> bool {
        self.level == 0 && self.credit >= SAVINGS
    }

    /// Takes one second's figures. The level rises at once in a flood, and is reviewed each minute.
    pub fn tick(&mut self, requests: u64, sampled: u64, limiters: u64) {
        let allowance = BUDGET / limiters as f64;
        let halvings = |amount: f64, room: f64| (amount / room).log2().ceil().clamp(0.0, MAX_LEVEL.into()) as u8;
        self.credit = (self.credit + allowance - sampled as f64).clamp(-BUDGET * 60.0, SAVINGS);
        (self.seconds, self.requests) = (self.seconds + 1, self.requests + requests);
        if self.credit < 0.0 {
            self.level = (self.level + halvings(sampled as f64, 4.0 * allowance.max(1.0))).min(MAX_LEVEL);
        }
        if self.seconds >= REVIEW_SECONDS {
            let fitting = halvings(self.requests as f64, allowance * f64::from(self.seconds));
            self.level = if self.credit < 0.0 { fitting } else { self.level.min(fitting) };
            (self.seconds, self.requests) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many were sampled.
    fn run(sampler: &mut Sampler, seconds: u32, rate: u64) -> u64 {
        let second = |_| {
            let sampled = rate >> sampler.level;
            sampler.tick(rate, sampled, 1);
            sampled
        };
        (0..seconds).map(second).sum()
    }

    #[test]
    fn keeps_everything_under_the_budget_and_in_a_short_burst() {
        let mut sampler = Sampler::default();
        assert_eq!(run(&mut sampler, 3_600, 16), 3_600 * 16);
        assert_eq!(run(&mut sampler, 10, 1_000), 10_000);
    }

    #[test]
    fn thins_a_flood_to_the_budget_and_recovers() {
        let mut sampler = Sampler::default();
        run(&mut sampler, 60, 50_000);
        assert!((30_000..=60_000).contains(&run(&mut sampler, 3_600, 50_000)));
        run(&mut sampler, 120, 5);
        assert_eq!(sampler.level, 0);
    }
}
