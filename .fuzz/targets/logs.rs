//! Any file is read as requests in the order of time, or refused, in a detected format and in any given one.
#![no_main]

use analysis::logs::{Hints, Log, Source};
use policy::{Policy, Rules, normalize_path};
use std::sync::LazyLock;

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::new(Policy::default()));

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // A first line that is a format is taken as one.
    let first_line = file.split(|byte| *byte == b'\n').next().and_then(|line| str::from_utf8(line).ok());
    let hints = Hints { format: first_line.and_then(|line| line.parse().ok()), ..Hints::default() };
    let source = Source::Bytes { name: "access.log".into(), bytes: file.to_vec().into() };
    let Ok(log) = Log::open(vec![source], &hints, &RULES) else { return };
    let (mut latest, mut requests) = (0, 0);
    let summary = log.for_each(|sample| {
        assert!(std::mem::replace(&mut latest, sample.at) <= sample.at);
        assert!(normalize_path(&sample.path).starts_with('/') && !sample.path.contains(char::is_control));
        assert!(sample.status().is_none_or(|status| (100..600).contains(&status)));
        requests += 1;
    });
    if let Ok(summary) = summary {
        assert_eq!((summary.requests, summary.readings.is_empty()), (requests, requests == 0));
    }
});
