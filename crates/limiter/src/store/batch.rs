//! The call of `decide.lua`, and its answer. The script's head describes both.

use super::{StoreError, keys, lua::inline_constants, pack::Pack, queues::Job};
use crate::{Clock, Tenant};
use foldhash::HashMap;
use policy::{
    Micros, SECOND,
    algorithm::{Charge, CounterId, Meter, Op, PenaltyState, PenaltyTerms, Reading, Readings, Role, WINDOW_SLICES},
};
use redis::{Cmd, Script};
use rmp::decode;
use std::{ops::Range, sync::LazyLock};

pub(super) static DECIDE: LazyLock<Script> =
    LazyLock::new(|| Script::new(&inline_constants(include_str!("decide.lua"))));

/// As far as Lua counts exactly.
const FOREVER: Micros = 1 << 53;
/// The receipt comes before the tenants' keys, and Lua counts from 1.
const FIRST_KEY: u64 = 2;

/// A decision's ceiling has these values for a peek, and for its tenant's own.
const PEEKS: u64 = 0;
const SPENDS: u64 = 1;

const CLEAR: i64 = -1;
const SHUT_OUT: i64 = -2;

/// What tells one call from another.
pub(super) struct BatchHeader<'a> {
    pub receipt: &'a str,
    pub sequence: u64,
    /// Our guess at Redis's time, which the script checks where it matters.
    pub now: Micros,
    /// In Redis's time.
    pub deadline: Micros,
}

/// A call in the making.
pub(super) struct BatchBuilder<'a> {
    header: BatchHeader<'a>,
    injected: Option<Micros>,
    linger_ms: u64,
    /// Each with its tenant's slug. A ledger has no id.
    keys: Vec<(&'a str, Option<CounterId>)>,
    /// The places in `keys` of the latest tenant's counters.
    places: HashMap<CounterId, u64>,
    meters: Meters,
    tenants: Vec<u64>,
    work: Vec<u64>,
}

impl<'a> BatchBuilder<'a> {
    /// Makes room for so many operations.
    pub fn new(header: BatchHeader<'a>, clock: &Clock, ops: usize) -> Self {
        let injected = clock.injected();
        Self {
            meters: Meters::at(injected.unwrap_or(header.now)),
            keys: Vec::with_capacity(ops + 1),
            places: HashMap::with_capacity_and_hasher(ops, Default::default()),
            tenants: Vec::new(),
            work: Vec::with_capacity(4 * ops),
            linger_ms: clock.linger_ms(),
            header,
            injected,
        }
    }

    /// Adds all of one tenant's jobs, with the ceiling for those that have none of their own.
    pub fn add(&mut self, tenant: &'a Tenant, ceiling: u64, jobs: &[Job]) {
        self.keys.push((&tenant.slug, None));
        self.places.clear();
        // Before any other operation can part them, since the script finds a record next to its counter.
        for (op, record) in jobs.iter().flat_map(|job| &job.charge.ops).filter_map(|op| Some((op, op.record()?))) {
            let next = self.keys.len() as u64;
            if self.place(tenant, op).0 == next {
                // It gets no place of its own: across a change of time zone, one record may follow two windows' keys.
                self.keys.push((&tenant.slug, Some(record)));
            }
        }
        for Job { charge, ceiling, .. } in jobs {
            let ceiling = if charge.peek { PEEKS } else { ceiling.map_or(SPENDS, |bytes| bytes.max(SPENDS + 1)) };
            // All operations of a request cost the same.
            self.work.extend([charge.ops.len() as u64, charge.ops[0].cost, ceiling]);
            for op in &charge.ops {
                let (key, meter) = self.place(tenant, op);
                let role = match op.role {
                    Role::Enforce => 0,
                    Role::Shadow { displaces } => displaces.map_or(1, |index| u64::from(index) + 2),
                };
                self.work.extend([key + FIRST_KEY, meter + 1, role]);
            }
        }
        self.tenants.extend([self.keys.len() as u64 + FIRST_KEY - 1, self.work.len() as u64, ceiling]);
    }

    /// The places of an operation's key and meter, which are added if they are new.
    fn place(&mut self, tenant: &'a Tenant, op: &Op) -> (u64, u64) {
        let (meter, window) = self.meters.place(op);
        let key = self.places.entry(op.counter ^ window).or_insert_with_key(|id| {
            self.keys.push((&tenant.slug, Some(*id)));
            self.keys.len() as u64 - 1
        });
        (*key, meter)
    }

