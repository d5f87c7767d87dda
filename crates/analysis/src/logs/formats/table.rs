//! CSV with a header. A record is one line, so that a stray quote spoils that line alone.

use crate::logs::{
    entry::Entry,
    fields::{Names, Ranked, plain},
};
use csv_core::ReaderBuilder;

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(in crate::logs) struct Table {
    header: String,
    columns: Vec<Option<Ranked>>,
    cells: Cells,
}

impl Table {
    /// A header is a line in which some delimiter sets off at least two known names.
    pub fn headed_by(line: &str, names: &Names) -> Option<Self> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut cells = Cells::new(delimiter);
            let columns: Vec<_> =
                cells.of(line).map(|name| names.get(&plain(name).collect::<String>()).cloned()).collect();
            (columns.iter().flatten().count() >= 2).then(|| Self { header: line.into(), columns, cells })
        })
    }

    /// The header, which comes again where files were joined, and rows of empty cells are no entries.
    pub fn read<'a>(&'a mut self, line: &str, entry: &mut Entry<'a>) -> Result<bool, String> {
        let cells = self.cells.of(line);
        let Some(filled) = cells.clone().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty()).last() else {
            return Ok(false);
        };
        // An unquoted delimiter has shifted the cells, and some would be read as the wrong field.
        if filled.0 >= self.columns.len() {
            return Err(format!("it has more cells than the header's {}", self.columns.len()));
        }
        for (column, cell) in self.columns.iter().zip(cells) {
            if let Some(field) = column {
                entry.set_named(field, cell.into());
            }
        }
        Ok(line != self.header)
    }
}

struct Cells {
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Cells {
    fn new(delimiter: u8) -> Self {
        Self { parser: ReaderBuilder::new().delimiter(delimiter).build(), text: Vec::new(), ends: Vec::new() }
    }

    fn of<'a>(&'a mut self, line: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.parser.reset();
        self.text.resize(line.len() + 1, 0);
        self.ends.resize(line.len() + 2, 0);
        let (_, _, written, ended) = self.parser.read_record(line.as_bytes(), &mut self.text, &mut self.ends);
        // No more input is how the parser learns that the record is complete.
        let (.., last) = self.parser.read_record(&[], &mut self.text[written..], &mut self.ends[ended..]);
        let (text, ends) = (&self.text, &self.ends[..ended + last]);
        let starts = std::iter::once(&0).chain(ends);
        starts.zip(ends).map(|(start, end)| str::from_utf8(&text[*start..*end]).unwrap_or_default())
    }
}
