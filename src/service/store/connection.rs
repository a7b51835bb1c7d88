//! The SQL, which SQLite and PostgreSQL share but for placeholders and the measure of size.

use std::fmt::Write;
use std::time::SystemTime;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AnyConnection, AssertSqlSafe, Connection as _, Executor, Row as _};

use super::bundle;
use super::database::Fault;
use super::row::{BUNDLE, Key, Packed, ROW_BYTES, Row};

/// Statements take a power of two of rows up to this, so that few are ever prepared.
const MAX_ROWS: usize = 256;
/// So many take some milliseconds to list.
pub const KEYS_AT_ONCE: usize = 4096;
/// What a member of a bundle takes there, with its entry in the index.
const POSTGRES_MEMBER_BYTES: i64 = 150;

const ROW: &str = "key, owner, encoding, body, checksum";

type Query = sqlx::query::Query<'static, Any, AnyArguments>;

pub struct Connection {
    pub sql: AnyConnection,
    pub is_sqlite: bool,
}

impl Connection {
    pub async fn close(self) {
        let _ = self.sql.close().await;
    }

    /// The rows that hold any of these results, in any order.
    pub async fn select(&mut self, keys: &[Key]) -> Result<Vec<Row>, Fault> {
        let wanted = "SELECT key FROM given \
                      UNION ALL SELECT bundle FROM members WHERE key IN (SELECT key FROM given)";
        let text = format!("SELECT {ROW} FROM results WHERE key IN ({wanted})");
        self.rows(with_keys(keys, &text)).await
    }

    /// Commits all the rows at once.
    pub async fn insert(&mut self, rows: &[&Row]) -> Result<(), Fault> {
        // One statement needs no transaction around it.
        if matches!(rows, [row] if row.members().len() == 0) {
            return self.add(rows).await;
        }
        self.sql.execute("BEGIN").await?;
        self.add(rows).await?;
        self.commit().await
    }

    /// Notes when each row was last used.
    pub async fn touch(&mut self, uses: &[(Key, i64)]) -> Result<(), Fault> {
        for uses in runs(uses) {
            let values = self.placeholders(uses.len(), 2);
            let mut query = sqlx::query(AssertSqlSafe(format!(
                "UPDATE results SET used = uses.column2 FROM (VALUES {values}) AS uses \
                 WHERE key = uses.column1"
            )));
            for (key, time) in uses {
                query = query.bind(&key.0[..]).bind(*time);
            }
            query.execute(&mut self.sql).await?;
        }
        Ok(())
    }

    /// Removes rows, and returns the results that they held.
    pub async fn evict(&mut self, keys: &[Key]) -> Result<Vec<Key>, Fault> {
        self.sql.execute("BEGIN").await?;
        let results = self.remove(keys).await?;
        self.commit().await?;
        Ok(results)
    }

    /// Removes a result, and bundles those anew that shared a row with it. Returns all that have gone or moved.
    pub async fn delete(&mut self, key: Key) -> Result<Vec<Key>, Fault> {
        let mut results: Vec<Key> = Vec::new();
        // Another replica may be first to remove the row, and move this result to a new one.
        while let Some(row) = self.select(&[key]).await?.pop() {
            let mut others = row.results().map_err(Fault::damaged)?;
            others.retain(|result| result.0 != key);
            self.sql.execute("BEGIN").await?;
            let removed = self.remove(&[row.key]).await?;
            if !removed.is_empty() {
                let rows = bundle::rows(&row.owner, others);
                self.add(&Vec::from_iter(&rows)).await?;
            }
            self.commit().await?;
            results.extend(removed);
        }
        Ok(results)
    }

