//! Teams of threads that each run one job at a time, and are kept so that their tables and memory stay warm.
//!
//! Each is a rayon pool of its own. In a shared pool, a thread that waits for a part of its job starts
//! another job, and the first then holds its worker until the second has ended.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use rayon::ThreadPoolBuilder;

#[derive(Default)]
pub struct Teams {
    /// The one that worked last is at the end. Only one of them has several threads.
    idle: Mutex<Vec<Team>>,
}

/// Its threads end when it is dropped.
#[derive(Clone)]
struct Team {
    size: usize,
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl Teams {
    /// The team is free for another job by the time of `finish`. If no thread can start, both are dropped.
    pub fn spawn<T>(
        self: &Arc<Self>,
        size: RangeInclusive<usize>,
        work: impl FnOnce() -> T + Send + 'static,
        finish: impl FnOnce(T) + Send + 'static,
    ) {
        let Some(team) = self.take(&size).or_else(|| Team::new(*size.start())) else {
            return;
        };
        let (teams, own) = (self.clone(), team.clone());
        team.spawn(move || {
            let outcome = work();
            teams.put_back(own);
            finish(outcome);
        });
    }

    pub fn on_each_idle_thread(&self, chore: fn()) {
        for team in self.idle().iter() {
            team.spawn(move || drop(rayon::broadcast(|_| chore())));
        }
    }

    fn take(&self, size: &RangeInclusive<usize>) -> Option<Team> {
        let mut idle = self.idle();
        let index = idle.iter().rposition(|team| size.contains(&team.size))?;
        Some(idle.remove(index))
    }

    fn put_back(&self, team: Team) {
        let mut idle = self.idle();
        if team.size > 1 {
            idle.retain(|other| other.size == 1);
        }
        idle.push(team);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Team>> {
        self.idle.lock().expect("no holder can panic")
    }
}

impl Team {
    fn new(size: usize) -> Option<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(size).build().ok()?;
        let (jobs, inbox) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        // Rayon's own wait for work yields its core again and again. On a busy machine
        // each job would then start a whole time slice late.
        threads.spawn(move || inbox.into_iter().for_each(|job| job()));
        Some(Self { size, jobs })
    }

    fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        drop(self.jobs.send(Box::new(job)));
    }
}
