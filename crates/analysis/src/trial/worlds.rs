//! Simulated services of different shapes, in which every caller's intention is known.

use super::world::{Actor, Ask, Scene, World, get, post};
use crate::{HOUR, MINUTE, simulate::Dice};
use policy::SECOND;

const TIGHT: &str = "rules: [{name: default, key: [client], limit: 60, window: 1m}]";
const LOOSE: &str = "rules: [{name: default, key: [client], limit: 5000, window: 1m}]";
const PLANS: &str = "
tiers: [{name: free, multiplier: 1}, {name: pro, multiplier: 5}]
rules:
  - {name: global, key: [], limit: 5000, window: 1m}
  - {name: default, key: [client], limit: 30, window: 1m}";

pub const WORLDS: [World; 9] = [
    World { name: "magazine", policy: TIGHT, script: magazine },
    World { name: "nightly-sync", policy: TIGHT, script: nightly_sync },
    World { name: "big-exports", policy: LOOSE, script: big_exports },
    World { name: "mobile-app", policy: TIGHT, script: mobile_app },
    World { name: "botnet", policy: LOOSE, script: botnet },
    World { name: "form-spam", policy: "{}", script: form_spam },
    World { name: "scanners", policy: LOOSE, script: scanners },
    World { name: "growth", policy: PLANS, script: growth },
    World { name: "no-abuse", policy: PLANS, script: no_abuse },
];

fn popular_article(dice: &mut Dice) -> Ask {
    match dice.whole(0..10) {
        0..2 => get("/"),
        2 => get("/search"),
        _ => get(format!("/articles/{}", dice.log_normal(200.0, 1.5) as u64)),
    }
}

fn any_article(dice: &mut Dice) -> Ask {
    get(format!("/articles/{}", dice.whole(0..200_000)))
}

fn any_record(dice: &mut Dice) -> Ask {
    get(format!("/v1/records/{}", dice.whole(0..1_000_000)))
}

fn app_call(dice: &mut Dice) -> Ask {
    match dice.whole(0..20) {
        0..8 => any_record(dice),
        8..13 => get("/v1/feed"),
        13..16 => get("/v1/search"),
        16..18 => get("/v1/me"),
        18 => post("/v1/events", 201),
        _ => ("GET", "/v1/drafts".into(), 404),
    }
}

/// Most make one request, and the rest read with a browser.
fn visitors(scene: &mut Scene, count: usize) {
    for _ in 0..count {
        let (visitor, at) = (scene.stranger(), scene.daytime());
        if scene.dice.chance(0.75) {
            scene.run(visitor, at, (1.0, 1.0), popular_article);
        } else {
            let pages = scene.dice.log_normal(3.0, 1.0);
            let done = scene.browse(visitor, pages, popular_article);
            if scene.dice.chance(0.1) {
                sign_in(scene, visitor, done);
            }
        }
    }
}

fn sign_in(scene: &mut Scene, person: Actor, mut at: u64) {
    while scene.dice.chance(0.25) {
        scene.ask(person, at, post("/login", 401));
        at += 8 * SECOND;
    }
    scene.ask(person, at, post("/login", 302));
}

/// Comes on half of the days, for a session or two.
fn app_user(scene: &mut Scene, user: Actor, usual_requests: f64) {
    let requests = scene.habit(user).log_normal(usual_requests, 0.9);
    for _ in 0..scene.dice.whole(0..4).saturating_sub(1) {
        let (at, requests, rate) =
            (scene.daytime(), scene.dice.log_normal(requests, 0.5), scene.dice.log_normal(10.0, 0.5));
        scene.run(user, at, (requests, rate), app_call);
    }
}

/// Slow scrapers among readers, a search engine and a monitor.
fn magazine(scene: &mut Scene) {
    visitors(scene, 500);
    scene.poll(Actor { agent: Some("UptimeRobot/2.0"), ..Actor::regular(1) }, 300, "/");
    let crawler = Actor { agent: Some("Mozilla/5.0 (compatible; Googlebot/2.1)"), ..Actor::regular(2) };
    scene.run(crawler, 0, (900.0, 0.6), any_article);
    for scraper in (10..13).map(|id| Actor::regular(id).abusive()) {
        let rate = scene.habit(scraper).between(3.0..6.0);
        scene.run(scraper, 0, (rate * 1_440.0, rate), any_article);
    }
}

/// Some customers sync heavily each night. Abusers ask for the same things, at a modest pace all day.
fn nightly_sync(scene: &mut Scene) {
    (100..500).for_each(|id| app_user(scene, Actor::regular(id).in_tier("authenticated"), 15.0));
    for customer in (10..22).map(|id| Actor::regular(id).in_tier("authenticated")) {
        let requests = scene.habit(customer).between(400.0..900.0) * scene.dice.between(0.9..1.1);
        let at = scene.dice.whole(HOUR..4 * HOUR);
        scene.run(customer, at, (requests, 250.0), any_record);
    }
    for abuser in (1..3).map(|id| Actor::regular(id).in_tier("authenticated").abusive()) {
        let rate = scene.habit(abuser).between(13.0..18.0);
        scene.run(abuser, 0, (rate * 1_440.0, rate), app_call);
    }
}

