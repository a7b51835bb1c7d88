//! Teams of threads that each run one job at a time, and are kept so that their tables and memory stay warm.
//!
//! Each is a rayon pool of its own. In a shared pool, a thread that waits for a part of its job starts
//! another job, and the first then holds its worker until the second has ended.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use rayon::ThreadPoolBuilder;

pub struct Teams {
    /// The one that worked last is at the end.
    idle: Mutex<Vec<Team>>,
    max_idle_threads: usize,
}

/// Frees a team for another job when it is dropped.
pub struct Lease(Arc<Teams>, Team);

/// Its threads end when it is dropped.
#[derive(Clone)]
struct Team {
    size: usize,
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl Teams {
    pub fn new(max_idle_threads: usize) -> Self {
        Self {
            idle: Mutex::default(),
            max_idle_threads,
        }
    }

    /// If no thread can start, `job` is dropped.
    pub fn spawn(
        self: &Arc<Self>,
        size: RangeInclusive<usize>,
        job: impl FnOnce(Lease) + Send + 'static,
    ) {
        if let Some(team) = self.take(&size).or_else(|| Team::new(*size.start())) {
            let lease = Lease(self.clone(), team.clone());
            team.spawn(move || job(lease));
        }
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

    fn idle(&self) -> MutexGuard<'_, Vec<Team>> {
        self.idle.lock().expect("no holder can panic")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Self(teams, team) = self;
        let mut idle = teams.idle();
        idle.push(team.clone());
        while idle.iter().map(|team| team.size).sum::<usize>() > teams.max_idle_threads {
            idle.remove(0);
        }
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
