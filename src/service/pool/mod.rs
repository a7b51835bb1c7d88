//! Runs blocking work on a bounded number of threads.
//!
//! Quick jobs and slow ones have a lane each, with workers of its own, so neither waits behind the
//! other. A job ends when its time is up, when memory runs out, or when the future that waits for it
//! is dropped.

mod cost;
mod memory;
mod teams;
mod vigil;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, timeout};

pub use cost::{Cost, Pace, least_answer};
pub use memory::{Memory, PETTY, Reservation, resident};

use super::Problem;
use super::config::{Config, Limits};
use super::metrics::{Counted, Metrics};
use crate::ir::Stop;
use teams::Teams;
use vigil::Vigil;

const WATCH_INTERVAL: Duration = Duration::from_millis(10);
const TIDY_INTERVAL: Duration = Duration::from_secs(3);
/// A quick job that keeps others waiting for this long was misjudged, and starts again as a slow one.
const MAX_QUICK_TIME: Duration = Duration::from_millis(250);
/// A job is worth one more thread for each such share of its memory.
const MEMORY_PER_THREAD: usize = 512 << 10;
/// What a job this large has freed goes back to the system at once.
const MIN_HUGE_MEMORY: usize = 64 << 20;

pub struct Pool {
    pub memory: Arc<Memory>,
    pub vigil: Arc<Vigil>,
    quick: Lane,
    slow: Lane,
    teams: Arc<Teams>,
    /// How many have started.
    jobs: AtomicU64,
    limits: Limits,
    metrics: Arc<Metrics>,
}

struct Lane {
    workers: Arc<Semaphore>,
    queued: Gauge,
    running: Gauge,
}

/// What a job holds while it runs.
struct Place {
    _running: Counted,
    _memory: Option<Reservation>,
    _worker: OwnedSemaphorePermit,
}

/// What a job does when it finds the queue full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// It is refused.
    Request,
    /// It waits: its batch was let in, and queues only a few jobs at a time.
    Batch,
}

impl Pool {
    pub fn new(config: &Config, metrics: Arc<Metrics>) -> Self {
        let workers = config.workers.get();
        metrics.workers.set(workers as i64);
        let lane = |name| Lane {
            workers: Arc::new(Semaphore::new(workers)),
            queued: metrics.queued.get_or_create_owned(&[("lane", name)]),
            running: metrics.running.get_or_create_owned(&[("lane", name)]),
        };
        Self {
            memory: Arc::new(Memory::new(&config.limits)),
            vigil: Arc::new(Vigil::new()),
            quick: lane("quick"),
            slow: lane("slow"),
            // One for each worker of both lanes, and two teams for large jobs.
            teams: Arc::new(Teams::new(4 * workers)),
            jobs: AtomicU64::new(0),
            limits: config.limits,
            metrics,
        }
    }

    /// Gives unused memory back to the system whenever the work has paused. It never returns.
    pub async fn tidy(&self) {
        let mut tidied = 0;
        loop {
            let before = self.jobs.load(Relaxed);
            tokio::time::sleep(TIDY_INTERVAL).await;
            if before != tidied && before == self.jobs.load(Relaxed) {
                tidied = before;
                self.teams.on_each_idle_thread(memory::release_unused);
                memory::release_unused();
            }
        }
    }

    /// Refuses a batch that would only join a full queue.
    pub fn admit_batch(&self) -> Result<(), Problem> {
        self.check_queue(&self.slow)
    }

    pub fn is_idle(&self) -> bool {
        self.quick.running.get() + self.slow.running.get() == 0
    }

    /// Whether the slow lane has more jobs waiting than it is about to start.
    pub fn has_backlog(&self) -> bool {
        self.slow.queued.get() > 1
    }

    pub async fn run<T: Send + 'static>(
        &self,
        mut cost: Cost,
        patience: Patience,
        work: impl Fn(&Stop) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<T, Problem> {
        let work = Arc::new(work);
        loop {
            let place = self.admit(cost, patience).await?;
            let (stop, work) = (Stop::default(), work.clone());
            let mut running = StopOnDrop(Some((stop.clone(), &self.metrics)));
            let mut job = self.start(cost, place, move || work(&stop));
            let started = Instant::now();
            while !self.is_in_the_way(cost, started) {
                let Ok(outcome) = timeout(WATCH_INTERVAL, &mut job).await else {
                    self.check_limits(cost, started)?;
                    continue;
                };
                running.0 = None;
                return outcome.ok().flatten().unwrap_or_else(|| {
                    self.metrics.panics.inc();
                    Err(Problem::internal())
                });
            }
            cost.pace = Pace::Slow;
        }
    }