/// Customers export more than abusers take, so no one limit on all requests can tell them apart.
fn big_exports(scene: &mut Scene) {
    (100..450).for_each(|id| app_user(scene, Actor::regular(id).in_tier("authenticated"), 6.0));
    for customer in (10..12).map(|id| Actor::regular(id).in_tier("authenticated")) {
        let at = scene.dice.whole(HOUR..3 * HOUR);
        scene.run(customer, at, (8_000.0, 400.0), |_| get("/v1/export"));
    }
    for abuser in (1..4).map(|id| Actor::regular(id).in_tier("authenticated").abusive()) {
        scene.run(
            abuser,
            0,
            (7_200.0, 5.0),
            |dice| if dice.chance(0.5) { get("/v1/search") } else { any_record(dice) },
        );
    }
}

/// The log has no users, and half of them are behind four carriers' gateways.
fn mobile_app(scene: &mut Scene) {
    for id in 100..1_100 {
        let address = Actor::regular(if id % 2 == 0 { id } else { id % 8 }).address;
        let user = Actor { address, ..Actor::regular(id) };
        app_user(scene, user, 8.0);
        if scene.dice.chance(0.1) {
            let at = scene.daytime();
            sign_in(scene, user, at);
        }
    }
    for _ in 0..4 {
        let (stuffer, at, attempts) =
            (scene.stranger().abusive(), scene.any_time(), scene.dice.between(300.0..1_500.0));
        scene.run(stuffer, at, (attempts, 30.0), |dice| post("/login", if dice.chance(0.01) { 302 } else { 401 }));
    }
    scene.run(Actor::regular(20).abusive(), 0, (14_400.0, 10.0), |_| get("/v1/search"));
}

/// Many addresses, new each day, each of which guesses or scrapes slowly.
fn botnet(scene: &mut Scene) {
    visitors(scene, 400);
    for nth in 0..52 {
        let (bot, at) = (scene.stranger().abusive(), scene.dice.whole(0..2 * HOUR));
        match nth < 40 {
            true => scene.run(bot, at, (200.0, 0.16), |_| post("/login", 401)),
            false => scene.run(bot, at, (2_000.0, 1.6), any_article),
        }
    }
}

/// Spammers are most of a form's users. It answers them with a 200, and its name is no English word.
fn form_spam(scene: &mut Scene) {
    visitors(scene, 400);
    for _ in 0..5 {
        let writer = scene.stranger();
        let (done, posts) = (scene.browse(writer, 2.0, popular_article), scene.dice.between(0.5..2.0));
        scene.run(writer, done, (posts, 1.0), |_| post("/kontakt", 200));
    }
    for _ in 0..15 {
        let (spammer, at) = (scene.stranger().abusive(), scene.daytime());
        let (posts, rate) = (scene.dice.log_normal(150.0, 0.7), scene.dice.log_normal(30.0, 1.0));
        scene.run(spammer, at, (posts, rate), |_| post("/kontakt", 200));
    }
}

/// Short and fast: scans for files that are not there, copies of the whole site, and floods of one page.
fn scanners(scene: &mut Scene) {
    visitors(scene, 400);
    for nth in 0..5 {
        let (attacker, at) = (scene.stranger().abusive(), scene.daytime());
        let (requests, rate) = (scene.dice.between(1_500.0..4_000.0), scene.dice.between(400.0..1_500.0));
        scene.run(attacker, at, (requests, rate), |dice| match nth {
            0..2 => ("GET", format!("/{}/config.php", dice.whole(0..100_000)), 404),
            2..4 => any_article(dice),
            _ => get("/search"),
        });
    }
}

/// Each day has 4% more customers, and each of them asks 2% more. Scrapers use a new free account daily.
fn growth(scene: &mut Scene) {
    let (customers, appetite) = (400.0 * 1.04_f64.powi(scene.day as i32), 1.02_f64.powi(scene.day as i32));
    for id in 0..customers as u32 {
        let (tier, usual) = if id % 6 == 0 { ("pro", 40.0) } else { ("free", 8.0) };
        app_user(scene, Actor::regular(id).in_tier(tier), usual * appetite);
    }
    for _ in 0..2 {
        let (scraper, at) = (scene.stranger().in_tier("free").abusive(), scene.dice.whole(0..3 * HOUR));
        scene.run(scraper, at, (12_000.0, 11.0), any_record);
    }
}

/// Everyone who is heavy here is a customer: pollers, an office, a steady integration and a nightly backup.
fn no_abuse(scene: &mut Scene) {
    (100..500)
        .for_each(|id| app_user(scene, Actor::regular(id).in_tier(if id % 6 == 0 { "pro" } else { "free" }), 15.0));
    (10..20).for_each(|id| scene.poll(Actor::regular(id).in_tier("free"), 60, "/v1/feed"));
    (600..680).for_each(|id| app_user(scene, Actor { address: Actor::regular(1).address, ..Actor::regular(id) }, 15.0));
    scene.run(Actor::regular(2).in_tier("pro"), 0, (5_700.0, 4.0), any_record);
    scene.run(Actor::regular(3).in_tier("free"), 2 * HOUR + 30 * MINUTE, (2_000.0, 200.0), any_record);
}
