//! Keeps the database under its bound, by evicting the rows that were used least recently.

use super::{Connection, Fault, Writer, in_time, lock};

impl Writer {
    pub(super) async fn make_room(
        &mut self,
        connection: &mut Connection,
        bytes: usize,
    ) -> Result<(), Fault> {
        // Replicas do not see each other's additions, so each measures well before it must.
        if self.added <= self.stride && self.measured + self.added + bytes <= self.bound {
            return Ok(());
        }
        self.measure(connection).await?;
        if self.measured + bytes <= self.bound - self.stride {
            return Ok(());
        }
        self.note_use(connection).await?;
        let goal = (self.bound - 2 * self.stride).saturating_sub(bytes);
        while self.measured > goal {
            let mut excess = self.measured - goal;
            while excess > 0 {
                let mut keys = Vec::new();
                for (key, size) in in_time(connection.oldest()).await? {
                    if excess > 0 {
                        keys.push(key);
                        excess = excess.saturating_sub(size);
                    }
                }
                if keys.is_empty() {
                    return self.measure(connection).await;
                }
                let results = in_time(connection.evict(&keys)).await;
                let results = self.forget(results)?;
                self.shared.metrics.evictions.inc_by(results.len() as u64);
            }
            self.measure(connection).await?;
        }
        Ok(())
    }

    pub(super) async fn measure(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        (self.measured, self.added) = (in_time(connection.size()).await?, 0);
        self.shared.metrics.database_bytes.set(self.measured as i64);
        Ok(())
    }

    pub(super) async fn note_use(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let mut uses = Vec::from_iter(std::mem::take(&mut *lock(&self.shared.used)));
        uses.sort_unstable();
        in_time(connection.touch(&uses)).await
    }
}
