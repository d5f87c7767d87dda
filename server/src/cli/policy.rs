//! `tidegate policy`: a tenant's policy as a file in version control.

use super::{
    client::{Client, Refused},
    print, replay_text,
};
use crate::http::decode_text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use api::{ApplyQuery, DraftReplay, Preview, PublishQuery, Published};
use clap::Subcommand;
use policy::{
    Mode, Policy, Problem,
    read::{self, Syntax},
    review::{self, Change, ChangeKind, Section},
};
use reqwest::{Method, header};
use serde::de::DeserializeOwned;
use std::{io::Read, path::PathBuf};

#[derive(Subcommand)]
pub enum Command {
    /// Print the live policy
    #[command(after_help = "Example:\n  tidegate policy get --tenant shop > policy.yaml")]
    Get {
        /// As JSON, not YAML
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        client: Client,
    },
    /// Check a file, without a server
    #[command(after_help = "Example:\n  tidegate policy validate policy.yaml")]
    Validate {
        /// YAML or JSON; - is standard input
        file: PathBuf,
    },
    /// Say what applying a file would change, and whom it would have refused on the last day
    #[command(after_help = "Example:\n  tidegate policy diff policy.yaml --tenant shop --max-newly-refused 0.5%")]
    Diff {
        /// YAML or JSON; - is standard input
        file: PathBuf,
        /// Fail if there are changes
        #[arg(long)]
        exit_code: bool,
        /// Fail if, replayed on the last day's traffic, it would newly refuse a larger share of callers, such as 0.5%
        #[arg(long, value_name = "PERCENT", value_parser = percentage)]
        max_newly_refused: Option<f64>,
        #[command(flatten)]
        client: Client,
    },
    /// Publish a file, unless that would undo changes made by other means
    #[command(after_help = "Example:\n  tidegate policy apply policy.yaml --tenant shop --comment \"Tighten sign-in\"")]
    Apply {
        /// YAML or JSON; - is standard input
        file: PathBuf,
        /// Why, for the history
        #[arg(long, short = 'm')]
        comment: Option<String>,
        /// Publish even if that undoes changes made in the dashboard or over REST
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        client: Client,
    },
    /// Print the JSON Schema of a policy, for editors
    #[command(after_help = "Example:\n  tidegate policy schema > policy.schema.json")]
    Schema,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Get { json, client } => get(&client, json).await,
            Self::Schema => print(format_args!("{:#}\n", crate::control::policy_schema())),
            Self::Validate { file } => {
                let file = PolicyFile::read(file)?;
                file.report("warning: ", review::lint(&file.policy));
                let rules = file.policy.rules.len();
                print(format_args!("{} is valid, with {rules} rule{}.\n", file.name, if rules == 1 { "" } else { "s" }))
            }
            Self::Diff { file, exit_code, max_newly_refused, client } => {
                diff(&client, &PolicyFile::read(file)?, exit_code, max_newly_refused).await
            }
            Self::Apply { file, comment, force, client } => {
                apply(&client, &PolicyFile::read(file)?, comment, force).await
            }
        }
    }
}

/// The first line of what `get` prints. `apply` learns from it which changes the file's author has seen.
fn origin_line(tenant: &str) -> String {
    format!("# Tidegate policy of {tenant}, from version ")
}

async fn get(client: &Client, json: bool) -> Result<()> {
    let response = client.send(client.request(Method::GET, "policy")?).await?;
    let tag = response.headers().get(header::ETAG).and_then(|tag| tag.to_str().ok()).unwrap_or_default();
    let version: String = tag.chars().filter(char::is_ascii_digit).collect();
    let policy: Policy = response.json().await?;
    if json {
        print(serde_json::to_string_pretty(&policy)? + "\n")
    } else {
        print(format_args!("{}{version}\n{}", origin_line(&client.tenant), policy.to_yaml()))
    }
}

async fn diff(client: &Client, file: &PolicyFile, exit_code: bool, max_newly_refused: Option<f64>) -> Result<()> {
    let preview: Preview = file.send(client, client.request(Method::POST, "policy/preview")?).await?;
    file.report("warning: ", preview.warnings);
    if preview.changes.is_empty() {
        return print(format_args!("No changes: version {} says the same.\n", preview.version));
    }
    print(format_args!("Changes from version {}:\n{}", preview.version, listing(&preview.changes)))?;
    let replay: DraftReplay = file.send(client, client.request(Method::POST, "policy/replay")?).await?;
    print(format_args!("\n{}\n", replay_text::describe_draft(&replay)))?;
    if max_newly_refused.is_some() {
        // A gate that could not look must not open.
        ensure!(
            replay.result.requests > 0,
            "there is no recorded traffic to hold {} to --max-newly-refused",
            file.name
        );
        let is_changed = |name: &&String| {
            preview.changes.iter().any(|change| change.section == Section::Rule && change.name == **name)
        };
        let enforces = |name: &&String| file.policy.rule(name).is_some_and(|rule| rule.mode == Mode::Enforce);
        if let Some(rule) =
            replay.result.notes.iter().filter_map(|note| note.rule.as_ref()).filter(is_changed).find(enforces)
        {
            bail!(
                "the replay cannot tell whom the rule {rule} would refuse; publish it in shadow mode and look, or leave out --max-newly-refused"
            );
        }
    }
    let newly_refused = replay.result.comparison.map_or(0.0, |comparison| comparison.newly_refused.share);
    if let Some(most) = max_newly_refused.filter(|most| 100.0 * newly_refused > *most) {
        bail!(
            "{} would newly refuse {} of callers, which is more than {most}%",
            file.name,
            review::share_in_words(newly_refused)
        );
    }
    if exit_code { Err(anyhow!("{} differs from the live policy", file.name)) } else { Ok(()) }
}

