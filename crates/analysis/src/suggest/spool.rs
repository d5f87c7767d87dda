//! Keeps samples in a temporary file, since standard input cannot be read twice.

use policy::Sample;
use std::{
    io::{self, Read, Seek, SeekFrom, Write},
    sync::mpsc,
    thread,
};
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
    open: Vec<u8>,
    samples: u64,
    /// The first, which `read_from` reports.
    failure: Option<io::Error>,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: SpooledTempFile::new(MOST_IN_MEMORY),
            blocks: Vec::new(),
            open: Vec::new(),
            samples: 0,
            failure: None,
        }
    }

    pub fn len(&self) -> u64 {
        self.samples
    }

    pub fn push(&mut self, sample: &Sample) {
        self.open = postcard::to_extend(sample, std::mem::take(&mut self.open)).expect("a sample is text and numbers");
        self.samples += 1;
        if self.samples.is_multiple_of(BLOCK_SAMPLES) {
            self.failure = self.failure.take().or_else(|| self.close_block().err());
            self.open.clear();
        }
    }

    fn close_block(&mut self) -> io::Result<()> {
        let packed = zstd::bulk::compress(&self.open, LEVEL)?;
        self.blocks.push(packed.len() as u64);
        self.file.write_all(&packed)
    }

    /// Hands over the samples from the nth on, while another thread unpacks ahead.
    pub fn read_from(mut self, first: u64, mut see: impl FnMut(&Sample)) -> io::Result<()> {
        self.failure.take().map_or_else(|| self.close_block(), Err)?;
        let (passed, wanted) = self.blocks.split_at((first / BLOCK_SAMPLES) as usize);
        self.file.seek(SeekFrom::Start(passed.iter().sum()))?;
        let (sender, blocks) = mpsc::sync_channel(4);
        // Memory is freed fastest by the thread that allocated it.
        let (give_back, spent) = mpsc::channel();
        thread::scope(|scope| {
            let file = &mut self.file;
            let unpacking = scope.spawn(move || {
                for length in wanted {
                    _ = sender.send(unpacked(file.take(*length))?);
                    spent.try_iter().for_each(drop);
                }
                Ok(())
            });
            let mut early = (first % BLOCK_SAMPLES) as usize;
            for block in blocks {
                block.iter().skip(std::mem::take(&mut early)).for_each(&mut see);
                _ = give_back.send(block);
            }
            unpacking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn unpacked(packed: impl Read) -> io::Result<Vec<Sample>> {
    let (plain, mut samples) = (zstd::decode_all(packed)?, Vec::new());
    let mut rest = &plain[..];
    while !rest.is_empty() {
        let sample;
        (sample, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
        samples.push(sample);
    }
    Ok(samples)
}
