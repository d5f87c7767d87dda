//! Any file is imported or refused, and a blank line changes nothing.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(import) = analysis::lists::read(file.to_vec().into()) else { return };
    assert!(import.contents.entries > 0 && import.members.ipv4_addresses() <= 1 << 32);
    if file.is_ascii() && file.ends_with(b"\n") && !file.contains(&b'"') {
        let again = analysis::lists::read([file, b"\n"].concat().into()).unwrap();
        assert_eq!(again.contents.entries, import.contents.entries);
    }
});
