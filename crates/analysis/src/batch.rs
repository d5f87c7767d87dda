//! Samples in bulk, and the thread that makes them ahead of their use.

use policy::{Micros, Outcome, Sample};
use serde::{Deserialize, Serialize};
use std::{hint::black_box, net::IpAddr, sync::mpsc, thread};

/// So many results of [`read_ahead`]'s source may wait to be seen.
const MOST_AHEAD: usize = 16;
/// So many samples are handed over at a time, and still fit the fastest cache.
const CHUNK_SAMPLES: usize = 24;
const CACHE_LINE_BYTES: usize = 64;

/// Samples whose texts share one string. As [`Sample`]s they would take twice the memory, in pieces that
/// have all left the cache by the time that they are used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    rows: Vec<Row>,
    text: String,
    /// Of each piece of the text.
    lengths: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Row {
    at: Micros,
    address: IpAddr,
    cost: u64,
    outcome: Outcome,
    /// Its places in the text, and among the lengths.
    first_byte: usize,
    first_piece: usize,
    /// Whether it has a host, a user and a refusing rule.
    has: [bool; 3],
    headers: u32,
    attributes: u32,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn push(&mut self, sample: &Sample) {
        let &Sample { at, address, cost, outcome, .. } = sample;
        let Sample { method, path, tier, host, user, refused_by, headers, attributes, .. } = sample;
        let (optional, first_byte, first_piece) = ([host, user, refused_by], self.text.len(), self.lengths.len());
        let mut push = |piece: &str| {
            self.text.push_str(piece);
            self.lengths.push(piece.len() as u32);
        };
        [method, path, tier].into_iter().chain(optional.into_iter().flatten()).for_each(|piece| push(piece));
        for (name, value) in headers.iter().chain(attributes) {
            push(name);
            push(value);
        }
        let (has, headers, attributes) = (optional.map(Option::is_some), headers.len() as u32, attributes.len() as u32);
        self.rows.push(Row { at, address, cost, outcome, first_byte, first_piece, has, headers, attributes });
    }

    /// Those with equal times keep their order.
    pub fn sort_by_time(&mut self) {
        self.rows.sort_by_key(|row| row.at);
    }

    pub fn last_time(&self) -> Option<Micros> {
        self.rows.last().map(|row| row.at)
    }

    pub fn remove_first(&mut self, count: usize) {
        self.rows.drain(..count);
    }

    pub fn for_each(&self, mut see: impl FnMut(&Sample)) {
        let mut sample = Sample::blank();
        for row in &self.rows {
            self.unpack(row, &mut sample);
            see(&sample);
        }
    }

    /// Sorted rows jump about in the text. Read once from start to end, it comes into the cache much sooner.
    fn prefetch(&self) {
        black_box(self.text.as_bytes().iter().step_by(CACHE_LINE_BYTES).max());
        black_box(self.lengths.iter().step_by(CACHE_LINE_BYTES / size_of::<u32>()).max());
    }

    /// Overwrites the sample, whose memory is used again.
    fn unpack(&self, row: &Row, sample: &mut Sample) {
        let Sample { at, address, cost, outcome, method, path, tier, host, user, refused_by, headers, attributes } =
            sample;
        (*at, *address, *cost, *outcome) = (row.at, row.address, row.cost, row.outcome);
        let (mut text, mut lengths) = (&self.text[row.first_byte..], self.lengths[row.first_piece..].iter());
        let mut fill = |piece: &mut String| {
            let (own, rest) = text.split_at(lengths.next().map_or(0, |length| *length as usize));
            piece.clear();
            piece.push_str(own);
            text = rest;
        };
        [method, path, tier].into_iter().for_each(&mut fill);
        for (piece, is_there) in [host, user, refused_by].into_iter().zip(row.has) {
            if is_there { fill(piece.get_or_insert_default()) } else { *piece = None }
        }
        for (fields, count) in [(headers, row.headers as usize), (attributes, row.attributes as usize)] {
            if fields.len() != count {
                fields.resize_with(count, Default::default);
            }
            for (name, value) in fields {
                fill(name.to_mut());
                fill(value.to_mut());
            }
        }
    }
}

/// Hands over the samples of all batches, a few at a time, while another thread asks for more until it gets none.
pub(crate) fn read_ahead<E: Send>(
    mut next: impl FnMut() -> Result<Vec<Batch>, E> + Send,
    mut see: impl FnMut(&[Sample]),
) -> Result<(), E> {
    let (sender, ready) = mpsc::sync_channel(MOST_AHEAD);
    thread::scope(|scope| {
        let reading = scope.spawn(move || {
            loop {
                let batches = next()?;
                if batches.is_empty() || sender.send(batches).is_err() {
                    return Ok(());
                }
            }
        });
        let (mut chunk, mut filled) = (vec![Sample::blank(); CHUNK_SAMPLES], 0);
        for batch in ready.into_iter().flatten() {
            batch.prefetch();
            for row in &batch.rows {
                batch.unpack(row, &mut chunk[filled]);
                filled = (filled + 1) % CHUNK_SAMPLES;
                if filled == 0 {
                    see(&chunk);
                }
            }
        }
        see(&chunk[..filled]);
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[test]
fn samples_come_back_as_they_were_and_in_order_of_time() {
    let field = |name: &'static str, value: &'static str| (name.into(), value.into());
    let full = Sample {
        at: 1,
        method: "POST".into(),
        path: "/café".into(),
        host: Some(String::new()),
        address: [198, 51, 100, 7].into(),
        user: Some("ada".into()),
        tier: "pro".into(),
        headers: vec![field("a", ""), field("b", "2")],
        attributes: vec![field("c", "3")],
        cost: 5,
        outcome: Outcome::Limited,
        refused_by: Some("api".into()),
    };
    let sorted =
        [Sample::blank(), full.clone(), Sample { at: 1, ..Sample::blank() }, Sample { at: 2, host: None, ..full }];
    let mut batch = Batch::default();
    [3, 1, 2, 0].into_iter().for_each(|nth| batch.push(&sorted[nth]));
    batch.sort_by_time();
    let (mut batches, mut seen) = (vec![batch], Vec::new());
    read_ahead(|| Ok::<_, ()>(std::mem::take(&mut batches)), |samples| seen.extend_from_slice(samples)).unwrap();
    assert_eq!(seen, sorted);
}
