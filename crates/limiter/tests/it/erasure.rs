//! What erasing an address takes from the login records, and what it leaves.

use crate::{door::*, rig::*};
use policy::Outcome::*;
use tidegate_limiter::logins::Attempt;

/// At an account of its own, so that only the address's record can tell of it.
fn attempt(address: &str) -> Attempt<'_> {
    at(address.parse().unwrap(), address)
}

async fn erase(door: &Door, network: &str) {
    door.lane.erase_address(&door.tenant, network.parse().unwrap()).await.unwrap();
}

#[tokio::test]
async fn the_records_of_all_callers_in_a_network_go_and_their_neighbours_stay() {
    for (network, inside, outside) in [
        ("198.51.100.7/32", &["198.51.100.7"][..], "198.51.100.8"),
        ("198.18.0.0/16", &["198.18.0.0", "198.18.77.1", "198.18.255.255"], "198.19.0.0"),
        ("2001:db8:0:1::9/128", &["2001:db8:0:1::1"], "2001:db8:0:2::1"),
        ("2001:db8:0:100::/56", &["2001:db8:0:100::1", "2001:db8:0:1ff::1"], "2001:db8:0:200::1"),
    ] {
        let rig = Rig::new();
        let door = Door::new(&rig, &login("challenge_after: 1"));
        for address in inside.iter().chain([&outside]) {
            door.fail(attempt(address)).await;
        }
        let records = || rig.redis.run::<Vec<String>>(("KEYS", "tg:{_shop}:login:*")).len();
        let before = records();
        erase(&door, network).await;
        assert_eq!(before - records(), inside.len(), "{network}");

        let another_account = |address| Attempt { account: "", ..attempt(address) };
        for address in inside {
            assert_eq!(door.check(another_account(address)).await, Allowed, "{address}");
        }
        assert_eq!(door.check(another_account(outside)).await, Challenge, "{outside}");
    }
}

#[tokio::test]
async fn an_erased_record_gives_its_room_back() {
    let rig = Rig::new();
    let snapshot = Snapshot::new("shop", 1, &login("challenge_after: 3")).with(|own| own.counter_budget = 10_000);
    let door = Door::of(&rig, &snapshot).await;
    let mut nth = 0;
    while door.guess(from(nth, ""), false).await == Allowed {
        nth += 1;
        assert!(nth < 100, "the budget never runs short");
    }
    for nth in 0..nth {
        erase(&door, &format!("{}/64", nth_caller(nth))).await;
    }
    assert_eq!(door.check(from(nth, "")).await, Allowed);
}

#[tokio::test]
async fn no_lock_is_lifted_and_too_wide_a_network_costs_redis_nothing() {
    let rig = Rig::new();
    let door = Door::new(&rig, &login("lock_after: 1"));
    door.fail(attempt("198.51.100.7")).await;
    erase(&door, "198.51.100.7/32").await;
    assert_eq!(door.check(attempt("198.51.100.7")).await, Locked);

    let before = rig.script_calls();
    for network in ["198.18.0.0/15", "0.0.0.0/0", "2001:db8::/47", "::/0"] {
        erase(&door, network).await;
    }
    assert_eq!(rig.script_calls(), before);
}
