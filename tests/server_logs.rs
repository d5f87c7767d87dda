//! Logs that the real servers write must replay to the requests that they were sent.

use crate::support::*;
use analysis::logs::{Hints, Log, Source};
use chrono::Utc;
use policy::{Rules, SECOND};
use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

/// Client, method, target, and the path that rules see.
const REQUESTS: [(&str, &str, &str, &str); 5] = [
    ("203.0.113.10", "GET", "/shelf/1?q=a%20b", "/shelf/1"),
    ("203.0.113.10", "POST", "/Auth/login", "/auth/login"),
    ("203.0.113.20", "DELETE", "/caf%C3%A9", "/café"),
    ("203.0.113.20", "GET", "/café", "/café"),
    ("2001:db8::30", "GET", "/", "/"),
];
/// Each server gives this status by itself.
const STATUS: u16 = 418;
/// The path of requests that are left out of a log before it is read.
const PROBE: &str = "/is-up";
const POLICY: &str = "
trusted_proxies: [127.0.0.1]
rules: [{name: cafe, match: {paths: [/café]}, key: [ip], limit: 1, window: 1h}]
";

/// How a server learns that a request is from some client, whom no packet comes from.
#[derive(Clone, Copy)]
enum Told {
    ProxyProtocol,
    ForwardedFor,
}

struct Server {
    program: String,
    scratch: Scratch,
    port: Port,
    _process: Process,
}

