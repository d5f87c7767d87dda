//! The built-in layouts, collectors' wrappings, and formats that users give. All lines are made up.

use crate::logs::*;
use policy::Sample;
use serde_json::json;
use tidegate_analysis::logs::Format;

const TIME: &str = "[31/Jan/2026:12:00:00 +0000]";
const REST: &str = r#""POST /login?next=1 HTTP/1.1" 401 5 "-" "demo/1.0 (x)""#;
const ENVOY: &str = r#"[2026-01-31T12:00:00.250Z] "POST /login HTTP/1.1" 401"#;
const W3C_FIELDS: &str = "#Version: 1.0\n#Fields: date time s-ip c-ip cs-method cs-uri-stem sc-status cs(User-Agent)";

fn combined(start: &str) -> String {
    format!("{start} {TIME} {REST}")
}

/// The same request in each layout that takes one line.
fn lines() -> Vec<String> {
    let istio_end = r#"0 5 3 2 "-" "demo/1.0 (x)" "id" "shop.example" "192.0.2.50:80" outbound|80||shop 192.0.2.2:4000 192.0.2.2:80 198.51.100.7:5000 - default"#;
    let starts = [
        "198.51.100.7 - -",
        "shop.example 198.51.100.7 - -",
        "shop.example:443 203.0.113.9, 198.51.100.7 - -",
        "203.0.113.9, 198.51.100.7, 192.0.2.10 - -",
        "198.51.100.7 shop.example - -",
        "198.51.100.7 shop.example -",
        "https 443 0.003 198.51.100.7 - -",
        "198.51.100.7 443 TLSv1.3 - -",
        "198.51.100.7 - [198.51.100.7] - -",
    ];
    let others = [
        combined("192.0.2.10 - -") + r#" "198.51.100.7" rt=0.003"#,
        combined("198.51.100.7 - -") + r#" 86 0.003 [default-shop-80] [] 192.0.2.50:80 5 0.003 401 4f2a"#,
        combined("198.51.100.7 - -") + r#" 17 "shop@file" "http://192.0.2.50:80" 3ms"#,
        format!(r#"{ENVOY} - 0 5 3 - "203.0.113.9,198.51.100.7" "demo/1.0 (x)" "id" "shop.example" "192.0.2.50:80""#),
        format!(r#"{ENVOY} UF,URX via_upstream - "-" {istio_end}"#),
        format!(r#"{ENVOY} - "-" {istio_end}"#),
        format!(r#"{ENVOY} - "-" "-" {istio_end}"#),
        r#"h2 2026-01-31T12:00:00.1Z app/shop/50dc 198.51.100.7:2817 - -1 -1 -1 401 - 0 5 "POST https://shop.example:443/login HTTP/2.0" "demo/1.0 (x)" - -"#.into(),
        r#"2026-01-31T12:00:00.1Z shop 198.51.100.7:2817 192.0.2.50:80 0.1 0.1 0.1 401 200 0 5 "POST http://shop.example:80/login HTTP/1.1" "demo/1.0 (x)" - -"#.into(),
        r#"time=2026-01-31T12:00:00Z ip=198.51.100.7 method=POST path="/login" status=401 user_agent="demo/1.0 (x)""#.into(),
    ];
    let (at, agent) = ("2026-01-31T12:00:00.25Z", "demo/1.0 (x)");
    let objects = [
        json!({"requestTime": "31/Jan/2026:12:00:00 +0000", "ip": "198.51.100.7", "user": "-", "httpMethod": "POST", "resourcePath": "/login", "status": "401", "userAgent": agent}),
        json!({"timestamp": at, "httpRequest": {"requestMethod": "POST", "requestUrl": "https://shop.example/login", "status": 401, "remoteIp": "198.51.100.7", "serverIp": "192.0.2.50", "userAgent": agent}}),
        json!({"start_time": at, "method": "POST", "path": "/login", "response_code": 401, "downstream_remote_address": "198.51.100.7:5000", "x_forwarded_for": null, "user_agent": agent}),
        json!({"started_at": NOON * 1000, "client_ip": "198.51.100.7", "request": {"method": "POST", "uri": "/login", "headers": {"user-agent": agent}}, "response": {"status": 401}, "route": {"paths": ["/"]}}),
        json!({"ClientAddr": "198.51.100.7:5000", "ClientHost": "198.51.100.7", "ClientUsername": "-", "OriginStatus": 0, "DownstreamStatus": 401, "RequestMethod": "POST", "RequestPath": "/login", "StartUTC": at, "request_User-Agent": agent, "time": "2026-01-31T12:09:00Z"}),
        json!({"ts": NOON, "ip": "198.51.100.7", "method": "POST", "url": "shop.example/login", "status": 401, "user_agent": agent}),
        json!({"request_time": 0.003, "time": at, "remote_addr": "198.51.100.7", "request": "POST /login HTTP/1.1", "status": 401, "http_user_agent": agent, "message": "handled"}),
    ];
    starts.map(combined).into_iter().chain(others).chain(objects.map(|object| object.to_string())).collect()
}

fn wrapped(line: &str) -> Vec<String> {
    let at = "2026-01-31T12:00:07.123456Z";
    let prefixes = [
        "Jan 31 12:00:07 web1 nginx: ".into(),
        "<134>Feb  1 12:00:07 192.0.2.1 nginx[77]: ".into(),
        "2026-01-31T12:00:07+0000 web1 nginx[77]: ".into(),
        format!("<134>1 {at} web1 nginx 77 - - "),
        format!("<134>1 {at} web1 nginx 77 - [timeQuality tzKnown=\"1\"] "),
        format!("{at} stdout F "),
        format!("{at} "),
        "web-1    | ".into(),
        format!("web-1 | {at} "),
        "[pod/web-1/nginx] ".into(),
    ];
    let objects = [
        json!({"log": format!("{line}\n"), "stream": "stdout", "time": at}),
        json!({"__REALTIME_TIMESTAMP": "1769860807000000", "MESSAGE": line, "_HOSTNAME": "web1"}),
        json!({"@timestamp": at, "host": {"name": "web1"}, "message": format!("{at} stdout F {line}")}),
    ];
    prefixes.map(|prefix| prefix + line).into_iter().chain(objects.map(|object| object.to_string())).collect()
}

#[track_caller]
fn assert_is_the_request(samples: &[Sample], log: &str) {
    let taken = samples.iter().map(|sample| (gist(sample), sample.user.as_deref(), sample.status()));
    assert_eq!(Vec::from_iter(taken), [("0 198.51.100.7 POST /login".into(), None, Some(401))], "{log}");
    assert!(samples[0].host.as_ref().is_none_or(|host| host.starts_with("shop.example")), "{log}");
}

#[test]
fn every_layout_gives_the_same_request_in_every_wrapping() {
    for line in lines() {
        for log in wrapped(&line).into_iter().chain([line]) {
            let (samples, summary) = read(&log);
            assert_is_the_request(&samples, &log);
            assert!(has_agent(&samples[0], "demo/1.0 (x)") && summary.skipped == 0, "{log}");
        }
    }
}

#[test]
fn a_line_gives_the_same_whatever_layout_came_before_it() {
    let lines = lines();
    let log =
        String::from_iter(lines.iter().flat_map(|one| lines.iter().map(move |other| format!("{one}\n{other}\n"))));
    let (samples, _) = read(&log);
    assert_eq!(samples.len(), log.lines().count());
    samples.chunks(1).for_each(|sample| assert_is_the_request(sample, ""));
}

#[test]
fn haproxy_and_heroku_take_their_zone_or_their_time_from_syslog() {
    let haproxy = r#"::ffff:198.51.100.7:5000 [31/Jan/2026:13:00:00.250] front~ back/web1 0/0/1/2/+3 401 +5 - - ---- 1/1/0/0/0 0/0 {a b|c} {} "POST /login HTTP/1.1""#;
    let heroku =
        r#"at=info method=POST path="/login" host=shop.example fwd="203.0.113.9, 198.51.100.7" dyno=web.1 status=401"#;
    for log in [
        format!("2026-01-31T13:00:09+01:00 lb1 haproxy[77]: {haproxy}"),
        haproxy.replace(":13:", ":12:"),
        format!("2026-01-31T12:00:00.25+00:00 heroku[router]: {heroku}"),
        format!("<158>1 2026-01-31T12:00:00.25+00:00 host heroku router - {heroku}"),
    ] {
        assert_is_the_request(&read(&log).0, &log);
    }
    assert!(refusal(&format!("Jan 31 12:00:00 host heroku[router]: {heroku}")).contains("it has no time"));
}

#[test]
fn w3c_goes_by_its_latest_fields_line() {
    let iis = format!("{W3C_FIELDS}\n2026-01-31 12:00:00 192.0.2.50 198.51.100.7 POST /login 401 demo/1.0+(x)\n");
    let cloudfront = "#Fields: date time c-ip s-ip cs-method cs-uri-stem sc-status cs(User-Agent)\n\
        2026-01-31\t12:00:00\t198.51.100.7\t192.0.2.50\tPOST\t/login\t401\tdemo/1.0%20(x)\n";
    let (samples, summary) = read(&format!("{iis}{cloudfront}{iis}2026-01-31 12:00:00 198.51.100.7 POST /login 401 x"));
    assert_eq!((samples.len(), summary.skipped), (3, 1));
    for sample in samples.chunks(1) {
        assert_is_the_request(sample, "");
        assert!(has_agent(&sample[0], "demo/1.0 (x)"));
    }
}

#[test]
fn json_may_be_an_array_or_indented() {
    let object = json!({"a": "}\"{", "timestamp": NOON, "httpRequest": {"requestUrl": "/a  b", "remoteIp": "::1"}});
    let array = json!(vec![&object; 1000]);
    for log in [array.to_string(), format!("{array:#}").replace('\n', "\r\n"), format!("{object:#}\n").repeat(1000)] {
        let (samples, summary) = read(&log);
        assert_eq!((samples.len(), summary.skipped, gist(&samples[999]).as_str()), (1000, 0, "0 ::1 - /a  b"));
        assert_eq!(read(&log[..log.len() - 20]).1.skipped, 1);
    }
    assert_eq!(read("[]\n").1.requests, 0);
}

#[test]
fn escaped_bytes_are_decoded() {
    for log in [
        format!(r#"198.51.100.7 - - {TIME} "GET /caf\xC3\xA9/\x22\\ HTTP/1.1" 200 5"#),
        format!(r#"198.51.100.7 - - {TIME} "GET /caf\xc3\xa9/\"\x5C HTTP/1.1" 200 5"#),
        format!(r#"{{"time":{NOON},"ip":"198.51.100.7","request":"GET /caf\xC3\xA9/\x22\x5C HTTP/1.1"}}"#),
        r#"198.51.100.7:5000 [31/Jan/2026:12:00:00.000] a b/c 0/0/0/0/0 200 5 - - ---- 1/1/0/0/0 0/0 "GET /caf#C3#A9/#22\ HTTP/1.1""#.into(),
    ] {
        assert_eq!(read(&log).0[0].path, policy::normalize_path("/café/\"\\"), "{log}");
    }
}

#[test]
fn a_last_field_is_forwarded_for_only_if_the_file_bears_that_out() {
    let behind_a_proxy = |last: &str| format!("{} \"{last}\"\n", combined("192.0.2.10 - -"));
    let clients = |log: String| Vec::from_iter(read(&log).0.iter().map(|sample| sample.address.to_string()));
    assert_eq!(clients(behind_a_proxy("192.0.2.50:80")), ["192.0.2.10"]);
    assert_eq!(clients(["shop.example", "192.0.2.50"].map(behind_a_proxy).concat()), ["192.0.2.10"; 2]);
    assert_eq!(clients(["-", "198.51.100.7"].map(behind_a_proxy).concat()), ["192.0.2.10", "198.51.100.7"]);
}

#[test]
fn a_doubtful_field_is_refused_by_name_until_the_user_vouches_for_it() {
    let log = combined("198.51.100.7 - shop.example");
    let error = refusal(&log);
    assert!(error.contains(r#""shop.example" does not look like the user"#) && error.contains("--format"), "{error}");
    assert!(refusal(&combined("198.51.100.7 - DE")).contains(r#""DE" does not look like the user"#));
    let vouched = read_with(&[log.replace(" 401 ", " 200 ").as_bytes()], &in_format("combined")).unwrap().0;
    assert_eq!(vouched[0].user.as_deref(), Some("shop.example"));

    let two_addresses = combined("192.0.2.50 198.51.100.7 - -") + "\n";
    assert!(refusal(&two_addresses).contains("does not look like the host"));
    let among_names = (combined("shop.example 198.51.100.7 - -") + "\n").repeat(4) + &two_addresses;
    assert_eq!(read(&among_names).0.iter().map(gist).collect::<Vec<_>>(), ["0 198.51.100.7 POST /login"; 5]);
}

#[test]
fn fields_before_the_referer_hide_neither_the_agent_nor_forwarded_for() {
    for extra in ["0.003", "rt=0.003 HIT -"] {
        let log = format!(r#"192.0.2.10 - - {TIME} "POST /login HTTP/1.1" 401 5 {extra} "-" "curl" "198.51.100.7""#);
        let (samples, _) = read(&log);
        assert_is_the_request(&samples, &log);
        assert!(has_agent(&samples[0], "curl"), "{log}");
    }
}

#[test]
fn a_caches_verdict_is_no_user_however_seldom_it_is_logged() {
    for word in ["HIT", "BYPASS", "TLSv1.3"] {
        let log = (combined("198.51.100.7 - -") + "\n").repeat(9) + &combined(&format!("198.51.100.7 - {word}"));
        let (samples, summary) = read(&log);
        assert!(samples.iter().all(|sample| sample.user.is_none()) && summary.skipped == 1, "{word}");
    }
}

#[test]
fn a_port_is_no_status() {
    let error = refusal(&format!(r#"198.51.100.7 - - {TIME} "GET / HTTP/1.1" 443 200 5"#));
    assert!(error.contains(r#""443" does not look like the status"#), "{error}");
}

#[test]
fn envoys_host_is_not_taken_from_its_neighbours() {
    let (id, upstream) = ("cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2", "192.0.2.50:80");
    let layouts =
        [("-", ""), (r#"- via_upstream - "-""#, " shop 192.0.2.2:4000 192.0.2.2:80 198.51.100.7:5000 - default")];
    for (flags, end) in layouts {
        let line =
            |[a, b, c]: [&str; 3]| format!(r#"{ENVOY} {flags} 0 5 3 2 "198.51.100.7" "curl" "{a}" "{b}" "{c}"{end}"#);
        for host in ["shop.example", "shop:9080", "192.0.2.1:80"] {
            assert_eq!(read(&line([id, host, upstream])).0[0].host.as_deref(), Some(host));
        }
        assert!(refusal(&line(["shop.example", id, upstream])).contains("does not look like the host"));
        assert!(refusal(&line([id, upstream, "shop.example"])).contains("does not look like the upstream"));
    }
}

#[test]
fn a_log_of_which_only_a_part_fits_is_refused() {
    let forwarded_as_user = ["192.0.2.10 - -", "192.0.2.10 - 198.51.100.7"].map(combined).join("\n");
    let without_a_peer = ["-", "203.0.113.9"].map(|hops| format!(r#"{ENVOY} - 0 5 3 - "{hops}" "x" "id" "a" "-""#));
    for log in [forwarded_as_user, without_a_peer.join("\n")] {
        assert!(refusal(&(log + "\n").repeat(3)).contains("Only some of its requests can be read"));
    }
}

#[test]
fn a_servers_own_format_is_taken_as_its_configuration_has_it() {
    for (format, line) in [
        (
            "log_format own escape=default '$status|$time_iso8601|$upstream_addr|' # the client's\n  '$remote_addr|$request_method|$scheme://$host$uri$is_args$args';",
            "401|2026-01-31T12:00:00+00:00|192.0.2.50:80, 192.0.2.51:80|198.51.100.7|POST|https://shop.example/login?a=1",
        ),
        (
            "$time_local $upstream_addr ${remote_addr}:$remote_port $request $status $request_time",
            "31/Jan/2026:12:00:00 +0000 192.0.2.50:80 : 192.0.2.51:80 198.51.100.7:5000 POST /login HTTP/1.1 401 0.003",
        ),
        (
            r#"log_format json escape=json '{"a":"$msec","b":"$remote_addr","c":"$request","d":$status,"e":"$remote_user"}';"#,
            r#"{"a":"1769860800.250","b":"198.51.100.7","c":"POST /login?\" HTTP/1.1","d":401,"e":""}"#,
        ),
        (
            r#"LogFormat "%A %a %l %u %t \"%m %U%q %H\" %>s %D \"%{X-Forwarded-For}i\"" own"#,
            r#"192.0.2.50 192.0.2.10 - - [31/Jan/2026:12:00:00 +0000] "POST /login?a=1 HTTP/1.1" 401 31 "198.51.100.7""#,
        ),
        (
            r#"%{c}a %a %t "%r" %s"#,
            r#"192.0.2.50 198.51.100.7 [31/Jan/2026:12:00:00 +0000] "POST /login HTTP/1.1" 401"#,
        ),
        (
            r#"[%{%d.%m.%y %T}t.%{msec_frac}t %{%z}t]\t%h\t%r\t%s"#,
            "[31.01.26 13:00:00.250 +0100]\t198.51.100.7\tPOST /login HTTP/1.1\t401",
        ),
        (
            r#"%START_TIME(%Y/%m/%d %H:%M:%S)% %UPSTREAM_HOST% %DOWNSTREAM_REMOTE_ADDRESS% %REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH):99% %RESPONSE_CODE%\n"#,
            "2026/01/31 12:00:00 192.0.2.50:80 198.51.100.7:5000 POST /login 401",
        ),
    ] {
        for log in [line.into(), format!("Jan 31 12:00:07 web1 nginx: {line}")] {
            let read = read_with(&[log.as_bytes()], &in_format(format)).unwrap_or_else(|error| panic!("{error}"));
            assert_is_the_request(&read.0, &log);
        }
        assert!(read_with(&[format!("{line} more").as_bytes()], &in_format(format)).is_err(), "{format}");
    }
}

#[test]
fn a_variable_of_ones_own_can_be_named_as_a_field() {
    let mut hints = in_format("$msec $remote_addr $request_uri $jwt_claim_sub");
    hints.fields.push("user=jwt_claim_sub".parse().unwrap());
    assert_eq!(read_with(&[b"1769860800 ::1 / ada"], &hints).unwrap().0[0].user.as_deref(), Some("ada"));
}

#[test]
fn a_format_that_cannot_be_followed_is_refused() {
    for (format, why) in [
        ("ngnix", "or one of alb, apache"),
        ("$remote_addr$remote_user $request", "nothing between $remote_addr and $remote_user"),
        ("$remote_addr $http_user_agent $remote_user", "no quotes around $http_user_agent"),
        ("%h 100%", "no letter"),
    ] {
        assert!(format.parse::<Format>().unwrap_err().contains(why), "{format}");
    }
    assert!(read_with(&[], &in_format("$msec $request")).unwrap_err().to_string().contains("for the client"));
    let other = read_with(
        &[combined("198.51.100.7 shop.example - -").as_bytes()],
        &in_format(r#"%h %l %u %t "%r" %s %b "%{Referer}i" "%{User-Agent}i""#),
    );
    assert!(other.unwrap_err().to_string().contains("No line fits the format that was given"));
}
