//! The call of `decide.lua`, and its answer. The script's head describes both.

use super::{StoreError, keys};
use crate::{Clock, Tenant};
use foldhash::HashMap;
use policy::{
    Micros, SECOND,
    algorithm::{Charge, Conduct, CounterId, Meter, Reading, Readings, Role, Sentence},
};
use redis::{Cmd, Script};
use rmp::{decode, encode};
use smallvec::SmallVec;
use std::{ops::Range, sync::LazyLock};

pub(super) static DECIDE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("decide.lua")));

/// The receipt and the ledger come before the counters, and Lua counts from 1.
const FIRST_COUNTER: u64 = 3;
/// Redis expires keys by its own clock, which under an injected one says nothing of their age.
const INJECTED_LINGER_MS: u64 = 3_600_000;

/// As far as Lua counts exactly.
const FOREVER: Micros = 1 << 53;

const CLEAR: i64 = -1;
const SHUT_OUT: i64 = -2;

/// What tells one call from another.
pub(super) struct Envelope<'a> {
    pub receipt: &'a str,
    pub sequence: u64,
    /// Our guess at Redis's time, which the script checks where it matters.
    pub now: Micros,
    /// In Redis's time.
    pub deadline: Micros,
}

pub(super) struct Batch {
    pub command: Cmd,
    /// The time that the counters go by, if not Redis's.
    injected: Option<Micros>,
}

impl Batch {
    pub fn new<'a>(
        tenant: &Tenant,
        clock: &Clock,
        envelope: &Envelope,
        charges: impl Iterator<Item = &'a Charge> + Clone,
    ) -> Self {
        let injected = clock.injected();
        let now = injected.unwrap_or(envelope.now);
        let ops = charges.clone().flat_map(|charge| &charge.ops);
        let count = ops.clone().count();
        let (mut counters, mut meters) = (Numbering::with_capacity(count), Numbering::with_capacity(4));
        // Before any other operation can part them, since the script finds a record next to its counter.
        for (op, record) in ops.filter_map(|op| Some((op, op.record()?))) {
            if counters.number(op.counter ^ window_of(&op.meter, now)) + 1 == counters.in_order.len() as u64 {
                // Not by its number: across a change of time zone, one record may follow two windows' keys.
                counters.in_order.push(record);
            }
        }

        let (mut work, mut windows) = (Pack(Vec::with_capacity(8 * count)), SmallVec::<[_; 8]>::new());
        work.array(3 * (count + charges.clone().count()));
        for charge in charges {
            // All operations of a request cost the same.
            work.numbers([charge.ops.len() as u64, charge.ops[0].cost, u64::from(!charge.peek)]);
            for op in &charge.ops {
                let role = match op.role {
                    Role::Enforce => 0,
                    Role::Shadow { displaces } => displaces.map_or(1, |index| u64::from(index) + 2),
                };
                let meter = meters.number((op.meter, op.sentence));
                if meter == windows.len() as u64 {
                    windows.push(window_of(&op.meter, now));
                }
                work.numbers([counters.number(op.counter ^ windows[meter as usize]) + FIRST_COUNTER, meter + 1, role]);
            }
        }

        let (meters, mut open) = (meters.in_order, 0..FOREVER);
        let mut table = Pack(Vec::with_capacity(32 * meters.len()));
        table.array(meters.len());
        meters.iter().for_each(|(meter, sentence)| table.meter(meter, *sentence, now, &mut open));
        let linger = if injected.is_some() { INJECTED_LINGER_MS } else { 1 };
        let mut argument = Pack(Vec::with_capacity(64 + table.0.len() + work.0.len()));
        argument.numbers([envelope.sequence, envelope.deadline, open.start, open.end]);
        argument.numbers([injected.unwrap_or(0), linger, tenant.counter_budget]);
        argument.flag(meters.iter().any(|(meter, _)| matches!(meter, Meter::Sliding { .. })));
        argument.flag(meters.iter().any(|(meter, _)| matches!(meter, Meter::Bucket { .. })));
        argument.flag(meters.iter().any(|(_, sentence)| sentence.is_some()));
        argument.0.extend(table.0);
        argument.0.extend(work.0);

        let mut command = Cmd::with_capacity(count + 6, 48 * count + argument.0.len() + 160);
        command.arg("EVALSHA").arg(DECIDE.get_hash()).arg(counters.in_order.len() + 2);
        command.arg(envelope.receipt).arg(keys::ledger(&tenant.slug));
        let mut keys = keys::Counters::of(&tenant.slug);
        for counter in counters.in_order {
            command.arg(keys.key(counter));
        }
        command.arg(argument.0);
        Self { command, injected }
    }

    /// `None` if the batch was not run, being late or for another window. Either way, the clock is corrected.
    pub fn answer<'a>(&self, mut bytes: &'a [u8], clock: &Clock) -> Result<Option<Answer<'a>>, StoreError> {
        let length = decode::read_array_len(&mut bytes).map_err(|_| StoreError::Garbled)?;
        let time = decode::read_int(&mut bytes).map_err(|_| StoreError::Garbled)?;
        clock.learn(time);
        Ok((length > 1).then_some(Answer { now: self.injected.unwrap_or(time), rest: bytes }))
    }
}

