//! The cycles of a profile's whole run on each CPU, and the calls that an estimate leaves out.

use anstyle::Style;

use super::page::{BOLD, DIM, PLAIN, Page, Table, left, right};
use crate::api::{Basis, Frequency, FunctionCost, Split, UncostedCall};
use crate::render::format::{self, number, percent};
use crate::render::overview::Overview;

const MAX_UNCOSTED: usize = 5;
const MAX_PARTS: usize = 3;

fn frequencies<'a>(overview: &Overview<'a>) -> impl Iterator<Item = (&'a str, &'a Frequency)> {
    let results = overview.report.results.iter();
    results.filter_map(|it| Some((it.target.as_str(), it.frequency.as_ref()?)))
}

pub(super) fn write(page: &mut Page, overview: &Overview) {
    let Some((_, first)) = frequencies(overview).find(|it| it.1.basis != Basis::Guessed) else {
        return;
    };
    let instructions = number(first.instructions.unwrap_or(0.0));
    page.heading(
        "The whole run",
        &format!(
            "{instructions} instructions, {}",
            format::basis(first.basis)
        ),
    );
    let mut table = split_table("CPU");
    for (target, frequency) in frequencies(overview) {
        table.row(split_row(target.to_owned(), frequency.split));
    }
    page.table(&table);
    write_parts(page, overview);
}

/// For the first CPU, the functions and the loops with the most cycles of their own.
fn write_parts(page: &mut Page, overview: &Overview) {
    let Some((target, frequency)) = frequencies(overview).next() else {
        return;
    };
    let mut functions =
        Vec::from_iter(frequency.functions.iter().filter(|it| it.self_cycles > 0.0));
    functions.sort_by(|a, b| b.self_cycles.total_cmp(&a.self_cycles));
    let mut table = split_table("code");
    for function in functions.into_iter().take(MAX_PARTS) {
        table.row(split_row(function_name(function), function.split));
        let hottest = function
            .loops
            .iter()
            .max_by(|a, b| a.self_cycles.total_cmp(&b.self_cycles));
        if let Some(each) = hottest.filter(|it| it.self_cycles > 0.0) {
            let lines = format::lines(each.first_line, each.last_line);
            table.row(split_row(
                format!("  its loop on lines {lines}"),
                each.split,
            ));
        }
    }
    page.heading("Where its time goes", &format!("on {target}"));
    page.table(&table);
}

fn split_table(subject: &'static str) -> Table {
    let parts = ["cycles", "core", "front end", "mispredictions", "memory"].map(right);
    Table::new([left(subject)].into_iter().chain(parts).collect(), 0)
}

fn split_row(subject: String, split: Split) -> Vec<(Style, String)> {
    let parts = [
        split.core,
        split.front_end,
        split.mispredictions,
        split.memory,
    ];
    let total: f64 = parts.iter().sum();
    let shares = parts.map(|it| (PLAIN, percent(it / total.max(f64::MIN_POSITIVE))));
    [(PLAIN, subject), (BOLD, number(total))]
        .into_iter()
        .chain(shares)
        .collect()
}

/// With its file, if the source does not hold it.
pub(super) fn function_name(function: &FunctionCost) -> String {
    let name = format::function_name(function);
    (function.module.as_ref()).map_or_else(|| name.to_owned(), |it| format!("{name} in {it}"))
}

pub(super) fn write_uncosted(page: &mut Page, overview: &Overview) {
    let Some((_, frequency)) = frequencies(overview).next() else {
        return;
    };
    for (lacks_size, lead) in [
        (false, "  Not in the cycles: calls of "),
        (true, "  Charged for 16 bytes: calls of "),
    ] {
        let calls = frequency
            .uncosted_calls
            .iter()
            .filter(|it| it.lacks_size == lacks_size);
        let name = |call: &UncostedCall| format::clip(&call.name, 40).to_string();
        let mut names = Vec::from_iter(calls.clone().take(MAX_UNCOSTED).map(name));
        names.extend(
            calls
                .count()
                .checked_sub(MAX_UNCOSTED + 1)
                .map(|it| format!("and {} more", it + 1)),
        );
        if !names.is_empty() {
            page.paragraph((DIM, lead), (PLAIN, &names.join(", ")));
        }
    }
}