    /// Empties SQLite's journal, which still holds copies of what was deleted.
    pub async fn wipe_journal(&mut self) -> Result<(), Fault> {
        if self.is_sqlite {
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }

    /// Some of the least recently used rows, oldest first, with the least bytes that each takes.
    pub async fn oldest(&mut self) -> Result<Vec<(Key, usize)>, Fault> {
        let text = "SELECT key, CAST(length(body) AS bigint) FROM results ORDER BY used LIMIT 1024";
        let rows = sqlx::query(text).fetch_all(&mut self.sql).await?;
        let entry = |row| Ok((key_of(row)?, row.try_get::<i64, _>(1)? as usize + ROW_BYTES));
        rows.iter().map(entry).collect()
    }

    /// The next few keys in order, from SQLite.
    pub async fn keys_after(&mut self, last: Key) -> Result<Vec<Key>, Fault> {
        let query = sqlx::query(
            "SELECT key FROM results WHERE key > $1 UNION ALL SELECT key FROM members WHERE key > $1 \
             ORDER BY key LIMIT $2",
        );
        let query = query.bind(&last.0[..]).bind(KEYS_AT_ONCE as i64);
        self.keys(query).await
    }

    /// The bytes in use. Both systems reuse the room of deleted rows and do not give it back.
    pub async fn size(&mut self) -> Result<usize, Fault> {
        let query = match self.is_sqlite {
            true => sqlx::query_scalar(
                "SELECT (page_count - freelist_count) * page_size \
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            ),
            false => sqlx::query_scalar(
                "SELECT CAST(coalesce(sum(length(body) + $1), 0) AS bigint) \
                 + (SELECT count(*) FROM members) * $2 FROM results",
            )
            .bind(ROW_BYTES as i64)
            .bind(POSTGRES_MEMBER_BYTES),
        };
        let size: i64 = query.fetch_one(&mut self.sql).await?;
        Ok(size as usize)
    }

    /// Fails if the table cannot be reached.
    pub async fn ping(&mut self) -> Result<(), Fault> {
        self.sql.execute("SELECT 1 FROM results LIMIT 1").await?;
        Ok(())
    }

    async fn add(&mut self, rows: &[&Row]) -> Result<(), Fault> {
        let now = now();
        for rows in runs(rows) {
            let values = self.placeholders(rows.len(), 6);
            let mut query = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO results ({ROW}, used) VALUES {values} \
                 ON CONFLICT (key) DO UPDATE SET used = excluded.used"
            )));
            for Row { key, owner, packed } in rows {
                query = query.bind(&key.0[..]).bind(&**owner);
                query = query.bind(packed.encoding).bind(&*packed.body);
                query = query.bind(packed.checksum(*key)).bind(now);
            }
            query.execute(&mut self.sql).await?;
        }
        // Without the `WHERE`, SQLite would take `ON` for the start of a join.
        let text = "INSERT INTO members SELECT * FROM given WHERE true ON CONFLICT DO NOTHING";
        self.with_members(rows.iter().copied(), text).await
    }

    /// Returns the results that these rows held.
    async fn remove(&mut self, keys: &[Key]) -> Result<Vec<Key>, Fault> {
        let all = "DELETE FROM results WHERE key IN (SELECT key FROM given)";
        let bundles = with_keys(
            keys,
            &format!("{all} AND encoding = {BUNDLE} RETURNING {ROW}"),
        );
        let bundles = self.rows(bundles).await?;
        let members = "DELETE FROM members WHERE (key, bundle) IN (SELECT * FROM given)";
        self.with_members(&bundles, members).await?;
        let others = with_keys(keys, &format!("{all} RETURNING key"));
        let mut results = self.keys(others).await?;
        results.extend(bundles.iter().flat_map(Row::members));
        Ok(results)
    }

    async fn commit(&mut self) -> Result<(), Fault> {
        self.sql.execute("COMMIT").await?;
        Ok(())
    }

    /// Runs a statement in which `given` has the key and the bundle of each member of `rows`, if there are any.
    async fn with_members(
        &mut self,
        rows: impl IntoIterator<Item = &Row>,
        text: &str,
    ) -> Result<(), Fault> {
        let pairs = |row: &Row| Vec::from_iter(row.members().map(|key| [key.0, row.key.0]));
        let mut pairs = Vec::from_iter(rows.into_iter().flat_map(pairs));
        // In this order each page of the table is visited once.
        pairs.sort_unstable_by_key(|[key, _]| u128::from_be_bytes(*key));
        if !pairs.is_empty() {
            let query = given(&["key", "bundle"], pairs.as_flattened(), text);
            query.execute(&mut self.sql).await?;
        }
        Ok(())
    }

    async fn keys(&mut self, query: Query) -> Result<Vec<Key>, Fault> {
        let rows = query.fetch_all(&mut self.sql).await?;
        rows.iter().map(key_of).collect()
    }

    async fn rows(&mut self, query: Query) -> Result<Vec<Row>, Fault> {
        let rows = query.fetch_all(&mut self.sql).await?;
        rows.iter().map(row_of).collect()
    }

    /// Rows of placeholders. SQLite reads `$1` too, but in quadratic time.
    fn placeholders(&self, rows: usize, columns: usize) -> String {
        let mut text = String::new();
        for index in 0..rows * columns {
            text += match (index, index % columns) {
                (0, _) => "(",
                (_, 0) => "),(",
                _ => ",",
            };
            match self.is_sqlite {
                true => text.push('?'),
                false => write!(text, "${}", index + 1).expect("a string takes it"),
            }
        }
        text + ")"
    }
}

/// A statement in which `given` has each `key`.
fn with_keys(keys: &[Key], text: &str) -> Query {
    let keys = Vec::from_iter(keys.iter().map(|key| key.0));
    given(&["key"], &keys, text)
}

/// A statement with a table `given`, whose columns are filled with `keys` row by row. They travel as
/// one value, since a parameter for each would take longer than the statement does.
fn given(columns: &[&str], keys: &[[u8; 16]], text: &str) -> Query {
    let stride = 16 * columns.len();
    let cell = |(index, name)| format!("substr($1, place + {}, 16) AS {name}", 16 * index);
    let cells = Vec::from_iter(columns.iter().enumerate().map(cell)).join(", ");
    let text = format!(
        "WITH RECURSIVE places (place) AS \
         (SELECT 1 UNION ALL SELECT place + {stride} FROM places WHERE place + {stride} < length($1)), \
         given AS (SELECT {cells} FROM places) {text}"
    );
    sqlx::query(AssertSqlSafe(text)).bind(keys.as_flattened())
}

fn key_of(row: &AnyRow) -> Result<Key, Fault> {
    let key = row.try_get::<Vec<u8>, _>(0)?.try_into();
    key.map(Key).map_err(|_| Fault::damaged("a key is cut"))
}

fn row_of(row: &AnyRow) -> Result<Row, Fault> {
    let (key, owner) = (key_of(row)?, row.try_get::<String, _>(1)?);
    let packed = Packed {
        encoding: row.try_get(2)?,
        body: row.try_get::<Vec<u8>, _>(3)?.into(),
    };
    match packed.checksum(key) == row.try_get::<i64, _>(4)? {
        true => Ok(Row::new(key, owner.into(), packed)),
        false => Err(Fault::damaged("a result does not match its checksum")),
    }
}

/// Cuts a list into runs whose lengths are powers of two.
fn runs<T>(mut items: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let length = 1 << items.len().min(MAX_ROWS).checked_ilog2()?;
        items.split_off(..length)
    })
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as i64
}
