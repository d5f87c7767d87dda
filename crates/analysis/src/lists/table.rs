//! Lines and tables: Tor, FireHOL, Spamhaus, Cloudflare, and CSV.
//!
//! A row holds one entry, or the two ends of a range, in whichever columns. Where two addresses
//! might be something else, the file is refused: a wrong guess would block all that lie between.

use super::{
    Found, NotAList, cell,
    heading::{Column, Heading},
    quoted,
};
use csv::{ReaderBuilder, StringRecord};
use ipnet::{IpNet, ip_mask_to_prefix};
use policy::{Entry, Subject};
use smallvec::SmallVec;
use std::net::IpAddr;

/// The last wins a tie.
const DELIMITERS: [char; 4] = ['|', ',', ';', '\t'];
/// The lines of Tor's `exit-addresses` that say nothing of addresses.
const TOR_FIELDS: [&str; 4] = ["ExitNode ", "Published ", "LastStatus ", "Downloaded "];
/// More rows of words than this above the first entry are something else, such as host names.
const MAX_TITLES: u64 = 20;
/// A row is held whole, and its cells take many times its size.
const MAX_ROW_BYTES: usize = 4 << 20;
/// More than two `/8`s between two addresses is rarely meant.
const WIDEST_PAIR: u32 = 1 << 25;

/// Each entry of a row, with its column.
type Cells = SmallVec<[(usize, Entry); 2]>;

pub(super) fn read(text: &str, found: &mut Found) -> Result<(), NotAList> {
    let too_long = || NotAList(format!("a row is longer than {} MiB; give each entry a row", MAX_ROW_BYTES >> 20));
    let lines = text.lines().flat_map(|line| line.split('\r'));
    if lines.clone().any(|line| line.len() > MAX_ROW_BYTES) {
        return Err(too_long());
    }
    // Comments are blanked first, since a quote in one would swallow the lines after it.
    let text: String = lines.flat_map(|line| [if is_comment(line) { " " } else { line }, " \n"]).collect();
    let mut rows =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter(&text)).from_reader(text.as_bytes());
    let (mut table, mut row) = (
        Table { found, heading: Heading::default(), titles: 0, pair_columns: None, has_series: false },
        StringRecord::new(),
    );
    while rows.read_record(&mut row).map_err(|error| NotAList(format!("it cannot be read as CSV: {error}")))? {
        // Quotes can join lines into one row.
        if row.as_slice().len() > MAX_ROW_BYTES {
            return Err(too_long());
        }
        let line = row.position().map_or(0, |position| position.line());
        table.take(line, &row).map_err(|NotAList(reason)| NotAList(format!("at line {line}, {reason}")))?;
    }
    Ok(())
}

/// `;192.0.2.1` is a row with an empty first cell, and `; 192.0.2.1` a comment.
fn is_comment(line: &str) -> bool {
    let line = line.trim_start().trim_start_matches('"');
    let is_row = |rest: &str| !rest.starts_with(' ') && rest.split(';').any(|own| cell::entry(own).is_some());
    ["#", "//"].iter().chain(&TOR_FIELDS).any(|start| line.starts_with(start))
        || line.strip_prefix(';').is_some_and(|rest| !is_row(rest))
}

/// The one that sets most entries apart in the first lines.
fn delimiter(text: &str) -> u8 {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).take(200).collect();
    let entries_between = |delimiter: &char| {
        let parted = lines.iter().filter(|line| line.contains(*delimiter));
        parted.flat_map(|line| line.split(*delimiter)).filter_map(cell::entry).count()
    };
    DELIMITERS.into_iter().max_by_key(entries_between).filter(|best| entries_between(best) > 0).unwrap_or(',') as u8
}

struct Table<'a> {
    found: &'a mut Found,
    /// The last row of words before the first entry.
    heading: Heading,
    titles: u64,
    /// Where the last pair of addresses stood.
    pair_columns: Option<[usize; 2]>,
    /// Some row was a series of three or more addresses.
    has_series: bool,
}

