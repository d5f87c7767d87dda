//! A source's text in records: its lines, or the objects of a JSON array or of indented JSON.

use std::io::{self, BufRead, Cursor, Read};

const MAX_BYTES: usize = 1 << 16;
/// Enough to tell JSON that spans lines.
const PEEK_BYTES: u64 = 256;

#[derive(Default)]
pub(super) struct Record {
    /// The line on which it begins.
    pub line: u64,
    /// Of one that is too long, only enough to tell.
    bytes: Vec<u8>,
}

impl Record {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap_or_default().trim_ascii_end()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_too_long(&self) -> bool {
        self.len() > MAX_BYTES
    }
}

pub(super) struct Records {
    text: Box<dyn BufRead + Send>,
    is_by_object: bool,
    lines_ended: u64,
    /// The last line was too long. Its end is sought only on demand, since it may have none.
    is_within_a_line: bool,
}

impl Records {
    pub fn new(mut text: Box<dyn BufRead + Send>) -> io::Result<Self> {
        let mut start = Vec::new();
        text.by_ref().take(PEEK_BYTES).read_to_end(&mut start)?;
        let is_by_object = match start.trim_ascii_start() {
            [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b']', ..]),
            other => matches!(other, [b'{', b'\n' | b'\r', ..]),
        };
        let text = Box::new(Cursor::new(start).chain(text));
        Ok(Self { text, is_by_object, lines_ended: 0, is_within_a_line: false })
    }

    /// Overwrites the record, and says whether there was another.
    pub fn next(&mut self, record: &mut Record) -> io::Result<bool> {
        record.bytes.clear();
        if self.is_by_object { self.next_object(record) } else { self.next_line(record) }?;
        Ok(!record.bytes.is_empty())
    }

    fn next_line(&mut self, record: &mut Record) -> io::Result<()> {
        if self.is_within_a_line {
            self.text.skip_until(b'\n')?;
        }
        // Most lines lie whole in the buffer, where their end is found several times faster.
        let buffer = self.text.fill_buf()?;
        match memchr::memchr(b'\n', buffer) {
            Some(end) => {
                record.bytes.extend(&buffer[..=end]);
                self.text.consume(end + 1);
            }
            None => _ = self.text.by_ref().take(MAX_BYTES as u64 + 1).read_until(b'\n', &mut record.bytes)?,
        }
        self.is_within_a_line = record.is_too_long() && !record.bytes.ends_with(b"\n");
        self.lines_ended += 1;
        record.line = self.lines_ended;
        Ok(())
    }

    /// Only finds where an object ends, so that a broken one spoils no other. Stray text ends with its line.
    fn next_object(&mut self, record: &mut Record) -> io::Result<()> {
        let mut nesting = Nesting::default();
        loop {
            let buffer = self.text.fill_buf()?;
            let end = buffer.iter().position(|&byte| {
                self.lines_ended += u64::from(byte == b'\n');
                if record.bytes.is_empty() {
                    if byte.is_ascii_whitespace() || b"[],".contains(&byte) {
                        return false;
                    }
                    record.line = self.lines_ended + 1;
                }
                let is_indentation = byte == b' ' && !nesting.in_string && record.bytes.ends_with(b" ");
                if !record.is_too_long() && !is_indentation {
                    record.bytes.push(if matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
                }
                nesting.ends_with(byte)
            });
            let used = end.map_or(buffer.len(), |last| last + 1);
            self.text.consume(used);
            if end.is_some() || used == 0 {
                return Ok(());
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaping: bool,
}

impl Nesting {
    /// Takes the next byte, and says whether that completes the record.
    fn ends_with(&mut self, byte: u8) -> bool {
        let is_escaped = std::mem::take(&mut self.escaping);
        match byte {
            b'\n' => self.in_string = false,
            _ if is_escaped => {}
            b'"' => self.in_string = !self.in_string,
            b'\\' => self.escaping = true,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.depth == 0 && (byte == b'\n' || (byte == b'}' && !self.in_string))
    }
}

pub(super) fn too_long() -> String {
    format!("it is longer than {} KiB", MAX_BYTES >> 10)
}
