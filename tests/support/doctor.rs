//! Asking `tidegate doctor` about an installation.

use super::{Installation, Value, each, eventually, json};
use std::process::Command;

pub trait Examined {
    /// `tidegate doctor`, with the settings that lead to the stores.
    fn doctor(&self) -> Command;

    fn health(&self) -> Value {
        let output = self.doctor().arg("--json").output().unwrap();
        let health: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(output.status.success(), !each(&health["findings"], "urgency").contains(&json!("critical")));
        health
    }

    /// Waits until the doctor reports a condition, with these words in its summary.
    async fn expect_finding(&self, condition: &str, words: &str) -> Value {
        let is_it = |finding: &&Value| {
            finding["condition"] == condition && finding["summary"].as_str().unwrap().contains(words)
        };
        let mut found = None;
        eventually(&format!("the doctor reports {condition}: {words}"), async || {
            found = self.health()["findings"].as_array().unwrap().iter().find(is_it).cloned();
            found.is_some()
        })
        .await;
        found.unwrap()
    }
}

impl Examined for Installation {
    fn doctor(&self) -> Command {
        self.command(&["doctor"])
    }
}
