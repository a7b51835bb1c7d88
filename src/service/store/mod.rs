//! Keeps results: a database, with the recent ones in memory in front of it.
//!
//! A result is committed before its answer leaves. When the database fails, the store says so and
//! carries on with memory alone, and the writer tries the database again until it is back.

mod database;
mod filter;
mod row;
mod sqlite;
mod writer;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use futures_util::FutureExt;
use quick_cache::sync::Cache;
use tokio::sync::{Semaphore, mpsc, oneshot};

pub use row::{Key, Packed, Row};

use super::Problem;
use super::config::Config;
use super::metrics::Metrics;
use database::{Connection, Database, Fault, now};
use filter::Filter;
use writer::{Order, Put, Writer};

const READERS: usize = 4;
/// How long a statement may take before the database counts as lost.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store {
    shared: Arc<Shared>,
    orders: mpsc::UnboundedSender<Order>,
    reading: Semaphore,
}

/// What readers and the writer both use.
struct Shared {
    database: Database,
    recent: Cache<Key, Recent, ByBytes>,
    /// It is never complete for PostgreSQL, which other replicas add to.
    filter: Filter,
    /// When each result was served, if the writer has yet to note that in the database.
    used: Mutex<foldhash::HashMap<Key, i64>>,
    /// Counts deletions, so that a reader can tell whether what it read may be gone.
    deletions: AtomicU64,
    idle_readers: Mutex<Vec<Connection>>,
    fault: Mutex<Option<Fault>>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
struct Recent {
    packed: Packed,
    is_stored: bool,
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Key, Recent> for ByBytes {
    fn weight(&self, _: &Key, recent: &Recent) -> u64 {
        row::footprint(recent.packed.body.len()) as u64
    }
}

impl Store {
    /// Fails on a database that must not be used. One that is only unavailable is tried again later.
    pub async fn open(config: &Config, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let capacity = config.limits.cache_memory();
        let shared = Arc::new(Shared {
            database: Database::new(&config.database)?,
            recent: Cache::with_weighter(capacity >> 12, capacity as u64, ByBytes),
            filter: Filter::new((config.limits.max_database / 1024).min(capacity / 4)),
            used: Mutex::default(),
            deletions: AtomicU64::new(0),
            idle_readers: Mutex::default(),
            fault: Mutex::default(),
            metrics,
        });
        shared.metrics.database_up.set(1);
        let mut writer = Writer::new(shared.clone(), config.limits.max_database);
        match writer.connect().boxed().await {
            Ok(()) => {}
            Err(fault @ Fault::Unavailable(_)) => shared.fail(fault),
            Err(fault) => return Err(anyhow!("cannot use {}: {fault}", shared.database.name())),
        }
        let (orders, inbox) = mpsc::unbounded_channel();
        tokio::spawn(writer.run(inbox).boxed());
        Ok(Self {
            shared,
            orders,
            reading: Semaphore::new(READERS),
        })
    }

    /// What keeps results from being stored, if anything does.
    pub fn fault(&self) -> Option<String> {
        lock(&self.shared.fault).as_ref().map(Fault::to_string)
    }

    /// A stored result that is in memory.
    pub fn recent(&self, key: Key) -> Option<Packed> {
        let recent = self.shared.recent.get(&key)?;
        recent.is_stored.then(|| {
            lock(&self.shared.used).insert(key, now());
            recent.packed
        })
    }

    /// The stored result for each key. It never waits for a database that is known to be failing.
    pub async fn find_all(&self, keys: &[Key]) -> Vec<Option<Packed>> {
        let mut found: Vec<_> = keys.iter().map(|&key| self.recent(key)).collect();
        let missing = keys.iter().zip(&found).filter(|(_, found)| found.is_none());
        let missing = missing.map(|(&key, _)| key);
        let missing = Vec::from_iter(missing.filter(|&key| self.shared.filter.may_hold(key)));
        if missing.is_empty() || self.shared.is_failing() {
            return found;
        }
        let mut rows = self.read(&missing).boxed().await.unwrap_or_default();
        rows.sort_unstable_by_key(|(key, _)| *key);
        for (key, found) in keys.iter().zip(&mut found) {
            if let Ok(index) = rows.binary_search_by_key(key, |(key, _)| *key) {
                *found = Some(rows[index].1.clone());
            }
        }
        found
    }

    /// A result, even one that could not be stored. Says that there is none only when that is sure.
    pub async fn fetch(&self, key: Key) -> Result<Option<Packed>, Problem> {
        let unstored = || Some(self.shared.recent.get(&key)?.packed);
        if let Some(packed) = self.recent(key).or_else(unstored) {
            return Ok(Some(packed));
        }
        let mut rows = self.read(&[key]).boxed().await.ok_or_else(unavailable)?;
        Ok(rows.pop().map(|(_, packed)| packed))
    }

