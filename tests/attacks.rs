//! Three simulated attacks on the `login` template, while simulated people go on signing in.
//! `bench/logins` runs them at full size. Their addresses are only ever text in a body.

use crate::support::*;
use futures_util::{StreamExt, stream};
use std::{cell::Cell, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

const IN_FLIGHT: usize = 64;

struct Size {
    addresses: u32,
    attempts: u32,
    per_second: u32,
    /// Of each kind: at a familiar address, and at a new one.
    people: u32,
    /// The attempt at which the botnet waits for the alert, so that a slow machine changes nothing.
    pause_at: Option<u32>,
}

/// How an attempt went.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Went {
    Through { challenges: u32 },
    Limited,
    Challenged,
    Locked,
}

fn guesses<'a>(attempts: impl IntoIterator<Item = &'a Went>) -> usize {
    attempts.into_iter().filter(|went| matches!(went, Went::Through { .. })).count()
}

/// An app that asks Tidegate all that it should.
struct Site(Tenant);

impl Site {
    async fn new(installation: &Installation) -> Self {
        Self(Tenant::of(installation, policy::templates::find("login").unwrap().yaml).await)
    }

    async fn attempt(&self, account: &str, address: u32, knows_password: bool, solves: bool) -> Went {
        let ip = format!("2001:db8:{:x}:{:x}::1", address >> 16, address & 0xffff);
        match self.0.check(json!({"method": "POST", "path": "/auth/login", "ip": ip})).await {
            reply if reply.status == 429 => return Went::Limited,
            reply => drop(reply.expect(200)),
        }
        let (login, mut body) = (self.0.login("password"), json!({"account": account, "ip": ip}));
        for challenges in 0..3 {
            let mut reply = login.post("/check", body.clone()).await;
            match reply.status {
                423 => return Went::Locked,
                403 if solves => {
                    let solving = tokio::task::spawn_blocking(move || testkit::solve(&reply.json["challenge"].take()));
                    body["challenge_response"] = solving.await.unwrap().into();
                }
                403 => break,
                _ => {
                    reply.expect(200);
                    login
                        .post("/result", json!({"account": account, "ip": ip, "success": knows_password}))
                        .await
                        .expect(204);
                    return Went::Through { challenges };
                }
            }
        }
        Went::Challenged
    }

    async fn person(&self, nth: u32, at_home: bool) -> Went {
        self.attempt(&format!("person{nth}@example.com"), 1 << 20 | nth << 1 | u32::from(at_home), true, true).await
    }

    async fn wait_for_alert(&self) {
        eventually("an alert opens", async || {
            each(&self.0.api.get("/alerts?state=open").await.expect(200)["items"], "kind")
                .contains(&json!("login_failures"))
        })
        .await;
    }
}

/// Makes attempts at a steady rate, however they are answered.
async fn at_rate<T>(count: u32, per_second: u32, attempt: impl AsyncFn(u32) -> T) -> Vec<T> {
    let (start, attempt) = (Instant::now(), &attempt);
    let on_time = async |nth| {
        sleep_until(start + Duration::from_secs(u64::from(nth)) / per_second).await;
        attempt(nth).await
    };
    stream::iter(0..count).map(on_time).buffer_unordered(IN_FLIGHT).collect().await
}