impl Server {
    /// `{port}` in the configuration is the one to listen on.
    fn start(command: &[&str], file: &str, configuration: &str) -> Self {
        let (scratch, port) = (Scratch::default(), Port::reserve());
        scratch.write(file, configuration.replace("{port}", &port.to_string()));
        let mut shell = Command::new("sh");
        shell.args(["-c", "exec \"$@\" >stdout.log", "sh"]).args(command).current_dir(scratch.path());
        // A zone that is not UTC shows whether the log's own is heeded.
        shell.env("TZ", if command[0] == "haproxy" { "UTC" } else { "Asia/Tokyo" });
        shell.envs(["XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, scratch.path())));
        let process = Process::start(&scratch, &mut shell);
        wait_for_port(&port);
        Self { program: command[0].into(), scratch, port, _process: process }
    }

    fn send(&self, told: Told, (client, method, target, _): (&str, &str, &str, &str)) -> String {
        let (preamble, header) = match told {
            Told::ProxyProtocol if client.contains(':') => {
                (format!("PROXY TCP6 {client} ::1 5000 80\r\n"), String::new())
            }
            Told::ProxyProtocol => (format!("PROXY TCP4 {client} 127.0.0.1 5000 80\r\n"), String::new()),
            Told::ForwardedFor => (String::new(), format!("X-Forwarded-For: {client}\r\n")),
        };
        // Envoy refuses bytes that are not ASCII.
        let target = if self.program == "envoy" { &target.replace('é', "%c3%a9") } else { target };
        let request = format!(
            "{preamble}{method} {target} HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: demo/1.0 (x; y)\r\n{header}\
             Content-Length: 0\r\nConnection: close\r\n\r\n"
        );
        let (mut stream, mut answer) = (TcpStream::connect(self.port.address()).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn log(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap_or_default()
    }

    /// Sends the requests, and checks each log, which is read in its format if it has one.
    fn check(&self, told: Told, status: u16, logs: &[(&str, Option<&str>)]) {
        let began = Utc::now().timestamp() as u64;
        for request in REQUESTS {
            let answer = self.send(told, request);
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{request:?}: {answer}");
        }
        let (seconds, rules) =
            (began..=Utc::now().timestamp() as u64 + 1, Rules::new(policy::read::yaml(POLICY).unwrap()));
        let mut sent =
            REQUESTS.map(|(client, method, _, path)| format!("{client} {method} {path} {:?} None", Some(status)));
        sent.sort();
        for (name, format) in logs {
            let file = self.scratch.path().join("copy.log");
            let text = || self.log(name).split_inclusive('\n').filter(|line| !line.contains(PROBE)).collect::<String>();
            let hints = Hints { format: format.map(|format| format.parse().unwrap()), ..Hints::default() };
            let mut logged = Vec::new();
            testkit::block_until("the log is written", || {
                logged.clear();
                let text = text();
                if text.ends_with('\n') && text.lines().count() >= sent.len() {
                    fs::write(&file, &text).unwrap();
                    let log = Log::open(vec![Source::File(file.clone())], &hints, &rules);
                    let read = log.and_then(|log| log.for_each(|sample| logged.push(sample.clone())));
                    read.unwrap_or_else(|error| panic!("{error}\n{text}"));
                }
                logged.len() >= sent.len()
            });
            assert!(logged.iter().all(|sample| seconds.contains(&(sample.at / SECOND))), "{}", text());
            let mut logged = Vec::from_iter(logged.iter().map(|sample| {
                format!("{} {} {} {:?} {:?}", sample.address, sample.method, sample.path, sample.status(), sample.user)
            }));
            logged.sort();
            assert_eq!(logged, sent, "{}", text());

            let mut replay = tidegate(&["replay", "--json", "--policy", &self.scratch.write("policy.yaml", POLICY)]);
            replay.arg(&file).args(format.iter().flat_map(|format| ["--format", format]));
            let result: Value = serde_json::from_str(&testkit::run(&mut replay)).unwrap();
            assert_eq!(["requests", "callers", "refused"].map(|figure| &result[figure]), [5, 3, 1], "{}", text());
        }
    }
}

#[test]
fn nginx() {
    let own = "log_format own '$msec|$status|$upstream_addr|$request_method $request_uri|' '$host|$remote_addr';";
    let configuration = r#"
        daemon off; pid nginx.pid; error_log stderr; events {}
        http {
            client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
            log_format vhost '$host $remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent $request_time';
            log_format unescaped '{"time":"$time_iso8601","remote_addr":"$remote_addr","request":"$request","status":$status}';
            {own}
            access_log combined.log; access_log vhost.log vhost; access_log json.log unescaped; access_log own.log own;
            server {
                listen 127.0.0.1:{port} proxy_protocol; set_real_ip_from 127.0.0.1; real_ip_header proxy_protocol;
                return 418;
            }
        }"#;
    if is_installed("nginx") {
        let server = Server::start(Kind::Nginx.command(), "nginx.conf", &configuration.replace("{own}", own));
        let logs = [("combined.log", None), ("vhost.log", None), ("json.log", None), ("own.log", Some(own))];
        server.check(Told::ProxyProtocol, STATUS, &logs);
    }
}

#[test]
fn caddy() {
    let configuration =
        "{\nadmin off\n}\nhttp://:{port} {\nbind 127.0.0.1\nlog {\noutput file access.log\n}\nrespond 418\n}\n";
    if is_installed("caddy") {
        let server = Server::start(Kind::Caddy.command(), "Caddyfile", configuration);
        server.check(Told::ForwardedFor, STATUS, &[("access.log", None)]);
    }
}

#[test]
fn traefik() {
    let configuration = "
entryPoints: {web: {address: '127.0.0.1:{port}', proxyProtocol: {trustedIPs: [127.0.0.1]}}}
accessLog: {filePath: access.log, format: FORMAT}
global: {checkNewVersion: false, sendAnonymousUsage: false}
";
    for format in ["common", "json"].into_iter().filter(|_| is_installed("traefik")) {
        let server = Server::start(Kind::Traefik.command(), "traefik.yml", &configuration.replace("FORMAT", format));
        testkit::block_until("Traefik logs, a moment after it listens", || {
            server.send(Told::ProxyProtocol, ("203.0.113.1", "GET", PROBE, PROBE));
            !server.log("access.log").is_empty()
        });
        // It has no routes.
        server.check(Told::ProxyProtocol, 404, &[("access.log", None)]);
    }
}

#[test]
fn envoy() {
    let istio = r#"[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% %RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% "%UPSTREAM_TRANSPORT_FAILURE_REASON%" %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%" %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME% %ROUTE_NAME%"#;
    let own = "%DOWNSTREAM_REMOTE_ADDRESS% %START_TIME(%s.%3f)% %RESPONSE_CODE% %REQ(:METHOD)% %REQ(:PATH)%";
    let typed = |kind: &str, mut fields: Value| {
        fields["@type"] = json!(format!("type.googleapis.com/envoy.extensions.{kind}"));
        json!({"name": kind, "typed_config": fields})
    };
    let log = |fields| typed("access_loggers.file.v3.FileAccessLog", fields);
    let text = |format: &str| json!({"text_format_source": {"inline_string": format!("{format}\n")}});
    let keys = json!({
        "start_time": "%START_TIME%", "method": "%REQ(:METHOD)%", "path": "%REQ(:PATH)%",
        "response_code": "%RESPONSE_CODE%", "downstream_remote_address": "%DOWNSTREAM_REMOTE_ADDRESS%",
    });
    let route = json!({"match": {"prefix": "/"}, "direct_response": {"status": STATUS}});
    let manager = json!({
        "stat_prefix": "site",
        "use_remote_address": true,
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        "http_filters": [typed("filters.http.router.v3.Router", json!({}))],
        "access_log": [
            log(json!({"path": "default.log"})),
            log(json!({"path": "istio.log", "log_format": text(istio)})),
            log(json!({"path": "own.log", "log_format": text(own)})),
            log(json!({"path": "json.log", "log_format": {"json_format": keys}})),
        ],
    });
    let listener = json!({
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": "{port}"}},
        "listener_filters": [typed("filters.listener.proxy_protocol.v3.ProxyProtocol", json!({}))],
        "filter_chains": [{"filters": [typed("filters.network.http_connection_manager.v3.HttpConnectionManager", manager)]}],
    });
    if is_installed("envoy") {
        let command = "envoy -c envoy.json --disable-hot-restart --concurrency 1 --file-flush-interval-msec 20";
        let configuration = json!({"static_resources": {"listeners": [listener]}}).to_string();
        let server = Server::start(&Vec::from_iter(command.split(' ')), "envoy.json", &configuration);
        let logs = [("default.log", None), ("istio.log", None), ("json.log", None), ("own.log", Some(own))];
        server.check(Told::ProxyProtocol, STATUS, &logs);
    }
}

#[test]
fn haproxy() {
    let configuration = "
defaults
    mode http
    timeout client 60s
frontend site
    bind 127.0.0.1:{port} accept-proxy
    log stdout format FORMAT local0
    option httplog
    option accept-invalid-http-request
    capture request header User-Agent len 64
    http-request return status 418
";
    for format in ["raw", "rfc3164", "rfc5424"].into_iter().filter(|_| is_installed("haproxy")) {
        let configuration = configuration.replace("FORMAT", format);
        let server = Server::start(&["haproxy", "-f", "haproxy.cfg"], "haproxy.cfg", &configuration);
        server.check(Told::ProxyProtocol, STATUS, &[("stdout.log", None)]);
    }
}