/// The sign is required, since 0.5 could mean half a percent or half of all.
fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%').or((text == "0").then_some(text)).and_then(|number| number.parse().ok());
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("must be from 0% to 100%, with the percent sign")
}

async fn apply(client: &Client, file: &PolicyFile, comment: Option<String>, force: bool) -> Result<()> {
    let base = file.text.lines().find_map(|line| line.strip_prefix(&origin_line(&client.tenant))?.trim().parse().ok());
    let request = client
        .request(Method::POST, "policy/apply")?
        .query(&ApplyQuery { base, force: Some(force) })
        .query(&PublishQuery { comment });
    let published: Published = file.send(client, request).await?;
    file.report("warning: ", published.warnings);
    if published.changes.is_empty() {
        print(format_args!("No changes: version {} says the same.\n", published.version))
    } else {
        print(format_args!("Published version {}:\n{}", published.version, listing(&published.changes)))
    }
}

fn listing(changes: &[Change]) -> String {
    let line = |change: &Change| {
        let mark = match change.kind {
            ChangeKind::Added => '+',
            ChangeKind::Removed => '-',
            ChangeKind::Changed | ChangeKind::Moved => '~',
        };
        format!("  {mark} {}\n", change.text)
    };
    changes.iter().map(line).collect()
}

/// A valid policy, and the text that it came from.
pub(super) struct PolicyFile {
    name: String,
    text: String,
    pub policy: Policy,
}

impl PolicyFile {
    /// Prints each problem as `FILE:LINE:COLUMN: …`, which editors can jump to.
    pub fn read(path: PathBuf) -> Result<Self> {
        let from_stdin = path.as_os_str() == "-";
        let name = if from_stdin { "<stdin>".into() } else { path.display().to_string() };
        let open = || {
            Ok::<Box<dyn Read>, std::io::Error>(if from_stdin {
                Box::new(std::io::stdin())
            } else {
                Box::new(std::fs::File::open(&path)?)
            })
        };
        let mut bytes = Vec::new();
        open()
            .and_then(|source| source.take(read::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        if bytes.len() > read::MAX_BYTES {
            bail!("{name}: a policy must be at most {} MiB", read::MAX_BYTES >> 20);
        }
        let text = decode_text(&bytes).map_err(|error| anyhow!("{name}: {error}"))?;
        let mut file = Self { name, text, policy: Policy::default() };
        let syntax = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            Syntax::Json
        } else {
            Syntax::Yaml
        };
        let document = read::parse(&file.text, syntax).map_err(|problem| file.invalid(vec![problem]))?;
        file.policy = read::value(&document).map_err(|problems| file.invalid(problems))?;
        Ok(file)
    }

    /// The server knows of problems that a file cannot show, such as a secret that is not stored.
    async fn send<T: DeserializeOwned>(&self, client: &Client, request: reqwest::RequestBuilder) -> Result<T> {
        client.warn_of_expiry().await?;
        match client.send(request.json(&self.policy)).await.map_err(anyhow::Error::downcast::<Refused>) {
            Ok(response) => Ok(response.json().await?),
            Err(Ok(Refused(problem))) if problem.status == 422 => Err(self.invalid(
                problem.errors.into_iter().map(|problem| Problem::new(problem.pointer, problem.detail)).collect(),
            )),
            Err(Ok(refused)) => Err(refused.into()),
            Err(Err(other)) => Err(other),
        }
    }

    fn invalid(&self, problems: Vec<Problem>) -> anyhow::Error {
        self.report("", problems);
        anyhow!("{} is not a valid policy", self.name)
    }

    fn report(&self, kind: &str, problems: Vec<Problem>) {
        for problem in read::locate(&self.text, problems) {
            let place =
                problem.line.zip(problem.column).map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
            eprintln!("{}{place}: {kind}{}", self.name, Problem::new(problem.pointer, problem.detail));
        }
    }
}
