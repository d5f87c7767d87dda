//! Random numbers that a seed fixes on every platform.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{f64::consts::TAU, ops::Range};

#[derive(Clone, Debug)]
pub(crate) struct Dice(Xoshiro256PlusPlus);

impl Dice {
    /// Each stream of a seed is independent of the others.
    pub fn new(seed: u64, stream: u64) -> Self {
        let base: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        Self(Xoshiro256PlusPlus::seed_from_u64(base ^ stream))
    }

    pub fn between(&mut self, range: Range<f64>) -> f64 {
        self.0.random_range(range)
    }

    pub fn whole(&mut self, range: Range<u64>) -> u64 {
        self.0.random_range(range)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.between(0.0..1.0) < probability
    }

    pub fn pick<'a, T>(&mut self, among: &'a [T]) -> &'a T {
        &among[self.whole(0..among.len() as u64) as usize]
    }

    /// With a mean of 1.
    pub fn exponential(&mut self) -> f64 {
        -self.between(f64::MIN_POSITIVE..1.0).ln()
    }

    /// The standard normal, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * self.between(0.0..TAU).cos()
    }

    pub fn log_normal(&mut self, median: f64, sigma: f64) -> f64 {
        median * (sigma * self.normal()).exp()
    }
}
