//! What each kind of caller does in a day.
//!
//! The innocent and their lookalikes overlap on purpose: some integrations read as widely as a
//! scraper, and some scrapers hide among ordinary pages. No detector can be right about them all.

use super::{
    Kind,
    stage::{Aim, LOGIN, Pace, Stage},
};
use crate::{HOUR, MINUTE};

// The limits in `policy.yaml`, a minute.
const DEFAULT_LIMIT: f64 = 40.0;
const ADDRESS_LIMIT: f64 = 180.0;
const LOGIN_LIMIT: f64 = 10.0;
const STATUS_LIMIT: f64 = 50.0 / 60.0;

const STATUS: Aim = Aim::At("GET", "/status");
const FEED: Aim = Aim::At("GET", "/api/feed");

pub(super) fn perform(stage: &mut Stage) {
    match stage.actor.kind {
        Kind::Ordinary => ordinary(stage),
        Kind::Office => office(stage),
        Kind::Monitor => monitor(stage),
        Kind::Reconnecting => reconnecting(stage),
        Kind::LongStanding => long_standing(stage),
        Kind::Scraper => scraper(stage),
        Kind::Stuffing => stuffing(stage),
        Kind::AccountFarm => account_farm(stage),
        Kind::Metronome => metronome(stage),
        Kind::HitAndRun => hit_and_run(stage),
        Kind::PatientScraper => patient_scraper(stage),
    }
}

fn ordinary(stage: &mut Stage) {
    let usual = match (stage.user, stage.actor.tier) {
        (None, _) => 4.0,
        (_, "enterprise") => 14.0,
        (_, "pro") => 10.0,
        _ => 7.0,
    };
    let rate = stage.habit.log_normal(usual, 0.7);
    for _ in 0..stage.today.whole(1..3) {
        let start = stage.some_time();
        stage.visit(start, rate);
    }
}

/// Everyone looks in once by themselves, and once together after a meeting.
fn office(stage: &mut Stage) {
    let rush = stage.midnight + stage.today.whole(9 * HOUR..16 * HOUR);
    let each = stage.habit.between(1.1..2.2) * ADDRESS_LIMIT / stage.users.len() as f64;
    for user in stage.users {
        stage.user = Some(user);
        let alone = stage.midnight + stage.today.whole(8 * HOUR..18 * HOUR);
        stage.visit(alone, 4.0);
        let together = rush + stage.today.whole(0..MINUTE);
        stage.visit(together, each);
    }
}

fn monitor(stage: &mut Stage) {
    let rate = STATUS_LIMIT * stage.habit.between(1.1..2.6);
    let jitter = stage.habit.log_normal(0.04, 1.0).min(0.9);
    stage.run(stage.midnight, 24.0 * 60.0, Pace::Timed(rate, jitter), STATUS);
}

fn reconnecting(stage: &mut Stage) {
    let start = stage.some_time();
    let dropped = stage.visit(start, 6.0);
    let (minutes, calls) = (stage.today.between(0.1..1.2), DEFAULT_LIMIT * stage.today.log_normal(2.2, 0.45));
    let back = stage.run(dropped, minutes, Pace::Loose(calls / minutes), Aim::At("GET", "/api/notifications"));
    if stage.today.chance(0.8) {
        stage.visit(back + MINUTE, 6.0);
    }
}

fn long_standing(stage: &mut Stage) {
    let (rate, breadth) = (DEFAULT_LIMIT * stage.habit.between(1.05..1.45), stage.habit.between(0.0..0.65));
    for _ in 0..2 {
        let (start, minutes) = (stage.some_time(), stage.today.between(2.0..8.0));
        stage.run(start, minutes, Pace::Timed(rate, 0.8), Aim::Crawl(breadth));
    }
}

fn scraper(stage: &mut Stage) {
    let (start, minutes) = (stage.some_time(), stage.today.between(4.0..12.0));
    let rate = DEFAULT_LIMIT * stage.today.between(3.0..10.0);
    stage.run(start, minutes, Pace::Loose(rate), Aim::Crawl(1.0));
}

fn stuffing(stage: &mut Stage) {
    let (start, minutes) = (stage.some_time(), stage.today.between(3.0..12.0));
    for address in &stage.actor.addresses {
        stage.address = *address;
        let rate = LOGIN_LIMIT * stage.today.between(1.2..5.0);
        stage.run(start, minutes, Pace::Loose(rate), LOGIN);
    }
}

fn account_farm(stage: &mut Stage) {
    let (start, minutes) = (stage.some_time(), stage.today.between(2.0..5.0));
    let each = stage.habit.between(1.2..2.5) * ADDRESS_LIMIT / stage.users.len() as f64;
    let aim = if stage.habit.chance(0.7) { disguised_crawl(stage) } else { Aim::At("POST", "/api/orders") };
    for user in stage.users {
        stage.user = Some(user);
        stage.run(start, minutes, Pace::Loose(each), aim);
    }
}

fn metronome(stage: &mut Stage) {
    let (rate, minutes, aim) = match stage.habit.whole(0..3) {
        0 => (DEFAULT_LIMIT * stage.habit.between(1.1..2.0), 15.0, disguised_crawl(stage)),
        1 => (LOGIN_LIMIT * stage.habit.between(1.1..2.5), 40.0, LOGIN),
        _ => (STATUS_LIMIT * stage.habit.between(2.5..20.0), 90.0, STATUS),
    };
    let start = stage.some_time();
    stage.run(start, minutes, Pace::Timed(rate, 0.03), aim);
}

fn hit_and_run(stage: &mut Stage) {
    let (calls, bursts, aim) = match stage.habit.whole(0..3) {
        0 => (DEFAULT_LIMIT * stage.habit.between(1.5..6.0), 1, disguised_crawl(stage)),
        1 => (DEFAULT_LIMIT * stage.habit.between(3.0..12.0), 3, FEED),
        _ => {
            stage.user = None;
            (LOGIN_LIMIT * stage.habit.between(2.0..6.0), 1, LOGIN)
        }
    };
    let mut start = stage.some_time();
    for _ in 0..bursts {
        let minutes = stage.today.between(0.1..1.0);
        start = stage.run(start, minutes, Pace::Loose(calls / minutes), aim) + stage.today.whole(MINUTE..8 * MINUTE);
    }
}

fn patient_scraper(stage: &mut Stage) {
    let (rate, aim) = (DEFAULT_LIMIT * stage.habit.between(1.05..1.6), disguised_crawl(stage));
    let (start, minutes) = (stage.some_time(), stage.today.between(6.0..25.0));
    stage.run(start, minutes, Pace::Timed(rate, 0.8), aim);
}

/// Up to two calls in five are ordinary browsing.
fn disguised_crawl(stage: &mut Stage) -> Aim {
    Aim::Crawl(stage.habit.between(0.6..1.2))
}
