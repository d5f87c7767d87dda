//! The algorithms exist in Rust and in Lua, and must give equal answers. A failure names its seed.

use crate::rig::*;
use futures_util::future::join_all;
use policy::{MemoryStore, Micros, Request, SECOND, algorithm::Charge};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::sync::Arc;

const SEEDS: u64 = 120;
const BATCHES: usize = 40;

struct Dice(StdRng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(..choices.len())]
    }

    /// A policy whose limits are `LIMIT`, to be filled in again and again over the same counters.
    fn outline(&mut self, with_penalties: bool) -> String {
        let zone = self.pick(&["UTC", "America/New_York", "Asia/Kathmandu"]);
        let mut outline = format!("timezone: {zone}\nrules:\n");
        for layer in 0..self.pick(&[1, 1, 2, 3]) {
            let modes: &[&str] = self.pick(&[
                &["enforce"][..],
                &["enforce"],
                &["shadow", "enforce"],
                &["shadow", "shadow", "enforce"],
                &["shadow"],
            ]);
            for (nth, mode) in modes.iter().enumerate() {
                let algorithm = self.pick(&ALGORITHMS);
                let window = match algorithm {
                    "fixed_window" => self.pick(&["1s", "7s", "1m", "1d", "7d", "month"]),
                    _ => self.pick(&["1s", "7s", "1m", "1h", "366d"]),
                };
                let burst = if algorithm == "token_bucket" { self.pick(&["null", "1", "4", "50"]) } else { "null" };
                let (key, limit) =
                    (self.pick(&["ip", "ip", ""]), if algorithm == "sliding_log" { "FEW" } else { "LIMIT" });
                let penalties = ["null", "null", "{after: 1, duration: 3s, max: 20s}", "{after: 3, duration: 1m}"];
                let penalty = if key.is_empty() || !with_penalties { "null" } else { self.pick(&penalties) };
                outline += &format!(
                    "- {{name: r{layer}{nth}, layer: l{layer}, mode: {mode}, key: [{key}], limit: {limit}, \
                     window: {window}, algorithm: {algorithm}, burst: {burst}, penalty: {penalty}}}\n"
                );
            }
        }
        outline
    }

    fn fill(&mut self, outline: &str) -> String {
        let mut policy = outline.to_owned();
        while policy.contains("LIMIT") || policy.contains("FEW") {
            policy = policy.replacen("LIMIT", self.pick(&["FEW", "FEW", "FEW", "FEW", "1000000000000"]), 1);
            policy =
                policy.replacen("FEW", self.pick(&["0", "1", "3", "3", "7", "7", "10", "10", "25", "25", "100"]), 1);
        }
        policy
    }

    /// Mostly small steps, some onto an edge or just short of one, and a few across days.
    fn later(&mut self, now: Micros) -> Micros {
        let span =
            self.pick(&[1, 1_000, SECOND / 20, SECOND / 3, SECOND, SECOND, 7 * SECOND, 60 * SECOND, 86_400 * SECOND]);
        match self.0.random_range(0..12) {
            0 => now + span,
            1 => (now + 1).next_multiple_of(span),
            2 => (now + 1).next_multiple_of(span) - 1,
            3 => now + 9 * span,
            _ => now + self.0.random_range(0..span),
        }
    }

    fn batch(&mut self, now: Micros) -> Vec<Request<'static>> {
        let size = self.pick(&[1, 1, 2, 5, 12]);
        let request = |_| Request {
            cost: self.pick(&[1, 1, 1, 1, 1, 1, 1, 2, 3, 0, 9, 400_000_000_000]),
            peek: self.0.random_ratio(1, 8),
            ..Request::new("GET", "/", nth_caller(self.pick(&[0, 0, 1])), now)
        };
        (0..size).map(request).collect()
    }
}

#[tokio::test]
async fn lua_and_rust_give_equal_answers() {
    let rig = Rig::new();
    for seed in 0..SEEDS {
        let (mut dice, mut memory, mut now) = (Dice(StdRng::seed_from_u64(seed)), MemoryStore::default(), START);
        // Several tenants' requests share a call.
        let outlines: Vec<_> = (0..dice.pick(&[1, 1, 3])).map(|_| dice.outline(seed % 2 == 0)).collect();
        let mut policies = Vec::new();
        for nth in 0..BATCHES {
            if nth % 10 == 0 {
                let fill = |(nth, outline): (usize, &String)| (format!("{seed}-{nth}"), dice.fill(outline));
                policies = outlines.iter().enumerate().map(fill).collect();
            }
            now = dice.later(now);
            rig.limiter.clock().inject(now);
            let tenants: Vec<_> = policies.iter().map(|(name, policy)| tenant(name, policy)).collect();
            let mut asked = Vec::new();
            for tenant in &tenants {
                asked.extend(dice.batch(now).into_iter().map(|request| (tenant, request)));
            }
            asked.shuffle(&mut dice.0);
            // A new lane remembers no refusal, so that Redis answers each time.
            let lane = rig.limiter.lane();
            let decisions =
                join_all(asked.iter().map(|(tenant, request)| lane.decide(Arc::clone(tenant), request))).await;
            let context = format!("seed {seed}, batch {nth}, under {policies:?}");
            for ((tenant, request), decision) in asked.iter().zip(decisions) {
                assert_eq!(decision.verdict, memory.decide(&tenant.rules, request).1, "{context}");
            }
            // A verdict shows one counter, and this all of them.
            let (tenant, request) = &asked[0];
            let charge = Charge { peek: true, ..policy::plan(&tenant.rules, request).charge };
            assert_eq!(lane.peek(tenant, &charge).await.unwrap(), memory.run(&charge, now), "{context}");
        }
    }
}

#[tokio::test]
async fn remembering_refusals_changes_no_outcome_and_no_counter() {
    let rig = Rig::new();
    for seed in SEEDS..SEEDS + SEEDS / 3 {
        let (mut dice, mut memory, mut now) = (Dice(StdRng::seed_from_u64(seed)), MemoryStore::default(), START);
        let outline = dice.outline(false);
        let tenant = tenant(&seed.to_string(), &dice.fill(&outline));
        for _ in 0..BATCHES {
            now = dice.later(now);
            rig.limiter.clock().inject(now);
            for request in dice.batch(now) {
                let (plan, verdict) = memory.decide(&tenant.rules, &request);
                assert_eq!(
                    rig.lane.decide(tenant.clone(), &request).await.verdict.outcome,
                    verdict.outcome,
                    "seed {seed}"
                );
                let charge = Charge { peek: true, ..plan.charge };
                assert_eq!(rig.lane.peek(&tenant, &charge).await.unwrap(), memory.run(&charge, now), "seed {seed}");
            }
        }
    }
}
