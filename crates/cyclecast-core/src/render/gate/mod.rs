//! What the views of the gate's answer share, whether it is one comparison or one for each benchmark.

mod comment;
mod junit;
mod sarif;

pub(super) use comment::Comment;
pub(super) use junit::junit;
pub(super) use sarif::sarif;

use super::format::{self, number};
use crate::api::{Cause, Change, Check, Comparison, Contribution, Total};

/// At least one comparison.
pub(super) struct Outcome<'a> {
    parts: Vec<Part<'a>>,
    notes: &'a [String],
}

#[derive(Clone, Copy)]
struct Part<'a> {
    benchmark: Option<&'a str>,
    /// The file and the line that name the benchmark.
    place: Option<(&'a str, u32)>,
    comparison: &'a Comparison,
}

impl<'a> Outcome<'a> {
    pub(super) fn of_comparison(comparison: &'a Comparison) -> Self {
        let part = Part {
            benchmark: None,
            place: None,
            comparison,
        };
        Self {
            parts: vec![part],
            notes: &[],
        }
    }

    pub(super) fn of_check(check: &'a Check) -> Option<Self> {
        let parts = Vec::from_iter(check.benchmarks.iter().map(|it| Part {
            benchmark: Some(&it.name),
            place: Some((&check.config, it.line)),
            comparison: &it.comparison,
        }));
        let notes = &check.notes;
        (!parts.is_empty()).then_some(Self { parts, notes })
    }
}

impl Part<'_> {
    /// What a total counts.
    fn subject(&self, total: &Total) -> String {
        match (self.benchmark, &total.function) {
            (Some(benchmark), Some(function)) => format!("{benchmark}: {function}"),
            (Some(benchmark), None) => benchmark.into(),
            (None, Some(function)) => function.clone(),
            (None, None) => "the run".into(),
        }
    }

    /// A total in one sentence, and then each function that accounts for it.
    fn total_sentences(&self, total: &Total) -> Vec<String> {
        let whole = format!(
            "{} on {}: {} ({} cycles), where the limit is {}.",
            self.subject(total),
            total.target,
            signed(total.change_percent),
            cycles(total.before, total.after),
            limit(total),
        );
        let functions = total.functions.iter().map(|it| {
            let share = signed(it.change_percent);
            format!("{}: {share}, from {}.", it.function, cause(it))
        });
        std::iter::once(whole).chain(functions).collect()
    }
}

fn change_sentences(change: &Change) -> Vec<String> {
    let (function, part, target) = (&change.function, &change.part, &change.target);
    let what = format!(
        "{function}, {part}, on {target}: {}.",
        format::change(change)
    );
    let sides = format::versions(change).map(|(side, version)| {
        let (cycles, unit) = (number(version.cycles), &change.unit);
        let source = (version.source.as_ref()).map_or_else(String::new, |it| format!(", at {it}"));
        format!(
            "{cycles} cycles per {unit} {side}{source}. {}",
            version.bottleneck
        )
    });
    let sentences = std::iter::once(what).chain(sides);
    sentences.chain(change.note.clone()).collect()
}

fn cause(contribution: &Contribution) -> &'static str {
    let (worse, better) = match contribution.cause {
        Cause::Instructions => ("more instructions", "fewer instructions"),
        Cause::Latency => (
            "a longer chain or slower instructions",
            "a shorter chain or faster instructions",
        ),
        Cause::FrontEnd => (
            "more waiting for instructions to be fetched",
            "less waiting for instructions to be fetched",
        ),
        Cause::Mispredictions => ("more mispredicted branches", "fewer mispredicted branches"),
        Cause::CacheMisses => ("more cache misses", "fewer cache misses"),
        Cause::Calls => ("more or costlier calls", "fewer or cheaper calls"),
    };
    match contribution.change_percent < 0.0 {
        true => better,
        false => worse,
    }
}

fn signed(percent: f64) -> String {
    match percent.abs() < 0.05 {
        true => "0.0%".into(),
        false => format!("{percent:+.1}%"),
    }
}

fn cycles(before: f64, after: f64) -> String {
    format!("{} → {}", number(before), number(after))
}

fn limit(total: &Total) -> String {
    format!("+{}%", total.max_regression_percent)
}
