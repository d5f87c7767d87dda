//! Any file is read as requests in the order of time, or refused.
#![no_main]

use analysis::logs::{Log, Source};
use policy::{Policy, Rules, normalize_path};
use std::sync::LazyLock;

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::new(Policy::default()));

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let source = Source::Bytes { name: "access.log".into(), bytes: file.to_vec().into() };
    let Ok(log) = Log::open(vec![source], &[], &RULES) else { return };
    let mut latest = 0;
    let _ = log.for_each(|sample| {
        assert!(std::mem::replace(&mut latest, sample.at) <= sample.at);
        assert!(normalize_path(&sample.path).starts_with('/') && !sample.path.contains(char::is_control));
    });
});
