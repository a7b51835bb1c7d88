//! Opens a database of either kind, and tells its faults apart.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use sqlx::migrate::MigrateError;
use sqlx::{AnyConnection, Connection as _, Executor};

use super::connection::Connection;
use super::sqlite;

/// How long to wait for a server that does not answer.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Rows are always found by their keys. A plan that was made while a table was small would go on reading all of it.
const POSTGRES_SETTINGS: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off";

/// Where the results are.
pub enum Database {
    Sqlite(sqlite::File),
    Postgres { url: String },
}

/// Why the database did not do as asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// It may pass: a full disk, a lock, a server that is down.
    #[error("{0}")]
    Unavailable(String),
    /// Somebody has to act, and until then nothing may be written.
    #[error("{0}")]
    Unusable(String),
}

impl Database {
    pub fn new(location: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let path = match location.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                let url = location.into();
                return Ok(Self::Postgres { url });
            }
            Some(("sqlite", path)) => path,
            Some(_) => anyhow::bail!("--database takes a path or a postgres:// URL"),
            None => location.strip_prefix("sqlite:").unwrap_or(location),
        };
        anyhow::ensure!(
            path != ":memory:",
            "--database takes a file; to keep results off the disk, put it in a tmpfs"
        );
        Ok(Self::Sqlite(sqlite::File::new(Path::new(path))?))
    }

    /// For messages: a URL can hold a password.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(file) => format!("the database {}", file.path.display()),
            Self::Postgres { .. } => "the PostgreSQL database".into(),
        }
    }

    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Sqlite(file) if file.is_lost())
    }

    /// Connects, and creates, checks and migrates the database.
    pub async fn prepare(&self) -> Result<Connection, Fault> {
        if let Self::Sqlite(file) = self {
            file.create()?;
        }
        let mut connection = self.connect().await?;
        let migrator = match self {
            Self::Sqlite(file) => {
                file.adopt(&mut connection.sql).await?;
                sqlx::migrate!("migrations/sqlite")
            }
            Self::Postgres { .. } => sqlx::migrate!("migrations/postgres"),
        };
        migrator
            .run_direct(None, &mut connection.sql, false)
            .await?;
        Ok(connection)
    }

    pub async fn connect(&self) -> Result<Connection, Fault> {
        let url = match self {
            Self::Sqlite(file) => file.url(),
            Self::Postgres { url } => url.clone(),
        };
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(&url));
        let mut sql = connecting.await??;
        let is_sqlite = matches!(self, Self::Sqlite(_));
        let settings = if is_sqlite {
            sqlite::SETTINGS
        } else {
            POSTGRES_SETTINGS
        };
        sql.execute(settings).await?;
        Ok(Connection { sql, is_sqlite })
    }
}

impl Fault {
    pub fn damaged(how: impl Display) -> Self {
        Self::Unusable(format!(
            "it is damaged ({how}); move it away to start afresh"
        ))
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        let (code, message) = match &error {
            sqlx::Error::Database(error) => (error.code(), error.message().to_owned()),
            sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => {
                return Self::Unusable(error.to_string());
            }
            _ => (None, error.to_string()),
        };
        match code.as_deref() {
            // SQLite: corrupt, a corrupt index, not a database.
            Some("11" | "779" | "26") => Self::damaged(message),
            // SQLite: cannot open. PostgreSQL: no such user, password, database or right.
            Some("14" | "28000" | "28P01" | "3D000" | "42501") => Self::Unusable(message),
            _ => Self::Unavailable(message),
        }
    }
}

impl From<MigrateError> for Fault {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            MigrateError::VersionMissing(version) => Self::Unusable(format!(
                "it was written by a newer release of cyclecast (schema {version})"
            )),
            _ => Self::Unusable(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull => Self::Unavailable(error.to_string()),
            _ => Self::Unusable(error.to_string()),
        }
    }
}

impl From<tokio::time::error::Elapsed> for Fault {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Unavailable("it did not answer in time".into())
    }
}