    /// Returns once the rows are committed, or says that some could not be.
    pub async fn put(&self, rows: Vec<Row>, is_followed: bool) -> bool {
        if self.shared.is_failing() {
            rows.iter().for_each(|row| self.shared.remember(row, false));
            return false;
        }
        self.order(|reply| {
            Order::Put(Put {
                rows,
                is_followed,
                reply,
            })
        })
        .await
            == Some(true)
    }

    /// Says whether there was such a result.
    pub async fn delete(&self, key: Key) -> Result<bool, Problem> {
        let outcome = self.order(|reply| Order::Delete(key, reply)).await;
        outcome.ok_or_else(unavailable)
    }

    pub async fn close(&self) {
        self.order(Order::Close).await;
    }

    /// The writer drops the reply to an order that failed.
    async fn order<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> Option<T> {
        let (reply, outcome) = oneshot::channel();
        self.orders.send(order(reply)).ok()?;
        outcome.await.ok()
    }

    async fn read(&self, keys: &[Key]) -> Option<Vec<(Key, Packed)>> {
        let shared = &self.shared;
        let deletions = shared.deletions.load(SeqCst);
        let reading = async {
            let _turn = self.reading.acquire().await;
            let idle = lock(&shared.idle_readers).pop();
            let mut connection = match idle {
                Some(connection) => connection,
                None => shared.database.connect().await?,
            };
            let rows = connection.select(keys).await?;
            lock(&shared.idle_readers).push(connection);
            Ok(rows)
        };
        let rows = in_time(reading).await;
        let rows = rows.map_err(|fault| shared.fail(fault)).ok()?;
        lock(&shared.used).extend(rows.iter().map(|&(key, _)| (key, now())));
        for (key, packed) in &rows {
            shared.remember_packed(*key, packed.clone(), true);
            if shared.deletions.load(SeqCst) != deletions {
                shared.recent.remove(key);
            }
        }
        Some(rows)
    }
}

impl Shared {
    fn is_failing(&self) -> bool {
        self.metrics.database_up.get() == 0
    }

    fn fail(&self, fault: Fault) {
        self.metrics.database_errors.inc();
        lock(&self.idle_readers).clear();
        let mut current = lock(&self.fault);
        if self.metrics.database_up.set(0) == 1 {
            tracing::error!(%fault, "results are not being stored in {}", self.database.name());
        }
        if !matches!(*current, Some(Fault::Unusable(_))) {
            *current = Some(fault);
        }
    }

    fn recover(&self) {
        let mut current = lock(&self.fault);
        self.metrics.database_up.set(1);
        *current = None;
        tracing::info!("results are being stored again");
    }

    fn remember(&self, row: &Row, is_stored: bool) {
        if !(is_stored && row.is_bulk) {
            let mut packed = row.packed.clone();
            // A short body shares a buffer with its whole job, which it would keep alive.
            if packed.plain().is_some() {
                packed.body = Bytes::copy_from_slice(&packed.body);
            }
            self.remember_packed(row.key, packed, is_stored);
        }
    }

    fn remember_packed(&self, key: Key, packed: Packed, is_stored: bool) {
        // Another replica can delete a row of a shared database, and a copy here would not know.
        if is_stored && matches!(self.database, Database::Postgres { .. }) {
            self.recent.remove(&key);
        } else {
            self.recent.insert(key, Recent { packed, is_stored });
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    tokio::time::timeout(STATEMENT_TIMEOUT, work).await?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder can panic")
}

fn unavailable() -> Problem {
    Problem::busy("the database is unavailable")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Id;

    #[tokio::test]
    async fn after_a_restart_the_filter_learns_every_stored_key_and_few_others() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::of(&[&format!("--database={}/a", folder.path().display())]);
        let open = async || Store::open(&config, Arc::default()).await.unwrap();
        let keys = (0..10_000).map(|owner| Key::new(Id([0; 32]), &owner.to_string()));
        let keys: Vec<Key> = keys.collect();
        let (stored, new) = keys.split_at(database::KEYS_AT_ONCE + 100);
        let row = |&key: &Key| Row {
            key,
            owner: Arc::default(),
            packed: Packed::of(&"{}".into(), false),
            is_bulk: false,
        };
        let store = open().await;
        assert!(store.put(stored.iter().map(row).collect(), false).await);
        store.close().await;

        let store = open().await;
        let filter = &store.shared.filter;
        while !filter.is_complete() {
            assert!(stored.iter().all(|&key| filter.may_hold(key)));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert!(store.find_all(stored).await.iter().all(Option::is_some));
        assert!(new.iter().filter(|&&key| filter.may_hold(key)).count() < 10);
    }
}
