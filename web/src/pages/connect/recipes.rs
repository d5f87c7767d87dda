//! Each way to connect, as the very files that the tests run.

pub struct Recipe {
    pub name: &'static str,
    pub about: &'static str,
    /// Name and text, with `${NAME}` to fill in.
    pub files: &'static [(&'static str, &'static str)],
    /// Run in the folder where the files were saved.
    pub command: &'static str,
}

/// A file of the repository, by folder and name.
macro_rules! shipped {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!("../../../../", $folder, "/", $name)))
    };
}

pub const DEFAULTS: &str = shipped!("deploy", "defaults.env").1;

pub const ALL: [Recipe; 9] = [
    Recipe {
        name: "curl",
        about: "Any app can make this call. 200 means go ahead, and a 403, 429 or 503 is fit to send to the end user as it is.",
        files: &[],
        command: include_str!("../../../snippets/curl.txt"),
    },
    Recipe {
        name: "nginx",
        about: "If nginx already runs, put `tidegate.conf` alone in `/etc/nginx/conf.d/`, and run `nginx -s reload`.",
        files: &[shipped!("deploy/nginx", "tidegate.conf"), shipped!("deploy/nginx", "nginx.conf")],
        command: "nginx -p . -c nginx.conf",
    },
    Recipe {
        name: "Caddy",
        about: "Caddy asks about each request, and your API stays as it is.",
        files: &[shipped!("deploy/caddy", "Caddyfile")],
        command: "caddy run",
    },
    Recipe {
        name: "Traefik",
        about: "Traefik asks about each request, and your API stays as it is.",
        files: &[shipped!("deploy/traefik", "tidegate.yml"), shipped!("deploy/traefik", "traefik.yml")],
        command: "traefik --configFile traefik.yml",
    },
    Recipe {
        name: "Envoy",
        about: "Envoy's `ext_authz` filter asks about each request, over HTTP.",
        files: &[shipped!("deploy/envoy", "ext-authz.yaml")],
        command: "envoy -c ext-authz.yaml",
    },
    Recipe {
        name: "Envoy gRPC",
        about: "Tidegate serves as Envoy's rate limit service.",
        files: &[shipped!("deploy/envoy", "rate-limit.yaml")],
        command: "envoy -c rate-limit.yaml",
    },
    Recipe {
        name: "Express",
        about: "An app that relays refusals, and guards a login named `password`.",
        files: &[shipped!("examples/express", "app.js"), shipped!("examples/express", "package.json")],
        command: "npm install\nLIMITER_URL=${LIMITER_URL} TENANT=${TENANT} CHECK_KEY=${CHECK_KEY} node app.js",
    },
    Recipe {
        name: "Flask",
        about: "An app that relays refusals, and guards a login named `password`.",
        files: &[shipped!("examples/flask", "app.py"), shipped!("examples/flask", "requirements.txt")],
        command: "pip install -r requirements.txt\nLIMITER_URL=${LIMITER_URL} TENANT=${TENANT} CHECK_KEY=${CHECK_KEY} flask run",
    },
    Recipe {
        name: "actix",
        about: "The middleware decides inside your app, straight from Redis. It needs no key, but an operator must give you Redis's URL and Tidegate's secret.",
        files: &[shipped!("crates/limiter/examples", "actix.rs")],
        command: "TIDEGATE_REDIS_URL=... TIDEGATE_SECRET=... TENANT=${TENANT} cargo run --example actix",
    },
];