    pub fn finish(self) -> Batch {
        let Self { header, injected, linger_ms, keys, meters, tenants, work, .. } = self;
        let mut argument = Pack(Vec::with_capacity(64 + meters.table.0.len() + 4 * tenants.len() + 2 * work.len()));
        argument.numbers([header.sequence, header.deadline, meters.open.start, meters.open.end]);
        argument.numbers([injected.unwrap_or(0), linger_ms, WINDOW_SLICES]);
        [meters.any_logs, meters.any_buckets, meters.any_penalties].into_iter().for_each(|flag| argument.flag(flag));
        argument.array(meters.places.len());
        argument.0.extend(meters.table.0);
        for numbers in [tenants, work] {
            argument.array(numbers.len());
            argument.numbers(numbers);
        }

        let mut command = Cmd::with_capacity(keys.len() + 5, 40 * keys.len() + argument.0.len() + 128);
        command.arg("EVALSHA").arg(DECIDE.get_hash()).arg(keys.len() + 1).arg(header.receipt);
        for (slug, id) in keys {
            command.arg(id.map_or_else(|| keys::ledger(slug), |id| keys::counter(slug, id)).as_slice());
        }
        command.arg(argument.0);
        Batch { command, injected }
    }
}

/// The distinct meters of a call, as they stand at one time.
struct Meters {
    now: Micros,
    /// Each with the window that its keys name.
    places: HashMap<(Meter, Option<PenaltyTerms>), (u64, CounterId)>,
    table: Pack,
    /// The times at which the table holds.
    open: Range<Micros>,
    any_logs: bool,
    any_buckets: bool,
    any_penalties: bool,
}

impl Meters {
    fn at(now: Micros) -> Self {
        let (places, table) = (HashMap::with_capacity_and_hasher(7, Default::default()), Pack(Vec::with_capacity(128)));
        Self { now, places, table, open: 0..FOREVER, any_logs: false, any_buckets: false, any_penalties: false }
    }

    fn place(&mut self, op: &Op) -> (u64, CounterId) {
        if let Some(known) = self.places.get(&(op.meter, op.penalty)) {
            return *known;
        }
        let place = (self.places.len() as u64, window_of(&op.meter, self.now));
        self.places.insert((op.meter, op.penalty), place);
        self.write(&op.meter, op.penalty);
        place
    }

    fn write(&mut self, meter: &Meter, penalty: Option<PenaltyTerms>) {
        let (algorithm, window, extra, lifetime) = match *meter {
            Meter::Fixed { period, .. } => {
                let span = period.around(self.now);
                self.open = self.open.start.max(span.start)..self.open.end.min(span.end);
                (1, span.end - span.start, span.end, span.end - span.start)
            }
            Meter::Sliding { window, slice, .. } => {
                self.any_logs = true;
                (2, window, slice, window)
            }
            Meter::Bucket { limit, window, burst } => {
                self.any_buckets = true;
                (3, window, burst, window.saturating_mul(burst.div_ceil(limit.max(1))))
            }
        };
        self.table.array(5 + usize::from(penalty.is_some()));
        self.table.numbers([algorithm, meter.limit(), window, extra, ledger_grain(lifetime)]);
        if let Some(PenaltyTerms { after, first, longest }) = penalty {
            let (first, longest) = (Micros::from(first) * SECOND, Micros::from(longest) * SECOND);
            self.any_penalties = true;
            self.table.array(5);
            self.table.numbers([4, after.into(), first, longest, ledger_grain(longest.max(window))]);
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

pub(super) struct Batch {
    pub command: Cmd,
    /// The time that the counters go by, if not Redis's.
    injected: Option<Micros>,
}

impl Batch {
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
            let penalty = match if op.penalty.is_some() { number()? } else { CLEAR } {
                CLEAR => PenaltyState::Clear,
                SHUT_OUT => PenaltyState::ShutOut,
                span => PenaltyState::Struck { for_micros: span as u32 },
            };
            had_room &= left >= 0;
            readings.each.push(Reading { left: left as u64, after: after as Micros, penalty });
        }
        let growth = |reading: &Reading| (reading.left as i64).min(0).unsigned_abs();
        if had_room { Ok(readings) } else { Err(StoreError::Crowded(readings.each.iter().map(growth).collect())) }
    }
}
