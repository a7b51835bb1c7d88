//! The gate, from two sources to a verdict.

#[path = "../common/mod.rs"]
mod common;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod excerpts;
mod functions;
mod loops;
mod measured;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod recipe;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod runs;
mod toolchains;

use cyclecast::api::{ChangeKind, Comparison};
use cyclecast::ir::Stop;

/// Statements may be parted by `;`.
fn compare(target: &str, before: &str, after: &str) -> Comparison {
    let [before, after] = [before, after].map(common::lines);
    compare_bytes(target, before.as_bytes(), after.as_bytes())
}

fn compare_bytes(target: &str, before: &[u8], after: &[u8]) -> Comparison {
    let options = common::options(target);
    cyclecast::compare::compare(before, after, &options, 5.0, &Stop::default()).unwrap()
}

/// Why there is no verdict on a Zen 3.
fn refusal(before: &str, after: &str) -> String {
    let ([before, after], options) = (
        [before, after].map(common::lines),
        common::options("znver3"),
    );
    let outcome = cyclecast::compare::compare(
        before.as_bytes(),
        after.as_bytes(),
        &options,
        5.0,
        &Stop::default(),
    );
    outcome.unwrap_err().to_string()
}

/// The kind of each change, and whether it fails the gate.
fn kinds(comparison: &Comparison) -> Vec<(ChangeKind, bool)> {
    let changes = comparison.changes.iter();
    changes.map(|change| (change.kind, change.fails)).collect()
}
