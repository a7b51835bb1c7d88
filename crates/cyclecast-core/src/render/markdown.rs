//! Summaries in GitHub's Markdown, short enough for a comment on a pull request.

use super::escape::{markdown, markdown_code};
use super::format::{self, clip, number, percent};
use super::gate::Comment;
use super::overview::{Overview, Row, region_title};
use crate::api::{Change, Report, Verdict};
use crate::ir::Severity;

const MAX_ROWS: usize = 10;

pub(super) fn report(report: &Report) -> String {
    let overview = Overview::of(report);
    let targets: Vec<_> = overview.targets().map(markdown).collect();
    let mut out = format!("## cyclecast on {}\n", targets.join(", "));
    let (notes, grave): (Vec<_>, Vec<_>) = overview
        .remarks
        .iter()
        .partition(|it| it.diagnostic.severity == Severity::Note);
    list(&mut out, grave.into_iter().map(|it| overview.describe(it)));

    let columns = format!("Share | {}", targets.join(" | "));
    let figures = "--: | ".repeat(targets.len() + 1);
    if !overview.regions.is_empty() {
        out += &format!("\nCycles:\n\n| Region | Lines | {columns} | Per | Bottleneck |\n");
        out += &format!("| :-- | --: | {figures}:-- | :-- |\n");
        table(&mut out, &overview.regions, MAX_ROWS, |row| {
            let bottlenecks = overview.bottlenecks(row, 0..targets.len()).into_iter();
            let mut sentences: Vec<_> = bottlenecks
                .map(|(on, sentence)| format!("**{}**: {}", on.join(", "), prose(sentence)))
                .collect();
            if let Some((target, advice)) = overview.best_advice(row, 0..targets.len()) {
                sentences.push(format!(
                    "**Advice for {target}**: {}",
                    markdown(&clip(&advice, 600))
                ));
            }
            let lines = format::lines(row.item.first_line, row.item.last_line);
            vec![
                name(&region_title(row.item)),
                (row.item.source.as_ref()).map_or(lines, |it| name(&it.to_string())),
                side_by_side(row, &row.speeds()),
                row.unit().into(),
                sentences.join("<br>"),
            ]
        });
    }
    if !overview.functions.is_empty() {
        out += &format!("\nOwn cycles per call:\n\n| Function | {columns} | Calls |\n");
        out += &format!("| :-- | {figures}--: |\n");
        table(&mut out, &overview.functions, MAX_ROWS, |row| {
            let (calls, basis) = (number(row.item.frequency), format::basis(row.item.basis));
            vec![
                name(format::function_name(row.item)),
                side_by_side(row, &row.figures(|function| function.self_cycles_per_call)),
                format!("{calls} ({basis})"),
            ]
        });
    }
    let schedules = report.results.iter().filter_map(|result| {
        let summary = format::schedule(result.schedule.as_ref()?);
        Some(format!("{}: {summary}", result.target))
    });
    list(&mut out, schedules.collect::<Vec<_>>().into_iter());
    list(&mut out, notes.into_iter().map(|it| overview.describe(it)));
    out
}

pub(super) fn comparison(comment: &Comment) -> String {
    let verdict = match comment.worst.verdict {
        Verdict::Pass => "✅ cyclecast: pass",
        Verdict::Fail => "❌ cyclecast: fail",
    };
    let mut out = format!("## {verdict}\n\n{}\n", with_code(&comment.summary));
    if !comment.totals.shown.is_empty() {
        out += &format!(
            "\n{}\n\n| Of | CPU | Change | Limit | Cycles |\n",
            comment.evidence
        );
        out += "| :-- | :-- | --: | --: | --: |\n";
        table(&mut out, &comment.totals.shown, usize::MAX, |row| {
            let change = match row.fails {
                true => format!("❌ **{}**", row.change),
                false => row.change.clone(),
            };
            vec![
                name(&row.subject),
                markdown(row.target),
                change,
                row.limit.clone(),
                row.cycles.clone(),
            ]
        });
        say_left_out(&mut out, comment.totals.left_out);
    }
    if !comment.functions.is_empty() {
        out += &format!("\nWhat accounts for {}:\n\n", prose(&comment.explained));
        out += "| Function | Adds | Cause |\n| :-- | --: | :-- |\n";
        table(&mut out, &comment.functions, usize::MAX, |row| {
            vec![name(row.function), row.change.clone(), row.cause.into()]
        });
    }
    if !comment.changes.shown.is_empty() {
        out += "\n| Code | CPU | Change | Cycles | Lines | Bottleneck |\n";
        out += "| :-- | :-- | --: | :-- | :-- | :-- |\n";
        table(&mut out, &comment.changes.shown, usize::MAX, |it| {
            change(it)
        });
        say_left_out(&mut out, comment.changes.left_out);
    }
    list(&mut out, comment.notes.shown.iter().cloned());
    say_left_out(&mut out, comment.notes.left_out);
    out
}

/// A sentence, with what it quotes in backticks as code.
fn with_code(sentence: &str) -> String {
    let spell = |(index, part): (usize, &str)| match index % 2 == 1 && !part.is_empty() {
        true => name(part),
        false => markdown(part),
    };
    clip(sentence, 1000)
        .split('`')
        .enumerate()
        .map(spell)
        .collect()
}

fn change(change: &Change) -> Vec<String> {
    let (mut cycles, mut lines, mut sentences) = (Vec::new(), Vec::new(), Vec::new());
    for (side, version) in format::versions(change) {
        cycles.push(number(version.cycles));
        lines.push(match &version.source {
            Some(source) => name(&source.to_string()),
            None => format::lines(version.first_line, version.last_line),
        });
        sentences.push(format!("*{side}*: {}", prose(&version.bottleneck)));
    }
    sentences.extend(change.note.as_deref().map(prose));
    let growth = match change.fails {
        true => format!("**{}**", format::change(change)),
        false => format!("{} (advice)", format::change(change)),
    };
    vec![
        format!("{} {}", name(&change.function), prose(&change.part)),
        markdown(&change.target),
        growth,
        format!("{} per {}", cycles.join(" → "), markdown(&change.unit)),
        lines.join(" → "),
        sentences.join("<br>"),
    ]
}

fn side_by_side<T>(row: &Row<T>, figures: &[String]) -> String {
    let share = markdown(&row.share.map(percent).unwrap_or_default());
    format!("{share} | {}", figures.join(" | "))
}

fn table<T>(out: &mut String, items: &[T], most: usize, cells: impl Fn(&T) -> Vec<String>) {
    for item in items.iter().take(most) {
        *out += &format!("| {} |\n", cells(item).join(" | "));
    }
    say_left_out(out, items.len().saturating_sub(most));
}

fn list(out: &mut String, items: impl ExactSizeIterator<Item = String>) {
    let count = items.len();
    if count > 0 {
        out.push('\n');
    }
    for item in items.take(MAX_ROWS) {
        *out += &format!("- {}\n", prose(&item));
    }
    say_left_out(out, count.saturating_sub(MAX_ROWS));
}

fn say_left_out(out: &mut String, count: usize) {
    if count > 0 {
        *out += &format!("\nAnd {count} more, which the format `json` lists.\n");
    }
}

fn name(text: &str) -> String {
    markdown_code(&clip(text, 100))
}

fn prose(text: &str) -> String {
    markdown(&clip(text, 300))
}
