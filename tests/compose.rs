//! `docker-compose.yml` without Docker: its own commands, settings and health checks, as plain processes.

use crate::support::*;
use sqlx::{Connection, PgConnection};
use std::{
    collections::HashMap,
    fs,
    process::{Command, Output},
    rc::Rc,
};

const SECRETS: [(&str, &str); 4] = [
    ("POSTGRES_PASSWORD", "a-postgres-password"),
    ("REDIS_PASSWORD", "a-redis-password"),
    ("TIDEGATE_SECRET", "a-secret-of-at-least-thirty-two-characters"),
    ("TIDEGATE_ADMIN_KEY", OPERATOR_KEY),
];

fn config(secrets: &[(&str, &str)]) -> Output {
    let mut command = Command::new("docker-compose");
    command.args(["--env-file", "/dev/null", "config", "--format", "json"]).current_dir(repository(""));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(secrets.iter().copied()).output().unwrap()
}

/// The file's services, moved to free ports on loopback.
#[derive(Clone)]
struct Stack<'a> {
    services: &'a Value,
    scratch: &'a Scratch,
    ports: HashMap<&'static str, Rc<Port>>,
}

impl Stack<'_> {
    fn local(&self, text: &str) -> String {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let runs = runs.map(|run| str::from_utf8(run).unwrap());
        let text: String = runs.map(|run| self.ports.get(run).map_or(run.into(), ToString::to_string)).collect();
        let hosts = self.services.as_object().unwrap().keys();
        let text = hosts.fold(text, |text, host| {
            text.replace(&format!("@{host}:"), "@127.0.0.1:").replace(&format!("//{host}:"), "//127.0.0.1:")
        });
        text.replace("0.0.0.0", "127.0.0.1")
            .replace("/deploy", repository("deploy").to_str().unwrap())
            .replace("/var/lib/tidegate", self.scratch.path().to_str().unwrap())
    }

    fn command(&self, service: &str, words: &[Value]) -> Command {
        let mut words = words.iter().map(|word| self.local(word.as_str().unwrap()));
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.scratch.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let dockerfile = fs::read_to_string(repository("Dockerfile")).unwrap();
        let of_image = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
        let own = self.services[service]["environment"].as_object().into_iter().flatten();
        for (name, value) in of_image.chain(own.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))) {
            command.env(name, if name.ends_with("_HOST") { "127.0.0.1".into() } else { self.local(value) });
        }
        // A busy machine must not turn a decision into a 503.
        command.envs([("TIDEGATE_DECISION_TIMEOUT", "30s"), ("CHECK_TIMEOUT", "60s")]);
        command
    }

    /// Waits until the service's own health check passes.
    fn start(&self, name: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Process {
        let service = &self.services[name];
        let entrypoint = (service["image"] == "tidegate:local").then(|| json!(env!("CARGO_BIN_EXE_tidegate")));
        let words: Vec<_> = entrypoint.into_iter().chain(service["command"].as_array().unwrap().clone()).collect();
        let process = Process::start(self.scratch, adjust(&mut self.command(name, &words)));
        let mut check = self.command(name, &service["healthcheck"]["test"].as_array().unwrap()[1..]);
        testkit::block_until(&format!("{name} is healthy"), || check.output().unwrap().status.success());
        process
    }

    /// Returns the file that it wrote for nginx.
    fn connect(&self) -> String {
        let output =
            self.command("connect", self.services["connect"]["entrypoint"].as_array().unwrap()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        fs::read_to_string(self.scratch.path().join("tidegate.conf")).unwrap()
    }
}

#[test]
fn no_secret_has_a_default() {
    if !is_installed("docker-compose") {
        return;
    }
    for (missing, _) in SECRETS {
        let output = config(&SECRETS.into_iter().filter(|(name, _)| *name != missing).collect::<Vec<_>>());
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(missing), "{output:?}");
    }
}

#[tokio::test]
async fn its_services_protect_the_sample_and_outlive_a_limiter() {
    if !["docker-compose", "nginx", "redis-server", "curl"].into_iter().all(is_installed) {
        return;
    }
    let (output, scratch) = (config(&SECRETS), Scratch::default());
    assert!(output.status.success(), "{output:?}");
    let services = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["services"];
    let ports = ["3000", "6379", "8000", "8080", "8081", "8082"].map(|port| (port, Port::reserve().into())).into();
    let stack = Stack { services, scratch: &scratch, ports };

    // Its image's own start-up script makes the database, so another Postgres stands in.
    let postgres = Installation::shared().database_url();
    sqlx::query("create database compose").execute(&mut PgConnection::connect(&postgres).await.unwrap()).await.unwrap();
    let _redis = stack.start("redis", |redis| redis.args(["--bind", "127.0.0.1", "--port", &stack.local("6379")]));
    let database = postgres.replace("5432/postgres", "5432/compose");
    let _control = stack.start("control", |control| control.env("TIDEGATE_DATABASE_URL", database));
    stack.connect();
    // Back to where a first start would be that broke off before the policy.
    let operator = Client::new(&stack.local("http://control:8080/api/v1")).with_key(OPERATOR_KEY);
    operator.delete("/tenants/sample").await.expect(204);
    fs::remove_file(scratch.path().join("sample.key")).unwrap();
    operator.post("/tenants", json!({"slug": "sample", "name": "sample"})).await.expect(201);
    let conf = stack.connect();
    assert_eq!(stack.connect(), conf, "a second start keeps the key");

    assert_eq!(services["limiter"]["deploy"]["replicas"], 2);
    let mut replica = stack.clone();
    replica.ports.extend(["8081", "8082"].map(|port| (port, Port::reserve().into())));
    let [mut first, _second] = [&stack, &replica].map(|stack| stack.start("limiter", |limiter| limiter));
    let _backend = stack.start("backend", |backend| backend);

    // In Docker, one name stands for both limiters.
    let [one, other] = [&stack, &replica].map(|stack| stack.local("server 127.0.0.1:8081 max_fails=0;"));
    assert!(conf.contains(&one));
    let folder = Scratch::default();
    folder.write("tidegate.conf", conf.replace(&one, &format!("{one} {other}")));
    folder.write("nginx.conf", fs::read(repository("deploy/nginx/nginx.conf")).unwrap());
    let nginx = Proxy::run(Kind::Nginx, folder, &stack.ports["8000"]).await;

    let visitor = Client::new(&nginx.url);
    for left in (0..9).rev() {
        let page = visitor.get("/").await;
        assert!(page.text.contains("Hello from behind Tidegate"), "{page:?}");
        assert_eq!(page.header("x-ratelimit-remaining"), left.to_string());
        if left == 5 {
            first.signal(Signal::SIGKILL);
            first.wait();
        }
    }
    visitor.get("/").await.expect(429);
}
