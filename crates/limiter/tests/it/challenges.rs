//! Who is challenged at a login, and what counts as a solution.

use crate::{door::*, rig::*};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::join_all;
use policy::{Outcome::*, SECOND};
use serde_json::{Value, json};
use testkit::solve;
use tidegate_limiter::logins::Attempt;

/// The expected number of PBKDF2 rounds.
fn work(challenge: &Value) -> u64 {
    let parameters = &challenge["parameters"];
    parameters["cost"].as_u64().unwrap() << (4 * parameters["keyPrefix"].as_str().unwrap().len())
}

#[tokio::test]
async fn failures_of_an_address_an_account_or_a_fingerprint_lead_to_a_challenge() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 2"));
    let marked = |nth, account, fingerprint| Attempt { fingerprint: Some(fingerprint), ..from(nth, account) };
    for attempt in [from(1, "a"), from(1, "b"), from(2, ALICE), from(3, ALICE), marked(4, "c", ""), marked(5, "d", "")]
    {
        door.fail(attempt).await;
    }
    // Only the check need name the fingerprint.
    for (nth, account) in [(6, "e"), (7, "f")] {
        assert_eq!(door.check(marked(nth, account, "bot")).await, Allowed);
        door.report(from(nth, account), false).await;
    }
    rig.at(60.0);
    for attempt in [from(1, "z"), from(9, ALICE), marked(9, "z", "bot")] {
        assert_eq!(door.check(attempt).await, Challenge, "{attempt:?}");
    }
    door.sign_in(marked(9, "z", "")).await;
}

#[tokio::test]
async fn signing_in_to_ones_own_account_does_not_clear_an_address() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 2"));
    for victim in ["a", "b"] {
        door.sign_in(from(1, "mallory")).await;
        door.fail(from(1, victim)).await;
    }
    door.sign_in(from(1, "mallory")).await;
    assert_eq!(door.check(from(1, "c")).await, Challenge);
}

#[tokio::test]
async fn an_unsolved_challenge_never_counts_towards_a_lock() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 1, lock_after: 3"));
    door.fail(from(0, ALICE)).await;
    for nth in 1..20 {
        assert_eq!(door.check_solved(from(nth, ALICE), "nonsense").await, Challenge);
        // Not even if the app takes it for a failure.
        door.report(from(nth, ALICE), false).await;
    }
    for nth in [20, 21] {
        let solution = solve(&door.challenge(from(nth, ALICE)).await);
        assert_eq!(door.check_solved(from(nth, ALICE), &solution).await, Allowed);
        door.report(from(nth, ALICE), false).await;
    }
    assert_eq!(door.check(from(22, ALICE)).await, Locked);
}

#[tokio::test]
async fn the_work_doubles_with_each_failure_and_easy_solutions_cannot_be_hoarded() {
    let rig = Rig::new();
    let (door, mut works) = (Door::new(&rig, &login("challenge_after: 0")), Vec::new());
    let hoard = [solve(&door.challenge(from(0, ALICE)).await), solve(&door.challenge(from(0, ALICE)).await)];
    for nth in 1..7 {
        works.push(work(&door.challenge(from(0, ALICE)).await) / 1_000);
        if nth == 3 {
            assert_eq!(door.check_solved(from(0, ALICE), &hoard[0]).await, Allowed);
            door.report(from(0, ALICE), false).await;
        } else {
            door.report(from(nth, ALICE), false).await;
        }
    }
    assert_eq!(works, [512, 1_024, 2_048, 4_096, 8_192, 8_192]);
    assert_eq!(door.check_solved(from(0, ALICE), &hoard[1]).await, Challenge);
}

#[tokio::test]
async fn a_solution_is_good_once_over_all_limiters() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 0"));
    let doors = [(); 3].map(|()| Door { lane: rig.follower().lane(), ..door.clone() });
    let solution = solve(&door.challenge(from(1, ALICE)).await);
    let outcomes = join_all((0..12).map(|nth| doors[nth % 3].check_solved(from(1, ALICE), &solution))).await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Allowed).count(), 1);

    rig.at(299.0);
    let respelled = BASE64_STANDARD.encode([b" ".to_vec(), BASE64_STANDARD.decode(&solution).unwrap()].concat());
    assert_eq!(door.check_solved(from(1, ALICE), &respelled).await, Challenge);
}

