//! Accounts lock, whatever the addresses, and their owners still get in.

use crate::{door::*, rig::*};
use futures_util::future::join_all;
use policy::Outcome::*;
use tidegate_limiter::{
    Limiter,
    logins::{Account, Attempt, Lock},
};

const PROXY: &str = "192.0.2.10";

#[tokio::test]
async fn ten_failures_from_ten_addresses_lock_that_account_alone() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 10, lock_for: 15m"));
    for nth in 0..10 {
        door.fail(from(nth, ALICE)).await;
    }
    assert_eq!(door.locked_for(from(10, ALICE)).await, 900);
    door.sign_in(from(0, "bob@example.com")).await;
    Door { tenant: tenant("other", &login("")), ..door }.sign_in(from(10, ALICE)).await;
}

#[tokio::test]
async fn another_spelling_is_the_same_account() {
    let rig = Rig::new();
    let spellings = [
        ALICE,
        "ALICE@Example.com",
        " alice@example.com\n",
        "ａlice@example.com",
        "al\u{200b}ice@example.com",
        "álice@example.com",
    ];
    let door = Door::new(&rig, &login(&format!("lock_after: {}", spellings.len())));
    for (nth, name) in (0..).zip(spellings) {
        door.fail(from(nth, name)).await;
    }
    assert_eq!(door.check(from(9, ALICE)).await, Locked);
}

#[tokio::test]
async fn signing_in_to_a_look_alike_account_buys_no_guess() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 3"));
    door.fail(from(1, ALICE)).await;
    door.fail(from(1, ALICE)).await;
    door.sign_in(from(1, "álice@example.com")).await;
    door.fail(from(1, ALICE)).await;
    assert_eq!(door.check(from(1, ALICE)).await, Locked);
}

#[tokio::test]
async fn a_blank_name_is_nobodys_but_counts_against_its_address() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 3, challenge_after: 5"));
    for name in ["", " ", "\t", "\u{feff}", ""] {
        door.fail(from(1, name)).await;
    }
    assert_eq!([door.check(from(2, "")).await, door.check(from(2, ALICE)).await], [Allowed; 2]);
    assert_eq!(door.check(from(1, ALICE)).await, Challenge);
}

#[tokio::test]
async fn attempts_do_not_prolong_a_lock() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 2, lock_for: 600s, window: 1h"));
    door.fail(from(1, ALICE)).await;
    door.fail(from(2, ALICE)).await;
    rig.at(500.0);
    for _ in 0..3 {
        door.report(from(3, ALICE), false).await;
        assert_eq!(door.locked_for(from(3, ALICE)).await, 100);
    }
    rig.at(601.0);
    door.fail(from(3, ALICE)).await;
    door.sign_in(from(3, ALICE)).await;
}

#[tokio::test]
async fn a_failure_counts_for_one_window() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 2, window: 1m"));
    for seconds in [0.0, 60.0, 120.0, 179.0] {
        rig.at(seconds);
        door.fail(from(1, ALICE)).await;
    }
    assert_eq!(door.check(from(1, ALICE)).await, Locked);
}

#[tokio::test]
async fn parallel_guesses_at_several_limiters_do_not_overrun() {
    let rig = Rig::new();
    let limiters = [rig.follower(), rig.follower(), rig.follower()];
    for (account, fields, refusal) in [("a", "lock_after: 5", Locked), ("b", "challenge_after: 5", Challenge)] {
        let doors = limiters.each_ref().map(|limiter| Door { lane: limiter.lane(), ..Door::new(&rig, &login(fields)) });
        let outcomes = join_all((0..50).map(|nth| doors[usize::from(nth % 3)].check(from(nth, account)))).await;
        let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
        assert_eq!((count(Allowed), count(refusal)), (5, 45));
    }
}

#[tokio::test]
async fn a_reservation_ends_with_its_result_or_in_half_a_minute() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 2"));
    assert_eq!([door.check(from(1, ALICE)).await, door.check(from(2, ALICE)).await], [Allowed; 2]);
    rig.at(10.0);
    assert_eq!(door.locked_for(from(3, ALICE)).await, 20);
    door.report(from(1, ALICE), true).await;
    door.fail(from(3, ALICE)).await;
    rig.at(30.0);
    door.sign_in(from(4, ALICE)).await;
    // A result that comes late still counts.
    door.report(from(2, ALICE), false).await;
    assert_eq!(door.locked_for(from(5, ALICE)).await, 900);
}

