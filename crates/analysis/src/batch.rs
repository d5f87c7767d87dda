//! Samples in bulk, and the thread that makes them ahead of their use.

use policy::{Micros, Outcome, Sample};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, net::IpAddr, sync::mpsc, thread};

/// So many results of [`read_ahead`]'s source may wait to be seen.
const MOST_AHEAD: usize = 16;

/// Samples whose texts share one string. As [`Sample`]s they would take three times the memory, in pieces that
/// have all left the cache by the time that they are used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    rows: Vec<Row>,
    text: String,
    /// Where each piece of the text ends.
    ends: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Row {
    at: Micros,
    address: IpAddr,
    cost: u64,
    outcome: Outcome,
    first_piece: usize,
    /// Whether it has a host, a user and a refusing rule.
    has: [bool; 3],
    headers: usize,
    attributes: usize,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn push(&mut self, sample: &Sample) {
        let &Sample { at, address, cost, outcome, .. } = sample;
        let Sample { method, path, tier, host, user, refused_by, headers, attributes, .. } = sample;
        let (optional, first_piece) = ([host, user, refused_by], self.ends.len());
        let mut push = |piece: &str| {
            self.text.push_str(piece);
            self.ends.push(self.text.len());
        };
        [method, path, tier].into_iter().chain(optional.into_iter().flatten()).for_each(|piece| push(piece));
        for (name, value) in headers.iter().chain(attributes) {
            push(name);
            push(value);
        }
        let (has, headers, attributes) = (optional.map(Option::is_some), headers.len(), attributes.len());
        self.rows.push(Row { at, address, cost, outcome, first_piece, has, headers, attributes });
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

    /// Overwrites the sample, whose memory is used again.
    fn unpack(&self, row: &Row, sample: &mut Sample) {
        let Sample { at, address, cost, outcome, method, path, tier, host, user, refused_by, headers, attributes } =
            sample;
        (*at, *address, *cost, *outcome) = (row.at, row.address, row.cost, row.outcome);
        let mut next = row.first_piece;
        let mut start = next.checked_sub(1).map_or(0, |before| self.ends[before]);
        let mut fill = |piece: &mut String| {
            piece.clear();
            piece.push_str(&self.text[start..self.ends[next]]);
            (start, next) = (self.ends[next], next + 1);
        };
        [method, path, tier].into_iter().for_each(&mut fill);
        for (piece, is_there) in [host, user, refused_by].into_iter().zip(row.has) {
            if is_there { fill(piece.get_or_insert_default()) } else { *piece = None }
        }
        for (fields, count) in [(headers, row.headers), (attributes, row.attributes)] {
            fields.resize(count, (Cow::default(), Cow::default()));
            for (name, value) in fields {
                fill(name.to_mut());
                fill(value.to_mut());
            }
        }
    }
}

/// Hands over the samples of all batches, while another thread asks for the next ones until it gets none.
pub(crate) fn read_ahead<E: Send>(
    mut next: impl FnMut() -> Result<Vec<Batch>, E> + Send,
    mut see: impl FnMut(&Sample),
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
        let mut sample = blank();
        for batch in ready.into_iter().flatten() {
            for row in &batch.rows {
                batch.unpack(row, &mut sample);
                see(&sample);
            }
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn blank() -> Sample {
    let (at, method, path, host, user, tier, headers, attributes, cost, outcome, refused_by) = Default::default();
    Sample {
        at,
        method,
        path,
        host,
        address: [0; 4].into(),
        user,
        tier,
        headers,
        attributes,
        cost,
        outcome,
        refused_by,
    }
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
    let sorted = [blank(), full.clone(), Sample { at: 1, ..blank() }, Sample { at: 2, host: None, ..full }];
    let mut batch = Batch::default();
    [3, 1, 2, 0].into_iter().for_each(|nth| batch.push(&sorted[nth]));
    batch.sort_by_time();
    let (mut batches, mut seen) = (vec![batch], Vec::new());
    read_ahead(|| Ok::<_, ()>(std::mem::take(&mut batches)), |sample| seen.push(sample.clone())).unwrap();
    assert_eq!(seen, sorted);
}
