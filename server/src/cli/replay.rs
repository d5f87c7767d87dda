//! `tidegate replay`: whom would this policy have refused?

use super::{
    logs::{LogArgs, warn_of_gaps},
    policy::PolicyFile,
    print, replay_text,
};
use analysis::replay::Replay;
use anyhow::{Context as _, Result};
use api::{ReplayResult, SkippedLine};
use policy::{
    Policy, Rules,
    engine::{Context, Imports},
};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ReplayLogs {
    /// The policy to try, in YAML or JSON
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The policy in use now, to list the callers who would be newly refused or newly admitted
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// A file to import into one of the policy's lists. Nothing is fetched from a list's source
    #[arg(long = "list", value_name = "NAME=FILE")]
    lists: Vec<String>,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    logs: LogArgs,
}

#[derive(serde::Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    result: &'a ReplayResult,
    skipped: u64,
    first_skipped: &'a [SkippedLine],
}

impl ReplayLogs {
    pub fn run(self) -> Result<()> {
        let draft = PolicyFile::read(self.policy)?.policy;
        let imports = read_lists(&self.lists, &draft)?;
        let compile = |policy| Rules::in_context(policy, Context { imports: imports.clone(), ..Context::default() });
        let draft = compile(draft);
        let live = self.against.map(PolicyFile::read).transpose()?.map(|file| compile(file.policy));
        // The logs are read once, so the headers that either policy looks at must be kept.
        let mut of_both = draft.policy().clone();
        of_both.rules.extend(live.iter().flat_map(|live| live.policy().rules.iter().cloned()));

        let mut replay = Replay::new(&draft, live.as_ref(), 1);
        let summary = self.logs.read(&compile(of_both), |sample| _ = replay.see(sample))?;
        let result = replay.finish();
        warn_of_gaps(&summary);
        let text = if self.json {
            let output = Output { result: &result, skipped: summary.skipped, first_skipped: &summary.first_skipped };
            serde_json::to_string_pretty(&output)?
        } else {
            replay_text::describe(&result)
        };
        print(text + "\n")
    }
}

fn read_lists(flags: &[String], policy: &Policy) -> Result<Imports> {
    let mut imports = Imports::default();
    for flag in flags {
        let (name, path) = flag.split_once('=').context("--list takes NAME=FILE")?;
        let list = policy.lists.iter().find(|list| list.name.eq_ignore_ascii_case(name));
        let list = list.with_context(|| format!("the policy has no list `{name}`"))?;
        let cannot = || format!("cannot import {path}");
        let import = analysis::lists::read(std::fs::read(path).with_context(cannot)?.into()).with_context(cannot)?;
        if let Some(first) = import.contents.first_skipped.first() {
            eprintln!("warning: {path} has lines that were skipped ({}), such as {first}", import.contents.skipped);
        }
        imports.insert(list.name.clone(), import.members.into());
    }
    for list in policy.lists.iter().filter(|list| list.source.is_some() || list.shared.is_some()) {
        if !imports.contains_key(&list.name) {
            eprintln!("warning: only the policy's own entries count in a list without --list {}=FILE", list.name);
        }
    }
    Ok(imports)
}