#[tokio::test]
async fn a_familiar_address_has_a_budget_of_its_own_for_thirty_days() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 2, lock_for: 60d"));
    let [home, office, phone] = [1, 2, 3].map(|nth| from(nth, ALICE));
    for attempt in [home, office, phone] {
        door.sign_in(attempt).await;
    }
    door.sign_in(from(9, "mallory")).await;
    for attempt in [office, office, from(9, ALICE), from(9, ALICE)] {
        door.fail(attempt).await;
    }
    assert_eq!([door.check(office).await, door.check(from(9, ALICE)).await], [Locked; 2]);
    rig.at(29.0 * 86_400.0);
    door.sign_in(home).await;
    rig.at(31.0 * 86_400.0);
    assert_eq!([door.check(home).await, door.check(phone).await], [Allowed, Locked]);
}

#[tokio::test]
async fn a_success_clears_only_its_own_addresss_failures() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 4"));
    for nth in [1, 1, 2] {
        door.fail(from(nth, ALICE)).await;
    }
    door.sign_in(from(1, ALICE)).await;
    for nth in 3..6 {
        door.fail(from(nth, ALICE)).await;
    }
    assert_eq!(door.check(from(6, ALICE)).await, Locked);
    // As after a reset of the password.
    door.report(from(6, ALICE), true).await;
    assert_eq!([door.check(from(6, ALICE)).await, door.check(from(7, ALICE)).await], [Allowed, Locked]);
}

#[tokio::test]
async fn knowing_the_password_makes_no_address_familiar_for_the_code() {
    let rig = Rig::new();
    let (password, code) = (Door::new(&rig, &login("")), Door::new(&rig, "logins: [{name: code, lock_after: 2}]"));
    for (nth, due) in [(1, Allowed), (2, Allowed), (3, Locked)] {
        password.sign_in(from(nth, ALICE)).await;
        assert_eq!(code.guess(from(nth, ALICE), false).await, due);
    }
}

#[tokio::test]
async fn a_trusted_proxy_is_never_familiar_and_never_blamed() {
    let rig = Rig::new();
    let door = Door::new(&rig, &format!("trusted_proxies: [{PROXY}]\n{}", login("lock_after: 2, challenge_after: 3")));
    let bare = |account| at(PROXY.parse().unwrap(), account);
    let headers = [("X-Forwarded-For".into(), "198.51.100.7".into())];
    let forwarded = Attempt { headers: &headers, ..bare(ALICE) };
    // The result that leaves the header out still ends its reservation.
    for _ in 0..3 {
        assert_eq!(door.check(forwarded).await, Allowed);
        door.report(bare(ALICE), true).await;
    }
    door.sign_in(bare(ALICE)).await;
    door.sign_in(forwarded).await;
    door.fail(from(1, ALICE)).await;
    door.fail(from(2, ALICE)).await;
    assert_eq!([door.check(bare(ALICE)).await, door.check(forwarded).await], [Locked, Allowed]);
    for account in ["a", "b", "c", "d", "e"] {
        door.fail(bare(account)).await;
    }
}

#[tokio::test]
async fn lists_block_or_spare_the_challenge_but_never_the_lock() {
    let rig = Rig::new();
    let (allowed, blocked) = (nth_caller(1), nth_caller(2));
    let lists = format!(
        "lists: [{{name: ours, action: allow, entries: ['{allowed}']}}, {{name: bad, action: block, entries: ['{blocked}']}}]"
    );
    let door = Door::new(&rig, &format!("{lists}\n{}", login("lock_after: 2, challenge_after: 0")));
    assert_eq!(door.check(from(2, ALICE)).await, Blocked);
    door.fail(from(1, ALICE)).await;
    door.fail(from(1, ALICE)).await;
    assert_eq!(door.check(from(1, ALICE)).await, Locked);
}

#[tokio::test]
async fn a_tenant_in_shadow_mode_refuses_no_attempt() {
    let rig = Rig::new();
    let snapshot = Snapshot::new("shop", 1, &login("lock_after: 1")).with(|own| own.shadow_until = START + 1);
    let door = Door::of(&rig, &snapshot).await;
    door.fail(from(1, ALICE)).await;
    door.fail(from(1, ALICE)).await;
    rig.at(1.0);
    assert_eq!(door.check(from(1, ALICE)).await, Locked);
}

