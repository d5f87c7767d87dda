//! One caller's day: the moves from which scripts are written.

use super::{Call, Dice, cast::Actor};
use crate::{DAY, HOUR, MINUTE};
use policy::{Micros, SECOND};
use std::{borrow::Cow, net::IpAddr, ops::Range};

pub(super) struct Stage<'s, 'c> {
    pub actor: &'s Actor,
    /// Falls the same way every day, for what is in a caller's character.
    pub habit: Dice,
    pub today: Dice,
    pub midnight: Micros,
    pub users: &'s [String],
    /// Who makes the next calls, and from where.
    pub user: Option<&'s str>,
    pub address: IpAddr,
    wanted: Range<Micros>,
    calls: &'c mut Vec<Call<'s>>,
}

/// What a run of calls asks for.
#[derive(Clone, Copy)]
pub(super) enum Aim {
    /// A person's mix of pages, some of them popular items.
    Browse,
    /// Items that it has not read before for this share of its calls, and browsing for the rest.
    Crawl(f64),
    At(&'static str, &'static str),
}

pub(super) const LOGIN: Aim = Aim::At("POST", "/auth/login");

/// How a run's calls are spaced.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// At random, with this many a minute on average.
    Loose(f64),
    /// On a timer: so many a minute, and the share by which each gap may be off.
    Timed(f64, f64),
}

impl<'s, 'c> Stage<'s, 'c> {
    pub fn new(actor: &'s Actor, day: u64, wanted: Range<Micros>, calls: &'c mut Vec<Call<'s>>) -> Self {
        let users = actor.users_on(day);
        Self {
            actor,
            habit: Dice::new(actor.seed, 0),
            today: Dice::new(actor.seed, day + 1),
            midnight: day * DAY,
            users,
            user: users.first().map(String::as_str),
            address: actor.addresses[0],
            wanted,
            calls,
        }
    }

    /// A time of day, most likely in the early afternoon and seldom at night.
    pub fn some_time(&mut self) -> Micros {
        let hour = (13.0 + 4.5 * self.today.normal()).rem_euclid(24.0);
        self.midnight + (hour * HOUR as f64) as Micros
    }

    /// Makes calls for so many minutes, and returns when they end.
    pub fn run(&mut self, start: Micros, minutes: f64, pace: Pace, aim: Aim) -> Micros {
        let end = start + (minutes * MINUTE as f64) as Micros;
        // With dice of its own, a run can be left out without changing those after it.
        let mut dice = Dice::new(self.today.whole(0..u64::MAX), 0);
        let mut at = start + dice.whole(0..SECOND);
        while end > self.wanted.start && at < end.min(self.wanted.end) {
            let (method, path) = aim.next(&mut dice);
            if at >= self.wanted.start {
                let Self { actor, address, user, .. } = *self;
                self.calls.push(Call {
                    at,
                    kind: actor.kind,
                    method,
                    path,
                    address,
                    user,
                    tier: user.map(|_| actor.tier),
                });
            }
            let minutes = match pace {
                Pace::Loose(rate) => dice.exponential() / rate,
                Pace::Timed(rate, jitter) => (1.0 + jitter * dice.between(-1.0..1.0)) / rate,
            };
            at += (minutes * MINUTE as f64) as Micros;
        }
        end
    }

    /// A person's visit at about this many calls a minute.
    pub fn visit(&mut self, start: Micros, rate: f64) -> Micros {
        if self.user.is_some() && self.today.chance(0.3) {
            let user = self.user.take();
            self.run(start, 0.1, Pace::Loose(4.0), LOGIN);
            self.user = user;
        }
        let (minutes, rate) = (self.today.between(0.7..3.5), self.today.log_normal(rate, 0.3));
        self.run(start + 6 * SECOND, minutes, Pace::Loose(rate), Aim::Browse)
    }
}

impl Aim {
    fn next(self, dice: &mut Dice) -> (&'static str, Cow<'static, str>) {
        let item = |id: u64| ("GET", format!("/api/items/{id}").into());
        match self {
            Self::At(method, path) => (method, path.into()),
            Self::Crawl(share) if dice.chance(share) => item(dice.whole(1..90_000)),
            Self::Browse | Self::Crawl(_) => match dice.whole(0..20) {
                0..7 => item(dice.log_normal(30.0, 1.5) as u64 + 1),
                7..11 => ("GET", "/api/feed".into()),
                11..14 => ("GET", "/api/search".into()),
                14..16 => ("GET", "/api/cart".into()),
                16..18 => ("GET", "/api/notifications".into()),
                18 => ("POST", "/api/cart".into()),
                _ => ("POST", "/api/orders".into()),
            },
        }
    }
}
