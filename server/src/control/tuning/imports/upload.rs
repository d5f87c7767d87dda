//! A log as it is uploaded, with what the query says about reading it.

use crate::{
    checks::Checks,
    error::{Error, Result},
    http::{Body, Uploads},
};
use analysis::logs::{Hints, LogError, Source};
use api::{LogQuery, MAX_LOG_BYTES};
use std::sync::LazyLock;

static UPLOADS: LazyLock<Uploads> = LazyLock::new(|| Uploads::of_files(MAX_LOG_BYTES));

pub(super) struct Upload {
    pub source: Source,
    pub hints: Hints,
}

impl Upload {
    pub async fn receive(asked: &LogQuery, body: Body) -> Result<Self> {
        let mut checks = Checks::default();
        let name = checks.name("/name", asked.name.as_deref().unwrap_or("the log"));
        let format = asked.format.as_ref().filter(|format| !format.trim().is_empty());
        let fields = asked.fields.iter().flat_map(|fields| fields.split(',')).filter(|field| !field.trim().is_empty());
        let hints = Hints {
            format: format.and_then(|format| checks.passes("/format", format.parse())),
            fields: fields.filter_map(|field| checks.passes("/fields", field.parse())).collect(),
            date_order: asked.date_order,
        };
        checks.finish()?;
        let bytes = UPLOADS.receive(body).await?;
        Ok(Self { source: Source::Bytes { name, bytes }, hints })
    }
}

/// In one paragraph. On a terminal the log's line is indented under the reason, and advice may follow.
pub(super) fn unreadable(error: LogError) -> Error {
    let text = error.to_string();
    let (reason, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let sentence = |line: &str| match line.strip_prefix("    ") {
        Some(quoted) => format!(" The line is `{}`.", quoted.replace('`', "'")),
        None => format!(" {line}"),
    };
    Error::field("", format!("nothing was read: {reason}.{}", String::from_iter(rest.lines().map(sentence))))
}
