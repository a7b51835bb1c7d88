//! The chores between orders: to notice a lost database, bring it back, and fill the filter.

use std::sync::Arc;

use super::{Connection, Database, Fault, Key, Row, Writer, in_time, lock};
use crate::service::store::connection::KEYS_AT_ONCE;
use crate::service::store::filter::Filter;
use crate::service::store::row::Packed;

/// A trial write is large enough to fail on a disk that is nearly full.
const TRIAL_BYTES: usize = 128 << 10;

impl Writer {
    pub(super) async fn upkeep(&mut self) -> Result<Option<()>, Fault> {
        let shared = self.shared.clone();
        if shared.database.is_lost() {
            // Nothing that was in the old file is stored any more, and its faults are gone with it.
            shared.recent.clear();
            lock(&shared.filter).is_complete = false;
            self.listed = None;
            *lock(&shared.fault) = None;
            self.is_prepared = false;
            self.disconnect().await;
            shared.fail(Fault::Unavailable("its file was removed".into()));
        }
        let Some(mut connection) = self.healthy_connection() else {
            return self.revive().await;
        };
        self.note_use(&mut connection).await?;
        match shared.database {
            Database::Sqlite(_) => {
                self.fill_filter(&mut connection).await?;
                self.measure(&mut connection).await?;
            }
            Database::Postgres { .. } => in_time(connection.ping()).await?,
        }
        self.connection = Some(connection);
        Ok(None)
    }

    pub(super) fn is_filling(&self) -> bool {
        let is_complete = lock(&self.shared.filter).is_complete;
        self.listed.is_some() && !is_complete && !self.shared.is_failing()
    }

    /// A little at a time, so that no commit waits long.
    async fn fill_filter(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let last = match self.listed {
            Some(last) if !lock(&self.shared.filter).is_worn() => last,
            _ => {
                // A result takes 100 bytes or more, so each has a byte here.
                let filter = Filter::new((self.measured / 100).min(self.max_filter));
                *lock(&self.shared.filter) = filter;
                *self.listed.insert(Key::default())
            }
        };
        if lock(&self.shared.filter).is_complete {
            return Ok(());
        }
        let keys = in_time(connection.keys_after(last)).await?;
        self.add_to_filter(keys.iter().copied());
        match keys.get(KEYS_AT_ONCE - 1) {
            Some(&last) => self.listed = Some(last),
            None => lock(&self.shared.filter).is_complete = true,
        }
        Ok(())
    }

    async fn revive(&mut self) -> Result<Option<()>, Fault> {
        lock(&self.shared.used).clear();
        let is_unusable = matches!(*lock(&self.shared.fault), Some(Fault::Unusable(_)));
        if is_unusable && self.is_prepared && matches!(self.shared.database, Database::Sqlite(_)) {
            return Ok(None);
        }
        self.connect().await?;
        let mut connection = self.connection.take().expect("it has just connected");
        let trial = Row {
            key: Key::default(),
            owner: Arc::default(),
            packed: Packed {
                encoding: 0,
                body: vec![0; TRIAL_BYTES.min(self.bound / 16)].into(),
            },
        };
        in_time(connection.insert(&[&trial])).await?;
        in_time(connection.evict(&[trial.key])).await?;
        self.connection = Some(connection);
        self.shared.recover();
        Ok(None)
    }
}
