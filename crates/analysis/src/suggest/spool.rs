//! Keeps samples in a temporary file, since standard input cannot be read twice.

use crate::batch::{Batch, read_ahead};
use policy::Sample;
use std::io::{self, Read, Seek, SeekFrom, Write};
use tempfile::SpooledTempFile;

const BLOCK_SAMPLES: u64 = 4_096;
const MOST_IN_MEMORY: usize = 8 << 20;
/// The fastest that still shrinks a log several times.
const LEVEL: i32 = -1;

#[derive(Debug)]
pub(super) struct Spool {
    file: SpooledTempFile,
    /// Each block's packed length.
    blocks: Vec<u64>,
    open: Batch,
    samples: u64,
    /// The first, which `read_from` reports.
    failure: Option<io::Error>,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: SpooledTempFile::new(MOST_IN_MEMORY),
            blocks: Vec::new(),
            open: Batch::default(),
            samples: 0,
            failure: None,
        }
    }

    pub fn len(&self) -> u64 {
        self.samples
    }

    pub fn push(&mut self, sample: &Sample) {
        self.open.push(sample);
        self.samples += 1;
        if self.samples.is_multiple_of(BLOCK_SAMPLES) {
            let failure = self.close_block().err();
            self.failure = self.failure.take().or(failure);
        }
    }

    fn close_block(&mut self) -> io::Result<()> {
        let plain = postcard::to_stdvec(&std::mem::take(&mut self.open)).map_err(io::Error::other)?;
        let packed = zstd::bulk::compress(&plain, LEVEL)?;
        self.blocks.push(packed.len() as u64);
        self.file.write_all(&packed)
    }

    /// Hands over the samples from the nth on, while another thread unpacks ahead.
    pub fn read_from(mut self, first: u64, mut see: impl FnMut(&Sample)) -> io::Result<()> {
        self.failure.take().map_or_else(|| self.close_block(), Err)?;
        let (passed, wanted) = self.blocks.split_at((first / BLOCK_SAMPLES) as usize);
        self.file.seek(SeekFrom::Start(passed.iter().sum()))?;
        let (mut lengths, mut early) = (wanted.iter(), (first % BLOCK_SAMPLES) as usize);
        let next_block = || {
            let Some(length) = lengths.next() else { return Ok(Vec::new()) };
            let plain = zstd::decode_all((&mut self.file).take(*length))?;
            let mut block: Batch = postcard::from_bytes(&plain).map_err(io::Error::other)?;
            block.remove_first(std::mem::take(&mut early));
            Ok(vec![block])
        };
        read_ahead(next_block, |samples| samples.iter().for_each(&mut see))
    }
}
