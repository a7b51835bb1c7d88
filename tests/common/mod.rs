//! What the tests of every area share.

#![allow(dead_code, reason = "each test binary uses a part of this")]

pub(crate) mod large;
pub(crate) mod llvm_mca;
#[cfg(unix)]
pub(crate) mod programs;
#[cfg(unix)]
pub(crate) mod server;

use std::path::{Path, PathBuf};
use std::process::Command;

use cyclecast::api::TargetResult;
use cyclecast::ir::{Architecture, Program, Result, Stop};
use cyclecast::options::Options;

pub(crate) fn options(target: &str) -> Options {
    Options {
        targets: vec![target.to_owned()],
        ..Options::default()
    }
}

/// The result for the first target.
pub(crate) fn analyze(source: impl AsRef<[u8]>, options: &Options) -> Result<TargetResult> {
    let mut report = cyclecast::analysis::analyze(source.as_ref(), options, &Stop::default())?;
    Ok(report.results.remove(0))
}

/// The program, with the default options.
pub(crate) fn read(
    source: &(impl AsRef<[u8]> + ?Sized),
    architecture: Architecture,
) -> Result<Program<'_>> {
    let (options, stop) = (Options::default(), Stop::default());
    cyclecast::input::read(source.as_ref(), architecture, options.for_reading(), &stop)
}

/// Statements that are parted by `; `, one to a line.
pub(crate) fn lines(statements: &str) -> String {
    statements.replace("; ", "\n") + "\n"
}

/// What `work` gives on one thread, and on four.
pub(crate) fn on_one_and_four_threads<T: Send>(work: impl Fn() -> T + Sync) -> [T; 2] {
    [1, 4].map(|count| {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count);
        threads.build().unwrap().install(&work)
    })
}

/// A path within `tests/samples`.
pub(crate) fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/samples")
        .join(name)
}

/// A command line, split at white space. It knows no quotes.
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// What a command prints. It must exist and succeed.
pub(crate) fn output(command: &mut Command) -> String {
    let done = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let said = String::from_utf8_lossy(&done.stderr);
    assert!(
        done.status.success(),
        "{command:?}: {}\n{said}",
        done.status
    );
    String::from_utf8_lossy(&done.stdout).into_owned()
}
