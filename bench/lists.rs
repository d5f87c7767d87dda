//! What a list of a million addresses costs: `cargo run --release --example lists`.

use limiter::snapshot::PackedImport;
use policy::{Request, Rules, engine::Context, plan};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{
    hint::black_box,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Instant,
};

const ENTRIES: usize = 1_000_000;
const POLICY: &str = "{lists: [{name: feed, action: block}], rules: [{name: api, key: [ip], limit: 100, window: 1m}]}";

fn main() -> anyhow::Result<()> {
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(1);
    measure("IPv4", || Ipv4Addr::from_bits(dice.random()).into())?;
    measure("IPv6", || Ipv6Addr::from_bits(1 << 125 | dice.random::<u128>() >> 3).into())
}

fn measure(family: &str, mut address: impl FnMut() -> IpAddr) -> anyhow::Result<()> {
    let file: String = (0..ENTRIES).map(|_| format!("{}\n", address())).collect();
    let started = Instant::now();
    let packed = PackedImport::new(&analysis::lists::read(file.into())?.members);
    let (importing, started) = (started.elapsed(), Instant::now());
    let members = packed.unpack().expect("it was just packed");
    let (loading, megabytes) = (started.elapsed(), packed.bytes.len() as f64 / 1e6);

    // No caller comes twice, so the processor's caches help as little as they can.
    let callers: Vec<IpAddr> = (0..ENTRIES).map(|_| address()).collect();
    let imports = [("feed".into(), members.into())].into_iter().collect();
    let [without, with] = [Context::default(), Context { imports, ..Context::default() }].map(|context| {
        let (rules, started) =
            (Rules::in_context(policy::read::yaml(POLICY).expect("it is valid"), context), Instant::now());
        callers.iter().for_each(|caller| _ = black_box(plan(&rules, &Request::new("GET", "/", *caller, 0))));
        started.elapsed() / ENTRIES as u32
    });
    println!("{family}: imported in {importing:.1?}, {megabytes:.1} MB in Redis, loaded in {loading:.1?}");
    println!("{family}: a request is planned in {without:?} without the list, and in {with:?} with it");
    Ok(())
}
