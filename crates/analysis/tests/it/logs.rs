use crate::rules;
use api::LogSummary;
use flate2::{Compression, write::GzEncoder};
use policy::{SECOND, Sample};
use std::io::Write;
use tidegate_analysis::logs::{Fingerprint, Log, LogError, Source, client_name};

/// 2026-01-31T12:00:00Z.
const NOON: u64 = 1_769_860_800;
const COMMON: &str = r#"198.51.100.7 - - [31/Jan/2026:13:00:00 +0100] "POST //Login/?next=1 HTTP/1.1" 200 5"#;
const POLICY: &str = "
trusted_proxies: [192.0.2.10]
rules: [{name: api, key: ['header:user-agent', 'attr:org'], limit: 1, window: 1m}]
";

fn try_read(logs: &[&[u8]], fields: &[&str]) -> Result<(Vec<Sample>, LogSummary), LogError> {
    let sources = logs.iter().map(|bytes| Source::Bytes { name: "access.log".into(), bytes: bytes.to_vec().into() });
    let fields: Vec<_> = fields.iter().map(|field| field.parse().unwrap()).collect();
    let mut samples = Vec::new();
    let summary =
        Log::open(sources.collect(), &fields, &rules(POLICY))?.for_each(|sample| samples.push(sample.clone()))?;
    Ok((samples, summary))
}

fn read(log: &str) -> (Vec<Sample>, LogSummary) {
    try_read(&[log.as_bytes()], &[]).unwrap()
}

fn gist(sample: &Sample) -> String {
    format!("{} {} {} {}", sample.at / SECOND - NOON, sample.address, sample.method, sample.path)
}

fn csv(rows: impl IntoIterator<Item = u64>) -> String {
    let rows = rows.into_iter().map(|second| format!("{},198.51.100.7,/\n", NOON + second));
    std::iter::once("time,ip,path\n".to_owned()).chain(rows).collect()
}

#[test]
fn every_format_gives_the_same_request() {
    let logs = [
        COMMON,
        r#"198.51.100.7 - - [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/2.0" 200 5 "-" "a \"quoted\" agent""#,
        r#"198.51.100.7 - "" [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/2.0" 200 5 "-" "cut sho"#,
        r#"192.0.2.10 - - [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/1.1" 200 5 "-" "curl" "203.0.113.1, 198.51.100.7""#,
        r#"203.0.113.1, 198.51.100.7 - - [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/1.1" 200 5"#,
        r#"example.com:443 198.51.100.7 - - [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/1.1" 200 5 "-" "curl""#,
        r#"{"time_local":"31/Jan/2026:12:00:00 +0000","remote_addr":"198.51.100.7","request":"POST /login HTTP/1.1"}"#,
        r#"{"msec":"1769860800.123","remote_addr":"192.0.2.10","http_x_forwarded_for":"198.51.100.7","request_method":"POST","request_uri":"/login"}"#,
        r#"{"ts":1769860800.6,"request":{"remote_ip":"203.0.113.1","client_ip":"198.51.100.7","method":"POST","uri":"/login"},"user_id":""}"#,
        r#"{"r":[{"ip":"203.0.113.1"}],"resp":{"ip":"203.0.113.1"},"time":1769860800,"\u0069p":["198.51.100.7"],"verb":"POST","url":"\/login","user":null}"#,
        r#"{"ClientIP":"198.51.100.7","ClientRequestMethod":"POST","ClientRequestURI":"/login","EdgeStartTimestamp":1769860800000000000}"#,
        r#"https 2026-01-31T12:00:00.186641Z app/shop/50dc 198.51.100.7:2817 192.0.2.1:80 0.086 0.048 0.037 200 200 0 57 "POST https://example.com:443/login?a=1 HTTP/1.1" "curl/8" - - arn "Root=1""#,
        "Timestamp,Client IP,Method,URL\r\n2026-01-31 12:00:00,198.51.100.7,POST,\"https://example.com/login?a=1,2\"\r\n,,,\r\n",
        "\u{feff}method;path;ip;time\nPOST;/login;198.51.100.7:40001;2026-01-31T07:00:00-05:00",
        "ts\tip\tmethod\tpath\n1769860800000\t::ffff:198.51.100.7\tPOST\t/login",
    ];
    for log in logs {
        let (samples, summary) = read(log);
        assert_eq!(samples.iter().map(gist).collect::<Vec<_>>(), ["0 198.51.100.7 POST /login"], "{log}");
        assert_eq!(summary.skipped, 0, "{log}");
    }
}

#[test]
fn the_status_is_read() {
    let balancer = r#"h2 2026-01-31T12:00:00Z app/shop/50dc 198.51.100.7:2817 - -1 -1 -1 503 - 0 57 "GET https://example.com:443/ HTTP/2.0" "-""#;
    let logs = [COMMON, balancer, "time,ip,path,status\n1769860800,198.51.100.7,/,404"];
    assert_eq!(logs.map(|log| read(log).0[0].status()), [200, 503, 404].map(Some));
}

#[test]
fn a_load_balancers_ipv6_client_loses_its_port() {
    let log = r#"h2 2026-01-31T12:00:00Z app/shop/50dc 2001:db8::1:2817 - -1 -1 -1 503 - 0 57 "GET https://example.com:443/ HTTP/2.0" "-""#;
    let sample = read(log).0.remove(0);
    assert_eq!((gist(&sample).as_str(), sample.host.as_deref()), ("0 2001:db8::1 GET /", Some("example.com:443")));
}

