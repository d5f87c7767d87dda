//! Another spelling of a path is the same path.
#![no_main]

use policy::{PathPattern, fold_ids, normalize_path};

libfuzzer_sys::fuzz_target!(|target: &str| {
    let normal = normalize_path(target);
    assert!(normal.starts_with('/') && !normal.contains("//"), "{normal:?}");
    assert!(normal.split('/').all(|segment| segment != "." && segment != ".."), "{normal:?}");
    // Samples keep the normal path, and are replayed through the same function.
    assert_eq!(normalize_path(&normal), normal);
    assert_eq!(normalize_path(&target.to_ascii_uppercase()), normal);
    assert_eq!(fold_ids(&normal).matches('/').count(), normal.matches('/').count());
    if let Ok(pattern) = target.parse::<PathPattern>() {
        assert!(pattern.covers(&pattern) && pattern.as_str().parse() == Ok(pattern.clone()));
    }
});
