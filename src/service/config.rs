//! The settings of `cyclecast serve`. Each is a flag and a `CYCLECAST_*` variable.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use axum::http::uri::Authority;
use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{Args, ValueEnum};

use crate::analysis::MAX_TARGETS;
use crate::input::MAX_INSTRUCTIONS;

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// How to run the service. It is not `Debug`, since it holds secrets.
#[derive(Clone, Args)]
pub struct Config {
    /// The address to listen on. Any but loopback needs API keys or --no-auth.
    #[arg(long, env = "CYCLECAST_LISTEN", value_name = "ADDRESS")]
    #[arg(default_value = DEFAULT_ADDRESS, value_parser = address)]
    pub listen: SocketAddr,
    /// An SQLite file, which is created if it is missing, or a postgres:// URL.
    #[arg(long, env = "CYCLECAST_DATABASE", value_name = "PATH_OR_URL")]
    #[arg(default_value = "cyclecast.db", hide_env_values = true)]
    pub database: String,
    /// How many analyses run at once in each lane; `auto` is one for each core.
    #[arg(long, env = "CYCLECAST_WORKERS", value_name = "COUNT")]
    #[arg(default_value = "auto", value_parser = workers)]
    pub workers: NonZeroUsize,
    /// How long requests in flight may take to finish after SIGTERM.
    #[arg(long, env = "CYCLECAST_SHUTDOWN_TIMEOUT", value_name = "SECONDS")]
    #[arg(default_value = "120", value_parser = seconds)]
    pub shutdown_timeout: Duration,
    /// The least severe events to log: off, error, warn or info.
    #[arg(long, env = "CYCLECAST_LOG_LEVEL", value_name = "LEVEL")]
    #[arg(default_value = "info")]
    pub log_level: tracing::level_filters::LevelFilter,
    /// By default text on a terminal, and JSON elsewhere.
    #[arg(long, env = "CYCLECAST_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,

    /// A file with one API key a line, as SECRET, NAME:SECRET or NAME:SECRET:REQUESTS_PER_SECOND.
    #[arg(long, env = "CYCLECAST_API_KEYS_FILE", value_name = "FILE")]
    #[arg(help_heading = "Access")]
    pub api_keys_file: Option<PathBuf>,
    /// API keys in the same form, between commas. Prefer the variable: other users can see flags.
    #[arg(long, env = "CYCLECAST_API_KEYS", value_name = "KEYS")]
    #[arg(hide_env_values = true, help_heading = "Access")]
    pub api_keys: Option<String>,
    /// Serve anyone who can reach the address.
    #[arg(long, env = "CYCLECAST_NO_AUTH", value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Access")]
    pub no_auth: bool,
    /// The names that the service goes by, between commas. Without API keys it answers to no others but localhost.
    #[arg(long, env = "CYCLECAST_ALLOWED_HOSTS", value_name = "NAMES")]
    #[arg(value_delimiter = ',', help_heading = "Access")]
    pub allowed_hosts: Vec<Authority>,

    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// What one request, and all of them together, may use.
#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest body after decompression. It also bounds a line of a batch, as does 64 MiB.
    #[arg(long, env = "CYCLECAST_MAX_BODY", value_name = "SIZE")]
    #[arg(default_value = "512MiB", value_parser = size)]
    pub max_body: usize,
    /// The most instructions in one source, or of a large binary in the functions that are shown or compared.
    #[arg(long, env = "CYCLECAST_MAX_INSTRUCTIONS", value_name = "COUNT")]
    #[arg(default_value_t = MAX_INSTRUCTIONS, value_parser = up_to(MAX_INSTRUCTIONS))]
    pub max_instructions: usize,
    /// The most CPUs that a request may name.
    #[arg(long, env = "CYCLECAST_MAX_TARGETS", value_name = "COUNT")]
    #[arg(default_value_t = MAX_TARGETS, value_parser = up_to(MAX_TARGETS))]
    pub max_targets: usize,
    /// The largest answer before compression.
    #[arg(long, env = "CYCLECAST_MAX_ANSWER", value_name = "SIZE")]
    #[arg(default_value = "256MiB", value_parser = size)]
    pub max_answer: usize,
    /// The memory of the whole process.
    #[arg(long, env = "CYCLECAST_MAX_MEMORY", value_name = "SIZE")]
    #[arg(default_value = "1GiB", value_parser = size)]
    pub max_memory: usize,
    /// The size of the database, beyond which the least recently used results go.
    #[arg(long, env = "CYCLECAST_MAX_DATABASE", value_name = "SIZE")]
    #[arg(default_value = "1GiB", value_parser = size)]
    pub max_database: usize,
    /// How many named baselines each key may have.
    #[arg(long, env = "CYCLECAST_MAX_BASELINES", value_name = "COUNT")]
    #[arg(default_value_t = 100)]
    pub max_baselines: usize,
    /// The size of each key's baselines together. It comes on top of --max-database.
    #[arg(long, env = "CYCLECAST_MAX_BASELINE_STORAGE", value_name = "SIZE")]
    #[arg(default_value = "1GiB", value_parser = size)]
    pub max_baseline_storage: usize,
    /// How many requests may wait for a worker in each lane.
    #[arg(long, env = "CYCLECAST_MAX_QUEUE", value_name = "COUNT")]
    #[arg(default_value_t = 256)]
    pub max_queue: usize,
    /// How many connections may be open.
    #[arg(long, env = "CYCLECAST_MAX_CONNECTIONS", value_name = "COUNT")]
    #[arg(default_value_t = 1024)]
    pub max_connections: usize,
    /// How long an analysis may run, and how long it may wait for a worker.
    #[arg(long, env = "CYCLECAST_TIMEOUT", value_name = "SECONDS")]
    #[arg(default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// How long a connection may be idle, or stall in a request or an answer.
    #[arg(long, env = "CYCLECAST_CLIENT_TIMEOUT", value_name = "SECONDS")]
    #[arg(default_value = "30", value_parser = seconds)]
    pub client_timeout: Duration,
}

#[cfg(test)]
impl Config {
    pub(super) fn of(flags: &[&str]) -> Self {
        let command = Self::augment_args(clap::Command::new("serve").no_binary_name(true));
        clap::FromArgMatches::from_arg_matches(&command.get_matches_from(flags)).unwrap()
    }
}

impl Limits {
    /// The longest line of a batch, and how far one is read ahead. Only binaries are larger, and they come one at a time.
    pub fn max_line(&self) -> usize {
        self.max_body.min(64 << 20)
    }

    /// The part of the memory that holds recent results.
    pub fn cache_memory(&self) -> usize {
        self.max_memory / 16
    }
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or_else(|| "expected a host and a port, as in 127.0.0.1:8080".into())
}

/// Counting cores reads several files, which commands other than `serve` need not wait for.
fn workers(text: &str) -> Result<NonZeroUsize, std::num::ParseIntError> {
    match text {
        "auto" => Ok(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)),
        _ => text.parse(),
    }
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

fn size(text: &str) -> Result<usize, String> {
    let bytes = text.parse().ok().map(|ByteSize(bytes)| bytes);
    let bytes = bytes.filter(|bytes| (1..1 << 50).contains(bytes));
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or_else(|| "expected a size, as in 65536, 64MiB or 2GiB".into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&each| each > 0.0 && each <= 1e7);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "expected a positive number of seconds".into())
}
