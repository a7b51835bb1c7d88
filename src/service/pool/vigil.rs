//! Waits for a short piece of work without falling asleep.
//!
//! A new snippet goes to a worker and then to the database. To wake an idle core each time that it comes
//! back takes nearly as long as its analysis, above all on a virtual machine.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::Mutex;

const LONGEST: Duration = Duration::from_micros(400);
const LINGER: Duration = Duration::from_micros(25);
/// A turn this long shows that others want the core. A thread that sleeps gets it back sooner.
const SLOW_TURN: Duration = Duration::from_millis(1);
const REST: Duration = Duration::from_secs(1);

/// One task at a time keeps it. It holds the end of its latest rest.
pub struct Vigil(Mutex<Instant>);

impl Vigil {
    pub fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    /// The outcome of `work` if it comes soon. Other tasks and threads run meanwhile.
    pub async fn keep<F: Future + Unpin>(&self, work: &mut F) -> Option<F::Output> {
        let started = Instant::now();
        let mut earliest = self.0.try_lock().ok().filter(|it| **it <= started)?;
        let mut latest = started;
        while latest < started + LONGEST {
            if let Some(outcome) = (&mut *work).now_or_never() {
                return Some(outcome);
            }
            std::thread::yield_now();
            tokio::task::yield_now().await;
            let before = std::mem::replace(&mut latest, Instant::now());
            if latest > before + SLOW_TURN {
                *earliest = latest + REST;
            }
        }
        None
    }

    /// Keeps a worker's core awake until the database has taken it over.
    pub fn linger(&self) {
        let started = Instant::now();
        while self.0.try_lock().is_err() && started.elapsed() < LINGER {
            std::thread::yield_now();
        }
    }
}