/// Returns how long the alert took, and how many attempts a second were made.
async fn botnet(installation: &Installation, size: &Size) -> (Duration, f64) {
    let site = Site::new(installation).await;
    for nth in 0..size.people {
        assert_eq!(site.person(nth, true).await, Went::Through { challenges: 0 });
    }
    let (start, is_alerted) = (Instant::now(), Cell::new(false));
    let attack = async {
        let attempts = at_rate(size.attempts, size.per_second, async |nth| {
            while size.pause_at.is_some_and(|pause| nth >= pause) && !is_alerted.get() {
                sleep(Duration::from_millis(20)).await;
            }
            (
                is_alerted.get(),
                site.attempt(&format!("victim{nth}@example.com"), nth % size.addresses, false, false).await,
            )
        });
        (attempts.await, f64::from(size.attempts) / start.elapsed().as_secs_f64())
    };
    let meanwhile = async {
        site.wait_for_alert().await;
        let took = start.elapsed();
        if size.pause_at.is_some() {
            site.0.settle().await;
        }
        is_alerted.set(true);
        site.0.settle().await;
        for nth in 0..size.people {
            assert_eq!(site.person(nth, true).await, Went::Through { challenges: 0 });
            assert_eq!(site.person(nth, false).await, Went::Through { challenges: 1 });
        }
        took
    };
    let ((attempts, rate), took) = tokio::join!(attack, meanwhile);

    let after: Vec<_> = attempts.iter().filter(|(is_after, _)| *is_after).map(|(_, went)| went).collect();
    let stopped = 100.0 - 100.0 * guesses(after.iter().copied()) as f64 / after.len() as f64;
    let limited = attempts.iter().filter(|(_, went)| *went == Went::Limited).count();
    let through = guesses(attempts.iter().map(|(_, went)| went));
    println!("Botnet: {} attempts from {} addresses, {rate:.0} a second", size.attempts, size.addresses);
    println!("  refused by the limit per address: {limited}");
    println!(
        "  alert after {took:.1?}; then {stopped:.2}% of {} attempts stopped; {through} guesses in all",
        after.len()
    );
    println!("  {0} people signed in unchallenged at home, and {0} after one challenge elsewhere", size.people);
    assert!(limited == 0 && stopped >= 99.0);
    let challenging = site.0.api.get("/logins").await.json["items"][0]["challenging"].clone();
    assert_eq!(each(&challenging, "cause"), ["spike"], "the attack is not over just because it fails");
    (took, rate)
}

/// One password at many accounts, from a few addresses that each keep within their limit.
async fn spraying(installation: &Installation, size: &Size) {
    let (site, addresses) = (Site::new(installation).await, (size.addresses / 50).max(4));
    let spray = async |nth| site.attempt(&format!("victim{nth}@example.com"), nth % addresses, false, false).await;
    let attempts = at_rate(addresses * 25, size.per_second, spray).await;
    println!("Spraying: {} accounts from {addresses} addresses; {} guesses", attempts.len(), guesses(&attempts));
    assert!(!attempts.contains(&Went::Limited) && (1..=3 * addresses as usize).contains(&guesses(&attempts)));
}

async fn one_account(installation: &Installation, size: &Size, lock_after: usize) {
    let site = Site::new(installation).await;
    let mut policy = site.0.api.get("/policy").await.expect(200);
    policy["logins"][0]["lock_after"] = lock_after.into();
    site.0.api.put("/policy", policy).await.expect(200);
    site.0.settle().await;
    site.person(0, true).await;

    let guess = async |nth, solves| site.attempt("person0@example.com", nth, false, solves).await;
    let idle = at_rate(size.addresses / 5, size.per_second, async |nth| guess(nth, false).await).await;
    assert_eq!((guesses(&idle), idle.contains(&Went::Locked)), (3, false));
    assert_eq!(site.person(0, false).await, Went::Through { challenges: 1 });
    let mut solving = Vec::new();
    for nth in 0..size.addresses / 5 {
        solving.push(guess(nth, true).await);
    }
    println!("One account: {} attempts that solve nothing get {} guesses", idle.len(), guesses(&idle));
    println!("  as many that solve every challenge get {} more, and then it is locked", guesses(&solving));
    assert_eq!((guesses(&solving), solving.last()), (lock_after - 3, Some(&Went::Locked)));
    assert_eq!(site.person(0, true).await, Went::Through { challenges: 0 });
    println!("  its owner still signs in at home, unchallenged");
}

const SMALL: Size = Size { addresses: 250, attempts: 750, per_second: 500, people: 2, pause_at: Some(400) };

#[tokio::test]
async fn a_botnet_raises_an_alert_and_is_then_stopped() {
    botnet(Installation::shared(), &SMALL).await;
}

#[tokio::test]
async fn spraying_is_stopped() {
    spraying(Installation::shared(), &SMALL).await;
}

#[tokio::test]
async fn a_distributed_attack_on_one_account_is_stopped() {
    one_account(Installation::shared(), &SMALL, 5).await;
}

#[tokio::test]
#[ignore = "takes over two minutes, and is timed; bench/logins runs it"]
async fn at_full_size() {
    let installation = Installation::start(&[]);
    let size = Size { addresses: 10_000, attempts: 50_000, per_second: 500, people: 50, pause_at: None };
    let (took, rate) = botnet(&installation, &size).await;
    spraying(&installation, &size).await;
    one_account(&installation, &size, 10).await;
    assert!(took <= Duration::from_secs(10), "the alert came late");
    assert!(rate >= 0.95 * f64::from(size.per_second), "the machine did not keep up the rate");
}