#[tokio::test]
async fn locks_can_be_seen_and_lifted_and_accounts_erased() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 1, lock_for: 10s"));
    let (Door { lane, tenant }, alice) = (&door, Account::named("Alice@example.com").unwrap());
    door.sign_in(from(1, ALICE)).await;
    door.fail(from(2, "bob")).await;
    rig.at(5.0);
    door.fail(from(1, ALICE)).await;
    let lock = |account: &str, seconds, for_unfamiliar, familiar_addresses| Lock {
        account: account.into(),
        until: START + seconds * policy::SECOND,
        for_unfamiliar,
        familiar_addresses,
    };
    let locks = async |skip| lane.locks(tenant, "password", skip, 10).await.unwrap();
    assert_eq!(locks(0).await, [lock(ALICE, 15, false, 1), lock("bob", 10, true, 0)]);
    assert_eq!(locks(1).await, [lock("bob", 10, true, 0)]);
    rig.at(10.0);
    assert_eq!(lane.count_locks(tenant, "password").await.unwrap(), 1);

    lane.unlock(tenant, "password", &alice).await.unwrap();
    assert_eq!((locks(0).await, lane.count_locks(tenant, "password").await.unwrap()), (vec![], 0));
    door.fail(from(2, ALICE)).await;
    door.sign_in(from(1, ALICE)).await;

    lane.erase_account(tenant, &alice).await.unwrap();
    assert_eq!(lane.lock_of(tenant, "password", &alice).await.unwrap(), None);
    door.fail(from(2, ALICE)).await;
    assert_eq!(door.check(from(1, ALICE)).await, Locked);
}

#[tokio::test]
async fn redis_holds_no_name_and_nothing_for_ever() {
    let rig = Rig::in_real_time();
    let door = Door::new(&rig, &login("lock_after: 2, challenge_after: 2"));
    let attempt = |nth| Attempt { fingerprint: Some("a-fingerprint"), ..from(nth, ALICE) };
    door.sign_in(attempt(1)).await;
    door.fail(attempt(2)).await;
    door.fail(attempt(2)).await;
    assert_eq!(door.check(from(2, "bob")).await, Challenge);
    rig.redis.run::<()>(&["CONFIG", "SET", "rdbcompression", "no"]);
    let mut keys: Vec<String> = rig.redis.run(&["KEYS", "*"]);
    // The stream of counts is there or not, as the second falls.
    keys.retain(|key| !key.starts_with("tg:traffic:"));
    // Two ledgers, the index of locks, the account, its familiar addresses, an address and a fingerprint.
    assert_eq!(keys.len(), 7, "{keys:?}");
    for key in keys {
        let held = format!("{key}{}", String::from_utf8_lossy(&rig.redis.run::<Vec<u8>>(&["DUMP", &key])));
        assert!(["alice", "bob", "2001:db8", "a-fingerprint"].iter().all(|name| !held.contains(name)), "{held}");
        assert!(key.starts_with("tg:{_shop}:") && rig.redis.run::<i64>(&["PTTL", &key]) > 0, "{key}");
    }
}

#[tokio::test]
async fn a_flood_of_names_must_pay_for_memory_and_spares_familiar_users_and_rules() {
    let rig = Rig::new();
    let policy = format!("{}\n{}", login("challenge_after: 3"), per_ip("limit: 5, window: 1m"));
    let door = Door::of(&rig, &Snapshot::new("shop", 1, &policy).with(|own| own.counter_budget = 40_000)).await;
    door.sign_in(from(0, ALICE)).await;
    let mut outcomes = Vec::new();
    for nth in 1..400 {
        let name = format!("made-up-{nth}");
        outcomes.push(door.guess(from(nth, &name), false).await);
        door.report(from(nth + 1_000, &format!("never-checked-{nth}")), false).await;
    }
    assert_eq!((outcomes[0], outcomes[398]), (Allowed, Challenge));
    let keys: Vec<String> = rig.redis.run(&["KEYS", "tg:{shop}:login:*"]);
    let bytes: u64 = keys.iter().map(|key| rig.redis.run::<u64>(&["MEMORY", "USAGE", key])).sum();
    assert!((4_000..12_000).contains(&bytes), "{bytes}");
    door.sign_in(from(0, ALICE)).await;
    assert_eq!(decide(&door.lane, &door.tenant).await.verdict.outcome, Allowed);
    rig.at(1_200.0);
    door.fail(from(1, "bob")).await;
}

