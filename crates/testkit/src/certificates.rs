//! A certificate authority of the test's own, and one certificate from it, by default for 127.0.0.1.

use crate::{Scratch, run};
use std::process::Command;

/// Paths of PEM files. The certificate serves servers and clients alike.
pub struct Certificates {
    pub authority: String,
    pub certificate: String,
    pub key: String,
    _scratch: Scratch,
}

impl Default for Certificates {
    fn default() -> Self {
        Self::covering("IP:127.0.0.1")
    }
}

impl Certificates {
    /// `names` are as OpenSSL writes them, such as `DNS:localhost`.
    pub fn covering(names: &str) -> Self {
        let scratch = Scratch::default();
        scratch.write("extensions", format!("subjectAltName = {names}\nbasicConstraints = CA:FALSE\n"));
        for arguments in [
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout authority.key -out authority.pem",
            "req -newkey rsa:2048 -nodes -subj /CN=loopback -keyout key.pem -out request.pem",
            "x509 -req -in request.pem -CA authority.pem -CAkey authority.key -set_serial 1 -extfile extensions -out certificate.pem",
        ] {
            run(Command::new("openssl").current_dir(scratch.path()).args(arguments.split(' ')));
        }
        let path = |name: &str| scratch.path().join(name).display().to_string();
        Self {
            authority: path("authority.pem"),
            certificate: path("certificate.pem"),
            key: path("key.pem"),
            _scratch: scratch,
        }
    }
}
