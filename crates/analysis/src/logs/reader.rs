//! Reads one source line by line, and keeps account of the lines that it cannot use.

use super::{LogError, Source, entry::Entry, fields::Names, formats::Format, time::Times};
use api::{LogSummary, SkippedLine};
use policy::{Rules, Sample};
use std::{
    io::{self, BufRead, Read},
    sync::{Arc, atomic::AtomicU64},
};

const MAX_LINE_BYTES: usize = 1 << 16;
/// A source that has given no request by this line is in an unknown format.
const MAX_PREAMBLE_LINES: u64 = 1000;
const MAX_EXAMPLES: usize = 5;
const EXAMPLE_CHARS: usize = 120;
const FORMATS: &str = "expected a common or combined log, JSON lines, an AWS ALB log, or CSV with a header";

pub(super) struct Reader {
    name: String,
    text: Box<dyn BufRead + Send>,
    line_number: u64,
    /// These are still parsed, since one of them may be a header.
    known_lines: u64,
    format: Option<Format>,
    times: Times,
    gave_a_request: bool,
    /// Why the first line that resembled some format could not be read.
    hint: Option<String>,
    skipped_a_line: bool,
}

impl Reader {
    pub fn open(source: &Source, known_lines: u64, bytes_read: Arc<AtomicU64>) -> Result<Self, LogError> {
        let name = source.name();
        let text = source.text(bytes_read).map_err(|cause| LogError::Unreadable { name: name.clone(), cause })?;
        let (line_number, format, times, gave_a_request, hint, skipped_a_line) = Default::default();
        Ok(Self { name, text, known_lines, line_number, format, times, gave_a_request, hint, skipped_a_line })
    }

    /// Reads on until `keep` has had so many samples, and says whether the source may have more.
    pub fn read(
        &mut self,
        wanted: usize,
        rules: &Rules,
        names: &Names,
        summary: &mut LogSummary,
        mut keep: impl FnMut(Sample) -> Result<(), String>,
    ) -> Result<bool, LogError> {
        let (mut bytes, enough) = (Vec::new(), summary.requests + wanted as u64);
        while summary.requests < enough {
            if !self.next_line(&mut bytes).map_err(|cause| LogError::Unreadable { name: self.name.clone(), cause })? {
                let is_unknown = self.skipped_a_line && !self.gave_a_request;
                return if is_unknown { Err(self.unknown_format()) } else { Ok(false) };
            }
            let line = str::from_utf8(&bytes).unwrap_or_default().trim_ascii_end();
            let outcome = if bytes.len() > MAX_LINE_BYTES {
                Err(format!("it is longer than {} KiB", MAX_LINE_BYTES >> 10))
            } else {
                let sample = self.sample(line, rules, names, summary);
                sample.and_then(|sample| sample.filter(|_| self.is_new()).map(&mut keep).transpose())
            };
            match outcome {
                Ok(None) => {}
                Ok(Some(())) => summary.requests += 1,
                Err(reason) => self.skip(line, reason, summary),
            }
            if !self.gave_a_request && (self.line_number > MAX_PREAMBLE_LINES || bytes.len() > MAX_LINE_BYTES) {
                return Err(self.unknown_format());
            }
        }
        Ok(true)
    }

    /// Of a line that is too long, keeps only enough to tell.
    fn next_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<bool> {
        bytes.clear();
        self.line_number += 1;
        self.text.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', bytes)?;
        if self.gave_a_request && bytes.len() > MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
            self.text.skip_until(b'\n')?;
        }
        Ok(!bytes.is_empty())
    }

    /// `None` for a blank line or a header.
    fn sample(
        &mut self,
        line: &str,
        rules: &Rules,
        names: &Names,
        summary: &mut LogSummary,
    ) -> Result<Option<Sample>, String> {
        if line.is_empty() {
            return Ok(None);
        }
        if !self.gave_a_request && line.contains('\r') {
            return Err(self.hint.insert("its lines end in a bare carriage return, not a line feed".into()).clone());
        }
        // Until a format has given a request, what looked like it may have been a title.
        if !self.gave_a_request
            && let Some(format) = Format::resembled_by(line, names)
        {
            self.format = Some(format);
        }
        let format = self.format.as_mut().ok_or("it is in no known format")?;
        let mut entry = Entry::default();
        if !format.read(line, names, &mut entry)? {
            return Ok(None);
        }
        let sample = entry.sample(rules, &mut self.times, summary)?;
        self.gave_a_request = true;
        Ok(Some(sample))
    }

    fn skip(&mut self, line: &str, reason: String, summary: &mut LogSummary) {
        self.skipped_a_line = true;
        if self.format.is_some() && self.hint.is_none() {
            self.hint = Some(format!("line {}: {reason}", self.line_number));
        }
        summary.skipped += u64::from(self.is_new());
        if self.is_new() && summary.first_skipped.len() < MAX_EXAMPLES {
            let text = line.chars().take(EXAMPLE_CHARS).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
            summary.first_skipped.push(SkippedLine { file: self.name.clone(), line: self.line_number, reason, text });
        }
    }

    fn is_new(&self) -> bool {
        self.line_number > self.known_lines
    }

    fn unknown_format(&mut self) -> LogError {
        LogError::UnknownFormat { name: self.name.clone(), hint: self.hint.take().unwrap_or_else(|| FORMATS.into()) }
    }
}
