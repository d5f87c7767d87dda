//! A policy that is read can be written, read again and enforced.
#![no_main]

use policy::{MemoryStore, Policy, Request, Rules, read, review};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(policy) = read::yaml(text) else { return };
    assert_eq!(read::yaml(&policy.to_yaml()).as_ref(), Ok(&policy));
    assert_eq!(review::diff(&Policy::default(), &policy).is_empty(), policy == Policy::default());
    review::lint(&policy);
    let (rules, mut store) = (Rules::new(policy), MemoryStore::default());
    for second in 1_800_000_000..1_800_000_003 {
        store.decide(&rules, &Request::new("POST", "/auth/login", [198, 51, 100, 7].into(), second * policy::SECOND));
    }
});