#[tokio::test]
async fn records_are_found_only_with_the_pepper_that_redis_has_sealed() {
    let rig = Rig::new();
    let with = async |pepper| {
        Door::of(&rig, &Snapshot::new("shop", 1, &login("lock_after: 1")).peppered(&keyring(), pepper)).await
    };
    with(b"the tenant's").await.fail(from(0, ALICE)).await;
    assert_eq!(with(b"a guess").await.check(from(0, ALICE)).await, Allowed);
    assert_eq!(with(b"the tenant's").await.check(from(0, ALICE)).await, Locked);
}

#[tokio::test]
async fn a_full_budget_turns_strangers_away_even_if_they_solve() {
    let rig = Rig::new();
    let policy = format!("on_store_failure: allow\n{}", login(""));
    let door = Door::of(&rig, &Snapshot::new("shop", 1, &policy).with(|own| own.counter_budget = 200)).await;
    door.sign_in(from(0, ALICE)).await;
    door.fail(from(1, "bob")).await;
    let solution = testkit::solve(&door.challenge(from(2, "carol")).await);
    assert_eq!(door.check_solved(from(2, "carol"), &solution).await, Unavailable);
    door.sign_in(from(0, ALICE)).await;
}

#[tokio::test]
async fn a_source_that_solves_every_challenge_still_has_only_its_share() {
    let rig = Rig::new();
    let door = Door::of(&rig, &Snapshot::new("shop", 1, &login("")).with(|own| own.counter_budget = 40_000)).await;
    let attempt = async |nth: u16, name: &str| match door.check(from(nth, name)).await {
        Challenge => door.check_solved(from(nth, name), &testkit::solve(&door.challenge(from(nth, name)).await)).await,
        outcome => outcome,
    };
    let mut names = 0;
    while attempt(1, &format!("made-up-{names}")).await == Allowed {
        names += 1;
    }
    assert!(names > 10, "{names}");
    assert_eq!(attempt(2, "carol").await, Allowed);
}

#[tokio::test]
async fn without_redis_the_policy_says_what_happens() {
    let nowhere = testkit::Scratch::default();
    let lane = Limiter::start(config(&format!("redis+unix://{}/absent.sock", nowhere.path().display()))).lane();
    for (mode, due) in [("deny", [Unavailable; 3]), ("allow", [Allowed; 3]), ("local", [Allowed, Allowed, Locked])] {
        let policy = format!("on_store_failure: {mode}\n{}", login("lock_after: 2"));
        let door = Door { lane: lane.clone(), tenant: tenant("shop", &policy) };
        for (nth, due) in (0..).zip(due) {
            assert_eq!(door.check(from(nth, ALICE)).await, due, "{mode}");
        }
        let login = &door.tenant.rules.policy().logins[0];
        assert_eq!(lane.report_login(&door.tenant, login, &from(0, ALICE), false).await.is_err(), mode == "deny");
    }
}

#[tokio::test]
async fn every_call_works_on_a_cluster() {
    let cluster = testkit::Cluster::start(testkit::Flavour::default(), std::time::Duration::from_secs(60), "any");
    let lane = Limiter::start(config(&cluster.url)).lane();
    let door = Door { lane, tenant: tenant("shop", &login("challenge_after: 1, lock_after: 2")) };
    let (Door { lane, tenant }, attempt) = (&door, Attempt { fingerprint: Some("{b}"), ..from(1, "{a}") });
    door.sign_in(from(2, "{a}")).await;
    door.fail(attempt).await;
    assert_eq!(door.check_solved(attempt, &testkit::solve(&door.challenge(attempt).await)).await, Allowed);
    door.report(attempt, false).await;
    assert_eq!(lane.locks(tenant, "password", 0, 10).await.unwrap()[0].account, "{a}");
    lane.erase_account(tenant, &Account::named("{a}").unwrap()).await.unwrap();
    assert_eq!(lane.count_locks(tenant, "password").await.unwrap(), 0);
}
