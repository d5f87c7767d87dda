//! Whatever a client writes into a forwarded header, it counts as the address that the proxy saw.
#![no_main]

use limiter::forwarded::{drop_own_hop, last_hop};
use policy::{Request, Rules};
use std::{net::IpAddr, sync::LazyLock};

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::new(policy::read::yaml("trusted_proxies: [192.0.2.10]").unwrap()));

libfuzzer_sys::fuzz_target!(|forged: &str| {
    let (proxy, client) = (IpAddr::from([192, 0, 2, 10]), IpAddr::from([198, 51, 100, 7]));
    let fields = |text: &str| {
        text.split('\n').map(|line| ("x-forwarded-for".into(), line.to_owned().into())).collect::<Vec<_>>()
    };
    let address = |peer, headers: &[_]| {
        RULES.plan_with_caller(&Request { headers, ..Request::new("GET", "/", peer, 0) }).1.address
    };

    let mut appended = fields(&format!("{forged}, {client}"));
    assert_eq!(address(proxy, &appended), client);
    assert_eq!(last_hop(&appended), Some(client));
    drop_own_hop(&mut appended, client);
    assert_eq!(address(client, &appended), client);
    let believed = address(proxy, &fields(forged));
    assert_eq!(believed, believed.to_canonical());
});
