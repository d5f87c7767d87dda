//! Gathers one runtime's decisions into script calls.
//!
//! Each shard has one round in flight, with the turns of all tenants that are waiting, in one write
//! and under one timer. So one's flood costs the others a round at most. They share calls, except
//! in a cluster, where a script may touch only one slot. A call that needs more than its round,
//! such as a redirection, goes on alone and holds up no other.

use super::{
    Link, StoreError, Topology,
    batch::{Batch, DECIDE, Draft, Envelope},
    link::Stop,
    node::Node,
    queues::{Job, MAX_OPS_PER_CALL, Queues, Turn},
};
use crate::{Clock, Metrics, Tenant, budget::Ceilings};
use parking_lot::Mutex;
use policy::algorithm::{Charge, Readings};
use redis::{Pipeline, Value, aio::MultiplexedConnection};
use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

const MAX_OPS_PER_ROUND: usize = 2 * MAX_OPS_PER_CALL;
const MAX_CONNECTIONS_TRIED: usize = 3;

/// One run of the script. It stays the same if it is sent again, and goes by its first tenant's receipt.
struct Call {
    turns: Vec<Turn>,
    ops: usize,
    sequence: u64,
    deadline: Instant,
}

impl Call {
    fn take_jobs(&mut self) -> impl Iterator<Item = Job> {
        self.turns.iter_mut().flat_map(|turn| turn.buffers.jobs.drain(..))
    }
}

struct State {
    queues: Queues,
    /// A shard has a line for just as long as a task is serving it.
    lines: Vec<(Arc<Node>, VecDeque<Turn>)>,
    tenants_share_calls: bool,
}

pub(crate) struct Batcher {
    link: Link,
    clock: Clock,
    timeout: Duration,
    metrics: Metrics,
    sequence: AtomicU64,
    state: Mutex<State>,
}

impl Batcher {
    pub fn new(link: Link, clock: Clock, timeout: Duration, metrics: Metrics) -> Arc<Self> {
        let tenants_share_calls = *link.topology() != Topology::Cluster;
        let state = State { queues: Queues::new(), lines: Vec::new(), tenants_share_calls }.into();
        Arc::new(Self { link, clock, timeout, metrics, sequence: 1.into(), state })
    }

    /// Runs a charge of at least one operation, or fails within the timeout.
    pub async fn run(
        self: &Arc<Self>,
        tenant: &Arc<Tenant>,
        charge: Charge,
        ceiling: Option<u64>,
    ) -> Result<Readings, StoreError> {
        let (reply, answer) = oneshot::channel();
        {
            let state = &mut *self.state.lock();
            let job = Job { charge, ceiling, deadline: Instant::now() + self.timeout, reply };
            if let Some(turn) = state.queues.push(tenant, job)? {
                self.line_up(state, turn);
            }
        }
        answer.await.unwrap_or(Err(StoreError::Overloaded))
    }

    fn line_up(self: &Arc<Self>, state: &mut State, mut turn: Turn) {
        let Some(node) = self.link.known_primary(turn.buffers.slot) else {
            self.fill(state, &mut turn, Instant::now());
            return self.send_alone(self.call_of(turn), None);
        };
        match state.lines.iter_mut().find(|(own, _)| Arc::ptr_eq(own, &node)) {
            Some((_, line)) => line.push_back(turn),
            None => {
                state.lines.push((node.clone(), [turn].into()));
                tokio::spawn(self.clone().serve(node));
            }
        }
    }

    /// Ends turns, and starts a tenant's next if decisions have come meanwhile.
    fn finish(self: &Arc<Self>, state: &mut State, turns: impl IntoIterator<Item = Turn>) {
        for turn in turns {
            if let Some(next) = state.queues.end(turn) {
                self.line_up(state, next);
            }
        }
    }

    /// Leaves out the decisions that could no longer be answered in time.
    fn fill(&self, state: &mut State, turn: &mut Turn, now: Instant) -> usize {
        state.queues.fill(turn, now + self.timeout / 5)
    }

    fn call_of(&self, turn: Turn) -> Call {
        let jobs = &turn.buffers.jobs;
        Call {
            ops: jobs.iter().map(|job| job.charge.ops.len()).sum(),
            deadline: jobs.first().map_or_else(Instant::now, |job| job.deadline),
            sequence: self.sequence.fetch_add(1, Relaxed),
            turns: vec![turn],
        }
    }

    async fn serve(self: Arc<Self>, node: Arc<Node>) {
        let (mut round, mut done, mut batches, mut pipeline) = (Vec::new(), Vec::new(), Vec::new(), Pipeline::new());
        while let Some(deadline) = self.next_round(&node, &mut done, &mut round) {
            let started = Instant::now();
            pipeline.clear();
            for call in &mut round {
                call.deadline = deadline;
                let mut batch = self.encode(call, &node);
                pipeline.add_command(batch.command.take());
                batches.push(batch);
            }
            let (pipeline, count) = (&pipeline, round.len());
            let send = |mut connection: MultiplexedConnection| async move {
                connection.send_packed_commands(pipeline, 0, count).await
            };
            let mut answers = node.until(deadline, send).await.map(Vec::into_iter);
            self.metrics.batch_seconds.observe(started.elapsed().as_secs_f64());
            for (mut call, batch) in round.drain(..).zip(batches.drain(..)) {
                let bytes = answers.as_mut().map_err(|error| error.clone()).and_then(|all| part(all.next(), &node));
                match bytes.and_then(|bytes| self.answer(&mut call, &batch, &bytes, &node)) {
                    Ok(true) => done.append(&mut call.turns),
                    Ok(false) => self.send_alone(call, None),
                    Err(error) => self.send_alone(call, Some((Stop::at(node.clone()), error))),
                }
            }
        }
    }

