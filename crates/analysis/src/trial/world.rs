//! The moves from which simulated worlds are written. All addresses are from 198.18.0.0/15.

use super::START;
use crate::{DAY, HOUR, MINUTE, simulate::Dice};
use policy::{Micros, Request, Rules, SECOND, Sample};
use std::net::{IpAddr, Ipv4Addr};

/// One service, with its callers' habits and the policy that somebody guessed for it.
#[derive(Clone, Copy, Debug)]
pub struct World {
    pub name: &'static str,
    pub policy: &'static str,
    pub(super) script: fn(&mut Scene),
}

/// A simulated request, and its answer.
#[derive(Clone, Debug)]
pub struct Hit {
    pub at: Micros,
    pub by: Actor,
    pub method: &'static str,
    pub path: String,
    pub status: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Actor {
    /// One person or program. Several may share an address.
    pub id: u32,
    pub is_abusive: bool,
    pub address: IpAddr,
    /// For a signed-in user.
    pub tier: Option<&'static str>,
    pub agent: Option<&'static str>,
}

pub(super) type Ask = (&'static str, String, u16);

/// One day of a world.
pub(super) struct Scene {
    /// From 0.
    pub day: u64,
    pub dice: Dice,
    seed: u64,
    strangers: u32,
    hits: Vec<Hit>,
}

impl World {
    /// The nth day's requests in order of time. What would run past midnight is cut off.
    pub fn day(&self, seed: u64, day: u64) -> Vec<Hit> {
        let mut scene = Scene { day, dice: Dice::new(seed, day + 1), seed, strangers: 0, hits: Vec::new() };
        (self.script)(&mut scene);
        scene.hits.sort_by_key(|hit| hit.at);
        scene.hits
    }
}

impl Hit {
    pub fn user(&self) -> Option<String> {
        self.by.tier.map(|_| format!("u{}", self.by.id))
    }

    /// As a log would give it.
    pub fn sample(&self, rules: &Rules) -> Sample {
        let (user, headers) =
            (self.user(), Vec::from_iter(self.by.agent.map(|agent| ("user-agent".into(), agent.into()))));
        let request = Request::new(self.method, &self.path, self.by.address, self.at);
        let mut sample = rules.sample_undecided(&Request {
            user: user.as_deref(),
            tier: self.by.tier,
            headers: &headers,
            ..request
        });
        sample.set_status(self.status);
        sample
    }
}

impl Actor {
    const REGULARS: u32 = 5_000;

    /// Someone who is the same on every day.
    pub(super) fn regular(id: u32) -> Self {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + id % (1 << 17)).into();
        Self { id, is_abusive: false, address, tier: None, agent: None }
    }

    pub(super) fn in_tier(self, tier: &'static str) -> Self {
        Self { tier: Some(tier), ..self }
    }

    pub(super) fn abusive(self) -> Self {
        Self { is_abusive: true, ..self }
    }
}

impl Scene {
    const STRANGERS_A_DAY: u32 = 4_000;

    /// Someone who comes on this day alone.
    pub fn stranger(&mut self) -> Actor {
        self.strangers += 1;
        Actor::regular(Actor::REGULARS + self.day as u32 * Self::STRANGERS_A_DAY + self.strangers)
    }

    /// Falls the same way every day, for what is in an actor's character.
    pub fn habit(&self, actor: Actor) -> Dice {
        Dice::new(self.seed, u64::from(actor.id + 1) << 32)
    }

    /// Most likely in the afternoon, and seldom at night.
    pub fn daytime(&mut self) -> Micros {
        ((14.0 + 4.0 * self.dice.normal()).rem_euclid(24.0) * HOUR as f64) as Micros
    }

    pub fn any_time(&mut self) -> Micros {
        self.dice.whole(0..DAY)
    }

    pub fn ask(&mut self, by: Actor, time_of_day: Micros, (method, path, status): Ask) {
        if time_of_day < DAY {
            self.hits.push(Hit { at: START + self.day * DAY + time_of_day, by, method, path, status });
        }
    }

    /// So many requests, at random, so many a minute on average.
    pub fn run(&mut self, by: Actor, mut at: Micros, (requests, rate): (f64, f64), ask: impl Fn(&mut Dice) -> Ask) {
        for _ in 0..(requests.round() as u64).max(1) {
            let asked = ask(&mut self.dice);
            self.ask(by, at, asked);
            at += (self.dice.exponential() / rate * MINUTE as f64) as Micros;
        }
    }

    /// On a timer, all day.
    pub fn poll(&mut self, by: Actor, seconds: u64, path: &str) {
        let first = self.dice.whole(0..seconds * SECOND);
        (first..DAY).step_by((seconds * SECOND) as usize).for_each(|at| self.ask(by, at, get(path)));
    }

    /// A browser's visit. The first page brings the site's assets, and each page some pictures of its own.
    pub fn browse(&mut self, by: Actor, pages: f64, page: impl Fn(&mut Dice) -> Ask) -> Micros {
        let mut at = self.daytime();
        for nth in 0..(pages.round() as u64).max(1) {
            let asked = page(&mut self.dice);
            self.ask(by, at, asked);
            for asset in 0..if nth == 0 { self.dice.whole(20..70) } else { self.dice.whole(0..10) } {
                let extension = self.dice.pick(&["css", "js", "png", "jpg", "woff2"]);
                self.ask(by, at + (asset + 1) * 30_000, get(format!("/static/a{nth}-{asset}.{extension}")));
            }
            at += (self.dice.log_normal(25.0, 1.0) * SECOND as f64) as Micros;
        }
        at
    }
}

pub(super) fn get(path: impl Into<String>) -> Ask {
    ("GET", path.into(), 200)
}

pub(super) fn post(path: &str, status: u16) -> Ask {
    ("POST", path.into(), status)
}
