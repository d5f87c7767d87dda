//! The log formats. Each only finds a line's fields; [`Entry`] makes sense of them.

mod json;
mod spaced;
mod table;

use super::{entry::Entry, fields::Names};
use table::Table;

pub(super) enum Format {
    Combined,
    LoadBalancer,
    Json,
    Table(Box<Table>),
}

impl Format {
    pub fn resembled_by(line: &str, names: &Names) -> Option<Self> {
        if line.trim_ascii_start().starts_with('{') {
            Some(Self::Json)
        } else if spaced::combined(line, &mut Entry::default()).is_some() {
            Some(Self::Combined)
        } else if spaced::load_balancer(line, &mut Entry::default()).is_some() {
            Some(Self::LoadBalancer)
        } else {
            Table::headed_by(line, names).map(|table| Self::Table(table.into()))
        }
    }

    /// Fills in the entry, and says whether the line was meant to be one.
    pub fn read<'a>(&'a mut self, line: &'a str, names: &'a Names, entry: &mut Entry<'a>) -> Result<bool, String> {
        match self {
            Self::Combined => spaced::combined(line, entry).ok_or("it is not in the common or combined format")??,
            Self::LoadBalancer => spaced::load_balancer(line, entry).ok_or("it is not in the ALB format")??,
            Self::Json => json::read(line, names, entry)?,
            Self::Table(table) => return table.read(line, entry),
        }
        Ok(true)
    }
}
