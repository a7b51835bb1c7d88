//! Control flow, frequencies and cost, from source text to report.

mod calls;
#[path = "../common/mod.rs"]
mod common;
mod cost;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod excerpts;
mod known;
mod liveness;
mod probabilities;
mod scale;
mod shapes;
mod toolchains;
mod traces;

use cyclecast::api::{BlockCost, Frequency, FunctionCost};
use cyclecast::options::{Analysis, Estimator, Options};

use crate::common::lines;

fn options(target: &str) -> Options {
    Options {
        analyses: vec![Analysis::Frequency],
        ..common::options(target)
    }
}

fn equal_odds() -> Options {
    Options {
        estimator: Estimator::Equal,
        ..options("znver3")
    }
}

/// Statements are parted by `; `. A label that does not start with a dot is a function's.
fn estimate(source: &str, options: &Options) -> Frequency {
    let result = common::analyze(lines(source), options);
    let result = result.unwrap_or_else(|error| panic!("{error}\n{source}"));
    result.frequency.unwrap()
}

fn function<'a>(report: &'a Frequency, name: &str) -> &'a FunctionCost {
    let found = report.functions.iter().find(|each| each.name == name);
    found.unwrap_or_else(|| panic!("no function is named {name}"))
}

fn block_at(report: &Frequency, line: u32) -> &BlockCost {
    let mut blocks = report.functions.iter().flat_map(|each| &each.blocks);
    let found = blocks.find(|block| (block.first_line..=block.last_line).contains(&line));
    found.unwrap_or_else(|| panic!("no block holds line {line}"))
}

#[track_caller]
fn assert_near(found: f64, wanted: f64) {
    assert!(
        (found - wanted).abs() <= 1e-6 * wanted,
        "{found} is not {wanted}"
    );
}
