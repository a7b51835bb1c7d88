//! Keeps the process under its memory cap.
//!
//! Bodies, jobs and answers reserve their share of one budget. A job's share is a guess, so the
//! memory that the process really has is the last word.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use crate::service::config::Limits;

/// The program, its tables, connections and quick jobs.
const OVERHEAD: usize = 64 << 20;
/// Anything smaller is bounded by the number of connections, and is not counted.
pub(crate) const MAX_UNTRACKED_BYTES: usize = 64 << 10;

/// How often to look whether a body has room by now.
pub(crate) const RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) struct Memory {
    /// Resident bytes at which work is stopped, leaving it room to grow until it notices.
    ceiling: usize,
    /// The same for all but the oldest of several jobs, which all need room to come to a stop.
    shared_ceiling: usize,
    budget: usize,
    /// The part of the budget that request bodies may fill.
    body_budget: usize,
    bodies: AtomicUsize,
    jobs: AtomicUsize,
    answers: AtomicUsize,
    /// Held while waiting, so that a large job is not passed for ever by smaller ones.
    turn: Mutex<()>,
    /// Lets one body at a time pass the budget. Bodies that have each arrived in part could otherwise wait for ever.
    overdraft: Arc<Mutex<()>>,
    freed: Notify,
}

/// A share of the budget, given back when dropped.
pub(crate) struct Reservation {
    memory: Arc<Memory>,
    account: fn(&Memory) -> &AtomicUsize,
    bytes: usize,
}

/// The share of a body that is still arriving.
#[derive(Default)]
pub(crate) struct BodyReservation {
    parts: Vec<Reservation>,
    overdraft: Option<OwnedMutexGuard<()>>,
}

impl BodyReservation {
    pub(crate) fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes).sum()
    }
}

impl Memory {
    pub(crate) fn new(limits: &Limits) -> Self {
        // Its file is opened now, while descriptors are sure to be free.
        resident();
        let budget = (limits.max_memory - limits.cache_memory()).saturating_sub(OVERHEAD);
        Self {
            ceiling: limits.max_memory - limits.max_memory / 6,
            shared_ceiling: limits.max_memory - limits.max_memory / 3,
            budget,
            body_budget: (budget / 6).max(limits.max_line()),
            bodies: AtomicUsize::new(0),
            jobs: AtomicUsize::new(0),
            answers: AtomicUsize::new(0),
            turn: Mutex::new(()),
            overdraft: Arc::default(),
            freed: Notify::new(),
        }
    }

    pub(crate) fn reserved(&self) -> usize {
        self.bodies.load(SeqCst) + self.jobs.load(SeqCst) + self.answers.load(SeqCst)
    }

    /// Whether the process is about to pass its cap.
    pub(crate) fn is_exhausted(&self) -> bool {
        exceeds(self.ceiling)
    }

    /// Whether there is room for only one job to go on.
    pub(crate) fn is_tight(&self) -> bool {
        exceeds(self.shared_ceiling)
    }

    /// Waits until a body may have this many bytes.
    pub(crate) async fn grow_body(
        self: &Arc<Self>,
        reservation: &mut BodyReservation,
        bytes: usize,
    ) {
        let more = bytes - reservation.bytes();
        let mut overdraft = std::pin::pin!(self.overdraft.clone().lock_owned());
        let part = loop {
            if reservation.overdraft.is_some() && !self.is_exhausted() {
                break self.reserve(|memory| &memory.bodies, more);
            }
            if let Some(part) = self.for_body(more) {
                break part;
            }
            tokio::select! {
            turn = &mut overdraft, if reservation.overdraft.is_none() => reservation.overdraft = Some(turn),
            () = tokio::time::sleep(RETRY_INTERVAL) => {}
            }
        };
        reservation.parts.push(part);
    }

    /// Room for more of a request's body, if there is any.
    pub(crate) fn for_body(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let reservation = self.reserve(|memory| &memory.bodies, bytes);
        let in_transit = self.bodies.load(SeqCst) + self.answers.load(SeqCst);
        let fits = self.bodies.load(SeqCst) <= self.body_budget
            && in_transit <= self.budget.max(self.body_budget)
            && !self.is_exhausted();
        fits.then_some(reservation)
    }

    /// Waits for room. A job that could never fit runs alone, as its guess may be too high.
    pub(crate) async fn for_job(self: &Arc<Self>, bytes: usize) -> Reservation {
        let _turn = self.turn.lock().await;
        loop {
            let freed = self.freed.notified();
            let is_alone =
                self.jobs.load(SeqCst) == 0 && self.answers.load(SeqCst) <= self.budget / 2;
            if is_alone || self.reserved() + bytes <= self.budget {
                return self.reserve(|memory| &memory.jobs, bytes);
            }
            freed.await;
        }
    }

    /// Waits until no other job has a share and the answers have left, and keeps later jobs out.
    pub(crate) async fn for_job_alone(self: &Arc<Self>) -> Reservation {
        let _turn = self.turn.lock().await;
        loop {
            let freed = self.freed.notified();
            if self.jobs.load(SeqCst) == 0 && self.answers.load(SeqCst) <= self.budget / 16 {
                return self.reserve(|memory| &memory.jobs, self.budget.max(1));
            }
            freed.await;
        }
    }

    /// Waits for room for answers that are yet to be made or found.
    pub(crate) async fn for_answers(self: &Arc<Self>, bytes: usize) -> Reservation {
        loop {
            let (freed, held) = (self.freed.notified(), self.answers.load(SeqCst));
            if held == 0 || held + bytes <= self.budget / 2 {
                return self.reserve(|memory| &memory.answers, bytes);
            }
            freed.await;
        }
    }

    /// Counts an answer until its last reader has it.
    pub(crate) fn hold(self: &Arc<Self>, answer: impl Into<Bytes>) -> Bytes {
        struct Held {
            answer: Bytes,
            _reservation: Reservation,
        }
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.answer
            }
        }
        let answer: Bytes = answer.into();
        let _reservation = self.reserve(|memory| &memory.answers, answer.len());
        Bytes::from_owner(Held {
            answer,
            _reservation,
        })
    }

    /// Whether bodies and answers hold much of the budget.
    pub(crate) fn is_in_transit(&self) -> bool {
        self.bodies.load(SeqCst) + self.answers.load(SeqCst) > self.budget / 8
    }

    fn reserve(self: &Arc<Self>, account: fn(&Self) -> &AtomicUsize, bytes: usize) -> Reservation {
        account(self).fetch_add(bytes, SeqCst);
        Reservation {
            memory: self.clone(),
            account,
            bytes,
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        (self.account)(&self.memory).fetch_sub(self.bytes, SeqCst);
        self.memory.freed.notify_waiters();
    }
}

fn exceeds(limit: usize) -> bool {
    let is_over = || resident().is_some_and(|bytes| bytes > limit);
    is_over() && {
        release_unused();
        is_over()
    }
}

/// The bytes of the process that are in memory, where the system tells.
#[cfg(unix)]
pub(crate) fn resident() -> Option<usize> {
    use std::{fs::File, os::unix::fs::FileExt, sync::LazyLock};
    static PAGES: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/self/statm").ok());
    let mut text = [0; 128];
    let length = PAGES.as_ref()?.read_at(&mut text, 0).ok()?;
    let pages = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?;
    Some(pages.parse::<usize>().ok()? * rustix::param::page_size())
}

#[cfg(not(unix))]
pub fn resident() -> Option<usize> {
    None
}

/// Gives the system back what the allocator has kept.
pub(super) fn release_unused() {
    mimalloc::collect(true);
}