    /// Waits for a worker, and for a slow job's memory.
    async fn admit(&self, cost: Cost, patience: Patience) -> Result<Place, Problem> {
        let lane = self.lane(cost);
        let late = |_| Problem::busy("no worker came free in time (--timeout)");
        if patience == Patience::Request {
            self.check_queue(lane)?;
        }
        let _queued = Counted::new(&lane.queued);
        let worker = lane.workers.clone().acquire_owned();
        let worker = match patience {
            Patience::Batch => worker.await,
            Patience::Request => timeout(self.limits.timeout, worker).await.map_err(late)?,
        };
        let memory = match cost.pace {
            Pace::Quick | Pace::Bulk => None,
            Pace::Slow => {
                let memory = timeout(self.limits.timeout, self.memory.for_job(cost.memory));
                Some(memory.await.map_err(|_| Problem::no_memory())?)
            }
        };
        Ok(Place {
            _running: Counted::new(&lane.running),
            _memory: memory,
            _worker: worker.expect("it is never closed"),
        })
    }

    /// The outcome is `None` after a panic.
    fn start<T: Send + 'static>(
        &self,
        cost: Cost,
        place: Place,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<Option<T>> {
        self.jobs.fetch_add(1, Relaxed);
        let (sender, outcome) = oneshot::channel();
        let idle = self.lane(cost).workers.available_permits();
        let size = match (cost.pace, cost.memory / MEMORY_PER_THREAD) {
            (Pace::Bulk, _) | (_, 0) => 1..=1,
            (_, helpers) => 1 + helpers.min(idle)..=1 + idle,
        };
        let vigil = self.vigil.clone();
        self.teams.spawn(size, move |lease| {
            let outcome = panic::catch_unwind(AssertUnwindSafe(work)).ok();
            // The next job may have these threads, unless they have a huge one to clear away.
            let clearing = (cost.memory >= MIN_HUGE_MEMORY).then_some(lease);
            // The worker is free again only now that the work has really ended.
            drop(place);
            drop(sender.send(outcome));
            match clearing {
                Some(_) => drop(rayon::broadcast(|_| memory::release_unused())),
                None => vigil.linger(),
            }
        });
        outcome
    }

    fn lane(&self, cost: Cost) -> &Lane {
        match cost.pace {
            Pace::Quick => &self.quick,
            Pace::Bulk | Pace::Slow => &self.slow,
        }
    }

    fn is_in_the_way(&self, cost: Cost, started: Instant) -> bool {
        cost.pace == Pace::Quick
            && self.quick.queued.get() > 0
            && started.elapsed() > MAX_QUICK_TIME
    }

    fn check_queue(&self, lane: &Lane) -> Result<(), Problem> {
        let is_full = lane.queued.get() as usize >= self.limits.max_queue;
        if is_full && lane.workers.available_permits() == 0 {
            return Err(Problem::busy("the queue is full (--max-queue)"));
        }
        Ok(())
    }

    fn check_limits(&self, cost: Cost, started: Instant) -> Result<(), Problem> {
        if started.elapsed() >= self.limits.timeout {
            let seconds = self.limits.timeout.as_secs_f64();
            let detail = format!("the analysis is past the limit of {seconds} seconds (--timeout)");
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
        }
        if !self.memory.is_exhausted() {
            return Ok(());
        }
        let reserved = if cost.pace == Pace::Slow {
            cost.memory
        } else {
            0
        };
        Err(match self.memory.is_shared(reserved) {
            true => Problem::no_memory(),
            false => {
                let what = "the memory for this analysis, which is least at `detail=summary`,";
                Problem::too_large(what, self.limits.max_memory, "--max-memory")
            }
        })
    }
}

/// Stops a job that nobody waits for any more.
struct StopOnDrop<'a>(Option<(Stop, &'a Metrics)>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if let Some((stop, metrics)) = &self.0 {
            stop.raise();
            metrics.stopped.inc();
        }
    }
}

/// Does a chore that is linear in `bytes`, such as hashing, without holding up other connections.
pub fn chore<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    match bytes <= 4 * PETTY {
        true => work(),
        false => tokio::task::block_in_place(work),
    }
}

#[cfg(test)]
mod tests;
