//! Gathers one runtime's decisions into script calls, one in flight for each tenant.

use super::{
    Link, StoreError,
    batch::{Batch, DECIDE, Envelope},
    keys,
};
use crate::{Clock, Metrics, Tenant, snapshot::TenantId};
use foldhash::HashMap;
use parking_lot::Mutex;
use policy::algorithm::{Charge, CounterId, Readings};
use redis::{Cmd, RedisResult, aio::MultiplexedConnection};
use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// Keeps one call short, since Redis serves nobody else meanwhile.
const MAX_OPS_PER_BATCH: usize = 1_000;
/// For each tenant, so that one's flood is not another's.
const MAX_WAITING: usize = 20_000;
const MAX_ATTEMPTS: usize = 3;

struct Job {
    charge: Charge,
    deadline: Instant,
    reply: oneshot::Sender<Result<Readings, StoreError>>,
}

pub(crate) struct Batcher {
    id: u64,
    link: Link,
    clock: Clock,
    timeout: Duration,
    metrics: Metrics,
    sequence: AtomicU64,
    /// A tenant has a queue for just as long as a task is emptying it.
    queues: Mutex<HashMap<TenantId, VecDeque<Job>>>,
}

impl Batcher {
    pub fn new(link: Link, clock: Clock, timeout: Duration, metrics: Metrics) -> Arc<Self> {
        Arc::new(Self {
            id: rand::random(),
            link,
            clock,
            timeout,
            metrics,
            sequence: AtomicU64::new(1),
            queues: Mutex::default(),
        })
    }

    /// Runs a charge of at least one operation, or fails within the timeout.
    pub async fn run(self: &Arc<Self>, tenant: &Arc<Tenant>, charge: Charge) -> Result<Readings, StoreError> {
        let (reply, answer) = oneshot::channel();
        {
            let mut queues = self.queues.lock();
            let queue = queues.entry(tenant.id()).or_insert_with(|| {
                tokio::spawn(self.clone().drain(tenant.clone()));
                VecDeque::new()
            });
            if queue.len() >= MAX_WAITING {
                return Err(StoreError::Overloaded);
            }
            queue.push_back(Job { charge, deadline: Instant::now() + self.timeout, reply });
        }
        answer.await.unwrap_or(Err(StoreError::Overloaded))
    }

    pub async fn reset(&self, tenant: &Tenant, counters: &[CounterId]) -> Result<(), StoreError> {
        let (mut keys, mut command) = (keys::Counters::of(&tenant.slug), redis::cmd("DEL"));
        for counter in counters {
            command.arg(keys.key(*counter));
        }
        if counters.is_empty() { Ok(()) } else { self.link.command(&command).await }
    }

    async fn drain(self: Arc<Self>, tenant: Arc<Tenant>) {
        let receipt = keys::receipt(&tenant.slug, self.id);
        let mut jobs = Vec::new();
        while self.take(tenant.id(), &mut jobs) {
            let started = Instant::now();
            let result = self.call(&tenant, &receipt, &mut jobs).await;
            self.metrics.batch_seconds.observe(started.elapsed().as_secs_f64());
            if let Err(error) = result {
                self.metrics.failed_batches.inc();
                jobs.drain(..).for_each(|job| drop(job.reply.send(Err(error.clone()))));
            }
        }
    }

    fn take(&self, tenant: TenantId, jobs: &mut Vec<Job>) -> bool {
        let mut queues = self.queues.lock();
        let mut ops = 0;
        while ops < MAX_OPS_PER_BATCH
            && let Some(job) = queues.get_mut(&tenant).and_then(VecDeque::pop_front)
        {
            ops += job.charge.ops.len();
            jobs.push(job);
        }
        if jobs.is_empty() {
            queues.remove(&tenant);
        }
        !jobs.is_empty()
    }

    /// Answers the jobs, or leaves them to the error. Sending again is safe: Redis keeps a receipt.
    async fn call(&self, tenant: &Tenant, receipt: &str, jobs: &mut Vec<Job>) -> Result<(), StoreError> {
        let deadline = jobs[0].deadline;
        // Redis must give up before we do, by the time that its answer needs to come back.
        let last_start = deadline - self.timeout / 10;
        let sequence = self.sequence.fetch_add(1, Relaxed);
        let mut failure = StoreError::Timeout;
        for _ in (0..MAX_ATTEMPTS).take_while(|_| Instant::now() < last_start) {
            let envelope = Envelope { receipt, sequence, deadline: self.clock.in_redis(last_start) };
            let batch = Batch::new(tenant, &self.clock, &envelope, jobs.iter().map(|job| &job.charge));
            match self.link.until(deadline, |connection| send(&batch.command, connection)).await {
                Ok(bytes) => {
                    // A late batch that we still have time for means that our clock was behind.
                    let Some(mut answer) = batch.answer(&bytes, &self.clock)? else { continue };
                    jobs.drain(..).for_each(|job| drop(job.reply.send(answer.take(&job.charge))));
                    return Ok(());
                }
                Err(error) if error.ends_connection() => failure = error,
                Err(error) => return Err(error),
            }
        }
        Err(failure)
    }
}

async fn send(command: &Cmd, mut connection: MultiplexedConnection) -> RedisResult<Vec<u8>> {
    match command.query_async(&mut connection).await {
        Err(error) if error.code() == Some("NOSCRIPT") => {
            DECIDE.load_async(&mut connection).await?;
            command.query_async(&mut connection).await
        }
        answer => answer,
    }
}
