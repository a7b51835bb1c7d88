//! What only SQLite needs: a private file, checked before anything is written to it.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sqlx::AnyConnection;
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::database::Fault;

/// Marks a file as ours: "cycl".
const APPLICATION_ID: i64 = 0x6379_636c;

/// A commit survives the end of the process, and only a power cut can undo the latest ones.
/// What is deleted is overwritten, and nothing goes to temporary files.
pub const SETTINGS: &str = "PRAGMA busy_timeout = 500; PRAGMA synchronous = NORMAL; \
     PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608; \
     PRAGMA cache_size = -1024; PRAGMA wal_autocheckpoint = 2000";

pub struct File {
    pub path: PathBuf,
    /// Of the file that was checked last.
    identity: Mutex<Option<u64>>,
}

impl File {
    pub fn new(path: &Path) -> std::io::Result<Self> {
        Ok(Self {
            path: std::path::absolute(path)?,
            identity: Mutex::new(None),
        })
    }

    pub fn url(&self) -> String {
        let options = SqliteConnectOptions::new().filename(&self.path);
        options.to_url_lossy().into()
    }

    /// Makes the file if it is missing. SQLite gives its journal the same permissions.
    pub fn create(&self) -> Result<(), Fault> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Closing a file that SQLite has open would release its locks, so one that exists is left.
        if !self.path.exists() {
            options.create(true).append(true).open(&self.path)?;
        }
        *self.identity.lock().expect("storing cannot panic") = self.identify();
        Ok(())
    }

    /// Whether the path no longer leads to the file that is open. Writes to that would be lost.
    pub fn is_lost(&self) -> bool {
        *self.identity.lock().expect("storing cannot panic") != self.identify()
    }

    fn identify(&self) -> Option<u64> {
        let metadata = fs::metadata(&self.path).ok()?;
        #[cfg(unix)]
        return Some(std::os::unix::fs::MetadataExt::ino(&metadata));
        #[cfg(not(unix))]
        metadata.is_file().then_some(0)
    }

    /// Refuses a file that is damaged or another program's, and sets up an empty one.
    pub async fn adopt(&self, connection: &mut AnyConnection) -> Result<(), Fault> {
        let query = "SELECT application_id, (SELECT count(*) FROM sqlite_schema) \
                     FROM pragma_application_id";
        let (application, tables): (i64, i64) =
            sqlx::query_as(query).fetch_one(&mut *connection).await?;
        if application != APPLICATION_ID && (application, tables) != (0, 0) {
            return Err(Fault::Unusable("it belongs to another program".into()));
        }
        let check = sqlx::query_scalar("PRAGMA quick_check(1)");
        let verdict: String = check.fetch_one(&mut *connection).await?;
        if verdict != "ok" {
            return Err(Fault::damaged(verdict.replace('\n', " ")));
        }
        #[cfg(unix)]
        fs::set_permissions(
            &self.path,
            std::os::unix::fs::PermissionsExt::from_mode(0o600),
        )?;
        if tables == 0 {
            let setup =
                format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA journal_mode = WAL");
            let setup = sqlx::raw_sql(sqlx::AssertSqlSafe(setup));
            setup.execute(connection).await?;
        }
        Ok(())
    }
}