#[test]
fn gzip_and_utf_16_are_read_and_an_empty_file_is_no_error() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    writeln!(gzip, "{COMMON}").unwrap();
    let gzip = gzip.finish().unwrap();
    let utf_16: Vec<u8> = format!("\u{feff}{COMMON}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(try_read(&[&gzip.repeat(2), b"", &utf_16], &[]).unwrap().1.requests, 3);
    assert!(matches!(try_read(&[&gzip[..gzip.len() - 12]], &[]), Err(LogError::Unreadable { .. })));
}

#[test]
fn other_field_names_can_be_given_and_headers_are_kept_as_digests() {
    let log = br#"{"when":"2026-01-31T12:00:00Z","ip":"203.0.113.1","who":{"addr":"198.51.100.7","org":7},"path":"/","http_user_agent":"curl"}"#;
    let error = try_read(&[log], &[]).unwrap_err().to_string();
    assert!(error.contains("it has no time") && error.contains("time=NAME"), "{error}");

    let sample = try_read(&[log], &["time=when", "ip=who.addr", "attr:org=who.org"]).unwrap().0.remove(0);
    assert_eq!(gist(&sample), "0 198.51.100.7 - /");
    assert_eq!(sample.headers, [("user-agent".into(), rules(POLICY).digest("curl").into())]);
    assert_eq!(sample.attributes, [("org".into(), rules(POLICY).digest("7").into())]);
}

#[test]
fn each_host_name_is_a_caller_of_its_own() {
    let log = ["a.example", "b.example", "A.example"].map(|name| COMMON.replace("198.51.100.7", name)).join("\n");
    let (samples, _) = read(&log);
    assert_eq!(samples.iter().filter_map(client_name).collect::<Vec<_>>(), ["a.example", "b.example", "a.example"]);
    assert!(samples[0].address == samples[2].address && samples[0].address != samples[1].address);
}

#[test]
fn a_forwarded_address_from_an_untrusted_peer_is_ignored_and_counted() {
    let (samples, summary) = read(&format!(r#"{COMMON} "-" "curl" "203.0.113.1""#));
    assert_eq!((gist(&samples[0]).as_str(), summary.forwarded_untrusted), ("0 198.51.100.7 POST /login", 1));
}

#[test]
fn unreadable_lines_are_counted_and_the_first_few_shown() {
    let handshake = COMMON.replace("POST //Login/?next=1 HTTP/1.1", r"\x16\x03\x01");
    let long = "x".repeat(100_000);
    let lines =
        ["A title", COMMON, "", &handshake, &long, &COMMON.replace(".7", ".777"), "\u{1b}[2J", "?", "?", COMMON];
    let (samples, summary) = read(&lines.join("\n"));
    assert_eq!((samples.len(), summary.skipped), (2, 7));
    let shown: Vec<_> = summary.first_skipped.iter().map(|line| format!("{} {}", line.line, line.reason)).collect();
    let expected = [
        "1 it is in no known format",
        "4 it holds no HTTP request",
        "5 it is longer than 64 KiB",
        "6 its client is neither an address nor a host name",
        "7 it is not in the common or combined format",
    ];
    assert_eq!(shown, expected);
    assert_eq!(summary.first_skipped[4].text, "\u{fffd}[2J");
}

#[test]
fn an_unknown_format_or_an_ambiguous_date_is_named() {
    let error = |log: &[u8]| try_read(&[log], &[]).unwrap_err().to_string();
    for log in [b"Jan 31 12:00:00 host sshd[1]: hello\n".to_vec(), vec![0xfe; 1 << 20]] {
        assert!(error(&log).starts_with("access.log is in an unknown log format: expected"));
    }
    assert!(error([COMMON; 2].join("\r").as_bytes()).contains("carriage return"));
    let ambiguous = error(b"time,ip,path\n01/02/2026 12:00:00,198.51.100.7,/");
    assert!(ambiguous.contains(r#"line 2: "01/02/2026 12:00:00" is not a time"#), "{ambiguous}");
}

#[test]
fn files_are_merged_and_a_small_one_may_be_in_any_order() {
    let (samples, _) = try_read(&[csv([9000, 2, 0]).as_bytes(), csv([1, 8000]).as_bytes()], &[]).unwrap();
    assert_eq!(samples.iter().map(|sample| sample.at / SECOND - NOON).collect::<Vec<_>>(), [0, 1, 2, 8000, 9000]);
}

#[test]
fn a_long_log_is_sorted_despite_a_wrong_clock_and_only_a_hopeless_straggler_is_skipped() {
    let shuffled = (0..105_000).map(|nth| nth / 10 + nth * 7919 % 600);
    let (samples, summary) = read(&csv([9_000_000].into_iter().chain(shuffled).chain([0])));
    assert!(samples.is_sorted_by_key(|sample| sample.at));
    assert_eq!((samples.len(), summary.skipped), (105_001, 1));
    assert!(summary.first_skipped[0].reason.contains("out of order"));
}

#[test]
fn a_log_that_has_grown_is_read_from_where_it_ended() {
    let source = |text: String| Source::Bytes { name: "access.log".into(), bytes: text.into_bytes().into() };
    let known = Fingerprint::of(&source(csv([0, 1]) + "\n"), &[]).unwrap().0;
    let known_lines = |text| Fingerprint::of(&source(text), &known).unwrap().1.last().map_or(0, |known| known.lines);
    assert_eq!([csv([0, 1]).replace('\n', "\r\n"), csv([0, 1, 2]), csv([0, 2, 3])].map(known_lines), [3, 3, 0]);

    let (rules, mut seen) = (rules(POLICY), Vec::new());
    let log = Log::open(vec![source(csv([0, 1, 2]))], &[], &rules).unwrap().without_first(3);
    log.for_each(|sample| seen.push(gist(sample))).unwrap();
    assert_eq!(seen, ["2 198.51.100.7 - /"]);
}
