//! A policy with counters, and short ways to describe requests to it.

use std::borrow::Cow;
use tidegate_policy::{MemoryStore, Outcome, Policy, Request, Rules, Verdict, engine::Context, plan, read};

#[track_caller]
pub fn policy(yaml: &str) -> Policy {
    read::yaml(yaml).unwrap()
}

pub fn get(path: &str) -> Request<'_> {
    Request::new("GET", path, "198.51.100.7".parse().unwrap(), 0)
}

pub fn from(peer: &str) -> Request<'static> {
    Request { peer: peer.parse().unwrap(), ..get("/") }
}

pub fn by(user: &str) -> Request<'_> {
    Request { user: Some(user), ..get("/") }
}

/// Headers or attributes, from lines of `name: value`.
pub fn fields(lines: &str) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
    lines.lines().map(|line| line.split_once(':').unwrap()).map(|(name, value)| (name.into(), value.into())).collect()
}

pub struct Site {
    pub rules: Rules,
    pub store: MemoryStore,
}

impl Site {
    #[track_caller]
    pub fn new(yaml: &str) -> Self {
        Self::in_context(yaml, Context::default())
    }

    #[track_caller]
    pub fn in_context(yaml: &str, context: Context) -> Self {
        Self { rules: Rules::in_context(policy(yaml), context), store: MemoryStore::default() }
    }

    pub fn verdict(&mut self, request: Request) -> Verdict {
        self.store.decide(&self.rules, &request).1
    }

    pub fn ask(&mut self, request: Request) -> Outcome {
        self.verdict(request).outcome
    }

    /// How many of so many such requests pass.
    pub fn passing(&mut self, request: Request, times: usize) -> usize {
        (0..times).filter(|_| self.ask(request) == Outcome::Allowed).count()
    }

    /// The rules that apply, each with the caller's limit if it has one: "global=100 api=5".
    pub fn limits(&self, request: Request) -> String {
        let plan = plan(&self.rules, &request);
        let steps = plan.steps.iter().map(|step| {
            let limit = step.op.map(|op| format!("={}", plan.charge.ops[usize::from(op)].meter.limit()));
            self.rules.rule(step.rule).name.clone() + &limit.unwrap_or_default()
        });
        steps.collect::<Vec<_>>().join(" ")
    }
}
