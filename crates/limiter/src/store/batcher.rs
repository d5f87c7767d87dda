//! Gathers one runtime's decisions into script calls.
//!
//! Each shard has one round in flight: a batch for each tenant that is waiting, all in one write and
//! under one timer. Tenants take turns, so one's flood costs the others a round at most. A batch
//! that needs more than that, such as a redirection, goes on alone and holds up no other.

use super::{
    Link, StoreError, Topology,
    batch::{Batch, DECIDE, Envelope, window_of},
    directory::slot_of,
    keys,
    link::Stop,
    node::Node,
};
use crate::{Clock, Metrics, Tenant, snapshot::TenantId};
use foldhash::HashMap;
use parking_lot::Mutex;
use policy::{
    Micros,
    algorithm::{Charge, Op, Readings},
};
use redis::{Pipeline, Value, aio::MultiplexedConnection};
use std::{
    collections::VecDeque,
    mem::replace,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// Keeps one call short, since Redis serves nobody else meanwhile.
const MAX_OPS_PER_BATCH: usize = 1_000;
const MAX_OPS_PER_ROUND: usize = 2 * MAX_OPS_PER_BATCH;
/// For each tenant, so that one's flood is not another's.
const MAX_WAITING: usize = 20_000;
const MAX_CONNECTIONS_TRIED: usize = 3;
/// How often idle tenants' buffers are given back.
const SWEEP: Duration = Duration::from_secs(10);

struct Job {
    charge: Charge,
    deadline: Instant,
    reply: oneshot::Sender<Result<Readings, StoreError>>,
}

/// The right to send a tenant's next batch. Each tenant has one, so its batches never overlap.
struct Turn {
    tenant: Arc<Tenant>,
    buffers: Buffers,
    /// These two stay the same if the batch is sent again.
    sequence: u64,
    deadline: Instant,
}

/// What a tenant's next turn need not make again.
struct Buffers {
    slot: u16,
    receipt: String,
    jobs: Vec<Job>,
}

struct Queue {
    waiting: VecDeque<Job>,
    /// Here while no turn has them.
    buffers: Option<Buffers>,
    /// The stamp of the snapshot that was last seen; and that snapshot, if the turn has another.
    stamp: Micros,
    newer: Option<Arc<Tenant>>,
}

struct State {
    queues: HashMap<TenantId, Queue>,
    /// A shard has a line for just as long as a task is serving it.
    lines: Vec<(Arc<Node>, VecDeque<Turn>)>,
    swept_at: Instant,
}

pub(crate) struct Batcher {
    id: u64,
    link: Link,
    clock: Clock,
    timeout: Duration,
    metrics: Metrics,
    sequence: AtomicU64,
    state: Mutex<State>,
}

impl Batcher {
    pub fn new(link: Link, clock: Clock, timeout: Duration, metrics: Metrics) -> Arc<Self> {
        let state = State { queues: HashMap::default(), lines: Vec::new(), swept_at: Instant::now() }.into();
        Arc::new(Self { id: rand::random(), link, clock, timeout, metrics, sequence: 1.into(), state })
    }

    /// Runs a charge of at least one operation, or fails within the timeout.
    pub async fn run(self: &Arc<Self>, tenant: &Arc<Tenant>, charge: Charge) -> Result<Readings, StoreError> {
        let (reply, answer) = oneshot::channel();
        {
            let state = &mut *self.state.lock();
            let queue = state.queues.entry(tenant.id()).or_insert_with(|| {
                let receipt = keys::receipt(&tenant.slug, self.id);
                let buffers = Buffers { slot: slot_of(receipt.as_bytes()), receipt, jobs: Vec::new() };
                Queue { waiting: VecDeque::new(), buffers: Some(buffers), stamp: 0, newer: None }
            });
            if queue.waiting.len() >= MAX_WAITING {
                return Err(StoreError::Overloaded);
            }
            let deadline = Instant::now() + self.timeout;
            queue.waiting.push_back(Job { charge, deadline, reply });
            if replace(&mut queue.stamp, tenant.stamp) != tenant.stamp {
                queue.newer = Some(tenant.clone());
            }
            if let Some(buffers) = queue.buffers.take() {
                self.line_up(state, Turn { tenant: tenant.clone(), buffers, sequence: 0, deadline });
            }
        }
        answer.await.unwrap_or(Err(StoreError::Overloaded))
    }

    pub async fn reset(&self, tenant: &Tenant, counters: &[Op]) -> Result<(), StoreError> {
        let (mut keys, mut command) = (keys::Counters::of(&tenant.slug), redis::cmd("DEL"));
        for op in counters {
            for id in op.record().into_iter().chain([op.counter ^ window_of(&op.meter, self.clock.now())]) {
                command.arg(keys.key(id));
            }
        }
        if counters.is_empty() { Ok(()) } else { self.link.command(&command).await }
    }

    fn line_up(self: &Arc<Self>, state: &mut State, mut turn: Turn) {
        let Some(node) = self.link.known_primary(turn.buffers.slot) else {
            self.fill(state, &mut turn, Instant::now());
            return self.send_alone(turn, None);
        };
        match state.lines.iter_mut().find(|(own, _)| Arc::ptr_eq(own, &node)) {
            Some((_, line)) => line.push_back(turn),
            None => {
                state.lines.push((node.clone(), [turn].into()));
                tokio::spawn(self.clone().serve(node));
            }
        }
    }

    /// Ends a turn, and starts the tenant's next if decisions have come meanwhile.
    fn finish(self: &Arc<Self>, state: &mut State, turn: Turn) {
        let queue = state.queue_of(&turn);
        if queue.waiting.is_empty() { queue.buffers = Some(turn.buffers) } else { self.line_up(state, turn) }
    }

    /// Moves the next batch into a turn, and returns its size. Decisions that could no longer be
    /// answered in time are shed, or they would take those behind them along.
    fn fill(&self, state: &mut State, turn: &mut Turn, now: Instant) -> usize {
        let (Queue { waiting, newer, .. }, mut ops) = (state.queue_of(turn), 0);
        if let Some(newer) = newer.take() {
            turn.tenant = newer;
        }
        while ops < MAX_OPS_PER_BATCH
            && let Some(job) = waiting.pop_front()
        {
            if job.deadline < now + self.timeout / 5 {
                let _ = job.reply.send(Err(StoreError::Timeout));
            } else {
                ops += job.charge.ops.len();
                turn.buffers.jobs.push(job);
            }
        }
        turn.sequence = self.sequence.fetch_add(1, Relaxed);
        turn.deadline = turn.buffers.jobs.first().map_or(now, |job| job.deadline);
        ops
    }

    async fn serve(self: Arc<Self>, node: Arc<Node>) {
        let (mut round, mut done, mut batches, mut pipeline) = (Vec::new(), Vec::new(), Vec::new(), Pipeline::new());
        while let Some(deadline) = self.next_round(&node, &mut done, &mut round) {
            let started = Instant::now();
            pipeline.clear();
            for turn in &mut round {
                turn.deadline = deadline;
                let mut batch = self.encode(turn, &node);
                pipeline.add_command(batch.command.take());
                batches.push(batch);
            }
            let (pipeline, count) = (&pipeline, round.len());
            let send = |mut connection: MultiplexedConnection| async move {
                connection.send_packed_commands(pipeline, 0, count).await
            };
            let mut answers = node.until(deadline, send).await.map(Vec::into_iter);
            self.metrics.batch_seconds.observe(started.elapsed().as_secs_f64());
            for (mut turn, batch) in round.drain(..).zip(batches.drain(..)) {
                let bytes = answers.as_mut().map_err(|error| error.clone()).and_then(|all| part(all.next(), &node));
                match bytes.and_then(|bytes| self.answer(&mut turn, &batch, &bytes, &node)) {
                    Ok(true) => done.push(turn),
                    Ok(false) => self.send_alone(turn, None),
                    Err(error) if error.is_redirection() || error.ends_connection() => {
                        self.send_alone(turn, Some((Stop::at(node.clone()), error)))
                    }
                    Err(error) => {
                        self.fail(&mut turn, &error);
                        done.push(turn);
                    }
                }
            }
        }
    }

    /// Ends the turns of the last round, and takes the next. Returns its deadline, if there is one.
    fn next_round(self: &Arc<Self>, node: &Arc<Node>, done: &mut Vec<Turn>, round: &mut Vec<Turn>) -> Option<Instant> {
        let (state, now, mut ops) = (&mut *self.state.lock(), Instant::now(), 0);
        done.drain(..).for_each(|turn| self.finish(state, turn));
        let line = state.lines.iter().position(|(own, _)| Arc::ptr_eq(own, node)).expect("its task removes a line");
        while ops < MAX_OPS_PER_ROUND
            && let Some(mut turn) = state.lines[line].1.pop_front()
        {
            let size = self.fill(state, &mut turn, now);
            if size == 0 {
                self.finish(state, turn);
            } else if turn.deadline < now + self.timeout / 2 {
                // A tenant that has fallen behind must not shorten the others' time.
                self.send_alone(turn, None);
            } else {
                ops += size;
                round.push(turn);
            }
        }
        if round.is_empty() {
            state.lines.swap_remove(line);
        }
        if now > state.swept_at + SWEEP {
            state.swept_at = now;
            state.queues.retain(|_, queue| queue.buffers.is_none());
        }
        round.iter().map(|turn| turn.deadline).min()
    }

    fn send_alone(self: &Arc<Self>, mut turn: Turn, failure: Option<(Stop, StoreError)>) {
        let this = self.clone();
        tokio::spawn(async move {
            if let Err(error) = this.insist(&mut turn, failure).await {
                this.fail(&mut turn, &error);
            }
            this.finish(&mut this.state.lock(), turn);
        });
    }

    /// Sends a batch until it is answered or out of time. That is safe: Redis keeps a receipt.
    async fn insist(&self, turn: &mut Turn, mut failure: Option<(Stop, StoreError)>) -> Result<(), StoreError> {
        let (slot, deadline, mut connections) = (turn.buffers.slot, turn.deadline, 1);
        while Instant::now() < self.last_start(turn) {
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
            let batch = self.encode(turn, &stop.node);
            match stop.send::<Vec<u8>>(&batch.command, deadline).await {
                Ok(bytes) if self.answer(turn, &batch, &bytes, &stop.node)? => {
                    return Ok(());
                }
                Ok(_) => {}
                Err(error) => failure = Some((stop, error)),
            }
        }
        Err(failure.map_or(StoreError::Timeout, |(_, error)| error))
    }

    /// Redis must give up before we do, by the time that its answer needs to come back.
    fn last_start(&self, turn: &Turn) -> Instant {
        turn.deadline - self.timeout / 10
    }

    fn encode(&self, turn: &Turn, node: &Node) -> Batch {
        let Buffers { receipt, jobs, .. } = &turn.buffers;
        let (now, deadline) = (node.clock.now(), node.clock.in_redis(self.last_start(turn)));
        let envelope = Envelope { receipt, sequence: turn.sequence, now, deadline };
        Batch::new(&turn.tenant, &self.clock, &envelope, jobs.iter().map(|job| &job.charge))
    }

    /// False if Redis found the batch late, or for another window. If we still have time, our idea of its clock was behind.
    fn answer(&self, turn: &mut Turn, batch: &Batch, bytes: &[u8], node: &Node) -> Result<bool, StoreError> {
        let answer = batch.answer(bytes, &node.clock)?;
        // A cluster has many clocks, and the limiter goes by the one that it polls.
        if *self.link.topology() != Topology::Cluster {
            self.clock.follow(&node.clock);
        }
        let Some(mut answer) = answer else { return Ok(false) };
        turn.buffers.jobs.drain(..).for_each(|job| drop(job.reply.send(answer.take(&job.charge))));
        Ok(true)
    }

    fn fail(&self, turn: &mut Turn, error: &StoreError) {
        self.metrics.failed_batches.inc();
        turn.buffers.jobs.drain(..).for_each(|job| drop(job.reply.send(Err(error.clone()))));
    }
}

impl State {
    fn queue_of(&mut self, turn: &Turn) -> &mut Queue {
        self.queues.get_mut(&turn.tenant.id()).expect("a queue is kept while its turn is out")
    }
}

/// One batch's part of a round's answer.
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
