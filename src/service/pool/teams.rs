//! Teams of threads that each run one job at a time, and are kept so that their tables and memory stay warm.
//!
//! Each is a rayon pool of its own. In a shared pool, a thread that waits for a part of its job starts
//! another job, and the first then holds its worker until the second has ended.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

use rayon::{ThreadPool, ThreadPoolBuilder};

#[derive(Default)]
pub struct Teams {
    /// The one that worked last is at the end. Only one of them has several threads.
    idle: Mutex<Vec<Arc<ThreadPool>>>,
}

impl Teams {
    /// The team is free for another job by the time of `finish`. If no thread can start, both are dropped.
    pub fn spawn<T>(
        self: &Arc<Self>,
        size: RangeInclusive<usize>,
        work: impl FnOnce() -> T + Send + 'static,
        finish: impl FnOnce(T) + Send + 'static,
    ) {
        let new = || ThreadPoolBuilder::new().num_threads(*size.start()).build();
        let Some(team) = self.take(&size).or_else(|| new().ok().map(Arc::new)) else {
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
            team.spawn_broadcast(move |_| chore());
        }
    }

    fn take(&self, size: &RangeInclusive<usize>) -> Option<Arc<ThreadPool>> {
        let mut idle = self.idle();
        let fits = |team: &Arc<ThreadPool>| size.contains(&team.current_num_threads());
        let index = idle.iter().rposition(fits)?;
        Some(idle.remove(index))
    }

    fn put_back(&self, team: Arc<ThreadPool>) {
        let mut idle = self.idle();
        if team.current_num_threads() > 1 {
            idle.retain(|other| other.current_num_threads() == 1);
        }
        idle.push(team);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Arc<ThreadPool>>> {
        self.idle.lock().expect("no holder can panic")
    }
}