#[tokio::test]
async fn a_solution_is_bound_to_its_caller_account_login_tenant_and_time() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 0"));
    let solution = solve(&door.challenge(from(1, ALICE)).await);
    let other_login = Door::new(&rig, "logins: [{name: code, challenge_after: 0}]");
    let other_tenant = Door { tenant: tenant("other", &login("challenge_after: 0")), ..door.clone() };
    let misuses = [
        (&door, from(2, ALICE)),
        (&door, from(1, "bob")),
        (&other_login, from(1, ALICE)),
        (&other_tenant, from(1, ALICE)),
    ];
    for (door, attempt) in misuses {
        assert_eq!(door.check_solved(attempt, &solution).await, Challenge);
    }
    rig.at(300.0);
    assert_eq!(door.check_solved(from(1, ALICE), &solution).await, Challenge);
    rig.at(299.0);
    assert_eq!(door.check_solved(from(1, ALICE), &solution).await, Allowed);
}

#[tokio::test]
async fn there_is_no_way_round_the_work() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("challenge_after: 0"));
    let challenge = door.challenge(from(1, ALICE)).await;
    let edited = |field: &str, value: Value| {
        let mut edited = challenge.clone();
        edited["parameters"][field] = value;
        solve(&edited)
    };
    let forged = |edit: &dyn Fn(&mut Value), honest: String| {
        let mut payload: Value = serde_json::from_slice(&BASE64_STANDARD.decode(honest).unwrap()).unwrap();
        edit(&mut payload);
        BASE64_STANDARD.encode(payload.to_string())
    };
    let cheats = [
        edited("cost", json!(1)),
        edited("expiresAt", json!(u32::MAX)),
        // A key that is rightly derived, but lacks the prefix.
        forged(&|payload| payload["challenge"] = challenge.clone(), edited("keyPrefix", json!("f"))),
        forged(&|payload| payload["solution"]["derivedKey"] = json!("00".repeat(32)), solve(&challenge)),
        forged(&|payload| payload["challenge"]["signature"] = Value::Null, solve(&challenge)),
        "A".repeat(100_000),
    ];
    for cheat in cheats {
        assert_eq!(door.check_solved(from(1, ALICE), &cheat).await, Challenge);
    }
    assert_eq!(door.check_solved(from(1, ALICE), &solve(&challenge)).await, Allowed);
}

#[test]
fn work_is_not_verified_on_the_thread_that_decides() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let rig = Rig::new();
        let door = Door::new(&rig, &login("challenge_after: 0"));
        let solution = solve(&door.challenge(from(1, ALICE)).await);
        let (release, held) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || held.recv());
        assert_eq!(door.check_solved(from(1, ALICE), &solution).await, Unavailable, "the only other thread is busy");
        drop(release);
        assert_eq!(door.check_solved(from(1, ALICE), &solution).await, Allowed);
    });
}

#[tokio::test]
async fn a_clock_that_disagrees_with_redis_does_not_matter() {
    let rig = Rig::new();
    rig.limiter.clock().inject(1_000_000_000 * SECOND);
    let door = Door::new(&rig, &login("challenge_after: 0"));
    let solution = solve(&door.challenge(from(1, ALICE)).await);
    assert_eq!(door.check_solved(from(1, ALICE), &solution).await, Allowed);
}

#[tokio::test]
async fn an_attack_spares_familiar_addresses_and_a_challenge_list_does_not() {
    let rig = Rig::new();
    let lists = format!("lists: [{{name: tor, action: none, entries: ['{}']}}]", nth_caller(2));
    let snapshot = Snapshot::new("shop", 1, &format!("{lists}\n{}", login("challenge_lists: [tor]")))
        .with(|own| own.challenged_logins = [("password".into(), START + 60 * SECOND)].into());
    let door = Door::of(&rig, &snapshot).await;
    for nth in [1, 2] {
        door.report(from(nth, ALICE), true).await;
    }
    door.sign_in(from(1, ALICE)).await;
    for attempt in [from(2, ALICE), from(3, ALICE), from(1, "bob")] {
        assert_eq!(door.check(attempt).await, Challenge, "{attempt:?}");
    }
    rig.at(60.0);
    assert_eq!([door.check(from(2, ALICE)).await, door.check(from(3, ALICE)).await], [Challenge, Allowed]);
}
