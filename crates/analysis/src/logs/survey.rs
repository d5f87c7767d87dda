//! Looks over a source's first lines, and settles what no single line can: whether it is a known log at all,
//! whether a position holds the field that a layout has there, and whether dates begin with the day.

use super::{
    LogError,
    formats::{Kind, Trust},
    recognizer::Recognizer,
    records::{self, Record, Records},
    unread::{Unread, excerpt},
};
use std::collections::VecDeque;

/// The survey ends after so many requests, or else after so many lines.
const REQUESTS: u64 = 200;
const LINES: usize = 1000;
/// It goes on for as long as dates are ambiguous, until it holds this much.
const MAX_HELD_BYTES: usize = 128 << 20;
/// So few odd lines say nothing about a file, however short it is.
const FEW: u64 = 2;

/// Whether the odd ones are too many to be exceptions: over a fifth of all.
fn are_many(odd: u64, ordinary: u64) -> bool {
    odd * 4 > ordinary
}

/// Some lines that were not read, and the first of them.
#[derive(Clone, Default)]
struct Failures {
    count: u64,
    first: Option<String>,
}

impl Failures {
    fn add(&mut self, record: &Record, why: &Unread) {
        self.count += 1;
        self.first.get_or_insert_with(|| format!("line {}: {why}\n    {}", record.line, excerpt(record.text(), 200)));
    }
}

#[derive(Clone, Default)]
struct OfLayout {
    fitting: u64,
    doubtful: Failures,
    /// For each of its slots.
    doubts: Vec<u64>,
}

#[derive(Default)]
struct Survey {
    requests: u64,
    layouts: Vec<OfLayout>,
    ambiguous_dates: Failures,
    /// Lines that seem to hold a request, in no known layout.
    strange: Failures,
    /// Lines that fit a layout, and hold no request.
    noise: u64,
    /// Lines that came near some format.
    faulty: Failures,
    others: Failures,
}

/// Prepares the recognizer, and gives the records back that it has used for that.
pub(super) fn survey(
    name: &str,
    records: &mut Records,
    recognizer: &mut Recognizer,
) -> Result<VecDeque<Record>, LogError> {
    let mut survey = Survey { layouts: vec![OfLayout::default(); recognizer.trust.len()], ..Survey::default() };
    let (mut head, mut held) = (VecDeque::new(), 0);
    let is_unsettled =
        |survey: &Survey, recognizer: &Recognizer| survey.ambiguous_dates.count > 0 && recognizer.times.order.is_none();
    while (survey.requests < REQUESTS && head.len() < LINES)
        || (is_unsettled(&survey, recognizer) && held < MAX_HELD_BYTES)
    {
        let mut record = Record::default();
        if !records.next(&mut record).map_err(|cause| LogError::Unreadable { name: name.into(), cause })? {
            break;
        }
        survey.see(&record, recognizer);
        let is_hopeless = record.is_too_long() && survey.requests == 0;
        held += record.len() + size_of::<Record>();
        head.push_back(record);
        if is_hopeless {
            break;
        }
    }
    if is_unsettled(&survey, recognizer) {
        return Err(LogError::UnclearDates {
            name: name.into(),
            hint: survey.ambiguous_dates.first.unwrap_or_default(),
        });
    }
    survey.conclude(recognizer).map_err(|hint| LogError::UnknownFormat { name: name.into(), hint })?;
    recognizer.rewind();
    Ok(head)
}

impl Survey {
    fn see(&mut self, record: &Record, recognizer: &mut Recognizer) {
        let line = record.text();
        let outcome = match line {
            _ if self.requests == 0 && line.contains('\r') => {
                Err(Unread::Invalid("its lines end in a bare carriage return, not a line feed".into()))
            }
            _ if record.is_too_long() => Err(Unread::Invalid(records::too_long())),
            _ => recognizer.read(line, |logged, way| (way.kind, logged.entry.doubts)),
        };
        match outcome {
            Ok((kind, doubts)) => {
                self.requests += 1;
                if let Kind::Layout(nth) = kind {
                    self.layouts[nth].add(doubts);
                }
            }
            Err(Unread::Blank) => {}
            Err(why @ (Unread::AmbiguousDate(_) | Unread::ContraryDate(_))) => {
                self.requests += 1;
                self.ambiguous_dates.add(record, &why);
            }
            Err(why @ Unread::Doubtful { layout, .. }) => self.layouts[layout].doubtful.add(record, &why),
            Err(why @ (Unread::Misfit | Unread::NoPeer)) if seems_a_request(line) => self.strange.add(record, &why),
            Err(why @ Unread::Misfit) => self.others.add(record, &why),
            Err(why) => {
                self.noise += u64::from(matches!(why, Unread::NoRequest));
                self.faulty.add(record, &why);
            }
        }
    }

    /// Fails if the file has no request, or if so many are unread that the rest would mislead.
    fn conclude(self, recognizer: &mut Recognizer) -> Result<(), String> {
        let (mut unread, mut doubted) = (self.strange.count, None);
        for (seen, trust) in self.layouts.into_iter().zip(&mut recognizer.trust) {
            let slots = seen.doubts.iter().position(|doubts| are_many(*doubts, seen.fitting - doubts));
            let is_borne_out = seen.fitting > 0 && !are_many(seen.doubtful.count, seen.fitting);
            *trust = Trust { doubtful_lines: trust.doubtful_lines || is_borne_out, slots: slots.unwrap_or(usize::MAX) };
            if !is_borne_out {
                unread += seen.doubtful.count;
                doubted = doubted.or(seen.doubtful.first);
            }
        }
        let is_chosen = recognizer.formats.is_chosen;
        let is_partial = !is_chosen && unread > FEW && are_many(unread, self.requests);
        let is_only_noise = self.noise == self.faulty.count && unread + self.others.count == 0;
        if (self.requests > 0 && !is_partial) || (is_only_noise && recognizer.formats.has_many_sources) {
            return Ok(());
        }
        let advice = match (is_chosen, self.requests) {
            (true, _) => "No line fits the format that was given.".into(),
            (false, 0) => ADVICE.into(),
            (false, _) => format!("Only some of its requests can be read. {ADVICE}"),
        };
        let advised = |first: String| format!("{first}\n{advice}");
        // A faulty line's reason says what to do about it.
        let first = doubted.or(self.strange.first).map(advised).or(self.faulty.first);
        first.or(self.others.first.map(advised)).map_or(Ok(()), Err)
    }
}

const ADVICE: &str = "Give --format with the server's log_format or LogFormat line, or with a built-in layout's name.";

impl OfLayout {
    fn add(&mut self, doubts: u64) {
        self.fitting += 1;
        self.doubts.resize(u64::BITS as usize, 0);
        self.doubts.iter_mut().enumerate().for_each(|(slot, count)| *count += doubts >> slot & 1);
    }
}

/// nginx's error log, which shares a container's output, quotes requests too.
fn seems_a_request(line: &str) -> bool {
    line.contains(" HTTP/") && !line.contains(", request: \"")
}