impl Table<'_> {
    fn take(&mut self, line: u64, row: &StringRecord) -> Result<(), NotAList> {
        let mut filled = row.iter().map(cell::bare).filter(|own| !own.is_empty());
        let Some(first) = filled.clone().next() else { return Ok(()) };
        let mut swallowed = row.iter().flat_map(|own| own.lines().skip(1)).flat_map(|own| own.split(DELIMITERS));
        if swallowed.any(|own| cell::entry(own).is_some()) {
            return Err(NotAList("a quoted cell runs over lines with addresses; give each entry a row".into()));
        }
        let cells = entries_in(row);
        // Half of a range must not pass for the whole.
        let broken = filled.find(|own| cell::resembles_an_address(own) && cell::leading_entries(own).is_empty());
        let mut ends = self.pair_columns.into_iter().flatten().filter_map(|column| row.get(column)).map(cell::bare);
        let is_mangled =
            |own: &&str| own.starts_with(|c: char| c.is_ascii_digit()) && cell::leading_entries(own).is_empty();
        if let Some(broken) = broken.or_else(|| ends.find(is_mangled)) {
            self.found.skip(Some(line), broken, &cell::fault(broken));
        } else if !cells.is_empty() {
            for entry in self.entries(row, cells)? {
                self.found.add(Some(line), entry);
            }
        } else if self.found.entries.is_empty() && self.titles < MAX_TITLES {
            (self.heading, self.titles) = (Heading::new(row), self.titles + 1);
        } else if *row != self.heading.row {
            self.found.skip(Some(line), first, &cell::fault(first));
        }
        Ok(())
    }

    fn entries(&mut self, row: &StringRecord, cells: Cells) -> Result<SmallVec<[Entry; 2]>, NotAList> {
        let addresses: SmallVec<[(usize, IpAddr); 2]> =
            cells.iter().filter_map(|(column, entry)| Some((*column, cell::lone_address(entry)?))).collect();
        let joined = match addresses[..] {
            [(_, address)] if cells.len() == 1 => self.prefix_length(row).map(|length| network(address, length)),
            [first, second] if cells.len() == 2 => Some(self.pair(first, second)),
            [_, _, _, ..] => {
                self.has_series = true;
                None
            }
            _ => None,
        };
        if self.has_series && (self.pair_columns.is_some() || self.heading.columns.len() > 2) {
            return Err(NotAList("it is unclear which addresses are ranges; give each entry or range a row".into()));
        }
        Ok(joined
            .transpose()?
            .map_or_else(|| cells.into_iter().map(|(_, entry)| entry).collect(), |one| [one].into_iter().collect()))
    }

    fn pair(&mut self, (left, a): (usize, IpAddr), (right, b): (usize, IpAddr)) -> Result<Entry, NotAList> {
        if let (IpAddr::V4(mask), Ok(length)) = (b, ip_mask_to_prefix(b))
            && mask.octets()[0] == 255
            && matches!(a, IpAddr::V4(start) if start.octets()[0] < 224)
        {
            return network(a, length);
        }
        self.pair_columns = Some([left, right]);
        let columns = [left, right].map(|column| self.heading.column(column));
        let (first, last) = match Some(columns).filter(|own| left != right && !own.contains(&Column::Untitled)) {
            Some([Column::Start | Column::Address, Column::End]) => (a, b),
            Some([Column::End, Column::Start | Column::Address]) => (b, a),
            Some(_) => {
                let [one, other] = [left, right].map(|column| quoted(cell::bare(&self.heading.row[column])));
                return Err(NotAList(format!(
                    "both {one} and {other} hold addresses; name them `first` and `last` if they are a range, or \
                     delete one"
                )));
            }
            None if are_far_apart(a, b) => {
                return Err(NotAList(format!(
                    "{a} and {b} are far apart; give each a row, or head the columns `first` and `last` if they are \
                     a range"
                )));
            }
            None => (a, b),
        };
        if first > last || first.is_ipv4() != last.is_ipv4() {
            return Err(NotAList(format!("{first} to {last} is not a range; put the lower first, or give each a row")));
        }
        Ok(Entry::Range(first, last))
    }

    fn prefix_length(&self, row: &StringRecord) -> Option<u8> {
        let mut named = self.heading.columns.iter().zip(row).filter(|(column, _)| **column == Column::PrefixLength);
        named.find_map(|(_, own)| cell::bare(own).trim_start_matches('/').trim_end_matches(".0").parse().ok())
    }
}

/// The first cell may be a feed's line, with words after its entry. In the others, words are remarks.
fn entries_in(row: &StringRecord) -> Cells {
    let mut cells = Cells::new();
    for (column, own) in row.iter().enumerate() {
        let own = cell::bare(own);
        if column > 0 {
            cells.extend(cell::entry(own).map(|entry| (column, entry)));
            continue;
        }
        let (text, has_comment) = cell::before_comment(own.strip_prefix("ExitAddress ").unwrap_or(own));
        cells.extend(cell::leading_entries(text).into_iter().map(|entry| (column, entry)));
        if has_comment && !cells.is_empty() {
            break;
        }
    }
    cells
}

fn network(address: IpAddr, length: u8) -> Result<Entry, NotAList> {
    let network = IpNet::new(address, length).map_err(|_| NotAList(format!("{address}/{length} is not a network")))?;
    Ok(Entry::Subject(Subject::Network(network.trunc())))
}

fn are_far_apart(a: IpAddr, b: IpAddr) -> bool {
    matches!((a, b), (IpAddr::V4(a), IpAddr::V4(b)) if a.to_bits().abs_diff(b.to_bits()) >= WIDEST_PAIR)
}
