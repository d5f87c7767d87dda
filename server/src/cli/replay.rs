//! `tidegate replay`: whom would this policy have refused?

use super::{
    logs::{LogArgs, warn_of_gaps},
    policy::PolicyFile,
    print, replay_text,
};
use analysis::replay::Replay;
use anyhow::Result;
use api::{ReplayResult, SkippedLine};
use policy::Rules;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ReplayLogs {
    /// The policy to try, in YAML or JSON
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The policy in use now, to list the callers who would be newly refused or newly admitted
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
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
        let draft = Rules::new(PolicyFile::read(self.policy)?.policy);
        let live = self.against.map(PolicyFile::read).transpose()?.map(|file| Rules::new(file.policy));
        // The logs are read once, so the headers that either policy looks at must be kept.
        let mut of_both = draft.policy().clone();
        of_both.rules.extend(live.iter().flat_map(|live| live.policy().rules.iter().cloned()));

        let mut replay = Replay::new(&draft, live.as_ref(), 1);
        let summary = self.logs.read(&Rules::new(of_both), |sample| _ = replay.see(sample))?;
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
