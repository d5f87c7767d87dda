//! What collectors put around a server's line.

use policy::parse_address;
use std::borrow::Cow;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wrapping {
    /// `Mar  4 10:00:05 web1 nginx[77]: `, also with an ISO time or after RFC 5424. journalctl and Heroku write it too.
    Syslog,
    /// `2026-03-04T10:00:05Z stdout F `
    Kubernetes,
    /// `2026-03-04T10:00:05Z `, from `docker logs -t` or `kubectl logs --timestamps`.
    Timestamp,
    /// `web-1  | `
    Compose,
    /// `[pod/web-1/nginx] `
    Pod,
    /// `{"log": "…"}` from Docker, `MESSAGE` from journald, or a log shipper's `message`.
    Json,
}

pub(super) struct Unwrapped<'a> {
    pub message: Cow<'a, str>,
    /// The collector's time, if it is a whole one.
    pub stamp: Option<Cow<'a, str>>,
}

impl Wrapping {
    /// The more particular come first.
    pub const ALL: [Self; 6] = [Self::Json, Self::Kubernetes, Self::Syslog, Self::Timestamp, Self::Compose, Self::Pod];

    pub fn name(self) -> &'static str {
        match self {
            Self::Syslog => "syslog",
            Self::Kubernetes => "Kubernetes' container log",
            Self::Timestamp => "lines with a collector's time",
            Self::Compose => "Compose's output",
            Self::Pod => "kubectl's output",
            Self::Json => "a collector's JSON",
        }
    }

    pub fn take_off(self, line: &str) -> Option<Unwrapped<'_>> {
        let (stamp, message) = match self {
            Self::Syslog => syslog(line)?,
            Self::Kubernetes => {
                let (stamp, rest) = stamped(line)?;
                let rest = rest.strip_prefix("stdout ").or_else(|| rest.strip_prefix("stderr "))?;
                (Some(stamp), rest.strip_prefix("F ").or_else(|| rest.strip_prefix("P "))?)
            }
            Self::Timestamp => stamped(line).map(|(stamp, rest)| (Some(stamp), rest))?,
            Self::Compose => (None, compose(line)?),
            Self::Pod => (None, line.strip_prefix("[pod/")?.split_once("] ")?.1),
            Self::Json => return json(line),
        };
        Some(Unwrapped { message: message.into(), stamp: stamp.map(Cow::from) })
    }
}

impl<'a> Unwrapped<'a> {
    pub fn bare(line: &'a str) -> Self {
        Self { message: line.into(), stamp: None }
    }

    /// The inner time counts, which is nearer to the request.
    pub fn without(self, wrapping: Wrapping) -> Option<Self> {
        let Unwrapped { message, stamp } = match self.message {
            Cow::Borrowed(line) => wrapping.take_off(line)?,
            Cow::Owned(line) => {
                let Unwrapped { message, stamp } = wrapping.take_off(&line)?;
                Unwrapped { message: message.into_owned().into(), stamp: stamp.map(|stamp| stamp.into_owned().into()) }
            }
        };
        Some(Self { message, stamp: stamp.or(self.stamp) })
    }
}

/// The first word, and what follows the spaces after it.
fn word(text: &str) -> Option<(&str, &str)> {
    text.split_once(' ').map(|(word, rest)| (word, rest.trim_start_matches(' ')))
}

fn stamped(line: &str) -> Option<(&str, &str)> {
    word(line).filter(|(stamp, _)| matches!(stamp.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]))
}

fn syslog(line: &str) -> Option<(Option<&str>, &str)> {
    let prioritized = line.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    let line = prioritized.map_or(line, |(_, rest)| rest);
    if let Some(rest) = line.strip_prefix("1 ").filter(|_| prioritized.is_some()) {
        return rfc_5424(rest);
    }
    let (stamp, rest) = match stamped(line) {
        Some((stamp, rest)) => (Some(stamp), rest),
        None => {
            let (_, rest) = word(line).filter(|(month, _)| MONTHS.contains(month))?;
            (None, word(word(rest)?.1).filter(|(clock, _)| clock.contains(':'))?.1)
        }
    };
    // The host's name may be missing, but not the program's.
    let is_a_tag = |word: &str| word.ends_with(':') && !word.ends_with("::");
    let (first, rest) = word(rest)?;
    let message = if is_a_tag(first) { rest } else { word(rest).filter(|(second, _)| is_a_tag(second))?.1 };
    Some((stamp, message))
}

/// `time host program process message-id [structured data] message`
fn rfc_5424(line: &str) -> Option<(Option<&str>, &str)> {
    let (stamp, rest) = stamped(line)?;
    let rest = rest.splitn(5, ' ').nth(4)?;
    let message = match rest.split_once("\"] ") {
        Some((data, message)) if data.starts_with('[') && data.contains("=\"") => message,
        // Heroku's drains leave out even the dash.
        _ => rest.strip_prefix("- ").unwrap_or(rest),
    };
    Some((Some(stamp), message.trim_start_matches('\u{feff}')))
}

fn compose(line: &str) -> Option<&str> {
    let (service, rest) = word(line)?;
    let rest = rest.strip_prefix('|').filter(|_| parse_address(service).is_none())?;
    // On a terminal the service's name is coloured.
    rest.trim_start_matches("\u{1b}[0m").strip_prefix(' ').map(|message| message.trim_start_matches("\u{1b}[0m"))
}

#[derive(serde::Deserialize)]
struct Collected {
    log: Option<String>,
    #[serde(rename = "MESSAGE", alias = "textPayload")]
    payload: Option<String>,
    message: Option<String>,
    time: Option<serde_json::Value>,
    #[serde(rename = "__REALTIME_TIMESTAMP", alias = "@timestamp")]
    received: Option<serde_json::Value>,
    timestamp: Option<serde_json::Value>,
}

fn json(line: &str) -> Option<Unwrapped<'static>> {
    let object = Some(line).filter(|line| line.starts_with('{'))?;
    let Collected { log, payload, message, time, received, timestamp } = serde_json::from_str(object).ok()?;
    let mut message = log.or(payload).or(message)?;
    message.truncate(message.trim_ascii_end().len());
    let stamp = time.or(received).or(timestamp).map(|stamp| match stamp {
        serde_json::Value::String(text) => text.into(),
        number => number.to_string().into(),
    });
    Some(Unwrapped { message: message.into(), stamp })
}