pub(super) struct Answer<'a> {
    now: Micros,
    rest: &'a [u8],
}

impl Answer<'_> {
    /// The readings for the batch's next charge.
    pub fn take(&mut self, charge: &Charge) -> Result<Readings, StoreError> {
        let mut number = || decode::read_int::<i64, _>(&mut self.rest).map_err(|_| StoreError::Garbled);
        let mut readings = Readings { now: self.now, each: Default::default() };
        let mut had_room = true;
        for op in &charge.ops {
            let (left, after) = (number()?, number()?);
            let conduct = match if op.sentence.is_some() { number()? } else { CLEAR } {
                CLEAR => Conduct::Clear,
                SHUT_OUT => Conduct::ShutOut,
                span => Conduct::Struck { for_micros: span as u32 },
            };
            had_room &= left >= 0;
            readings.each.push(Reading { left: left as u64, after: after as Micros, conduct });
        }
        if had_room { Ok(readings) } else { Err(StoreError::OverBudget) }
    }
}

/// Numbers distinct values from 0, in the order in which they first come.
struct Numbering<T> {
    numbers: HashMap<T, u64>,
    in_order: Vec<T>,
}

impl<T: Copy + Eq + std::hash::Hash> Numbering<T> {
    fn with_capacity(capacity: usize) -> Self {
        Self {
            numbers: HashMap::with_capacity_and_hasher(capacity, Default::default()),
            in_order: Vec::with_capacity(capacity),
        }
    }

    fn number(&mut self, value: T) -> u64 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.in_order.push(value);
            self.in_order.len() as u64 - 1
        })
    }
}

/// MessagePack, which Redis's Lua decodes in one native call.
struct Pack(Vec<u8>);

const IN_MEMORY: &str = "writing to a vector cannot fail";

impl Pack {
    fn array(&mut self, length: usize) {
        encode::write_array_len(&mut self.0, length as u32).expect(IN_MEMORY);
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            encode::write_uint(&mut self.0, number).expect(IN_MEMORY);
        }
    }

    fn flag(&mut self, flag: bool) {
        encode::write_bool(&mut self.0, flag).expect(IN_MEMORY);
    }

    /// Narrows `open` to the times at which what is written holds.
    fn meter(&mut self, meter: &Meter, sentence: Option<Sentence>, now: Micros, open: &mut Range<Micros>) {
        let (algorithm, window, extra, lifetime) = match *meter {
            Meter::Fixed { period, .. } => {
                let span = period.around(now);
                *open = open.start.max(span.start)..open.end.min(span.end);
                (1, span.end - span.start, span.end, span.end - span.start)
            }
            Meter::Sliding { window, slice, .. } => (2, window, slice, window),
            Meter::Bucket { limit, window, burst } => {
                (3, window, burst, window.saturating_mul(burst.div_ceil(limit.max(1))))
            }
        };
        self.array(5 + usize::from(sentence.is_some()));
        self.numbers([algorithm, meter.limit(), window, extra, ledger_grain(lifetime)]);
        if let Some(Sentence { after, first, longest }) = sentence {
            let (first, longest) = (Micros::from(first) * SECOND, Micros::from(longest) * SECOND);
            self.array(5);
            self.numbers([4, after.into(), first, longest, ledger_grain(longest.max(window))]);
        }
    }
}

/// What is mixed into a counter's id to make its key. Each fixed window has a key of its own, which
/// leaves a bare count to store: Redis adds to that in place, and keeps a small one in no space at all.
pub(super) fn window_of(meter: &Meter, now: Micros) -> CounterId {
    if let Meter::Fixed { period, .. } = meter { period.number(now).into() } else { 0 }
}

/// In seconds. Coarse enough to keep the ledger short; a power of two, so that rules share its slots.
fn ledger_grain(lifetime: Micros) -> u64 {
    1 << (lifetime / SECOND / 4).clamp(1, 1 << 24).ilog2()
}