    /// Ends the turns of the last round, and takes the next. Returns its deadline, if there is one.
    fn next_round(self: &Arc<Self>, node: &Arc<Node>, done: &mut Vec<Turn>, round: &mut Vec<Call>) -> Option<Instant> {
        let (state, now, mut ops) = (&mut *self.state.lock(), Instant::now(), 0);
        self.finish(state, done.drain(..));
        let line = state.lines.iter().position(|(own, _)| Arc::ptr_eq(own, node)).expect("its task removes a line");
        while ops < MAX_OPS_PER_ROUND
            && let Some(mut turn) = state.lines[line].1.pop_front()
        {
            let size = self.fill(state, &mut turn, now);
            match (turn.buffers.jobs.first().map(|job| job.deadline), round.last_mut()) {
                (None, _) => self.finish(state, [turn]),
                // A tenant that has fallen behind must not shorten the others' time.
                (Some(deadline), _) if deadline < now + self.timeout / 2 => self.send_alone(self.call_of(turn), None),
                (Some(deadline), Some(call)) if state.tenants_share_calls && call.ops + size <= MAX_OPS_PER_CALL => {
                    (ops, call.ops, call.deadline) = (ops + size, call.ops + size, call.deadline.min(deadline));
                    call.turns.push(turn);
                }
                _ => {
                    ops += size;
                    round.push(self.call_of(turn));
                }
            }
        }
        if round.is_empty() {
            state.lines.swap_remove(line);
        }
        state.queues.sweep(now);
        round.iter().map(|call| call.deadline).min()
    }

    fn send_alone(self: &Arc<Self>, mut call: Call, failure: Option<(Stop, StoreError)>) {
        let this = self.clone();
        tokio::spawn(async move {
            match this.insist(&mut call, failure).await {
                Ok(()) => {}
                // A cluster behind one address, as some hosted ones are.
                Err(error) if error.is_cross_slot() && call.turns.len() > 1 => {
                    this.state.lock().tenants_share_calls = false;
                    return call.turns.into_iter().for_each(|turn| this.send_alone(this.call_of(turn), None));
                }
                Err(error) => {
                    this.metrics.failed_batches.inc();
                    call.take_jobs().for_each(|job| drop(job.reply.send(Err(error.clone()))));
                }
            }
            this.finish(&mut this.state.lock(), call.turns);
        });
    }

    /// Sends a call until it is answered or out of time. That is safe: Redis keeps a receipt.
    async fn insist(&self, call: &mut Call, mut failure: Option<(Stop, StoreError)>) -> Result<(), StoreError> {
        let (slot, deadline, mut connections) = (call.turns[0].buffers.slot, call.deadline, 1);
        while Instant::now() < self.last_start(call) {
            let stop = match failure.take() {
                Some((_, error)) if error.ends_connection() && connections < MAX_CONNECTIONS_TRIED => {
                    connections += 1;
                    self.link.first_stop(slot, deadline).await?
                }
                Some((stop, error)) => {
                    self.link.next_stop(stop, error, Some(&DECIDE.prepare_invoke()), deadline).await?
                }
                None => self.link.first_stop(slot, deadline).await?,
            };
            let batch = self.encode(call, &stop.node);
            match stop.send::<Vec<u8>>(&batch.command, deadline).await {
                Ok(bytes) if self.answer(call, &batch, &bytes, &stop.node)? => return Ok(()),
                Ok(_) => {}
                Err(error) => failure = Some((stop, error)),
            }
        }
        Err(failure.map_or(StoreError::Timeout, |(_, error)| error))
    }

    /// Redis must give up before we do, by the time that its answer needs to come back.
    fn last_start(&self, call: &Call) -> Instant {
        call.deadline - self.timeout / 10
    }

    fn encode(&self, call: &Call, node: &Node) -> Batch {
        let (now, deadline) = (node.clock.now(), node.clock.in_redis(self.last_start(call)));
        let envelope = Envelope { receipt: &call.turns[0].buffers.receipt, sequence: call.sequence, now, deadline };
        let mut draft = Draft::new(envelope, &self.clock, call.ops);
        let memory = node.gauge.get();
        for Turn { tenant, buffers } in &call.turns {
            draft.add(tenant, Ceilings::new(tenant.counter_budget, memory).anyone, &buffers.jobs);
        }
        draft.finish()
    }

    /// False if Redis found the call late, or for another window. If we still have time, our idea of its clock was behind.
    fn answer(&self, call: &mut Call, batch: &Batch, bytes: &[u8], node: &Node) -> Result<bool, StoreError> {
        let answer = batch.answer(bytes, &node.clock)?;
        // A cluster has many clocks, and the limiter goes by the one that it polls.
        if *self.link.topology() != Topology::Cluster {
            self.clock.follow(&node.clock);
        }
        let Some(mut answer) = answer else { return Ok(false) };
        call.take_jobs().for_each(|job| drop(job.reply.send(answer.take(&job.charge))));
        Ok(true)
    }
}

/// One call's part of a round's answer.
fn part(answer: Option<Value>, node: &Node) -> Result<Vec<u8>, StoreError> {
    match answer {
        Some(Value::BulkString(bytes)) => Ok(bytes),
        Some(Value::ServerError(error)) => {
            let error = StoreError::Redis(error.into());
            if error.ends_connection() {
                node.hang_up();
            }
            Err(error)
        }
        _ => Err(StoreError::Garbled),
    }
}
